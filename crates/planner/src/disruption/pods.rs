//! What moving a pod costs, and what forbids it.

use std::fmt;
use std::hash::Hash;

use jiff::Timestamp;
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use scheduling_requirements::SmolStr;

use crate::pod::digest;
use crate::{Node, Resident, Role, Volumes};

/// What it takes to move one pod.
#[derive(Clone, Debug, Default)]
pub struct Mobility {
    /// Its name.
    pub name: SmolStr,
    /// What its volumes ask of a node.
    pub volumes: Volumes,
    /// How much its eviction hurts.
    pub cost: EvictionCost,
    /// Whether it passes its readiness checks.
    pub is_ready: bool,
    /// The Deployment or StatefulSet that it is a replica of.
    pub workload: Option<WorkloadId>,
    /// When the newest replica of that which does not serve was made, bound or not. Now, for one that is stopping.
    pub unready_replica: Option<Timestamp>,
    /// Whether its successor is made only when it has gone, as in a StatefulSet.
    pub precedes_successor: bool,
    /// Its priority.
    pub priority: i32,
    /// The weightiest reason of its own not to evict it.
    pub blocker: Option<Blocker>,
    /// What has become of its wish to have a ready successor before it is evicted, if it has that.
    pub surge: Option<Surge>,
}

/// Whether a pod gets a ready successor before it is evicted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Surge {
    /// It will.
    #[error("its successor is made, and must be Ready, before it is evicted")]
    Granted,
    /// The successor has been asked for. The pod needs no other place, but its node must wait.
    #[error("it waits for its successor to be Ready")]
    UnderWay,
    /// It is evicted like any other, for this reason.
    #[error("it is evicted before its successor is Ready, as {0}")]
    Declined(Declined),
}

/// Why a pod cannot run beside its successor.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    /// The feature is off.
    #[error("the operator runs without SURGE=true")]
    Off,
    /// It is a StatefulSet's.
    #[error("a StatefulSet never has two pods of one name")]
    StatefulSet,
    /// It is of no Deployment.
    #[error("it belongs to no Deployment")]
    NoDeployment,
    /// Its Deployment forbids two at once.
    #[error("its Deployment has the strategy Recreate")]
    Recreate,
    /// It uses this PersistentVolumeClaim.
    #[error("only one node can write to its PersistentVolumeClaim {0}")]
    SingleWriter(SmolStr),
    /// There is no service to keep up.
    #[error("it is not Ready itself")]
    NotReady,
}

impl Resident {
    /// Whether it stays only until its successor is Ready.
    pub fn awaits_successor(&self) -> bool {
        !self.is_terminating
            && self.mobility.as_ref().is_some_and(|it| it.surge == Some(Surge::UnderWay))
    }

    /// Whether its room will be free without any further step.
    pub fn is_on_its_way_out(&self) -> bool {
        self.is_terminating || self.awaits_successor()
    }
}

/// Stands for the replicas of one workload, in all its revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId(u64);

impl WorkloadId {
    /// The id for whatever names a workload.
    pub fn new(name: &impl Hash) -> Self {
        Self(digest(name))
    }
}

/// How much an eviction hurts, on Karpenter's scale: 1 for an ordinary pod.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct EvictionCost(f32);

impl Default for EvictionCost {
    fn default() -> Self {
        Self(1.0)
    }
}

impl EvictionCost {
    /// That of a pod with this priority and `controller.kubernetes.io/pod-deletion-cost`.
    #[expect(clippy::cast_possible_truncation, reason = "it is at most 10")]
    pub fn new(priority: i32, deletion_cost: i32) -> Self {
        let cost =
            1.0 + f64::from(deletion_cost) / 2_f64.powi(27) + f64::from(priority) / 2_f64.powi(25);
        Self(cost.clamp(0.0, 10.0) as f32)
    }

    /// Whether such a pod is no reason to keep a node.
    pub fn is_negligible(self) -> bool {
        self.0 <= 0.0
    }
}

