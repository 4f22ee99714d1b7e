//! Gives a DaemonSet back the room that was planned for it on a new node.
//!
//! One that does not tolerate the hold gets its pod only when the node opens, in a race with every
//! pending pod. If it loses, a few of those pods are evicted, moments after they were bound. The
//! node is cordoned meanwhile, or their successors would take the room straight back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::names::condition::INITIALIZED;
use kube::api::{DeleteParams, EvictParams, PostParams};
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Resource, ResourceExt};
use operator_runtime::control::Event;
use planner::{PodShape, Role};
use scheduling_requirements::{Labels, Resources};

use super::cordon;
use crate::context::{Context, Freshness, Result};
use crate::index::pod::{self, Protection};
use crate::index::{Key, PodEntry};
use crate::objects::{self, deleted, reached, since};
use crate::take_over;

/// After this long a node's pods are settled, and are left alone.
const NEW_FOR: Duration = Duration::from_mins(3);
/// Twice the usual grace period of a pod.
const LONGEST_CORDON: Duration = Duration::from_mins(1);
/// Pods that tolerate a cordon can take the room again, and must not be evicted for ever.
const MOST_TRIES: u32 = 3;

pub(super) async fn run(context: &Context) {
    let mut tries = HashMap::new();
    loop {
        tokio::time::sleep(context.settings.poll * 2).await;
        context.supervision.step("DaemonSets", pass(context, &mut tries)).await;
    }
}

/// `tries` counts the evictions for each pod, by its UID.
async fn pass(context: &Context, tries: &mut HashMap<Arc<str>, u32>) {
    let is_daemon =
        |(_, pod): &(&Key, &PodEntry)| pod.role == Role::Daemon && pod.waiting.is_some();
    let shut_out: Vec<_> = context
        .index
        .lock()
        .pods()
        .filter(is_daemon)
        .map(|(key, pod)| (key.clone(), pod.clone()))
        .collect();
    for node in context.nodes.state_filter(|node| cordon::since(node).is_some()) {
        let name = node.metadata.name.as_deref();
        let is_awaited = shut_out.iter().any(|(_, daemon)| destination(daemon) == name);
        if !is_awaited || cordon::since(&node).is_some_and(|at| since(at) > LONGEST_CORDON) {
            cordon::lift(context, &node).await;
        }
    }
    tries.retain(|uid, _| shut_out.iter().any(|(_, daemon)| daemon.uid == *uid));
    for (key, daemon) in &shut_out {
        if tries.get(&daemon.uid) >= Some(&MOST_TRIES) {
            continue;
        }
        let ahead = shut_out.iter().map(|(_, other)| other).filter(|other| {
            other.uid != daemon.uid
                && tries.contains_key(&other.uid)
                && destination(other) == destination(daemon)
        });
        match make_room(context, key, daemon, &ahead.collect::<Vec<_>>()).await {
            Ok(true) => *tries.entry(daemon.uid.clone()).or_default() += 1,
            Ok(false) => {}
            Err(error) => {
                tracing::warn!(pod = %key.name, %error, "cannot make room for a DaemonSet yet");
            }
        }
    }
}

fn destination(daemon: &PodEntry) -> Option<&str> {
    daemon.waiting.as_ref()?.destination.as_deref()
}

/// Says whether it evicted anything. The room that was made for the pods `ahead` stays theirs.
async fn make_room(
    context: &Context,
    key: &Key,
    daemon: &PodEntry,
    ahead: &[&PodEntry],
) -> Result<bool> {
    let node = destination(daemon).and_then(|name| context.nodes.get(&ObjectRef::new(name)));
    let Some(node) = node.filter(|node| is_new(context, node)) else { return Ok(false) };
    let pods = context.pods_on(&node, Freshness::Exact).await?;
    let api = |namespace: &str| Api::<Pod>::namespaced(context.client.clone(), namespace);
    let Some(own) = api(&key.namespace).get_opt(&key.name).await? else { return Ok(false) };
    let mut room = planner::Node::new(&node).allocatable;
    for other in ahead {
        if !pods.iter().any(|pod| pod.metadata.uid.as_deref() == Some(&other.uid)) {
            room = room.minus(&other.shape.requests);
        }
    }
    let victims = victims(&room, &own, &pods);
    if victims.is_empty() || !lacks_room(&own) {
        return Ok(false);
    }
    let evict = async |pod: &Pod, dry_run| {
        let params = EvictParams {
            delete_options: Some(DeleteParams { dry_run, ..objects::only(pod) }),
            post_options: PostParams { dry_run, ..PostParams::default() },
        };
        api(&pod.namespace().unwrap_or_default()).evict(&pod.name_any(), &params).await
    };
    // None goes unless all of them may.
    for pod in &victims {
        evict(pod, true).await?;
    }
    cordon::set(context, &node).await?;
    for pod in victims {
        if let Err(error) = evict(pod, false).await {
            tracing::warn!(pod = pod.name_any(), %error, "cannot evict for a DaemonSet");
            break;
        }
        let message = format!(
            "Evicted from a new node, where it had taken the room of {}/{}",
            key.namespace, key.name
        );
        context.pod_events.publish(pod.object_ref(&()), Event::normal("Evicted", message));
    }
    Ok(true)
}

