//! The harness around an operator, with this test binary standing in for one.

use std::env;

use axum::{Router, http::StatusCode, routing::get};
use testkit::{Operator, Sandbox, SandboxConfig};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{SECOND_PROCESS, assert_contains, is_second_process, only_test};

#[tokio::test]
async fn an_operator_is_started_observed_and_stopped() {
    if is_second_process() {
        return stand_in().await;
    }
    let sandbox = Sandbox::start(SandboxConfig::default()).await.unwrap();
    let (program, arguments) = only_test("operator::an_operator_is_started_observed_and_stopped");
    let command = Operator::command(program).env(SECOND_PROCESS, "1");
    let command = arguments.into_iter().fold(command, testkit::OperatorCommand::arg);

    let first = command.start(&sandbox).unwrap();
    let second = command.clone().env("BILLING_AWARE", "true").env_remove("HCLOUD_TOKEN");
    let second = second.start(&sandbox).unwrap();
    tokio::try_join!(first.wait_ready(), second.wait_ready()).unwrap();

    let logs = first.logs();
    assert_contains(&logs, &format!("HCLOUD_ENDPOINT={}\n", sandbox.simulator().endpoint()));
    assert_contains(&logs, "HCLOUD_TOKEN=");
    assert_contains(&logs, "NETWORK_SERVER_LIMIT=100\n");
    assert!(!logs.contains("PATH="), "the environment is inherited:\n{logs}");
    assert_contains(&second.logs(), "BILLING_AWARE=true\n");
    assert!(!second.logs().contains("HCLOUD_TOKEN="));
    assert_eq!(first.metrics().await.unwrap(), "up 1\n");
    assert_eq!(first.probe("/healthz").await.unwrap().status, StatusCode::SERVICE_UNAVAILABLE);

    assert!(first.terminate().await.unwrap().success());
    second.kill();
    assert_contains(&second.wait_ready().await.unwrap_err().to_string(), "SIGKILL");

    let elsewhere = sandbox.simulator().url();
    for command in [
        command.clone().env("HCLOUD_ENDPOINT", &elsewhere),
        command.arg(format!("--hcloud-endpoint={elsewhere}")),
    ] {
        assert_contains(&command.start(&sandbox).unwrap_err().to_string(), "cannot be changed");
    }
}

async fn stand_in() {
    for (name, value) in env::vars() {
        println!("{name}={value}");
    }
    let mut terminate = signal(SignalKind::terminate()).unwrap();
    let metrics = Router::new().route("/metrics", get(async || "up 1\n"));
    let probes = Router::new()
        .route("/readyz", get(async || "ok"))
        .route("/healthz", get(async || StatusCode::SERVICE_UNAVAILABLE));
    for (port, router) in [("METRICS_PORT", metrics), ("HEALTH_PROBE_PORT", probes)] {
        let address = format!("{}:{}", env::var("BIND_ADDRESS").unwrap(), env::var(port).unwrap());
        tokio::spawn(axum::serve(TcpListener::bind(address).await.unwrap(), router).into_future());
    }
    terminate.recv().await;
}
