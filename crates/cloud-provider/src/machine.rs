//! What a cloud says of the machines that exist.

use std::collections::BTreeMap;

use karpenter_types::NodeClaim;
use scheduling_requirements::{Labels, Resources};

use crate::{HourlyPrice, ProviderError};

/// The annotations of a Kubernetes object.
pub type Annotations = BTreeMap<String, String>;

/// A machine that was launched for a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// What its Node will have in `spec.providerID`.
    pub provider_id: String,
    /// The image that it runs, if that is known.
    pub image_id: Option<String>,
    /// What to put on the claim and its Node.
    pub marks: Marks,
    /// What the machine has.
    pub capacity: Resources,
    /// What pods may use of that.
    pub allocatable: Resources,
    /// What it had to do without.
    pub warnings: Vec<ProviderError>,
}

/// Labels and annotations for a claim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// They describe its machine. A label that the claim has already wins.
    pub labels: Labels,
    /// They record what it was launched from, and replace the claim's.
    pub annotations: Annotations,
}

/// A machine that carries the cluster's name, whether or not a claim stands for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// What its Node has in `spec.providerID`.
    pub provider_id: String,
    /// Its host name.
    pub name: String,
    /// The claim that it was ordered for.
    pub claim: Option<String>,
    /// Whether it is marked as this very cluster's. Otherwise it may be a namesake's.
    pub is_certainly_ours: bool,
    /// What it costs, if that is known.
    pub price: Option<HourlyPrice>,
}

/// What the Node of a claim has reported.
#[derive(Clone, Debug)]
pub struct NodeSize<'a> {
    /// The claim.
    pub claim: &'a NodeClaim,
    /// What the machine has.
    pub capacity: Resources,
    /// What pods may use of that, less the requests of static pods.
    pub allocatable: Resources,
}

/// Whether a machine is what its class would launch now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conformance {
    /// It is.
    Current,
    /// It is not.
    Drifted {
        /// A CamelCase word for the kind of difference.
        reason: &'static str,
        /// The field that differs, and how.
        message: String,
    },
    /// That cannot be told at present.
    Unknown,
}

/// How far the deletion of a machine has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// The machine may still exist.
    InProgress,
    /// The machine is confirmed not to exist.
    Gone,
}
