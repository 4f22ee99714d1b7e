//! Replaces drifted nodes: one first, and the rest once an up-to-date node has proved itself.

use std::sync::Arc;
use std::time::Duration;

use karpenter_types::DisruptionReason::Drifted;

use super::fleet::Fleet;
use super::operation::Operation;
use super::step::{Step, Target};
use super::throttle::Throttle;
use super::trial::Ground;
use super::{Halt, Round, Verdict, pods, static_pools};
use crate::{Node, Phase, Plan, Rejection};

/// How many drifted nodes are planned together, so that their successors are packed well.
const LOOKAHEAD: usize = 200;
/// How often a plan is made again without the nodes whose pods have no place.
const MOST_TRIALS: usize = 4;

/// How many nodes are tried alone when no step can be taken for the first ones.
pub(super) const MOST_SINGLES: usize = 16;

#[derive(Clone, PartialEq)]
enum Stage {
    /// No up-to-date node has shown that it works, so one node goes.
    Canary,
    /// One is being tried.
    Waiting,
    /// The budgets set the pace.
    Rolling,
    Halted(Halt),
}

pub(super) struct Rollouts {
    /// Each pool with drifted nodes, and those of them that no move has: the empty ones first, and
    /// then the longest drifted.
    pools: Vec<(usize, Stage, Vec<usize>)>,
    /// The drifted nodes of the pools whose rollout can go on.
    pub outgoing: Vec<usize>,
    /// The up-to-date nodes beside drifted ones on which most pods are not ready.
    pub suspect: Vec<usize>,
}

impl Rollouts {
    pub(super) fn new(round: &mut Round, operations: &[Operation], throttle: Throttle) -> Self {
        let (fleet, mut rollouts) =
            (&round.fleet, Self { pools: Vec::new(), outgoing: Vec::new(), suspect: Vec::new() });
        let mut members = vec![Vec::new(); fleet.snapshot.pools.len()];
        // Past a deadline its pods are deleted, so it is a canary that has yet to be tried.
        let mut is_draining = vec![false; members.len()];
        for (position, node) in fleet.snapshot.nodes.iter().enumerate() {
            let Some(pool) = fleet.pool_of(position) else { continue };
            is_draining[pool] |= node.phase == Phase::Draining
                && node.disrupted_for == Some(Drifted)
                && node.has_workload();
            members[pool].extend((!node.phase.is_leaving()).then_some(node));
        }
        for (pool, members) in members.iter().enumerate() {
            if members.iter().all(|node| node.drifted_since.is_none()) {
                continue;
            }
            let is_moving = operations.iter().any(|it| it.replaces_drifted_in(fleet, pool))
                || is_draining[pool];
            let is_suspect =
                |node: &&&Node| node.drifted_since.is_none() && pods::do_well(node) == Some(false);
            rollouts
                .suspect
                .extend(members.iter().filter(is_suspect).filter_map(|it| fleet.find(&it.name)));
            let (history, name) = (&round.history, &fleet.snapshot.pools[pool].name);
            let stage = match history
                .halt_of(fleet, name)
                .map_or_else(|| stage(fleet, members), Stage::Halted)
            {
                Stage::Rolling if !history.drift_has_failed(name) => Stage::Rolling,
                Stage::Rolling | Stage::Canary if is_moving => Stage::Waiting,
                Stage::Rolling => Stage::Canary,
                other => other,
            };
            let own = fleet.settled().filter(|it| it.2 == pool && it.1.drifted_since.is_some());
            let mut nodes: Vec<_> = own.map(|(position, ..)| position).collect();
            nodes
                .sort_by_key(|&it| (!pods::is_empty(fleet.node(it)), fleet.node(it).drifted_since));

            let halt = if let Stage::Halted(halt) = &stage { Some(halt.clone()) } else { None };
            let can_go_on = halt.is_none()
                && throttle.has_begun(fleet.now)
                && fleet.snapshot.pools[pool].unusable.is_none();
            if can_go_on && fleet.ceiling(pool, Drifted, 0) > 0 {
                rollouts.outgoing.extend(&nodes);
            }
            round.decision.rollouts.push((pool, halt));
            rollouts.pools.extend(can_go_on.then_some((pool, stage, nodes)));
        }
        rollouts
    }

