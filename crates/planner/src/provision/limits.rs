//! What is left of the pools' limits and of the cap on nodes.

use scheduling_requirements::resources::NODES;
use scheduling_requirements::{Resources, SmolStr};

use super::dimensions::{amount, consume};
use super::layout::Layout;
use super::market::Candidate;
use crate::{PoolRejection, Snapshot};

#[derive(Clone)]
pub(super) struct Limits {
    rows: Vec<Limit>,
    /// What remains of each row.
    pub left: Vec<u64>,
}

#[derive(Clone)]
enum Limit {
    Pool { pool: usize, resource: SmolStr },
    Nodes(u32),
}

impl Limits {
    pub(super) fn new(snapshot: &Snapshot) -> Self {
        let (mut rows, mut left) = (Vec::new(), Vec::new());
        for (index, pool) in snapshot.pools.iter().enumerate() {
            let members = (snapshot.nodes.iter())
                .filter(|node| node.pool.as_ref() == Some(&pool.name) && !node.phase.is_leaving());
            for (resource, limit) in pool.limits.iter() {
                let used = members.clone().map(|node| charge(resource, &node.capacity));
                left.push(used.fold(amount(resource, limit), u64::saturating_sub));
                rows.push(Limit::Pool { pool: index, resource: resource.into() });
            }
        }
        // A node that is leaving keeps its place in the cloud until it is gone.
        if let Some(limit) = snapshot.node_limit {
            left.push(u64::from(limit).saturating_sub(snapshot.nodes.len() as u64));
            rows.push(Limit::Nodes(limit));
        }
        Self { rows, left }
    }

    /// What is left once the orders of `layout` are placed.
    pub(super) fn after(layout: &Layout) -> Self {
        let mut limits = Self::new(layout.scene.snapshot);
        for (candidate, _) in layout.orders() {
            limits.spend(&layout.scene.market.candidates[candidate]);
        }
        limits
    }

    /// What would remain of each row if no pool had limits.
    pub(super) fn without_those_of_pools(&self) -> Vec<u64> {
        // Far beyond any plan, and far from overflowing.
        let lifted = |(row, &left): (&Limit, &u64)| {
            if matches!(row, Limit::Pool { .. }) { 1 << 60 } else { left }
        };
        self.rows.iter().zip(&self.left).map(lifted).collect()
    }

    /// What one node of `candidate` takes of each row.
    pub(super) fn usage(&self, candidate: &Candidate) -> Vec<u64> {
        self.rows.iter().map(|row| row.usage(candidate)).collect()
    }

    pub(super) fn spend(&mut self, candidate: &Candidate) {
        let usage = self.usage(candidate);
        consume(&mut self.left, &usage, 1);
    }

    /// Why there is no place for one more node of `candidate`, if there is none.
    pub(super) fn refusal(&self, candidate: &Candidate) -> Option<PoolRejection> {
        let mut rows = self.rows.iter().zip(&self.left);
        Some(match rows.find(|(row, left)| row.usage(candidate) > **left)?.0 {
            Limit::Pool { resource, .. } => PoolRejection::PoolLimit { resource: resource.clone() },
            Limit::Nodes(limit) => PoolRejection::NodeLimit(*limit),
        })
    }
}

impl Limit {
    fn usage(&self, candidate: &Candidate) -> u64 {
        match self {
            Self::Pool { pool, .. } if *pool != candidate.pool => 0,
            Self::Pool { resource, .. } => charge(resource, &candidate.offering.capacity),
            Self::Nodes(_) => 1,
        }
    }
}

fn charge(resource: &str, capacity: &Resources) -> u64 {
    if resource == NODES { 1 } else { amount(resource, capacity.get(resource)) }
}
