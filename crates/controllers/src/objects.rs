//! Small questions about Kubernetes objects, and the writes that several loops share.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, Node};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::{self, Stamp};
use karpenter_types::names::condition::LAUNCHED;
use karpenter_types::names::{TERMINATION_FINALIZER, taint};
use kube::api::{DeleteParams, Preconditions};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

/// The reason of a condition that has no answer yet.
pub(crate) const AWAITING: &str = "AwaitingReconciliation";
/// Set by a kubelet that waits for the cloud controller manager.
const CLOUD_UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

pub(crate) fn name(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

pub(crate) fn label<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.labels().get(key).map(String::as_str)
}

pub(crate) fn annotation<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.annotations().get(key).map(String::as_str)
}

pub(crate) fn created(object: &impl Resource) -> Timestamp {
    object.meta().creation_timestamp.as_ref().map_or_default(|time| time.0)
}

pub(crate) fn deleted(object: &impl Resource) -> Option<Timestamp> {
    object.meta().deletion_timestamp.as_ref().map(|time| time.0)
}

pub(crate) fn since(then: Timestamp) -> Duration {
    Timestamp::now().duration_since(then).try_into().unwrap_or_default()
}

pub(crate) fn after(then: Timestamp, wait: Duration) -> Timestamp {
    then.checked_add(wait).unwrap_or(Timestamp::MAX)
}

pub(crate) fn stamp(object: &impl Resource) -> Stamp {
    Stamp { now: Timestamp::now(), generation: object.meta().generation }
}

pub(crate) fn has_finalizer(object: &impl Resource) -> bool {
    object.finalizers().iter().any(|name| name == TERMINATION_FINALIZER)
}

/// The finalizers of `object`, with ours or without it.
pub(crate) fn finalizers(object: &impl Resource, with_ours: bool) -> Vec<&str> {
    let others = object
        .finalizers()
        .iter()
        .map(String::as_str)
        .filter(|name| *name != TERMINATION_FINALIZER);
    others.chain(with_ours.then_some(TERMINATION_FINALIZER)).collect()
}

pub(crate) fn finalizer_patch(object: &impl Resource, with_ours: bool) -> Value {
    json!({"metadata": {"finalizers": finalizers(object, with_ours)}})
}

pub(crate) fn blocking_owner(owner: &impl Resource<DynamicType = ()>) -> Option<OwnerReference> {
    Some(OwnerReference { block_owner_deletion: Some(true), ..owner.owner_ref(&())? })
}

/// Deletes this very object, not a later one of the same name.
pub(crate) fn only(object: &impl Resource) -> DeleteParams {
    DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid(), resource_version: None })
}

pub(crate) fn claim_conditions(claim: &NodeClaim) -> &[Condition] {
    claim.status.as_ref().map_or(&[], |status| &status.conditions)
}

/// When the condition `type_` of `claim` became true, if it is.
pub(crate) fn reached(claim: &NodeClaim, type_: &str) -> Option<Timestamp> {
    let condition = conditions::find(claim_conditions(claim), type_)?;
    (condition.status == "True").then_some(condition.last_transition_time.0)
}

pub(crate) fn claim_provider_id(claim: &NodeClaim) -> Option<&str> {
    claim.status.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

pub(crate) fn node_provider_id(node: &Node) -> Option<&str> {
    node.spec.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

pub(crate) fn is_node_of(claim: &NodeClaim, node: &Node) -> bool {
    claim_provider_id(claim).is_some_and(|id| node_provider_id(node) == Some(id))
}

pub(crate) fn launch_has_failed(claim: &NodeClaim) -> bool {
    let launched = conditions::find(claim_conditions(claim), LAUNCHED);
    launched.is_some_and(|launched| launched.status != "True" && launched.reason != AWAITING)
}

/// When `node` turned Ready, if it is.
pub(crate) fn ready_since(node: &Node) -> Option<Timestamp> {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready =
        conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    Some(ready.last_transition_time.as_ref().map_or(created(node), |time| time.0))
}

pub(crate) fn is_ready(node: &Node) -> bool {
    ready_since(node).is_some()
}

pub(crate) fn taints(node: &Node) -> &[core::Taint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

pub(crate) fn has_taint(node: &Node, key: &str) -> bool {
    taints(node).iter().any(|taint| taint.key == key)
}

pub(crate) fn awaits_cloud_controller(node: &Node) -> bool {
    has_taint(node, CLOUD_UNINITIALIZED)
}

/// The taints of `node`, with the one that keeps new pods off a node that is going, or without it.
pub(crate) fn disrupted_taints(node: &Node, disrupted: bool) -> Vec<core::Taint> {
    let ours = core::Taint {
        key: taint::DISRUPTED.to_owned(),
        effect: "NoSchedule".to_owned(),
        ..core::Taint::default()
    };
    let others = taints(node).iter().filter(|taint| taint.key != taint::DISRUPTED).cloned();
    others.chain(disrupted.then_some(ours)).collect()
}

/// They are most of a Node, and nothing reads them.
pub(crate) fn drop_images(node: &mut Node) {
    node.status.iter_mut().for_each(|status| status.images = None);
}
