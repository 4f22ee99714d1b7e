//! The series of pools and their claims.

use std::collections::HashSet;

use cloud_provider::{HourlyPrice, convert};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use karpenter_types::{DisruptionReason, NodePool, ResourceList};
use kube::runtime::reflector::ObjectRef;
use operator_runtime::metrics::{Family, Page};
use planner::{Node, Phase};
use scheduling_requirements::keys;

use super::families::{
    ALLOWED, CLAIM_CONDITION, CLAIM_CONDITION_AGE, CLAIM_DELETED_FOR, CONSUMING, NODE_COUNT,
    POOL_CONDITION, POOL_CONDITION_AGE, POOL_COST, POOL_LIMIT, POOL_USAGE,
};
use super::{Readings, number, set_amounts};
use crate::context::Context;
use crate::objects::{self, claim_conditions, deleted, label, name, since};
use crate::view;

/// A pool as disruption last saw it.
#[derive(Clone, Default)]
pub(super) struct PoolReading {
    pub cost: HourlyPrice,
    pub allowed: Vec<(DisruptionReason, usize)>,
    consuming: usize,
}

impl PoolReading {
    pub(super) fn add(&mut self, node: &Node) {
        self.cost = self.cost + node.price.map_or_default(cloud_provider::Price::amount);
        self.consuming +=
            usize::from(matches!(node.phase, Phase::Moving | Phase::Draining | Phase::NotReady));
    }
}

pub(super) fn collect(context: &Context, readings: &Readings, page: &mut Page) {
    let exists = |pool: &str| context.pools.get(&ObjectRef::new(pool)).is_some();
    let pools = || readings.pools.iter().flatten().filter(|(pool, _)| exists(pool));
    let mut cost = page.gauge(&POOL_COST);
    pools().for_each(|(pool, reading)| cost.set(&[pool], reading.cost.as_f64()));
    for (family, is_consumed) in [(&ALLOWED, false), (&CONSUMING, true)] {
        let mut gauge = page.gauge(family);
        for (pool, reading) in pools() {
            for (reason, allowed) in &reading.allowed {
                let nodes = if is_consumed { reading.consuming } else { *allowed };
                gauge.set(&[pool, reason.as_str()], number(nodes));
            }
        }
    }

    let (claims, nodes) = (context.our_claims(), context.nodes.state());
    let joined: HashSet<_> = nodes.iter().filter_map(|it| objects::node_provider_id(it)).collect();
    let coming = claims.iter().map(|claim| objects::claim_provider_id(claim));
    let coming = coming.filter(|id| id.is_none_or(|id| !joined.contains(id)));
    page.gauge(&NODE_COUNT).set(&[], number(nodes.len() + coming.count()));

    let in_use: HashSet<_> = claims.iter().filter_map(|it| label(&**it, keys::NODE_POOL)).collect();
    for (pool, seen) in &readings.pools_seen {
        if seen.elapsed() > context.settings.series_linger
            && !exists(pool)
            && !in_use.contains(&**pool)
        {
            page.end("nodepool", pool);
        }
    }
}

pub(super) fn collect_objects(context: &Context, page: &mut Page) {
    let (pools, claims) = (view::our_pools(context), context.our_claims());
    let mut amounts = |family, of: fn(&NodePool) -> Option<&ResourceList>| {
        let mut gauge = page.gauge(family);
        for pool in &pools {
            let amounts = convert::resources("", of(pool).into_iter().flatten());
            set_amounts(&mut gauge, &[name(&**pool)], &[], &amounts.unwrap_or_default());
        }
    };
    amounts(&POOL_LIMIT, |pool| Some(&pool.spec.limits));
    amounts(&POOL_USAGE, |pool| Some(&pool.status.as_ref()?.resources));

    let of_pools = pools.iter().flat_map(|pool| {
        let conditions = pool.status.iter().flat_map(|status| &status.conditions);
        conditions.map(|condition| (name(&**pool), condition, None))
    });
    set_conditions(page, [&POOL_CONDITION, &POOL_CONDITION_AGE], &of_pools);
    let pool_of = |claim| label(claim, keys::NODE_POOL).unwrap_or_default();
    let of_claims = claims.iter().map(|claim| &**claim).flat_map(|claim| {
        claim_conditions(claim).iter().map(move |it| (name(claim), it, Some(pool_of(claim))))
    });
    set_conditions(page, [&CLAIM_CONDITION, &CLAIM_CONDITION_AGE], &of_claims);
    let mut deleted_for = page.gauge(&CLAIM_DELETED_FOR);
    for (claim, at) in claims.iter().filter_map(|claim| Some((&**claim, deleted(&**claim)?))) {
        deleted_for.set(&[name(claim), pool_of(claim)], since(at).as_secs_f64());
    }
}

/// Each of `conditions` comes with the name of its object and, for a claim, that of its pool.
fn set_conditions<'a>(
    page: &mut Page,
    [count, age]: [&Family; 2],
    conditions: &(impl Iterator<Item = (&'a str, &'a Condition, Option<&'a str>)> + Clone),
) {
    for (family, is_age) in [(count, false), (age, true)] {
        let mut gauge = page.gauge(family);
        for (name, Condition { type_, status, reason, last_transition_time, .. }, pool) in
            conditions.clone()
        {
            let labels = [&[name, type_, status, reason], pool.as_slice()].concat();
            gauge.set(
                &labels,
                if is_age { since(last_transition_time.0).as_secs_f64() } else { 1.0 },
            );
        }
    }
}
