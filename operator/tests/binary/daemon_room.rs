//! A DaemonSet that comes to nodes which are full.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, daemon_set, deployment, loners, only, pool};
use crate::command::file;

#[tokio::test]
async fn a_daemon_set_added_to_three_full_nodes_gets_its_room_one_node_and_one_pod_at_a_time()
-> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.pod_termination = std::time::Duration::from_secs(1);
    let cluster = Cluster::with(config, "", &[]).await?;
    // Each node has 500m in one pod, and 1500m in six.
    cluster
        .apply(&[&loners("web", 3).replace("100m", "500m"), &deployment("sand", 18, "250m", "")])
        .await?;
    cluster.until_pending(21).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cx23"))]).await?;
    cluster.until_running(21).await?;
    cluster.until_nodes(3).await?;
    let before = cluster.names("pods").await?;

    let agent = daemon_set("agent", "500m", "");
    let preview = file(&agent);
    cluster
        .until_told(
            &format!("plan --cluster -f {}", preview.path().display()),
            "3 pods would move for it",
        )
        .await?;
    let frozen = "disruption: {consolidateAfter: 0s, budgets: [{nodes: '0'}]}";
    cluster.apply(&[&pool("default", frozen, &only("cx23"))]).await?;
    cluster.wait_a_while().await;
    cluster.apply(&[&agent]).await?;
    cluster.until_event("DaemonSetBlocked", "budgets allow no more").await?;
    let daemon = cluster.names("pods -l app=agent").await?.remove(0);
    cluster.until_told(&format!("explain pod {daemon}"), "budgets allow no more").await?;

    cluster.apply(&[&pool("default", &frozen.replace('0', "1"), &only("cx23"))]).await?;
    let mut most_cordoned = 0;
    let count = async {
        loop {
            let nodes = cluster.list::<Node>().await?.into_iter();
            let cordoned = nodes
                .filter(|it| it.annotations().contains_key("karpenter.hetzner.cloud/cordoned"));
            most_cordoned = most_cordoned.max(cordoned.count());
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    let everywhere = cluster.until("the DaemonSet runs on every node", async || {
        let running =
            cluster.names("pods -l app=agent --field-selector status.phase=Running").await?;
        ensure!(running.len() > 3 && running.len() == cluster.servers().len(), "{running:?}");
        Ok(())
    });
    tokio::select! { outcome = everywhere => outcome?, outcome = count => return outcome }
    cluster.until_running(21).await?;
    let after = cluster.names("pods").await?;
    let moved: Vec<_> =
        before.iter().filter(|pod| !after.contains(pod)).map(|pod| &pod[..3]).collect();
    assert_eq!((moved, most_cordoned), (vec!["web"; 3], 1));
    cluster.until_no_move().await?;

    // In this update the new pod needs room beside the old one.
    let surging = r#"{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":4,"maxUnavailable":0}},"template":{"metadata":{"labels":{"new":"yes"}}}}}"#;
    cluster.apply(&[&pool("default", &frozen.replace('0', "4"), &only("cx23"))]).await?;
    cluster.kubectl(&format!("patch daemonset agent -p {surging}")).await?;
    cluster
        .until("the update is over", async || {
            let old = cluster.names("pods -l app=agent,!new").await?;
            ensure!(old.is_empty(), "{old:?}");
            Ok(())
        })
        .await
}
