use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use serde_json::json;
use testkit::{Method, SandboxConfig};

use crate::cluster::{Cluster, class, daemon_set, deployment, one_pod, pool};

pub(crate) const BUDGET: &str = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, \
    spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}";
const NO_DISRUPTION: &str = "karpenter.sh/do-not-disrupt";

/// Starts a cluster, waits for `manifests` to run one pod, and gives the name of its node.
async fn running(manifests: &[&str]) -> Result<(Cluster, String)> {
    let cluster = Cluster::start().await?;
    cluster.apply(manifests).await?;
    cluster.until_nodes(1).await?;
    cluster.until_running(1).await?;
    let node = cluster.list::<Node>().await?[0].name_any();
    Ok((cluster, node))
}

/// The apps that have a pod on `node` which is not terminating.
async fn apps_on(cluster: &Cluster, node: &str) -> Result<Vec<String>> {
    let mut pods = cluster.list::<Pod>().await?;
    pods.retain(|pod| pod.spec.as_ref().unwrap().node_name.as_deref() == Some(node));
    let staying = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    Ok(staying.map(|pod| pod.labels()["app"].clone()).collect())
}

async fn until_gone(cluster: &Cluster, name: &str) -> Result<()> {
    cluster
        .until("the server, its Node and its claim have gone", async || {
            let objects = cluster.kubectl("get nodes,nodeclaims -o name").await?;
            let has_server = cluster.hetzner().servers().iter().any(|server| server.name == name);
            // Objects that went before their server would let it leak.
            assert!(!has_server || objects.contains(&format!("nodeclaim.karpenter.sh/{name}")));
            ensure!(!objects.contains(name), "{objects}");
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_drain_waits_for_budgets_annotations_and_volumes_and_survives_a_restart() -> Result<()> {
    let (mut cluster, node) =
        running(&[&one_pod(), BUDGET, &daemon_set("agent", "10m", "")]).await?;
    let attachment = format!(
        "{{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {{name: data}}, \
         spec: {{attacher: csi.hetzner.cloud, nodeName: {node}, source: {{persistentVolumeName: data}}}}}}"
    );
    cluster.apply(&[&attachment]).await?;
    cluster.until_shown("get pods -l app=agent -o jsonpath={..phase}", "Running").await?;
    cluster.kubectl(&format!("annotate pods -l app=web {NO_DISRUPTION}=true")).await?;
    cluster.kubectl(&format!("delete node {node} --wait=false")).await?;
    cluster.until_event("FailedDraining", NO_DISRUPTION).await?;
    let excluded = cluster
        .kubectl("get nodes -l node.kubernetes.io/exclude-from-external-load-balancers -o name")
        .await?;
    assert_eq!(excluded.trim(), format!("node/{node}"));

    cluster.restart().await?;
    cluster.kubectl(&format!("annotate pods -l app=web {NO_DISRUPTION}-")).await?;
    cluster.until_event("FailedDraining", "disruption budget").await?;
    // The daemon's turn comes only when the application has gone.
    assert_eq!(apps_on(&cluster, &node).await?, ["agent", "web"]);

    cluster.kubectl("delete poddisruptionbudget web").await?;
    let claim = format!("nodeclaim/{node}");
    cluster.until_condition(&claim, "VolumesDetached", "Unknown AwaitingVolumeDetachment").await?;
    assert_eq!(apps_on(&cluster, &node).await?, [""; 0]);
    assert_eq!(cluster.hetzner().stats().deleted, 0);

    cluster.kubectl("delete volumeattachment data").await?;
    until_gone(&cluster, &node).await?;
    cluster.until_running(1).await?;
    cluster.until_event("Evicted", "Forceful Termination").await?;
    assert_eq!(cluster.hetzner().stats().created, 2);
    Ok(())
}

#[tokio::test]
async fn a_termination_grace_period_overrides_a_disruption_budget() -> Result<()> {
    let web = deployment("web", 1, "1500m", "terminationGracePeriodSeconds: 1");
    let (cluster, node) =
        running(&[&class(""), &pool("default", "", "terminationGracePeriod: 15s"), &web, BUDGET])
            .await?;
    cluster.kubectl(&format!("delete nodeclaim {node} --wait=false")).await?;
    cluster.until_event("FailedDraining", "disruption budget").await?;
    until_gone(&cluster, &node).await?;
    cluster.until_event("Disrupted", "terminationGracePeriod").await?;
    cluster.until_running(1).await
}

#[tokio::test]
async fn a_protected_or_relabelled_server_is_reported_and_not_deleted() -> Result<()> {
    let (cluster, node) = running(&[&one_pod()]).await?;
    let server = cluster.hetzner().servers().remove(0);
    let path = format!("/servers/{}", server.id);
    cluster.hetzner().set_protected(server.id, true)?;
    cluster.kubectl("delete deployment web").await?;
    cluster.until_event("ServerProtected", "lift it").await?;

    cluster.sandbox.hcloud(Method::PUT, &path, json!({"labels": {}})).await?;
    cluster.hetzner().set_protected(server.id, false)?;
    cluster.until_event("ServerNotOwned", "it is not deleted").await?;
    assert_eq!(cluster.servers(), ["cx23 fsn1"]);

    cluster.sandbox.hcloud(Method::PUT, &path, json!({"labels": server.labels})).await?;
    until_gone(&cluster, &node).await
}

#[tokio::test]
async fn an_empty_node_stays_while_a_budget_or_an_annotation_says_so() -> Result<()> {
    let frozen = pool("default", "disruption: {consolidateAfter: 0s, budgets: [{nodes: '0'}]}", "");
    let (cluster, node) = running(&[
        &class(""),
        &frozen,
        &deployment("web", 1, "1500m", ""),
        &daemon_set("agent", "10m", ""),
    ])
    .await?;
    cluster.kubectl("delete deployment web").await?;
    cluster.until_event("DisruptionBlocked", "budgets").await?;
    cluster.kubectl(&format!("annotate node {node} {NO_DISRUPTION}=true")).await?;
    cluster.until_event("DisruptionBlocked", NO_DISRUPTION).await?;
    cluster
        .apply(&[&pool(
            "default",
            "disruption: {consolidateAfter: 0s, budgets: [{nodes: '1'}]}",
            "",
        )])
        .await?;

    // As if a removal had been cut short.
    cluster.kubectl(&format!("taint node {node} karpenter.sh/disrupted:NoSchedule")).await?;
    cluster.wait_a_while().await;
    cluster
        .until("the leftover taint is lifted", async || {
            let taints = cluster.kubectl("get nodes -o jsonpath={..taints}").await?;
            ensure!(taints.is_empty(), "{taints}");
            Ok(())
        })
        .await?;
    cluster.until_nodes(1).await?;

    cluster.kubectl(&format!("annotate node {node} {NO_DISRUPTION}-")).await?;
    until_gone(&cluster, &node).await?;
    cluster.until_event("DisruptionTerminating", "empty").await
}

#[tokio::test]
async fn an_empty_node_is_kept_for_its_paid_hour_and_used_again() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "", &[("BILLING_AWARE", "true")]).await?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    cluster.kubectl("scale deployment web --replicas=0").await?;
    cluster.until_event("Unconsolidatable", "paid for").await?;
    cluster.until_shown("get nodes -o jsonpath={..taints}", "PreferNoSchedule").await?;
    cluster.kubectl("scale deployment web --replicas=1").await?;
    cluster.until_running(1).await?;
    assert_eq!(cluster.hetzner().stats().created, 1);
    cluster.until_no_move().await
}
