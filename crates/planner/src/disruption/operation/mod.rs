//! Sees one step through: close the nodes, wait for their replacements, drain, and remove.
//!
//! The nodes are deleted last, when their pods have left. Until then the move can be called off.

mod drain;
mod leftovers;
mod supply;

use std::collections::BTreeSet;

use cloud_provider::HourlyPrice;
use jiff::Timestamp;
use karpenter_types::DisruptionReason;
use scheduling_requirements::SmolStr;

use self::drain::Outlook;
use self::supply::Supply;
use super::fleet::Fleet;
use super::history::History;
use super::step::Step;
use super::waves::Waves;
use super::{Blocker, Failure, Round, Start, Verdict, pods};
use crate::Phase;

#[derive(Clone, Debug)]
pub(super) struct Operation {
    reason: DisruptionReason,
    started: Timestamp,
    leavers: Vec<Leaver>,
    supply: Supply,
    /// Since when the nodes have been closed and all replacements open.
    ready_since: Option<Timestamp>,
    /// When a replacement was last ordered or came up, or a pod left.
    progressed: Timestamp,
    /// How many of the pods were not ready to begin with.
    unready: usize,
    has_removed: bool,
}

/// A node that is to go.
#[derive(Clone, Debug)]
struct Leaver {
    name: SmolStr,
    pool: SmolStr,
    /// In the snapshot at hand.
    position: usize,
    saving: f64,
    /// How many pods it had at the last look.
    pods: usize,
    has_begun: bool,
    objection: Option<Failure>,
    refusal: Option<String>,
}

/// Also gives back the nodes, and settles the replacements, that belong to no operation.
pub(super) fn advance_all(
    round: &mut Round,
    operations: &mut Vec<Operation>,
    waves: &mut Waves,
    later: &BTreeSet<SmolStr>,
) {
    let mut outlook = Outlook::new(round, operations, waves.is_under_way(&round.fleet));
    for operation in operations.iter_mut() {
        operation.advance(round, &mut outlook, later);
    }
    operations.retain(|operation| !operation.leavers.is_empty());
    if !outlook.awaits_wave && !operations.iter().any(Operation::has_begun) {
        *waves = Waves::default();
    }
    outlook
        .departures
        .retain(|pod| round.decision.reopen.iter().all(|(node, _)| *node != pod.node));
    if !outlook.departures.is_empty() {
        waves.send(round, outlook.departures);
    }
    leftovers::settle(round, operations);
}

impl Operation {
    fn new(
        fleet: &Fleet,
        nodes: &[usize],
        reason: DisruptionReason,
        saving: impl Fn(usize) -> f64,
    ) -> Self {
        let leaver = |&position: &usize| {
            let node = fleet.node(position);
            Leaver {
                name: node.name.clone(),
                pool: node.pool.clone().unwrap_or_default(),
                position,
                saving: saving(position),
                pods: pods::tenants(node).count(),
                has_begun: false,
                objection: None,
                refusal: None,
            }
        };
        let leavers: Vec<_> = nodes.iter().map(leaver).collect();
        let tenants = nodes.iter().flat_map(|&node| pods::tenants(fleet.node(node)));
        let funds = leavers.iter().map(|it| it.saving).sum();
        Self {
            reason,
            started: fleet.now,
            supply: Supply::new(
                leavers.iter().map(|it| it.name.clone()).collect(),
                (reason != DisruptionReason::Drifted).then_some(funds),
            ),
            leavers,
            ready_since: None,
            progressed: fleet.now,
            unready: tenants.filter(|(_, _, mobility)| !mobility.is_ready).count(),
            has_removed: false,
        }
    }

    pub(super) fn start(
        round: &mut Round,
        step: Step,
        reason: DisruptionReason,
        saving: impl Fn(usize) -> f64,
    ) -> Self {
        let mut operation = Self::new(&round.fleet, &step.nodes, reason, saving);
        for leaver in &operation.leavers {
            round.fleet.take(leaver.position);
            round.decision.close.push(leaver.start(reason));
            if reason == DisruptionReason::Empty {
                round.decision.remove.push((leaver.position, reason));
            }
        }
        operation.supply.order(round, step.replacements);
        operation
    }

    /// The moves that an earlier process has bought a replacement for.
    pub(super) fn resume_all(fleet: &Fleet) -> Vec<Self> {
        let steps = leftovers::unfinished(fleet).into_iter();
        let resumed = steps.filter_map(|nodes| {
            let reason = nodes.iter().find_map(|&node| fleet.node(node).disrupted_for)?;
            let mut operation = Self::new(fleet, &nodes, reason, |_| 0.0);
            operation.supply.resume(fleet, &nodes);
            Some(operation)
        });
        resumed.collect()
    }

    pub(super) fn moves_pods(&self) -> bool {
        self.reason != DisruptionReason::Empty
    }

    fn has_begun(&self) -> bool {
        self.leavers.iter().any(|leaver| leaver.has_begun)
    }

    pub(super) fn replaces_drifted_in(&self, fleet: &Fleet, pool: usize) -> bool {
        self.reason == DisruptionReason::Drifted
            && self.leavers.iter().any(|it| fleet.pool_of(it.position) == Some(pool))
    }

    pub(super) fn object(&mut self, name: &str, failure: &Failure) {
        for leaver in self.leavers.iter_mut().filter(|it| it.name == name) {
            leaver.objection = Some(failure.clone());
        }
    }

    pub(super) fn refused(&mut self, name: &str, why: &str) {
        for leaver in self.leavers.iter_mut().filter(|it| it.name == name) {
            leaver.refusal = Some(why.to_owned());
        }
    }

