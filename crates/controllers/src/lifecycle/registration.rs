//! Finds a claim's Node, and gives it the claim's labels and taints.

use std::collections::BTreeMap;

use cloud_provider::convert;
use k8s_openapi::api::core::v1::{Node, Taint};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::Status;
use karpenter_types::names::condition::{LAUNCHED, REGISTERED};
use karpenter_types::names::taint::UNREGISTERED;
use kube::ResourceExt;
use operator_runtime::control::{Event, patch};
use scheduling_requirements::{keys, labels};
use serde_json::json;

use super::{Step, give_up};
use crate::context::{Context, Result};
use crate::objects::{self, label};
use crate::pool_status::{self, Outcome};
use crate::view::{REPLACES, RESERVATIONS};
use crate::{pause, steering, telemetry};

/// On a Node: `"true"` if something else applies the claim's taints.
const DO_NOT_SYNC_TAINTS: &str = "karpenter.sh/do-not-sync-taints";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) async fn run(context: &Context, claim: &mut NodeClaim) -> Result<Step> {
    let (status, reason, message) = match context.nodes_of(claim).as_slice() {
        // Until then the zone label is not settled.
        [node] if !objects::awaits_cloud_controller(node) => {
            register(context, claim, node).await?;
            return Ok(Step::Continue(()));
        }
        [] | [_] => (
            Status::Unknown,
            "NodeNotFound",
            "no Node with this provider id has joined and been set up by the cloud controller manager",
        ),
        _ => (Status::False, "MultipleNodesFound", "several Nodes have this provider id"),
    };
    context.set_condition(claim, REGISTERED, status, reason, message).await?;

    let waited = objects::since(objects::reached(claim, LAUNCHED).unwrap_or_default());
    if let Some(left) = context.settings.registration_timeout.checked_sub(waited) {
        return Ok(Step::Break(Some(left)));
    }
    pause::note_failure(context, claim, "the last never joined").await?;
    pool_status::record(context, claim, Outcome::Failed("RegistrationFailed"));
    let event = Event::warning(
        "RegistrationTimeout",
        format!("Gave up waiting: {message}. Check the user data"),
    );
    give_up(context, claim, "registration_timeout", event).await?;
    Ok(Step::Break(None))
}

async fn register(context: &Context, claim: &mut NodeClaim, node: &Node) -> Result<()> {
    let mut corrected = labels(claim.labels());
    context.provider.correct_labels(&mut corrected, &labels(node.labels()));
    let corrected: BTreeMap<_, _> =
        corrected.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    if corrected != *claim.labels() {
        *claim = patch(&context.api(), claim, json!({"metadata": {"labels": corrected}})).await?;
    }

    // Just before the Node gets the claim's annotations, so that it inherits no note of them.
    revoke_credentials(context, claim).await;
    // Done only once: a startup taint that has been lifted since must not come back.
    if label(node, keys::REGISTERED) != Some("true") || !objects::has_finalizer(node) {
        let hold = steering::hold_for(context, claim, node);
        patch(&context.api(), node, adoption(claim, node, hold)).await?;
        let is_tainted = !claim.spec.taints.is_empty() || !claim.spec.startup_taints.is_empty();
        if !objects::has_taint(node, UNREGISTERED) {
            let risk = if is_tainted { "the pool's taints" } else { "the pool's labels" };
            let message = format!(
                "The Node joined without the taint {UNREGISTERED}:NoExecute, so pods could land before {risk} were set. Add it in the user data"
            );
            context.publish(claim, Event::warning("UnregisteredTaintMissing", message));
        }
    }
    context.reach(claim, REGISTERED, json!({"nodeName": node.name_any()})).await?;
    tracing::info!(nodeclaim = claim.name_any(), node = node.name_any(), "registered");
    telemetry::node_created(claim);
    pool_status::record(context, claim, Outcome::Registered);
    Ok(())
}

/// A failure holds up nothing, and the audit calls it again.
pub(crate) async fn revoke_credentials(context: &Context, claim: &mut NodeClaim) {
    if let Err(error) = context.provider.registered(claim).await {
        tracing::warn!(nodeclaim = claim.name_any(), reason = error.reason, "{error}");
        context.publish(claim, Event::warning(error.reason, error.message));
    }
}

/// One write, so that no pod can be bound between losing one taint and gaining the others.
fn adoption(claim: &NodeClaim, node: &Node, hold: Option<Taint>) -> serde_json::Value {
    let mut taints = objects::taints(node).to_vec();
    taints.retain(|taint| taint.key != UNREGISTERED);
    if label(node, DO_NOT_SYNC_TAINTS) != Some("true") {
        taints.extend(hold.filter(|hold| !objects::has_taint(node, &hold.key)));
        for wanted in claim.spec.taints.iter().chain(&claim.spec.startup_taints).map(convert::taint)
        {
            let (key, effect) = (wanted.key.to_string(), wanted.effect.as_str().to_owned());
            if !taints.iter().any(|taint| taint.key == key && taint.effect == effect) {
                taints.push(Taint {
                    key,
                    effect,
                    value: Some(wanted.value.into()),
                    time_added: None,
                });
            }
        }
    }
    let mut labels = claim.labels().clone();
    labels.insert(keys::REGISTERED.to_owned(), "true".to_owned());
    let mut annotations = claim.annotations().clone();
    annotations.retain(|key, _| ![RESERVATIONS, REPLACES, LAST_APPLIED].contains(&key.as_str()));
    let others = node
        .owner_references()
        .iter()
        .filter(|owner| Some(&owner.uid) != claim.metadata.uid.as_ref());
    let owners: Vec<_> = others.cloned().chain(objects::blocking_owner(claim)).collect();
    json!({
        "metadata": {
            "labels": labels,
            "annotations": annotations,
            "finalizers": objects::finalizers(node, true),
            "ownerReferences": owners,
        },
        "spec": {"taints": taints},
    })
}
