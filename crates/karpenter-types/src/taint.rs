//! Taints as pools and claims declare them.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{read, schema};

/// Keeps pods off a node unless they tolerate it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// The key that a toleration must match.
    #[schemars(length(min = 1), pattern(schema::LABEL_KEY))]
    pub key: String,
    /// The value that a toleration with the operator `Equal` must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(schema::LABEL_KEY))]
    pub value: Option<String>,
    /// What happens to pods that do not tolerate the taint.
    pub effect: TaintEffect,
    /// When the taint was put on the node.
    #[serde(
        default,
        deserialize_with = "read::if_readable",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "schema::time")]
    pub time_added: Option<Time>,
}

/// What a taint does to pods that do not tolerate it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum TaintEffect {
    /// They are not scheduled to the node.
    NoSchedule,
    /// They are scheduled elsewhere if possible.
    PreferNoSchedule,
    /// They are not scheduled to the node, and are evicted from it.
    NoExecute,
}

impl TaintEffect {
    /// The spelling in the Kubernetes API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

impl From<&Taint> for core::Taint {
    fn from(taint: &Taint) -> Self {
        Self {
            key: taint.key.clone(),
            value: taint.value.clone(),
            effect: taint.effect.as_str().to_owned(),
            time_added: taint.time_added.clone(),
        }
    }
}
