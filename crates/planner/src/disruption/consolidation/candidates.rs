//! The nodes that may be moved for price. Money is in units an hour.

use std::time::Duration;

use cloud_provider::Price;
use karpenter_types::ConsolidationPolicy;
use karpenter_types::DisruptionReason::Underutilized;
use scheduling_requirements::{SmolStr, keys};

use crate::Phase;
use crate::disruption::timing::Effort;
use crate::disruption::{Blocker, Round, Verdict, pods};

/// Evicting every pod of a pool must save at least this part of its price, and fewer pods their
/// share of that. The second is for the policy `Balanced`.
const LEAST_SAVING: f64 = 0.05;
const LEAST_BALANCED_SAVING: f64 = 0.5;

/// A node that may be moved for price.
pub(super) struct Candidate {
    pub node: usize,
    /// Its pool and instance type.
    pub kind: (usize, Option<SmolStr>),
    /// What going on with it would cost, beside a new node.
    pub price: f64,
    /// The least that evicting its pods must save.
    pub toll: f64,
    /// Whether its price is sure enough to buy something else in its place.
    pub is_replaceable: bool,
    /// Whether its paid time is about to end.
    pub is_due: bool,
    /// Whether it could start to go now.
    pub is_free: bool,
}

/// A node that `is_chosen` already stays a candidate through what is only passing.
pub(super) fn of(round: &mut Round, is_chosen: impl Fn(&SmolStr) -> bool) -> Vec<Candidate> {
    let fleet = &round.fleet;
    let mut totals = vec![(0.0, 0.0); fleet.snapshot.pools.len()];
    for (position, node) in fleet.snapshot.nodes.iter().enumerate() {
        // A node that is being replaced would count twice.
        let stays = !fleet.is_moving[position] && !node.phase.is_leaving();
        if let Some((pool, price)) = fleet.pool_of(position).zip(node.price.filter(|_| stays)) {
            totals[pool].0 += price.amount().as_f64();
            totals[pool].1 += pods::disruption_cost(node);
        }
    }
    let (mut candidates, mut verdicts) = (Vec::new(), Vec::new());
    for (position, node, index, pool) in fleet.settled() {
        let least = match pool.consolidation {
            ConsolidationPolicy::WhenEmpty => continue,
            ConsolidationPolicy::WhenEmptyOrUnderutilized => LEAST_SAVING,
            ConsolidationPolicy::Balanced => LEAST_BALANCED_SAVING,
        };
        let is_open = node.phase == Phase::Running
            && pool.consolidate_after.is_some()
            && pool.unusable.is_none()
            && !round.unwanted.contains(&position)
            && !pods::is_empty(node)
            && pods::are_known(node);
        let Some(listed) = node.price.filter(|_| is_open) else { continue };
        let is_chosen = is_chosen(&node.name);
        // A pod that strays from one move onto the next node to go must not hold that up.
        let grace = if is_chosen { Duration::ZERO } else { fleet.policy.grace };
        let is_quiet = fleet.is_quiet(position, grace) && !round.is_needed(position);
        if !is_quiet && !is_chosen {
            continue;
        }
        let price = fleet.effective_price(position);
        let verdict = (node.blocker.clone().map(Verdict::Blocked))
            .or_else(|| (fleet.room(index, Underutilized) == 0).then_some(Verdict::OverBudget))
            .or_else(|| round.history.pause_of(fleet, position, Underutilized).map(Verdict::Paused))
            .or_else(|| (price <= 0.0).then_some(Verdict::NoSaving));
        let is_free = is_quiet && verdict.is_none();
        if let Some(verdict) = verdict {
            let is_passing = matches!(
                verdict,
                Verdict::OverBudget
                    | Verdict::Blocked(Blocker::Budget { .. } | Blocker::Rollout(_))
            );
            verdicts.push((position, verdict));
            if !(is_chosen && is_passing) {
                continue;
            }
        }
        let (pool_price, pool_cost) = totals[index];
        candidates.push(Candidate {
            node: position,
            is_free,
            kind: (index, node.labels.get(keys::INSTANCE_TYPE).cloned()),
            price,
            toll: least * pool_price * pods::disruption_cost(node) / pool_cost,
            is_replaceable: matches!(listed, Price::Known(_)),
            is_due: !fleet.queue(&[position], Effort::Drain).due.is_empty(),
        });
    }
    round.decision.verdicts.extend(verdicts);
    candidates
}
