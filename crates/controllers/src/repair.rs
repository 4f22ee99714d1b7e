//! Resets the machine of a node that is not Ready, and replaces the node if that does not help.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use operator_runtime::control::{self, Event, patch};
use planner::{DO_NOT_REPAIR, Health, Repair};
use scheduling_requirements::keys;
use serde_json::json;

use crate::context::{Context, Result};
use crate::objects::{self, annotation, created, deleted, label};
use crate::telemetry;
use crate::view::View;

/// On a claim: when its machine was last reset.
const RESET_AT: &str = "karpenter.hetzner.cloud/reset-at";
/// On a claim: when repair set out to delete it.
const GIVEN_UP_AT: &str = "karpenter.hetzner.cloud/given-up-at";
const MARK_TO_DELETION: Duration = Duration::from_mins(1);
const IDLE_POLLS: u32 = 10;
const SELDOM: Duration = Duration::from_mins(15);

pub(crate) fn health(claim: &NodeClaim, node: Option<&Node>) -> Health {
    let Some(node) = node else { return Health::Absent };
    if objects::is_ready(node) {
        return Health::Ready;
    }
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let changed =
        conditions.find(|it| it.type_ == "Ready").and_then(|it| it.last_transition_time.as_ref());
    Health::Ailing {
        since: changed.map_or(created(node), |time| time.0),
        reset_at: annotation(claim, RESET_AT).and_then(|text| text.parse().ok()),
        is_exempt: [annotation(node, DO_NOT_REPAIR), annotation(claim, DO_NOT_REPAIR)]
            .contains(&Some("true")),
    }
}

/// Whether the termination of `claim` is a repair, which nothing holds up. A mark that a restart
/// has left on a node counts only until that has recovered.
pub(crate) fn has_given_up(claim: &NodeClaim, node: &Node) -> bool {
    let marked = annotation(claim, GIVEN_UP_AT).and_then(|text| text.parse().ok());
    let (Some(marked), Health::Ailing { since, is_exempt: false, .. }) =
        (marked, health(claim, Some(node)))
    else {
        return false;
    };
    // The time also changes when False turns Unknown.
    since <= marked
        || deleted(claim).is_some_and(|at| at <= objects::after(marked, MARK_TO_DELETION))
}

pub(crate) async fn run(context: &Context) {
    if !context.settings.features.gates.node_repair {
        return;
    }
    loop {
        tokio::time::sleep(context.settings.poll * IDLE_POLLS).await;
        let is_ailing =
            |node: &Node| label(node, keys::INITIALIZED).is_some() && !objects::is_ready(node);
        if context.nodes.find(is_ailing).is_some() {
            context.supervision.step("repair", pass(context)).await;
        }
    }
}

async fn pass(context: &Context) {
    let view = View::take(context).await;
    for (position, repair) in Repair::of_all(&view.snapshot, Timestamp::now()) {
        let member = &view.members[position];
        let Some((claim, node)) = member.claim.as_deref().zip(member.node.as_deref()) else {
            continue;
        };
        if let Err(error) = carry_out(context, claim, node, repair).await {
            tracing::warn!(nodeclaim = claim.name_any(), %error, "cannot repair a node yet");
        }
    }
}

async fn carry_out(
    context: &Context,
    claim: &NodeClaim,
    node: &Node,
    repair: Repair,
) -> Result<()> {
    let tell = |event: Event| {
        context.publish(claim, event.clone());
        context.publish(node, event);
    };
    match repair {
        Repair::Tolerated(_) | Repair::AwaitsReset(_) => return Ok(()),
        Repair::Exempt | Repair::Paused | Repair::Tripped { .. } => {
            tell(
                Event::warning("NodeRepairBlocked", format!("The node stays, as {repair}"))
                    .repeat_after(SELDOM),
            );
            return Ok(());
        }
        Repair::Reset | Repair::Replace => {}
    }
    let current = control::get_opt(&context.api::<Node>(), &node.name_any()).await?;
    let is_unchanged =
        |it: Node| it.uid() == node.uid() && health(claim, Some(&it)) == health(claim, Some(node));
    if !current.is_some_and(is_unchanged) || deleted(claim).is_some() {
        return Ok(());
    }
    let marked =
        |key: &str| json!({"metadata": {"annotations": {key: format!("{:.0}", Timestamp::now())}}});
    if repair == Repair::Replace {
        tell(Event::warning("NodeRepairReplacing", format!("Deleting the node, as {repair}")));
        telemetry::claim_unhealthy(claim);
        // The deadline itself comes only when the claim is going: on a node that stays and recovers,
        // it would override every protection one day.
        let claim = patch(&context.api(), claim, marked(GIVEN_UP_AT)).await?;
        return context.delete_claim(&claim, "unhealthy").await;
    }
    // First, so that no restart and no stale cache leads to a second reset.
    let claim = &patch(&context.api(), claim, marked(RESET_AT)).await?;
    tracing::info!(nodeclaim = claim.name_any(), "resetting a machine whose Node is not Ready");
    tell(match context.provider.reset(claim).await {
        Ok(()) => {
            Event::warning("NodeRepairReset", "Resetting the server, as its Node is not Ready")
        }
        Err(error) => Event::warning(error.reason, format!("Cannot reset the server: {error}")),
    });
    telemetry::machine_reset(claim);
    Ok(())
}
