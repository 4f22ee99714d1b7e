//! The CapacityBuffer resource.
#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::schema::{self, rule};
use crate::{ResourceList, read};

/// The one provisioning strategy that there is: nodes are bought ahead for the buffer.
pub const ACTIVE_CAPACITY: &str = "buffer.x-k8s.io/active-capacity";

/// The shape and the number of the pods that room is kept for.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.x-k8s.io",
    version = "v1beta1",
    kind = "CapacityBuffer",
    namespaced,
    category = "autoscaling",
    shortname = "cb",
    status = "CapacityBufferStatus",
    derive = "PartialEq",
    doc = "Room that is kept free for pods which do not exist yet. It needs the feature gate CapacityBuffer.",
    printcolumn(
        name = "Strategy",
        type_ = "string",
        json_path = ".spec.provisioningStrategy",
        description = "How the room is kept."
    ),
    printcolumn(
        name = "PodTemplate",
        type_ = "string",
        json_path = ".status.podTemplateRef.name",
        description = "The template that shapes the room."
    ),
    printcolumn(
        name = "Replicas",
        type_ = "integer",
        json_path = ".status.replicas",
        description = "The pods that room is kept for."
    ),
    printcolumn(
        name = "ConditionsType",
        type_ = "string",
        json_path = ".status.conditions[*].type",
        description = "Each condition."
    ),
    printcolumn(
        name = "ConditionsStatus",
        type_ = "string",
        json_path = ".status.conditions[*].status",
        description = "Whether each holds."
    ),
    printcolumn(
        name = "ConditionsReason",
        type_ = "string",
        json_path = ".status.conditions[*].reason",
        description = "Why."
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp",
        description = "The time since it was created."
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(
    transform = rule(
        "!(has(self.podTemplateRef) && !has(self.replicas) && !has(self.limits))",
        "a buffer with podTemplateRef needs a size; add replicas or limits"
    ),
    transform = rule(
        "!has(self.podTemplateRef) || !has(self.scalableRef)",
        "podTemplateRef and scalableRef exclude each other; remove one of the two"
    ),
)]
pub struct CapacityBufferSpec {
    /// A PodTemplate in the buffer's namespace, which shapes the pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template_ref: Option<PodTemplateRef>,
    /// A Deployment, StatefulSet or ReplicaSet in the buffer's namespace, whose template shapes the pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scalable_ref: Option<ScalableRef>,
    /// The number of pods. With `percentage` too, the larger of the two counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// The number of pods as a share of the replicas of `scalableRef`, rounded up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub percentage: Option<i32>,
    /// The most that the pods may request together. With no other size, as many as fit are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::resource_list")]
    pub limits: Option<ResourceList>,
    /// How the room is kept. Only the default is supported.
    #[serde(default = "default_strategy", deserialize_with = "strategy_or_default")]
    pub provisioning_strategy: String,
}

/// Names a PodTemplate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodTemplateRef {
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// Names a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalableRef {
    /// Its API group, which is `apps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_group: Option<String>,
    /// Its kind.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// How much room the buffer asks for, and whether it has that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityBufferStatus {
    /// The PodTemplate that was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template_ref: Option<PodTemplateRef>,
    /// Its generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template_generation: Option<i64>,
    /// The number of pods that room is kept for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The strategy that applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioning_strategy: Option<String>,
    /// `ReadyForProvisioning` holds when its pods are known, and `Provisioning` when all of them have room.
    #[serde(default, deserialize_with = "read::conditions", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pool_conditions")]
    pub conditions: Vec<Condition>,
}

fn default_strategy() -> String {
    ACTIVE_CAPACITY.to_owned()
}

fn strategy_or_default<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(default_strategy))
}
