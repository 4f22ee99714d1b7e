//! Waits until a registered Node can run the pods that it was bought for.

use std::time::Duration;

use cloud_provider::convert;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::Status;
use karpenter_types::names::condition::{INITIALIZED, REGISTERED};
use kube::ResourceExt;
use operator_runtime::control::{Event, patch};
use planner::Role;
use scheduling_requirements::{Quantity, keys};
use serde_json::json;

use super::give_up;
use crate::closing::Closed;
use crate::context::{Context, Freshness, Result};
use crate::index::pod;
use crate::objects::{self, label};
use crate::{pause, take_over};

const AUDITS_BETWEEN_LOOKS: u32 = 2;

pub(super) async fn run(
    context: &Context,
    claim: &mut NodeClaim,
    node: &Node,
) -> Result<Option<Duration>> {
    let is_marked = label(node, keys::INITIALIZED) == Some("true");
    let Some((reason, message)) = obstacle(claim, node).filter(|_| !is_marked) else {
        if !is_marked {
            patch(
                &context.api(),
                node,
                json!({"metadata": {"labels": {keys::INITIALIZED: "true"}}}),
            )
            .await?;
        }
        context.reach(claim, INITIALIZED, json!({})).await?;
        tracing::info!(nodeclaim = claim.name_any(), node = node.name_any(), "initialized");
        return Ok(None);
    };
    context.set_condition(claim, INITIALIZED, Status::Unknown, reason, &message).await?;

    let timeout = context.settings.initialization_timeout;
    let waited = objects::since(objects::reached(claim, REGISTERED).unwrap_or_default());
    if let Some(left) = timeout.checked_sub(waited) {
        return Ok(Some(left));
    }
    let pods = context.pods_on(node, Freshness::Exact).await?;
    let is_in_use = pods.iter().any(|each| pod::role(each) == Role::Workload);
    let later = Ok(Some(timeout.min(context.settings.audit * AUDITS_BETWEEN_LOOKS)));
    if is_in_use && is_kept(context, claim, node, pods) {
        return later;
    }
    // No budget counts such nodes, and a whole pool may be like this one.
    let _buying = context.buying.lock().await;
    if is_in_use
        && (pause::awaits_trial(context, claim) || another_is_going(context, claim).await?)
    {
        return later;
    }
    if pause::note_failure(context, claim, &format!("on the last, {message}")).await? && is_in_use {
        return later;
    }
    let event = Event::warning("InitializationTimeout", format!("Gave up waiting: {message}"));
    give_up(context, claim, "initialization_timeout", event).await.map(|()| None)
}

/// Whether a node that is good enough for its `pods` stays under them.
fn is_kept(context: &Context, claim: &NodeClaim, node: &Node, pods: Vec<Pod>) -> bool {
    take_over::grace_of(context, claim).is_some()
        || Closed { node: node.clone(), pods }.protection().is_some()
}

async fn another_is_going(context: &Context, claim: &NodeClaim) -> Result<bool> {
    let (listed, pool) = (context.list_claims().await?, label(claim, keys::NODE_POOL));
    Ok(listed.iter().any(|it| label(it, keys::NODE_POOL) == pool && objects::deleted(it).is_some()))
}

fn obstacle(claim: &NodeClaim, node: &Node) -> Option<(&'static str, String)> {
    if !objects::is_ready(node) {
        return Some(("NodeNotReady", "the Node is not Ready".to_owned()));
    }
    let taints = convert::node_taints(node);
    let mut startup = claim.spec.startup_taints.iter().map(convert::taint);
    if let Some(taint) = startup.find(|startup| taints.iter().any(|taint| taint.same_as(startup))) {
        return Some(("StartupTaintsExist", format!("the startup taint {taint} is still there")));
    }
    if let Some(taint) = taints.iter().find(|taint| taint.is_ephemeral()) {
        return Some(("KnownEphemeralTaintsExist", format!("the taint {taint} is still there")));
    }
    let reported = node.status.iter().flat_map(|status| status.allocatable.iter().flatten());
    let allocatable = convert::resources("", reported).unwrap_or_default();
    let requests = convert::claim_requests(claim).unwrap_or_default();
    let (missing, _) = requests.iter().find(|(name, amount)| {
        *amount > Quantity::ZERO && allocatable.get(name) == Quantity::ZERO
    })?;
    Some(("ResourceNotRegistered", format!("the Node does not report {missing}")))
}
