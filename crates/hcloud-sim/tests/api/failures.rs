use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use hcloud_api::{Client, CreateServer, Error, Fence, LabelSelector, Observer, Token, UserData};
use hcloud_sim::{Config, Effect, Fault};
use parking_lot::Mutex;
use serde_json::json;

use crate::harness::{HOUR, Harness, assert_fails, connect, eventually, order};

const BAD_GATEWAY: Effect = Effect::Bodiless { status: 502, after_effect: false };

#[tokio::test]
async fn reads_are_retried_a_few_times_and_only_when_it_may_help() {
    let test = Harness::start().await;
    for (effect, times, succeeds, requests) in [
        (BAD_GATEWAY, 3, true, 4),
        (Effect::LoseAnswer, 1, true, 2),
        (BAD_GATEWAY, 4, false, 4),
        (Effect::error(403, "forbidden", ""), 1, false, 1),
    ] {
        let before = test.sim.stats().requests;
        test.sim.inject(Fault::once("GET", "/servers", effect).times(times));
        assert_eq!(test.client.list_servers(&LabelSelector::new()).await.is_ok(), succeeds);
        assert_eq!(test.sim.stats().requests - before, requests);
    }
}

#[tokio::test]
async fn a_create_is_sent_once_and_its_doubt_is_reported() {
    for (effect, in_doubt, servers) in [
        (Effect::LoseAnswer, true, 1),
        (Effect::Bodiless { status: 504, after_effect: true }, true, 1),
        (Effect::Bodiless { status: 201, after_effect: true }, true, 1),
        (BAD_GATEWAY, true, 0),
        (Effect::error(429, "rate_limit_exceeded", ""), false, 0),
        (Effect::error(409, "conflict", ""), false, 0),
    ] {
        let test = Harness::start().await;
        test.sim.inject(Fault::once("POST", "/servers", effect));
        let error = test.client.create_server(&order("a")).await.unwrap_err();
        assert_eq!(error.may_have_taken_effect(), in_doubt, "{error}");
        assert_eq!((test.sim.stats().requests, test.sim.servers().len()), (1, servers), "{error}");
    }
}

#[tokio::test]
async fn a_create_can_take_effect_after_its_deadline() {
    const DEADLINE: Duration = Duration::from_millis(500);
    let test = Harness::start().await;
    let client = connect(&test.sim, |config| config.request_timeout = DEADLINE);
    for (name, effect) in [
        ("never", Effect::Hang),
        ("at-once", Effect::DelayAfter { millis: 600_000 }),
        ("late", Effect::DelayBefore { millis: 2000 }),
    ] {
        test.sim.inject(Fault::once("POST", "/servers", effect));
        assert_eq!(client.create_server(&order(name)).await.unwrap_err(), Error::Timeout(DEADLINE));
    }
    let names = || test.sim.servers().into_iter().map(|server| server.name).collect::<Vec<_>>();
    eventually(|| names() == ["at-once", "late"]).await;
}

#[tokio::test]
async fn dropping_the_simulator_ends_its_connections() {
    let Harness { sim, client } = Harness::start().await;
    sim.inject(Fault::always("*", "*", Effect::Hang));
    let stop = async {
        eventually(|| sim.stats().requests == 1).await;
        drop(sim);
    };
    let order = order("a");
    let (hung, ()) = tokio::join!(client.create_server(&order), stop);
    assert!(matches!(hung, Err(Error::Interrupted(_))), "{hung:?}");
}

#[tokio::test]
async fn a_wrong_token_is_refused_with_a_correlation_id() {
    let test = Harness::start().await;
    let config = hcloud_api::Config { endpoint: test.sim.endpoint(), ..Default::default() };
    let client = Client::new(Token::new("wrong").unwrap(), config).unwrap();
    assert_fails(client.pricing().await, "(unauthorized, HTTP 401, correlation id ");
}

