use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, daemon_set, deployment, one_pod, only, pool};

const HOLD: &str = "karpenter.hetzner.cloud/hold";

fn staggered() -> SandboxConfig {
    let mut config = SandboxConfig::default();
    config.nodes.boot_spread = Duration::from_secs(3);
    config
}

/// Pods that fill six cx33 to the last millicore, but only in the right pairs.
async fn apply_puzzle(cluster: &Cluster, spare_millicores: u32) -> Result<()> {
    let size = |millicores: u32| format!("{millicores}m");
    let pairs = [(3000, 1000), (2500, 1500), (2200, 1800)];
    for (index, (large, small)) in pairs.into_iter().enumerate() {
        let small = deployment(&format!("small-{index}"), 2, &size(small - spare_millicores), "");
        cluster
            .apply(&[&small, &deployment(&format!("large-{index}"), 2, &size(large), "")])
            .await?;
    }
    cluster.until_pending(12).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cx33"))]).await
}

async fn until_held(cluster: &Cluster, expected: bool) -> Result<()> {
    let is_as_expected = async || {
        let taints = cluster
            .kubectl("get nodes -l karpenter.sh/registered -o jsonpath={..name}:{..taints[*].key}")
            .await?;
        ensure!(taints.len() > 1 && taints.contains(HOLD) == expected, "{taints}");
        Ok(())
    };
    cluster.until("the hold is as expected", is_as_expected).await
}

#[tokio::test]
async fn a_tight_plan_comes_true_although_its_nodes_join_one_by_one() -> Result<()> {
    let cluster = Cluster::alone(staggered(), "").await?;
    apply_puzzle(&cluster, 0).await?;
    cluster.until_running(12).await?;
    // A pod that is tried between two lifts loses its hint, and may cost one more node.
    let created = cluster.hetzner().stats().created;
    assert!((6..=7).contains(&created), "{created}");
    assert!(
        cluster.operator.logs().contains(r#""nodes":6,"nominated":12"#),
        "{}",
        cluster.operator.log_tail()
    );
    until_held(&cluster, false).await
}

#[tokio::test]
async fn every_pod_runs_when_nominations_are_erased_and_a_daemon_set_tolerates_nothing()
-> Result<()> {
    let cluster = Cluster::with(staggered(), "", &[]).await?;
    let api = Api::<Pod>::default_namespaced(cluster.sandbox.client());
    let mut erased = 0;
    let erase = async {
        let mut pods = pin!(watcher(api.clone(), watcher::Config::default()).applied_objects());
        while let Some(Ok(pod)) = pods.next().await {
            if pod.status.as_ref().is_some_and(|status| status.nominated_node_name.is_some()) {
                let none = Patch::Merge(serde_json::json!({"status": {"nominatedNodeName": null}}));
                erased += usize::from(
                    api.patch_status(&pod.name_any(), &PatchParams::default(), &none).await.is_ok(),
                );
            }
        }
    };
    let scale_up = async {
        cluster
            .apply(&[&daemon_set("agent", "500m", ""), &deployment("sand", 30, "100m", "")])
            .await?;
        cluster.kubectl("scale deployment sand --replicas=0").await?;
        apply_puzzle(&cluster, 500).await?;
        // They arrive while the nodes start, and compete for the room that is kept for the agent.
        cluster.until_equal(|| cluster.operator.logs().contains(r#""registered""#), true).await?;
        cluster.kubectl("scale deployment sand --replicas=30").await?;
        cluster.until_running(42).await
    };
    tokio::select! {
        outcome = scale_up => outcome?,
        () = erase => anyhow::bail!("the watch ended"),
    }
    assert!(erased >= 12, "{erased}");
    let is_open = async || {
        let closed = cluster.kubectl("get nodes -o jsonpath={..unschedulable}").await?;
        ensure!(closed.is_empty(), "{closed}");
        Ok(())
    };
    cluster.until("no node stays cordoned", is_open).await
}

#[tokio::test]
async fn a_node_without_the_unregistered_taint_is_held_before_any_pod_can_land() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.initialise_delay = Duration::from_hours(1);
    let cluster = Cluster::with(config, "", &[]).await?;
    cluster.apply(&[&one_pod().replace("karpenter.sh/unregistered", "other")]).await?;
    let is_held = async || {
        let taints = cluster.kubectl("get nodes -o jsonpath={..taints[*].key}").await?;
        ensure!(taints.contains(HOLD) && taints.contains("uninitialized"), "{taints}");
        Ok(())
    };
    cluster.until("both taints are there", is_held).await?;
    cluster.sandbox.configure_nodes(|nodes| nodes.initialise_delay = Duration::ZERO);
    cluster.until_running(1).await
}

#[tokio::test]
async fn a_hold_is_lifted_at_shutdown_at_start_up_and_when_its_time_is_up() -> Result<()> {
    let mut cluster = Cluster::with(SandboxConfig::default(), "hold=12s", &[]).await?;
    // A node whose startup taint stays never becomes usable, so nothing else would open it.
    let template = "startupTaints: [{key: never, effect: NoSchedule}]";
    cluster
        .apply(&[&class(""), &pool("default", "", template), &deployment("web", 1, "1500m", "")])
        .await?;
    until_held(&cluster, true).await?;
    until_held(&cluster, false).await?;

    cluster.kubectl("scale deployment web --replicas=2").await?;
    until_held(&cluster, true).await?;
    assert!(cluster.operator.terminate().await?.success());
    until_held(&cluster, false).await?;

    cluster.kubectl(&format!("taint nodes --all {HOLD}:NoSchedule")).await?;
    cluster.restart().await?;
    until_held(&cluster, false).await?;
    assert!(!cluster.operator.logs().contains("opened new nodes"));
    Ok(())
}

#[tokio::test]
async fn no_node_is_held_that_an_agent_must_make_ready_or_with_steering_off() -> Result<()> {
    let network = daemon_set(
        "network",
        "10m",
        "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]",
    );
    for (steering, daemon) in [("true", network), ("false", daemon_set("agent", "10m", ""))] {
        let cluster =
            Cluster::with(SandboxConfig::default(), "", &[("STEERING", steering)]).await?;
        cluster.apply(&[&daemon, &one_pod()]).await?;
        cluster.until_running(1).await?;
        assert!(!cluster.operator.logs().contains("opened new nodes"));
    }
    Ok(())
}
