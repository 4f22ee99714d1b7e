//! The path that every request takes: rate limit, deadline, errors, retries and pages.

use std::{fmt, future::pending, sync::Arc};

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderValue, Response, header};
use http_body_util::Full;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use crate::{
    ApiError, Config, ConfigError, Error, ErrorCode, Meta, Priority, RateLimit, RequestReport,
    Token,
    endpoint::Endpoint,
    poller::Poller,
    rate_limit::Limiter,
    request::{Answer, Request},
    transport::Transport,
};

/// The most that the API puts on a page.
const PAGE_SIZE: u32 = 50;
/// Far above any project's size. It keeps a list that never ends from draining the bucket.
const MAX_PAGES: u32 = 1000;

/// A client for one Hetzner Cloud project.
///
/// Clones are cheap, and share connections, the rate limit and the polling of actions.
/// `get_*` and `find_*` calls answer `None` for a resource that does not exist.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>, Priority);

pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) poller: Poller,
    token: Mutex<Token>,
    endpoint: Endpoint,
    user_agent: HeaderValue,
    transport: Transport,
    limiter: Limiter,
}

impl Client {
    /// Checks the settings and builds a client. Nothing is sent.
    pub fn new(token: Token, config: Config) -> Result<Self, ConfigError> {
        let endpoint = Endpoint::parse(&config.endpoint)?;
        Ok(Self(
            Arc::new(Shared {
                user_agent: config.user_agent.parse().map_err(|_| ConfigError::UserAgent)?,
                transport: Transport::new(&endpoint)?,
                limiter: Limiter::new(config.refill_interval, config.reserve_percent),
                poller: Poller::default(),
                endpoint,
                token: Mutex::new(token),
                config,
            }),
            Priority::default(),
        ))
    }

    /// The same client, whose requests take this place in the line when they are scarce.
    pub fn with_priority(&self, priority: Priority) -> Self {
        Self(Arc::clone(&self.0), priority)
    }

    /// Makes this client and its clones use another token of the same project from now on. Says
    /// whether it differs from the last.
    pub fn set_token(&self, token: Token) -> bool {
        let new = token.authorization();
        std::mem::replace(&mut *self.0.token.lock(), token).authorization() != new
    }

    /// The latest rate-limit headers, once an answer has carried them.
    pub fn rate_limit(&self) -> Option<RateLimit> {
        self.0.limiter.latest()
    }

    /// Sends a request exactly once.
    pub(crate) async fn send(&self, request: &Request) -> Result<Answer, Error> {
        let Shared { config, transport, limiter, .. } = &*self.0;
        let permit = limiter.acquire(self.1).await;
        let token = self.0.token.lock().clone();
        let outgoing = self.to_http(request, &token)?;
        let fence = config.fence.as_ref().filter(|_| !request.method.is_safe());
        let mut closed = fence.map_or_else(|| pending().boxed(), |fence| fence.0());
        if (&mut closed).now_or_never().is_some() {
            return Err(Error::Fenced);
        }
        let started = Instant::now();
        let exchange = transport.exchange(outgoing, config.max_response_bytes);
        let response = tokio::select! {
            biased;
            () = closed => Err(Error::Interrupted("this replica may no longer write".to_owned())),
            response = timeout(config.request_timeout, exchange) => {
                response.unwrap_or(Err(Error::Timeout(config.request_timeout)))
            }
        };
        let status = response.as_ref().ok().map(|response| response.status().as_u16());
        let answer = response.and_then(|response| {
            permit.settle(response.status(), response.headers());
            interpret(&response, token)
        });

        let report = RequestReport {
            method: request.method.as_str(),
            route: request.route,
            status,
            error: answer.as_ref().err(),
            elapsed: started.elapsed(),
            rate_limit: self.rate_limit(),
        };
        let error = report.error.map(tracing::field::display);
        tracing::debug!(report.method, report.route, status, error, "called the Hetzner API");
        if let Some(observer) = &config.observer {
            observer.0(&report);
        }
        answer
    }

    fn to_http(
        &self,
        request: &Request,
        token: &Token,
    ) -> Result<http::Request<Full<Bytes>>, Error> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(self.0.endpoint.join(&request.target))
            .header(header::AUTHORIZATION, token.authorization())
            .header(header::USER_AGENT, &self.0.user_agent)
            .header(header::ACCEPT, "application/json");
        if !request.body.is_empty() {
            builder = builder.header(header::CONTENT_TYPE, "application/json");
        }
        builder.body(request.body.clone().into()).map_err(|error| Error::Encode(error.to_string()))
    }

    /// Sends a request that changes nothing, and repeats it after a transient failure.
    pub(crate) async fn read(&self, request: &Request) -> Result<Answer, Error> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(self.0.config.retry_delay)
            .with_max_times(self.0.config.read_retries)
            .with_jitter();
        (|| self.send(request)).retry(backoff).when(Error::is_transient).await
    }

    /// Reads one resource from the answer's field `name`.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        request: Request,
        name: &str,
    ) -> Result<Option<T>, Error> {
        unless_gone(self.read(&request).await)?.map(|answer| answer.field(name)).transpose()
    }

    /// Reads every page of a list. One failed page fails the whole.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        request: Request,
        name: &str,
    ) -> Result<Vec<T>, Error> {
        let request = request.query("per_page", PAGE_SIZE);
        let mut items = Vec::new();
        let mut page = 1;
        loop {
            let answer = self.read(&request.clone().query("page", page)).await?;
            items.extend(answer.field::<Vec<T>>(name)?);
            match answer.field::<Option<Meta>>("meta")?.and_then(Meta::next_page) {
                None => return Ok(items),
                Some(next) if next > page && next <= MAX_PAGES => page = next,
                Some(_) => return Err(Error::Decode(format!("the list of {name} does not end"))),
            }
        }
    }
}

fn interpret(response: &Response<Bytes>, token: Token) -> Result<Answer, Error> {
    if response.status().is_success() {
        return Answer::parse(response.body(), token);
    }
    let mut error = ApiError::from_answer(response.status(), response.body());
    let correlation_id = response.headers().get("x-correlation-id");
    error.correlation_id = correlation_id.and_then(|id| id.to_str().ok()).map(str::to_owned);
    error.scrub(|text| token.scrub(text));
    Err(error.into())
}

/// Turns `not_found` into `None`.
pub(crate) fn unless_gone<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.code() == Some(&ErrorCode::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("config", &self.0.config).finish_non_exhaustive()
    }
}
