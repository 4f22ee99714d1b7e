//! What the operator reports about a class.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::or_default;

/// Whether what a class names exists in the Hetzner project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HCloudNodeClassStatus {
    /// The image that `imageSelector` finds, for each architecture that has one.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub resolved_images: Vec<ResolvedImage>,
    /// The network that `networkSelector` finds.
    #[serde(default, rename = "selectedNetworkID", skip_serializing_if = "Option::is_none")]
    pub selected_network_id: Option<i64>,
    /// The addresses of the network, such as `10.0.0.0/16`.
    #[serde(default, rename = "networkIPRange", skip_serializing_if = "Option::is_none")]
    pub network_ip_range: Option<String>,
    /// The firewalls that `firewallSelectors` finds.
    #[serde(
        default,
        rename = "selectedFirewallIDs",
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub selected_firewall_ids: Vec<i64>,
    /// The keys that `sshKeySelectors` finds.
    #[serde(
        default,
        rename = "selectedSSHKeyIDs",
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub selected_ssh_key_ids: Vec<i64>,
    /// What Nodes of this class have really had. New servers are planned with these figures.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub observed_sizes: Vec<ObservedSize>,
    /// The health of the class. It is `Ready` when `NetworkReady`, `LocationsReady`, `ResourcesReady`,
    /// `UserDataReady`, `BootstrapReady` and `ImagesReady` hold.
    #[serde(
        default,
        deserialize_with = "readable_conditions",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "conditions_schema")]
    pub conditions: Vec<Condition>,
}

/// The image for one architecture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ResolvedImage {
    /// The architecture in Hetzner's words: `x86` or `arm`.
    pub architecture: String,
    /// Hetzner's id of the image.
    #[serde(rename = "imageID")]
    pub image_id: i64,
    /// The smallest disk that it fits on, in GB. Types with a smaller one are not offered.
    #[serde(default, rename = "diskGB", skip_serializing_if = "Option::is_none")]
    pub disk_gb: Option<i64>,
}

/// What the newest Node of one server type has reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(transform = without_defaults)]
pub struct ObservedSize {
    /// Such as `cx33`.
    pub server_type: String,
    /// The image that it ran. The entry holds only for that one.
    #[serde(rename = "imageID")]
    pub image_id: i64,
    /// A hash of its user data, or of the name of the Secret with that. The entry holds only for the same.
    pub user_data_hash: String,
    /// When its server was ordered, in RFC 3339.
    pub ordered_at: String,
    /// Its capacity.
    pub capacity: BTreeMap<String, String>,
    /// Its allocatable resources, less the requests of its static pods.
    pub allocatable: BTreeMap<String, String>,
}

fn without_defaults(schema: &mut Schema) {
    schemars::transform::transform_subschemas(
        &mut |it: &mut Schema| drop(it.remove("default")),
        schema,
    );
}

/// The API server accepts times that do not exist. A condition with one is left out, and so set anew.
fn readable_conditions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Condition>, D::Error> {
    Ok(or_default::<_, Vec<Value>>(deserializer)?
        .into_iter()
        .flat_map(Condition::deserialize)
        .collect())
}

fn conditions_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": {
            "type": "object",
            "required": ["lastTransitionTime", "message", "reason", "status", "type"],
            "properties": {
                "type": {
                    "description": "The name of the check.",
                    "type": "string", "maxLength": 316,
                    "pattern": r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$",
                },
                "status": {
                    "description": "Whether the check passed. `Unknown` means that it could not be made.",
                    "type": "string", "enum": ["True", "False", "Unknown"],
                },
                "reason": {
                    "description": "What the check found, as one CamelCase word.",
                    "type": "string", "minLength": 1, "maxLength": 1024,
                    "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
                },
                "message": {"description": "What the check found, for people.", "type": "string", "maxLength": 32768},
                "lastTransitionTime": {
                    "description": "When the check last changed its answer.",
                    "type": "string", "format": "date-time",
                },
                "observedGeneration": {
                    "description": "The `metadata.generation` that was checked.",
                    "type": "integer", "format": "int64", "minimum": 0,
                },
            },
        },
    })
}
