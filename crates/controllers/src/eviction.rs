//! Takes one pod off its node. An error is the reason why it is still there, for a user to read.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, EvictParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use operator_runtime::control::{self, Event};
use planner::Resident;

use crate::context::Context;
use crate::index::{Key, pod};
use crate::{objects, surge, telemetry};

/// Evicts `pod`, or asks for its successor if it wants that first. `reason` is a label value of the
/// metric that counts these, and `message` that of its event.
pub(crate) async fn evict(
    context: &Context,
    pod: &Pod,
    reason: &str,
    message: String,
) -> Result<(), String> {
    if surge::applies(context, pod) {
        return surge::begin(context, pod).await.map_err(|error| error.to_string());
    }
    evict_now(context, pod, reason, message).await
}

/// The message for a pod whose node goes for `reason`.
pub(crate) fn with_its_node(reason: &str) -> String {
    format!("Evicted from a node that is going: {reason}")
}

pub(crate) async fn evict_now(
    context: &Context,
    pod: &Pod,
    reason: &str,
    message: String,
) -> Result<(), String> {
    let params = EvictParams { delete_options: Some(objects::only(pod)), ..EvictParams::default() };
    let outcome = api(context, pod).evict(&pod.name_any(), &params).await.map(drop);
    match &outcome {
        Ok(()) => telemetry::evicted(reason),
        Err(kube::Error::Api(status)) => telemetry::eviction_requested(status.code),
        Err(_) => {}
    }
    conclude(context, pod, outcome, Event::normal("Evicted", message))
}

/// Fails if an eviction of `pod` would.
pub(crate) async fn rehearse(context: &Context, pod: &Pod) -> kube::Result<()> {
    let params = EvictParams {
        delete_options: Some(DeleteParams { dry_run: true, ..objects::only(pod) }),
        post_options: PostParams { dry_run: true, ..PostParams::default() },
    };
    api(context, pod).evict(&pod.name_any(), &params).await.map(drop)
}

/// The one of `pods` that `resident` stands for, unless it is being deleted.
pub(crate) fn find<'a>(pods: &'a [Pod], resident: &Resident) -> Option<&'a Pod> {
    let key = Key {
        namespace: resident.pod.namespace.clone(),
        name: resident.mobility.as_ref()?.name.clone(),
    };
    pods.iter().find(|pod| Key::of(*pod) == key && objects::deleted(*pod).is_none())
}

/// Deletes `pod` whatever protects it, with so many `seconds` to stop.
pub(crate) async fn delete(context: &Context, pod: &Pod, seconds: u32) -> Result<(), String> {
    let params = objects::only(pod).grace_period(seconds);
    let outcome = control::delete(&api(context, pod), &pod.name_any(), &params).await;
    let event =
        Event::normal("Disrupted", "Deleted, as its node's terminationGracePeriod is ending");
    conclude(context, pod, outcome, event)
}

/// Tells of a pod that stays on `node`, and returns the message.
pub(crate) fn report_refusal(context: &Context, node: &Node, pod: &Pod, why: &str) -> String {
    let pod = pod::full_name(pod);
    let message = format!("Cannot evict {pod}: {why}");
    if context.publish(node, Event::warning("FailedDraining", &message)) {
        tracing::info!(node = node.name_any(), %pod, why, "a drain is waiting");
    }
    message
}

fn api(context: &Context, pod: &Pod) -> Api<Pod> {
    Api::namespaced(context.client.clone(), &pod.namespace().unwrap_or_default())
}

fn conclude(
    context: &Context,
    pod: &Pod,
    outcome: kube::Result<()>,
    event: Event,
) -> Result<(), String> {
    match outcome {
        Ok(()) => _ = context.pod_events.publish(pod.object_ref(&()), event),
        // The pod has gone, or another has taken its name.
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
        Err(kube::Error::Api(status)) => {
            // Only the causes name the PodDisruptionBudget.
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let parts: Vec<_> =
                [&*status.message].into_iter().chain(causes.map(|it| &*it.message)).collect();
            return Err(parts.join(" "));
        }
        Err(error) => return Err(error.to_string()),
    }
    Ok(())
}
