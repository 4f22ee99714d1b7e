//! Short ways into the optional fields of Kubernetes objects.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{Container, Node, Pod, PodSpec, Taint};
use kube::Resource;

pub(super) type Labels = BTreeMap<String, String>;

/// `namespace/name`.
pub fn pod_key(pod: &Pod) -> String {
    format!("{}/{}", namespace(pod), name(pod))
}

pub(super) fn name(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

pub(super) fn namespace(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or("default")
}

pub(super) fn labels(object: &impl Resource) -> &Labels {
    static NONE: Labels = Labels::new();
    object.meta().labels.as_ref().unwrap_or(&NONE)
}

pub(super) fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

pub(super) fn list<T>(items: Option<&Vec<T>>) -> &[T] {
    items.map_or(&[], Vec::as_slice)
}

pub(super) fn spec(pod: &Pod) -> &PodSpec {
    static NONE: LazyLock<PodSpec> = LazyLock::new(PodSpec::default);
    pod.spec.as_ref().unwrap_or(&NONE)
}

pub(super) fn node_name(pod: &Pod) -> Option<&str> {
    spec(pod).node_name.as_deref()
}

pub(super) fn taints(node: &Node) -> &[Taint] {
    list(node.spec.as_ref().and_then(|spec| spec.taints.as_ref()))
}

/// Whether an init container keeps running beside the others.
pub(super) fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}
