//! Sees a claim through launch, registration and initialisation, and gives it up when that fails
//! or it expires.

mod initialization;
mod launch;
mod registration;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use karpenter_types::NodeClaim;
use karpenter_types::names::condition::{INITIALIZED, LAUNCHED, REGISTERED};
use kube::ResourceExt;
use operator_runtime::control::{Event, patch};

pub(crate) use self::registration::revoke_credentials;
use crate::context::{Context, Result};
use crate::objects::{created, deleted, finalizer_patch, has_finalizer, reached, since};
use crate::termination;

/// Timers stand still while a machine is suspended, and the clock does not.
const LONGEST_TIMER: Duration = Duration::from_hours(1);

/// Go on to the next phase, or stop and perhaps look again after a while.
type Step = ControlFlow<Option<Duration>>;

pub(crate) async fn reconcile(context: &Context, seen: Arc<NodeClaim>) -> Result<Option<Duration>> {
    let is_settled =
        reached(&seen, INITIALIZED).is_some() && has_finalizer(&*seen) && deleted(&*seen).is_none();
    let life = life_left(&seen);
    if is_settled && life != Some(Duration::ZERO) && !context.nodes_of(&seen).is_empty() {
        return Ok(life);
    }
    // The cache may not show our own last write yet.
    let current = context.api::<NodeClaim>().get_opt(&seen.name_any()).await?;
    let Some(mut claim) = current.filter(|claim| context.is_ours(claim)) else { return Ok(None) };
    if deleted(&claim).is_some() {
        return termination::terminate(context, claim).await;
    }
    if !has_finalizer(&claim) {
        claim = patch(&context.api(), &claim, finalizer_patch(&claim, true)).await?;
    }
    if life_left(&claim) == Some(Duration::ZERO) {
        let event = Event::normal("Expired", "The node has reached its expireAfter");
        return give_up(context, &claim, "expired", event).await.map(|()| None);
    }

    if reached(&claim, LAUNCHED).is_none()
        && let Step::Break(again) = launch::run(context, &mut claim).await?
    {
        return Ok(again);
    }
    if reached(&claim, REGISTERED).is_none()
        && let Step::Break(again) = registration::run(context, &mut claim).await?
    {
        return Ok(again);
    }
    let Some(node) = context.read_node(&claim).await? else {
        // A kubelet does not register twice, so this machine would be billed and never used.
        let event =
            Event::warning("NodeNotFound", "The Node was removed, so its machine is deleted");
        return give_up(context, &claim, "garbage_collected", event).await.map(|()| None);
    };
    if reached(&claim, INITIALIZED).is_none() {
        let again = initialization::run(context, &mut claim, &node).await?;
        return Ok(again.into_iter().chain(life_left(&claim)).min());
    }
    Ok(life_left(&claim))
}

/// The time until `claim` expires, or until it should be worked out again.
fn life_left(claim: &NodeClaim) -> Option<Duration> {
    let life = claim.spec.expire_after.duration()?;
    Some(life.saturating_sub(since(created(claim))).min(LONGEST_TIMER))
}

/// Deletes `claim` with `event` as the explanation. Its pods are then planned afresh.
async fn give_up(
    context: &Context,
    claim: &NodeClaim,
    reason: &'static str,
    event: Event,
) -> Result<()> {
    context.publish(claim, event);
    context.delete_claim(claim, reason).await
}
