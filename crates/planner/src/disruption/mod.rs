//! Decides which nodes go, when, and what replaces them.
//!
//! Three methods start moves: [`drift`], [`empty`] nodes and [`consolidation`]. Each finds the fleet
//! that it wants through a [`trial`] of the provisioning planner, and cuts a [`step`] out of that
//! which the budgets and the [`timing`] of the bill allow. An [`operation`] then sees the step
//! through, and the [`history`] keeps a failed one from being repeated.
//!
//! [`repair`] and [`clearing`] keep no memory, and are asked on their own.

mod buffers;
mod clearing;
mod consolidation;
mod decision;
mod drift;
mod empty;
mod fleet;
mod forecast;
mod history;
mod operation;
mod pods;
mod policy;
mod repair;
mod replicas;
mod review;
mod standing;
mod static_pools;
mod step;
mod throttle;
mod timing;
mod trial;
mod waves;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use jiff::Timestamp;
use karpenter_types::DisruptionReason;

pub use self::clearing::{Clearing, Progress, ShutOut};
use self::consolidation::Consolidation;
pub use self::decision::{Decision, Failure, Halt, Replacement, Start, Verdict};
use self::fleet::Fleet;
pub use self::forecast::Forecast;
use self::history::History;
use self::operation::Operation;
pub use self::pods::{Blocker, Declined, EvictionCost, Mobility, Surge, WorkloadId};
pub use self::policy::DisruptionPolicy;
pub use self::repair::{DO_NOT_REPAIR, Health, Repair, RepairPolicy};
pub use self::review::CostReview;
pub use self::standing::Standing;
use self::step::Step;
use self::throttle::Throttle;
use self::trial::{Ground, Intents, Trial};
use self::waves::Waves;
use crate::provision::{Purpose, for_pods};
use crate::{Plan, Snapshot};

/// Removes empty nodes, replaces drifted ones, and makes the fleet cheaper.
///
/// Call [`advance`](Self::advance) every few seconds, and carry out its [`Decision`]. Each snapshot
/// must show the claims that the decision before it has created. A new disruptor picks up the moves
/// that have a replacement, and gives the other nodes back.
#[derive(Clone, Debug)]
pub struct Disruptor {
    policy: DisruptionPolicy,
    operations: Vec<Operation>,
    history: History,
    intents: Intents,
    waves: Waves,
    drift: Throttle,
    consolidation: Consolidation,
    is_new: bool,
}

/// One call of [`Disruptor::advance`].
struct Round<'a> {
    fleet: Fleet<'a>,
    history: &'a mut History,
    intents: &'a mut Intents,
    decision: Decision,
    started: Vec<Operation>,
    /// Where the pods go of the step that has begun in this round.
    trial: Option<Trial>,
    /// The plan for the pods that are pending, with the nodes that it counts on.
    base: OnceCell<(Plan, BTreeSet<usize>)>,
    /// The nodes that are on their way out or may be broken, and so are no room for a move.
    unwanted: BTreeSet<usize>,
}

impl Disruptor {
    /// It starts no move but that of an empty node until one interval after `now`.
    pub fn new(policy: DisruptionPolicy, now: Timestamp) -> Self {
        let throttle = Throttle::new(fleet::after(now, policy.interval));
        Self {
            policy,
            operations: Vec::new(),
            history: History::default(),
            intents: Intents::new(),
            waves: Waves::default(),
            drift: throttle,
            consolidation: Consolidation::new(throttle),
            is_new: true,
        }
    }

    /// Whether a move is under way, which is worth a look every second.
    pub fn is_busy(&self) -> bool {
        !self.operations.is_empty() || self.waves.target().is_some()
    }

    /// Calls off the move of the node `name`, for something that a fresh look has shown.
    pub fn object(&mut self, name: &str, failure: &Failure) {
        self.operations.iter_mut().for_each(|operation| operation.object(name, failure));
    }

    /// Notes why an eviction from the node `name` was refused, to be named if its drain stalls.
    pub fn refused(&mut self, name: &str, why: &str) {
        self.operations.iter_mut().for_each(|operation| operation.refused(name, why));
    }

    /// What is to be done at the time `now`.
    pub fn advance(&mut self, snapshot: &Snapshot, now: Timestamp) -> Decision {
        self.decide(&snapshot.with_placeholders(), now).0
    }

