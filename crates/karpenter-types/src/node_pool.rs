//! The NodePool resource.
#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type and priority")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::node_claim::{default_expiry, expiry_or_default};
use crate::schema::{self, rule};
use crate::{
    Disruption, DurationOrNever, GoDuration, NodeClassRef, NodeRequirement, ResourceList, Taint,
    read, requirement,
};

/// Which nodes the pool may have, how many, and when they may go.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "karpenter.sh",
    version = "v1",
    kind = "NodePool",
    category = "karpenter",
    status = "NodePoolStatus",
    derive = "PartialEq",
    doc = "A kind of node that may be bought for pending pods, with limits on its number and its removal.",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.nodes"),
    printcolumn(
        name = "NodeClass",
        type_ = "string",
        json_path = ".spec.template.spec.nodeClassRef.name"
    ),
    printcolumn(name = "Nodes", type_ = "string", json_path = ".status.nodes"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Weight", type_ = "integer", json_path = ".spec.weight", priority = 1),
    printcolumn(name = "CPU", type_ = "string", json_path = ".status.resources.cpu", priority = 1),
    printcolumn(
        name = "Memory",
        type_ = "string",
        json_path = ".status.resources.memory",
        priority = 1
    )
)]
#[schemars(transform = validate_static_pool)]
pub struct NodePoolSpec {
    /// What each of the pool's claims is made from.
    pub template: NodeClaimTemplate,
    /// When the pool's nodes may be removed or replaced voluntarily.
    #[serde(default, deserialize_with = "read::or_default")]
    #[schemars(extend("default" = {"consolidateAfter": "0s"}))]
    pub disruption: Disruption,
    /// The most capacity that the pool's nodes may have together, by resource. `nodes` limits their number.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "schema::resource_list")]
    pub limits: ResourceList,
    /// Pools are tried from the highest weight down, whatever their prices. One with no weight comes last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub weight: Option<i32>,
    /// Makes the pool static: it asks for this many nodes, and none is bought for a pending pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub replicas: Option<i64>,
}

/// What each claim of a pool is made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeClaimTemplate {
    /// Labels and annotations for each claim and its node.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "TemplateMetadata::is_empty"
    )]
    pub metadata: TemplateMetadata,
    /// The settings of each claim.
    pub spec: NodeClaimTemplateSpec,
}

/// Labels and annotations for each claim of a pool, and for its node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateMetadata {
    /// Labels that every node of the pool gets, and that pods can select.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(transform = validate_labels)]
    pub labels: BTreeMap<String, String>,
    /// Annotations that every node of the pool gets.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(extend("x-kubernetes-map-type" = "granular"))]
    pub annotations: BTreeMap<String, String>,
}

impl TemplateMetadata {
    fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }
}

/// The settings that a pool hands to each of its claims.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeClaimTemplateSpec {
    /// The node class that holds the cloud's own settings. Only its `name` can be changed later.
    #[schemars(
        transform = rule("oldSelf.group == self.group", "a pool cannot move to another class group; create a new pool"),
        transform = rule("oldSelf.kind == self.kind", "a pool cannot move to another class kind; create a new pool"),
    )]
    pub node_class_ref: NodeClassRef,
    /// What the labels of a node must satisfy, such as its instance type, architecture or zone.
    /// Pods narrow this further.
    #[schemars(transform = requirement::validate_in_pool)]
    pub requirements: Vec<NodeRequirement>,
    /// Taints of every node. A node is bought only for pods that tolerate them.
    #[serde(default, deserialize_with = "read::or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::atomic)]
    pub taints: Vec<Taint>,
    /// Taints that a node starts with and that something else, such as a network agent, removes.
    /// Pods need not tolerate them.
    #[serde(default, deserialize_with = "read::or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::atomic)]
    pub startup_taints: Vec<Taint>,
    /// The age at which a node is drained and deleted, whatever the budgets say, or `Never`.
    #[serde(default = "default_expiry", deserialize_with = "expiry_or_default")]
    pub expire_after: DurationOrNever,
    /// How long a drain may take before the remaining pods are deleted, even protected ones.
    /// When left out, a drain waits as long as it must.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_grace_period: Option<GoDuration>,
}

impl NodeClaimTemplateSpec {
    /// A template with no requirements and no taints, and with the defaults.
    pub fn new(node_class_ref: NodeClassRef) -> Self {
        Self {
            node_class_ref,
            requirements: Vec::new(),
            taints: Vec::new(),
            startup_taints: Vec::new(),
            expire_after: default_expiry(),
            termination_grace_period: None,
        }
    }
}

/// What the pool has now, and whether it can be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodePoolStatus {
    /// The capacity of the pool's nodes together, without those being deleted.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "schema::resource_list")]
    pub resources: ResourceList,
    /// The number of the pool's nodes.
    #[serde(default, deserialize_with = "read::or_default")]
    pub nodes: i64,
    /// The generation of the node class to which `NodeRegistrationHealthy` refers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_class_observed_generation: Option<i64>,
    /// The health of the pool. It is `Ready` when `ValidationSucceeded` and `NodeClassReady` hold.
    #[serde(default, deserialize_with = "read::conditions", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pool_conditions")]
    pub conditions: Vec<Condition>,
}

fn validate_static_pool(spec: &mut Schema) {
    schema::add_rule(
        spec,
        "has(oldSelf.replicas) ? has(self.replicas) : !has(self.replicas)",
        "replicas cannot be added to or removed from a pool; create a new pool",
    );
    schema::add_rule(
        spec,
        "!(has(self.replicas) && has(self.limits)) || size(self.limits) == ('nodes' in self.limits ? 1 : 0)",
        "a pool with replicas can limit nothing but nodes; remove the other limits",
    );
    schema::add_rule(
        spec,
        "!(has(self.replicas) && has(self.weight))",
        "a pool with replicas cannot have a weight; remove one of the two",
    );
}

fn validate_labels(labels: &mut Schema) {
    let value =
        serde_json::json!({"type": "string", "maxLength": 63, "pattern": schema::LABEL_VALUE});
    labels.insert("additionalProperties".into(), value);
    labels.insert("maxProperties".into(), 100.into());
    labels.insert("x-kubernetes-map-type".into(), "atomic".into());
    for (condition, message) in schema::label_key_rules("key", true) {
        schema::add_rule(labels, &format!("self.all(key, {condition})"), message);
    }
}
