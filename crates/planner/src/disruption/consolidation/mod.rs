//! Finds a cheaper fleet, and works toward it step by step. Money is in units an hour.
//!
//! A step may cost more than it saves, as when the first of three small nodes moves to a large one.
//! A fresh search after each step could go round in circles. So the nodes to retire are chosen once,
//! as a campaign, and only what to buy for the rest of them is planned again.

mod candidates;
mod proposals;
mod search;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::DisruptionReason::Underutilized;
use scheduling_requirements::SmolStr;

use self::candidates::Candidate;
use self::search::Search;
use super::fleet::Fleet;
use super::history::History;
use super::step::{Step, Target};
use super::throttle::Throttle;
use super::trial::price_of;
use super::{Round, Verdict};
use crate::Launch;

/// A search rests for this many times its work, which keeps it to a small part of a core.
const REST: u64 = 50;

#[derive(Clone, Debug)]
pub(super) struct Consolidation {
    throttle: Throttle,
    /// No two have a pool in common.
    campaigns: Vec<Campaign>,
}

#[derive(Clone, Debug, Default)]
struct Campaign {
    /// The nodes that have yet to start to go.
    nodes: BTreeSet<SmolStr>,
    /// Those of all its nodes.
    pools: BTreeSet<SmolStr>,
    /// What it means to buy for them, and the pools that this was planned with.
    unbought: Vec<Launch>,
    versions: Vec<(SmolStr, u64)>,
    /// What its steps have saved so far.
    balance: f64,
    has_bought: bool,
    started: Timestamp,
    last_step: Timestamp,
}

impl Consolidation {
    pub(super) fn new(throttle: Throttle) -> Self {
        Self { throttle, campaigns: Vec::new() }
    }

    /// The nodes that are to go after those that have begun.
    pub(super) fn later(&self) -> BTreeSet<SmolStr> {
        self.campaigns.iter().flat_map(|campaign| &campaign.nodes).cloned().collect()
    }

    /// The nodes that keep room for later steps, even if they are empty so far.
    pub(super) fn reserved(&self, fleet: &Fleet, history: &History) -> BTreeSet<usize> {
        let Some(start) =
            self.campaigns.iter().filter(|it| !it.nodes.is_empty()).map(|it| it.started).min()
        else {
            return BTreeSet::new();
        };
        let bought = fleet
            .settled()
            .filter(|(_, node, ..)| history.has_bought(fleet, &node.name, fleet.since(start)));
        bought.map(|(position, ..)| position).collect()
    }

    pub(super) fn advance(&mut self, round: &mut Round) {
        if !self.throttle.is_open(round.fleet.now) || round.has_planned() {
            return;
        }
        let later = self.later();
        let candidates = candidates::of(round, |name| later.contains(name));
        if self.prune(round, &candidates) {
            return;
        }
        let free: Vec<_> = candidates.iter().filter(|it| it.is_free).map(|it| it.node).collect();
        if round.within_budgets(&free, Underutilized).is_empty()
            || !self.throttle.admits(round, &free)
        {
            return;
        }
        round.decision.has_searched = true;

        let mut search = Search::new(round, &candidates);
        let mut given_up = Vec::new();
        let chosen = self.go_on(round, &mut search, &mut given_up).or_else(|| {
            let is_busy = |pool: &SmolStr| self.campaigns.iter().any(|it| it.pools.contains(pool));
            let pools = &round.fleet.snapshot.pools;
            let others: Vec<_> =
                candidates.iter().filter(|it| !is_busy(&pools[it.kind.0].name)).collect();
            search.close(later.iter().filter_map(|name| round.fleet.find(name)));
            let findings = search.run(&others);
            Some((self.campaigns.len(), search.choose(round, findings, 0.0)?))
        });
        let Search { mut verdicts, work, next, .. } = search;
        if let Some((campaign, (target, step))) = chosen {
            self.take(round, &candidates, campaign, &target, step);
        } else if given_up.is_empty() {
            for each in candidates.iter().filter(|it| it.is_free) {
                let usual = if each.is_replaceable { Verdict::NoSaving } else { Verdict::OldPrice };
                verdicts.entry(each.node).or_insert(usual);
            }
            round.decision.verdicts.extend(verdicts);
            self.throttle.rest(round, Duration::from_micros(work as u64 * REST), next);
        }
        for campaign in given_up {
            self.campaigns[campaign].nodes.clear();
        }
    }

