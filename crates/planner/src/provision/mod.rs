//! Finds a node for each pending pod: free room first, then the cheapest purchase.
//!
//! Identical pods are merged into [classes](class), and amounts become plain
//! [vectors](dimensions). Classes fill the [room on existing nodes](existing). What is left is
//! [bought](purchase) from the [market](market) of everything that the pools can launch, and what
//! cannot be bought gets a [diagnosis](diagnosis).

mod class;
mod diagnosis;
mod dimensions;
mod existing;
mod limits;
mod market;
mod purchase;

use std::sync::Arc;

use scheduling_requirements::{Labels, Resources, Taint};

use self::dimensions::Dimensions;
use self::limits::Limits;
use self::market::Market;
use crate::{Plan, Snapshot, Unplaced};

/// Plans the cheapest way to give every pending pod a node.
///
/// A heavier pool is preferred whatever it costs, and so is a node that meets a pod's preferred
/// node affinity.
pub fn provision(snapshot: &Snapshot) -> Plan {
    let (mut classes, mut unplaced) = class::classify(snapshot);
    if classes.is_empty() {
        return Plan { unplaced, ..Plan::default() };
    }
    let dimensions = Dimensions::of(&snapshot.pending);
    let fits = existing::fill(snapshot, &dimensions, &mut classes);
    classes.retain(|class| class.waiting > 0);

    let market = Market::new(snapshot, &dimensions, &classes);
    let mut limits = Limits::new(snapshot);
    let launches = purchase::buy(&market, &mut limits, &dimensions, &mut classes);

    for class in classes.iter_mut().filter(|class| class.waiting > 0) {
        let reason = Arc::new(diagnosis::explain(&market, &limits, class));
        let pods = class.take(class.waiting).into_iter();
        unplaced.extend(pods.map(|pods| Unplaced { pods, reason: Arc::clone(&reason) }));
    }
    unplaced.sort_by_key(|unplaced| unplaced.pods.group);
    Plan { launches, fits, unplaced }
}

/// What the DaemonSets that belong on such a node take of it.
fn daemon_requests(
    snapshot: &Snapshot,
    labels: &Labels,
    taints: &[Taint],
    basis: dimensions::Basis,
) -> Resources {
    let mut total = Resources::default();
    for daemon in snapshot.daemon_sets.iter().filter(|daemon| daemon.may_run_on(labels, taints)) {
        total.add(&basis.requests(daemon));
    }
    total
}
