//! The NodeOverlay resource.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{self, rule};
use crate::{NodeRequirement, ResourceList, read, requirement};

/// Which offerings are changed, and how.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "karpenter.sh",
    version = "v1alpha1",
    kind = "NodeOverlay",
    category = "karpenter",
    shortname = "overlays",
    status = "NodeOverlayStatus",
    derive = "PartialEq",
    doc = "Another price, or extended resources, for some of what the pools can buy. It needs the feature gate NodeOverlay.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Weight", type_ = "integer", json_path = ".spec.weight", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "!(has(self.price) && has(self.priceAdjustment))",
    "price and priceAdjustment exclude each other; remove one of the two"
))]
pub struct NodeOverlaySpec {
    /// What the labels of a node must satisfy: those of its server, its pool's name, and its pool's labels.
    #[schemars(transform = requirement::validate_in_overlay)]
    pub requirements: Vec<NodeRequirement>,
    /// The price of an hour, in place of the cloud's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^\d+(\.\d+)?$"))]
    pub price: Option<String>,
    /// A change to the cloud's price, with its sign: an amount an hour such as `+0.01`, or a share such as `-20%`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(
        r"^(([+-]{1}(\d*\.?\d+))|(\+{1}\d*\.?\d+%)|(^(-\d{1,2}(\.\d+)?%)$)|(-100%))$"
    ))]
    pub price_adjustment: Option<String>,
    /// Extended resources that such a node will report, for example through a device plugin.
    #[serde(
        default,
        deserialize_with = "read::or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "schema::resource_list", transform = rule(
        "!self.exists(name, name in ['cpu', 'memory', 'ephemeral-storage', 'pods'])",
        "cpu, memory, ephemeral-storage and pods follow from the server; list only extended resources"
    ))]
    pub capacity: ResourceList,
    /// Where overlays set the same price or resource, the heaviest wins. One with no weight comes last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10000))]
    pub weight: Option<i32>,
}

/// Whether the overlay is applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeOverlayStatus {
    /// It is `Ready`, and applied, when `ValidationSucceeded` holds.
    #[serde(default, deserialize_with = "read::conditions", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pool_conditions")]
    pub conditions: Vec<Condition>,
}
