//! Everything that the planner knows of a cluster.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use cloud_provider::{HourlyPrice, Price, Quota, Stock, Vocabulary, VolumeCounts, convert};
use foldhash::quality::FixedState;
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use karpenter_types::DisruptionReason;
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use scheduling_requirements::{Labels, Resources, SmolStr, Taint, keys};

use crate::{
    Blocker, Health, Mobility, NODE_NAME_FIELD, Overlaid, PodShape, Policy, Pool, RepairPolicy,
    Reservation, ShutOut, Volumes,
};

/// A cluster at one moment. A plan refers to its pools, nodes and pod groups by position.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The cloud's label keys and zone names.
    pub vocabulary: Vocabulary,
    /// The pools, usable or not.
    pub pools: Vec<Pool>,
    /// The nodes that exist or are on their way, oldest first.
    pub nodes: Vec<Node>,
    /// The pod of each DaemonSet.
    pub daemon_sets: Vec<Pod>,
    /// The pods that need a node. Among equals, earlier groups are served first.
    pub pending: Vec<PodGroup>,
    /// The imaginary pods of each CapacityBuffer, which are named after it.
    pub buffers: Vec<PodGroup>,
    /// What [`apply_overlays`](Self::apply_overlays) has done, the heaviest first.
    pub overlays: Vec<Overlaid>,
    /// How nodes that are not Ready are repaired, if they are.
    pub repair: Option<RepairPolicy>,
    /// The cloud's and the user's bounds on the nodes.
    pub quotas: Vec<Quota>,
    /// The labels of each namespace. One that is not listed has only the label with its name.
    pub namespaces: BTreeMap<SmolStr, Labels>,
    /// How strictly to read the soft parts of pods and pools.
    pub policy: Policy,
}

impl Snapshot {
    /// A number that changes when a node, a running pod, a pool, a price or the stock does. It misses
    /// small edits, such as a label's value, so work that it has saved must be done again now and then.
    pub fn outline(&self) -> u64 {
        let mut state = FixedState::default().build_hasher();
        self.daemon_sets.len().hash(&mut state);
        self.buffers.iter().for_each(|it| (it.count, &it.pod.shape.requests).hash(&mut state));
        for node in &self.nodes {
            (&node.name, node.phase as u8, node.residents.len(), node.quiet_since).hash(&mut state);
            (node.taints.len(), node.labels.len(), node.price.map(Price::amount)).hash(&mut state);
        }
        for pool in &self.pools {
            pool.version.hash(&mut state);
            pool.offerings.iter().for_each(|it| (it.price, it.stock as u8).hash(&mut state));
        }
        state.finish()
    }

    /// Takes every offering that is probably sold out to be so.
    pub fn rule_out_doubtful_stock(&mut self) {
        let offerings = self.pools.iter_mut().flat_map(|pool| &mut pool.offerings);
        for offering in offerings.filter(|offering| offering.stock == Stock::Doubtful) {
            Arc::make_mut(offering).stock = Stock::SoldOut;
        }
    }
}

/// A pod, or any of several that scheduling cannot tell apart.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// Its namespace.
    pub namespace: SmolStr,
    /// Its labels.
    pub labels: Arc<Labels>,
    /// What it needs.
    pub shape: Arc<PodShape>,
}

/// Some pods that need a node.
#[derive(Clone, Debug, Default)]
pub struct PodGroup {
    /// What to call them: a workload's name, or a pod's.
    pub name: SmolStr,
    /// Each of them.
    pub pod: Pod,
    /// What the volumes of each ask of its node.
    pub volumes: Volumes,
    /// The architecture that they must stay on, although they name none.
    pub architecture: Option<SmolStr>,
    /// How many there are.
    pub count: u32,
}

/// A node, or a claim that will become one.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The name of its claim, or of the Node if it is not ours.
    pub name: SmolStr,
    /// The pool that it belongs to, if it is ours and has one.
    pub pool: Option<SmolStr>,
    /// Where it is in its life.
    pub phase: Phase,
    /// The labels that it has or will have.
    pub labels: Arc<Labels>,
    /// Its taints, leaving out those that go when it has started.
    pub taints: Vec<Taint>,
    /// What counts against its pool's limits.
    pub capacity: Resources,
    /// What pods may use, those on it included.
    pub allocatable: Resources,
    /// The pods that take room on it.
    pub residents: Vec<Resident>,
    /// For each CSI driver that has registered on it, how many volumes it can attach.
    pub volume_limits: VolumeCounts,
    /// For each CSI driver, how many volumes its residents use.
    pub volumes: VolumeCounts,
    /// The pods that it was bought for.
    pub reservations: Vec<Reservation>,
    /// The weightiest reason not to disrupt it.
    pub blocker: Option<Blocker>,
    /// Since when it has not matched its pool or class.
    pub drifted_since: Option<Timestamp>,
    /// Whether its drain has a deadline, past which no pod is protected.
    pub has_deadline: bool,
    /// The nodes that it was bought to replace, until that is over.
    pub replaces: Vec<SmolStr>,
    /// Why a move has taken it, as its claim records.
    pub disrupted_for: Option<DisruptionReason>,
    /// When it finished starting.
    pub running_since: Timestamp,
    /// When it last finished starting, or gained or lost a pod.
    pub quiet_since: Timestamp,
    /// When its billing began.
    pub billed_since: Timestamp,
    /// What it costs, once it has a machine. An overlay may have changed this.
    pub price: Option<Price>,
    /// What it counts as under a limit on spending, also before it has a machine.
    pub billed: HourlyPrice,
    /// When it reaches its `expireAfter`.
    pub expires_at: Option<Timestamp>,
    /// Whether its Node is Ready, for repair.
    pub health: Health,
    /// The pods of DaemonSets that it has no room for.
    pub shut_out: Vec<ShutOut>,
    /// Whether pods have begun to leave it for those, which takes a place in its pool's budgets.
    pub is_clearing: bool,
}

