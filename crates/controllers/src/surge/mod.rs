//! Gives the pod of a Deployment a ready successor before it is evicted.
//!
//! The pod *stands aside*: it loses the label by which its ReplicaSet counts it, and keeps those by
//! which Services select it. The ReplicaSet makes another, and no spec changes that an autoscaler
//! or a GitOps tool could set back. All that a restart needs is on the pod.

mod follow;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Resource, ResourceExt};
use operator_runtime::control::{Event, patch};
use planner::{Declined, Storage, Surge};
use serde_json::{Value, json};

pub(crate) use self::follow::run;
use crate::Extra;
use crate::context::Context;
use crate::extras::Extras;
use crate::index::pod::{self, TEMPLATE_HASH};
use crate::index::{Key, PodEntry};
use crate::objects::{after, annotation};

/// On a Deployment or its pods: anything but `false` asks for it.
const SURGE: &str = "karpenter.hetzner.cloud/surge";
/// On a pod that stands aside: since when, and the label that it has lost.
const SINCE: &str = "karpenter.hetzner.cloud/surge-since";
pub(crate) const SAVED_HASH: &str = "karpenter.hetzner.cloud/surge-template-hash";
/// On a pod that has been put back.
const FAILED_AT: &str = "karpenter.hetzner.cloud/surge-failed-at";

/// What a pod's annotations say.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Notes {
    wish: Option<bool>,
    aside_since: Option<Timestamp>,
    failed_at: Option<Timestamp>,
}

impl Notes {
    pub(crate) fn of(pod: &Pod) -> Self {
        let time = |key| annotation(pod, key).map(|text| text.parse().unwrap_or_default());
        Self {
            wish: wish(pod),
            aside_since: time(SINCE).filter(|_| stands_aside(pod)),
            failed_at: time(FAILED_AT),
        }
    }

    pub(crate) fn stands_aside(&self) -> bool {
        self.aside_since.is_some()
    }

    /// Whether the last successor has failed so lately that another would too.
    pub(crate) fn has_just_failed(&self, context: &Context) -> bool {
        self.failed_at.is_some_and(|at| Timestamp::now() < after(at, context.settings.surge))
    }
}

pub(crate) fn wish(object: &impl Resource) -> Option<bool> {
    Some(!annotation(object, SURGE)?.trim().eq_ignore_ascii_case("false"))
}

pub(crate) fn stands_aside(pod: &Pod) -> bool {
    annotation(pod, SINCE).is_some() && annotation(pod, SAVED_HASH).is_some()
}

/// `None` if the pod does not ask for a successor.
pub(crate) fn judge(
    context: &Context,
    extras: &Extras,
    key: &Key,
    pod: &PodEntry,
) -> Option<Surge> {
    let details = &pod.details;
    if details.surge.stands_aside() {
        return Some(Surge::UnderWay);
    }
    let deployment = details
        .deployment
        .as_ref()
        .and_then(|name| extras.workload(Extra::Deployment, &key.sibling(name)));
    let set = details.controller.as_ref().filter(|(kind, _)| *kind == Extra::StatefulSet);
    let workload =
        deployment.or_else(|| extras.workload(Extra::StatefulSet, &key.sibling(&set?.1)));
    details.surge.wish.or_else(|| workload?.wants_surge).filter(|is_wanted| *is_wanted)?;

    let has_one_writer = |name: &&_| {
        let claim = context.lookups.claim(&key.namespace, name);
        claim.is_none_or(|claim| {
            // The successor gets an ephemeral volume of its own.
            let is_ephemeral = claim.owner_references().iter().any(|it| it.uid == *pod.uid);
            let mut modes = claim.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten());
            !is_ephemeral && !modes.any(|mode| mode.ends_with("Many"))
        })
    };
    let declined = match (deployment, pod.claims.iter().find(|it| has_one_writer(&it.as_str()))) {
        _ if set.is_some() => Declined::StatefulSet,
        _ if !context.settings.features.surge => Declined::Off,
        (None, _) => Declined::NoDeployment,
        (Some(it), _) if it.is_recreated => Declined::Recreate,
        (_, Some(claim)) => Declined::SingleWriter(claim.clone()),
        _ if !pod.is_ready => Declined::NotReady,
        _ => return Some(Surge::Granted),
    };
    Some(Surge::Declined(declined))
}

/// Whether `pod` is not to be evicted now, as it has or gets a successor first.
pub(crate) fn applies(context: &Context, pod: &Pod) -> bool {
    // It is asked for again only where its node cannot stay.
    if Notes::of(pod).has_just_failed(context) {
        return false;
    }
    let (key, index) = (Key::of(pod), context.index.lock());
    let judged =
        index.pod(&key).and_then(|entry| judge(context, &context.extras.lock(), &key, entry));
    stands_aside(pod) || matches!(judged, Some(Surge::Granted | Surge::UnderWay))
}

/// Lets `pod` stand aside, unless it does.
pub(crate) async fn begin(context: &Context, pod: &Pod) -> kube::Result<()> {
    if stands_aside(pod) {
        return Ok(());
    }
    let notes =
        json!({SINCE: Timestamp::now(), SAVED_HASH: pod::template_hash(pod), FAILED_AT: null});
    rewrite(context, pod, None, &notes).await?;
    tracing::info!(pod = %pod::full_name(pod), "asked for a pod's successor");
    let event = Event::normal("SurgeStarted", "The pod is evicted once its successor is Ready");
    context.pod_events.publish(pod.object_ref(&()), event);
    Ok(())
}

/// Gives `pod` back to its ReplicaSet, which then deletes a successor that is not ready.
async fn roll_back(context: &Context, pod: &Pod, why: &str) -> kube::Result<()> {
    let notes = json!({SINCE: null, SAVED_HASH: null, FAILED_AT: Timestamp::now()});
    rewrite(context, pod, pod::template_hash(pod), &notes).await?;
    tracing::warn!(pod = %pod::full_name(pod), why, "gave a pod back to its ReplicaSet");
    let event =
        Event::warning("SurgeRolledBack", format!("The pod stays with its ReplicaSet, as {why}"));
    context.pod_events.publish(pod.object_ref(&()), event);
    Ok(())
}

/// The ReplicaSet controls the pod exactly while that has the `hash`. It always owns it, so that
/// the pod goes with its Deployment even if we never come back.
async fn rewrite(
    context: &Context,
    pod: &Pod,
    hash: Option<&str>,
    notes: &Value,
) -> kube::Result<()> {
    let mut owners = pod.owner_references().to_vec();
    if let Some(set) = owners.iter_mut().find(|owner| owner.kind == "ReplicaSet") {
        set.controller = Some(hash.is_some());
    }
    let metadata =
        json!({"labels": {TEMPLATE_HASH: hash}, "annotations": notes, "ownerReferences": owners});
    patch(&api(context, &Key::of(pod)), pod, json!({"metadata": metadata})).await.map(drop)
}

fn api(context: &Context, key: &Key) -> Api<Pod> {
    Api::namespaced(context.client.clone(), &key.namespace)
}
