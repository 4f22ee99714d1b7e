//! Takes one pod off its node. An error is the reason why it is still there, for a user to read.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::EvictParams;
use kube::{Api, Resource, ResourceExt};
use operator_runtime::control::Event;

use crate::context::Context;
use crate::index::pod;
use crate::{objects, telemetry};

pub(crate) async fn evict(context: &Context, pod: &Pod, reason: &str) -> Result<(), String> {
    let params = EvictParams { delete_options: Some(objects::only(pod)), ..EvictParams::default() };
    let outcome = api(context, pod).evict(&pod.name_any(), &params).await.map(drop);
    match &outcome {
        Ok(()) => telemetry::evicted(reason),
        Err(kube::Error::Api(status)) => telemetry::eviction_requested(status.code),
        Err(_) => {}
    }
    let event = Event::normal("Evicted", format!("Evicted from a node that is going: {reason}"));
    conclude(context, pod, outcome, event)
}

/// Deletes `pod` whatever protects it, with so many `seconds` to stop.
pub(crate) async fn delete(context: &Context, pod: &Pod, seconds: u32) -> Result<(), String> {
    let params = objects::only(pod).grace_period(seconds);
    let outcome = api(context, pod).delete(&pod.name_any(), &params).await.map(drop);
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