impl Node {
    /// A Node as it is now, with no residents yet.
    pub fn new(node: &core::Node) -> Self {
        let name = node.metadata.name.as_deref().unwrap_or_default();
        let mut labels = scheduling_requirements::labels(node.metadata.labels.iter().flatten());
        labels.insert(NODE_NAME_FIELD.into(), name.into());
        let status = node.status.as_ref();
        let amounts = |list: Option<_>| {
            convert::resources("", list.into_iter().flatten()).unwrap_or_default()
        };
        let mut conditions =
            status.into_iter().flat_map(|status| status.conditions.iter().flatten());
        let is_ready = conditions.any(|each| each.type_ == "Ready" && each.status == "True");
        let protection = node.metadata.annotations.as_ref().and_then(|all| all.get(DO_NOT_DISRUPT));
        Self {
            name: name.into(),
            phase: match (&node.metadata.deletion_timestamp, is_ready) {
                (Some(_), _) => Phase::Draining,
                (None, true) => Phase::Running,
                (None, false) => Phase::NotReady,
            },
            labels: Arc::new(labels),
            taints: convert::node_taints(node),
            capacity: amounts(status.and_then(|status| status.capacity.as_ref())),
            allocatable: amounts(status.and_then(|status| status.allocatable.as_ref())),
            blocker: protection.filter(|value| *value == "true").map(|_| Blocker::Node),
            ..Self::default()
        }
    }

    /// Adds the labels that every node of ours has once it has started as `name`.
    pub fn add_started_labels(labels: &mut Labels, name: &str) {
        let started = [
            (keys::REGISTERED, "true"),
            (keys::INITIALIZED, "true"),
            (keys::HOSTNAME, name),
            (NODE_NAME_FIELD, name),
        ];
        for (key, value) in started {
            labels.entry(key.into()).or_insert_with(|| value.into());
        }
    }

    /// What its pods request, with those of the DaemonSets of `snapshot` if none of them has come yet.
    pub fn load(&self, snapshot: &Snapshot) -> Resources {
        let has_daemons = self.residents.iter().any(|resident| resident.role == Role::Daemon);
        let daemons = snapshot
            .daemon_sets
            .iter()
            .filter(|it| !has_daemons && it.shape.may_run_on(&self.labels, &self.taints));
        let mut load = Resources::default();
        for pod in self.residents.iter().map(|resident| &resident.pod).chain(daemons) {
            load.add(&pod.shape.requests);
        }
        load
    }

    /// Whether any pod on it would need another node if it went.
    pub fn has_workload(&self) -> bool {
        self.residents.iter().any(|resident| resident.role == Role::Workload)
    }
}

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Its launch has failed and is being retried. No more pods are made to wait for it.
    Stalled,
    /// It has been ordered and is not ready for pods yet.
    Starting,
    /// It takes pods.
    #[default]
    Running,
    /// It has run, and is not Ready now.
    NotReady,
    /// A move has closed it to new pods, and may yet give it back.
    Moving,
    /// It has run, and is being emptied for good.
    Draining,
    /// It is going and has no pods left to disturb.
    Closed,
    /// It was given up before it got a machine, so it takes up no quota.
    Abandoned,
}

impl Phase {
    /// Whether the node is on its way in.
    pub fn is_coming(self) -> bool {
        matches!(self, Self::Stalled | Self::Starting)
    }

    /// Whether the node is on its way out.
    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Draining | Self::Closed | Self::Abandoned)
    }
}

/// A pod that is bound to a node and has not finished.
#[derive(Clone, Debug)]
pub struct Resident {
    /// The pod.
    pub pod: Pod,
    /// Why it is there.
    pub role: Role,
    /// Whether it is being deleted, so that it no longer counts for a spread.
    pub is_terminating: bool,
    /// What it takes to move it. Only [`Disruptor`](crate::Disruptor) needs this, and leaves a node
    /// alone that has a workload pod without it.
    pub mobility: Option<Arc<Mobility>>,
}

/// Why a pod is on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It needs a node, and this is the one.
    Workload,
    /// A DaemonSet put it there.
    Daemon,
    /// It takes room, but is no reason to keep the node: a static or a terminating pod, or one
    /// whose successor has been made.
    Incidental,
    /// It is imaginary, and stands for room that a buffer keeps.
    Placeholder,
}
