//! Says why nodes stay, in events, metrics and the pools' conditions.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use kube::{Resource, ResourceExt};
use operator_runtime::control::Event;
use planner::{Decision, Verdict};
use scheduling_requirements::SmolStr;

use crate::context::Context;
use crate::telemetry;
use crate::view::View;

/// The least time before a node is given the same reason again, after another.
const SELDOM: Duration = Duration::from_mins(15);

/// The last reason why each node stays, and whether its claim and its Node have been told. Most
/// nodes have one all the time, so only a change is worth an event.
#[derive(Default)]
pub(super) struct Reasons(HashMap<SmolStr, (Event, [bool; 2])>);

impl Reasons {
    fn update(&mut self, context: &Context, view: &View, decision: &Decision) {
        let mut verdicts = vec![None; view.members.len()];
        decision.verdicts.iter().for_each(|(position, it)| verdicts[*position] = Some(it));
        let mut before = std::mem::take(&mut self.0);
        for ((member, node), verdict) in view.members.iter().zip(&view.snapshot.nodes).zip(verdicts)
        {
            let mut last = before.remove(&node.name).filter(|_| !node.phase.is_leaving());
            let news = verdict.map(|it| event(it, node));
            if let Some(event) = news.filter(|new| last.as_ref().is_none_or(|(old, _)| old != new))
            {
                last = Some((event, [false; 2]));
                if verdict == Some(&Verdict::OverBudget) {
                    tell_pool(context, view, node);
                }
            }
            let Some((event, mut told)) = last else { continue };
            let tell = |object| context.verdict_events.publish(object, event.clone());
            told[0] = told[0] || member.claim.as_ref().is_some_and(|it| tell(it.object_ref(&())));
            told[1] = told[1] || member.node.as_ref().is_some_and(|it| tell(it.object_ref(&())));
            self.0.insert(node.name.clone(), (event, told));
        }
    }
}

fn event(verdict: &Verdict, node: &planner::Node) -> Event {
    let reason = match verdict {
        Verdict::Blocked(_)
        | Verdict::OverBudget
        | Verdict::Paused(_)
        | Verdict::PoolPaused(_)
        | Verdict::AtLimit(_)
        | Verdict::NoSuccessor(_) => "DisruptionBlocked",
        Verdict::NoPlace(..) if node.drifted_since.is_some() => "DisruptionBlocked",
        Verdict::AwaitsReplacement => "DisruptionWaitingReadiness",
        Verdict::NoPlace(..) | Verdict::PaidFor(_) | Verdict::OldPrice | Verdict::NoSaving => {
            "Unconsolidatable"
        }
    };
    Event::normal(reason, format!("The node stays, as {verdict}")).repeat_after(SELDOM)
}

fn tell_pool(context: &Context, view: &View, node: &planner::Node) {
    if let Some(pool) =
        view.pools.iter().find(|it| it.metadata.name.as_deref() == node.pool.as_deref())
    {
        let message =
            "Nodes wait to be removed or replaced, as the budgets allow no more at present";
        context.publish(&**pool, Event::normal("DisruptionBlocked", message));
    }
}

pub(super) fn publish(context: &Context, view: &View, decision: &Decision, reasons: &mut Reasons) {
    reasons.update(context, view, decision);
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