#[tokio::test]
async fn no_secret_reaches_an_error_or_debug_output() {
    const JOIN: &str = "K10f3a9c27e::server:81d4b6";
    let test = Harness::with(Config { refill_interval: HOUR, ..Config::default() }).await;
    let half = &test.sim.token()[..32];
    let order = CreateServer { user_data: Some(UserData::new(JOIN)), ..order("a") };
    let mut shown = format!("{order:?} {:?}", test.client);
    let details = json!({"fields": [{"name": "user_data", "messages": [JOIN, half]}]});
    let (code, message) = (String::from("invalid_input"), String::from(half));
    for effect in [
        Effect::Error { status: 422, code, message: JOIN.into(), details, after_effect: false },
        Effect::FailAction { command: "create_server".into(), code: "canceled".into(), message },
    ] {
        test.sim.inject(Fault::once("POST", "/servers", effect));
        shown.extend([format!("{:?}", test.launch(&order).await.unwrap_err())]);
    }
    shown.extend([format!("{:?}", test.order("b").await)]);
    test.sim.set_remaining_requests(0);
    shown.extend([format!("{:?}", test.client.create_server(&order).await.unwrap_err())]);

    let answers = test.calls_to("/servers");
    let password = answers[2].response.as_ref().unwrap()["root_password"].as_str().unwrap();
    assert!(answers[3].response.as_ref().unwrap().to_string().contains(half));
    for secret in [JOIN, half, password] {
        assert!(!shown.contains(&secret[..8]), "{shown}");
    }
    assert!(shown.contains("for token '[redacted]...' reached"), "{shown}");
}

#[tokio::test]
async fn an_empty_bucket_slows_all_callers_instead_of_causing_a_storm() {
    let refill_interval = Duration::from_millis(20);
    let test = Harness::with(Config { refill_interval, rate_limit: 1, ..Config::default() }).await;
    let client = connect(&test.sim, |config| config.refill_interval = refill_interval);
    assert_eq!(client.rate_limit(), None);
    client.pricing().await.unwrap();
    assert_eq!(client.rate_limit().unwrap().limit, 1);

    test.sim.set_remaining_requests(0);
    try_join_all((0..30).map(|_| client.list_locations())).await.unwrap();
    // A storm would have nearly all 30 refused, and again on each retry.
    let refused = test.sim.exchanges().iter().filter(|call| call.status == Some(429)).count();
    assert!(refused < 30, "{refused} requests were refused");
}

#[tokio::test]
async fn the_observer_sees_every_try() {
    let test = Harness::start().await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let observer = Observer::new(move |report| {
        log.lock().push(format!("{} {} {:?}", report.method, report.route, report.status));
    });
    let client = connect(&test.sim, |config| config.observer = Some(observer));
    test.sim.inject(Fault::once("GET", "/images/*", BAD_GATEWAY));
    client.get_image(crate::harness::UBUNTU_X86).await.unwrap();
    assert_eq!(*seen.lock(), ["GET /images/{id} Some(502)", "GET /images/{id} Some(200)"]);
}

#[tokio::test]
async fn a_closed_fence_cuts_off_a_write_and_lets_only_reads_through() {
    let (test, (close, is_closed)) = (Harness::start().await, tokio::sync::watch::channel(false));
    let fence = Fence::new(move || {
        let mut is_closed = is_closed.clone();
        async move { _ = is_closed.wait_for(|is_closed| *is_closed).await }
    });
    let client = connect(&test.sim, |config| config.fence = Some(fence));
    test.sim.inject(Fault::once("POST", "/servers", Effect::Hang));
    let close_midway = async {
        eventually(|| test.sim.faults().is_empty()).await;
        close.send_replace(true);
    };
    let order = order("a");
    let (cut_off, ()) = tokio::join!(client.create_server(&order), close_midway);
    assert!(matches!(cut_off, Err(Error::Interrupted(_))));

    assert!(matches!(client.create_server(&order).await, Err(Error::Fenced)));
    client.list_servers(&LabelSelector::new()).await.unwrap();
    assert_eq!((test.sim.stats().requests, test.sim.servers().len()), (2, 0));
}
