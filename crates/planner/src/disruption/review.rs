//! Compares what a fleet costs with what its pods could run for.

use std::sync::Arc;

use cloud_provider::{HourlyPrice, Stock};
use scheduling_requirements::Resources;

use super::pods::cargo;
use super::trial::group;
use crate::{Node, Phase, Snapshot, provision};

/// A fleet beside one that is bought afresh for the pods that it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CostReview {
    /// What the nodes of our pools cost.
    pub running: HourlyPrice,
    /// The least that new nodes for their pods could cost, with everything in stock. A node with a
    /// pod that no new node could take counts at its price.
    pub lower_bound: HourlyPrice,
    /// What restocking would save, beyond what could be saved now.
    pub stock_out_premium: HourlyPrice,
}

impl CostReview {
    /// Plans the pods of `snapshot` afresh, up to three times. It needs their
    /// [`mobility`](crate::Resident::mobility).
    pub fn new(snapshot: &Snapshot) -> Self {
        let snapshot = &*snapshot.with_placeholders();
        let nodes = &snapshot.nodes;
        let priced: Vec<_> = (0..nodes.len()).filter(|&it| price(&nodes[it]).is_some()).collect();
        let cost = |positions: &[usize]| -> HourlyPrice {
            positions.iter().filter_map(|&it| price(&nodes[it])).sum()
        };
        let (mut fresh, origins) = vacated(snapshot, &priced);
        let mut ideal = provision(&restocked(&fresh));
        let mut needed: Vec<_> = ideal.unplaced.iter().map(|it| origins[it.pods.group]).collect();
        needed.sort_unstable();
        needed.dedup();
        if !needed.is_empty() {
            let others = priced.iter().copied().filter(|it| needed.binary_search(it).is_err());
            fresh = vacated(snapshot, &others.collect::<Vec<_>>()).0;
            ideal = provision(&restocked(&fresh));
        }

        let (running, kept) = (cost(&priced), cost(&needed));
        let mut offerings = fresh.pools.iter().flat_map(|pool| &pool.offerings);
        let mut premium = 0;
        if offerings.any(|offering| offering.stock != Stock::Available) {
            fresh.rule_out_doubtful_stock();
            let possible = Some(provision(&fresh)).filter(|plan| plan.unplaced.is_empty());
            let least = possible.map_or(running, |plan| running.min(kept + plan.hourly_cost()));
            premium = least.nanos().saturating_sub((kept + ideal.hourly_cost()).nanos());
        }
        Self {
            running,
            lower_bound: kept + ideal.lower_bound,
            stock_out_premium: HourlyPrice::from_nanos(premium),
        }
    }

    /// By what part of the lower bound the fleet is dearer. `None` while no pod needs a node.
    pub fn gap(&self) -> Option<f64> {
        (self.lower_bound > HourlyPrice::default())
            .then(|| (self.running.as_f64() / self.lower_bound.as_f64() - 1.0).max(0.0))
    }
}

/// A node that is still starting is left out, as its pods are not on it yet.
fn price(node: &Node) -> Option<HourlyPrice> {
    let price = node.price.filter(|_| node.pool.is_some() && !node.phase.is_coming());
    price.map(cloud_provider::Price::amount)
}

/// `snapshot` without the nodes at `positions`, and with only their pods pending, each with the
/// node that it comes from. Nodes that are not ours take none of them.
fn vacated(snapshot: &Snapshot, positions: &[usize]) -> (Snapshot, Vec<usize>) {
    let mut fresh = Snapshot { pending: Vec::new(), ..snapshot.clone() };
    let mut origins = Vec::new();
    for &position in positions {
        let node = &snapshot.nodes[position];
        for (_, resident, mobility) in cargo(node) {
            fresh.pending.push(group(snapshot, node, resident, mobility));
            origins.push(position);
        }
        let node = &mut fresh.nodes[position];
        (node.phase, node.residents) = (Phase::Abandoned, Vec::new());
    }
    for node in &mut fresh.nodes {
        node.reservations.clear();
        if node.phase.is_coming() {
            node.phase = Phase::Abandoned;
        } else if node.pool.is_none() {
            node.allocatable = Resources::default();
        }
    }
    (fresh, origins)
}

fn restocked(snapshot: &Snapshot) -> Snapshot {
    let mut snapshot = snapshot.clone();
    for offering in snapshot.pools.iter_mut().flat_map(|pool| &mut pool.offerings) {
        Arc::make_mut(offering).stock = Stock::Available;
    }
    snapshot
}
