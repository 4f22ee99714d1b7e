//! A snapshot at one time, with what its budgets still allow.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use karpenter_types::DisruptionReason;

use super::{DisruptionPolicy, Verdict};
use crate::budget::Ceiling;
use crate::{Node, Phase, Pool, Snapshot};

pub(super) struct Fleet<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a DisruptionPolicy,
    pub now: Timestamp,
    /// For each node, whether a move has it.
    pub is_moving: Vec<bool>,
    positions: HashMap<&'a str, usize>,
    /// For each node, its pool.
    pools: Vec<Option<usize>>,
    tallies: Vec<Tally>,
}

/// What a pool's budgets count.
struct Tally {
    total: usize,
    moving: usize,
    /// Not Ready, or being drained for good.
    out: usize,
    /// In the order of [`DisruptionReason::ALL`].
    ceilings: [Ceiling; 3],
}

impl<'a> Fleet<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        policy: &'a DisruptionPolicy,
        now: Timestamp,
    ) -> Self {
        let by_name: HashMap<_, _> = snapshot.pools.iter().map(|it| &it.name).zip(0..).collect();
        let tally = |pool| {
            let ceilings = DisruptionReason::ALL.map(|reason| Ceiling::new(pool, reason, now));
            Tally { total: 0, moving: 0, out: 0, ceilings }
        };
        let nodes = snapshot.nodes.iter();
        let mut fleet = Self {
            snapshot,
            policy,
            now,
            is_moving: vec![false; snapshot.nodes.len()],
            positions: nodes.clone().map(|node| node.name.as_str()).zip(0..).collect(),
            pools: nodes.map(|node| by_name.get(node.pool.as_ref()?).copied()).collect(),
            tallies: snapshot.pools.iter().map(tally).collect(),
        };
        for (position, node) in snapshot.nodes.iter().enumerate() {
            let Some(tally) = fleet.pools[position].map(|pool| &mut fleet.tallies[pool]) else {
                continue;
            };
            let is_out = matches!(node.phase, Phase::NotReady | Phase::Draining);
            tally.total +=
                usize::from(is_out || matches!(node.phase, Phase::Running | Phase::Moving));
            tally.out += usize::from(is_out);
            tally.moving += usize::from(node.is_clearing && node.phase == Phase::Running);
            if node.phase == Phase::Moving {
                fleet.take(position);
            }
        }
        fleet
    }

    pub(super) fn node(&self, position: usize) -> &'a Node {
        &self.snapshot.nodes[position]
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(super) fn pool_of(&self, node: usize) -> Option<usize> {
        self.pools[node]
    }

    /// The nodes of our pools that have started and that no move has.
    pub(super) fn settled(&self) -> impl Iterator<Item = (usize, &'a Node, usize, &'a Pool)> {
        self.snapshot.nodes.iter().enumerate().filter_map(|(position, node)| {
            let pool = self.pools[position]?;
            let is_settled = matches!(node.phase, Phase::Running | Phase::NotReady)
                && !self.is_moving[position]
                && node.replaces.is_empty();
            is_settled.then_some((position, node, pool, &self.snapshot.pools[pool]))
        })
    }

    /// Counts `node` as part of a move.
    pub(super) fn take(&mut self, node: usize) {
        if !std::mem::replace(&mut self.is_moving[node], true)
            && let Some(pool) = self.pools[node]
            && self.snapshot.nodes[node].phase != Phase::NotReady
        {
            self.tallies[pool].moving += 1;
        }
    }

    /// How many nodes of `pool` may be disrupted at once when it has lost `fewer` of them.
    pub(super) fn ceiling(&self, pool: usize, reason: DisruptionReason, fewer: usize) -> usize {
        let tally = &self.tallies[pool];
        let own =
            DisruptionReason::ALL.iter().zip(&tally.ceilings).find(|(each, _)| **each == reason);
        own.map_or(0, |(_, ceiling)| ceiling.of(tally.total.saturating_sub(fewer)))
    }

    /// How many nodes of `pool` may be in a move.
    pub(super) fn room(&self, pool: usize, reason: DisruptionReason) -> usize {
        self.ceiling(pool, reason, 0).saturating_sub(self.tallies[pool].out)
    }

    /// How many more of them may start one.
    pub(super) fn allowance(&self, pool: usize, reason: DisruptionReason) -> usize {
        self.room(pool, reason).saturating_sub(self.tallies[pool].moving)
    }

    /// Why `node` stays when its budgets allow nothing.
    pub(super) fn without_budget(&self, node: usize) -> Verdict {
        let paused =
            self.pools[node].map(|pool| &self.snapshot.pools[pool]).filter(|it| it.is_paused);
        paused
            .and_then(|pool| pool.unusable.clone())
            .map_or(Verdict::OverBudget, Verdict::PoolPaused)
    }

    pub(super) fn since(&self, then: Timestamp) -> Duration {
        self.now.duration_since(then).try_into().unwrap_or_default()
    }

    /// Whether `node` has gone without a pod's coming or going for its pool's `consolidateAfter`,
    /// and for `at_least`.
    pub(super) fn is_quiet(&self, node: usize, at_least: Duration) -> bool {
        let wait = self.pools[node].and_then(|pool| self.snapshot.pools[pool].consolidate_after);
        wait.is_some_and(|wait| self.since(self.node(node).quiet_since) >= wait.max(at_least))
    }
}

pub(super) fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
