//! What earlier moves have taught, so that none is repeated in vain.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::DisruptionReason;
use scheduling_requirements::SmolStr;

use super::fleet::{Fleet, after};
use super::{Failure, Halt};

/// A node's pause doubles this many times at most, and so does that of a pool whose launches fail.
const MOST_DOUBLINGS: u32 = 6;
/// The same for a pool whose moves are undone. Growth looks like that too, so it stays short.
const MOST_DOUBLINGS_WHEN_UNDONE: u32 = 3;
/// This many failures in a row halt a rollout, for the longest pause.
const FAILURES_TO_HALT: u32 = 2;
/// A move is undone if what it saved is bought again within this many first pauses.
const PAUSES_WATCHED: u32 = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    nodes: BTreeMap<SmolStr, Pause>,
    pools: BTreeMap<SmolStr, PoolRecord>,
    /// The nodes that moves have lately bought, with when each was last needed.
    replacements: BTreeMap<SmolStr, Timestamp>,
    /// Until then, no move tries an offering that is probably sold out.
    trusts_stock_until: Timestamp,
}

#[derive(Clone, Debug, Default)]
struct PoolRecord {
    version: u64,
    /// No node is bought in it to save money.
    launches: Pause,
    /// None of its nodes is moved to save money.
    undone: Pause,
    /// Those that ended a drift move, in a row.
    failures: Option<(u32, Failure, Timestamp)>,
    /// When each recent node left, and what that saved.
    savings: Vec<(Timestamp, f64)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Pause {
    times: u32,
    until: Timestamp,
}

impl Pause {
    fn extend(&mut self, fleet: &Fleet, most_doublings: u32) {
        let length = |times: u32| fleet.policy.pause.saturating_mul(1 << times.min(most_doublings));
        // Several nodes of one move fail together.
        if fleet.now >= self.until {
            if fleet.since(self.until) > length(most_doublings) {
                self.times = 0;
            }
            *self = Self { times: self.times + 1, until: after(fleet.now, length(self.times)) };
        }
    }

    fn lasts(self, fleet: &Fleet) -> Option<Timestamp> {
        Some(self.until).filter(|until| fleet.now < *until)
    }
}

impl History {
    /// Forgets what no longer applies, and notices the moves that have been undone.
    pub(super) fn update(&mut self, fleet: &Fleet) {
        let (snapshot, watched) =
            (fleet.snapshot, fleet.policy.pause.saturating_mul(PAUSES_WATCHED));
        let replacing = snapshot.nodes.iter().filter(|node| !node.replaces.is_empty());
        self.replacements.extend(replacing.map(|node| (node.name.clone(), fleet.now)));
        self.replacements.retain(|name, _| fleet.find(name).is_some());
        self.nodes.retain(|name, _| fleet.find(name).is_some());
        self.pools.retain(|name, _| snapshot.pools.iter().any(|pool| pool.name == *name));

        for pool in &snapshot.pools {
            let members = snapshot.nodes.iter().filter(|it| it.pool.as_ref() == Some(&pool.name));
            let record = self.pools.entry(pool.name.clone()).or_default();
            // The edit may be the fix.
            if record.version != pool.version {
                *record = PoolRecord { version: pool.version, ..PoolRecord::default() };
                members.clone().for_each(|node| _ = self.nodes.remove(&node.name));
            }
            record.savings.retain(|(at, _)| fleet.since(*at) < watched);
            let Some(&(first, _)) = record.savings.first() else { continue };
            let bought = members
                .filter(|it| it.billed_since >= first && !self.replacements.contains_key(&it.name))
                .filter_map(|node| Some(node.price?.amount().as_f64()));
            if bought.sum::<f64>() >= record.savings.iter().map(|(_, saving)| saving).sum() {
                record.undone.extend(fleet, MOST_DOUBLINGS_WHEN_UNDONE);
                record.savings.clear();
            }
        }
    }

