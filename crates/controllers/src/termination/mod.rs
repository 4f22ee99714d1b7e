//! Drains a deleted claim's Node, deletes its machine, and only then lets both objects go.

mod drain;
mod volumes;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::Deletion;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::conditions::{self, Status};
use karpenter_types::names::annotation::TERMINATION_TIMESTAMP;
use karpenter_types::names::condition::{
    DISRUPTION_REASON, DRAINED, INSTANCE_TERMINATING, REGISTERED, VOLUMES_DETACHED,
};
use karpenter_types::names::taint::DISRUPTED;
use karpenter_types::{GoDuration, NodeClaim};
use kube::ResourceExt;
use operator_runtime::control::{self, Event, OrGone, patch};
use serde_json::json;

use self::drain::Drain;
pub(crate) use self::drain::is_drained;
pub(crate) use self::volumes::Attachments;
use crate::context::{Context, Result};
use crate::objects::{self, claim_conditions, deleted, finalizer_patch, has_finalizer, reached};
use crate::{repair, telemetry};

const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// A wait that drags on is checked less often, down to once in this many polls.
const SLOWEST_POLL: u32 = 10;
const SLOWEST_DELETE_POLL: u32 = 60;

/// One step in the termination of `claim`, which is being deleted.
pub(crate) async fn terminate(context: &Context, mut claim: NodeClaim) -> Result<Option<Duration>> {
    if !has_finalizer(&claim) {
        return Ok(None);
    }
    // A Node that never registered is not ours to drain. It goes when its machine has.
    let is_registered = reached(&claim, REGISTERED).is_some();
    let node = context.read_node(&claim).await?.filter(|node| is_registered || has_finalizer(node));
    if let Some(node) = &node
        && reached(&claim, INSTANCE_TERMINATING).is_none()
        && let Some(again) = vacate(context, &mut claim, node).await?
    {
        return Ok(Some(again));
    }

    match context.provider.delete(&claim).await {
        // With the token of another project, every machine would seem to be gone.
        Ok(Deletion::Gone)
            if node.as_ref().is_some_and(objects::is_ready)
                && reached(&claim, INSTANCE_TERMINATING).is_none() =>
        {
            let message = "The machine cannot be found, but its Node is still Ready. \
                           If that lasts, check that the token is for the right project";
            context.publish(&claim, Event::warning("InstanceNotFound", message));
            return Ok(Some(deletion_pace(context, &claim)));
        }
        Ok(Deletion::Gone) => {}
        Ok(Deletion::InProgress) => {
            context
                .set_condition(
                    &mut claim,
                    INSTANCE_TERMINATING,
                    Status::True,
                    INSTANCE_TERMINATING,
                    "",
                )
                .await?;
            return Ok(Some(deletion_pace(context, &claim)));
        }
        Err(error) => {
            tracing::error!(nodeclaim = claim.name_any(), %error, "cannot delete a machine yet");
            context.publish(&claim, Event::warning(error.reason, error.message));
            return Ok(Some(deletion_pace(context, &claim)));
        }
    }

    if let Some(node) = &node {
        release(context, node).await?;
        telemetry::node_terminated(&claim, node);
    }
    patch(&context.api(), &claim, finalizer_patch(&claim, false)).await.or_gone()?;
    tracing::info!(nodeclaim = claim.name_any(), "terminated");
    telemetry::claim_terminated(&claim);
    Ok(None)
}

/// Deleting a Node deletes its claim. A Node without exactly one is only drained and released.
pub(crate) async fn reconcile_node(context: &Context, node: Arc<Node>) -> Result<Option<Duration>> {
    let is_ours = has_finalizer(&*node)
        && node.labels().contains_key(&context.provider.class_kind().label_key());
    let Some(started) = deleted(&*node).filter(|_| is_ours) else { return Ok(None) };
    if let [claim] = context.claims_of(&node).as_slice() {
        if deleted(&**claim).is_none() {
            context.delete_claim(claim, "node_deleted").await?;
        }
        return Ok(None);
    }
    let current = control::get_opt(&context.api::<Node>(), &node.name_any()).await?;
    let Some(node) = current.filter(|current| current.uid() == node.uid()) else { return Ok(None) };
    close(context, &node).await?;
    let drain = Drain { node: &node, started, deadline: None, reason: None };
    if drain.step(context).await?.is_some() {
        return Ok(Some(pace(context, started)));
    }
    release(context, &node).await.map(|()| None)
}

