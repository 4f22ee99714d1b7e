//! The endpoints that look into the simulator and steer it. They need no token and count as no
//! request.

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Fault, Invoice, Stats, Stock, simulator::Shared};

type Answer<T = StatusCode> = Result<T, (StatusCode, String)>;

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/stats", get(stats))
        .route("/invoice", get(invoice))
        .route("/servers/{id}/user-data", get(user_data))
        .route("/faults", get(faults).post(inject).delete(clear_faults))
        .route("/stock", post(set_stock))
}

async fn stats(State(shared): State<Shared>) -> Json<Stats> {
    Json(shared.world().project.stats)
}

async fn invoice(State(shared): State<Shared>) -> Json<Invoice> {
    Json(shared.world().project.invoice())
}

async fn user_data(State(shared): State<Shared>, Path(id): Path<u64>) -> Answer<String> {
    let text = shared.world().project.user_data(id).map(str::to_owned);
    text.ok_or_else(|| (StatusCode::NOT_FOUND, format!("there is no server {id}\n")))
}

async fn faults(State(shared): State<Shared>) -> Json<Vec<Fault>> {
    Json(shared.world().faults.clone())
}

async fn inject(State(shared): State<Shared>, body: Bytes) -> Answer {
    let fault: Fault = parse(&body)?;
    fault.check().map_err(bad_request)?;
    shared.world().faults.push(fault);
    Ok(StatusCode::NO_CONTENT)
}

async fn clear_faults(State(shared): State<Shared>) -> StatusCode {
    shared.world().faults.clear();
    StatusCode::NO_CONTENT
}

async fn set_stock(State(shared): State<Shared>, body: Bytes) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        server_type: String,
        location: String,
        stock: Option<Stock>,
        available: Option<bool>,
    }
    let Change { server_type, location, stock, available } = parse(&body)?;
    if stock.is_none() && available.is_none() {
        return Err(bad_request("give stock, available or both"));
    }
    let catalog = &mut shared.world().project.catalog;
    catalog.set(&server_type, &location, stock, available).map_err(bad_request)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Reads JSON whatever the content type, so that a plain `curl -d` works.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    serde_json::from_slice(body).map_err(bad_request)
}

fn bad_request(problem: impl std::fmt::Display) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{problem}\n"))
}