/// Why a node is not disrupted. Pods are named as `namespace/name`. The weightiest reason is the least.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Blocker {
    /// The Node has `do-not-disrupt`.
    Node,
    /// A pod's successor has lately failed to become ready beside it.
    Surge(SmolStr),
    /// A pod has `do-not-disrupt`.
    Pod(SmolStr),
    /// A PodDisruptionBudget allows no eviction of a pod.
    Budget {
        /// The pod.
        pod: SmolStr,
        /// The budget's name.
        budget: SmolStr,
    },
    /// Kubernetes evicts no pod that has several PodDisruptionBudgets.
    SeveralBudgets(SmolStr),
    /// A pod's workload is being rolled out.
    Rollout(SmolStr),
    /// Some of its pods are moving, to make room for a DaemonSet.
    Clearing,
    /// Nothing would make a pod again. This stops only moves for price.
    Unowned(SmolStr),
    /// Another autoscaler launched the node, and until then it is not moved for price.
    Inherited(Timestamp),
}

impl Blocker {
    /// Whether it also keeps a drifted node, whose drain may have a deadline.
    pub fn stops_drift(&self, has_deadline: bool) -> bool {
        match self {
            Self::Node | Self::Rollout(_) | Self::Clearing => true,
            Self::Surge(_) | Self::Pod(_) | Self::Budget { .. } | Self::SeveralBudgets(_) => {
                !has_deadline
            }
            Self::Unowned(_) | Self::Inherited(_) => false,
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node => write!(f, "the Node is marked {DO_NOT_DISRUPT}"),
            Self::Pod(pod) => write!(f, "the pod {pod} is marked {DO_NOT_DISRUPT}"),
            Self::Budget { pod, budget } => {
                write!(f, "the PodDisruptionBudget {budget} allows no eviction of the pod {pod}")
            }
            Self::SeveralBudgets(pod) => {
                write!(f, "the pod {pod} has several PodDisruptionBudgets, so it cannot be evicted")
            }
            Self::Rollout(pod) => write!(f, "the workload of the pod {pod} is rolling out"),
            Self::Surge(pod) => {
                write!(f, "the successor of the pod {pod} did not become Ready in time")
            }
            Self::Clearing => f.write_str("it is making room for a DaemonSet"),
            Self::Unowned(pod) => write!(f, "the pod {pod} has no controller, so it would be lost"),
            Self::Inherited(until) => {
                write!(f, "it was taken over, and is not replaced for price before {until}")
            }
        }
    }
}

/// The pods of `node` that would need another, with their positions among its residents.
pub(super) fn tenants(node: &Node) -> impl Iterator<Item = (usize, &Resident, &Mobility)> {
    cargo(node).filter(|(_, it, _)| it.role == Role::Workload)
}

/// The same with its placeholders, which need a place but no eviction.
pub(super) fn cargo(node: &Node) -> impl Iterator<Item = (usize, &Resident, &Mobility)> {
    let all = node
        .residents
        .iter()
        .zip(0..)
        .filter(|(it, _)| matches!(it.role, Role::Workload | Role::Placeholder));
    all.filter_map(|(resident, index)| Some((index, resident, resident.mobility.as_deref()?)))
}

/// How many pods of `node` wait for their successors.
pub(super) fn lingering(node: &Node) -> usize {
    node.residents.iter().filter(|it| it.awaits_successor()).count()
}

/// The terminating pods of `node` whose successors do not exist yet.
pub(super) fn returning(node: &Node) -> impl Iterator<Item = &Mobility> {
    let terminating = node.residents.iter().filter(|it| it.is_terminating);
    terminating.filter_map(|it| it.mobility.as_deref()).filter(|it| it.precedes_successor)
}

/// What emptying `node` costs: one for itself, and those of its pods.
pub(super) fn disruption_cost(node: &Node) -> f64 {
    1.0 + tenants(node).map(|(_, _, mobility)| f64::from(mobility.cost.0)).sum::<f64>()
}

pub(super) fn is_empty(node: &Node) -> bool {
    let is_negligible =
        |it: &Resident| it.mobility.as_ref().is_some_and(|it| it.cost.is_negligible());
    node.residents.iter().all(|it| match it.role {
        Role::Workload => is_negligible(it),
        Role::Placeholder => false,
        Role::Daemon | Role::Incidental => !it.awaits_successor(),
    })
}

/// Whether it is known of each pod on `node` what moving it takes.
pub(super) fn are_known(node: &Node) -> bool {
    node.residents.iter().all(|it| it.role != Role::Workload || it.mobility.is_some())
}

/// Whether at least half of the pods on `node` are ready. `None` if it has none.
pub(super) fn do_well(node: &Node) -> Option<bool> {
    let (all, ready) = (tenants(node).count(), tenants(node).filter(|it| it.2.is_ready).count());
    (all > 0).then_some(ready * 2 >= all)
}
