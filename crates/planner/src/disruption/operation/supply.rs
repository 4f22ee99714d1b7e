//! The replacements of one operation.

use std::collections::BTreeSet;
use std::sync::Arc;

use cloud_provider::{Offering, Stock};
use scheduling_requirements::{SmolStr, keys};

use crate::disruption::fleet::Fleet;
use crate::disruption::step;
use crate::disruption::trial::{Trial, price_of};
use crate::disruption::{Failure, Replacement, Round};
use crate::{Node, Phase};

/// How often one operation buys more than it had planned to.
const MOST_TOP_UPS: u32 = 4;

#[derive(Clone, Debug)]
pub(super) struct Supply {
    /// The nodes that the operation began with, by which its replacements are known.
    replaced: Vec<SmolStr>,
    orders: Vec<Order>,
    /// How much more it may add to the bill and still save money, unless it is not about money.
    funds: Option<f64>,
    /// Whether some of what it needs has not been ordered.
    is_short: bool,
    top_ups: u32,
}

#[derive(Clone, Debug)]
struct Order {
    pool: SmolStr,
    offering: Arc<Offering>,
    alternatives: Vec<Arc<Offering>>,
}

impl Supply {
    pub(super) fn new(replaced: Vec<SmolStr>, funds: Option<f64>) -> Self {
        Self { replaced, orders: Vec::new(), funds, is_short: false, top_ups: 0 }
    }

    /// Takes over what another process has ordered for `nodes`. The drain buys what is missing.
    pub(super) fn resume(&mut self, fleet: &Fleet, nodes: &[usize]) {
        let price = |node: &Node| node.price.map_or(0.0, |it| it.amount().as_f64());
        let mut funds: f64 = nodes.iter().map(|&node| price(fleet.node(node))).sum();
        for node in self.nodes(fleet).collect::<Vec<_>>() {
            let pool = fleet.snapshot.pools.iter().find(|it| Some(&it.name) == node.pool.as_ref());
            let Some((pool, offering)) = pool.and_then(|pool| {
                let mut offerings = pool.offerings.iter();
                let is_alike = |it: &&Arc<Offering>| {
                    it.labels.get(keys::ZONE) == node.labels.get(keys::ZONE) && is_of(node, it)
                };
                Some((pool.name.clone(), Arc::clone(offerings.find(is_alike)?)))
            }) else {
                continue;
            };
            funds -= offering.price.as_f64();
            self.orders.push(Order { pool, offering, alternatives: Vec::new() });
        }
        self.funds = self.funds.map(|_| funds);
    }

    pub(super) fn is_for(&self, node: &Node) -> bool {
        node.replaces.iter().any(|name| self.replaced.contains(name))
    }

