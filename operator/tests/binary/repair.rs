//! Nodes that stop being Ready.

use anyhow::Result;
use testkit::{Death, SandboxConfig};

use crate::cluster::{Cluster, class, loners, pool};
use crate::termination::BUDGET;

#[tokio::test]
async fn a_dead_node_is_reset_and_then_replaced_unless_a_third_of_its_pool_is_dead() -> Result<()> {
    let (timings, gate) =
        ("repair=3s,repair-reset=8s,stuck-pod=1s", ("FEATURE_GATES", "NodeRepair=true"));
    let mut cluster = Cluster::with(SandboxConfig::default(), timings, &[gate]).await?;
    cluster.apply(&[&loners("web", 9), BUDGET]).await?;
    cluster.until_pending(9).await?;
    cluster.apply(&[&class(""), &pool("default", "", "")]).await?;
    cluster.until_running(9).await?;
    cluster.until_nodes(9).await?;
    cluster.kubectl("annotate pods --all karpenter.sh/do-not-disrupt=true").await?;
    let servers = cluster.hetzner().servers();
    let calls = |cluster: &Cluster| -> Vec<String> {
        let all = cluster.hetzner().exchanges().into_iter();
        let all = all.filter(|it| it.path.ends_with("/reset") || it.method == "DELETE");
        all.map(|it| format!("{} {}", it.method, it.path)).collect()
    };
    let reset = |position: usize| format!("POST /servers/{}/actions/reset", servers[position].id);

    cluster.sandbox.kill_node(&servers[0].name, Death::UntilReset);
    cluster.until_equal(|| calls(&cluster), [reset(0)]).await?;
    cluster
        .until_condition(&format!("node/{}", servers[0].name), "Ready", "True KubeletReady")
        .await?;

    cluster.sandbox.kill_node(&servers[1].name, Death::ForGood);
    cluster.until_equal(|| calls(&cluster).contains(&reset(1)), true).await?;
    cluster.restart().await?;
    let expected = [reset(0), reset(1), format!("DELETE /servers/{}", servers[1].id)];
    cluster.until_equal(|| calls(&cluster), expected.clone()).await?;
    cluster.until_nodes(9).await?;
    cluster
        .until_sample(r#"nodepool="default",capacity_type="on-demand",reason="unhealthy"} 1"#)
        .await?;

    for server in &servers[2..5] {
        cluster.sandbox.kill_node(&server.name, Death::ForGood);
    }
    cluster.until_event("NodeRepairBlocked", "3 of its pool's 9 Nodes").await?;
    cluster.until_told(&format!("explain node {}", servers[2].name), "is repaired from").await?;
    cluster.until_told("plan --cluster", "is repaired from").await?;
    for _ in 0..3 {
        cluster.wait_a_while().await;
    }
    assert_eq!(calls(&cluster), expected);
    assert!(!cluster.kubectl("get nodeclaims -o json").await?.contains("deletionTimestamp"));
    Ok(())
}
