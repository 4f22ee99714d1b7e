//! What the class says about the kubelet's settings.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{HCloudNodeClassSpec, or_default};

const QUANTITY: &str = r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?";
const PERCENTAGE: &str = r"(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%";

const RESERVABLE: &[&str] = &["cpu", "memory", "ephemeral-storage", "pid"];
const EVICTION_SIGNALS: &[&str] = &[
    "memory.available",
    "allocatableMemory.available",
    "pid.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
];

/// A kubelet that is given one threshold drops its defaults for the others.
const DEFAULT_THRESHOLDS: [(&str, &str); 5] = [
    ("memory.available", "100Mi"),
    ("nodefs.available", "10%"),
    ("nodefs.inodesFree", "5%"),
    ("imagefs.available", "15%"),
    ("imagefs.inodesFree", "5%"),
];
/// What Talos reserves on a worker by default.
const TALOS_RESERVED: &[(&str, &str)] =
    &[("cpu", "50m"), ("memory", "384Mi"), ("ephemeral-storage", "256Mi"), ("pid", "100")];
/// With the default threshold, this leaves the system 300Mi.
const LEAST_RESERVED: &[(&str, &str)] = &[("memory", "200Mi")];

/// The settings that the kubelet runs with, as far as they take room from pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kubelet {
    /// What is set aside for the operating system, such as `memory: 200Mi`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "reservations")]
    pub system_reserved: BTreeMap<String, String>,
    /// What is set aside for the kubelet and the container runtime, such as `cpu: 100m`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "reservations")]
    pub kube_reserved: BTreeMap<String, String>,
    /// The levels below which the kubelet evicts pods, by signal: an amount or a percentage.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "thresholds")]
    pub eviction_hard: BTreeMap<String, String>,
    /// The most pods that a node runs. When left out, it is 110.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1024))]
    pub max_pods: Option<i32>,
}

impl Kubelet {
    /// What [`max_pods`](Self::max_pods) is when it is left out.
    pub const DEFAULT_MAX_PODS: i32 = 110;

    /// Whether it sets aside anything, or names any threshold.
    pub fn has_reservations(&self) -> bool {
        [&self.system_reserved, &self.kube_reserved, &self.eviction_hard]
            .iter()
            .any(|amounts| !amounts.is_empty())
    }
}

impl HCloudNodeClassSpec {
    /// The `kubelet` block with its defaults filled in: what servers are planned with, and what
    /// `bootstrap` gives them.
    pub fn kubelet_in_effect(&self) -> Kubelet {
        let mut kubelet = self.kubelet.clone().unwrap_or_default();
        let owned = |(name, amount): &(&str, &str)| ((*name).to_owned(), (*amount).to_owned());
        // Talos keeps its own until it is given another `systemReserved`.
        let keeps_default = self.is_talos() && self.bootstrap.is_some();
        if !kubelet.has_reservations() || (keeps_default && kubelet.system_reserved.is_empty()) {
            let default = if self.is_talos() { TALOS_RESERVED } else { LEAST_RESERVED };
            kubelet.system_reserved = default.iter().map(owned).collect();
        }
        for (signal, level) in DEFAULT_THRESHOLDS.iter().map(owned) {
            kubelet.eviction_hard.entry(signal).or_insert(level);
        }
        kubelet.max_pods.get_or_insert(Kubelet::DEFAULT_MAX_PODS);
        kubelet
    }
}

fn reservations(_: &mut SchemaGenerator) -> Schema {
    amounts(RESERVABLE, &format!("^{QUANTITY}$"))
}

fn thresholds(_: &mut SchemaGenerator) -> Schema {
    amounts(EVICTION_SIGNALS, &format!("^({QUANTITY}|{PERCENTAGE})$"))
}

// A map with a rule rather than a struct, so that a misspelt key is refused instead of dropped.
fn amounts(keys: &[&str], pattern: &str) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {"type": "string", "maxLength": 32, "pattern": pattern},
        "x-kubernetes-validations": [{
            "rule": format!("self.all(key, key in ['{}'])", keys.join("', '")),
            "message": format!("the keys must be among {}", keys.join(", ")),
        }],
    })
}
