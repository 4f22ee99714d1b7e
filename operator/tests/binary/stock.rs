//! Buying while Hetzner is sold out.

use std::time::Duration;

use anyhow::Result;
use hcloud_sim::{Effect, Fault, Stock};
use jiff::Timestamp;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, loners, one_pod, only, pool};

/// As recorded: cx and cax are flagged and sold out, and the old cpx types are retired.
fn recorded() -> SandboxConfig {
    let mut config = SandboxConfig::default();
    config.simulator.catalog = Some(hcloud_api::recorded::SERVER_TYPES_JSON.to_owned());
    config.simulator.refusal_time = Duration::from_secs(1);
    config
}

#[tokio::test]
async fn working_orders_come_within_ten_seconds_although_the_cheap_types_are_sold_out() -> Result<()>
{
    let cluster = Cluster::alone(recorded(), "replan=10s").await?;
    cluster.apply(&[&deployment("web", 60, "900m", "")]).await?;
    cluster.until_pending(60).await?;
    let both = "requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]";
    cluster.apply(&[&class(""), &pool("default", "", both)]).await?;
    cluster.until_running(60).await?;

    let logs = cluster.operator.logs();
    let first_plan = logs.lines().find(|line| line.contains("planned new nodes")).unwrap();
    let first_plan: serde_json::Value = serde_json::from_str(first_plan)?;
    let batch_closed: Timestamp = first_plan["time"].as_str().unwrap().parse()?;
    // The last, since a plan may have a small server of a type that is in stock from the start.
    let took = cluster.hetzner().servers().pop().unwrap().created.duration_since(batch_closed);
    let refused = cluster.orders().len() - cluster.servers().len();
    println!("the working orders were placed after {took:?} and {refused} refusals");
    assert!(took.as_secs() < 10, "{took:?}");
    // Each flagged offering is asked for once at most, and no retired one at all.
    let mut flagged = cluster.orders();
    flagged.retain(|order| order.starts_with("cx") || order.starts_with("cax"));
    flagged.sort();
    flagged.dedup();
    assert!(refused > 0 && refused == flagged.len(), "{:?}", cluster.orders());
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn the_cheapest_type_is_bought_for_the_first_batch_although_it_is_flagged() -> Result<()> {
    let cluster = Cluster::with(recorded(), "replan=10s", &[]).await?;
    cluster.hetzner().set_stock("cx23", "hel1", Stock::InStock)?;
    cluster.apply(&[&loners("web", 6)]).await?;
    cluster.until_pending(6).await?;
    let cheapest_first = only("cx23, cpx22, cpx32");
    cluster.apply(&[&class(""), &pool("default", "", &cheapest_first)]).await?;
    cluster.until_running(6).await?;
    assert_eq!(cluster.servers(), ["cx23 hel1"; 6]);
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn orders_for_several_locations_at_once_give_one_server() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    cluster.hetzner().set_available("*", "*", false)?;
    cluster.restart().await?;
    cluster.hetzner().inject(Fault::always(
        "POST",
        "/servers",
        Effect::DelayAfter { millis: 1000 },
    ));
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    assert_eq!((cluster.orders().len(), cluster.hetzner().stats().created), (3, 1));
    assert!(cluster.servers()[0].starts_with("cx23"));
    Ok(())
}

#[tokio::test]
async fn a_sold_out_type_is_asked_for_ever_more_seldom_and_bought_when_it_is_back() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "sold-out=3s", &[]).await?;
    cluster.hetzner().set_stock("cx23", "*", Stock::SoldOut)?;
    let class = class("").replace("fsn1, nbg1, hel1", "fsn1");
    cluster
        .apply(&[&class, &pool("default", "", &only("cx23")), &deployment("web", 1, "1", "")])
        .await?;
    cluster.until_event("FailedScheduling", "sold out").await?;
    cluster.until_equal(|| cluster.orders().len().min(3), 3).await?;
    // The third pause is 12 s, and the first was 3.
    cluster.wait_a_while().await;
    assert_eq!(cluster.orders().len(), 3);
    cluster.hetzner().set_stock("cx23", "*", Stock::InStock)?;
    cluster.until_running(1).await
}

#[tokio::test]
async fn stock_that_runs_out_only_after_the_order_costs_a_few_servers_and_not_a_batch() -> Result<()>
{
    let mut config = recorded();
    config.simulator.create_time = Duration::from_secs(6);
    let cluster = Cluster::with(config, "", &[]).await?;
    cluster.hetzner().set_stock("cx23", "*", Stock::FailsLater)?;
    cluster.apply(&[&loners("web", 25)]).await?;
    cluster.until_pending(25).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cx23, cpx22"))]).await?;
    cluster.until_running(25).await?;
    // A lane's width in the first location, and one in each of the others.
    let wasted = cluster.hetzner().stats().created - 25;
    assert!((3..=12).contains(&wasted), "{wasted}");
    Ok(())
}
