use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use planner::{Node, PodGroup, Snapshot, Storage, Volumes};
use serde::de::DeserializeOwned;

use crate::fixtures::{cluster, node, planned, pods, yaml};

/// Each claim is named after what it shows.
struct Disks;

fn object<T: DeserializeOwned>(fields: &str) -> Arc<T> {
    Arc::new(serde_json::from_value(yaml(fields)).unwrap())
}

impl Storage for Disks {
    fn claim(&self, _: &str, name: &str) -> Option<Arc<PersistentVolumeClaim>> {
        let (kind, target) = name.split_once(':')?;
        let bound = "metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}";
        Some(object(&match kind {
            "bound" => format!("{bound}, spec: {{volumeName: {target}}}"),
            "binding" => format!("spec: {{volumeName: {target}}}"),
            _ => format!("spec: {{storageClassName: {target}}}"),
        }))
    }

    fn volume(&self, name: &str) -> Option<Arc<PersistentVolume>> {
        let term = format!(
            "{{matchExpressions: [{{key: topology.kubernetes.io/zone, operator: In, values: [{name}]}}]}}"
        );
        let spec = format!(
            "spec: {{csi: {{driver: disks}}, nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}}}"
        );
        (name != "gone").then(|| object(&spec))
    }

    fn class(&self, name: &str) -> Option<Arc<StorageClass>> {
        let waits = "volumeBindingMode: WaitForFirstConsumer";
        let only_b = "allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [b-dc]}]}]";
        Some(object(&match name {
            "anywhere" => format!("provisioner: disks, {waits}"),
            "only-b" => format!("provisioner: disks, {waits}, {only_b}"),
            "immediate" => "provisioner: disks".to_owned(),
            "local" => format!(
                "metadata: {{name: local}}, provisioner: kubernetes.io/no-provisioner, {waits}"
            ),
            _ => return None,
        }))
    }
}

fn mounting(count: u32, claims: &[&str]) -> Snapshot {
    let names: Vec<_> = claims.iter().map(|name| (*name).into()).collect();
    cluster([PodGroup {
        volumes: Volumes::resolve(&Disks, "default", &names),
        ..pods("db", count, "100m", "")
    }])
}

#[test]
fn a_node_is_bought_where_all_the_volumes_are_or_can_be_made() {
    for claims in [&["bound:b-dc"][..], &["new:only-b"], &["new:anywhere", "bound:b-dc"]] {
        assert_eq!(planned(&mounting(1, claims)), ["default small in b: 1 db"], "{claims:?}");
    }
}

#[test]
fn the_attach_limit_holds_on_new_nodes_and_yields_to_what_a_node_reports() {
    let mut snapshot = mounting(3, &["new:anywhere"]);
    assert_eq!(planned(&snapshot), ["default small in a: 1 db", "default small in a: 2 db"]);
    let (volume_limits, volumes) = ([("disks".into(), 5)].into(), [("disks".into(), 3)].into());
    snapshot.nodes = vec![Node { volume_limits, volumes, ..node("old", "large") }];
    assert_eq!(planned(&snapshot), ["default small in a: 1 db", "on old: 2 db"]);
}

#[test]
fn a_volume_that_no_new_node_could_use_buys_nothing() {
    for (claims, expected) in [
        (&["absent"][..], "the PersistentVolumeClaim absent does not exist"),
        (&["bound:gone"], "has lost its volume"),
        (&["binding:a-dc"], "is not bound yet"),
        (&["new:immediate"], "is not bound yet"),
        (&["new:absent"], "needs the StorageClass absent"),
        (&["new:local"], "which a new node does not bring"),
        (
            &["bound:a-dc", "bound:b-dc"],
            "the pod's volume needs a node with topology.kubernetes.io/zone In [b-dc]",
        ),
        (&["new:anywhere"; 3], "needs 3 of disks volumes"),
    ] {
        let plan = planned(&mounting(1, claims));
        assert!(
            plan.len() == 1 && plan[0].starts_with("pending") && plan[0].contains(expected),
            "{plan:?}"
        );
    }
}
