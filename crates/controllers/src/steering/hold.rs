//! The taint that keeps a new Node closed until its pods have been nominated.

use futures::future::join_all;
use k8s_openapi::api::core::v1::{self as core, Node};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use kube::api::ListParams;
use operator_runtime::control::{OrGone, patch};
use planner::Pod;
use scheduling_requirements::{Effect, Taint, labels};
use serde_json::json;

use crate::context::Context;
use crate::objects::{self, annotation};
use crate::view::RESERVATIONS;

const HOLD: &str = "karpenter.hetzner.cloud/hold";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
/// How often a lift is repeated on the spot when someone else has just written to the Node.
const MOST_CONFLICTS: usize = 5;

/// Whether a taint with this key is only there to steer, so that the planner must not see it.
pub(crate) fn is_ours(key: &str) -> bool {
    key == HOLD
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

pub(super) async fn lift(context: &Context, node: &Node) {
    let (api, mut node) = (context.api::<Node>(), node.clone());
    for _ in 0..MOST_CONFLICTS {
        let taints: Vec<_> =
            objects::taints(&node).iter().filter(|taint| !is_ours(&taint.key)).collect();
        let error = match patch(&api, &node, json!({"spec": {"taints": taints}})).await.or_gone() {
            Ok(()) => return,
            Err(error) => error,
        };
        match (&error, api.get(&node.name_any()).await) {
            (kube::Error::Api(status), Ok(current)) if status.is_conflict() => node = current,
            _ => return tracing::warn!(node = node.name_any(), %error, "cannot lift a hold yet"),
        }
    }
}

/// For start-up and shutdown, when nobody is steering.
pub(crate) async fn lift_every_hold(context: &Context) {
    let ours = ListParams::default().labels(&context.provider.class_kind().label_key());
    match context.api::<Node>().list(&ours).await {
        Ok(nodes) => {
            let held = nodes.iter().filter(|node| is_held(node));
            join_all(held.map(|node| lift(context, node))).await;
        }
        Err(error) => tracing::warn!(%error, "cannot look for held nodes"),
    }
}
