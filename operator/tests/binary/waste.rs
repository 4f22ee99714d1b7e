//! Ways in which an operator could buy servers that nothing will use.

use anyhow::{Result, ensure};
use hcloud_sim::{Effect, Fault};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, one_pod, only, pool};

#[tokio::test]
async fn a_type_that_is_smaller_than_promised_is_bought_once() -> Result<()> {
    let cluster = Cluster::start().await?;
    let pod = deployment("web", 1, "1", "").replace("256Mi", "3750Mi");
    let only_cx = only("cx23, cx33");
    cluster
        .apply(&[&class("vmMemoryOverheadPercent: '0'"), &pool("default", "", &only_cx), &pod])
        .await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    assert_eq!(
        (cluster.servers(), cluster.hetzner().stats().created),
        (vec!["cx33 fsn1".to_owned()], 2)
    );
    Ok(())
}

#[tokio::test]
async fn a_pool_whose_nodes_keep_turning_a_pod_away_stops_buying_for_it() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.ready_delay = std::time::Duration::from_secs(6);
    let cluster = Cluster::with(config, "", &[]).await?;
    cluster.apply(&[&one_pod()]).await?;
    // As user data that the pool knows nothing of would.
    let taint_every_node = async {
        loop {
            _ = cluster.set_taint("surprise", true).await;
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        }
    };
    tokio::select! {
        outcome = cluster.until_event("FailedScheduling", "did not take it") => outcome?,
        () = taint_every_node => {}
    }
    cluster.until_nodes(0).await?;
    cluster.wait_a_while().await;
    assert_eq!(cluster.hetzner().stats().created, 2);

    // An edit may be the fix.
    cluster.apply(&[&pool("default", "weight: 1", "")]).await?;
    cluster.until_running(1).await
}

#[tokio::test]
async fn claims_that_are_all_refused_share_one_request_and_go_with_their_pods() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "refused=1m", &[]).await?;
    cluster.hetzner().inject(Fault::always(
        "POST",
        "/servers",
        Effect::error(422, "invalid_input", "no"),
    ));
    cluster
        .apply(&[&class("placementGroupStrategy: none"), &pool("default", "", &only("cx23"))])
        .await?;
    cluster.until_condition("nodepool/default", "Ready", "True Ready").await?;
    cluster.apply(&[&deployment("web", 10, "1500m", "")]).await?;
    cluster
        .until_condition(
            "nodeclaims",
            "Launched",
            &["Unknown", "LaunchFailed"].map(|word| [word; 10].join(" ")).join(" "),
        )
        .await?;
    cluster.wait_a_while().await;
    assert_eq!(cluster.orders().len(), 1);

    cluster.kubectl("delete deployment web").await?;
    cluster.until_nodes(0).await?;
    assert_eq!(cluster.hetzner().stats().created, 0);
    Ok(())
}

#[tokio::test]
async fn an_order_in_flight_is_kept_and_counted_when_its_claim_and_class_are_edited() -> Result<()>
{
    let mut config = SandboxConfig::default();
    config.simulator.create_time = std::time::Duration::from_secs(10);
    let mut cluster = Cluster::with(config, "", &[]).await?;
    let other = |text: String| text.replace("name: default", "name: other");
    let spare = [other(class("")), other(pool("default", "", ""))];
    cluster.apply(&[&class(""), &pool("default", "weight: 9", ""), &spare[0], &spare[1]]).await?;
    cluster.until_condition("nodepool/default", "Ready", "True Ready").await?;
    cluster.apply(&[&deployment("web", 1, "1500m", "")]).await?;
    let is_ordered = async || {
        ensure!(cluster.servers().len() == 1, "not yet");
        Ok(())
    };
    cluster.until("a server is ordered", is_ordered).await?;
    cluster.kubectl("annotate nodeclaims --all note=edited").await?;
    cluster.apply(&[&class("firewallIDs: [1], sshKeyIDs: [9]")]).await?;
    cluster.wait_a_while().await;
    assert_eq!(cluster.hetzner().stats().created, 1);

    cluster.kubectl("delete nodepool other").await?;
    cluster.restart().await?;
    cluster.until_running(1).await?;
    assert_eq!(cluster.hetzner().stats().created, 1);
    Ok(())
}

#[tokio::test]
async fn a_pod_that_can_never_be_evicted_gets_no_spare_node_and_keeps_its_own() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(&[&one_pod(), crate::termination::BUDGET]).await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    let node = cluster.list::<Node>().await?[0].name_any();
    // Without its finalizer, a Node is drained all the same.
    cluster
        .kubectl(&format!(r#"patch node {node} -p {{"metadata":{{"finalizers":null}}}}"#))
        .await?;
    cluster.kubectl(&format!("delete nodeclaim {node} --wait=false")).await?;
    cluster.until_event("FailedDraining", "disruption budget").await?;
    cluster.wait_a_while().await;
    let stats = cluster.hetzner().stats();
    assert_eq!((stats.created, stats.deleted), (1, 0));
    cluster.until_running(1).await
}
