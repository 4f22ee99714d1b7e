//! Gets a claim its machine.

use cloud_provider::{Instance, LaunchError, convert};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::Status;
use karpenter_types::names::condition::LAUNCHED;
use kube::ResourceExt;
use operator_runtime::control::{self, Event};
use serde_json::json;

use super::{Step, give_up};
use crate::context::{Context, Result};
use crate::objects::{AWAITING, claim_conditions, created, since};
use crate::pool_status::{self, Outcome};
use crate::spending;

pub(super) async fn run(context: &Context, claim: &mut NodeClaim) -> Result<Step> {
    if !spending::admits(context, claim).await? {
        return Ok(Step::Break(Some(context.settings.audit)));
    }
    if claim_conditions(claim).is_empty() {
        context
            .set_condition(
                claim,
                LAUNCHED,
                Status::Unknown,
                AWAITING,
                "the machine is being ordered",
            )
            .await?;
    }
    // The timeout is looked at only after a failure, so that a machine which was ordered before a
    // long outage is adopted rather than thrown away.
    let (reason, event) = match context.provider.launch(claim).await {
        Ok(instance) => {
            record(context, claim, instance).await?;
            return Ok(Step::Continue(()));
        }
        Err(LaunchError::InsufficientCapacity(message)) => {
            ("insufficient_capacity", Event::warning("InsufficientCapacityError", message))
        }
        Err(LaunchError::NodeClassNotReady(message)) => {
            ("nodeclass_not_ready", Event::warning("NodeClassNotReady", message))
        }
        Err(LaunchError::Failed(error))
            if since(created(claim)) >= context.settings.launch_timeout =>
        {
            pool_status::record(context, claim, Outcome::Failed(error.reason));
            context.detours.lock().timed_out(claim);
            (
                "launch_timeout",
                Event::warning("LaunchTimeout", format!("Gave up launching: {error}")),
            )
        }
        Err(LaunchError::Failed(error) | LaunchError::Unfinished(error)) => {
            *claim = control::get(&context.api(), &claim.name_any()).await?;
            context
                .set_condition(claim, LAUNCHED, Status::Unknown, error.reason, &error.message)
                .await?;
            return Err(error.into());
        }
    };
    give_up(context, claim, reason, event).await?;
    Ok(Step::Break(None))
}

async fn record(context: &Context, claim: &mut NodeClaim, mut instance: Instance) -> Result<()> {
    for warning in instance.warnings {
        tracing::warn!(nodeclaim = claim.name_any(), reason = warning.reason, "{warning}");
        context.publish(claim, Event::warning(warning.reason, warning.message));
    }
    // Anyone may have written to the claim while its machine started.
    *claim = control::get(&context.api(), &claim.name_any()).await?;
    let (key, class) = (context.provider.class_kind().label_key(), &claim.spec.node_class_ref.name);
    instance.marks.labels.insert(key.into(), class.into());
    context.mark(claim, instance.marks).await?;

    let status = json!({
        "providerID": instance.provider_id,
        "imageID": instance.image_id,
        "capacity": convert::resource_list(&instance.capacity),
        "allocatable": convert::resource_list(&instance.allocatable),
    });
    context.reach(claim, LAUNCHED, status).await?;
    tracing::info!(nodeclaim = claim.name_any(), provider_id = instance.provider_id, "launched");
    Ok(())
}
