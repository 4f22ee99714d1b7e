//! What is left of the pools' limits and of the cloud's quotas.

use std::collections::HashSet;
use std::sync::Arc;

use cloud_provider::{HourlyPrice, Quota, QuotaUnit};
use scheduling_requirements::resources::{CPU, NODES};
use scheduling_requirements::{Labels, Resources, SmolStr};

use super::dimensions::{amount, consume};
use super::layout::Layout;
use super::market::Candidate;
use crate::{Node, Phase, Pool, PoolRejection, Snapshot};

#[derive(Clone)]
pub(super) struct Limits {
    rows: Vec<Limit>,
    /// What remains of each row.
    pub left: Vec<u64>,
}

#[derive(Clone)]
enum Limit {
    Pool {
        pool: usize,
        resource: SmolStr,
    },
    /// For one pool, or for all.
    Quota(Arc<Quota>, Option<usize>),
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
        // A launch that keeps failing may yet succeed, but must not take the place of another pool's.
        let stalled: HashSet<_> = (snapshot.nodes.iter())
            .filter_map(|node| node.pool.as_ref().filter(|_| node.phase == Phase::Stalled))
            .collect();
        let stalling =
            snapshot.pools.iter().enumerate().filter(|(_, it)| stalled.contains(&it.name));
        let scopes: Vec<_> = stalling.map(|(index, _)| Some(index)).chain([None]).collect();
        for quota in &snapshot.quotas {
            let quota = Arc::new(quota.clone());
            for &pool in &scopes {
                let counts =
                    |node: &Node| node.phase != Phase::Stalled || pool.is_some() || quota.is_own;
                left.push(u64::from(quota.limit).saturating_sub(used(snapshot, &quota, counts)));
                rows.push(Limit::Quota(Arc::clone(&quota), pool));
            }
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
            Limit::Quota(quota, _) => PoolRejection::Quota(quota.message.clone()),
        })
    }
}

impl Limit {
    fn usage(&self, candidate: &Candidate) -> u64 {
        match self {
            Self::Pool { pool, .. } | Self::Quota(_, Some(pool)) if *pool != candidate.pool => 0,
            Self::Pool { resource, .. } => charge(resource, &candidate.offering.capacity),
            Self::Quota(quota, _) => {
                let offering = candidate.offering;
                draw(quota, &candidate.labels, &offering.capacity, offering.billed())
            }
        }
    }
}

/// Whether the pools' limits and the quotas leave a place for all of `new`.
pub(crate) fn have_place_for(snapshot: &Snapshot, new: &[Node]) -> bool {
    let within_pool = |pool: &Pool| {
        let members = (snapshot.nodes.iter())
            .filter(|node| node.pool.as_ref() == Some(&pool.name) && !node.phase.is_leaving());
        let added = new.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
        added.clone().next().is_none()
            || pool.limits.iter().all(|(resource, limit)| {
                let all = members.clone().chain(added.clone());
                all.map(|node| charge(resource, &node.capacity)).sum::<u64>()
                    <= amount(resource, limit)
            })
    };
    snapshot.pools.iter().all(within_pool) && exceeded_quota(snapshot, new).is_none()
}

/// A quota that has no place for all of `new`.
pub(crate) fn exceeded_quota<'a>(snapshot: &'a Snapshot, new: &[Node]) -> Option<&'a Quota> {
    snapshot.quotas.iter().find(|quota| {
        let added: u64 = new.iter().map(|node| drawn_by(quota, node)).sum();
        added > 0 && used(snapshot, quota, |_| true) + added > u64::from(quota.limit)
    })
}

/// The positions of the nodes whose launch has failed, and for which the others leave no room in a
/// quota.
pub fn stalled_by_quota(snapshot: &Snapshot) -> Vec<usize> {
    let is_stalled = |node: &Node| node.phase == Phase::Stalled;
    let left = |quota: &Quota| {
        u64::from(quota.limit).saturating_sub(used(snapshot, quota, |it| !is_stalled(it)))
    };
    let left = std::cell::LazyCell::new(|| snapshot.quotas.iter().map(left).collect::<Vec<_>>());
    let is_over = |node: &Node| {
        (snapshot.quotas.iter().zip(&*left))
            .any(|(quota, left)| !quota.is_own && drawn_by(quota, node) > *left)
    };
    let nodes = snapshot.nodes.iter().enumerate();
    nodes
        .filter(|(_, node)| is_stalled(node) && is_over(node))
        .map(|(position, _)| position)
        .collect()
}

/// A node that is leaving keeps its place in the cloud until it is gone.
fn used(snapshot: &Snapshot, quota: &Quota, counts: impl Fn(&Node) -> bool) -> u64 {
    let present =
        snapshot.nodes.iter().filter(|node| node.phase != Phase::Abandoned && counts(node));
    present.map(|node| drawn_by(quota, node)).sum()
}

fn drawn_by(quota: &Quota, node: &Node) -> u64 {
    let counts = node.pool.is_some() || !quota.is_own;
    if counts { draw(quota, &node.labels, &node.capacity, node.billed) } else { 0 }
}

fn draw(quota: &Quota, labels: &Labels, capacity: &Resources, billed: HourlyPrice) -> u64 {
    match quota.unit {
        _ if !quota.nodes.matches(labels) => 0,
        QuotaUnit::Nodes => 1,
        QuotaUnit::Micros => billed.micros(),
        QuotaUnit::Cores => capacity.get(CPU).units().try_into().unwrap_or(0),
    }
}

fn charge(resource: &str, capacity: &Resources) -> u64 {
    if resource == NODES { 1 } else { amount(resource, capacity.get(resource)) }
}
