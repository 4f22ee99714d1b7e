#![doc = include_str!("../README.md")]

mod capacity_buffer;
pub mod conditions;
mod crd;
mod disruption;
mod duration;
pub mod names;
mod node_claim;
mod node_class_ref;
mod node_overlay;
mod node_pool;
mod read;
mod requirement;
mod schema;
mod taint;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

pub use crate::capacity_buffer::{
    ACTIVE_CAPACITY, CapacityBuffer, CapacityBufferSpec, CapacityBufferStatus, PodTemplateRef,
    ScalableRef,
};
pub use crate::crd::{crds, finished_crds, gated_crds};
pub use crate::disruption::{Budget, ConsolidationPolicy, Disruption, DisruptionReason};
pub use crate::duration::{DurationOrNever, GoDuration, InvalidDuration};
pub use crate::node_claim::{NodeClaim, NodeClaimSpec, NodeClaimStatus, ResourceRequirements};
pub use crate::node_class_ref::NodeClassRef;
pub use crate::node_overlay::{NodeOverlay, NodeOverlaySpec, NodeOverlayStatus};
pub use crate::node_pool::{
    NodeClaimTemplate, NodeClaimTemplateSpec, NodePool, NodePoolSpec, NodePoolStatus,
    TemplateMetadata,
};
pub use crate::requirement::{NodeRequirement, Operator};
pub use crate::schema::pool_conditions as conditions_schema;
pub use crate::taint::{Taint, TaintEffect};

/// Amounts by resource name. An amount may be written as a string or as an integer.
pub type ResourceList = BTreeMap<String, Quantity>;
