//! Tells kube-scheduler which node to try first for a pod, and to keep its room there.

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use planner::Plan;
use serde_json::json;

use crate::context::Context;
use crate::index::{Key, Waiting};
use crate::view::View;

const CONCURRENT_WRITES: usize = 16;

/// Nominates the pods that `plan` puts on the nodes `in_wave`, and says how many it could.
pub(super) async fn nominate(
    context: &Context,
    view: &View,
    plan: &Plan,
    in_wave: impl Fn(&Node) -> bool,
) -> usize {
    let mut due = Vec::new();
    for fit in &plan.fits {
        let Some(node) = view.members[fit.node].node.as_deref().filter(|node| in_wave(node)) else {
            continue;
        };
        for (key, pod) in fit.pods.iter().map(|pods| &view.pending[pods.group]) {
            due.extend(pod.waiting.as_deref().map(|waiting| (key, waiting, node.name_any())));
        }
    }
    let writes = stream::iter(due)
        .map(async |(key, waiting, node)| write(context, key, waiting, &node).await);
    writes
        .buffer_unordered(CONCURRENT_WRITES)
        .filter(|written| std::future::ready(*written))
        .count()
        .await
}

/// Nominates a pod unless it has a nomination or has changed since it was seen. It is only a hint,
/// so a failure is not repeated.
pub(super) async fn write(context: &Context, key: &Key, seen: &Waiting, node: &str) -> bool {
    if seen.nominated.is_some() {
        return false;
    }
    let changes = json!({"metadata": {"resourceVersion": seen.resource_version}, "status": {"nominatedNodeName": node}});
    let api = Api::<Pod>::namespaced(context.client.clone(), &key.namespace);
    let outcome =
        api.patch_status(&key.name, &PatchParams::default(), &Patch::Merge(changes)).await;
    outcome
        .inspect_err(|error| tracing::debug!(pod = %key.name, %error, "cannot nominate a pod"))
        .is_ok()
}
