//! Room that is kept for pods to come.

use anyhow::Result;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, MOVES, class, deployment, only, pool};

const BUFFER: &str = "{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, \
    spec: {replicas: 1, scalableRef: {apiGroup: apps, kind: Deployment, name: web}}}";

#[tokio::test]
async fn a_buffers_room_survives_consolidation_and_is_refilled_after_use() -> Result<()> {
    let gate = ("FEATURE_GATES", "CapacityBuffer=true");
    let mut cluster = Cluster::with(SandboxConfig::default(), MOVES, &[gate]).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cpx22")), BUFFER]).await?;
    cluster
        .until_condition(
            "capacitybuffer/spare",
            "ReadyForProvisioning",
            "False ScalableRefNotFound",
        )
        .await?;
    // One pod to a node.
    cluster.apply(&[&deployment("web", 1, "1200m", "")]).await?;
    cluster.until_nodes(2).await?;
    cluster.until_running(1).await?;
    cluster
        .until_condition("capacitybuffer/spare", "Provisioning", "True FitsExistingCapacity")
        .await?;
    cluster.restart().await?;
    cluster.wait_a_while().await;
    assert_eq!(cluster.turnover(), (2, 0));
    let busy = cluster.kubectl("get pods -o jsonpath={..nodeName}").await?;
    let spare = cluster.names("nodes").await?.into_iter().find(|name| *name != busy).unwrap();
    cluster.until_told(&format!("explain node {spare}"), "room for 1 pod of default/spare").await?;
    cluster
        .until_told("plan --cluster", "CapacityBuffer default/spare: it keeps room for 1 pod")
        .await?;

    // Without the buffer, a cx23 would do.
    cluster.apply(&[&pool("default", "", &only("cpx22, cx23, cx33"))]).await?;
    cluster.until_equal(|| cluster.types(), ["cx33"]).await?;
    cluster.until_no_move().await?;
    cluster
        .until_condition("capacitybuffer/spare", "Provisioning", "True FitsExistingCapacity")
        .await?;
    assert_eq!(cluster.turnover(), (3, 2));

    cluster.kubectl("scale deployment web --replicas=3").await?;
    cluster.until_running(3).await?;
    cluster.until_equal(|| cluster.types(), ["cx23", "cx33"]).await?;
    let nodes = cluster.kubectl("get pods -o jsonpath={..nodeName}").await?;
    assert_eq!(
        nodes.matches(nodes.split(' ').next().unwrap()).count(),
        3,
        "no pod waited for a node"
    );

    cluster.kubectl("delete capacitybuffer spare").await?;
    cluster.until_equal(|| cluster.types(), ["cx33"]).await
}
