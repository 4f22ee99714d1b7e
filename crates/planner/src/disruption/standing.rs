//! What is to become of each node, and why.

use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::{ConsolidationPolicy, DisruptionReason};

use super::fleet::after;
use super::{Decision, DisruptionPolicy, Disruptor, Halt, Repair, Verdict, pods};
use crate::provision::for_pods;
use crate::{Node, Phase, Snapshot};

/// Where a node stands with the [`Disruptor`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Standing {
    /// It belongs to none of our pools.
    #[error("it belongs to no NodePool")]
    Unmanaged,
    /// It is on its way in.
    #[error("it is still starting")]
    Starting,
    /// It is being deleted.
    #[error("it is being deleted")]
    Leaving,
    /// A move has it, or would take it now.
    #[error("{}", match .0 {
        DisruptionReason::Empty => "it is empty",
        DisruptionReason::Underutilized => "its pods can run for less elsewhere",
        DisruptionReason::Drifted => "it has drifted",
    })]
    Goes(DisruptionReason),
    /// Its static pool has too many nodes.
    #[error("its pool has more nodes than spec.replicas")]
    Surplus,
    /// It is not Ready, and repair is on.
    #[error("{0}")]
    Ailing(Repair),
    /// It is one of a static pool's replicas.
    #[error("its pool has a fixed number of nodes")]
    Static,
    /// It has no pod but those of this buffer, as `namespace/name`.
    #[error("it keeps room for the CapacityBuffer {0}")]
    Buffer(String),
    /// The disruptor has looked at it.
    #[error("{0}")]
    Stays(Verdict),
    /// It has drifted, and its pool's rollout has stopped.
    #[error("{0}")]
    Halted(Halt),
    /// Its pool could buy no replacement.
    #[error("its pool launches nothing, as {0}")]
    PoolUnusable(String),
    /// Its pool has `consolidateAfter: Never`.
    #[error("its pool has consolidateAfter: Never")]
    NeverConsolidated,
    /// Its pool's policy is `WhenEmpty`.
    #[error("its pool's consolidationPolicy is WhenEmpty, and it has pods")]
    KeptWhileBusy,
    /// It is not Ready, so its pods are not moved for price.
    #[error("it is not Ready")]
    NotReady,
    /// Nothing says what it costs.
    #[error("its price is not known")]
    Unpriced,
    /// A pending pod will fit on it.
    #[error("a pending pod fits on it")]
    Awaited,
    /// It may be consolidated from this time.
    #[error("a pod came or went lately, so it is left alone until {0:.0}")]
    Restless(Timestamp),
    /// It has not been judged, as other moves come first.
    #[error("other nodes go first")]
    Queued,
}

impl Standing {
    /// That of each node of `snapshot`, as a disruptor that has just started would see it at `now`.
    pub fn of_all(snapshot: &Snapshot, policy: DisruptionPolicy, now: Timestamp) -> Vec<Self> {
        let policy = DisruptionPolicy { interval: Duration::ZERO, ..policy };
        let snapshot = &*snapshot.with_placeholders();
        Self::after(&Disruptor::new(policy, now).advance(snapshot, now), snapshot, &policy, now)
    }

    pub(super) fn after(
        decision: &Decision,
        snapshot: &Snapshot,
        policy: &DisruptionPolicy,
        now: Timestamp,
    ) -> Vec<Self> {
        let mut decided = vec![None; snapshot.nodes.len()];
        for fit in for_pods(snapshot).fits {
            decided[fit.node] = Some(Self::Awaited);
        }
        for (node, verdict) in &decision.verdicts {
            decided[*node] = Some(Self::Stays(verdict.clone()));
        }
        for (node, repair) in Repair::of_all(snapshot, now) {
            decided[node] = Some(Self::Ailing(repair));
        }
        for node in &decision.shed {
            decided[*node] = Some(Self::Surplus);
        }
        for start in &decision.close {
            decided[start.node] = Some(Self::Goes(start.reason));
        }
        let standing = |(node, decided): (&Node, Option<Self>)| {
            let own = snapshot.pools.iter().position(|pool| Some(&pool.name) == node.pool.as_ref());
            let Some((position, pool)) = own.map(|it| (it, &snapshot.pools[it])) else {
                return Self::Unmanaged;
            };
            let halt =
                decision.rollouts.iter().find(|it| it.0 == position).and_then(|it| it.1.clone());
            let (is_drifted, is_busy) = (node.drifted_since.is_some(), !pods::is_empty(node));
            let blocker =
                node.blocker.clone().filter(|it| !is_drifted || it.stops_drift(node.has_deadline));
            let quiet =
                pool.consolidate_after.map(|wait| after(node.quiet_since, wait.max(policy.grace)));
            let buffer = pods::cargo(node).next().filter(|_| !node.has_workload() && !is_drifted);
            let buffer = buffer.map(|(_, it, mobility)| {
                Self::Buffer(format!("{}/{}", it.pod.namespace, mobility.name))
            });
            let decided = match decided {
                None | Some(Self::Stays(Verdict::NoSaving)) if buffer.is_some() => buffer,
                other => other,
            };
            match (decided, blocker, halt, &pool.unusable, quiet) {
                (Some(Self::Surplus), ..) => Self::Surplus,
                _ if node.phase.is_coming() => Self::Starting,
                _ if node.phase.is_leaving() => Self::Leaving,
                _ if node.phase == Phase::Moving => {
                    node.disrupted_for.map_or(Self::Leaving, Self::Goes)
                }
                (Some(decided @ (Self::Goes(_) | Self::Stays(_) | Self::Ailing(_))), ..) => decided,
                (.., Some(why), _) if pool.is_paused => {
                    Self::Stays(Verdict::PoolPaused(why.clone()))
                }
                _ if pool.replicas.is_some() && !is_drifted => Self::Static,
                (_, Some(blocker), ..) => Self::Stays(Verdict::Blocked(blocker)),
                (_, _, Some(halt), ..) if is_drifted => Self::Halted(halt),
                (.., Some(why), _) if is_drifted || is_busy => Self::PoolUnusable(why.clone()),
                (Some(awaited), ..) => awaited,
                _ if is_drifted => Self::Queued,
                (.., None) => Self::NeverConsolidated,
                _ if is_busy && pool.consolidation == ConsolidationPolicy::WhenEmpty => {
                    Self::KeptWhileBusy
                }
                _ if is_busy && node.phase == Phase::NotReady => Self::NotReady,
                _ if is_busy && node.price.is_none() => Self::Unpriced,
                (.., Some(until)) if now < until => Self::Restless(until),
                _ => Self::Queued,
            }
        };
        snapshot.nodes.iter().zip(decided).map(standing).collect()
    }
}
