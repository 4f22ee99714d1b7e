//! The claims that are bought for a move.

use std::time::Duration;

use futures::{StreamExt, stream};
use karpenter_types::{DisruptionReason, NodeClaim};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::reflector::ObjectRef;
use operator_runtime::control::{self, Event, OrGone};
use planner::{Decision, Replacement};
use serde_json::json;

use super::CONCURRENT_NODES;
use super::moves::keeps_node;
use crate::closing::close_if_empty;
use crate::context::{Context, Result};
use crate::provisioning::claim;
use crate::telemetry;
use crate::view::{REPLACES, View};

const WATCH_POLL: Duration = Duration::from_millis(50);

/// Buys nothing that is only for `staying` nodes. Returns the names of the claims that may exist.
pub(super) async fn create(
    context: &Context,
    view: &View,
    decision: &Decision,
    staying: &[usize],
) -> Vec<String> {
    let create = async |Replacement { launch, replaces }: &Replacement| {
        let nodes = || replaces.iter().map(|&node| &view.snapshot.nodes[node]);
        let names = nodes().map(|node| node.name.as_str()).collect::<Vec<_>>().join(",");
        let started = decision.close.iter().find(|start| replaces.contains(&start.node));
        let reason =
            started.map(|start| start.reason).or_else(|| nodes().find_map(|it| it.disrupted_for));
        let reason = reason.unwrap_or(DisruptionReason::Underutilized);

        let others =
            decision.launch.iter().filter(|it| !std::ptr::eq(&raw const it.launch, launch));
        let mut claim = claim::within_limits(
            context,
            view,
            launch,
            others.map(|it| it.launch.offering.price).sum(),
        )?;
        claim.annotations_mut().insert(REPLACES.to_owned(), names.clone());
        let name = claim.name_any();
        if let Some(claim) =
            claim::create(context, view, launch, claim, telemetry::name_of(reason)).await
        {
            let message = format!("Launching to replace {names}: {}", reason.as_str());
            context.publish(&claim, Event::normal("DisruptionLaunching", message));
        }
        Some(name)
    };
    let due =
        decision.launch.iter().filter(|it| !it.replaces.iter().all(|node| staying.contains(node)));
    stream::iter(due)
        .map(create)
        .buffer_unordered(CONCURRENT_NODES)
        .filter_map(std::future::ready)
        .collect()
        .await
}

/// A claim that the next snapshot lacks is taken to have failed.
pub(super) async fn until_seen(context: &Context, names: &[String]) {
    for name in names {
        while context.claims.get(&ObjectRef::new(name)).is_none() {
            let pause = match control::get_opt(&context.api::<NodeClaim>(), name).await {
                Ok(None) => break,
                Ok(Some(_)) => WATCH_POLL,
                Err(_) => context.settings.retry,
            };
            tokio::time::sleep(pause).await;
        }
    }
}

/// Deletes the replacements that are of no use, and makes ordinary nodes of those whose move is over.
pub(super) async fn settle(context: &Context, view: &View, decision: &Decision) {
    let all = decision
        .discard
        .iter()
        .map(|it| (*it, true))
        .chain(decision.release.iter().map(|it| (*it, false)));
    let settle = async |(position, is_spare): (usize, bool)| {
        let Some(claim) = view.members[position].claim.as_deref() else { return };
        let outcome = if is_spare {
            discard(context, view, position, claim).await
        } else {
            release(context, claim).await
        };
        if let Err(error) = outcome {
            tracing::warn!(nodeclaim = claim.name_any(), %error, "cannot settle a replacement yet");
        }
    };
    stream::iter(all).for_each_concurrent(CONCURRENT_NODES, settle).await;
}

async fn discard(context: &Context, view: &View, position: usize, claim: &NodeClaim) -> Result<()> {
    // One that has pods is discarded because they do not work on it.
    let is_unfit = view.snapshot.nodes[position].has_workload();
    if let Some(node) = view.members[position].node.as_deref()
        && close_if_empty(context, node, |pod| !is_unfit && keeps_node(pod)).await?.is_none()
    {
        return Ok(());
    }
    let message = "Removing the node, as the move that it was bought for is over";
    context.publish(claim, Event::normal("DisruptionTerminating", message));
    context.delete_claim(claim, "unneeded").await
}

async fn release(context: &Context, claim: &NodeClaim) -> Result<()> {
    let changes = Patch::Merge(json!({"metadata": {"annotations": {REPLACES: null}}}));
    let api = context.api::<NodeClaim>();
    Ok(api.patch(&claim.name_any(), &PatchParams::default(), &changes).await.or_gone()?)
}
