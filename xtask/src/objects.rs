//! The manifests that benchmarks and chaos runs are made of.

use serde_json::{Value, json};

pub(crate) fn manifests<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects.into_iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n")
}

/// The class `default`, with more `fields` of its spec.
pub(crate) fn class(fields: &Value) -> Value {
    let mut spec = fields.clone();
    spec["locations"] = json!(["fsn1", "nbg1", "hel1"]);
    (spec["imageSelector"], spec["networkID"]) = (json!({"family": "ubuntu"}), json!(1));
    json!({
        "apiVersion": "karpenter.hetzner.cloud/v1", "kind": "HCloudNodeClass",
        "metadata": {"name": "default"}, "spec": spec,
    })
}

/// A pool of that class.
pub(crate) fn pool(name: &str, types: &[&str]) -> Value {
    let class =
        json!({"group": "karpenter.hetzner.cloud", "kind": "HCloudNodeClass", "name": "default"});
    let types =
        json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": types});
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {"template": {"spec": {"nodeClassRef": class, "requirements": [types]}}},
    })
}

/// The fields of a pod's spec that give each pod of `app` a node of its own.
pub(crate) fn apart(app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

pub(crate) fn daemon_set(name: &str, cpu: u32, spec: Value) -> Value {
    let mut set = deployment(name, 1, cpu, 32, spec);
    set["kind"] = json!("DaemonSet");
    set["spec"].as_object_mut().map(|spec| spec.remove("replicas"));
    set
}

/// A Deployment whose pods have these millicores and MiB, and the other fields of `spec`.
pub(crate) fn deployment(
    name: &str,
    replicas: u32,
    cpu: u32,
    memory: u32,
    mut spec: Value,
) -> Value {
    let requests = json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")});
    spec["containers"] =
        json!([{"name": "main", "image": "pause", "resources": {"requests": requests}}]);
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    })
}