/// Moves everything off `node`. Returns when to look again, or `None` once the machine may go.
async fn vacate(context: &Context, claim: &mut NodeClaim, node: &Node) -> Result<Option<Duration>> {
    let deadline = deadline(context, claim, node).await?;
    close(context, node).await?;
    if !objects::is_ready(node) && !context.provider.exists(claim).await? {
        return Ok(None);
    }

    let condition =
        |claim: &NodeClaim, type_| conditions::find(claim_conditions(claim), type_).cloned();
    let started =
        condition(claim, DRAINED).map_or_else(Timestamp::now, |each| each.last_transition_time.0);
    if reached(claim, DRAINED).is_none() {
        let reason = condition(claim, DISRUPTION_REASON).map(|each| each.reason);
        if let Some(waiting) = (Drain { node, started, deadline, reason }).step(context).await? {
            context.set_condition(claim, DRAINED, Status::Unknown, "Draining", &waiting).await?;
            return Ok(Some(pace(context, started)));
        }
        context.reach(claim, DRAINED, json!({})).await?;
        telemetry::node_drained(claim);
    }

    let attached = volumes::awaited(context, node).await?;
    let message = format!("still attached: {}", attached.join(", "));
    if attached.is_empty() {
        context.set_condition(claim, VOLUMES_DETACHED, Status::True, VOLUMES_DETACHED, "").await?;
    } else if deadline.is_some_and(|deadline| deadline <= Timestamp::now()) {
        context
            .set_condition(
                claim,
                VOLUMES_DETACHED,
                Status::False,
                "TerminationGracePeriodElapsed",
                &message,
            )
            .await?;
    } else {
        let reason = "AwaitingVolumeDetachment";
        context.set_condition(claim, VOLUMES_DETACHED, Status::Unknown, reason, &message).await?;
        context.publish(node, Event::normal(reason, message));
        return Ok(Some(pace(context, started)));
    }
    Ok(None)
}

/// When the drain stops waiting. It is kept in an annotation, which a user may bring forward.
async fn deadline(
    context: &Context,
    claim: &mut NodeClaim,
    node: &Node,
) -> Result<Option<Timestamp>> {
    let written =
        objects::annotation(claim, TERMINATION_TIMESTAMP).and_then(|text| text.parse().ok());
    let grace = claim.spec.termination_grace_period.as_ref().map(GoDuration::duration);
    let grace = repair::has_given_up(claim, node).then_some(Duration::ZERO).or(grace);
    let (None, Some(grace), Some(deleted)) = (written, grace, deleted(claim)) else {
        return Ok(written);
    };
    let deadline = objects::after(deleted, grace);
    let changes =
        json!({"metadata": {"annotations": {TERMINATION_TIMESTAMP: deadline.to_string()}}});
    *claim = patch(&context.api(), claim, changes).await?;
    let message =
        format!("Pods that are still there will be deleted so as to be gone by {deadline}");
    context.publish(claim, Event::warning("TerminationGracePeriodExpiring", message));
    Ok(Some(deadline))
}

/// Keeps new pods and new connections away from `node`, and marks it as being deleted.
async fn close(context: &Context, node: &Node) -> Result<()> {
    // Without the finalizer, which someone may have removed, the Node would go before its pods.
    let finalizers = objects::finalizers(node, has_finalizer(node) || deleted(node).is_none());
    if !objects::has_taint(node, DISRUPTED)
        || !node.labels().contains_key(EXCLUDE_FROM_LOAD_BALANCERS)
        || finalizers.len() != node.finalizers().len()
    {
        let changes = json!({
            "metadata": {"labels": {EXCLUDE_FROM_LOAD_BALANCERS: "karpenter"}, "finalizers": finalizers},
            "spec": {"taints": objects::disrupted_taints(node, true)},
        });
        patch(&context.api(), node, changes).await?;
    }
    if deleted(node).is_none() {
        control::delete(&context.api::<Node>(), &node.name_any(), &objects::only(node))
            .await
            .or_gone()?;
    }
    Ok(())
}

async fn release(context: &Context, node: &Node) -> Result<()> {
    Ok(patch(&context.api(), node, finalizer_patch(node, false)).await.or_gone()?)
}

/// Each look costs requests, and a machine can stay locked or protected for days.
fn deletion_pace(context: &Context, claim: &NodeClaim) -> Duration {
    let changes = claim_conditions(claim).iter().map(|condition| condition.last_transition_time.0);
    let waited = changes.chain(deleted(claim)).max().map_or_default(objects::since);
    let poll = context.settings.delete_poll;
    (waited / 4).clamp(poll, poll * SLOWEST_DELETE_POLL)
}

fn pace(context: &Context, started: Timestamp) -> Duration {
    let poll = context.settings.poll;
    (objects::since(started) / SLOWEST_POLL).clamp(poll, poll * SLOWEST_POLL)
}
