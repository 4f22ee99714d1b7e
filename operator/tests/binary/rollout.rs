//! Replacing nodes that have drifted or expired.

use anyhow::Result;
use hcloud_sim::{Architecture, Image};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use testkit::{Boot, SandboxConfig};

use crate::cluster::{Cluster, MOVES, class, deployment, loners, pool};
use crate::termination::BUDGET;
use crate::watchdog;

#[tokio::test]
async fn a_broken_image_costs_no_running_node_and_a_good_one_rolls_the_pool() -> Result<()> {
    let mut cluster = Cluster::with(
        SandboxConfig::default(),
        &format!("{MOVES},move-patience=4s,move-pause=3s"),
        &[],
    )
    .await?;
    let [_, good] = ["22.04", "26.04"]
        .map(|it| cluster.hetzner().add_image(Image::ubuntu(it, Architecture::X86)));
    let version = |it: &str| class("").replace("ubuntu", &format!("ubuntu, version: '{it}'"));
    let pool =
        pool("default", "disruption: {consolidateAfter: Never, budgets: [{nodes: '2'}]}", "");
    cluster.apply(&[&version("24.04"), &pool, &loners("web", 4)]).await?;
    cluster.until_nodes(4).await?;
    cluster.until_running(4).await?;

    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::NeverReady);
    let broken = watchdog::during(cluster.sandbox.client(), async {
        cluster.apply(&[&version("22.04")]).await?;
        cluster
            .until_condition("nodepool/default", "RolloutHealthy", "False ReplacementsFailing")
            .await?;
        cluster.until_no_move().await?;
        cluster.until_nodes(4).await?;
        cluster.wait_a_while().await;
        Ok(())
    })
    .await?;
    assert_eq!((broken.stopped.len(), cluster.hetzner().stats().created), (0, 6));
    assert!(
        cluster
            .hetzner()
            .servers()
            .iter()
            .all(|it| it.image == cluster.hetzner().servers()[0].image)
    );

    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::Succeeds);
    cluster.apply(&[&version("26.04")]).await?;
    cluster.apply(&[&BUDGET.replace("maxUnavailable: 0", "maxUnavailable: 2")]).await?;
    cluster.retime(&format!("{MOVES},move-settling=3s")).await?;
    let rolled = watchdog::during(cluster.sandbox.client(), async {
        let images = || cluster.hetzner().servers().iter().map(|it| it.image).collect::<Vec<_>>();
        cluster.until_equal(images, [good; 4]).await?;
        cluster.until_no_move().await?;
        cluster.until_running(4).await
    })
    .await?;
    assert!(rolled.disrupted <= 2 && rolled.ready >= 2 && rolled.stopped.len() == 4, "{rolled:?}");
    cluster.until_event("Evicted", "Drifted").await?;
    cluster.until_condition("nodepool/default", "RolloutHealthy", " ").await
}

#[tokio::test]
async fn a_deadline_lets_drift_pass_a_pod_budget_and_expiry_asks_no_budget_of_the_pool()
-> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), MOVES, &[]).await?;
    let (web, deadline) = (
        deployment("web", 1, "1500m", "terminationGracePeriodSeconds: 1"),
        "terminationGracePeriod: 2s",
    );
    cluster.apply(&[&class(""), &pool("default", "", deadline), &web, BUDGET]).await?;
    cluster.until_nodes(1).await?;
    cluster.until_running(1).await?;
    let first = cluster.list::<Node>().await?[0].name_any();

    let expiring = format!("{deadline}, expireAfter: 25s");
    cluster.apply(&[&pool("default", "", &expiring)]).await?;
    cluster.until_event("DisruptionTerminating", "drifted").await?;
    cluster
        .apply(&[&pool(
            "default",
            "disruption: {consolidateAfter: 0s, budgets: [{nodes: '0'}]}",
            &expiring,
        )])
        .await?;
    cluster
        .until_equal(|| cluster.hetzner().servers().iter().any(|it| it.name == first), false)
        .await?;
    cluster.until_event("Expired", "expireAfter").await?;
    cluster.until_equal(|| cluster.hetzner().stats().deleted >= 2, true).await
}
