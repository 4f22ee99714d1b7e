//! Takes nodes out of static pools: those that are too many, and drifted ones, one for one.

use std::sync::Arc;

use scheduling_requirements::keys;

use super::fleet::Fleet;
use super::step::{Step, replacements};
use super::trial::Ground;
use super::{Blocker, Round, Verdict, pods};
use crate::provision::static_pools::{members, order};
use crate::{Launch, Node, Phase, Replacement, Shortfall};

/// The nodes beyond the `replicas` of their pools. Neither budgets nor protections keep one.
pub(super) fn surplus(fleet: &Fleet) -> Vec<usize> {
    let mut surplus = Vec::new();
    for (index, pool) in fleet.snapshot.pools.iter().enumerate().filter(|(_, it)| !it.is_paused) {
        let Some(replicas) = pool.replicas else { continue };
        let mut members = members(fleet.snapshot, index);
        let rank = |&position: &usize| {
            let node = fleet.node(position);
            let is_protected = matches!(node.blocker, Some(Blocker::Node | Blocker::Pod(_)));
            let worth =
                (node.price.is_some(), !node.phase.is_coming(), node.phase == Phase::Running);
            (
                is_protected,
                worth,
                node.has_workload(),
                node.drifted_since.is_none(),
                harm(fleet, node),
            )
        };
        members.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal));
        surplus.extend(&members[..members.len().saturating_sub(replicas as usize)]);
    }
    surplus
}

/// Pods that would soon be evicted anyway count for less.
fn harm(fleet: &Fleet, node: &Node) -> f64 {
    let seconds = |from, to: jiff::Timestamp| to.duration_since(from).as_secs_f64().max(1.0);
    let left = node
        .expires_at
        .map_or(1.0, |end| seconds(fleet.now, end) / seconds(node.billed_since, end));
    pods::disruption_cost(node) * left
}

/// The step that replaces up to `allowed` of the drifted `nodes` of `pool`, the first ones first.
pub(super) fn next_step(
    round: &mut Round,
    pool: usize,
    nodes: &[usize],
    allowed: usize,
) -> Option<Step> {
    let ground = round.ground();
    let first = Some(&nodes[..allowed.min(nodes.len())]).filter(|it| it.len() > 1);
    first.into_iter().chain(nodes.chunks(1).take(super::drift::MOST_SINGLES)).find_map(|nodes| {
        let step = step(&round.fleet, ground.clone(), pool, nodes);
        step.map_err(|verdicts| round.decision.verdicts.extend(verdicts)).ok()
    })
}

fn step(
    fleet: &Fleet,
    mut ground: Ground,
    pool: usize,
    nodes: &[usize],
) -> Result<Step, Vec<(usize, Verdict)>> {
    // A move that was called off may have left one.
    let has_successor = |node: &Node| {
        let mut all = fleet.snapshot.nodes.iter();
        all.any(|it| {
            it.pool == node.pool && it.replaces.contains(&node.name) && !it.phase.is_leaving()
        })
    };
    let mut lacking: Vec<_> =
        nodes.iter().copied().filter(|&it| !has_successor(fleet.node(it))).collect();
    // They pair with the successors that get pods, which a plan lists first.
    lacking.sort_by_key(|&it| !fleet.node(it).has_workload());
    let mut successors: Vec<Launch> = Vec::new();
    for &node in &lacking {
        // Its volumes cannot follow to another place.
        let region = fleet.node(node).labels.get(keys::REGION);
        let (bought, why) = order(&ground.snapshot, &successors, pool, 1, region);
        if let Some(why) = why {
            return Err(vec![(
                node,
                Verdict::NoSuccessor(Arc::new(Shortfall { pool, missing: 1, why })),
            )]);
        }
        successors.extend(bought);
    }
    ground.vacate(nodes, Phase::Draining);
    let (mut trial, unused) = ground.plan_with(&successors);
    if !trial.plan.unplaced.is_empty() {
        return Err(trial.stranded(fleet));
    }
    trial.plan.launches.extend(unused);
    let (mut own, others): (Vec<_>, Vec<_>) =
        trial.plan.launches.iter().cloned().partition(|it| it.pool == pool);
    let mut all = replacements(nodes, &trial, others.into_iter());
    all.extend(lacking.iter().zip(&successors).filter_map(|(&node, successor)| {
        let launch = own.remove(own.iter().position(|it| it.offering == successor.offering)?);
        Some(Replacement { launch: Launch { pods: Vec::new(), ..launch }, replaces: vec![node] })
    }));
    Ok(Step { nodes: nodes.to_vec(), replacements: all, trial: Some(trial), unbought: Vec::new() })
}
