//! Sees a claim through launch, registration and initialisation, and gives it up when that fails
//! or it expires.

mod expiry;
mod initialization;
mod launch;
mod registration;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use karpenter_types::NodeClaim;
use karpenter_types::names::condition::{INITIALIZED, LAUNCHED, REGISTERED};
use kube::ResourceExt;
use operator_runtime::control::{self, Event, patch};

use self::expiry::life_left;
pub(crate) use self::registration::revoke_credentials;
use crate::context::{Context, Result};
use crate::objects::{deleted, finalizer_patch, has_finalizer, reached};
use crate::termination;

/// Go on to the next phase, or stop and perhaps look again after a while.
type Step = ControlFlow<Option<Duration>>;

pub(crate) async fn reconcile(context: &Context, seen: Arc<NodeClaim>) -> Result<Option<Duration>> {
    let is_settled =
        reached(&seen, INITIALIZED).is_some() && has_finalizer(&*seen) && deleted(&*seen).is_none();
    let life = deleted(&*seen).is_none().then(|| life_left(context, &seen)).flatten();
    if is_settled && life != Some(Duration::ZERO) && !context.nodes_of(&seen).is_empty() {
        return Ok(life);
    }
    Box::pin(advance(context, &seen, life)).await
}

/// Each phase is boxed, as every claim of a batch is in one at the same time.
async fn advance(
    context: &Context,
    seen: &NodeClaim,
    life: Option<Duration>,
) -> Result<Option<Duration>> {
    // The cache may not show our own last write yet.
    let current = control::get_opt(&context.api::<NodeClaim>(), &seen.name_any()).await?;
    let Some(mut claim) = current.filter(|claim| context.is_ours(claim)) else { return Ok(None) };
    if deleted(&claim).is_some() {
        return Box::pin(termination::terminate(context, claim)).await;
    }
    if !has_finalizer(&claim) {
        claim = patch(&context.api(), &claim, finalizer_patch(&claim, true)).await?;
    }
    if life == Some(Duration::ZERO) && Box::pin(expiry::expire(context, &claim)).await? {
        return Ok(None);
    }
    let life = life.map(|left| if left.is_zero() { context.settings.audit } else { left });

    if reached(&claim, LAUNCHED).is_none()
        && let Step::Break(again) = Box::pin(launch::run(context, &mut claim)).await?
    {
        return Ok(again);
    }
    if reached(&claim, REGISTERED).is_none()
        && let Step::Break(again) = Box::pin(registration::run(context, &mut claim)).await?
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
        let again = Box::pin(initialization::run(context, &mut claim, &node)).await?;
        return Ok(again.into_iter().chain(life).min());
    }
    Ok(life)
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
