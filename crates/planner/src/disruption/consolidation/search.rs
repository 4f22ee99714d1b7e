//! Plans the most promising proposals for real. Money is in units an hour.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::DisruptionReason::Underutilized;

use super::candidates::Candidate;
use super::proposals::{self, Proposal};
use crate::disruption::fleet::Fleet;
use crate::disruption::step::{Step, Target};
use crate::disruption::timing::{Effort, Queue};
use crate::disruption::trial::{Ground, Trial, price_of};
use crate::disruption::{Round, Verdict};
use crate::provision::exceeded_quota;
use crate::{Launch, Phase};

/// The work that one search may do, in about a microsecond each.
const WORK: usize = 400_000;
/// The part of one estimate's error that is expected of another with the same nodes.
const SHARED_ERROR: f64 = 0.8;
/// The part of its saving that a campaign gives up for a step that buys less ahead.
const LEEWAY: f64 = 0.1;
/// A cluster of any size gets so many.
const LEAST_TRIALS: usize = 2;
/// Gains that differ by less are equal.
const ROUNDING: f64 = 1e-12;

/// A cheaper fleet that is worth its evictions.
pub(super) struct Finding {
    pub target: Target,
    /// What it saves beyond the tolls.
    gain: f64,
}

impl Finding {
    /// Whether it gains as much with a part of the other's nodes.
    fn outdoes(&self, other: &Self) -> bool {
        let nodes = BTreeSet::from_iter(&other.target.retired);
        self.gain > other.gain - ROUNDING && self.target.retired.iter().all(|it| nodes.contains(it))
    }
}

/// What the trial of a proposal has shown.
struct Outcome {
    finding: Option<Finding>,
    /// Parts of the proposal that may do better.
    variants: Vec<Proposal>,
    /// What it saves beyond the tolls, or loses, if each pod has a place.
    gain: Option<f64>,
}

pub(super) struct Search<'a> {
    fleet: &'a Fleet<'a>,
    ground: Ground,
    candidates: BTreeMap<usize, &'a Candidate>,
    pub work: usize,
    /// Why nodes stay, where that is more than that nothing is saved.
    pub verdicts: BTreeMap<usize, Verdict>,
    /// When a node is next due.
    pub next: Option<Timestamp>,
}

impl<'a> Search<'a> {
    pub(super) fn new(round: &'a Round, candidates: &'a [Candidate]) -> Self {
        Self {
            fleet: &round.fleet,
            ground: ground(round),
            candidates: candidates.iter().map(|it| (it.node, it)).collect(),
            work: 0,
            verdicts: BTreeMap::new(),
            next: None,
        }
    }

    /// What is left of an earlier finding, planned for the cluster as it is now, less the nodes whose
    /// move would no longer add to the saving.
    pub(super) fn resume(&self, nodes: &[usize], unbought: &[Launch]) -> Option<Finding> {
        let whole = self.replan(nodes, unbought)?;
        let kept = BTreeSet::from_iter(self.rebought(nodes.iter(), &whole.target.plan.launches));
        let rest: Vec<_> = nodes.iter().copied().filter(|node| !kept.contains(node)).collect();
        let part = (!kept.is_empty()).then(|| self.replan(&rest, &[])).flatten();
        part.filter(|part| part.outdoes(&whole)).or(Some(whole))
    }

    /// Packing half of a plan again seldom does as well, so its `unbought` launches are tried too.
    fn replan(&self, nodes: &[usize], unbought: &[Launch]) -> Option<Finding> {
        let mut ground = self.ground.clone();
        ground.vacate(nodes, Phase::Abandoned);
        let unbought: Vec<_> = unbought.iter().filter(|it| ground.offers(it)).cloned().collect();
        let earlier = (!unbought.is_empty()).then(|| ground.plan_with(&unbought).0);
        let may_buy = nodes.iter().all(|node| self.candidates[node].is_replaceable);
        let trials = [ground.plan()]
            .into_iter()
            .chain(earlier)
            .filter(|it| may_buy || it.plan.launches.is_empty());
        let findings = trials.filter_map(|Trial { plan, .. }| {
            // The evictions were weighed for the whole, and half of it may save nothing.
            let gain = Some(self.price(nodes) - price_of(&plan.launches));
            let gain = gain.filter(|gain| *gain > 0.0 && plan.unplaced.is_empty())?;
            Some(Finding { target: Target { retired: nodes.to_vec(), plan }, gain })
        });
        findings.max_by(|a, b| a.gain.total_cmp(&b.gain))
    }

