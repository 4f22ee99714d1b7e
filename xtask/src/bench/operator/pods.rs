//! Workloads and Nodes of the size that they have in real clusters.

use anyhow::Result;
use serde_json::{Value, json};

use crate::bench::files::POD;
use crate::objects::{class, deployment, pool};

pub(super) const PODS_A_NODE: u32 = 25;
/// Exactly that many fit on a cx33.
const MILLICORES: u32 = 155;
/// A label that the pool gives any value, so that a workload can ask for new nodes.
const GROUP: &str = "example.com/group";

pub(super) fn class_and_pool() -> [Value; 2] {
    let user_data = "register-with-taints: karpenter.sh/unregistered:NoExecute";
    let mut pool = pool("default", &["cx33"]);
    pool["spec"]["disruption"] = json!({"consolidateAfter": "0s", "budgets": [{"nodes": "10"}]});
    let requirements = &mut pool["spec"]["template"]["spec"]["requirements"];
    *requirements = json!([requirements[0], {"key": GROUP, "operator": "Exists"}]);
    [class(&json!({"userData": user_data, "placementGroupStrategy": "none"})), pool]
}

/// A Deployment with 20 variables, probes and four volumes, whose size follows from `number`. Its
/// pods share nodes only with those of their `group`.
pub(super) fn workload(group: &str, number: u32, replicas: u32) -> Result<Value> {
    let name = format!("{group}-{number}");
    let memory = 64 + number % 200;
    let mut workload =
        deployment(&name, replicas, MILLICORES, memory, json!({"nodeSelector": {GROUP: group}}));
    let exported: Value = serde_saphyr::from_str(&POD.replace("=APP=", &name))?;
    let template = &mut workload["spec"]["template"];
    template["metadata"]["annotations"] = exported["metadata"]["annotations"].clone();
    template["spec"]["volumes"] = json!([
        {"name": "config", "configMap": {"name": name}},
        {"name": "keys", "secret": {"secretName": name}},
        {"name": "scratch", "emptyDir": {}},
    ]);
    let container = &mut template["spec"]["containers"][0];
    for field in ["env", "image", "livenessProbe", "ports", "readinessProbe"] {
        container[field] = exported["spec"]["containers"][0][field].clone();
    }
    let mount = |name| json!({"name": name, "mountPath": format!("/var/lib/app/{name}")});
    container["volumeMounts"] = json!(["config", "keys", "scratch"].map(mount));
    Ok(workload)
}

/// The most that a kubelet lists in its Node's status.
pub(super) fn images() -> Value {
    let image = |number: u32| {
        let name = format!("registry.example/team/service-{number}");
        json!({"names": [format!("{name}@sha256:{number:064}"), format!("{name}:1.2.3")], "sizeBytes": 123_456_789})
    };
    (0..50).map(image).collect()
}
