//! Sends pods to another pool when their launch has timed out in the one that they would get.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use karpenter_types::NodeClaim;
use planner::{Plan, ShapeId};
use scheduling_requirements::{SmolStr, keys};
use tokio::time::Instant;

use crate::context::Context;
use crate::objects::label;
use crate::view::{self, View};

/// A pool is passed over for this many launch timeouts.
const TIMEOUTS_AVOIDED: u32 = 6;

/// When a launch for each kind of pod last timed out in each pool.
#[derive(Default)]
pub(crate) struct Detours(HashMap<(SmolStr, ShapeId), Instant>);

impl Detours {
    pub(crate) fn timed_out(&mut self, claim: &NodeClaim) {
        let Some(pool) = label(claim, keys::NODE_POOL) else { return };
        let shapes = view::reservations(claim).into_iter().map(|each| each.shape);
        self.0.extend(shapes.map(|shape| ((pool.into(), shape), Instant::now())));
    }

    fn current(&mut self, length: Duration) -> HashSet<(SmolStr, ShapeId)> {
        self.0.retain(|_, since| since.elapsed() < length);
        self.0.keys().cloned().collect()
    }
}

/// `plan`, or one in which such pods avoid their pool. Those that no other pool takes stay with it.
pub(super) async fn improve(context: &Context, view: &mut View, plan: Plan) -> Plan {
    let length = context.settings.launch_timeout.saturating_mul(TIMEOUTS_AVOIDED);
    let mut avoided = context.detours.lock().current(length);
    let is_concerned = |launch: &planner::Launch| {
        let pool = &view.snapshot.pools[launch.pool].name;
        launch.reservations.iter().any(|each| avoided.contains(&(pool.clone(), each.shape)))
    };
    if !plan.launches.iter().any(is_concerned) {
        return plan;
    }
    // The second time without the pods that the first left out.
    for _ in 0..2 {
        let mut snapshot = Arc::clone(&view.snapshot);
        for pool in &mut Arc::make_mut(&mut snapshot).pools {
            let own = avoided.iter().filter(|(name, _)| *name == pool.name);
            pool.barred.extend(own.map(|(_, shape)| *shape));
        }
        let other = view::decide(&snapshot, planner::provision).await;
        if other.unplaced.len() <= plan.unplaced.len() {
            view.snapshot = snapshot;
            return other;
        }
        let bought = other.launches.iter().flat_map(|launch| &launch.reservations);
        let served: HashSet<_> = bought.map(|each| each.shape).collect();
        avoided.retain(|(_, shape)| served.contains(shape));
    }
    plan
}