    /// Notes that `node` has gone after a move that began at `started`.
    pub(super) fn succeeded(
        &mut self,
        pool: &str,
        reason: DisruptionReason,
        started: Timestamp,
        saving: f64,
    ) {
        let Some(record) = self.pools.get_mut(pool) else { return };
        match reason {
            DisruptionReason::Drifted => record.failures = None,
            DisruptionReason::Underutilized if saving > 0.0 => {
                record.savings.push((started, saving));
            }
            DisruptionReason::Underutilized | DisruptionReason::Empty => {}
        }
    }

    /// Notes that the move of `nodes`, which bought in the pools `sources`, was called off.
    pub(super) fn failed(
        &mut self,
        fleet: &Fleet,
        (nodes, reason): (&[usize], DisruptionReason),
        sources: &[SmolStr],
        failure: &Failure,
    ) {
        if matches!(
            failure,
            Failure::Occupied | Failure::NoLongerDrifted | Failure::SoldOut | Failure::PoolPaused
        ) {
            return;
        }
        for &node in nodes {
            self.nodes
                .entry(fleet.node(node).name.clone())
                .or_default()
                .extend(fleet, MOST_DOUBLINGS);
        }
        if !matches!(failure, Failure::ReplacementFailed | Failure::ReplacementUnfit(_)) {
            return;
        }
        for source in sources {
            self.pools.entry(source.clone()).or_default().launches.extend(fleet, MOST_DOUBLINGS);
        }
        let pools: BTreeSet<_> =
            nodes.iter().filter_map(|&node| fleet.node(node).pool.as_ref()).collect();
        for pool in pools.into_iter().filter(|_| reason == DisruptionReason::Drifted) {
            let failures = &mut self.pools.entry(pool.clone()).or_default().failures;
            let times = failures.as_ref().map_or(1, |(times, ..)| times + 1);
            *failures = Some((times, failure.clone(), fleet.now));
        }
    }

    /// Notes that moves in `pool` have saved nothing.
    pub(super) fn in_vain(&mut self, fleet: &Fleet, pool: &SmolStr) {
        self.pools.entry(pool.clone()).or_default().undone.extend(fleet, MOST_DOUBLINGS);
    }

    pub(super) fn sold_out(&mut self, fleet: &Fleet) {
        self.trusts_stock_until = after(fleet.now, fleet.policy.pause);
    }

    pub(super) fn may_doubt_stock(&self, fleet: &Fleet) -> bool {
        fleet.now >= self.trusts_stock_until
    }

    /// Until when `node` is left alone.
    pub(super) fn pause_of(
        &self,
        fleet: &Fleet,
        node: usize,
        reason: DisruptionReason,
    ) -> Option<Timestamp> {
        let node = fleet.node(node);
        let pool = node.pool.as_ref().and_then(|pool| self.pools.get(pool));
        let undone =
            pool.filter(|_| reason == DisruptionReason::Underutilized).map(|it| &it.undone);
        self.nodes.get(&node.name).into_iter().chain(undone).filter_map(|it| it.lasts(fleet)).max()
    }

    pub(super) fn launches_fail_in(&self, fleet: &Fleet, pool: &str) -> bool {
        self.pools.get(pool).is_some_and(|record| record.launches.lasts(fleet).is_some())
    }

    /// Whether a move bought `node` within the last `time`.
    pub(super) fn has_bought(&self, fleet: &Fleet, node: &str, time: Duration) -> bool {
        self.replacements.get(node).is_some_and(|at| fleet.since(*at) <= time)
    }

    /// Whether the last drift move of `pool` has failed.
    pub(super) fn drift_has_failed(&self, pool: &str) -> bool {
        self.pools.get(pool).is_some_and(|record| record.failures.is_some())
    }

    pub(super) fn halt_of(&self, fleet: &Fleet, pool: &str) -> Option<Halt> {
        let (times, last, at) = self.pools.get(pool)?.failures.clone()?;
        let until = after(at, fleet.policy.pause.saturating_mul(1 << MOST_DOUBLINGS));
        let is_halted = times >= FAILURES_TO_HALT && fleet.now < until;
        is_halted.then_some(Halt::ReplacementsFailing { times, last, until })
    }
}
