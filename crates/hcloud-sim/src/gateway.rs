//! What stands between a request and the project: the token, the bucket and injected faults.

use std::{
    io,
    time::{Duration, Instant},
};

use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    Effect,
    call::Call,
    faults,
    project::Sabotage,
    refusal::Refusal,
    simulator::{Shared, World},
};

/// One request to the API, with its answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    /// When it came in.
    pub received: Instant,
    /// The bearer token that it had, valid or not.
    pub token: String,
    /// The HTTP method.
    pub method: String,
    /// The path without `/v1`.
    pub path: String,
    /// The decoded query.
    pub query: Vec<(String, String)>,
    /// The request's body, if it was JSON.
    pub request: Option<Value>,
    /// The HTTP status, or `None` if no answer was given.
    pub status: Option<u16>,
    /// The answer's body.
    pub response: Option<Value>,
}

enum Outcome {
    /// From the API, with its headers. `null` stands for no body.
    Answer(u16, Value),
    Bodiless(u16),
    Lost,
    Hang,
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self::Answer(refusal.status, refusal.body())
    }
}

pub(crate) async fn serve(
    State(shared): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let call = Call {
        method: method.to_string(),
        path: uri.path().strip_prefix("/v1").unwrap_or_default().to_owned(),
        query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
        body,
    };
    let bearer = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
    let token = bearer.and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default().to_owned();
    let (received, admitted) = (Instant::now(), shared.world().admit(&call, &token));
    // In a task of its own, so that the work goes on when the caller hangs up.
    let work = tokio::spawn({
        let shared = shared.clone();
        async move {
            let outcome = match admitted {
                Ok(effect) => carry_out(&shared, &call, effect).await,
                Err(refusal) => refusal.into(),
            };
            let is_create = call.method == "POST" && call.path == "/servers";
            let delay = shared.world().project.config.refusal_time;
            if is_create && matches!(outcome, Outcome::Answer(400.., _)) && !delay.is_zero() {
                sleep(delay).await;
            }
            shared.world().record(call, (received, token), &outcome);
            outcome
        }
    });
    let outcome = tokio::select! {
        outcome = work => outcome.unwrap_or(Outcome::Lost),
        () = shared.stopped() => Outcome::Lost,
    };
    respond(&shared, outcome).await
}

async fn carry_out(shared: &Shared, call: &Call, effect: Option<Effect>) -> Outcome {
    let handle = |sabotage: Option<Sabotage>| {
        let result = shared.world().project.handle(call, sabotage.as_ref());
        result.map_or_else(Outcome::from, |(status, body)| Outcome::Answer(status, body))
    };
    let instead = |outcome: Outcome, after_effect: bool| {
        if after_effect {
            handle(None);
        }
        outcome
    };
    match effect {
        None => handle(None),
        Some(Effect::Error { status, code, message, details, after_effect }) => {
            instead(Refusal { status, code, message, details }.into(), after_effect)
        }
        Some(Effect::Bodiless { status, after_effect }) => {
            instead(Outcome::Bodiless(status), after_effect)
        }
        Some(Effect::LoseAnswer) => instead(Outcome::Lost, true),
        Some(Effect::Hang) => Outcome::Hang,
        Some(Effect::DelayBefore { millis }) => {
            sleep(Duration::from_millis(millis)).await;
            handle(None)
        }
        Some(Effect::DelayAfter { millis }) => {
            let outcome = handle(None);
            sleep(Duration::from_millis(millis)).await;
            outcome
        }
        Some(Effect::FailAction { command, code, message }) => {
            handle(Some(Sabotage { command, code, message }))
        }
    }
}

async fn respond(shared: &Shared, outcome: Outcome) -> Response {
    let code = |status| StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    match outcome {
        Outcome::Answer(status, body) => {
            let bucket = {
                let world = shared.world();
                world.bucket.headers(world.project.now)
            };
            let correlation = [("x-correlation-id", format!("{:016x}", fastrand::u64(..)))];
            let body = if body.is_null() { ().into_response() } else { Json(body).into_response() };
            (code(status), bucket, correlation, body).into_response()
        }
        Outcome::Bodiless(status) => code(status).into_response(),
        Outcome::Lost => broken_connection(),
        Outcome::Hang => {
            shared.stopped().await;
            broken_connection()
        }
    }
}

/// A body that fails makes the HTTP server drop the connection.
fn broken_connection() -> Response {
    let failure = Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionAborted));
    Response::new(Body::from_stream(futures::stream::iter([failure])))
}

impl World {
    /// Counts the request and lets it in, with the fault that hits it.
    fn admit(&mut self, call: &Call, token: &str) -> Result<Option<Effect>, Refusal> {
        self.project.stats.requests += 1;
        let config = &self.project.config;
        if !self.tokens.iter().any(|valid| valid == token) {
            return Err(Refusal::new(401, "unauthorized", "the token is not valid"));
        }
        if !self.bucket.take(self.project.now) {
            // The real API leaks half of the token in just this way.
            let message = format!(
                "Limit of '{}' requests per hour for token '{:.32}...' reached.",
                config.rate_limit, token
            );
            return Err(Refusal::new(429, "rate_limit_exceeded", message));
        }
        Ok(faults::trigger(&mut self.faults, &call.method, &call.path))
    }

    fn record(
        &mut self,
        Call { method, path, query, body }: Call,
        (received, token): (Instant, String),
        outcome: &Outcome,
    ) {
        if !self.project.config.record_exchanges {
            return;
        }
        let (status, response) = match outcome {
            Outcome::Answer(status, body) => {
                (Some(*status), (!body.is_null()).then(|| body.clone()))
            }
            Outcome::Bodiless(status) => (Some(*status), None),
            Outcome::Lost | Outcome::Hang => (None, None),
        };
        let request = serde_json::from_slice(&body).ok();
        self.exchanges.push(Exchange {
            received,
            token,
            method,
            path,
            query,
            request,
            status,
            response,
        });
    }
}
