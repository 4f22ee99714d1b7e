//! A pod, reduced to what scheduling looks at.

mod affinity;
mod default_spreads;
mod neighbours;
mod ports;
mod requests;

pub use affinity::NODE_NAME_FIELD;
pub(crate) use affinity::{node_term, nothing};
use cloud_provider::convert::InvalidField;
pub use default_spreads::DefaultSpreads;
use k8s_openapi::api::core::v1::{PodSpec, PodStatus};
use karpenter_types::names::taint::DISRUPTED;
pub use neighbours::{PodSelector, PodTerm, Spread};
pub use ports::HostPort;
use scheduling_requirements::resources::MEMORY;
use scheduling_requirements::{
    Effect, Labels, Quantity, Requirements, Resources, Taint, Toleration, keys, untolerated,
};
use sha2::{Digest, Sha256};

use self::neighbours::Owner;
use crate::Unplannable;

/// What a pod with no memory request counts as when a node is sized, so that tight packing does
/// not run the node out of memory. kube-scheduler assumes the same when it ranks nodes.
pub const ASSUMED_MEMORY: Quantity = Quantity::from_mebibytes(200);

/// What a pod needs of a node. The replicas of a workload all have the same shape.
///
/// Each list of wishes starts with the heaviest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodShape {
    /// Its effective requests, with one of `pods`.
    pub requests: Resources,
    /// The node must match one of these, each of which includes the `nodeSelector`.
    pub required: Vec<Requirements>,
    /// What it would like of a node.
    pub preferred: Vec<Requirements>,
    /// The taints that it accepts.
    pub tolerations: Vec<Toleration>,
    /// Its topology spread constraints.
    pub spreads: Vec<Spread>,
    /// The pods that it must be near.
    pub attracts: Vec<PodTerm>,
    /// The pods that it would like to be near.
    pub would_attract: Vec<PodTerm>,
    /// The pods that it must not be near.
    pub repels: Vec<PodTerm>,
    /// The pods that it would rather not be near.
    pub would_repel: Vec<PodTerm>,
    /// The ports that it takes on its node.
    pub host_ports: Vec<HostPort>,
    /// What keeps it from being planned.
    pub problem: Option<Unplannable>,
}

/// A short name for some interchangeable pods, which one release computes alike in every process.
///
/// The high bits stand for their shape. The low bits stand for the rules of other pods that count
/// them, which can change as pods come and go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeId(pub(crate) u64);

impl ShapeId {
    const CONTEXT_BITS: u32 = 20;

    pub(crate) fn new(shape: &impl std::hash::Hash, context: u64) -> Self {
        let context = context >> (u64::BITS - Self::CONTEXT_BITS);
        Self((digest(shape) << Self::CONTEXT_BITS) | context)
    }

    pub(crate) fn shape(self) -> u64 {
        self.0 >> Self::CONTEXT_BITS
    }
}

/// A hash without the standard hasher's random key.
pub(crate) fn digest(value: &impl std::hash::Hash) -> u64 {
    struct Sha(Sha256);
    impl std::hash::Hasher for Sha {
        fn write(&mut self, bytes: &[u8]) {
            self.0.update(bytes);
        }

        fn finish(&self) -> u64 {
            self.0
                .clone()
                .finalize()
                .iter()
                .take(8)
                .fold(0, |id, byte| (id << 8) | u64::from(*byte))
        }
    }
    let mut hasher = Sha(Sha256::new());
    value.hash(&mut hasher);
    std::hash::Hasher::finish(&hasher)
}

impl Default for PodShape {
    fn default() -> Self {
        Self {
            requests: Resources::default(),
            required: vec![Requirements::default()],
            preferred: Vec::new(),
            tolerations: Vec::new(),
            spreads: Vec::new(),
            attracts: Vec::new(),
            would_attract: Vec::new(),
            repels: Vec::new(),
            would_repel: Vec::new(),
            host_ports: Vec::new(),
            problem: None,
        }
    }
}

impl PodShape {
    /// The shape of a pod or a pod template. The error's field is relative to `spec`.
    pub fn new(
        namespace: &str,
        labels: &Labels,
        spec: &PodSpec,
        status: Option<&PodStatus>,
    ) -> Result<Self, InvalidField> {
        let owner = Owner { namespace, labels, spec };
        let (attracts, would_attract) = owner.affinity()?;
        let (repels, would_repel) = owner.anti_affinity()?;
        Ok(Self {
            requests: requests::effective(spec, status)?,
            required: affinity::required(spec)?,
            preferred: affinity::preferred(spec)?,
            tolerations: affinity::tolerations(spec)?,
            spreads: owner.spreads()?,
            attracts,
            would_attract,
            repels,
            would_repel,
            host_ports: ports::of(spec),
            problem: spec
                .resource_claims
                .iter()
                .flatten()
                .next()
                .map(|_| Unplannable::ResourceClaim),
        })
    }

    /// The shape of a pod that [`PodShape::new`] refused: it is never placed, but where it is
    /// bound it still takes its room.
    pub fn invalid(error: InvalidField, spec: &PodSpec) -> Self {
        Self {
            requests: requests::effective(spec, None).unwrap_or_default(),
            host_ports: ports::of(spec),
            problem: Some(Unplannable::Invalid(error)),
            ..Self::default()
        }
    }

    /// Whether it is sized with [`ASSUMED_MEMORY`].
    pub fn lacks_memory_request(&self) -> bool {
        self.requests.get(MEMORY) == Quantity::ZERO
    }

    /// Whether it has a rule that it can do without.
    pub(crate) fn has_wishes(&self) -> bool {
        !(self.preferred.is_empty() && self.would_attract.is_empty() && self.would_repel.is_empty())
            || self.spreads.iter().any(|spread| !spread.is_hard)
    }

    /// The tightest `maxSkew` of its hard spreads over domains that are wider than a node.
    pub fn zonal_skew(&self) -> Option<u32> {
        let zonal = self
            .spreads
            .iter()
            .filter(|spread| spread.is_hard && spread.term.topology_key != keys::HOSTNAME);
        zonal.map(|spread| spread.max_skew).min()
    }

    /// Whether kube-scheduler would let it onto such a node, leaving room and other pods aside.
    pub fn may_run_on(&self, labels: &Labels, taints: &[Taint]) -> bool {
        self.blocked_by(taints).is_none() && self.required.iter().any(|term| term.matches(labels))
    }

    /// The first of `taints` that keeps it off a node.
    pub fn blocked_by<'a>(&self, taints: &'a [Taint]) -> Option<&'a Taint> {
        untolerated(taints.iter().filter(|taint| taint.is_hard()), &self.tolerations)
    }

    /// Whether a drain evicts it. One that tolerates the node's taint would only come back.
    pub fn is_drained(&self) -> bool {
        self.blocked_by(&[Taint::new(DISRUPTED, Effect::NoSchedule)]).is_some()
    }

    /// Its requests when a node is sized for it.
    pub(crate) fn sizing_requests(&self) -> Resources {
        let mut requests = self.requests.clone();
        if self.lacks_memory_request() {
            requests.set(MEMORY, ASSUMED_MEMORY);
        }
        requests
    }
}
