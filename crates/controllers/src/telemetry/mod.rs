//! Metrics. What belongs to an object is worked out at each scrape, so that it ends with the object.

mod cost;
mod families;
mod lives;
mod moves;
mod nodes;
mod pods;
mod pools;
mod starts;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use operator_runtime::metrics::{Gauge, Page};
use planner::{CostReview, Plan, Rejection};
use scheduling_requirements::{Resources, SmolStr};

pub(crate) use self::cost::review_costs;
pub use self::families::FAMILIES;
use self::families::{
    BUILD, EVICTIONS, IGNORED, PLANNING, PODS_DRAINED, SYNCED, UNSCHEDULABLE, UNSYNCED,
};
pub(crate) use self::lives::{
    claim_created, claim_disrupted, claim_terminated, claim_unhealthy, machine_reset, node_created,
    node_drained, node_terminated,
};
pub(crate) use self::moves::{Move, decided, name_of, searched};
use self::pools::PoolReading;
use self::starts::Starts;
use crate::context::Context;
use crate::view::View;

const PROVISIONER: &str = "provisioner";

/// What the loops have found out for the next scrape.
pub(crate) struct Readings {
    pub starts: Starts,
    /// `None` once the cluster has been listed.
    pub listing_since: Option<Instant>,
    /// `None` until the fleet has been looked at.
    pools: Option<HashMap<SmolStr, PoolReading>>,
    /// When each pool that there has been, or a claim of it, last changed.
    pools_seen: HashMap<SmolStr, Instant>,
    /// By the name of the node.
    moves: HashMap<SmolStr, Move>,
    cost: Option<CostReview>,
}

impl Readings {
    pub(crate) fn new() -> Self {
        Self {
            starts: Starts::default(),
            pools: None,
            pools_seen: HashMap::new(),
            moves: HashMap::new(),
            cost: None,
            listing_since: Some(Instant::now()),
        }
    }

    pub(crate) fn saw_pool(&mut self, name: &str) {
        self.pools_seen.insert(name.into(), Instant::now());
    }
}

/// Sets `karpenter_build_info`.
pub fn record_build(version: &str, commit: &str) {
    BUILD.set(&[version, commit], 1.0);
}

/// A standby leaves the cluster's series to the leader, so that sums count nothing twice.
pub(crate) fn collect(context: &Context, page: &mut Page) {
    let (readings, supervision) = (context.readings.lock(), &context.supervision);
    let is_synced = readings.listing_since.is_none();
    let waited = readings.listing_since.map_or_default(|since| since.elapsed());
    page.gauge(&SYNCED).set(&[], is_synced.into());
    page.gauge(&UNSYNCED).set(&[], waited.as_secs_f64());
    if !is_synced || !supervision.leadership.is_leading() {
        return;
    }
    cost::collect(&readings, page);
    pools::collect(context, &readings, page);
    if context.settings.observes_objects {
        pools::collect_objects(context, page);
        nodes::collect(context, page);
        pods::collect(context, page);
        readings.starts.collect(page);
    }
}

pub(crate) fn planned(context: &Context, view: &View, plan: &Plan, took: Duration) {
    if !view.pending.is_empty() {
        PLANNING.observe(&[PROVISIONER], took);
    }
    let ignored = plan.unplaced.iter().filter(|it| matches!(*it.reason, Rejection::Pod(_)));
    UNSCHEDULABLE.set(&[PROVISIONER], number(plan.unplaced.len()));
    IGNORED.set(&[], number(ignored.count()));

    let mut has_place = vec![true; view.pending.len()];
    plan.unplaced.iter().for_each(|it| has_place[it.pods.group] = false);
    let starts = &mut context.readings.lock().starts;
    for ((key, _), has_place) in view.pending.iter().zip(has_place) {
        starts.planned(key, has_place);
    }
}

pub(crate) fn eviction_requested(code: u16) {
    EVICTIONS.count(&[&code.to_string()]);
}

pub(crate) fn evicted(reason: &str) {
    eviction_requested(200);
    PODS_DRAINED.count(&[reason]);
}

fn number(count: usize) -> f64 {
    u32::try_from(count).unwrap_or(u32::MAX).into()
}

/// A series for each of `amounts`, whose `resource_type` follows the other `labels`.
fn set_amounts(gauge: &mut Gauge, labels: &[&str], more: &[(&str, &str)], amounts: &Resources) {
    for (name, amount) in amounts.iter() {
        gauge.set_with(&[labels, &[&resource_type(name)]].concat(), more, amount.as_f64());
    }
}

fn resource_type(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}
