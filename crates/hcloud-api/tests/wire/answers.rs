use std::time::Duration;

use axum::{
    Json, Router,
    extract::RawQuery,
    http::{HeaderMap, StatusCode},
    response::Redirect,
    routing::get,
};
use hcloud_api::{Action, Client, Config, Error, ServerId};
use serde_json::{Value, json};

use crate::TOKEN;

async fn stub(routes: Router, config: Config) -> Client {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    crate::client(endpoint, config).unwrap()
}

/// 10 kB of JSON, compressed, for clients that ask for that and name themselves.
fn gzipped_pricing() -> Router {
    let answer = async |headers: HeaderMap| {
        assert_eq!(headers["accept-encoding"], "gzip");
        assert!(headers["user-agent"].to_str().unwrap().starts_with("hcloud-api/"));
        ([("content-encoding", "gzip")], include_bytes!("padded-pricing.json.gz").as_slice())
    };
    Router::new().route("/pricing", get(answer))
}

#[tokio::test]
async fn gzip_is_asked_for_and_read() {
    let client = stub(gzipped_pricing(), Config::default()).await;
    assert_eq!(client.pricing().await.unwrap().currency, "EUR");
}

#[tokio::test]
async fn the_size_bound_applies_after_decompression() {
    let config = Config { max_response_bytes: 5000, ..Config::default() };
    let error = stub(gzipped_pricing(), config).await.pricing().await.unwrap_err();
    assert_eq!(error, Error::Decode("it is larger than 5000 bytes".into()));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let routes = Router::new()
        .route("/pricing", get(Redirect::temporary("/moved")))
        .route("/moved", get(Json(json!({"pricing": {"currency": "EUR"}}))));
    let error = stub(routes, Config::default()).await.pricing().await.unwrap_err();
    assert_eq!(error.code().unwrap().as_str(), "http_307");
}

#[tokio::test]
async fn a_nonsensical_answer_never_reads_as_nothing_there() {
    let endless = json!({"locations": [], "meta": {"pagination": {"next_page": 1}}});
    let routes = Router::new()
        .route("/servers/1", get(Json(json!({}))))
        .route("/servers/2", get("<html>"))
        .route("/servers/3", get(StatusCode::NOT_FOUND))
        .route("/server_types", get(Json(json!({}))))
        .route("/locations", get(Json(endless)));
    let client = stub(routes, Config::default()).await;
    for id in 1..=3 {
        assert!(client.get_server(ServerId(id)).await.is_err(), "server {id}");
    }
    assert!(matches!(client.list_server_types().await, Err(Error::Decode(_))));
    assert!(matches!(client.list_locations().await, Err(Error::Decode(_))));
}

#[tokio::test]
async fn a_decoding_error_names_the_field_and_hides_the_token() {
    let body = json!({"locations": [{"id": TOKEN}]});
    let client = stub(Router::new().route("/locations", get(Json(body))), Config::default()).await;
    let text = client.list_locations().await.unwrap_err().to_string();
    assert!(text.contains("[0].id") && text.contains("[redacted]"), "{text}");
}

#[tokio::test]
async fn a_404_for_one_action_holds_up_no_other() {
    fn action(id: u64, status: &str) -> Value {
        json!({"id": id, "command": "start_server", "status": status})
    }
    let answer = async |RawQuery(query): RawQuery| {
        let ids: Vec<u64> = query.unwrap().split('&').map(|id| id[3..].parse().unwrap()).collect();
        if ids.contains(&2) {
            return (StatusCode::NOT_FOUND, Json(json!({"error": {"code": "not_found"}})));
        }
        let actions: Vec<_> = ids.into_iter().map(|id| action(id, "success")).collect();
        (StatusCode::OK, Json(json!({"actions": actions})))
    };
    let config = Config { poll_interval: Duration::from_millis(1), ..Config::default() };
    let client = stub(Router::new().route("/actions", get(answer)), config).await;
    let [first, unknown, third] =
        [1, 2, 3].map(|id| serde_json::from_value::<Action>(action(id, "running")).unwrap());
    let outcomes = tokio::join!(
        client.wait_for_actions([&first, &third]),
        client.wait_for_actions([&unknown])
    );
    assert_eq!(outcomes, (Ok(()), Err(Error::ActionLost(unknown.id))));
}