    /// Gives `nodes` no pods in later plans.
    pub(super) fn close(&mut self, nodes: impl IntoIterator<Item = usize>) {
        self.ground.close(nodes);
    }

    /// The best finding comes first.
    pub(super) fn run(&mut self, candidates: &[&Candidate]) -> Vec<Finding> {
        let (mut open, ranking) = proposals::of(&self.ground, candidates);
        let (mut findings, mut tried, mut best) = (Vec::<Finding>::new(), BTreeSet::new(), 0.0_f64);
        self.work += self.cost_of(0, false) * 8;
        loop {
            // A lesser finding can be of use while the best one waits for its time.
            let least = if self.fleet.policy.tariff.is_some() { best / 2.0 } else { best };
            open.retain(|it| it.hope > least && !tried.contains(&it.nodes));
            // Estimates can be far too hopeful, so one that is sound gets its turn first.
            let rank = |it: &Proposal| (it.is_sound && findings.is_empty(), it.hope);
            let next = (0..open.len()).max_by(|&a, &b| {
                rank(&open[a]).partial_cmp(&rank(&open[b])).unwrap_or(std::cmp::Ordering::Equal)
            });
            let Some(proposal) = next
                .filter(|_| self.work < WORK || tried.len() < LEAST_TRIALS)
                .map(|it| open.swap_remove(it))
            else {
                break;
            };
            tried.insert(proposal.nodes.clone());
            let (nodes, hope): (BTreeSet<_>, _) =
                (proposal.nodes.iter().copied().collect(), proposal.hope);
            let Outcome { finding, variants, gain } = self.try_out(proposal, &ranking);
            // What the estimate has overlooked in these nodes, it has overlooked in other sets too.
            let error =
                gain.map_or(0.0, |gain| (hope - gain).max(0.0) * SHARED_ERROR / count(nodes.len()));
            for other in
                open.iter_mut().filter(|it| !it.is_sound && it.nodes.len() * 2 > nodes.len())
            {
                other.hope -=
                    error * count(other.nodes.iter().filter(|it| nodes.contains(it)).count());
            }
            best = finding.as_ref().map_or(best, |it| it.gain.max(best));
            findings.extend(finding);
            open.extend(variants);
        }
        findings.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        // While its better part has to wait, a finding would move only the nodes that save nothing.
        let mut kept = Vec::<Finding>::new();
        for finding in findings {
            if !kept.iter().any(|better| better.outdoes(&finding)) {
                kept.push(finding);
            }
        }
        kept
    }

