//! What the class says about the kubelet's settings.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::or_default;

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
    /// The most pods that a node runs. When left out, 110 is assumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1024))]
    pub max_pods: Option<i32>,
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
