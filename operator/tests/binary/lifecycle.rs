use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use testkit::{Boot, SandboxConfig};

use crate::cluster::{Cluster, class, deployment, one_pod, pool};

#[tokio::test]
async fn a_node_gets_its_claims_labels_and_taints_and_waits_for_its_startup_taint() -> Result<()> {
    let cluster = Cluster::start().await?;
    let template = "requirements: [{key: team, operator: In, values: [red, blue]}], \
        taints: [{key: reserved, value: team, effect: NoSchedule}], startupTaints: [{key: agent, effect: NoSchedule}]";
    let pod = deployment(
        "web",
        1,
        "1",
        "nodeSelector: {team: red}, tolerations: [{key: reserved, operator: Exists}]",
    );
    cluster.apply(&[&class(""), &pool("default", "", template), &pod]).await?;
    cluster.until_condition("nodeclaims", "Initialized", "Unknown StartupTaintsExist").await?;
    cluster.wait_a_while().await;
    cluster.until_taint_set("agent", false).await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    cluster
        .until_condition(
            "nodepool/default",
            "NodeRegistrationHealthy",
            "True NodeRegistrationHealthy",
        )
        .await?;
    assert_eq!(cluster.hetzner().stats().created, 1);

    let (node, claim) =
        (cluster.list::<Node>().await?.remove(0), cluster.list::<NodeClaim>().await?.remove(0));
    for (key, value) in [
        ("team", "red"),
        ("karpenter.sh/nodepool", "default"),
        ("karpenter.sh/capacity-type", "on-demand"),
        ("karpenter.hetzner.cloud/hcloudnodeclass", "default"),
        ("csi.hetzner.cloud/location", &cluster.hetzner().servers()[0].location),
    ] {
        assert_eq!([&node.labels()[key], &claim.labels()[key]], [value; 2], "{key}");
    }
    assert_eq!(node.labels()["karpenter.sh/initialized"], "true");
    assert_eq!(node.finalizers(), ["karpenter.sh/termination"]);
    assert_eq!(Some(&node.owner_references()[0].uid), claim.metadata.uid.as_ref());
    assert_eq!(
        cluster.kubectl("get nodes -o jsonpath={..taints[*].key}={..taints[*].value}").await?,
        "reserved=team"
    );
    Ok(())
}

#[tokio::test]
async fn servers_that_never_join_or_never_get_ready_are_replaced() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    let cluster = Cluster::with(config, "registration=4s,initialization=4s", &[]).await?;
    cluster.apply(&[&one_pod()]).await?;
    cluster
        .until_condition("nodepool/default", "NodeRegistrationHealthy", "False RegistrationFailed")
        .await?;
    cluster.until_event("RegistrationTimeout", "Check the user data").await?;

    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::NeverReady);
    cluster.until_event("InitializationTimeout", "not Ready").await?;
    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::Succeeds);
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await
}

#[tokio::test]
async fn a_node_or_server_that_is_removed_behind_our_back_is_cleared_up_and_replaced() -> Result<()>
{
    let mut cluster = Cluster::with(SandboxConfig::default(), "stuck-pod=1s", &[]).await?;
    cluster.apply(&[&one_pod()]).await?;
    let until_deleted = async |cluster: &Cluster, count| {
        let check = async || {
            ensure!(cluster.hetzner().stats().deleted == count, "{:?}", cluster.hetzner().stats());
            Ok(())
        };
        cluster.until("the server has gone", check).await
    };
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;

    cluster.operator.kill();
    let node = cluster.list::<Node>().await?[0].name_any();
    cluster
        .kubectl(&format!(r#"patch node {node} -p {{"metadata":{{"finalizers":null}}}}"#))
        .await?;
    cluster.kubectl(&format!("delete node {node}")).await?;
    cluster.kubectl("delete pods --all --force").await?;
    cluster.restart().await?;
    until_deleted(&cluster, 1).await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;

    let path = format!("/servers/{}", cluster.hetzner().servers()[0].id);
    cluster.sandbox.hcloud(testkit::Method::DELETE, &path, serde_json::Value::Null).await?;
    until_deleted(&cluster, 2).await?;
    cluster.until_nodes(1).await?;
    assert_eq!(cluster.hetzner().stats().created, 3);
    Ok(())
}
