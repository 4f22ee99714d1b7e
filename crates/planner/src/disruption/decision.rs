//! What the disruptor wants done, as data. Numbers are positions in the snapshot.

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::HourlyPrice;
use jiff::Timestamp;
use karpenter_types::DisruptionReason;
use scheduling_requirements::SmolStr;

use crate::{Blocker, Launch, Rejection, Shortfall};

/// Everything that is to be done now, in the order of its fields.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// The nodes to give back, with the reason unless their move is unknown.
    pub reopen: Vec<(usize, Option<Failure>)>,
    /// The nodes that new pods should keep away from. No other is to be marked so.
    pub avoid: Vec<usize>,
    /// The nodes to close to new pods. Their pods must then be read afresh.
    pub close: Vec<Start>,
    /// The nodes to buy.
    pub launch: Vec<Replacement>,
    /// Nodes, each with the residents to evict in this order.
    pub evict: Vec<(usize, Vec<usize>)>,
    /// The nodes to delete, if a fresh look agrees.
    pub remove: Vec<(usize, DisruptionReason)>,
    /// The nodes that static pools have too many of, to be deleted and then drained.
    pub shed: Vec<usize>,
    /// Replacements that have turned out to be of no use, to be deleted.
    pub discard: Vec<usize>,
    /// Replacements that are ordinary nodes from now on.
    pub release: Vec<usize>,
    /// Why nodes stay, for those that were looked at.
    pub verdicts: Vec<(usize, Verdict)>,
    /// The pools that have drifted nodes, each with what stops their replacement.
    pub rollouts: Vec<(usize, Option<Halt>)>,
    /// How many more nodes each pool's budgets allow, for each reason.
    pub allowances: Vec<(usize, DisruptionReason, usize)>,
    /// Whether it searched for a cheaper fleet.
    pub has_searched: bool,
}

/// A node that is to go.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// Which.
    pub node: usize,
    /// Why.
    pub reason: DisruptionReason,
    /// Its part of what the fleet will cost less.
    pub saving: HourlyPrice,
}

/// A node to buy for the pods of others.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// What to buy. Its `pods` are left out, as they are not pending.
    pub launch: Launch,
    /// The nodes that wait for it, to be handed back in [`Node::replaces`](crate::Node::replaces).
    pub replaces: Vec<usize>,
}

/// Why a node stays for now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Verdict {
    /// Something on it forbids the move.
    #[error("{0}")]
    Blocked(Blocker),
    /// Its pool's budgets are used up.
    #[error("its pool's disruption budgets allow no more at present")]
    OverBudget,
    /// Its pool is paused, as this says.
    #[error("its pool is left alone: {0}")]
    PoolPaused(String),
    /// A move would save money, but a limit has no place for the replacement beside it.
    #[error("its replacement has to run beside it, and {0}")]
    AtLimit(String),
    /// Its static pool cannot have the node that would take over from it.
    #[error("no replacement can run beside it: {}", .0.cause())]
    NoSuccessor(Arc<Shortfall>),
    /// It goes shortly before this time.
    #[error("it is paid for until {0}")]
    PaidFor(Timestamp),
    /// No move is tried before this time.
    #[error("a move has lately failed or been undone, so the next waits until {0}")]
    Paused(Timestamp),
    /// One of its pods has nowhere to go.
    #[error("the pod {0} would have no node: {1}")]
    NoPlace(SmolStr, Arc<Rejection>),
    /// It could go only into free room.
    #[error(
        "it may be on an older and lower price than is listed, so it is not replaced for price"
    )]
    OldPrice,
    /// It is as cheap as it gets.
    #[error("no move would save enough to be worth its evictions")]
    NoSaving,
    /// Its move has begun.
    #[error("its replacements are not ready yet")]
    AwaitsReplacement,
}

/// Why a move was called off.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Something has come to forbid it.
    #[error("{0}")]
    Blocked(Blocker),
    /// A node that was empty no longer is.
    #[error("a pod has arrived")]
    Occupied,
    /// The edit has been taken back.
    #[error("it is no longer drifted")]
    NoLongerDrifted,
    /// The budgets have closed since it began.
    #[error("its pool's disruption budgets no longer allow it")]
    OverBudget,
    /// Its pool has been paused.
    #[error("its pool has been paused")]
    PoolPaused,
    /// The replacement could not be had.
    #[error("its replacement is sold out")]
    SoldOut,
    /// The replacement was given up before it was ready, or took too long.
    #[error("its replacement did not become ready")]
    ReplacementFailed,
    /// The replacement, by name, runs but its pods do not.
    #[error("the pods on its replacement {0} do not become ready")]
    ReplacementUnfit(SmolStr),
    /// The cluster has changed.
    #[error("its pods no longer have room at a price that is worth it")]
    NoRoom,
    /// No pod has left for too long.
    #[error("its drain made no progress for {}s: {why}", waited.as_secs())]
    Stalled {
        /// For how long.
        waited: Duration,
        /// What it was waiting for.
        why: String,
    },
}

/// Why a pool's drifted nodes are not being replaced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// Replacements have failed several times in a row.
    #[error(
        "{times} moves in a row have failed, the last because {last}. \
         The next try is after a change to the pool or its class, or at {until}"
    )]
    ReplacementsFailing {
        /// How often.
        times: u32,
        /// How the last one did.
        last: Failure,
        /// When one more is tried.
        until: Timestamp,
    },
    /// An up-to-date node, by name, does not work.
    #[error("the up-to-date node {0} is not Ready, or most of its pods are not")]
    CanaryUnhealthy(SmolStr),
}

impl Halt {
    /// The reason for a condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::ReplacementsFailing { .. } => "ReplacementsFailing",
            Self::CanaryUnhealthy(_) => "CanaryUnhealthy",
        }
    }
}
