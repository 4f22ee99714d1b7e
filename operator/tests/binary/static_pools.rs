//! Pools with a fixed number of nodes.

use anyhow::Result;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, MOVES, class, deployment, pool};

#[tokio::test]
async fn kubectl_scale_is_followed_exactly_and_drift_replaces_one_for_one() -> Result<()> {
    let gate = ("FEATURE_GATES", "StaticCapacity=true");
    let mut cluster = Cluster::with(SandboxConfig::default(), MOVES, &[gate]).await?;
    let workloads = [deployment("web", 1, "1", ""), deployment("large", 1, "6", "")];
    cluster
        .apply(&[&class(""), &pool("fixed", "replicas: 2", ""), &workloads[0], &workloads[1]])
        .await?;
    cluster.until_event("FailedScheduling", "fixed number of nodes").await?;
    cluster.kubectl("delete deployment large").await?;
    cluster.until_running(1).await?;
    let pod = cluster.names("pods").await?;

    for (replicas, turnover) in [(5, (5, 0)), (2, (5, 3))] {
        cluster.kubectl(&format!("scale nodepool fixed --replicas={replicas}")).await?;
        cluster.until_equal(|| cluster.servers().len() != 7 - replicas, true).await?;
        cluster.restart().await?;
        cluster.until_nodes(replicas).await?;
        cluster
            .until_shown(
                "get nodepool fixed --subresource=scale -o jsonpath={.status.replicas}",
                &replicas.to_string(),
            )
            .await?;
        assert_eq!(cluster.turnover(), turnover);
    }
    assert_eq!(cluster.names("pods").await?, pod, "the empty nodes go first");
    cluster.until_told("plan --cluster", "NodePool fixed: it keeps 2 nodes").await?;
    let node = cluster.names("nodes").await?.remove(0);
    cluster.until_told(&format!("explain node {node}"), "fixed number of nodes").await?;

    let edited = |limit| {
        pool("fixed", &format!("replicas: 2, limits: {{nodes: {limit}}}"), "expireAfter: 100h")
    };
    cluster.apply(&[&edited(2)]).await?;
    cluster.until_event("DisruptionBlocked", "spec.limits.nodes").await?;
    let roll = async {
        cluster.apply(&[&edited(3)]).await?;
        cluster.until_equal(|| cluster.turnover(), (7, 5)).await?;
        cluster.until_no_move().await
    };
    assert_eq!(cluster.most_servers(roll).await?, 3);
    cluster.until_running(1).await?;

    cluster.kubectl("scale nodepool fixed --replicas=0").await?;
    cluster.until_nodes(0).await?;
    assert_eq!(cluster.turnover(), (7, 7));
    Ok(())
}
