//! Tells kube-scheduler which node to try first for a pod, and to keep its room there.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use operator_runtime::control::patch_status;
use planner::Plan;
use serde_json::json;

use super::TICK;
use crate::context::Context;
use crate::index::{Key, Waiting};
use crate::view::View;

const CONCURRENT_WRITES: usize = 16;
/// A nomination is erased by any failed attempt, so none is written while kube-scheduler is busy.
const SCHEDULER_QUIET: Duration = Duration::from_millis(500);
/// How often the nominations that a burst of attempts has cost are written again.
const MOST_PASSES: usize = 3;

pub(super) fn is_scheduler_quiet(context: &Context) -> bool {
    context.index.lock().last_attempt.elapsed() >= SCHEDULER_QUIET
}

/// Nominates the pods that `plan` puts on the nodes `in_wave`, and says how many that was.
pub(super) async fn nominate(
    context: &Context,
    view: &View,
    plan: &Plan,
    in_wave: impl Fn(&Node) -> bool,
) -> usize {
    let (nominees, mut written) = (nominees(view, plan, in_wave), 0);
    for _ in 0..MOST_PASSES {
        let writes = stream::iter(&nominees).map(async |(key, node)| {
            let seen = context
                .index
                .lock()
                .pod(key)?
                .waiting
                .clone()
                .filter(|seen| seen.nominated.is_none())?;
            Some(write(context, key, &seen, node).await)
        });
        let outcomes: Vec<_> = writes
            .buffer_unordered(CONCURRENT_WRITES)
            .filter_map(std::future::ready)
            .collect()
            .await;
        written += outcomes.iter().filter(|is_written| **is_written).count();
        if !outcomes.contains(&false) {
            break;
        }
        tokio::time::sleep(SCHEDULER_QUIET).await;
        while !is_scheduler_quiet(context) {
            tokio::time::sleep(TICK).await;
        }
    }
    written
}

fn nominees<'a>(
    view: &'a View,
    plan: &Plan,
    in_wave: impl Fn(&Node) -> bool,
) -> Vec<(&'a Key, String)> {
    let mut due = Vec::new();
    for fit in &plan.fits {
        let Some(node) = view.members[fit.node].node.as_deref().filter(|node| in_wave(node)) else {
            continue;
        };
        // kube-scheduler counts a node's nominees against each other's skew, and would refuse them all.
        let mut spread = HashMap::new();
        for pods in &fit.pods {
            let (key, pod) = (&view.pending[pods.group].0, &view.snapshot.pending[pods.group].pod);
            let is_allowed = pod.shape.zonal_skew().is_none_or(|skew| {
                let nominees = spread.entry(&pod.shape.spreads).or_insert(0);
                *nominees += 1;
                *nominees <= skew
            });
            due.extend(is_allowed.then(|| (key, node.name_any())));
        }
    }
    due
}

/// Nominates a pod unless it has changed since it was seen. It is only a hint,
/// so a failure is not repeated.
async fn write(context: &Context, key: &Key, seen: &Waiting, node: &str) -> bool {
    let (name, resource_version) =
        (Some(key.name.to_string()), Some(seen.resource_version.clone()));
    let pod = Pod {
        metadata: ObjectMeta { name, resource_version, ..ObjectMeta::default() },
        ..Pod::default()
    };
    let api = Api::namespaced(context.client.clone(), &key.namespace);
    let outcome = patch_status(&api, &pod, json!({"nominatedNodeName": node})).await;
    outcome
        .inspect_err(|error| tracing::debug!(pod = %key.name, %error, "cannot nominate a pod"))
        .is_ok()
}
