//! The limits on all pools together.

use anyhow::Result;
use hcloud_sim::{Effect, Fault};
use testkit::SandboxConfig;

use crate::cluster::{Cluster, MOVES, claim, class, loners, only, pool};

#[tokio::test]
async fn a_burst_for_50_servers_never_has_more_than_10_although_the_operator_is_killed()
-> Result<()> {
    let limit = ("CLUSTER_SERVER_LIMIT", "10");
    let mut cluster = Cluster::with(SandboxConfig::default(), "", &[limit]).await?;
    cluster.apply(&[&loners("web", 50)]).await?;
    cluster.until_pending(50).await?;
    // These orders take effect after the process that has placed them is gone.
    for millis in [0, 0, 0, 3000, 3000, 3000] {
        cluster.hetzner().inject(Fault::once("POST", "/servers", Effect::DelayBefore { millis }));
    }
    cluster.apply(&[&class(""), &pool("one", "", ""), &pool("two", "", "")]).await?;
    while cluster.turnover().0 == 0 {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    cluster.operator.kill();
    assert!(cluster.turnover().0 < 10, "the kill came too late to test anything");
    cluster.restart().await?;
    cluster.until_nodes(10).await?;
    cluster.until_event("FailedScheduling", "CLUSTER_SERVER_LIMIT, which is 10").await?;

    cluster.until_pending(40).await?;
    let waiting = cluster.names("pods --field-selector spec.nodeName=").await?.remove(0);
    cluster.until_told(&format!("explain pod {waiting}"), "CLUSTER_SERVER_LIMIT").await?;
    cluster.until_told("plan --cluster", "the pools have 10 of 10 servers").await?;
    cluster.apply(&[&claim("by-hand", "requirements: []")]).await?;
    cluster.until_condition("nodeclaim/by-hand", "Launched", "Unknown ClusterLimit").await?;
    assert_eq!(cluster.turnover(), (10, 0));
    Ok(())
}

#[tokio::test]
async fn a_replacement_waits_for_its_place_under_the_monthly_limit_and_names_it() -> Result<()> {
    // Two of the dear type, with too little left for a cheap one.
    let limit = ("CLUSTER_MONTHLY_LIMIT", "44");
    let mut cluster = Cluster::with(SandboxConfig::default(), MOVES, &[limit]).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cpx22")), &loners("web", 3)]).await?;
    cluster.until_nodes(2).await?;
    cluster
        .until_event("FailedScheduling", "CLUSTER_MONTHLY_LIMIT, which is 44.00 a month")
        .await?;
    cluster.kubectl("delete pods --field-selector spec.nodeName= --wait=false").await?;
    cluster.kubectl("scale deployment web --replicas=2").await?;
    cluster.until_running(2).await?;

    cluster
        .apply(&[&pool(
            "default",
            "disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}",
            &only("cpx22, cx23"),
        )])
        .await?;
    cluster.until_event("DisruptionBlocked", "CLUSTER_MONTHLY_LIMIT").await?;
    cluster.until_told("plan --cluster", "has to run beside it").await?;
    assert_eq!(cluster.turnover(), (2, 0));
    // One that never gets its place takes none either.
    cluster.apply(&[&claim("by-hand", "requirements: []")]).await?;
    cluster.until_condition("nodeclaim/by-hand", "Launched", "Unknown ClusterLimit").await?;

    // Enough for one cheap one beside them.
    cluster.command = cluster.command.clone().env(limit.0, "50");
    cluster.restart().await?;
    let moves = cluster.until_equal(|| cluster.types(), ["cx23"; 2]);
    assert_eq!(cluster.most_servers(moves).await?, 3);
    Ok(())
}

#[tokio::test]
async fn nothing_is_bought_before_the_servers_are_counted_and_nodes_expire_only_into_a_free_place()
-> Result<()> {
    let limit = ("CLUSTER_SERVER_LIMIT", "2");
    let mut cluster = Cluster::with(SandboxConfig::default(), "", &[limit]).await?;
    cluster.operator.kill();
    cluster.hetzner().inject(Fault::always(
        "GET",
        "/servers",
        Effect::error(503, "unavailable", "try later"),
    ));
    cluster.restart().await?;
    cluster
        .apply(&[&class(""), &pool("default", "", "expireAfter: 20s"), &loners("web", 2)])
        .await?;
    cluster.until_event("ClusterLimit", "cannot be listed yet").await?;
    assert_eq!(cluster.turnover(), (0, 0));
    cluster.hetzner().clear_faults();
    cluster.until_running(2).await?;
    // On a busy machine, one may have expired before its pod came.
    let (bought, deleted) = cluster.turnover();
    cluster.until_event("ExpiryPutOff", "CLUSTER_SERVER_LIMIT").await?;
    assert_eq!(cluster.turnover(), (bought, deleted));

    cluster.apply(&[&pool("default", "", "expireAfter: Never")]).await?;
    cluster.command = cluster.command.clone().env(limit.0, "3");
    cluster.restart().await?;
    let renewal = cluster.until_equal(|| cluster.turnover(), (bought + 2, deleted + 2));
    assert!(cluster.most_servers(renewal).await? <= 3);
    Ok(())
}
