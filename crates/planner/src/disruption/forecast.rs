//! Lets the planner and the disruptor run to their end, on a cluster where every step succeeds at once.

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::Price;
use jiff::Timestamp;
use karpenter_types::names::taint::DISRUPTED;
use scheduling_requirements::Resources;

use super::fleet::Fleet;
use super::pods::tenants;
use super::trial::{Trial, group};
use super::{
    Clearing, DisruptionPolicy, Disruptor, Mobility, ShutOut, Standing, buffers, clearing,
    static_pools,
};
use crate::{
    Budget, Node, Phase, Placement, Plan, PodGroup, Resident, Role, Shortfall, Snapshot, Unplaced,
    provision,
};

/// A round takes time in proportion to the pods, so their product is bounded.
const WORK: usize = 1_000_000;
const ROUNDS: [usize; 2] = [20, 200];

/// What a cluster comes to if nothing else changes.
///
/// Waiting is left out: paid hours, `consolidateAfter`, and budgets that ever allow anything.
#[derive(Clone, Debug)]
pub struct Forecast {
    /// The nodes of the snapshot at their positions, as they end up, and then those that are bought
    /// and stay. One that has gone is in the phase [`Phase::Abandoned`].
    pub nodes: Vec<Node>,
    /// For each node of the snapshot, why it goes or stays.
    pub standings: Vec<Standing>,
    /// How many nodes are bought at once for pending pods.
    pub launches: usize,
    /// The pods that were pending, and then those of the nodes that static pools give up.
    pub pending: Vec<PodGroup>,
    /// Those of them that stay so.
    pub unplaced: Vec<Unplaced>,
    /// The same for the pods of the snapshot's buffers.
    pub unbuffered: Vec<Unplaced>,
    /// The static pools that stay below their number.
    pub shortfalls: Vec<Shortfall>,
    /// What is done for the DaemonSets that nodes have no room for.
    pub clearings: Vec<Clearing>,
    /// False if it was cut short, so that further moves may follow.
    pub is_complete: bool,
}

impl Forecast {
    /// `snapshot` needs the [`mobility`](Resident::mobility) of its pods.
    pub fn new(snapshot: &Snapshot, now: Timestamp) -> Self {
        let (mut state, first_new) = (without_waiting(snapshot, now), snapshot.nodes.len());
        let mut endings = vec![None; first_new];
        remove_at_once(&mut state, &mut endings, now);
        let plan = provision(&state);
        let pending = std::mem::take(&mut state.pending);
        carry_out(&mut state, &plan, now, |pods| {
            let group = &pending[pods.group];
            let mobility = Mobility {
                name: group.name.clone(),
                volumes: group.volumes.clone(),
                is_ready: true,
                ..Mobility::default()
            };
            let resident = Resident {
                pod: group.pod.clone(),
                role: Role::Workload,
                is_terminating: false,
                mobility: Some(mobility.into()),
            };
            vec![resident; pods.count as usize]
        });
        let bought = (first_new..).zip(plan.launches.iter().map(|launch| &launch.spare));
        for (node, pods) in plan.fits.iter().map(|fit| (fit.node, &fit.spare)).chain(bought) {
            let seats = pods.iter().flat_map(|it| {
                vec![buffers::placeholder(&snapshot.buffers[it.group]); it.count as usize]
            });
            state.nodes[node].residents.extend(seats);
        }
        state.buffers.clear();
        let clearings = clear(&mut state, now);

        let (none, pods) =
            (Duration::ZERO, state.nodes.iter().map(|it| it.residents.len()).sum::<usize>());
        let policy = DisruptionPolicy {
            grace: none,
            interval: none,
            canary: none,
            ..DisruptionPolicy::default()
        };
        let mut rounds = (WORK / pods.max(1)).clamp(ROUNDS[0], ROUNDS[1]);
        let last = loop {
            let (mut decision, trial) = Disruptor::new(policy, now).decide(&state, now);
            if decision.close.is_empty() || rounds == 0 {
                decision.close.clear();
                break decision;
            }
            if let Some(trial) = trial {
                follow(&mut state, &trial, now);
            }
            for start in &decision.close {
                remove(&mut state.nodes[start.node]);
                endings
                    .get_mut(start.node)
                    .into_iter()
                    .for_each(|it| *it = Some(Standing::Goes(start.reason)));
            }
            rounds -= 1;
        };

        let standings = Standing::after(&last, &state, &policy, now).into_iter().zip(endings);
        let standings = standings.map(|(standing, ending)| ending.unwrap_or(standing)).collect();
        let bought = state.nodes.split_off(first_new);
        state.nodes.extend(bought.into_iter().filter(|node| node.phase != Phase::Abandoned));
        Self {
            nodes: state.nodes,
            standings,
            launches: plan.launches.len(),
            pending,
            unplaced: plan.unplaced,
            unbuffered: plan.unbuffered,
            shortfalls: plan.shortfalls,
            clearings,
            is_complete: rounds > 0,
        }
    }
}