    /// Returns why the launches are held back that found no place.
    pub(super) fn advance(
        &self,
        round: &mut Round,
        throttle: &mut Throttle,
    ) -> Vec<Arc<Rejection>> {
        let mut queues = Vec::new();
        for (pool, stage, nodes) in self.pools.iter().filter(|it| it.1 != Stage::Waiting) {
            let mut nodes = nodes.clone();
            nodes.retain(|&node| may_go(round, node));
            // Even an empty node is worth keeping while no other can be had.
            let has_pods = |&node: &usize| !pods::is_empty(round.fleet.node(node));
            if *stage == Stage::Canary && nodes.iter().any(has_pods) {
                nodes.retain(has_pods);
                // Only pods that work now, and can be taken back, tell whether the new node does.
                nodes.sort_by_key(|&it| {
                    let node = round.fleet.node(it);
                    (node.blocker.is_some(), pods::do_well(node) != Some(true))
                });
            }
            let most = if *stage == Stage::Canary { 1 } else { usize::MAX };
            match round.fleet.allowance(*pool, Drifted).min(most) {
                0 => nodes.into_iter().for_each(|node| round.judge(node, Verdict::OverBudget)),
                _ if nodes.is_empty() => {}
                allowed => queues.push((*pool, nodes, allowed)),
            }
        }
        let all: Vec<_> = queues.iter().flat_map(|(_, nodes, _)| nodes).copied().collect();
        if all.is_empty() || round.has_planned() || !throttle.admits(round, &all) {
            return Vec::new();
        }

        let (judged, running) = (round.decision.verdicts.len(), round.started.len());
        for (pool, nodes, allowed) in queues {
            let step = if round.fleet.snapshot.pools[pool].replicas.is_some() {
                static_pools::next_step(round, pool, &nodes, allowed)
            } else {
                next_step(round, nodes, allowed)
            };
            // One pool at a time: a second plan would count on the room that the first has taken.
            if let Some(step) = step {
                round.start(step, Drifted, |_| 0.0);
                break;
            }
        }
        if round.started.len() == running {
            throttle.rest(round, Duration::ZERO, None);
        }
        let reasons = round.decision.verdicts[judged..].iter().filter_map(|(_, verdict)| {
            if let Verdict::NoPlace(_, reason) = verdict { Some(Arc::clone(reason)) } else { None }
        });
        reasons.collect()
    }
}

/// Judges by the nodes that have started since the last of `members` drifted.
fn stage(fleet: &Fleet, members: &[&Node]) -> Stage {
    let last = members.iter().filter_map(|node| node.drifted_since).max();
    let (mut healthy, mut sick, mut is_trying) = (0, Vec::new(), false);
    for node in members.iter().filter(|node| node.drifted_since.is_none()) {
        match (node.phase, pods::do_well(node)) {
            (Phase::Starting, _) => is_trying = true,
            _ if Some(node.running_since) < last => {}
            (Phase::NotReady, _) => sick.push(&node.name),
            (Phase::Stalled, _) | (_, None) => {}
            (_, Some(true)) if fleet.since(node.running_since) >= fleet.policy.canary => {
                healthy += 1;
            }
            (_, Some(false)) if fleet.since(node.running_since) >= fleet.policy.patience / 2 => {
                sick.push(&node.name);
            }
            (_, Some(_)) => is_trying = true,
        }
    }
    match sick.first() {
        Some(&name) if sick.len() > healthy => Stage::Halted(Halt::CanaryUnhealthy(name.clone())),
        _ if healthy > 0 => Stage::Rolling,
        _ if is_trying => Stage::Waiting,
        _ => Stage::Canary,
    }
}

fn may_go(round: &mut Round, position: usize) -> bool {
    let node = round.fleet.node(position);
    let blocker = node.blocker.clone().filter(|it| it.stops_drift(node.has_deadline));
    let pause = || round.history.pause_of(&round.fleet, position, Drifted).map(Verdict::Paused);
    match blocker.map(Verdict::Blocked).or_else(pause) {
        Some(verdict) => {
            round.judge(position, verdict);
            false
        }
        None => {
            pods::are_known(node)
                && !round.fleet.is_moving[position]
                && !round.is_needed(position)
                && !round.decision.shed.contains(&position)
        }
    }
}

fn next_step(round: &mut Round, mut nodes: Vec<usize>, allowed: usize) -> Option<Step> {
    let ground = round.ground();
    let mut spare = nodes.split_off(nodes.len().min(LOOKAHEAD)).into_iter();
    for _ in 0..MOST_TRIALS {
        let trial = ground.without(&nodes, Phase::Abandoned);
        let stranded = trial.stranded(&round.fleet);
        if stranded.is_empty() {
            let target = Target { retired: nodes, plan: trial.plan };
            return first_of(round, &ground, &target, allowed);
        }
        nodes.retain(|node| stranded.iter().all(|(other, _)| other != node));
        nodes.extend(spare.by_ref().take(stranded.len()));
        round.decision.verdicts.extend(stranded);
    }
    first_of(round, &ground, &Target { retired: nodes, plan: Plan::default() }, allowed)
}

/// Old and new nodes run side by side, so a quota may allow fewer at once than the budgets do, or
/// only a smaller one than the first.
fn first_of(round: &mut Round, ground: &Ground, target: &Target, allowed: usize) -> Option<Step> {
    let lengths = std::iter::successors(Some(allowed.min(target.retired.len())), |it| Some(it / 2));
    let firsts = lengths.take_while(|length| *length > 1).map(|length| &target.retired[..length]);
    for nodes in firsts.chain(target.retired.chunks(1).take(MOST_SINGLES)) {
        match target
            .step(ground, nodes, 0.0, f64::INFINITY)
            .map_or_else(|| Step::alone(ground, nodes, &[]), Ok)
        {
            Ok(step) => return Some(step),
            Err(trial) if nodes.len() == 1 => {
                round.decision.verdicts.extend(trial.stranded(&round.fleet));
            }
            Err(_) => {}
        }
    }
    None
}
