//! The NodeClaim resource.
#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type and priority")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::schema::{self, rule};
use crate::{
    DurationOrNever, GoDuration, NodeClaimTemplateSpec, NodeClassRef, NodeRequirement,
    ResourceList, Taint, read, requirement,
};

/// The node that is asked for. It cannot be changed.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "karpenter.sh",
    version = "v1",
    kind = "NodeClaim",
    category = "karpenter",
    status = "NodeClaimStatus",
    derive = "PartialEq",
    doc = "The request for one node, and its record from launch to deletion. Deleting it drains the node and deletes the server.",
    printcolumn(
        name = "Type",
        type_ = "string",
        json_path = r".metadata.labels.node\.kubernetes\.io/instance-type"
    ),
    printcolumn(
        name = "Capacity",
        type_ = "string",
        json_path = r".metadata.labels.karpenter\.sh/capacity-type"
    ),
    printcolumn(
        name = "Zone",
        type_ = "string",
        json_path = r".metadata.labels.topology\.kubernetes\.io/zone"
    ),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeName"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "ImageID", type_ = "string", json_path = ".status.imageID", priority = 1),
    printcolumn(name = "ID", type_ = "string", json_path = ".status.providerID", priority = 1),
    printcolumn(
        name = "NodePool",
        type_ = "string",
        json_path = r".metadata.labels.karpenter\.sh/nodepool",
        priority = 1
    ),
    printcolumn(
        name = "NodeClass",
        type_ = "string",
        json_path = ".spec.nodeClassRef.name",
        priority = 1
    ),
    printcolumn(
        name = "Drifted",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Drifted")].status"#,
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule("oldSelf == self", "the spec of a claim cannot be changed; create a new claim"))]
pub struct NodeClaimSpec {
    /// The node class that holds the cloud's own settings.
    pub node_class_ref: NodeClassRef,
    /// What the labels of the node must satisfy.
    #[schemars(transform = requirement::validate_in_claim)]
    pub requirements: Vec<NodeRequirement>,
    /// What the node must have room for.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "ResourceRequirements::is_empty"
    )]
    pub resources: ResourceRequirements,
    /// Taints that the node gets when it registers.
    #[serde(default, deserialize_with = "read::or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::atomic)]
    pub taints: Vec<Taint>,
    /// Taints that the node gets when it registers, and that must be gone before it counts as initialised.
    #[serde(default, deserialize_with = "read::or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::atomic)]
    pub startup_taints: Vec<Taint>,
    /// The age at which the claim is deleted, or `Never`.
    #[serde(default = "default_expiry", deserialize_with = "expiry_or_default")]
    pub expire_after: DurationOrNever,
    /// How long the drain may take before the remaining pods are deleted, even protected ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_grace_period: Option<GoDuration>,
}

/// A claim that asks for what the template says, and for no resources yet.
impl From<NodeClaimTemplateSpec> for NodeClaimSpec {
    fn from(template: NodeClaimTemplateSpec) -> Self {
        Self {
            node_class_ref: template.node_class_ref,
            requirements: template.requirements,
            resources: ResourceRequirements::default(),
            taints: template.taints,
            startup_taints: template.startup_taints,
            expire_after: template.expire_after,
            termination_grace_period: template.termination_grace_period,
        }
    }
}

/// What a node must have room for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceRequirements {
    /// The requests of the pods that the node is bought for, with those of its DaemonSets.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "schema::resource_list")]
    pub requests: ResourceList,
}

impl ResourceRequirements {
    fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }
}

/// What was launched for the claim, and how far it has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeClaimStatus {
    /// The name of the Node, once it has registered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    /// The cloud's id of the server, equal to `spec.providerID` of the Node.
    #[serde(default, rename = "providerID", skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    /// The cloud's id of the image that the server was made from.
    #[serde(default, rename = "imageID", skip_serializing_if = "Option::is_none")]
    pub image_id: Option<String>,
    /// The resources that the node is expected to have.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "schema::resource_list")]
    pub capacity: ResourceList,
    /// The part of `capacity` that is expected to be left for pods.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "schema::resource_list")]
    pub allocatable: ResourceList,
    /// When a pod last arrived on the node or left it. `consolidateAfter` counts from here.
    #[serde(
        default,
        deserialize_with = "read::if_readable",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "schema::time")]
    pub last_pod_event_time: Option<Time>,
    /// The progress of the claim. It is `Ready` when `Launched`, `Registered` and `Initialized` hold.
    #[serde(default, deserialize_with = "read::conditions", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::claim_conditions")]
    pub conditions: Vec<Condition>,
}

pub(crate) fn default_expiry() -> DurationOrNever {
    DurationOrNever::After(GoDuration::from_hours(720))
}

pub(crate) fn expiry_or_default<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<DurationOrNever, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(default_expiry))
}