    /// Ends the campaigns that have no node left, or have been stuck for too long. Says whether one was
    /// in vain, which pauses its pools.
    fn prune(&mut self, round: &mut Round, candidates: &[Candidate]) -> bool {
        let Round { fleet, history, .. } = round;
        let names: BTreeSet<_> = candidates.iter().map(|it| &fleet.node(it.node).name).collect();
        let period = fleet.policy.tariff.map_or_default(|tariff| tariff.period);
        let longest = period.saturating_add(fleet.policy.patience.saturating_mul(3));
        let mut was_in_vain = false;
        self.campaigns.retain_mut(|campaign| {
            campaign.nodes.retain(|name| names.contains(name));
            let goes_on = !campaign.nodes.is_empty() && fleet.since(campaign.last_step) < longest;
            if !goes_on && campaign.balance <= 0.0 {
                campaign.pools.iter().for_each(|pool| history.in_vain(fleet, pool));
                was_in_vain = true;
            }
            goes_on
        });
        was_in_vain
    }

    /// The next step of a campaign, with its position. Those that no longer pay are `given_up`.
    fn go_on(
        &self,
        round: &Round,
        search: &mut Search,
        given_up: &mut Vec<usize>,
    ) -> Option<(usize, (Target, Step))> {
        self.campaigns.iter().enumerate().find_map(|(position, campaign)| {
            let nodes = campaign.nodes.iter().filter_map(|name| round.fleet.find(name));
            let unbought = if campaign.versions == versions(&round.fleet) {
                &campaign.unbought[..]
            } else {
                &[]
            };
            let Some(finding) = search.resume(&nodes.collect::<Vec<_>>(), unbought) else {
                given_up.push(position);
                return None;
            };
            // Room that is paid for already gains nothing by waiting, and other pods would take it.
            if campaign.has_bought
                && let Some(step) = search.step_onto_bought(round, &finding, campaign.balance)
            {
                return Some((position, (finding.target, step)));
            }
            Some((position, search.choose(round, vec![finding], campaign.balance)?))
        })
    }

    fn take(
        &mut self,
        round: &mut Round,
        candidates: &[Candidate],
        campaign: usize,
        target: &Target,
        step: Step,
    ) {
        let price = |node: usize| {
            candidates
                .binary_search_by_key(&node, |it| it.node)
                .map_or(0.0, |it| candidates[it].price)
        };
        let total = |nodes: &[usize]| nodes.iter().copied().map(price).sum::<f64>();
        if campaign == self.campaigns.len() {
            self.campaigns.push(Campaign { started: round.fleet.now, ..Campaign::default() });
        }
        let (campaign, fleet) = (&mut self.campaigns[campaign], &round.fleet);
        let left = target.retired.iter().filter(|node| !step.nodes.contains(node));
        campaign.nodes = left.map(|&node| fleet.node(node).name.clone()).collect();
        campaign
            .pools
            .extend(target.retired.iter().filter_map(|&node| fleet.node(node).pool.clone()));
        // The last step may bring in what the earlier ones have spent, which is no saving yet.
        let saving =
            total(&target.retired) - price_of(&target.plan.launches) + campaign.balance.min(0.0);
        campaign.balance += total(&step.nodes) - step.price();
        (campaign.unbought, campaign.versions) = (step.unbought.clone(), versions(fleet));
        campaign.has_bought |= !step.replacements.is_empty();
        campaign.last_step = fleet.now;
        let share = saving / total(&target.retired);
        round.start(step, Underutilized, |node| price(node) * share.max(0.0));
    }
}

fn versions(fleet: &Fleet) -> Vec<(SmolStr, u64)> {
    fleet.snapshot.pools.iter().map(|pool| (pool.name.clone(), pool.version)).collect()
}
