use futures::future::try_join_all;
use hcloud_api::{Action, CreatedServer, Error, ErrorCode, Origin, ServerStatus};
use hcloud_sim::{Effect, Fault};
use serde_json::json;

use crate::harness::{Harness, TICK, assert_fails, eventually, order};

#[tokio::test]
async fn waiters_share_polls_of_25_ids() {
    let test = Harness::start().await;
    let mut orders = Vec::new();
    for index in 0..20 {
        orders.push(test.order(&format!("s{index}")).await);
    }
    let waits = orders.iter().map(|created| test.client.wait_for_actions(created.actions()));
    let finish = async {
        eventually(|| test.calls_to("/actions").len() >= 3).await;
        test.finish_actions();
    };
    tokio::join!(try_join_all(waits), finish).0.unwrap();
    // One request a round while the 60 actions run, and the others' outcomes once.
    let sizes: Vec<_> = test.calls_to("/actions").iter().map(|call| call.query.len()).collect();
    assert!(sizes.ends_with(&[25, 25, 25, 25, 10]), "{sizes:?}");
    assert_eq!(sizes.iter().filter(|size| **size != 25).count(), 1, "{sizes:?}");
}

#[tokio::test]
async fn a_failed_action_leaves_a_billed_server_that_can_be_deleted() {
    for command in ["create_server", "attach_to_network", "start_server"] {
        let test = Harness::start().await;
        test.sim.inject(Fault::once("POST", "/servers", Effect::fail_action(command, "novel")));
        let error = test.launch(&order("a")).await.unwrap_err();
        assert!(error.may_have_taken_effect());
        assert_eq!(error.code(), Some(&ErrorCode::Other("novel".into())));
        let origin = &error.api().unwrap().origin;
        assert!(matches!(origin, Origin::Action { command: failed, .. } if failed == command));

        let server = test.client.find_server("a").await.unwrap().unwrap();
        assert_eq!(server.status, ServerStatus::Off);
        assert_eq!(test.sim.invoice().lines.len(), 1);
        test.client.delete_server(server.id).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_failed_delete_keeps_the_server() {
    let test = Harness::start().await;
    let id = test.launch(&order("a")).await.unwrap().server.id;
    let effect = Effect::fail_action("delete_server", "unknown_error");
    test.sim.inject(Fault::once("DELETE", "/servers/*", effect));
    let deletion = test.client.delete_server(id).await.unwrap();
    test.finish_actions();
    assert_fails(test.client.wait_for_actions(&deletion).await, "delete_server action");
    assert_eq!((test.sim.servers().len(), test.sim.stats().deleted), (1, 0));
}

#[tokio::test]
async fn polling_outlasts_transient_failures_but_not_a_revoked_token() {
    let test = Harness::start().await;
    for effect in [
        Effect::Bodiless { status: 502, after_effect: false },
        Effect::Bodiless { status: 200, after_effect: false },
        Effect::error(429, "rate_limit_exceeded", ""),
        Effect::LoseAnswer,
    ] {
        test.sim.inject(Fault::once("GET", "/actions", effect).times(3));
    }
    test.launch(&order("a")).await.unwrap();
    assert_eq!(test.sim.faults(), []);

    test.sim.inject(Fault::always("GET", "*", Effect::error(401, "unauthorized", "")));
    assert_fails(test.launch(&order("b")).await, "unauthorized");
}

#[tokio::test]
async fn a_missing_action_fails_only_its_own_waiter() {
    let test = Harness::start().await;
    let created = test.order("a").await;
    let unknown = json!({"id": 7, "command": "start_server", "status": "running"});
    let unknown: Action = serde_json::from_value(unknown).unwrap();
    let lose_then_finish = async {
        let outcome = test.client.wait_for_actions([&unknown]).await;
        test.finish_actions();
        outcome
    };
    let outcomes = tokio::join!(lose_then_finish, test.client.wait_for_actions(created.actions()));
    assert_eq!(outcomes, (Err(Error::ActionLost(unknown.id)), Ok(())));
}

#[tokio::test]
async fn a_canceled_wait_stops_its_polls_and_harms_no_other() {
    let test = Harness::start().await;
    let spawn_wait = |created: CreatedServer| {
        let client = test.client.clone();
        tokio::spawn(async move { client.wait_for_actions(created.actions()).await })
    };
    let last_poll = || test.calls_to("/actions").last().map(|call| call.query.len());
    let (canceled, kept) = (spawn_wait(test.order("a").await), spawn_wait(test.order("b").await));
    eventually(|| last_poll() == Some(6)).await;
    canceled.abort();
    eventually(|| last_poll() == Some(3)).await;
    test.finish_actions();
    assert_eq!(kept.await.unwrap(), Ok(()));

    let requests = test.sim.stats().requests;
    tokio::time::sleep(10 * TICK).await;
    assert_eq!(test.sim.stats().requests, requests, "nobody waits, so nothing is polled");
    test.launch(&order("c")).await.unwrap();
}
