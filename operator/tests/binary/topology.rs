//! Volumes and zones, in both modes of the cloud controller manager and across a switch.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use testkit::{SandboxConfig, ZoneLabel};

use crate::cluster::{Cluster, class, deployment, pool};

const CSI: &str = "csi.hetzner.cloud/location";
const REGION: &str = "topology.kubernetes.io/region";
const ZONE: &str = "topology.kubernetes.io/zone";

/// A pod with a bound volume whose node affinity asks for each `(key, value)`.
pub(crate) fn with_volume(name: &str, cpu: &str, terms: &[(&str, &str)]) -> String {
    let expression =
        |(key, value): &(&str, &str)| format!("{{key: {key}, operator: In, values: [{value}]}}");
    let expressions = terms.iter().map(expression).collect::<Vec<_>>().join(", ");
    let common = "accessModes: [ReadWriteOnce], storageClassName: ''";
    let volume = format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {name}}}, spec: {{{common}, capacity: {{storage: 10Gi}}, \
         claimRef: {{namespace: default, name: {name}}}, csi: {{driver: csi.hetzner.cloud, volumeHandle: {name}}}, \
         nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [{expressions}]}}]}}}}}}}}"
    );
    let claim = format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, \
         spec: {{{common}, volumeName: {name}, resources: {{requests: {{storage: 10Gi}}}}}}}}"
    );
    let mount = format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: {name}}}}}]");
    [volume, claim, deployment(name, 1, cpu, &mount).replace("256Mi", "64Mi")].join("\n---\n")
}

/// Three pods that fill a cx23 each, spread over `key`.
fn spread(name: &str, key: &str) -> String {
    let rule = format!(
        "{{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: {key}, labelSelector: {{matchLabels: {{app: {name}}}}}}}"
    );
    deployment(name, 3, "1500m", &format!("topologySpreadConstraints: [{rule}]"))
}

/// Each Node as `region zone`, sorted, after checking that its labels agree with its server.
async fn places(cluster: &Cluster) -> Result<Vec<String>> {
    let servers = cluster.hetzner().servers();
    let place = |node: Node| {
        let server = servers.iter().find(|server| server.name == node.name_any()).unwrap();
        assert_eq!([&node.labels()[REGION], &node.labels()[CSI]], [&server.location; 2]);
        format!("{} {}", server.location, node.labels()[ZONE])
    };
    let mut places: Vec<_> = cluster.list::<Node>().await?.into_iter().map(place).collect();
    places.sort();
    Ok(places)
}

/// How Nodes name their zone, and the places that follow.
type Mode = (ZoneLabel, [&'static str; 3]);
const DATACENTERS: Mode =
    (ZoneLabel::Datacenter, ["fsn1 fsn1-dc14", "hel1 hel1-dc2", "nbg1 nbg1-dc3"]);
const LOCATIONS: Mode = (ZoneLabel::Location, ["fsn1 fsn1", "hel1 hel1", "nbg1 nbg1"]);

#[tokio::test]
async fn all_volumes_and_spreads_work_with_datacenters_and_once_locations_join() -> Result<()> {
    volumes_and_spreads(DATACENTERS, LOCATIONS).await
}

#[tokio::test]
async fn all_volumes_and_spreads_work_with_locations_and_once_datacenters_join() -> Result<()> {
    volumes_and_spreads(LOCATIONS, DATACENTERS).await
}

async fn volumes_and_spreads((first, before): Mode, (second, after): Mode) -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.zone_label = first;
    let cluster = Cluster::with(config, "", &[]).await?;
    // As the Go provider's pools are written.
    let zones = format!(
        "requirements: [{{key: {ZONE}, operator: In, values: [fsn1, nbg1, hel1]}}, \
             {{key: node.kubernetes.io/instance-type, operator: In, values: [cx23]}}]"
    );
    let volumes = |round: u32| {
        [
            with_volume(&format!("plain-{round}"), "1500m", &[(CSI, "hel1")]),
            with_volume(
                &format!("provided-{round}"),
                "1500m",
                &[(CSI, "nbg1"), ("instance.hetzner.cloud/provided-by", "cloud")],
            ),
            with_volume(&format!("old-{round}"), "1500m", &[(REGION, "fsn1")]),
        ]
        .join("\n---\n")
    };
    cluster.apply(&[&class(""), &pool("default", "", &zones), &volumes(1)]).await?;
    cluster.until_running(3).await?;
    assert_eq!(places(&cluster).await?, before);
    cluster.apply(&[&spread("zonal", ZONE)]).await?;
    cluster.until_running(6).await?;
    assert_eq!(places(&cluster).await?, before.map(|place| [place; 2]).concat());

    cluster.sandbox.configure_nodes(|nodes| nodes.zone_label = second);
    cluster.apply(&[&volumes(2), &spread("regional", REGION)]).await?;
    cluster.until_running(12).await?;
    let mut expected = [before, before, after, after].concat();
    expected.sort_unstable();
    assert_eq!(places(&cluster).await?, expected);
    cluster.until_event("MixedZoneLabels", "hel1 and hel1-dc2").await?;
    assert!(!cluster.operator.logs().contains("drifted"));
    Ok(())
}

#[tokio::test]
async fn forty_pods_with_a_volume_each_get_three_servers_where_the_volumes_are() -> Result<()> {
    let cluster = Cluster::start().await?;
    let pods: Vec<_> =
        (0..40).map(|it| with_volume(&format!("db-{it}"), "10m", &[(CSI, "hel1")])).collect();
    cluster.apply(&[&pods.join("\n---\n")]).await?;
    cluster.kubectl("wait --for=jsonpath={.status.phase}=Bound pvc --all --timeout=2m").await?;
    cluster.until_pending(40).await?;
    cluster.apply(&[&class(""), &pool("default", "", "")]).await?;
    cluster.until_running(40).await?;
    cluster.wait_a_while().await;
    assert_eq!((cluster.servers().len(), cluster.hetzner().stats().created), (3, 3));
    assert!(cluster.servers().iter().all(|server| server.ends_with("hel1")));

    let homes = cluster.kubectl("get pods -o jsonpath={..nodeName}").await?;
    for server in cluster.hetzner().servers() {
        assert!(homes.matches(&server.name).count() <= 16, "{homes}");
    }
    cluster.assert_token_is_hidden().await
}
