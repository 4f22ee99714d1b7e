//! How many requests the operator makes of Hetzner.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use hcloud_sim::{Effect, Fault, ServerInfo};
use serde_json::Value;
use testkit::{Method, SandboxConfig};
use tokio::time::sleep;

use crate::cluster::{Cluster, class, deployment, loners, one_pod, pool};

/// Runs `work` while another client of the project calls every 5 s. Fails if that is refused, and
/// otherwise returns the operator's requests.
async fn beside_another_client(
    cluster: &Cluster,
    work: impl Future<Output = Result<()>>,
) -> Result<u64> {
    let (before, calls) = (cluster.hetzner().stats().requests, Cell::new(0));
    let other = async {
        loop {
            sleep(Duration::from_secs(5)).await;
            calls.set(calls.get() + 1);
            if let Err(refusal) =
                cluster.sandbox.hcloud(Method::GET, "/locations", Value::Null).await
            {
                return refusal;
            }
        }
    };
    tokio::select! {
        outcome = work => outcome?,
        refusal = other => return Err(refusal),
    }
    Ok(cluster.hetzner().stats().requests - before - calls.get())
}

#[tokio::test]
async fn a_hundred_nodes_cost_four_requests_each_and_then_150_an_hour_with_or_without_churn()
-> Result<()> {
    /// An hour's refreshes then take 30 s.
    const SPEED_UP: u32 = 120;
    const PRICE_REQUESTS_AN_HOUR: u64 = 3;

    let mut config = SandboxConfig::default();
    config.simulator.create_time = Duration::from_secs(30);
    let poll = hcloud_api::Config::default().poll_interval;
    let mut cluster = Cluster::alone(config, &format!("action-poll={poll:?},replan=10s")).await?;
    cluster.apply(&[&loners("web", 100)]).await?;
    cluster.until_pending(100).await?;
    let launch = async {
        cluster
            .apply(&[&class("firewallIDs: [1], sshKeyIDs: [1]"), &pool("default", "", "")])
            .await?;
        cluster.until_equal(|| cluster.servers().len(), 100).await?;
        cluster.until_running(100).await
    };
    let requests = beside_another_client(&cluster, launch).await?;
    println!("100 nodes were launched for {requests} requests");
    assert!(requests <= 400, "{requests}");
    cluster.assert_token_is_hidden().await?;

    let usual = hcloud_provider::Config::new(testkit::CLUSTER_NAME.parse()?);
    let (list, recheck) = (usual.server_list / SPEED_UP, usual.class_recheck / SPEED_UP);
    cluster.retime(&format!("server-list={list:?},class-recheck={recheck:?},audit=250ms")).await?;
    cluster.apply(&[&deployment("job", 20, "10m", "")]).await?;
    cluster.until_running(120).await?;
    for churns in [false, true] {
        let (before, started) = (cluster.hetzner().stats().requests, std::time::Instant::now());
        while started.elapsed() < Duration::from_mins(30) / SPEED_UP {
            if churns {
                cluster.kubectl("delete pods -l app=job --wait=false").await?;
            }
            sleep(Duration::from_secs(1)).await;
        }
        let requests = u128::from(cluster.hetzner().stats().requests - before);
        let hourly = requests * 3_600_000 / (started.elapsed() * SPEED_UP).as_millis()
            + u128::from(PRICE_REQUESTS_AN_HOUR);
        println!("{hourly} requests an hour; churn: {churns}");
        assert!((40..=150).contains(&hourly), "{hourly}");
    }
    assert_eq!(cluster.hetzner().stats().created, 100);
    Ok(())
}

#[tokio::test]
async fn with_the_bucket_nearly_empty_nodes_still_launch_and_others_are_never_refused() -> Result<()>
{
    let cluster = Cluster::with(SandboxConfig::default(), "action-poll=5s", &[]).await?;
    cluster.apply(&[&class(""), &pool("default", "", "")]).await?;
    cluster.until_condition("nodepool/default", "Ready", "True Ready").await?;
    cluster.hetzner().set_remaining_requests(1);
    let launch = async {
        cluster.apply(&[&loners("web", 12)]).await?;
        cluster.until_nodes(12).await
    };
    beside_another_client(&cluster, launch).await?;
    assert!(cluster.hetzner().exchanges().iter().all(|call| call.status != Some(429)));
    assert_eq!(cluster.hetzner().stats().created, 12);
    Ok(())
}

#[tokio::test]
async fn a_stamp_or_a_delete_that_keeps_failing_is_tried_ever_more_seldom() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "server-list=200ms", &[]).await?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_nodes(1).await?;
    let hetzner = cluster.hetzner();
    let count = |method| hetzner.exchanges().iter().filter(|call| call.method == method).count();
    for method in ["PUT", "DELETE"] {
        hetzner.inject(Fault::always(method, "/servers/*", Effect::error(423, "locked", "busy")));
    }
    let unstamp = |it: &mut ServerInfo| it.labels.retain(|key, _| !key.ends_with("cluster-uid"));
    hetzner.change_server(hetzner.servers()[0].id, unstamp)?;
    cluster.until_equal(|| count("PUT"), 1).await?;
    cluster.wait_a_while().await;

    cluster.kubectl("delete deployment web").await?;
    cluster.until_equal(|| count("DELETE").min(1), 1).await?;
    // A hundred polls at the first pace.
    sleep(Duration::from_secs(20)).await;
    assert!(count("PUT") == 1 && count("DELETE") < 30, "{} and {}", count("PUT"), count("DELETE"));
    Ok(())
}
