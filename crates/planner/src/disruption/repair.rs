//! Decides what is done about the nodes that are not Ready.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;

use super::fleet::after;
use crate::Snapshot;

/// On a Node: `"true"` keeps it from being reset or replaced for being unhealthy.
pub const DO_NOT_REPAIR: &str = "karpenter.sh/do-not-repair";

/// With more than this share of a pool not Ready, the cause is probably not in the servers.
const BREAKER_PERCENT: usize = 20;

/// The times that repair goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RepairPolicy {
    /// How long a Node must not have been Ready.
    pub toleration: Duration,
    /// How long a reset is given to help.
    pub reset: Duration,
    /// A node that fails again within this time of a reset gets no other.
    pub relapse: Duration,
}

impl Default for RepairPolicy {
    fn default() -> Self {
        let five_minutes = Duration::from_mins(5);
        Self { toleration: five_minutes, reset: five_minutes, relapse: Duration::from_hours(1) }
    }
}

/// Whether a node's Node is Ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// It is.
    #[default]
    Ready,
    /// There is none.
    Absent,
    /// It is not.
    Ailing {
        /// Since when.
        since: Timestamp,
        /// When its machine was last reset.
        reset_at: Option<Timestamp>,
        /// Whether it has [`DO_NOT_REPAIR`].
        is_exempt: bool,
    },
}

/// What is due for a node that has run, and is not Ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Repair {
    /// Nothing before this time.
    #[error("it is not Ready, and is repaired from {0:.0}")]
    Tolerated(Timestamp),
    /// Its machine is to be reset.
    #[error("it has not been Ready for too long, so its server is reset")]
    Reset,
    /// Nothing before this time.
    #[error("its server has been reset, and it is replaced unless it is Ready by {0:.0}")]
    AwaitsReset(Timestamp),
    /// It is to be deleted, whatever protects its pods.
    #[error("it is not Ready although its server has been reset")]
    Replace,
    /// Nothing, by the user's wish.
    #[error("it is not Ready, but marked {DO_NOT_REPAIR}")]
    Exempt,
    /// Nothing, while its pool is paused.
    #[error("it is not Ready, but its pool is paused")]
    Paused,
    /// Nothing, while so many are not Ready.
    #[error(
        "{ailing} of its pool's {total} Nodes are not Ready, and over {BREAKER_PERCENT} % stop all repair"
    )]
    Tripped {
        /// The Nodes that are not Ready.
        ailing: usize,
        /// All of them.
        total: usize,
    },
}

impl Repair {
    /// What is due at `now`, with each node's position. Nodes without a pool are left alone.
    pub fn of_all(snapshot: &Snapshot, now: Timestamp) -> Vec<(usize, Self)> {
        let Some(policy) = snapshot.repair else { return Vec::new() };
        let mut counts = HashMap::<_, (usize, usize)>::default();
        for node in snapshot.nodes.iter().filter(|node| node.health != Health::Absent) {
            let (ailing, total) = counts.entry(&node.pool).or_default();
            (*ailing, *total) = (*ailing + usize::from(node.health != Health::Ready), *total + 1);
        }
        let due = snapshot.nodes.iter().enumerate().filter_map(|(position, node)| {
            let Health::Ailing { since, reset_at, is_exempt } = node.health else { return None };
            let pool = snapshot.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
            let pool = pool.filter(|_| !node.phase.is_coming() && !node.phase.is_leaving())?;
            let (ailing, total) = counts[&node.pool];
            let from = after(since, policy.toleration);
            let reset_until = reset_at
                .filter(|at| since < after(*at, policy.relapse))
                .map(|at| after(at, policy.reset));
            let repair = match reset_until {
                _ if is_exempt => Self::Exempt,
                _ if pool.is_paused => Self::Paused,
                Some(until) if now < until => Self::AwaitsReset(until.max(from)),
                _ if now < from => Self::Tolerated(from),
                _ if trips(ailing, total) => Self::Tripped { ailing, total },
                Some(_) => Self::Replace,
                None => Self::Reset,
            };
            Some((position, repair))
        });
        due.collect()
    }
}

/// Rounding up alone would let two of six pass, which is a third.
fn trips(ailing: usize, total: usize) -> bool {
    ailing > (total * BREAKER_PERCENT).div_ceil(100) || (ailing > 1 && ailing * 3 >= total)
}
