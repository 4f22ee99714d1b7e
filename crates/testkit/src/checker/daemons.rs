//! The pods that DaemonSets put on a node.

use k8s_openapi::api::core::v1::{Node, Pod, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;

use super::objects::{name, namespace};
use super::state::CORDON;
use super::{Cluster, matching};

/// What the DaemonSet controller lets each of its pods tolerate.
const TOLERATED: [(&str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    (CORDON, "NoSchedule"),
];

/// The pods that the DaemonSets of `cluster` want on `node`, bound to it.
pub fn daemon_pods(cluster: &Cluster, node: &Node) -> Vec<Pod> {
    let pods = cluster.daemon_sets.iter().filter_map(|set| {
        let template = &set.spec.as_ref()?.template;
        let mut spec = template.spec.clone()?;
        spec.node_name = Some(name(node).to_owned());
        spec.tolerations.get_or_insert_default().extend(TOLERATED.map(|(key, effect)| {
            Toleration {
                key: Some(key.into()),
                effect: Some(effect.into()),
                operator: Some("Exists".into()),
                ..Toleration::default()
            }
        }));
        let metadata = ObjectMeta {
            name: Some(format!("{}-{}", name(set), name(node))),
            namespace: Some(namespace(set).to_owned()),
            owner_references: set.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..template.metadata.clone().unwrap_or_default()
        };
        Some(Pod { metadata, spec: Some(spec), status: None })
    });
    pods.filter(|pod| matching::wants(pod, node) && matching::blocking_taint(pod, node).is_none())
        .collect()
}
