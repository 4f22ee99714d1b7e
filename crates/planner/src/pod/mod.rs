//! A pod, reduced to what scheduling looks at.

mod affinity;
mod requests;
mod unsupported;

use std::fmt::Write;

pub use affinity::{NODE_NAME_FIELD, Repulsion};
use cloud_provider::convert::InvalidField;
use k8s_openapi::api::core::v1::{PodSpec, PodStatus};
use scheduling_requirements::resources::MEMORY;
use scheduling_requirements::{
    Labels, Quantity, Requirements, Resources, Taint, Toleration, untolerated,
};
use sha2::{Digest, Sha256};
pub use unsupported::UnsupportedRule;

/// What a pod with no memory request counts as when a node is sized, so that tight packing does
/// not run the node out of memory. kube-scheduler assumes the same when it ranks nodes.
pub const ASSUMED_MEMORY: Quantity = Quantity::from_mebibytes(200);

/// What a pod needs of a node. The replicas of a workload all have the same shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodShape {
    /// Its effective requests, with one of `pods`.
    pub requests: Resources,
    /// The node must match one of these, each of which includes the `nodeSelector`.
    pub required: Vec<Requirements>,
    /// What it would like of a node, the heaviest wish first.
    pub preferred: Vec<Requirements>,
    /// The taints that it accepts.
    pub tolerations: Vec<Toleration>,
    /// The pods that may not come near it.
    pub repels: Vec<Repulsion>,
    /// A rule of its that the planner cannot honour.
    pub unsupported: Option<UnsupportedRule>,
}

/// A short name for a [`PodShape`] that is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeId(pub(crate) u64);

impl Default for PodShape {
    fn default() -> Self {
        Self {
            requests: Resources::default(),
            required: vec![Requirements::default()],
            preferred: Vec::new(),
            tolerations: Vec::new(),
            repels: Vec::new(),
            unsupported: None,
        }
    }
}

impl PodShape {
    /// The shape of a pod or a pod template. The error's field is relative to `spec`.
    pub fn new(
        namespace: &str,
        spec: &PodSpec,
        status: Option<&PodStatus>,
    ) -> Result<Self, InvalidField> {
        Ok(Self {
            requests: requests::effective(spec, status)?,
            required: affinity::required(spec)?,
            preferred: affinity::preferred(spec)?,
            tolerations: affinity::tolerations(spec)?,
            repels: affinity::repulsions(namespace, spec)?,
            unsupported: UnsupportedRule::first_in(spec),
        })
    }

    /// The shape of a pod that [`PodShape::new`] refused: it is never placed, but where it is
    /// bound it still takes its room.
    pub fn invalid(error: InvalidField, spec: &PodSpec) -> Self {
        Self {
            requests: requests::effective(spec, None).unwrap_or_default(),
            unsupported: Some(UnsupportedRule::Invalid(error)),
            ..Self::default()
        }
    }

    /// Whether it is sized with [`ASSUMED_MEMORY`].
    pub fn lacks_memory_request(&self) -> bool {
        self.requests.get(MEMORY) == Quantity::ZERO
    }

    /// Its requests when a node is sized for it.
    pub(crate) fn sizing_requests(&self) -> Resources {
        let mut requests = self.requests.clone();
        if self.lacks_memory_request() {
            requests.set(MEMORY, ASSUMED_MEMORY);
        }
        requests
    }

    /// The first of `taints` that keeps it off a node.
    pub(crate) fn blocked_by<'a>(&self, taints: &'a [Taint]) -> Option<&'a Taint> {
        untolerated(taints.iter().filter(|taint| taint.is_hard()), &self.tolerations)
    }

    /// Whether kube-scheduler would let it onto such a node, room permitting.
    pub(crate) fn may_run_on(&self, labels: &Labels, taints: &[Taint]) -> bool {
        self.blocked_by(taints).is_none() && self.required.iter().any(|term| term.matches(labels))
    }

    pub(crate) fn id(&self) -> ShapeId {
        let mut text = self.requests.to_string();
        for term in self.required.iter().chain(&self.preferred) {
            _ = write!(text, "|{term}");
        }
        for Toleration { key, value, effect } in &self.tolerations {
            let [key, value] = [key, value].map(|part| part.as_deref().unwrap_or("*"));
            _ = write!(text, "|{key}={value}:{}", effect.map_or("*", |effect| effect.as_str()));
        }
        let digest = Sha256::digest(text);
        ShapeId(digest.iter().take(8).fold(0, |id, byte| (id << 8) | u64::from(*byte)))
    }
}
