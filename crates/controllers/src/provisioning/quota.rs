//! Plans around the quotas that the cloud has revealed by refusing claims.

use std::sync::Arc;

use kube::ResourceExt;
use planner::{Phase, Plan};

use crate::context::Context;
use crate::view::{self, View};

/// `plan`, or one that gets more pods a node.
///
/// A refused claim stays while its pods have nothing better, to name the quota and to try again now
/// and then. Once those have timed out, a quota that is due for another try is simply left aside.
pub(super) async fn improve(context: &Context, view: &mut View, plan: Plan) -> Plan {
    let refused = planner::stalled_by_quota(&view.snapshot);
    let mut snapshot = Arc::clone(&view.snapshot);
    if refused.is_empty() {
        let is_held_back =
            plan.launches.is_empty() && plan.unplaced.iter().any(|it| it.reason.is_for_quota());
        if !is_held_back || snapshot.quotas.iter().all(|quota| !quota.is_doubtful) {
            return plan;
        }
        Arc::make_mut(&mut snapshot).quotas.retain(|quota| !quota.is_doubtful);
        return view::decide(&snapshot, planner::provision).await;
    }

    let refused: Vec<_> = (refused.into_iter())
        .filter(|position| !snapshot.nodes[*position].reservations.is_empty())
        .filter_map(|position| Some((position, Arc::clone(view.unlaunched_claim(position)?))))
        .collect();
    for (position, _) in &refused {
        Arc::make_mut(&mut snapshot).nodes[*position].phase = Phase::Abandoned;
    }
    let other = view::decide(&snapshot, planner::provision).await;
    if launched_for(&other) <= launched_for(&plan) {
        return plan;
    }
    for (_, claim) in &refused {
        if let Err(error) = context.delete_claim(claim, "insufficient_capacity").await {
            tracing::warn!(nodeclaim = claim.name_any(), %error, "cannot delete a refused claim yet");
            return plan;
        }
    }
    view.snapshot = snapshot;
    other
}

fn launched_for(plan: &Plan) -> u64 {
    plan.launches.iter().flat_map(|launch| &launch.pods).map(|pods| u64::from(pods.count)).sum()
}
