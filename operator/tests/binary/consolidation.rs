//! Moving pods to cheaper nodes.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, MOVES, class, deployment, only, pool};
use crate::termination::BUDGET;
use crate::watchdog;

const PROTECT: &str = "karpenter.sh/do-not-disrupt=true";

/// A cluster that has bought `nodes` dear servers for `pods` pods, and may not buy others yet.
async fn dear(
    timings: &str,
    template: &str,
    workloads: &[&str],
    pods: usize,
    nodes: usize,
) -> Result<Cluster> {
    let cluster =
        Cluster::with(SandboxConfig::default(), &format!("{MOVES},{timings}"), &[]).await?;
    cluster.apply(workloads).await?;
    cluster.until_pending(pods).await?;
    let frozen = "disruption: {consolidateAfter: Never}";
    cluster
        .apply(&[&class(""), &pool("default", frozen, &format!("{}, {template}", only("ccx13")))])
        .await?;
    if template.is_empty() {
        cluster.until_nodes(nodes).await?;
        cluster.until_running(pods).await?;
    }
    Ok(cluster)
}

#[tokio::test]
async fn no_budget_or_protection_is_exceeded_although_the_operator_is_killed_in_mid_move()
-> Result<()> {
    let (web, db) = (deployment("web", 10, "800m", ""), deployment("db", 1, "1700m", ""));
    let one_at_a_time = BUDGET.replace("maxUnavailable: 0", "maxUnavailable: 1");
    let mut cluster = dear("", "", &[&web, &db, &one_at_a_time], 11, 6).await?;
    cluster.kubectl(&format!("annotate pods -l app=db {PROTECT}")).await?;
    let before = cluster.list::<Pod>().await?;
    let worst = watchdog::during(cluster.sandbox.client(), async {
        cluster
            .apply(&[&pool(
                "default",
                "disruption: {consolidateAfter: 0s, budgets: [{nodes: '2'}]}",
                "",
            )])
            .await?;
        for (reason, words) in [
            ("DisruptionLaunching", ""),
            ("Evicted", "Underutilized"),
            ("DisruptionTerminating", "for less"),
        ] {
            cluster.until_event(reason, words).await?;
            cluster.restart().await?;
        }
        let dear = || cluster.types().iter().filter(|it| it.starts_with("ccx")).count();
        cluster.until_equal(dear, 1).await?;
        cluster.until_no_move().await?;
        cluster.until_running(11).await
    })
    .await?;
    assert_eq!((worst.disrupted, worst.ready), (2, 9), "{worst:?}");
    for pod in before {
        assert_eq!(worst.stopped.contains(&pod.name_any()), pod.labels()["app"] == "web");
    }
    cluster.until_event("DisruptionBlocked", "do-not-disrupt").await?;
    cluster
        .until("every server has pods", async || {
            let pods = cluster.list::<Pod>().await?;
            for server in cluster.hetzner().servers() {
                ensure!(
                    pods.iter()
                        .any(|it| it.spec.as_ref().unwrap().node_name == Some(server.name.clone())),
                    "{server:?}"
                );
            }
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_move_is_called_off_for_a_protected_pod_and_for_a_drain_that_stalls() -> Result<()> {
    // The test decides when a node is ready, by lifting this.
    let gate = "startupTaints: [{key: gate, effect: NoSchedule}]";
    let cluster =
        dear("move-patience=15s", gate, &[&deployment("web", 1, "1500m", "")], 1, 1).await?;
    let open_gate = async || cluster.until_taint_set("gate", false).await;
    open_gate().await?;
    cluster.until_running(1).await?;
    let worst = watchdog::during(cluster.sandbox.client(), async {
        cluster.apply(&[&pool("default", "disruption: {consolidateAfter: 0s}", gate)]).await?;
        cluster.until_equal(|| cluster.types(), ["ccx13", "cx23"]).await?;
        cluster.kubectl(&format!("annotate pods --all {PROTECT}")).await?;
        cluster.until_event("DisruptionCalledOff", "do-not-disrupt").await?;
        cluster.until_no_move().await?;
        cluster.until_nodes(1).await?;

        cluster.kubectl("annotate pods --all karpenter.sh/do-not-disrupt-").await?;
        cluster.until_equal(|| cluster.types(), ["ccx13", "cx23"]).await?;
        cluster.apply(&[BUDGET]).await?;
        open_gate().await?;
        cluster
            .until_event(
                "DisruptionCalledOff",
                "Budget web allows no eviction of the pod default/web-",
            )
            .await?;
        cluster.until_no_move().await?;
        cluster.until_nodes(1).await
    })
    .await?;
    assert_eq!((cluster.types(), worst.stopped.len()), (vec!["ccx13".to_owned()], 0));
    Ok(())
}

#[tokio::test]
async fn a_node_stays_while_its_price_is_unknown_or_its_workload_rolls_out() -> Result<()> {
    let cluster =
        dear("server-list=500ms", "", &[&deployment("web", 1, "1500m", "")], 1, 1).await?;
    let long_ago = "2026-06-01T00:00:00Z".parse()?;
    cluster
        .hetzner()
        .change_server(cluster.hetzner().servers()[0].id, |it| it.created = long_ago)?;
    let listings = || {
        cluster.hetzner().exchanges().iter().filter(|it| it.path.starts_with("/servers")).count()
    };
    let seen = listings();
    cluster.until_equal(|| listings() > seen + 2, true).await?;
    cluster.apply(&[&pool("default", "disruption: {consolidateAfter: 0s}", "")]).await?;
    cluster.until_event("Unconsolidatable", "older and lower price").await?;
    cluster.until_condition("nodeclaims", "Consolidatable", "True Consolidatable").await?;
    let price = |text| {
        format!("annotate nodes --all --overwrite karpenter.hetzner.cloud/hourly-price={text}")
    };
    cluster.kubectl(&price("0,02")).await?;
    cluster.until_event("InvalidPrice", "decimal point").await?;
    cluster.kubectl(&price("0.009")).await?;
    cluster.until_event("Unconsolidatable", "no move would save enough").await?;

    cluster.apply(&[&deployment("web", 1, "1500m", "nodeSelector: {nowhere: yet}")]).await?;
    cluster.until_event("DisruptionBlocked", "is rolling out").await?;
    cluster.kubectl(&price("0.02")).await?;
    cluster.wait_a_while().await;
    assert_eq!(cluster.hetzner().stats().created, 1);
    cluster.kubectl("rollout undo deployment web").await?;
    cluster.until_equal(|| cluster.types(), ["cx23"]).await?;
    cluster.until_running(1).await
}
