//! Chooses the pods that leave their nodes next, and steers their successors.
//!
//! A successor is bound before anyone can nominate it, and kube-scheduler prefers the emptiest node,
//! which ruins a tight plan. So each wave is of the pods that are meant for one node, and the others
//! that have room are marked to be avoided. Where that would take too many waves or marks, the
//! largest pods go first, and the rest are planned again around where those really went.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use scheduling_requirements::resources::{CPU, MEMORY};
use scheduling_requirements::{SmolStr, keys};

use super::fleet::Fleet;
use super::pods::{returning, tenants};
use super::replicas::Replicas;
use super::trial::pinned_architecture;
use super::{Mobility, Round, WorkloadId};
use crate::{Node, Resident, Role};

/// kube-controller-manager makes about 20 pods a second.
const LARGEST_WAVE: usize = 16;
/// An unsteered wave is this part of a node's pods, and at least so many.
const PARTS: usize = 4;
/// Waves are steered while the pods are meant for no more nodes than this,
const MOST_TARGETS: usize = 50;
/// and no more than this many others have room for them.
const MOST_RIVALS: usize = 100;

/// A pod that may be evicted now.
pub(super) struct Departure<'a> {
    pub node: usize,
    /// Its position among the node's residents.
    pub index: usize,
    pub resident: &'a Resident,
    pub mobility: &'a Mobility,
    /// The node that its successor is meant for.
    pub target: usize,
    /// When its move began.
    pub started: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Waves {
    /// The pods whose eviction was asked for. Those that are still there wait for the others.
    tried: BTreeSet<SmolStr>,
    /// The workloads of several pods that have lost one, whose successor may not show yet.
    disturbed: BTreeSet<WorkloadId>,
    /// Since when each workload's pods have waited so that it keeps a ready one.
    held: BTreeMap<WorkloadId, Timestamp>,
    last: Option<Steered>,
    /// The nodes that have been marked to steer. They stay so, which saves writes.
    rivals: BTreeSet<SmolStr>,
}

#[derive(Clone, Debug)]
struct Steered {
    target: SmolStr,
    /// How many pods it has once the wave has arrived.
    expected: usize,
    since: Timestamp,
}

impl Waves {
    /// The nodes to be avoided so that the last wave arrives where it should.
    pub(super) fn rivals(&self) -> impl Iterator<Item = &SmolStr> {
        self.rivals.iter().filter(|name| self.last.as_ref().is_some_and(|it| it.target != **name))
    }

    /// The node that must not be avoided.
    pub(super) fn target(&self) -> Option<&SmolStr> {
        self.last.as_ref().map(|last| &last.target)
    }

    /// Whether the successors of the last wave are still to be bound. Until then a plan would give
    /// their room away.
    pub(super) fn is_under_way(&mut self, fleet: &Fleet) -> bool {
        let Some(last) = &mut self.last else { return false };
        let moving = fleet.snapshot.nodes.iter().zip(&fleet.is_moving).filter(|(_, is)| **is);
        let has_arrived = fleet
            .find(&last.target)
            .is_none_or(|it| tenants(fleet.node(it)).count() >= last.expected);
        let longest =
            if moving.flat_map(|(node, _)| returning(node)).any(|it| self.tried.contains(&it.name))
            {
                fleet.policy.patience / 10
            } else {
                fleet.policy.settling
            };
        !has_arrived && fleet.since(last.since) < longest
    }

