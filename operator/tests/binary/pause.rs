//! Pools that are paused, by their user or by their failures.

use anyhow::Result;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, loners, only, pool};

#[tokio::test]
async fn a_paused_pool_neither_buys_nor_removes_and_says_so() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(&[&class(""), &pool("default", "", ""), &loners("web", 1)]).await?;
    cluster.until_running(1).await?;
    cluster.kubectl("annotate nodepool default karpenter.hetzner.cloud/paused=maintenance").await?;
    cluster.until_condition("nodepool/default", "Paused", "True Annotated").await?;

    cluster.kubectl("delete deployment web").await?;
    cluster.apply(&[&deployment("large", 1, "6", "")]).await?;
    cluster.until_event("FailedScheduling", "which says \"maintenance\"").await?;
    cluster.until_event("DisruptionBlocked", "it is paused").await?;
    let (node, pod) = (
        cluster.names("nodes").await?.remove(0),
        cluster.names("pods -l app=large").await?.remove(0),
    );
    for line in [&format!("explain node {node}"), &format!("explain pod {pod}"), "plan --cluster"] {
        cluster.until_told(line, "it is paused").await?;
    }
    assert_eq!(cluster.turnover(), (1, 0));

    cluster.kubectl("annotate nodepool default karpenter.hetzner.cloud/paused-").await?;
    cluster.until_equal(|| cluster.turnover(), (2, 1)).await?;
    cluster.until_condition("nodepool/default", "Paused", " ").await
}

#[tokio::test]
async fn a_node_that_never_initialises_is_replaced_until_that_pauses_its_pool() -> Result<()> {
    let timings = "initialization=5s,start-pause=1h,hold=1s";
    let mut cluster = Cluster::with(SandboxConfig::default(), timings, &[]).await?;
    let small = only("cx23");
    let stuck = pool(
        "default",
        "",
        &format!("{small}, startupTaints: [{{key: agent, effect: NoSchedule}}]"),
    );
    let web = deployment("web", 2, "1200m", "tolerations: [{key: agent, operator: Exists}]");
    cluster.apply(&[&class(""), &stuck, &web]).await?;
    cluster.until_condition("nodepool/default", "Paused", "True StartsFailing").await?;
    cluster.until_event("Paused", "the startup taint agent").await?;
    cluster.restart().await?;
    cluster.until_told("plan --cluster", "2 nodes in a row failed to start").await?;
    // One has had a successor. That and the other stay, as their pods would have no third.
    cluster.wait_a_while().await;
    cluster.until_running(2).await?;
    assert_eq!(cluster.turnover(), (3, 1));

    cluster.apply(&[&pool("default", "", &format!("{small}, startupTaints: []"))]).await?;
    cluster.until_equal(|| cluster.turnover(), (5, 3)).await?;
    cluster.until_nodes(2).await?;
    cluster.until_running(2).await?;
    assert!(!cluster.kubectl("get nodepool default -o json").await?.contains("ailed-starts"));
    Ok(())
}
