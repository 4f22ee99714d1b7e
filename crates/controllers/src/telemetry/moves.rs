//! The metrics of voluntary disruption.

use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::ConsolidationPolicy::WhenEmpty;
use karpenter_types::DisruptionReason::{self, Drifted, Empty, Underutilized};
use planner::{Decision, Node, Phase, Pool, Snapshot, Start};

use super::families::{
    CALLED_OFF, CONSOLIDATIONS, DECISIONS, ELIGIBLE, INVALIDATED, POOL_DECISIONS, SEARCHING,
};
use super::number;
use super::pools::PoolReading;
use crate::context::Context;
use crate::objects::after;

/// How one node goes.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub is_replaced: bool,
    reason: DisruptionReason,
    is_alone: bool,
}

impl Move {
    pub(crate) fn of(decision: &Decision, start: &Start) -> Self {
        Self {
            is_replaced: decision.launch.iter().any(|it| it.replaces.contains(&start.node)),
            reason: start.reason,
            is_alone: decision.close.iter().filter(|it| it.reason == start.reason).nth(1).is_none(),
        }
    }

    pub(crate) fn started(self, context: &Context, snapshot: &Snapshot, position: usize) {
        let node = &snapshot.nodes[position];
        context.readings.lock().moves.insert(node.name.clone(), self);
        let labels @ [decision, reason, type_] = self.labels();
        DECISIONS.count(&labels);
        let Some(pool) = pool_of(snapshot, node).map(|it| &snapshot.pools[it]) else { return };
        POOL_DECISIONS.count(&[decision, reason, type_, &pool.name]);
        if self.reason == Underutilized {
            CONSOLIDATIONS.count(&["approved", &pool.name, &format!("{:?}", pool.consolidation)]);
        }
    }

    pub(crate) fn failed_validation(self) {
        let [.., type_] = self.labels();
        INVALIDATED.count(&[type_]);
    }

    /// Of a move that an earlier leader began, only the reason is known.
    pub(crate) fn called_off(context: &Context, node: &Node) {
        let known = context.readings.lock().moves.remove(&node.name);
        CALLED_OFF
            .count(&known.map_or(["", node.disrupted_for.map_or("", name_of), ""], Self::labels));
    }

    fn labels(self) -> [&'static str; 3] {
        let type_ = match self.reason {
            Drifted => "",
            Empty => "empty",
            Underutilized if self.is_alone => "single",
            Underutilized => "multi",
        };
        [if self.is_replaced { "replace" } else { "delete" }, name_of(self.reason), type_]
    }
}

/// The spelling of `reason` in metrics.
pub(crate) fn name_of(reason: DisruptionReason) -> &'static str {
    match reason {
        Underutilized => "underutilized",
        Empty => "empty",
        Drifted => "drifted",
    }
}

/// One search weighs single nodes and sets of them together.
pub(crate) fn searched(took: Duration) {
    SEARCHING.observe(&[name_of(Underutilized), "multi"], took);
}

pub(crate) fn decided(context: &Context, snapshot: &Snapshot, decision: &Decision) {
    let mut pools = vec![PoolReading::default(); snapshot.pools.len()];
    for &(pool, reason, nodes) in &decision.allowances {
        pools[pool].allowed.push((reason, nodes));
    }
    let mut eligible = Vec::new();
    for node in &snapshot.nodes {
        let Some(own) = pool_of(snapshot, node) else { continue };
        pools[own].add(node);
        eligible.extend(eligibility(node, &snapshot.pools[own]));
    }
    for reason in DisruptionReason::ALL {
        ELIGIBLE
            .set(&[name_of(reason)], number(eligible.iter().filter(|it| **it == reason).count()));
    }
    let mut readings = context.readings.lock();
    readings.pools = Some(snapshot.pools.iter().map(|it| it.name.clone()).zip(pools).collect());
    readings.moves.retain(|name, _| snapshot.nodes.iter().any(|node| node.name == *name));
}

fn eligibility(node: &Node, pool: &Pool) -> Option<DisruptionReason> {
    let is_quiet = |wait| after(node.quiet_since, wait) <= Timestamp::now();
    match &node.blocker {
        _ if node.phase != Phase::Running => None,
        Some(blocker) if blocker.stops_drift(node.has_deadline) => None,
        _ if node.drifted_since.is_some() => Some(Drifted),
        None if pool.consolidate_after.is_some_and(is_quiet) => {
            let for_price = (pool.consolidation != WhenEmpty).then_some(Underutilized);
            if node.has_workload() { for_price } else { Some(Empty) }
        }
        _ => None,
    }
}

fn pool_of(snapshot: &Snapshot, node: &Node) -> Option<usize> {
    snapshot.pools.iter().position(|pool| Some(&pool.name) == node.pool.as_ref())
}
