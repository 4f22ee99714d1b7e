//! Says why nodes stay, in events, metrics and the pools' conditions.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use operator_runtime::control::Event;
use planner::{Decision, Verdict};

use crate::context::Context;
use crate::telemetry;
use crate::view::View;

/// These are true of most nodes most of the time.
const SELDOM: Duration = Duration::from_mins(15);

pub(super) fn publish(context: &Context, view: &View, decision: &Decision) {
    for (position, verdict) in &decision.verdicts {
        let (member, planned) = (&view.members[*position], &view.snapshot.nodes[*position]);
        let message = format!("The node stays, as {verdict}");
        let event = match verdict {
            Verdict::Blocked(_)
            | Verdict::OverBudget
            | Verdict::Paused(_)
            | Verdict::PoolPaused(_)
            | Verdict::AtLimit(_)
            | Verdict::NoSuccessor(_) => Event::normal("DisruptionBlocked", message),
            Verdict::NoPlace(..) if planned.drifted_since.is_some() => {
                Event::normal("DisruptionBlocked", message)
            }
            Verdict::AwaitsReplacement => Event::normal("DisruptionWaitingReadiness", message),
            Verdict::NoPlace(..) | Verdict::PaidFor(_) | Verdict::OldPrice | Verdict::NoSaving => {
                Event::normal("Unconsolidatable", message)
            }
        };
        let event = event.repeat_after(SELDOM);
        let objects = member.claim.iter().map(|claim| claim.object_ref(&()));
        for object in objects.chain(member.node.iter().map(|node| node.object_ref(&()))) {
            context.verdict_events.publish(object, event.clone());
        }
        let pool =
            view.pools.iter().find(|pool| pool.metadata.name.as_deref() == planned.pool.as_deref());
        if let Some(pool) = pool.filter(|_| *verdict == Verdict::OverBudget) {
            let message =
                "Nodes wait to be removed or replaced, as the budgets allow no more at present";
            context.publish(&**pool, Event::normal("DisruptionBlocked", message));
        }
    }
    telemetry::decided(context, &view.snapshot, decision);

    let rollouts =
        decision.rollouts.iter().map(|(pool, halt)| (view.pools[*pool].name_any(), halt.clone()));
    let rollouts: BTreeMap<_, _> = rollouts.collect();
    let before = std::mem::replace(&mut *context.rollouts.lock(), rollouts.clone());
    for pool in &view.pools {
        let name = pool.name_any();
        if before.get(&name) != rollouts.get(&name) {
            context.pool_trigger.push(&name);
            if let Some(Some(halt)) = rollouts.get(&name) {
                tracing::warn!(nodepool = name, why = %halt, "stopped replacing drifted nodes");
                let message = format!("Drifted nodes are not being replaced: {halt}");
                context.publish(&**pool, Event::warning("RolloutHalted", message));
            }
        }
    }
}