    fn decide(&mut self, snapshot: &Snapshot, now: Timestamp) -> (Decision, Option<Trial>) {
        let mut fleet = Fleet::new(snapshot, &self.policy, now);
        if std::mem::take(&mut self.is_new) {
            self.operations = Operation::resume_all(&fleet);
        }
        for operation in &mut self.operations {
            operation.locate(&mut fleet, &mut self.history);
        }
        self.history.update(&fleet);
        let reserved = self.consolidation.reserved(&fleet, &self.history);
        let mut round = Round {
            unwanted: &empty::going(&fleet) - &reserved,
            decision: Decision { shed: static_pools::surplus(&fleet), ..Decision::default() },
            fleet,
            history: &mut self.history,
            intents: &mut self.intents,
            started: Vec::new(),
            trial: None,
            base: OnceCell::new(),
        };
        let rollouts = drift::Rollouts::new(&mut round, &self.operations, self.drift);
        round
            .unwanted
            .extend(rollouts.outgoing.iter().chain(&rollouts.suspect).chain(&round.decision.shed));

        operation::advance_all(
            &mut round,
            &mut self.operations,
            &mut self.waves,
            &self.consolidation.later(),
        );
        let wanted = rollouts.advance(&mut round, &mut self.drift);
        empty::advance(&mut round, &reserved, &wanted);
        self.consolidation.advance(&mut round);

        self.operations.append(&mut round.started);
        let Round { fleet, mut decision, unwanted, trial, .. } = round;
        decision.avoid.extend(rollouts.outgoing);
        decision
            .avoid
            .extend(self.consolidation.later().iter().filter_map(|name| fleet.find(name)));
        if self.operations.iter().any(Operation::moves_pods) {
            decision.avoid.extend(unwanted);
            decision.avoid.extend(waves::of_other_architectures(&fleet));
        }
        // A successor must not use up the scraps of a node that is next to make room.
        let clearing = fleet.settled().filter(|(_, it, ..)| it.blocker == Some(Blocker::Clearing));
        decision.avoid.extend(clearing.map(|(position, ..)| position));
        decision.avoid.extend(self.waves.rivals().filter_map(|name| fleet.find(name)));
        decision.avoid.retain(|&node| Some(&fleet.node(node).name) != self.waves.target());
        decision
            .avoid
            .retain(|&node| !fleet.is_moving[node] && !fleet.node(node).phase.is_leaving());
        decision.avoid.sort_unstable();
        decision.avoid.dedup();
        let pools = (0..snapshot.pools.len())
            .flat_map(|pool| DisruptionReason::ALL.map(|reason| (pool, reason)));
        decision.allowances =
            pools.map(|(pool, reason)| (pool, reason, fleet.allowance(pool, reason))).collect();
        (decision, trial)
    }
}

impl Round<'_> {
    fn base(&self) -> &(Plan, BTreeSet<usize>) {
        self.base.get_or_init(|| {
            let plan = for_pods(self.fleet.snapshot);
            let needed = plan.fits.iter().map(|fit| fit.node).collect();
            (plan, needed)
        })
    }

    /// Whether a pending pod will fit on `node`.
    fn is_needed(&self, node: usize) -> bool {
        self.base().1.contains(&node)
    }

    /// Whether this round has given away room that another plan would count on again.
    fn has_planned(&self) -> bool {
        !self.decision.launch.is_empty() || self.started.iter().any(Operation::moves_pods)
    }

    /// The cluster for a new move.
    fn ground(&self) -> Ground {
        let mut ground = Ground::new(self, Purpose::Move);
        ground.close(self.unwanted.iter().copied());
        if !self.history.may_doubt_stock(&self.fleet) {
            ground.snapshot.rule_out_doubtful_stock();
        }
        ground
    }

    /// As many of `nodes` as their budgets allow.
    fn within_budgets(&self, nodes: &[usize], reason: DisruptionReason) -> Vec<usize> {
        let mut taken = vec![0; self.fleet.snapshot.pools.len()];
        let is_allowed = |node: &usize| {
            self.fleet.pool_of(*node).is_some_and(|pool| {
                taken[pool] += 1;
                taken[pool] <= self.fleet.allowance(pool, reason)
            })
        };
        nodes.iter().copied().filter(is_allowed).collect()
    }

    /// Begins `step`. `saving` is each node's part of what the fleet will cost less.
    fn start(&mut self, mut step: Step, reason: DisruptionReason, saving: impl Fn(usize) -> f64) {
        if let Some(trial) = step.trial.take() {
            *self.intents = trial.intents(&self.fleet);
            self.trial = Some(trial);
        }
        for part in step.split() {
            let operation = Operation::start(self, part, reason, &saving);
            self.started.push(operation);
        }
    }

    fn judge(&mut self, node: usize, verdict: Verdict) {
        self.decision.verdicts.push((node, verdict));
    }
}
