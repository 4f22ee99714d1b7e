//! Removes the nodes that run nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use karpenter_types::DisruptionReason::Empty;

use super::fleet::Fleet;
use super::step::Step;
use super::timing::Effort;
use super::{Round, Verdict, pods};
use crate::{Pool, Rejection};

/// The empty nodes that will be removed unless a pod comes.
pub(super) fn going(fleet: &Fleet) -> BTreeSet<usize> {
    let going = fleet.settled().filter(|(_, node, position, pool)| {
        pods::is_empty(node)
            && node.blocker.is_none()
            && pool.consolidate_after.is_some()
            && fleet.ceiling(*position, Empty, 0) > 0
    });
    going.map(|(node, ..)| node).collect()
}

/// The `reserved` nodes stay. `wanted` says why launches for drifted nodes are held back.
pub(super) fn advance(round: &mut Round, reserved: &BTreeSet<usize>, wanted: &[Arc<Rejection>]) {
    let fleet = &round.fleet;
    let idle = fleet.settled().filter(|(position, node, ..)| {
        pods::is_empty(node) && fleet.is_quiet(*position, fleet.policy.grace)
    });
    let (mut urgent, mut paid) = (Vec::new(), Vec::new());
    let mut places = vec![None; fleet.snapshot.pools.len()];
    for (position, node, index, pool) in idle.collect::<Vec<_>>() {
        if let Some(blocker) = &node.blocker {
            round.judge(position, Verdict::Blocked(blocker.clone()));
        } else if !reserved.contains(&position) && !round.is_needed(position) {
            let is_wanted =
                places[index].get_or_insert_with(|| place_is_wanted(round, pool, wanted));
            if *is_wanted { &mut urgent } else { &mut paid }.push(position);
        }
    }

    let queue = round.fleet.queue(&paid, Effort::Removal);
    for (node, until) in queue.waiting {
        round.judge(node, Verdict::PaidFor(until));
    }
    if round.fleet.policy.tariff.is_some() {
        round.decision.avoid.extend(paid);
    }
    urgent.extend(queue.due);
    let nodes = round.within_budgets(&urgent, Empty);
    for node in urgent.into_iter().filter(|node| !nodes.contains(node)) {
        round.judge(node, round.fleet.without_budget(node));
    }
    round.start(Step::removing(nodes), Empty, |_| 0.0);
}

/// Whether a launch waits for a place under a limit that a node of `pool` takes.
fn place_is_wanted(round: &Round, pool: &Pool, wanted: &[Arc<Rejection>]) -> bool {
    let pending = round.base().0.unplaced.iter().map(|pods| &pods.reason);
    pending.chain(wanted).any(|reason| reason.needs_a_place_in(&pool.name))
}
