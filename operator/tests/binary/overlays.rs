//! NodeOverlays, and the default spread constraints.

use anyhow::Result;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, MOVES, class, deployment, only, pool};

pub(crate) fn overlay(name: &str, server_type: &str, fields: &str) -> String {
    format!(
        "{{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {{name: {name}}}, spec: {{{}, {fields}}}}}",
        only(server_type)
    )
}

#[tokio::test]
async fn an_overlays_price_and_resources_change_what_is_bought() -> Result<()> {
    let gate = ("FEATURE_GATES", "NodeOverlay=true");
    let cluster = Cluster::with(SandboxConfig::default(), MOVES, &[gate]).await?;
    let (rebate, rival) = (
        overlay("rebate", "ccx13", "price: '0.001'"),
        overlay("other", "ccx13", "priceAdjustment: +10%"),
    );
    cluster.apply(&[&class(""), &pool("default", "", ""), &rebate, &rival]).await?;
    cluster.until_condition("nodeoverlay/other", "ValidationSucceeded", "False Conflict").await?;
    cluster.until_condition("nodeoverlay/rebate", "Ready", "True Ready").await?;
    cluster.apply(&[&deployment("web", 1, "1", "")]).await?;
    cluster.until_running(1).await?;
    cluster.until_shown("get nodeclaims -o json", "karpenter.sh/price-overlay-applied").await?;
    cluster.until_event("Unconsolidatable", "no move would save").await?;
    assert_eq!((cluster.types(), cluster.turnover()), (vec!["ccx13".to_owned()], (1, 0)));
    let node = cluster.names("nodes").await?.remove(0);
    cluster.until_told(&format!("explain node {node}"), "without its NodeOverlay").await?;
    cluster.until_told("plan --cluster", "NodeOverlay other: it is not applied").await?;

    cluster.kubectl("delete nodeoverlays --all").await?;
    cluster.until_equal(|| cluster.types(), ["cpx02"]).await?;

    let user = deployment("user", 1, "1", "")
        .replace("resources: {", "resources: {limits: {example.com/fuse: 1}, ");
    cluster.apply(&[&overlay("fuse", "cx33", "capacity: {example.com/fuse: 2}"), &user]).await?;
    cluster.until_shown("get nodeclaims -o json", "ResourceNotRegistered").await?;
    let node = cluster.names("nodes -l node.kubernetes.io/instance-type=cx33").await?.remove(0);
    cluster.wait_a_while().await;
    // As a device plugin would.
    let devices = r#"{"status":{"capacity":{"example.com/fuse":"2"},"allocatable":{"example.com/fuse":"2"}}}"#;
    cluster.kubectl(&format!("patch node {node} --subresource=status -p {devices}")).await?;
    cluster.until_running(2).await?;
    assert_eq!(cluster.turnover().0, 3);
    Ok(())
}

#[tokio::test]
async fn a_gate_whose_crd_is_missing_holds_nothing_up() -> Result<()> {
    let gates = ("FEATURE_GATES", "NodeOverlay=true,CapacityBuffer=true");
    let mut cluster = Cluster::with(SandboxConfig::default(), "", &[gates]).await?;
    cluster
        .kubectl("delete crd nodeoverlays.karpenter.sh capacitybuffers.autoscaling.x-k8s.io")
        .await?;
    cluster.restart().await?;
    cluster.apply(&[&class(""), &pool("default", "", ""), &deployment("web", 1, "1", "")]).await?;
    cluster.until_running(1).await?;
    cluster.until_told("doctor", "the CRD nodeoverlays.karpenter.sh is not installed").await
}

#[tokio::test]
async fn default_spreads_apply_to_the_pods_of_a_replica_set_and_not_to_those_of_a_job() -> Result<()>
{
    let config = "podTopologySpread:\n  defaultConstraints:\n  \
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, minDomains: 3}";
    let cluster =
        Cluster::with(SandboxConfig::default(), "", &[("SCHEDULER_CONFIG", config)]).await?;
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {parallelism: 6, template: {spec: {\
        restartPolicy: Never, containers: [{name: main, image: pause}]}}}}";
    cluster.apply(&[&deployment("web", 3, "100m", ""), job]).await?;
    cluster.until_pending(9).await?;
    cluster
        .apply(&[
            &class(""),
            &pool("default", "disruption: {consolidateAfter: Never}", &only("cx23")),
        ])
        .await?;
    cluster.until_running(9).await?;
    assert_eq!(cluster.servers(), ["cx23 fsn1", "cx23 hel1", "cx23 nbg1"]);
    let pod = cluster.names("pods -l app=web").await?.remove(0);
    cluster
        .until_told(&format!("explain pod {pod}"), "over topology.kubernetes.io/zone, by default")
        .await?;
    let pod = cluster.names("pods -l job-name=batch").await?.remove(0);
    cluster.until_told(&format!("explain pod {pod} -o json"), "\",\n  \"pools\": []").await?;
    cluster.until_told("plan --cluster", "Setting SCHEDULER_CONFIG").await
}