    fn try_out(&mut self, proposal: Proposal, ranking: &[usize]) -> Outcome {
        let Proposal { mut nodes, hope, is_sound } = proposal;
        let trial = self.ground.without(&nodes, Phase::Abandoned);
        let moved = nodes.iter().map(|&node| self.fleet.node(node).residents.len()).sum();
        self.work += self.cost_of(moved, !trial.plan.launches.is_empty());
        if !trial.plan.unplaced.is_empty() {
            let stranded: BTreeMap<_, _> = trial.stranded(self.fleet).into_iter().collect();
            nodes.retain(|node| !stranded.contains_key(node));
            self.verdicts.extend(stranded);
            let variant = (!nodes.is_empty()).then_some(Proposal { nodes, hope, is_sound });
            return Outcome { finding: None, variants: Vec::from_iter(variant), gain: None };
        }
        let launches = &trial.plan.launches;
        let gain = self.gain(&nodes, launches);

        let retired = BTreeSet::from_iter(&nodes);
        let kept = self.rebought(ranking.iter().rev().filter(|it| retired.contains(it)), launches);
        let saving = self.price(&nodes) - price_of(launches);
        let net =
            |nodes: &[usize]| saving - nodes.iter().map(|it| self.candidates[it].toll).sum::<f64>();
        let variant = |kept: &[usize]| {
            let kept = BTreeSet::from_iter(kept);
            let rest: Vec<_> = nodes.iter().copied().filter(|node| !kept.contains(node)).collect();
            (!kept.is_empty() && !rest.is_empty()).then(|| Proposal {
                hope: net(&rest),
                nodes: rest,
                is_sound: true,
            })
        };
        Outcome {
            gain: Some(net(&nodes)),
            variants: [&kept[..], &kept[..kept.len() / 2]]
                .into_iter()
                .filter_map(variant)
                .collect(),
            finding: gain
                .map(|gain| Finding { target: Target { retired: nodes, plan: trial.plan }, gain }),
        }
    }

