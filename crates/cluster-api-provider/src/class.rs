//! The ClusterAPINodeClass resource.

use std::collections::BTreeMap;

use cloud_provider::ClassKind;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, ObjectMeta};
use kube::core::{Selector, SelectorExt};
use kube::{CustomResource, CustomResourceExt, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The kind of node class that this provider serves.
pub const CLASS_KIND: ClassKind =
    ClassKind { group: "karpenter.cluster.x-k8s.io", kind: "ClusterAPINodeClass" };

/// Which MachineDeployments serve as blueprints. kube's derive cannot make `spec` optional.
#[derive(Resource, Clone, Debug, Default, PartialEq, Deserialize)]
#[resource(inherit = Definition)]
pub struct ClusterAPINodeClass {
    /// The name, labels and so on.
    pub metadata: ObjectMeta,
    /// Without it, every member serves.
    pub spec: Option<ClusterAPINodeClassSpec>,
    /// Whether it can launch.
    pub status: Option<ClusterAPINodeClassStatus>,
}

/// Which MachineDeployments the class uses.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "karpenter.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "ClusterAPINodeClass",
    root = "Definition",
    plural = "clusterapinodeclasses",
    category = "karpenter",
    shortname = "capinc",
    shortname = "capincs",
    status = "ClusterAPINodeClassStatus",
    doc = "Which of Cluster API's MachineDeployments serve as blueprints for nodes. It needs CLOUD_PROVIDER=cluster-api.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAPINodeClassSpec {
    /// Narrows down the Cluster's MachineDeployments that have the label `node.cluster.x-k8s.io/karpenter-member`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "selector_schema")]
    pub scalable_resource_selector: Option<LabelSelector>,
}

/// Whether the class can launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterAPINodeClassStatus {
    /// It is `Ready` when `ClusterReady` and `BlueprintsReady` hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "karpenter_types::conditions_schema")]
    pub conditions: Vec<Condition>,
}

impl ClusterAPINodeClass {
    /// Tells by its labels whether a member is one of the class's.
    pub(crate) fn selector(
        &self,
    ) -> Result<impl Fn(&BTreeMap<String, String>) -> bool + use<>, String> {
        let listed = self.spec.as_ref().and_then(|it| it.scalable_resource_selector.clone());
        let selector = Selector::try_from(listed.unwrap_or_default()).map_err(|_| {
            "spec.scalableResourceSelector.matchExpressions: use In or NotIn with values, or Exists or DoesNotExist"
        })?;
        Ok(move |labels: &BTreeMap<String, String>| selector.matches(labels))
    }
}

fn selector_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        "properties": {
            "matchLabels": {
                "description": "Labels that it must have.",
                "type": "object",
                "additionalProperties": {"type": "string"},
            },
            "matchExpressions": {
                "description": "Rules that its labels must all meet.",
                "type": "array",
                "x-kubernetes-list-type": "atomic",
                "items": {
                    "type": "object",
                    "required": ["key", "operator"],
                    "properties": {
                        "key": {"description": "The label.", "type": "string"},
                        "operator": {"description": "`In`, `NotIn`, `Exists` or `DoesNotExist`.", "type": "string"},
                        "values": {
                            "description": "Those of `In` or `NotIn`.",
                            "type": "array",
                            "x-kubernetes-list-type": "atomic",
                            "items": {"type": "string"},
                        },
                    },
                },
            },
        },
    })
}

/// The CRD of ClusterAPINodeClass, ready to install.
pub fn crd() -> CustomResourceDefinition {
    let mut crd = karpenter_types::finished_crds(vec![Definition::crd()]).pop().unwrap_or_default();
    let schemas = crd.spec.versions.iter_mut().filter_map(|it| it.schema.as_mut());
    for root in schemas.filter_map(|it| it.open_api_v3_schema.as_mut()) {
        root.required = None;
    }
    crd
}

/// Every CRD of an operator with this provider.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [karpenter_types::crds(), vec![crd()], karpenter_types::gated_crds()].concat()
}
