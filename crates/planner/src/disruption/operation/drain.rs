//! Empties the nodes of an operation whose replacements are ready.

use std::collections::BTreeMap;

use jiff::Timestamp;
use karpenter_types::DisruptionReason;

use super::{Leaver, Operation};
use crate::disruption::trial::{Ground, Trial};
use crate::disruption::waves::Departure;
use crate::disruption::{Failure, Round, pods};
use crate::provision::Purpose;
use crate::{Node, Phase};

/// What the drains of one round share, worked out when the first needs it.
pub(super) struct Outlook<'a> {
    pub awaits_wave: bool,
    pub departures: Vec<Departure<'a>>,
    /// Where the pods of all moving nodes would go, and each of them whose node takes pods now.
    trial: Option<(Trial, Targets)>,
    /// For each pool, how many of its nodes have begun to lose pods.
    draining: BTreeMap<Option<usize>, usize>,
    /// When any drain last got further.
    progressed: Timestamp,
}

type Targets = BTreeMap<(usize, usize), usize>;

impl Outlook<'_> {
    pub(super) fn new(round: &Round, operations: &[Operation], awaits_wave: bool) -> Self {
        let mut draining = BTreeMap::new();
        for leaver in operations.iter().flat_map(|it| &it.leavers).filter(|it| it.has_begun) {
            *draining.entry(round.fleet.pool_of(leaver.position)).or_default() += 1;
        }
        let begun = operations.iter().filter(|it| it.has_begun());
        let progressed = begun.map(|it| it.progressed).max().unwrap_or_default();
        Self { awaits_wave, progressed, departures: Vec::new(), trial: None, draining }
    }
}

fn plan(round: &mut Round) -> (Trial, Targets) {
    let mut ground = Ground::new(round, Purpose::Drain);
    ground.snapshot.rule_out_doubtful_stock();
    let trial = ground.plan();
    *round.intents = trial.intents(&round.fleet);
    let mut targets = trial.targets();
    targets.retain(|_, target| round.fleet.node(*target).phase == Phase::Running);
    (trial, targets)
}

impl Operation {
    pub(super) fn drain<'a>(
        &mut self,
        round: &mut Round<'a>,
        outlook: &mut Outlook<'a>,
    ) -> Result<(), Failure> {
        let (nodes, policy) = (self.positions(), round.fleet.policy);
        if self.reason == DisruptionReason::Empty {
            round.decision.remove.extend(nodes.into_iter().map(|node| (node, self.reason)));
            return self.unless_stalled(&round.fleet, || "it cannot be deleted".to_owned());
        }
        if self.ready_since.is_none_or(|since| round.fleet.since(since) < policy.settling) {
            return Ok(());
        }
        let unfit = self.supply.nodes(&round.fleet).find(|node| self.is_unfit(node));
        if let Some(node) = unfit {
            let stalled = self.unless_stalled(&round.fleet, String::new);
            return stalled.map_err(|_| Failure::ReplacementUnfit(node.name.clone()));
        }
        // What another operation has just ordered is not in the trial.
        if outlook.awaits_wave || !round.decision.launch.is_empty() {
            return Ok(());
        }
        let (trial, targets) = outlook.trial.get_or_insert_with(|| plan(round));
        if self.supply.top_up(round, &nodes, trial)? {
            (self.ready_since, self.progressed) = (None, round.fleet.now);
            return Ok(());
        }

        // Waves take turns, and waiting for one's turn is no stall.
        let is_hindered =
            |it: &Leaver| it.refusal.is_some() || round.fleet.node(it.position).blocker.is_some();
        if self.has_begun() && !self.leavers.iter().any(is_hindered) {
            self.progressed = self.progressed.max(outlook.progressed);
        }
        let idle = round.fleet.since(self.progressed);
        // Until a successor has reached a replacement, nothing shows that pods work there.
        let is_untried =
            idle < policy.settling && self.supply.nodes(&round.fleet).any(|it| !it.has_workload());
        let (fleet, is_stalled) =
            (&round.fleet, self.unless_stalled(&round.fleet, String::new).is_err());
        let has_begun = self.has_begun();
        let mut why = None;
        for leaver in &mut self.leavers {
            let (position, node) = (leaver.position, fleet.node(leaver.position));
            let has_room = |index| targets.contains_key(&(position, index));
            let pool = fleet.pool_of(position);
            let draining = outlook.draining.entry(pool).or_default();
            let is_forced = self.reason == DisruptionReason::Drifted && node.has_deadline;
            let blocker = node.blocker.as_ref().filter(|it| it.stops_drift(false));
            let is_overruled = is_forced && blocker.is_some_and(|it| !it.stops_drift(true));

            if !leaver.has_begun {
                let obstacle = match blocker {
                    Some(blocker) if !is_overruled && !has_begun => Some(blocker.to_string()),
                    // Nodes may have failed since the move began.
                    _ if pool.is_none_or(|pool| *draining >= fleet.room(pool, self.reason)) => {
                        Some("its pool's disruption budgets allow no more at present".to_owned())
                    }
                    _ => (!pods::tenants(node).all(|(index, ..)| has_room(index)))
                        .then(|| "the room for its pods is not ready".to_owned()),
                };
                if obstacle.is_some() {
                    why = why.or(obstacle);
                    continue;
                }
                (leaver.has_begun, *draining) = (true, *draining + 1);
            }
            let mut left =
                pods::tenants(node).filter(|(_, it, _)| it.pod.shape.is_drained()).peekable();
            let is_awaited = is_untried
                || pods::lingering(node) > 0
                || (idle < policy.patience / 4 && pods::returning(node).next().is_some());
            if (left.peek().is_none() && !is_awaited) || is_overruled || (is_forced && is_stalled) {
                round.decision.remove.push((position, self.reason));
                why = why.or_else(|| leaver.refusal.clone());
                continue;
            }
            outlook.departures.extend(left.filter_map(|(index, resident, mobility)| {
                let target = *targets.get(&(position, index))?;
                Some(Departure {
                    node: position,
                    index,
                    resident,
                    mobility,
                    target,
                    started: self.started,
                })
            }));
            why =
                why.or_else(|| blocker.map(ToString::to_string)).or_else(|| leaver.refusal.clone());
        }
        if round.decision.remove.iter().any(|(node, _)| nodes.contains(node)) && why.is_none() {
            return Ok(());
        }
        self.unless_stalled(fleet, || {
            why.unwrap_or_else(|| "its pods have no room that is ready".to_owned())
        })
    }

    /// Whether pods fail on `replacement` that did not before, or have yet to show that they do not.
    fn is_unfit(&self, replacement: &Node) -> bool {
        let unready = pods::tenants(replacement).filter(|(_, _, mobility)| !mobility.is_ready);
        pods::do_well(replacement) == Some(false) && unready.count() > self.unready
    }
}
