//! The link from a pool or claim to its node class.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::rule;

/// Names the node class that holds the cloud's own settings.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct NodeClassRef {
    /// The API group of the class, without a version, such as `karpenter.hetzner.cloud`.
    #[schemars(pattern("^[^/]*$"))]
    #[schemars(transform = rule("size(self) > 0", "give the API group of the node class"))]
    pub group: String,
    /// The kind of the class, such as `HCloudNodeClass`.
    #[schemars(transform = rule("size(self) > 0", "give the kind of the node class"))]
    pub kind: String,
    /// The name of the class.
    #[schemars(transform = rule("size(self) > 0", "give the name of the node class"))]
    pub name: String,
}