    /// The first of `nodes` that would be bought again as they are, and so may just as well stay.
    fn rebought<'n>(
        &self,
        nodes: impl Iterator<Item = &'n usize>,
        launches: &[Launch],
    ) -> Vec<usize> {
        let mut bought = BTreeMap::<_, usize>::new();
        for launch in launches {
            *bought
                .entry((launch.pool, Some(launch.offering.instance_type.clone())))
                .or_default() += 1;
        }
        let is_bought = |node: &usize| {
            let left = bought.get_mut(&self.candidates[node].kind).filter(|it| **it > 0);
            left.map(|left| *left -= 1).is_some()
        };
        nodes.copied().filter(is_bought).collect()
    }

    /// What replacing `nodes` by `launches` saves beyond the tolls, if each pool's part of the saving
    /// covers its own.
    fn gain<'l>(
        &self,
        nodes: &[usize],
        launches: impl IntoIterator<Item = &'l Launch>,
    ) -> Option<f64> {
        let (mut pools, bought) = (BTreeMap::<_, (f64, f64)>::new(), price_of(launches));
        for each in nodes.iter().map(|node| self.candidates[node]) {
            if bought > 0.0 && !each.is_replaceable {
                return None;
            }
            let (price, toll) = pools.entry(each.kind.0).or_default();
            (*price, *toll) = (*price + each.price, *toll + each.toll);
        }
        let share = 1.0 - bought / pools.values().map(|(price, _)| price).sum::<f64>();
        pools.values().map(|(price, toll)| Some(price * share - toll).filter(|it| *it > 0.0)).sum()
    }

    fn price(&self, nodes: &[usize]) -> f64 {
        nodes.iter().map(|node| self.candidates[node].price).sum()
    }

    /// The work of a trial that moves so many pods.
    fn cost_of(&self, moved: usize, buys: bool) -> usize {
        let nodes = &self.fleet.snapshot.nodes;
        let cluster = nodes.iter().map(|node| 4 + node.residents.len()).sum::<usize>() / 2;
        500 + cluster + moved * 4 + if buys { (moved * 200).min(100_000) + moved * 8 } else { 0 }
    }

    /// The first of `findings` that has a step to take now. While one waits for its time, those that
    /// gain far less wait too. `balance` is what earlier steps have saved.
    pub(super) fn choose(
        &mut self,
        round: &Round,
        findings: Vec<Finding>,
        balance: f64,
    ) -> Option<(Target, Step)> {
        let mut least = 0.0;
        for Finding { target, gain } in findings {
            if gain < least {
                break;
            }
            let effort =
                if target.plan.launches.is_empty() { Effort::Drain } else { Effort::Replacement };
            let mut queue = self.fleet.queue(&target.retired, effort);
            queue.due.retain(|node| self.candidates[node].is_free);
            let nodes = round.within_budgets(&queue.due, Underutilized);
            // Old and new nodes run side by side, so a limit may allow fewer at once than the budgets do.
            let limit = self.limit_against(&target).filter(|_| !nodes.is_empty());
            let halve = |length: &usize| Some(length / 2).filter(|it| limit.is_some() && *it > 0);
            let mut lengths = std::iter::successors(Some(nodes.len()), halve);
            if let Some(step) = lengths.find_map(|it| self.step(&target, &nodes[..it], balance)) {
                return Some((target, step));
            }
            if let Some(limit) = limit {
                self.verdicts
                    .extend(target.retired.iter().map(|&it| (it, Verdict::AtLimit(limit.clone()))));
            }
            self.next = self.next.into_iter().chain(queue.next).min();
            if nodes.is_empty() && least == 0.0 && !queue.waiting.is_empty() {
                least = gain / 2.0;
                self.verdicts.extend(
                    queue.waiting.into_iter().map(|(node, until)| (node, Verdict::PaidFor(until))),
                );
            }
        }
        None
    }

    /// What says that the launches of `target` cannot run beside the nodes that they replace.
    fn limit_against(&self, target: &Target) -> Option<String> {
        let snapshot = &self.ground.snapshot;
        let new =
            target.plan.launches.iter().map(|it| it.node(&snapshot.pools[it.pool], "".into()));
        Some(exceeded_quota(snapshot, &new.collect::<Vec<_>>())?.message.clone())
    }

    /// The next step of `finding` whatever the paid time, if it needs no purchase.
    pub(super) fn step_onto_bought(
        &self,
        round: &Round,
        finding: &Finding,
        balance: f64,
    ) -> Option<Step> {
        let Queue { mut due, waiting, .. } =
            self.fleet.queue(&finding.target.retired, Effort::Drain);
        waiting.first()?;
        due.extend(waiting.iter().map(|(node, _)| node));
        due.retain(|node| self.candidates[node].is_free);
        let nodes = round.within_budgets(&due, Underutilized);
        self.step(&finding.target, &nodes, balance).filter(|step| step.replacements.is_empty())
    }

    /// A step must pay by itself, or else be part of a whole that does.
    fn step(&self, target: &Target, nodes: &[usize], balance: f64) -> Option<Step> {
        nodes.first()?;
        let pays = |step: &Step| {
            let launches = || step.replacements.iter().map(|it| &it.launch);
            self.gain(nodes, launches()).is_some()
                && self.fleet.pays_back(nodes, price_of(launches()))
        };
        let whole_pays = self.fleet.pays_back(&target.retired, price_of(&target.plan.launches));
        let funds = balance + self.price(nodes);
        let saving = balance + self.price(&target.retired) - price_of(&target.plan.launches);
        let funds = if whole_pays { funds } else { 0.0 };
        let part = target
            .step(&self.ground, nodes, funds, saving.max(0.0) * LEEWAY)
            .filter(|step| whole_pays || pays(step));
        part.or_else(|| Step::alone(&self.ground, nodes, &target.retired).ok().filter(pays))
    }
}
fn ground(round: &Round) -> Ground {
    let (fleet, mut ground) = (&round.fleet, round.ground());
    // Running pods do not move to a node within its `consolidateAfter`, unless it was bought for them.
    let restless = fleet.settled().filter(|(position, node, _, pool)| {
        pool.consolidate_after.is_some_and(|wait| {
            !fleet.is_quiet(*position, Duration::ZERO)
                && !round.history.has_bought(
                    fleet,
                    &node.name,
                    wait.saturating_add(fleet.policy.patience),
                )
        })
    });
    ground.close(restless.map(|(position, ..)| position));
    for (position, pool) in ground.snapshot.pools.iter_mut().enumerate() {
        let is_halted =
            round.decision.rollouts.iter().any(|(it, halt)| *it == position && halt.is_some());
        if is_halted || round.history.launches_fail_in(fleet, &pool.name) {
            pool.unusable = Some("its last replacement did not become ready".to_owned());
        }
    }
    ground
}

fn count(items: usize) -> f64 {
    f64::from(u32::try_from(items).unwrap_or(u32::MAX))
}
