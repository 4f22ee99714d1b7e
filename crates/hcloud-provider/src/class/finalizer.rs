//! Keeps a deleted class for as long as claims use it.

use std::time::Duration;

use karpenter_types::NodeClaim;
use kube::api::ListParams;
use kube::{Api, Resource, ResourceExt};
use nodeclass_types::HCloudNodeClass;
use nodeclass_types::names::TERMINATION_FINALIZER;
use operator_runtime::control::{Event, OrGone, Unreadable, list, patch};
use serde_json::json;

use crate::{CLASS_KIND, HcloudProvider};

const NAMES_SHOWN: usize = 5;
/// A class can wait for days, and each look lists all claims. So the pause grows from one to the other.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_mins(1)];

/// The class with our finalizer.
pub(super) async fn hold(
    provider: &HcloudProvider,
    class: &HCloudNodeClass,
) -> kube::Result<HCloudNodeClass> {
    if class.finalizers().iter().any(|name| name == TERMINATION_FINALIZER) {
        return Ok(class.clone());
    }
    set(provider, class, Some(TERMINATION_FINALIZER)).await
}

/// Lets `class` go, or says when to look again.
pub(super) async fn release(
    provider: &HcloudProvider,
    class: &HCloudNodeClass,
) -> kube::Result<Option<Duration>> {
    if !class.finalizers().iter().any(|name| name == TERMINATION_FINALIZER) {
        return Ok(None);
    }
    let user = |claim: Result<NodeClaim, Box<Unreadable>>| {
        let NodeClaim { metadata, spec, .. } = claim.ok()?;
        let reference = &spec.node_class_ref;
        metadata
            .name
            .filter(|_| CLASS_KIND.is_named_by(reference) && reference.name == class.name_any())
    };
    let mut names = list(&provider.kube, ListParams::default(), user).await?;
    names.truncate(NAMES_SHOWN);
    if names.is_empty() {
        return set(provider, class, None).await.or_gone().map(|()| None);
    }
    let message =
        format!("The class stays until its NodeClaims are gone, such as {}", names.join(", "));
    provider
        .events
        .publish(class.object_ref(&()), Event::normal("WaitingOnNodeClaimTermination", message));
    let deleted = class.metadata.deletion_timestamp.as_ref().map_or_default(|time| time.0);
    let waited = jiff::Timestamp::now().duration_since(deleted).unsigned_abs();
    Ok(Some((waited / 10).clamp(PAUSES[0], PAUSES[1])))
}

async fn set(
    provider: &HcloudProvider,
    class: &HCloudNodeClass,
    ours: Option<&str>,
) -> kube::Result<HCloudNodeClass> {
    let others =
        class.finalizers().iter().map(String::as_str).filter(|it| *it != TERMINATION_FINALIZER);
    let changes = json!({"metadata": {"finalizers": others.chain(ours).collect::<Vec<_>>()}});
    patch(&Api::all(provider.kube.clone()), class, changes).await
}