/// Whether kube-scheduler blames room, and not something that no eviction cures, such as a port.
fn lacks_room(pod: &Pod) -> bool {
    let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut verdicts = conditions.filter_map(|condition| condition.message.as_deref());
    verdicts.any(|verdict| verdict.contains("Insufficient") || verdict.contains("Too many pods"))
}

fn is_new(context: &Context, node: &Node) -> bool {
    let is_young = |started| since(started) < NEW_FOR;
    deleted(node).is_none()
        && context
            .claims_of(node)
            .iter()
            .filter(|claim| take_over::grace_of(context, claim).is_none())
            .any(|claim| reached(claim, INITIALIZED).is_some_and(is_young))
}

/// The pods whose going would let `daemon` fit: the smallest one that is enough, or else the largest
/// and so on. None if there is or will be room anyway, or if all that may go are not enough.
fn victims<'a>(allocatable: &Resources, daemon: &Pod, pods: &'a [Pod]) -> Vec<&'a Pod> {
    let requests = |pod: &Pod| {
        Some(PodShape::new("", &Labels::new(), pod.spec.as_ref()?, None).ok()?.requests)
    };
    let staying = pods.iter().filter(|pod| !pod::has_finished(pod) && deleted(*pod).is_none());
    let mut sized: Vec<_> = staying.filter_map(|pod| Some((requests(pod)?, pod))).collect();
    let mut load = requests(daemon).unwrap_or_default();
    for (requests, _) in &sized {
        load.add(requests);
    }
    let mut missing = load.minus(allocatable);

    // Only pods that a controller will replace without losing work, and that matter no more.
    let priority = |pod: &Pod| pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or(0);
    sized.retain(|(_, pod)| {
        let is_replaced =
            ["ReplicaSet", "StatefulSet"].iter().any(|kind| pod::owner(pod, kind).is_some());
        is_replaced
            && priority(pod) <= priority(daemon)
            && !Protection::of(pod).holds_at(Timestamp::now())
    });
    let mut chosen = Vec::new();
    while let Some(resource) = missing.exceeding(&Resources::default()) {
        sized.sort_by_key(|(requests, _)| requests.get(resource));
        let enough = sized.iter().position(|(requests, _)| missing.fits_in(requests));
        let Some(next) = enough.or(sized.len().checked_sub(1)) else { return Vec::new() };
        let (requests, pod) = sized.remove(next);
        missing = missing.minus(&requests);
        chosen.push(pod);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_fewest_and_smallest_replaceable_pods_go_and_only_if_that_is_enough() {
        let pods = [
            ("a", 1, "ReplicaSet"),
            ("b", 2, "ReplicaSet"),
            ("c", 3, "StatefulSet"),
            ("d", 4, "Job"),
        ]
        .map(|(name, cpu, kind)| {
            serde_json::from_value(json!({
                "metadata": {"name": name, "ownerReferences": [{"kind": kind}]},
                "spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]},
            }))
            .unwrap()
        });
        let room = Resources::parse([("cpu", "11"), ("pods", "110")]).unwrap();
        for (cpu, priority, expected) in
            [(1, 0, ""), (2, 0, "a"), (3, 0, "b"), (5, 0, "ca"), (8, 0, ""), (2, -1, "")]
        {
            let containers = json!([{"resources": {"requests": {"cpu": cpu}}}]);
            let daemon = json!({"spec": {"priority": priority, "containers": containers}});
            let chosen = victims(&room, &serde_json::from_value(daemon).unwrap(), &pods);
            let names: String = chosen.iter().map(|pod| pod.name_any()).collect();
            assert_eq!(names, expected, "{cpu} CPU at priority {priority}");
        }
    }
}
