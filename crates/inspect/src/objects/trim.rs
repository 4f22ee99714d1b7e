//! Cuts objects down: in files, by what is known not to matter, so that a misspelt key stays and is
//! noticed; from a cluster, to what is known to matter, so that no secret stays.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Kind;

const CONTAINER_BULK: [&str; 11] = [
    "args",
    "command",
    "env",
    "envFrom",
    "image",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "securityContext",
    "startupProbe",
    "volumeMounts",
];

/// The annotations that planning reads. A key that ends in a slash stands for its whole domain.
const ANNOTATIONS: [&str; 7] = [
    "karpenter.sh/",
    "karpenter.hetzner.cloud/",
    "controller.kubernetes.io/pod-deletion-cost",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/selected-node",
    "volume.beta.kubernetes.io/storage-class",
    "storageclass.kubernetes.io/is-default-class",
];

/// The fields to keep of each kind, where `true` keeps all below it.
static NEEDED: LazyLock<Value> = LazyLock::new(|| {
    let container = json!({"name": true, "resources": true, "ports": true, "restartPolicy": true});
    let claim = json!({"volumeName": true, "storageClassName": true, "accessModes": true});
    let pod = json!({
        "containers": container, "initContainers": container, "resources": true, "overhead": true,
        "nodeName": true, "nodeSelector": true, "affinity": true, "tolerations": true,
        "topologySpreadConstraints": true, "hostNetwork": true, "priority": true, "priorityClassName": true,
        "schedulerName": true, "schedulingGates": true, "resourceClaims": true, "os": true,
        "runtimeClassName": true,
        "volumes": {"name": true, "persistentVolumeClaim": true, "ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
    });
    let resized =
        json!({"name": true, "resources": {"requests": true}, "allocatedResources": true});
    let condition =
        json!({"type": true, "status": true, "reason": true, "lastTransitionTime": true});
    let explained = json!({"type": true, "status": true, "reason": true, "lastTransitionTime": true, "message": true});
    let template = json!({"metadata": {"labels": true, "annotations": true}, "spec": pod});
    json!({
        "Deployment": {"spec": {
            "replicas": true, "template": template, "selector": true, "strategy": {"type": true}, "minReadySeconds": true,
        }},
        "ReplicaSet": {"spec": {"replicas": true, "template": template, "selector": true}},
        "ReplicationController": {"spec": {"replicas": true, "template": template, "selector": true}},
        "PodTemplate": {"template": template},
        "Service": {"spec": {"selector": true}},
        "StatefulSet": {"spec": {
            "replicas": true, "template": template, "ordinals": true, "selector": true,
            "volumeClaimTemplates": {"metadata": {"name": true}, "spec": claim},
        }},
        "Job": {},
        "CronJob": {},
        "HorizontalPodAutoscaler": {"spec": {"scaleTargetRef": true, "minReplicas": true, "maxReplicas": true}},
        "Pod": {"spec": pod, "status": {
            "phase": true, "startTime": true, "nominatedNodeName": true, "conditions": explained,
            "containerStatuses": resized, "initContainerStatuses": resized,
        }},
        "DaemonSet": {"spec": {"template": template}},
        "Node": {
            "spec": {"providerID": true, "taints": true, "unschedulable": true},
            "status": {"capacity": true, "allocatable": true, "conditions": condition, "addresses": true},
        },
        "PersistentVolume": {"spec": {"nodeAffinity": true, "csi": {"driver": true}, "local": {}, "hostPath": {}}},
        "PersistentVolumeClaim": {"spec": claim, "status": {"phase": true}},
        "StorageClass": {"provisioner": true, "volumeBindingMode": true, "allowedTopologies": true},
        "RuntimeClass": {"overhead": true, "scheduling": true},
        "Namespace": {},
    })
});

pub(super) fn drop_bulk(kind: Kind, object: &mut Value) {
    trim_metadata(object);
    if let Some(status) = object.get_mut("status") {
        match NEEDED[kind.to_string()].get("status") {
            Some(needed) => keep(status, needed),
            None if kind.makes_pods() => {
                keep(status, &json!({"conditions": {"type": true, "status": true}}));
            }
            None => {}
        }
    }
    let Some(template) = object.pointer_mut(kind.template()).filter(|_| kind.has_template()) else {
        return;
    };
    trim_metadata(template);
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        for container in items(template, list).filter_map(Value::as_object_mut) {
            container.retain(|key, _| !CONTAINER_BULK.contains(&key.as_str()));
        }
    }
    for volume in items(template, "volumes").filter_map(Value::as_object_mut) {
        volume.retain(|key, _| {
            !["projected", "configMap", "secret", "downwardAPI"].contains(&key.as_str())
        });
    }
}

/// Leaves of a cluster's `object` only what planning reads. A class keeps its user data.
pub(crate) fn shareable(kind: Kind, object: &mut Value) {
    let mut needed =
        NEEDED.get(kind.to_string()).cloned().unwrap_or(json!({"spec": true, "status": true}));
    needed["metadata"] = json!({
        "name": true, "namespace": true, "uid": true, "generation": true, "labels": true, "annotations": true,
        "creationTimestamp": true, "deletionTimestamp": true,
        "ownerReferences": {"apiVersion": true, "kind": true, "name": true, "uid": true},
    });
    keep(object, &needed);
    trim_metadata(object);
    object
        .pointer_mut(kind.template())
        .filter(|_| kind.has_template())
        .into_iter()
        .for_each(trim_metadata);
    (object["apiVersion"], object["kind"]) = (kind.api_version().into(), kind.to_string().into());
}

fn items<'a>(template: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    template
        .get_mut("spec")
        .and_then(|spec| spec.get_mut(list)?.as_array_mut())
        .into_iter()
        .flatten()
}

fn trim_metadata(object: &mut Value) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    metadata.remove("managedFields");
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| ANNOTATIONS.iter().any(|needed| key.starts_with(needed)));
    }
}

fn keep(value: &mut Value, needed: &Value) {
    match value {
        Value::Array(items) if needed.is_object() => {
            for item in items {
                keep(item, needed);
            }
        }
        Value::Object(fields) if needed.is_object() => {
            fields.retain(|key, value| {
                needed.get(key).inspect(|needed| keep(value, needed)).is_some()
            });
        }
        _ => {}
    }
}
