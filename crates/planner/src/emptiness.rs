//! Decides which empty nodes may go now.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::{Node, Phase, Pool, Snapshot, budget, provision};

/// When an empty node is worth removing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemovalPolicy {
    /// The least time for which it must be empty, even with a `consolidateAfter` of zero. The pods
    /// of a rollout are often replaced within that.
    pub grace: Duration,
    /// If set, a node is kept until the period of this length that is already paid nearly ends.
    pub billing_period: Option<Duration>,
    /// How long before the end of a paid period the removal starts.
    pub billing_margin: Duration,
}

/// A started node of one of our pools that has no workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EmptyNode {
    /// Its position in [`Snapshot::nodes`].
    pub node: usize,
    /// What to do with it.
    pub verdict: Verdict,
}

/// What to do with an empty node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Remove it now.
    Remove,
    /// It has not been empty for long enough, or its pool never consolidates.
    NotYet,
    /// It or one of its pods is marked `do-not-disrupt`.
    Protected,
    /// A pending pod will fit on it.
    Needed,
    /// Its time is paid for, and a pod may still come.
    PaidFor,
    /// Its pool's disruption budgets allow no more at present.
    OverBudget,
}

/// Judges every empty node at the time `now`.
pub fn empty_nodes(snapshot: &Snapshot, policy: RemovalPolicy, now: Timestamp) -> Vec<EmptyNode> {
    let pools: HashMap<_, _> = snapshot.pools.iter().map(|pool| (&pool.name, pool)).collect();
    let empty: Vec<(usize, &Node, &Pool)> = (snapshot.nodes.iter().enumerate())
        .filter(|(_, node)| {
            matches!(node.phase, Phase::Running | Phase::NotReady) && !node.has_workload()
        })
        .filter_map(|(index, node)| Some((index, node, *pools.get(node.pool.as_ref()?)?)))
        .collect();

    let plan = std::cell::LazyCell::new(|| provision(snapshot));
    let needed =
        std::cell::LazyCell::new(|| plan.fits.iter().map(|fit| fit.node).collect::<HashSet<_>>());
    let mut wanted = HashMap::new();
    let mut place_is_wanted = |pool: &Pool| {
        let is_wanted =
            || plan.unplaced.iter().any(|pods| pods.reason.needs_a_place_in(&pool.name));
        *wanted.entry(pool.name.clone()).or_insert_with(is_wanted)
    };
    let mut allowances = HashMap::new();

    let judge = |(index, node, pool): (usize, &Node, &Pool)| {
        let quiet_for = elapsed(node.quiet_since, now);
        let verdict =
            if pool.consolidate_after.is_none_or(|wait| quiet_for < wait.max(policy.grace)) {
                Verdict::NotYet
            } else if node.protected {
                Verdict::Protected
            } else if needed.contains(&index) {
                Verdict::Needed
            } else if policy.has_paid_time_left(node, now) && !place_is_wanted(pool) {
                Verdict::PaidFor
            } else {
                let allowance = (allowances.entry(pool.name.clone()))
                    .or_insert_with(|| budget::allowance(pool, &snapshot.nodes, now));
                let verdict = if *allowance > 0 { Verdict::Remove } else { Verdict::OverBudget };
                *allowance = allowance.saturating_sub(1);
                verdict
            };
        EmptyNode { node: index, verdict }
    };
    empty.into_iter().map(judge).collect()
}

impl RemovalPolicy {
    fn has_paid_time_left(self, node: &Node, now: Timestamp) -> bool {
        let period = self.billing_period.unwrap_or_default().as_secs();
        let used = elapsed(node.billed_since, now).as_secs().checked_rem(period);
        used.is_some_and(|used| period - used > self.billing_margin.as_secs())
    }
}

fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}