    pub(super) fn nodes<'a>(&self, fleet: &Fleet<'a>) -> impl Iterator<Item = &'a Node> {
        fleet.snapshot.nodes.iter().filter(|node| self.is_for(node) && !node.phase.is_leaving())
    }

    /// The pools that it has bought in.
    pub(super) fn sources(&self) -> Vec<SmolStr> {
        self.orders.iter().map(|order| order.pool.clone()).collect()
    }

    pub(super) fn is_ready(&self, fleet: &Fleet) -> bool {
        !self.is_short && self.nodes(fleet).all(|node| node.phase == Phase::Running)
    }

    /// What is probably sold out goes ahead alone. The others would be paid for an hour in vain.
    pub(super) fn order(&mut self, round: &mut Round, mut replacements: Vec<Replacement>) {
        if let Some(scout) = replacements.iter().position(|it| it.launch.is_doubtful()) {
            let scout = replacements.swap_remove(scout);
            let postponed = price_of(replacements.iter().map(|it| &it.launch));
            self.is_short = !replacements.is_empty();
            self.funds = self.funds.map(|funds| funds + postponed);
            replacements = vec![scout];
        }
        // Whichever of its alternatives each becomes, the move must still save money.
        let count = replacements.iter().fold(0.0, |sum, _| sum + 1.0);
        let leeway = self.funds.map_or(f64::INFINITY, |funds| funds / count);
        for Replacement { launch, .. } in &mut replacements {
            let price = launch.offering.price;
            launch
                .alternatives
                .retain(|it| it.price <= price || it.price.as_f64() < price.as_f64() + leeway);
        }
        self.orders.extend(replacements.iter().map(|Replacement { launch, .. }| Order {
            pool: round.fleet.snapshot.pools[launch.pool].name.clone(),
            offering: Arc::clone(&launch.offering),
            alternatives: launch.alternatives.clone(),
        }));
        round.decision.launch.extend(replacements);
    }

    /// Makes up for what was sold out or held back, and says whether it has ordered anything.
    pub(super) fn complete(
        &mut self,
        round: &mut Round,
        nodes: &[usize],
        later: &BTreeSet<SmolStr>,
    ) -> Result<bool, Failure> {
        let fleet = &round.fleet;
        let mut present: Vec<_> = self.nodes(fleet).collect();
        let awaits_scout =
            present.iter().any(|node| node.phase == Phase::Starting && node.price.is_none())
                && self.orders.iter().any(|order| {
                    order.offering.stock == Stock::Doubtful && order.stock(fleet) == Stock::Doubtful
                });
        let (kept, lost): (Vec<_>, Vec<_>) = self.orders.iter().cloned().partition(|order| {
            let mut choices = [&order.offering].into_iter().chain(&order.alternatives);
            let found =
                choices.find_map(|choice| present.iter().position(|node| is_of(node, choice)));
            found.map(|position| present.swap_remove(position)).is_some()
        });
        if !lost.is_empty() {
            if lost.iter().any(|order| order.stock(fleet) != Stock::SoldOut) {
                return Err(Failure::ReplacementFailed);
            }
            round.history.sold_out(fleet);
            if kept.is_empty() {
                return Err(Failure::SoldOut);
            }
            let refund: f64 = lost.iter().map(|order| order.offering.price.as_f64()).sum();
            (self.orders, self.funds, self.is_short) =
                (kept, self.funds.map(|it| it + refund), true);
        }
        if !self.is_short || awaits_scout || !round.decision.launch.is_empty() {
            return Ok(false);
        }
        let mut ground = round.ground();
        ground.snapshot.rule_out_doubtful_stock();
        ground.close(later.iter().filter_map(|name| fleet.find(name)));
        self.is_short = false;
        let trial = ground.plan();
        *round.intents = trial.intents(&round.fleet);
        self.top_up(round, nodes, &trial)
    }

    /// Buys what `trial` launches for the pods of `nodes`, and says whether that was anything.
    pub(super) fn top_up(
        &mut self,
        round: &mut Round,
        nodes: &[usize],
        trial: &Trial,
    ) -> Result<bool, Failure> {
        let is_own =
            |pods: &[crate::Placement]| trial.origins(pods).any(|(node, _)| nodes.contains(&node));
        let launches: Vec<_> = trial.plan.launches.iter().filter(|it| is_own(&it.pods)).collect();
        let funds = self.funds.map(|funds| funds - price_of(launches.iter().copied()));
        let cannot_buy = self.top_ups >= MOST_TOP_UPS || funds.is_some_and(|left| left <= 0.0);
        if trial.plan.unplaced.iter().any(|it| is_own(&[it.pods]))
            || (cannot_buy && !launches.is_empty())
        {
            return Err(Failure::NoRoom);
        }
        if launches.is_empty() {
            return Ok(false);
        }
        (self.funds, self.top_ups) = (funds, self.top_ups + 1);
        self.order(round, step::replacements(nodes, trial, launches.into_iter().cloned()));
        Ok(true)
    }
}

impl Order {
    /// What is now known of its offering. One that is no longer listed cannot be had either.
    fn stock(&self, fleet: &Fleet) -> Stock {
        let pool = fleet.snapshot.pools.iter().find(|pool| pool.name == self.pool);
        let Offering { instance_type, location, .. } = &*self.offering;
        let mut offerings = pool.into_iter().flat_map(|pool| &pool.offerings);
        let listed =
            offerings.find(|it| it.instance_type == *instance_type && it.location == *location);
        listed.map_or(Stock::SoldOut, |offering| offering.stock)
    }
}

fn is_of(node: &Node, offering: &Offering) -> bool {
    node.labels.get(keys::INSTANCE_TYPE) == Some(&offering.instance_type)
}
