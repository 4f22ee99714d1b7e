//! Makes room on a full node for the pods of DaemonSets, by moving as few others as will do.

mod fewest;

use std::collections::BTreeSet;

use jiff::Timestamp;
use karpenter_types::DisruptionReason::Drifted;
use scheduling_requirements::{Resources, SmolStr};

use super::fleet::Fleet;
use super::pods::tenants;
use super::replicas::Replicas;
use super::trial::{Trial, group};
use super::{Blocker, DisruptionPolicy, Mobility, Verdict};
use crate::provision::for_pods;
use crate::{Node, Phase, Pod, PodGroup, PodShape, Resident, Role, Snapshot};

/// How often pods are chosen again without those that have nowhere to go.
const MOST_TRIALS: usize = 4;

/// The pod of a DaemonSet that its node has no room for.
#[derive(Clone, Debug, Default)]
pub struct ShutOut {
    /// The DaemonSet, as `namespace/name`.
    pub daemon_set: SmolStr,
    /// The pod's name. In an update it may have a predecessor on the node.
    pub name: SmolStr,
    /// What the pod needs.
    pub requests: Resources,
    /// Its priority, if the node has only just opened and was to keep room for it. The pods that
    /// took that room, and matter no more, then go at once and outside the budgets.
    pub lost_race: Option<i32>,
}

impl ShutOut {
    /// The pod once it has its room.
    pub fn into_resident(self) -> Resident {
        let shape = PodShape { requests: self.requests, ..PodShape::default() };
        let pod = Pod { shape: shape.into(), ..Pod::default() };
        Resident { pod, role: Role::Daemon, is_terminating: false, mobility: None }
    }
}

/// What is done for the [`ShutOut`] pods of one node.
#[derive(Clone, Debug)]
pub struct Clearing {
    /// Its position in the snapshot.
    pub node: usize,
    /// The pods that need a place elsewhere first, each with its position among the residents.
    pub displaced: Vec<(usize, PodGroup)>,
    /// How far it has come.
    pub progress: Progress,
}

/// How far a [`Clearing`] has come.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Progress {
    /// The residents at these positions are to be evicted now.
    #[error("pods are leaving for it")]
    Due(Vec<usize>),
    /// Enough are on their way out.
    #[error("the pods that were in its way are leaving")]
    Freed,
    /// A node has yet to start.
    #[error("the pods in its way wait for a new node")]
    AwaitsRoom,
    /// The budgets are in use, or a workload has no other ready pod.
    #[error("the pods in its way wait for their turn")]
    AwaitsTurn,
    /// Nothing is done.
    #[error("no pod is moved, as {0}")]
    Held(Verdict),
    /// Nothing is done, for the sake of this pod.
    #[error("no pod is moved, as {0} is the only ready one of its workload")]
    LastReady(SmolStr),
    /// Nothing can be done.
    #[error("moving every pod of a Deployment or StatefulSet would not be enough")]
    Hopeless,
}

impl Clearing {
    /// One for each node of a pool that has shut-out pods. It needs the pods' mobility.
    pub fn of_all(snapshot: &Snapshot, now: Timestamp) -> Vec<Self> {
        plan(snapshot, now).0
    }
}

/// Also returns where the displaced pods go.
pub(super) fn plan(snapshot: &Snapshot, now: Timestamp) -> (Vec<Clearing>, Option<Trial>) {
    let policy = DisruptionPolicy::default();
    let fleet = Fleet::new(snapshot, &policy, now);
    let needy =
        fleet.settled().filter(|(_, it, ..)| it.phase == Phase::Running && !it.shut_out.is_empty());
    let replicas = Replicas::count(&fleet);
    let choose = |node, pinned: &_| choose(&fleet, &replicas, node, pinned);
    let mut clearings: Vec<_> = needy.map(|(node, ..)| choose(node, &BTreeSet::new())).collect();
    let (mut pinned, mut trials) = (BTreeSet::new(), 0);
    let trial = loop {
        let Some(trial) = try_out(snapshot, &clearings) else { return (clearings, None) };
        let stranded = trial.stranded(&fleet);
        if stranded.is_empty() {
            break trial;
        }
        pinned.extend(
            trial.plan.unplaced.iter().flat_map(|it| trial.origins(std::slice::from_ref(&it.pods))),
        );
        trials += 1;
        for (node, verdict) in stranded {
            let next = Some(choose(node, &pinned));
            let next = next.filter(|it| trials < MOST_TRIALS && !it.displaced.is_empty());
            let held = Clearing { node, displaced: Vec::new(), progress: Progress::Held(verdict) };
            if let Ok(position) = clearings.binary_search_by_key(&node, |it| it.node) {
                clearings[position] = next.unwrap_or(held);
            }
        }
    };
    take_turns(&fleet, &mut clearings, &trial);
    (clearings, Some(trial))
}

