//! The CustomPodAutoscaler resource.

#![expect(clippy::duplicated_attributes, reason = "two columns have the same type")]

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// An autoscaler's Pod, its settings and its target.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "custompodautoscaler.com",
    version = "v1",
    kind = "CustomPodAutoscaler",
    namespaced,
    shortname = "cpa",
    status = "CustomPodAutoscalerStatus",
    doc = "Runs your own autoscaler in a Pod, with an account that may scale its target.",
    printcolumn(name = "Target", type_ = "string", json_path = ".spec.scaleTargetRef.name"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct CustomPodAutoscalerSpec {
    /// The `metadata` and `spec` of the Pod. The API server checks them when the Pod is made.
    #[schemars(schema_with = "any_object")]
    pub template: Value,
    /// What is scaled, in the same namespace.
    pub scale_target_ref: ScaleTarget,
    /// Variables for each container.
    pub config: Option<Vec<ConfigEntry>>,
    /// Whether to make the ServiceAccount. The default is true.
    pub provision_service_account: Option<bool>,
    /// Whether to make the Role. The default is true.
    pub provision_role: Option<bool>,
    /// Whether to make the RoleBinding. The default is true.
    pub provision_role_binding: Option<bool>,
    /// Whether to make the Pod. The default is true.
    pub provision_pod: Option<bool>,
    /// Whether the Role covers the three metrics APIs. The default is false.
    pub role_requires_metrics_server: Option<bool>,
    /// Whether the Role covers Argo Rollouts. The default is false.
    pub role_requires_argo_rollouts: Option<bool>,
}

/// An object that has a `scale` subresource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleTarget {
    /// Such as `Deployment`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Such as `apps/v1`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub api_version: String,
}

/// One variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigEntry {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
}

/// Whether the autoscaler runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomPodAutoscalerStatus {
    /// `Ready`, and `Paused` while the target is held at a number of replicas.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
}

/// The CRD, ready to install.
pub fn crd() -> CustomResourceDefinition {
    CustomPodAutoscaler::crd()
}

/// A Pod's own schema would prune what newer releases of Kubernetes add, and be too large for `kubectl apply`.
fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn conditions(_: &mut SchemaGenerator) -> Schema {
    let text = json!({"type": "string"});
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status", "reason", "message", "lastTransitionTime"],
            "properties": {
                "type": text, "status": text, "reason": text, "message": text,
                "lastTransitionTime": {"type": "string", "format": "date-time"},
                "observedGeneration": {"type": "integer", "format": "int64"},
            },
        },
    })
}
