//! The taint that keeps a new Node closed until its pods have been nominated.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{self as core, Node};
use karpenter_types::NodeClaim;
use karpenter_types::names::taint::UNREGISTERED;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use operator_runtime::control::{OrGone, get, patch};
use planner::Pod;
use scheduling_requirements::{Effect, Taint, labels};
use serde_json::json;

use super::cordon;
use crate::context::{Context, Result};
use crate::objects::{self, annotation};
use crate::view::RESERVATIONS;

const HOLD: &str = "karpenter.hetzner.cloud/hold";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
/// How often a lift is repeated on the spot when someone else has just written to the Node.
const MOST_CONFLICTS: usize = 5;
/// Only a Node this young is held before it registers, so that a lifted hold stays lifted.
const JUST_JOINED: Duration = Duration::from_secs(10);

/// Whether a taint with this key is only there to steer, so that the planner must not see it.
pub(crate) fn is_ours(node: &Node, key: &str) -> bool {
    key == HOLD
        || key == crate::disruption::AVOID
        || (key == cordon::TAINT && cordon::since(node).is_some())
}

pub(crate) fn is_held(node: &Node) -> bool {
    objects::has_taint(node, HOLD)
}

/// The hold for the Node of `claim`, unless it is pointless or could keep the Node from starting.
pub(crate) fn hold_for(context: &Context, claim: &NodeClaim, node: &Node) -> Option<core::Taint> {
    annotation(claim, RESERVATIONS).filter(|_| context.settings.steering)?;
    let mut node_labels = labels(node.labels());
    node_labels.extend(labels(claim.labels()));
    let [hold, not_ready] = [HOLD, NOT_READY].map(|key| [Taint::new(key, Effect::NoSchedule)]);
    let startup: Vec<_> =
        claim.spec.startup_taints.iter().map(cloud_provider::convert::taint).collect();
    // One that is made to run on a node which is not ready yet may be what makes it ready.
    let would_be_kept_off = |daemon: &Pod| {
        let tolerates = |taints: &[Taint]| daemon.shape.blocked_by(taints).is_none();
        let starts_early = tolerates(&not_ready) || startup.chunks(1).any(tolerates);
        starts_early && !tolerates(&hold) && daemon.shape.may_run_on(&node_labels, &[])
    };
    let is_safe = !context.index.lock().daemon_templates().any(would_be_kept_off);
    is_safe.then(|| core::Taint {
        key: HOLD.to_owned(),
        effect: "NoSchedule".to_owned(),
        ..core::Taint::default()
    })
}

/// Holds a Node that joins without the `unregistered` taint while the cloud controller manager's
/// taint still keeps pods off it. Registration would come a moment too late.
pub(crate) async fn hold_early(context: &Context, node: &Node) -> Result<()> {
    let is_due = objects::awaits_cloud_controller(node)
        && !objects::has_taint(node, UNREGISTERED)
        && !is_held(node)
        && objects::since(objects::created(node)) < JUST_JOINED;
    let claim = context.claims.get(&ObjectRef::new(&node.name_any()));
    let claim = claim.filter(|claim| is_due && context.is_ours(claim));
    if let Some(hold) = claim.and_then(|claim| hold_for(context, &claim, node)) {
        let taints: Vec<_> = objects::taints(node).iter().chain([&hold]).collect();
        patch(&context.api(), node, json!({"spec": {"taints": taints}})).await.or_gone()?;
    }
    Ok(())
}

pub(super) async fn lift(context: &Context, node: &Node) {
    let (api, mut node) = (context.api::<Node>(), node.clone());
    for _ in 0..MOST_CONFLICTS {
        let taints: Vec<_> =
            objects::taints(&node).iter().filter(|taint| taint.key != HOLD).collect();
        let error = match patch(&api, &node, json!({"spec": {"taints": taints}})).await.or_gone() {
            Ok(()) => return,
            Err(error) => error,
        };
        match (&error, get(&api, &node.name_any()).await) {
            (kube::Error::Api(status), Ok(current)) if status.is_conflict() => node = current,
            _ => return tracing::warn!(node = node.name_any(), %error, "cannot lift a hold yet"),
        }
    }
}

/// For start-up and shutdown, when nobody is steering.
pub(crate) async fn lift_every_hold(context: &Context) {
    // Asked of the API server, as the watch may not show our last writes.
    let closed = |it: Node| Some(it).filter(|it| is_held(it) || cordon::since(it).is_some());
    let nodes = match context.list(closed).await {
        Ok(nodes) => nodes,
        Err(error) => return tracing::warn!(%error, "cannot look for held nodes"),
    };
    let open = async |node: &Node| {
        if is_held(node) {
            lift(context, node).await;
        } else {
            cordon::lift(context, node).await;
        }
    };
    join_all(nodes.iter().map(open)).await;
}