    /// Adds the next wave to the decision.
    pub(super) fn send(&mut self, round: &mut Round, mut pods: Vec<Departure>) {
        let fleet = &round.fleet;
        if pods.iter().all(|pod| self.tried.contains(&pod.mobility.name)) && !pods.is_empty() {
            self.tried.clear();
        }
        pods.retain(|pod| !self.tried.contains(&pod.mobility.name));
        pods.sort_by_cached_key(|pod| (pod.started, Reverse(size(pod)), pod.mobility.name.clone()));
        let mut replicas = Replicas::count(fleet);
        let workloads = pods.iter().filter_map(|pod| pod.mobility.workload);
        let last_ready: BTreeSet<_> = workloads.filter(|it| replicas.ready(*it) <= 1).collect();
        self.held.retain(|workload, _| replicas.ready(*workload) <= 1);
        for workload in last_ready {
            // A replica that never becomes ready must not keep its sibling, and the node, for ever.
            if fleet.since(*self.held.entry(workload).or_insert(fleet.now))
                >= fleet.policy.patience / 4
            {
                replicas.forget(workload);
                self.disturbed.remove(&workload);
            }
        }
        let all: Vec<_> = pods.iter().collect();
        let current = self.target().and_then(|name| fleet.find(name));
        // The node that is being filled goes on, and then the one that the first pod is for.
        let free = replicas.spare(&all, &self.disturbed, usize::MAX);
        let Some(first) = free.iter().find(|it| Some(it.target) == current).or(free.first()) else {
            self.tried.clear();
            return;
        };
        let own: Vec<_> = pods.iter().filter(|pod| pod.target == first.target).collect();
        let mut wave = replicas.spare(&own, &self.disturbed, LARGEST_WAVE);

        let targets: BTreeSet<_> = pods.iter().map(|pod| pod.target).collect();
        let rivals = (targets.len() <= MOST_TARGETS).then(|| rivals(fleet, &wave));
        if let Some(rivals) = rivals.filter(|rivals| rivals.len() <= MOST_RIVALS) {
            let target = fleet.node(first.target);
            let expected = tenants(target).count() + wave.len();
            self.last = Some(Steered { target: target.name.clone(), expected, since: fleet.now });
            self.rivals.extend(rivals);
        } else {
            let mut sent = BTreeMap::<_, usize>::new();
            wave = free;
            wave.retain(|pod| {
                let sent = sent.entry(pod.node).or_default();
                *sent += 1;
                *sent <= (fleet.node(pod.node).residents.len() / PARTS).max(PARTS)
            });
            wave.truncate(LARGEST_WAVE);
            self.last = None;
        }

        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for pod in wave {
            self.tried.insert(pod.mobility.name.clone());
            self.disturbed.extend(pod.mobility.workload.filter(|it| replicas.has_several(*it)));
            by_node.entry(pod.node).or_default().push(pod.index);
        }
        round.decision.evict.extend(by_node);
    }
}

/// In millicores, with 4 GiB as one core.
fn size(pod: &Departure) -> i64 {
    let requests = &pod.resident.pod.shape.requests;
    requests.get(CPU).millis().max(requests.get(MEMORY).units() / (4 << 20))
}

/// Our nodes that have room for a pod of `wave`.
fn rivals(fleet: &Fleet, wave: &[&Departure]) -> Vec<SmolStr> {
    let has_room = |node: &Node| {
        let free = [CPU, MEMORY].map(|name| {
            let real = node.residents.iter().filter(|it| it.role != Role::Placeholder);
            let used = real.map(|it| it.pod.shape.requests.get(name).millis());
            (name, used.fold(node.allocatable.get(name).millis(), i64::saturating_sub))
        });
        wave.iter().map(|pod| &pod.resident.pod.shape).any(|shape| {
            free.iter().all(|(name, free)| shape.requests.get(name).millis() <= *free)
                && shape.may_run_on(&node.labels, &node.taints)
        })
    };
    let ours =
        fleet.snapshot.nodes.iter().filter(|node| node.pool.is_some() && !node.phase.is_leaving());
    ours.filter(|node| has_room(node)).take(MOST_RIVALS + 1).map(|node| node.name.clone()).collect()
}

/// Our nodes on which a pod that is being moved may crash.
pub(super) fn of_other_architectures(fleet: &Fleet) -> impl Iterator<Item = usize> {
    let moving =
        fleet.snapshot.nodes.iter().zip(&fleet.is_moving).filter(|(_, is_moving)| **is_moving);
    let pinned = moving.filter_map(|(node, _)| {
        tenants(node)
            .find_map(|(_, resident, _)| pinned_architecture(fleet.snapshot, node, resident))
    });
    let pinned: BTreeSet<_> = pinned.collect();
    let others = fleet.settled().filter(move |(_, node, ..)| {
        !pinned.is_empty() && node.labels.get(keys::ARCH).is_some_and(|own| !pinned.contains(own))
    });
    others.map(|(position, ..)| position)
}