fn without_waiting(snapshot: &Snapshot, now: Timestamp) -> Snapshot {
    let mut state = snapshot.clone();
    for pool in &mut state.pools {
        pool.budgets.retain(Budget::never_allows);
        pool.consolidate_after = pool.consolidate_after.map(|_| Duration::ZERO);
    }
    for node in &mut state.nodes {
        (node.running_since, node.quiet_since) = (now, Timestamp::MIN);
        node.drifted_since = node.drifted_since.map(|since| since.min(now));
        node.replaces.clear();
        node.residents.retain(|resident| !resident.is_on_its_way_out());
        let unready =
            node.residents.iter_mut().flat_map(|it| &mut it.mobility).filter(|it| !it.is_ready);
        unready.for_each(|mobility| Arc::make_mut(mobility).is_ready = true);
        node.shut_out.iter_mut().for_each(|it| it.lost_race = None);
        if node.phase.is_leaving() {
            remove(node);
        } else if node.phase == Phase::Moving {
            node.taints.retain(|taint| taint.key != DISRUPTED);
            node.phase = Phase::Running;
        }
    }
    state
}

/// Takes out the nodes that static pools have too many of. Their pods become pending.
fn remove_at_once(state: &mut Snapshot, endings: &mut [Option<Standing>], now: Timestamp) {
    for position in static_pools::surplus(&Fleet::new(state, &DisruptionPolicy::default(), now)) {
        let node = &state.nodes[position];
        let groups: Vec<_> =
            tenants(node).map(|(_, pod, mobility)| group(state, node, pod, mobility)).collect();
        state.pending.extend(groups);
        remove(&mut state.nodes[position]);
        endings[position] = Some(Standing::Surplus);
    }
}

/// Moves the pods that are in the way of DaemonSets.
fn clear(state: &mut Snapshot, now: Timestamp) -> Vec<Clearing> {
    let (clearings, trial) = clearing::plan(state, now);
    if let Some(trial) = trial {
        follow(state, &trial, now);
    }
    for Clearing { node, displaced, .. } in clearings.iter().filter(|it| !it.displaced.is_empty()) {
        let node = &mut state.nodes[*node];
        for (index, _) in displaced.iter().rev() {
            node.residents.remove(*index);
        }
        node.residents.extend(node.shut_out.drain(..).map(ShutOut::into_resident));
    }
    clearings
}

/// Puts a copy of each pod of `trial` where that has it.
fn follow(state: &mut Snapshot, trial: &Trial, now: Timestamp) {
    let before = state.nodes.clone();
    carry_out(state, &trial.plan, now, |pods| {
        trial.origins(&[*pods]).map(|(node, index)| before[node].residents[index].clone()).collect()
    });
}

fn remove(node: &mut Node) {
    (node.phase, node.residents, node.allocatable) =
        (Phase::Abandoned, Vec::new(), Resources::default());
    (node.drifted_since, node.price) = (None, None);
}

/// Buys the launches of `plan`, lets every node finish starting, and puts the pods where they belong.
fn carry_out(
    state: &mut Snapshot,
    plan: &Plan,
    now: Timestamp,
    residents: impl Fn(&Placement) -> Vec<Resident>,
) {
    let first = state.nodes.len();
    for (launch, number) in plan.launches.iter().zip(first..) {
        state.nodes.push(Node {
            price: Some(Price::Known(launch.offering.price)),
            volume_limits: state.vocabulary.volume_limits.clone(),
            running_since: now,
            billed_since: now,
            ..launch.node(&state.pools[launch.pool], format!("(new {number})").into())
        });
    }
    let bought = (first..).zip(plan.launches.iter().map(|launch| &launch.pods));
    for (position, pods) in plan.fits.iter().map(|fit| (fit.node, &fit.pods)).chain(bought) {
        let node = &mut state.nodes[position];
        for resident in pods.iter().flat_map(&residents) {
            for (driver, count) in resident.mobility.iter().flat_map(|it| &it.volumes.counts) {
                *node.volumes.entry(driver.clone()).or_default() += count;
            }
            node.residents.push(resident);
        }
    }
    for node in &mut state.nodes {
        node.reservations.clear();
        if node.phase.is_coming() {
            node.phase = Phase::Running;
        }
    }
}
