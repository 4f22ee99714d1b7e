use anyhow::Result;

use crate::cluster::{Cluster, class, deployment, pool};

const SELECTOR: &str = "labelSelector: {matchLabels: {app: APP}}";

#[tokio::test]
async fn spread_and_anti_affine_pods_get_their_zones_in_one_pass_from_a_pool_that_lists_none()
-> Result<()> {
    let cluster = Cluster::start().await?;
    let zone = "topologyKey: topology.kubernetes.io/zone";
    let spread = format!(
        "topologySpreadConstraints: [{{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, {zone}, {SELECTOR}}}]"
    );
    let apart = format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{zone}, {SELECTOR}}}]}}}}"
    );
    let (web, db) = (
        deployment("web", 6, "300m", &spread.replace("APP", "web")),
        deployment("db", 3, "1", &apart.replace("APP", "db")),
    );
    cluster.apply(&[&web, &db]).await?;
    cluster.until_pending(9).await?;
    cluster.apply(&[&class(""), &pool("default", "", "")]).await?;
    cluster.until_running(9).await?;
    assert_eq!(cluster.servers(), ["cx23 fsn1", "cx23 hel1", "cx23 nbg1"]);

    cluster.kubectl("scale deployment db --replicas=4").await?;
    cluster
        .until_event(
            "FailedScheduling",
            "anti-affinity rules out every topology.kubernetes.io/zone",
        )
        .await?;
    assert_eq!(cluster.hetzner().stats().created, 3);
    Ok(())
}

#[tokio::test]
async fn a_pod_gets_a_node_where_its_volume_is_and_none_without_the_volume() -> Result<()> {
    let cluster = Cluster::start().await?;
    let common = "accessModes: [ReadWriteOnce], storageClassName: ''";
    let volume = format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: data}}, spec: {{{common}, capacity: {{storage: 10Gi}}, \
         csi: {{driver: csi.hetzner.cloud, volumeHandle: '1'}}, nodeAffinity: {{required: {{nodeSelectorTerms: [\
         {{matchExpressions: [{{key: csi.hetzner.cloud/location, operator: In, values: [hel1]}}]}}]}}}}}}}}"
    );
    let claim = format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, \
         spec: {{{common}, resources: {{requests: {{storage: 10Gi}}}}}}}}"
    );
    let db = deployment(
        "db",
        1,
        "1500m",
        "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]",
    );
    cluster.apply(&[&class(""), &pool("default", "", ""), &db]).await?;
    cluster
        .until_event("FailedScheduling", "the PersistentVolumeClaim data does not exist")
        .await?;
    cluster.apply(&[&volume, &claim]).await?;
    cluster.until_running(1).await?;
    assert_eq!(
        (cluster.servers(), cluster.hetzner().stats().created),
        (vec!["cx23 hel1".to_owned()], 1)
    );
    Ok(())
}

#[tokio::test]
async fn a_claim_lists_as_many_types_as_min_values_asks_for() -> Result<()> {
    let cluster = Cluster::start().await?;
    let choice = "requirements: [{key: karpenter.hetzner.cloud/server-family, operator: Exists, minValues: 3}]";
    cluster
        .apply(&[&class(""), &pool("default", "", choice), &deployment("web", 1, "1500m", "")])
        .await?;
    cluster.until_running(1).await?;
    let listed = "get nodeclaims -o jsonpath={..requirements[?(@.minValues==3)].values}";
    assert_eq!(cluster.kubectl(listed).await?, r#"["ccx","cpx","cx"]"#);
    assert_eq!(cluster.servers(), ["cx23 fsn1"]);
    Ok(())
}
