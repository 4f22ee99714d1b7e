//! The NodePool and NodeClaim resources of `karpenter.sh/v1`, without a client.
//!
//! The schemas equal Karpenter's, so existing manifests and stored objects read as they are. Reading
//! applies the defaults that the API server would, and writing never produces `null`.
//!
//! ```
//! use karpenter_types::NodePool;
//!
//! let pool: NodePool = serde_json::from_value(serde_json::json!({
//!     "metadata": {"name": "default"},
//!     "spec": {"template": {"spec": {
//!         "nodeClassRef": {"group": "karpenter.hetzner.cloud", "kind": "HCloudNodeClass", "name": "default"},
//!         "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}],
//!     }}},
//! }))?;
//! assert_eq!(pool.spec.template.spec.expire_after.to_string(), "720h");
//! assert_eq!(pool.spec.disruption.budgets[0].nodes, "10%");
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! Doc comments on the resources' fields become the descriptions in [`crds`].

pub mod conditions;
mod crd;
mod disruption;
mod duration;
pub mod names;
mod node_claim;
mod node_class_ref;
mod node_pool;
mod read;
mod requirement;
mod schema;
mod taint;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

pub use crate::crd::crds;
pub use crate::disruption::{Budget, ConsolidationPolicy, Disruption, DisruptionReason};
pub use crate::duration::{DurationOrNever, GoDuration, InvalidDuration};
pub use crate::node_claim::{NodeClaim, NodeClaimSpec, NodeClaimStatus, ResourceRequirements};
pub use crate::node_class_ref::NodeClassRef;
pub use crate::node_pool::{
    NodeClaimTemplate, NodeClaimTemplateSpec, NodePool, NodePoolSpec, NodePoolStatus,
    TemplateMetadata,
};
pub use crate::requirement::{NodeRequirement, Operator};
pub use crate::taint::{Taint, TaintEffect};

/// Amounts by resource name. An amount may be written as a string or as an integer.
pub type ResourceList = BTreeMap<String, Quantity>;
