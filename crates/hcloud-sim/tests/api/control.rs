use hcloud_api::{CreateServer, UserData};
use serde_json::json;

use crate::harness::{Harness, assert_fails, order};

#[tokio::test]
async fn looking_in_is_no_request() {
    const TEXT: &str = "#cloud-config\r\nname: \"é\"\n";
    let test = Harness::start().await;
    let order = CreateServer { user_data: Some(UserData::new(TEXT)), ..order("a") };
    let id = test.client.create_server(&order).await.unwrap().server.id;
    test.finish_actions();

    assert_eq!(test.raw(&format!("GET /servers/{id}/user-data"), "").await, (200, TEXT.into()));
    assert_eq!(test.raw("GET /servers/1/user-data", "").await.0, 404);
    assert_eq!(test.json("GET /invoice", "").await["lines"][0]["hours"], 1);
    let stats = test.json("GET /stats", "").await;
    assert_eq!(stats, json!({"requests": 1, "created": 1, "deleted": 0}));
}

#[tokio::test]
async fn faults_and_stock_are_set_over_http() {
    let test = Harness::start().await;
    let fault = r#"{"method": "POST", "path": "/servers",
        "effect": {"kind": "error", "status": 403, "code": "maintenance"}}"#;
    assert_eq!(test.raw("POST /faults", fault).await.0, 204);
    for _ in 0..2 {
        assert_fails(test.launch(&order("a")).await, "maintenance, HTTP 403");
    }
    assert_eq!(test.json("GET /faults", "").await[0]["path"], "/servers");
    assert_eq!(test.raw("DELETE /faults", "").await.0, 204);

    let stock = r#"{"server_type": "cx23", "location": "*", "stock": "sold_out"}"#;
    assert_eq!(test.raw("POST /stock", stock).await.0, 204);
    assert_fails(test.launch(&order("a")).await, "resource_unavailable");
}

#[tokio::test]
async fn a_mistaken_change_is_refused() {
    let test = Harness::start().await;
    let fault = |path, effect| json!({"method": "GET", "path": path, "effect": effect});
    for (path, body, expected) in [
        ("faults", fault("/v1/servers", json!({"kind": "hang"})), "without /v1"),
        ("faults", fault("*", json!({"kind": "explode"})), "lose_answer"),
        ("faults", fault("*", json!({"kind": "bodiless", "status": 7})), "200 to 599"),
        ("stock", json!({"server_type": "cx99", "location": "*", "available": true}), "cx99"),
        ("stock", json!({"server_type": "*", "location": "*"}), "give stock"),
    ] {
        let (status, answer) = test.raw(&format!("POST /{path}"), &body.to_string()).await;
        assert!(status == 400 && answer.contains(expected), "{status} {answer}");
    }
}
