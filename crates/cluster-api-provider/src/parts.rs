//! The objects that are made for a claim, from those of its blueprint.

use karpenter_types::names::taint::UNREGISTERED;
use serde_json::{Value, json};

use crate::listing::{Texts, texts};
use crate::management::text;
use crate::names::{MEMBER, ORDER};
use crate::origin::Order;

/// With these a MachineSet would adopt the Machine and then delete it, or it would count as something else.
const NOT_INHERITED: [&str; 6] = [
    "cluster.x-k8s.io/set-name",
    "cluster.x-k8s.io/deployment-name",
    "cluster.x-k8s.io/control-plane",
    "machine-template-hash",
    "topology.cluster.x-k8s.io/",
    MEMBER,
];

/// The Machine `name` of `deployment`. It refers to parts of the same name, and has `labels` too.
pub(crate) fn machine(
    deployment: &Value,
    name: &str,
    labels: Texts,
    order: &Order,
    failure_domain: Option<&str>,
) -> Value {
    let (template, recipe) = (&deployment["spec"]["template"], &order.origin.recipe);
    let mut spec = own_spec(template);
    spec["clusterName"] = deployment["spec"]["clusterName"].clone();
    if let Some(domain) = failure_domain {
        spec["failureDomain"] = domain.into();
    }
    for (path, mark) in [
        ("/infrastructureRef", &recipe.infrastructure),
        ("/bootstrap/configRef", &recipe.bootstrap),
    ] {
        let (Some(listed), Some(source)) = (spec.pointer_mut(path), mark.reference()) else {
            continue;
        };
        let kind = part_kind(&source.kind);
        *listed = if listed.get("apiGroup").is_some() {
            json!({"apiGroup": source.group, "kind": kind, "name": name})
        } else {
            let namespace = &deployment["metadata"]["namespace"];
            json!({"apiVersion": mark.api_version, "kind": kind, "name": name, "namespace": namespace})
        };
    }
    let mut all_labels = texts(&template["metadata"]["labels"]);
    all_labels.retain(|key, _| !NOT_INHERITED.iter().any(|start| key.starts_with(start)));
    all_labels.extend(labels);
    let mut annotations = texts(&template["metadata"]["annotations"]);
    annotations.insert(ORDER.to_owned(), json!(order).to_string());
    json!({
        "apiVersion": deployment["apiVersion"],
        "kind": "Machine",
        "metadata": {"name": name, "labels": all_labels, "annotations": annotations},
        "spec": spec,
    })
}

/// The copy of `template` for `machine`, which owns it from the start and so takes it along.
pub(crate) fn part(template: &Value, machine: &Value) -> Value {
    let (inner, owner) = (&template["spec"]["template"], &machine["metadata"]);
    let merged = |field: &str| -> Texts {
        let all = texts(&inner["metadata"][field]).into_iter().chain(texts(&owner[field]));
        all.filter(|(key, _)| key != ORDER).collect()
    };
    let (version, kind) = (text(&template["apiVersion"]), text(&template["kind"]));
    let group = version.split('/').next().unwrap_or_default();
    let mut annotations = merged("annotations");
    annotations.extend([
        (
            "cluster.x-k8s.io/cloned-from-name".to_owned(),
            text(&template["metadata"]["name"]).to_owned(),
        ),
        ("cluster.x-k8s.io/cloned-from-groupkind".to_owned(), format!("{kind}.{group}")),
    ]);
    let mut spec = own_spec(inner);
    if kind == "KubeadmConfigTemplate" {
        join_tainted(&mut spec);
    }
    json!({
        "apiVersion": version,
        "kind": part_kind(kind),
        "metadata": {
            "name": owner["name"],
            "labels": merged("labels"),
            "annotations": annotations,
            "ownerReferences": [{
                "apiVersion": machine["apiVersion"],
                "kind": "Machine",
                "name": owner["name"],
                "uid": owner["uid"],
                "controller": true,
            }],
        },
        "spec": spec,
    })
}

pub(crate) fn part_kind(template_kind: &str) -> &str {
    template_kind.strip_suffix("Template").unwrap_or(template_kind)
}

fn own_spec(template: &Value) -> Value {
    let mut spec = template["spec"].as_object().cloned().unwrap_or_default();
    spec.remove("providerID");
    spec.into()
}

/// Keeps pods off the Node until it has the labels and taints of its claim.
fn join_tainted(spec: &mut Value) {
    let mut taints = &mut *spec;
    for field in ["joinConfiguration", "nodeRegistration", "taints"] {
        if !taints.is_object() {
            *taints = json!({});
        }
        taints = &mut taints[field];
    }
    let mut all = taints.as_array().cloned().unwrap_or_default();
    if !all.iter().any(|taint| taint["key"] == UNREGISTERED) {
        all.push(json!({"key": UNREGISTERED, "effect": "NoExecute"}));
    }
    *taints = all.into();
}
