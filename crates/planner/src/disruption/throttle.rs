//! Keeps a search from being repeated while nothing has changed.

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Duration;

use foldhash::quality::FixedState;
use jiff::Timestamp;
use karpenter_types::DisruptionReason;

use super::Round;
use super::fleet::after;

/// A search is repeated after this many intervals in any case.
const MOST_INTERVALS: u32 = 180;

#[derive(Clone, Copy, Debug)]
pub(super) struct Throttle {
    first: Timestamp,
    not_before: Timestamp,
    again: Timestamp,
    seen: u64,
}

impl Throttle {
    pub(super) fn new(first: Timestamp) -> Self {
        Self { first, not_before: first, again: first, seen: 0 }
    }

    pub(super) fn has_begun(self, now: Timestamp) -> bool {
        now >= self.first
    }

    pub(super) fn is_open(self, now: Timestamp) -> bool {
        now >= self.not_before.min(self.again)
    }

    /// Whether to search among `candidates` now.
    pub(super) fn admits(&mut self, round: &Round, candidates: &[usize]) -> bool {
        let (now, state) = (round.fleet.now, fingerprint(round, candidates));
        let is_due = self.is_open(now) && (state != self.seen || now >= self.again);
        if is_due {
            (self.seen, self.not_before, self.again) = (state, now, now);
        }
        is_due
    }

    /// Notes that a search has started no move. `pause` is the least time until the next, unless one
    /// is `due` sooner.
    pub(super) fn rest(&mut self, round: &Round, pause: Duration, due: Option<Timestamp>) {
        let (now, interval) = (round.fleet.now, round.fleet.policy.interval);
        self.not_before = after(now, pause.max(interval));
        let latest = after(now, interval.saturating_mul(MOST_INTERVALS));
        self.again = due.map_or(latest, |due| due.min(latest));
    }
}

fn fingerprint(round: &Round, candidates: &[usize]) -> u64 {
    let (fleet, mut state) = (&round.fleet, FixedState::default().build_hasher());
    let snapshot = fleet.snapshot;
    (candidates, &round.unwanted, snapshot.outline()).hash(&mut state);
    (round.history.may_doubt_stock(fleet), snapshot.quotas.len()).hash(&mut state);
    snapshot.quotas.iter().filter(|it| it.is_own).for_each(|it| it.limit.hash(&mut state));
    (0..snapshot.nodes.len()).for_each(|it| fleet.is_quiet(it, Duration::ZERO).hash(&mut state));
    for (position, pool) in snapshot.pools.iter().enumerate() {
        DisruptionReason::ALL.map(|reason| fleet.allowance(position, reason)).hash(&mut state);
        round.history.launches_fail_in(fleet, &pool.name).hash(&mut state);
    }
    state.finish()
}