    /// Finds its nodes in a new snapshot, and lets go of those that are being deleted.
    pub(super) fn locate(&mut self, fleet: &mut Fleet, history: &mut History) {
        self.leavers.retain_mut(|leaver| {
            let Some(position) =
                fleet.find(&leaver.name).filter(|&it| !fleet.node(it).phase.is_leaving())
            else {
                history.succeeded(&leaver.pool, self.reason, self.started, leaver.saving);
                (self.has_removed, self.progressed) = (true, fleet.now);
                return false;
            };
            let node = fleet.node(position);
            let pods =
                pods::tenants(node).count() + pods::returning(node).count() + pods::lingering(node);
            if pods < leaver.pods {
                (self.progressed, leaver.refusal) = (fleet.now, None);
            }
            (leaver.position, leaver.pods) = (position, pods);
            fleet.take(position);
            true
        });
    }

    fn advance<'a>(
        &mut self,
        round: &mut Round<'a>,
        outlook: &mut Outlook<'a>,
        later: &BTreeSet<SmolStr>,
    ) {
        for (position, failure) in self.objections(&round.fleet) {
            self.call_off(round, &[position], &failure);
        }
        if self.leavers.is_empty() {
            return;
        }
        // The first write may have failed, or someone has lifted the taint.
        let open = self.leavers.iter().filter(|it| {
            let node = round.fleet.node(it.position);
            node.phase != Phase::Moving || node.disrupted_for.is_none()
        });
        let open: Vec<_> = open.map(|it| it.start(self.reason)).collect();
        let is_closed = open.is_empty();
        round.decision.close.extend(open);

        let outcome = match self.await_replacements(round, later) {
            Ok(true) if is_closed => self.drain(round, outlook),
            Ok(true) => self.unless_stalled(&round.fleet, || "it cannot be tainted".to_owned()),
            other => other.map(drop),
        };
        if let Err(failure) = outcome {
            self.call_off(round, &self.positions(), &failure);
        }
    }

    fn objections(&self, fleet: &Fleet) -> Vec<(usize, Failure)> {
        let objection = |leaver: &Leaver| {
            let node = fleet.node(leaver.position);
            let is_drift = self.reason == DisruptionReason::Drifted;
            // A PodDisruptionBudget or a rollout may only be passing, so those are waited for.
            let blocker = node.blocker.clone().filter(|it| match it {
                Blocker::Node => true,
                Blocker::Surge(_) | Blocker::Pod(_) => !(is_drift && node.has_deadline),
                Blocker::Unowned(_) | Blocker::Inherited(_) => !is_drift,
                Blocker::Budget { .. }
                | Blocker::SeveralBudgets(_)
                | Blocker::Rollout(_)
                | Blocker::Clearing => false,
            });
            let is_allowed = fleet
                .pool_of(leaver.position)
                .is_some_and(|pool| fleet.ceiling(pool, self.reason, 0) > 0);
            let other = if self.reason == DisruptionReason::Empty && !pods::is_empty(node) {
                Some(Failure::Occupied)
            } else if is_drift && node.drifted_since.is_none() && !leaver.has_begun {
                Some(Failure::NoLongerDrifted)
            } else if fleet
                .pool_of(leaver.position)
                .is_some_and(|it| fleet.snapshot.pools[it].is_paused)
            {
                Some(Failure::PoolPaused)
            } else {
                (!is_allowed).then_some(Failure::OverBudget)
            };
            Some((
                leaver.position,
                leaver.objection.clone().or(blocker.map(Failure::Blocked)).or(other)?,
            ))
        };
        self.leavers.iter().filter_map(objection).collect()
    }

    /// Says whether all of them take pods.
    fn await_replacements(
        &mut self,
        round: &mut Round,
        later: &BTreeSet<SmolStr>,
    ) -> Result<bool, Failure> {
        let nodes = self.positions();
        if self.supply.complete(round, &nodes, later)? {
            self.progressed = round.fleet.now;
        } else if self.supply.is_ready(&round.fleet) {
            if self.ready_since.is_none() {
                (self.ready_since, self.progressed) = (Some(round.fleet.now), round.fleet.now);
            }
            return Ok(true);
        }
        self.ready_since = None;
        if round.fleet.since(self.progressed) >= round.fleet.policy.patience {
            return Err(Failure::ReplacementFailed);
        }
        round
            .decision
            .verdicts
            .extend(nodes.into_iter().map(|node| (node, Verdict::AwaitsReplacement)));
        Ok(false)
    }

    fn unless_stalled(&self, fleet: &Fleet, why: impl FnOnce() -> String) -> Result<(), Failure> {
        let waited = fleet.policy.patience;
        if fleet.since(self.progressed) >= waited {
            Err(Failure::Stalled { waited, why: why() })
        } else {
            Ok(())
        }
    }

    fn call_off(&mut self, round: &mut Round, nodes: &[usize], failure: &Failure) {
        round.history.failed(&round.fleet, (nodes, self.reason), &self.supply.sources(), failure);
        round.decision.close.retain(|start| !nodes.contains(&start.node));
        round.decision.reopen.extend(nodes.iter().map(|&node| (node, Some(failure.clone()))));
        self.leavers.retain(|it| !nodes.contains(&it.position));
        if let Failure::ReplacementUnfit(name) = failure
            && !self.has_removed
        {
            let unfit = round.fleet.find(name).filter(|&it| round.fleet.node(it).blocker.is_none());
            round.decision.discard.extend(unfit);
        }
    }

    fn positions(&self) -> Vec<usize> {
        self.leavers.iter().map(|it| it.position).collect()
    }
}

impl Leaver {
    fn start(&self, reason: DisruptionReason) -> Start {
        Start { node: self.position, reason, saving: HourlyPrice::from_f64(self.saving) }
    }
}