/// The pods to move off `node`, of which none is `pinned`.
fn choose(
    fleet: &Fleet,
    replicas: &Replicas,
    position: usize,
    pinned: &BTreeSet<(usize, usize)>,
) -> Clearing {
    let node = fleet.node(position);
    let only = |progress| Clearing { node: position, displaced: Vec::new(), progress };
    let lost_race = node.shut_out.iter().filter_map(|it| it.lost_race).min();
    let wanted: Vec<_> =
        node.shut_out.iter().filter(|it| it.lost_race.is_some() == lost_race.is_some()).collect();
    // Room is not kept for one that would wait for ever.
    let is_last = |pod: &Mobility| {
        pod.is_ready
            && pod.workload.is_some_and(|it| replicas.ready(it) <= 1)
            && pod.unready_replica.is_some_and(|at| fleet.since(at) >= fleet.policy.patience / 4)
    };
    let may_go = |index: usize, pod: &Mobility| {
        let is_free = match lost_race {
            Some(priority) => {
                pod.priority <= priority && matches!(pod.blocker, None | Some(Blocker::Rollout(_)))
            }
            None => pod.blocker.is_none(),
        };
        // Any other pod would be lost, or its work would.
        is_free && pod.workload.is_some() && !is_last(pod) && !pinned.contains(&(position, index))
    };
    let Some(pods) = fewest_for(node, &wanted, may_go) else {
        let if_free =
            fewest_for(node, &wanted, |_, pod| pod.workload.is_some()).unwrap_or_default();
        let mut in_the_way = if_free.iter().filter_map(|&it| node.residents[it].mobility.as_ref());
        let why = in_the_way.find_map(|pod| match &pod.blocker {
            Some(blocker) => Some(Progress::Held(Verdict::Blocked(blocker.clone()))),
            None => is_last(pod).then(|| Progress::LastReady(pod.name.clone())),
        });
        return only(why.unwrap_or(Progress::Hopeless));
    };
    let pool = fleet.pool_of(position).unwrap_or_default();
    if pods.is_empty() {
        only(Progress::Freed)
    } else if node.blocker == Some(Blocker::Node) {
        only(Progress::Held(Verdict::Blocked(Blocker::Node)))
    } else if fleet.snapshot.pools[pool].is_paused
        || (lost_race.is_none() && fleet.room(pool, Drifted) == 0)
    {
        only(Progress::Held(fleet.without_budget(position)))
    } else if lost_race.is_some() {
        only(Progress::Due(pods))
    } else {
        let displaced = tenants(node).filter(|(index, ..)| pods.contains(index));
        let displaced = displaced
            .map(|(index, pod, mobility)| (index, group(fleet.snapshot, node, pod, mobility)));
        Clearing { node: position, displaced: displaced.collect(), progress: Progress::AwaitsRoom }
    }
}

/// The fewest residents that make room for as many of `wanted` as can have it. `None` if that
/// leaves out one of them, and nothing is to be done for the others.
fn fewest_for(
    node: &Node,
    wanted: &[&ShutOut],
    may_go: impl Fn(usize, &Mobility) -> bool,
) -> Option<Vec<usize>> {
    let mut movable: Vec<_> = tenants(node).filter(|(index, _, it)| may_go(*index, it)).collect();
    // Of equals the cheapest go, and the same ones at each look.
    movable.sort_by(|a, b| {
        (b.2.cost, &b.2.name)
            .partial_cmp(&(a.2.cost, &a.2.name))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let requests: Vec<_> = movable.iter().map(|(_, it, _)| &it.pod.shape.requests).collect();
    let mut load = Resources::default();
    for resident in node.residents.iter().filter(|it| !it.is_on_its_way_out()) {
        load.add(&resident.pod.shape.requests);
    }
    let (mut chosen, mut is_whole) = (Vec::new(), true);
    for daemon in wanted {
        let mut with_it = load.clone();
        with_it.add(&daemon.requests);
        match fewest::covering(&with_it.minus(&node.allocatable), &requests) {
            Some(pods) => (chosen, load) = (pods, with_it),
            None => is_whole = false,
        }
    }
    (is_whole || !chosen.is_empty()).then(|| chosen.into_iter().map(|it| movable[it].0).collect())
}

/// Plans all displaced pods together, so that what is bought for them is well packed.
fn try_out(snapshot: &Snapshot, clearings: &[Clearing]) -> Option<Trial> {
    clearings.iter().find(|it| !it.displaced.is_empty())?;
    let (mut ground, mut origins) = (snapshot.clone(), vec![None; snapshot.pending.len()]);
    for Clearing { node, displaced, .. } in clearings.iter().filter(|it| !it.displaced.is_empty()) {
        for (index, group) in displaced.iter().rev() {
            ground.nodes[*node].residents.remove(*index);
            ground.pending.push(group.clone());
            origins.push(Some((*node, *index)));
        }
        ground.nodes[*node].hold_for_clearing();
    }
    Some(Trial::new(for_pods(&ground), origins))
}

/// Lets the nodes begin whose pods all have room, as far as the budgets allow.
fn take_turns(fleet: &Fleet, clearings: &mut [Clearing], trial: &Trial) {
    let (targets, mut replicas) = (trial.targets(), Replicas::count(fleet));
    let mut begun = vec![0; fleet.snapshot.pools.len()];
    for Clearing { node: position, displaced, progress } in clearings {
        let (node, pool) = (fleet.node(*position), fleet.pool_of(*position).unwrap_or_default());
        let has_room = |(index, _): &(usize, _)| {
            targets
                .get(&(*position, *index))
                .is_some_and(|&it| fleet.node(it).phase == Phase::Running)
        };
        if displaced.is_empty() || !displaced.iter().all(has_room) {
            continue;
        }
        *progress = Progress::AwaitsTurn;
        if node.is_clearing || begun[pool] < fleet.allowance(pool, Drifted) {
            let mut due: Vec<_> = displaced.iter().map(|(index, _)| *index).collect();
            due.retain(|&it| {
                node.residents[it].mobility.as_ref().is_some_and(|it| replicas.give_up(it))
            });
            if !due.is_empty() {
                begun[pool] += usize::from(!node.is_clearing);
                *progress = Progress::Due(due);
            }
        }
    }
}

impl Node {
    /// Keeps pods and moves away from it while its displaced pods count as pending.
    pub fn hold_for_clearing(&mut self) {
        self.allocatable = Resources::default();
        self.blocker = self.blocker.take().into_iter().chain([Blocker::Clearing]).min();
    }
}
