//! Waits until a registered Node can run the pods that it was bought for.

use std::time::Duration;

use cloud_provider::convert;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use karpenter_types::conditions::Status;
use karpenter_types::names::condition::{INITIALIZED, REGISTERED};
use kube::ResourceExt;
use operator_runtime::control::{Event, patch};
use planner::Role;
use scheduling_requirements::{Quantity, keys};
use serde_json::json;

use super::give_up;
use crate::context::{Context, Freshness, Result};
use crate::index::pod;
use crate::objects::{self, label};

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
    // A node that is good enough for some pods is not taken from under them.
    let pods = context.pods_on(node, Freshness::Exact).await?;
    if pods.iter().any(|each| pod::role(each) == Role::Workload) {
        return Ok(Some(timeout));
    }
    let event = Event::warning("InitializationTimeout", format!("Gave up waiting: {message}"));
    give_up(context, claim, "initialization_timeout", event).await.map(|()| None)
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
