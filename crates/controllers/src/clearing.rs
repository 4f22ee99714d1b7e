//! Makes room for the pods of DaemonSets on full nodes, as the planner's [`Clearing`] says.
//!
//! The pods in their way count as pending until they have room elsewhere. Their node is then
//! cordoned, or their successors would take the room straight back.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use operator_runtime::control::Event;
use planner::{Clearing, Progress, Role, WorkloadId};
use scheduling_requirements::SmolStr;
use tokio::time::Instant;

use crate::context::{Context, Freshness, Result};
use crate::index::Key;
use crate::index::pod::{self, Protection};
use crate::objects::{self, since};
use crate::steering::cordon;
use crate::view::{self, View};
use crate::{eviction, surge};

/// Twice the usual grace period of a pod.
const IDLE_CORDON: Duration = Duration::from_mins(1);
/// Pods that tolerate a cordon can take the room again, and must not be evicted for ever.
const MOST_TRIES: usize = 3 * TRY;
/// A look that evicts some of the pods counts for their share of this, and one that fails for 1.
const TRY: usize = 30;
const TRIES_REMEMBERED: Duration = Duration::from_hours(1);
const SELDOM: Duration = Duration::from_mins(15);

/// The pods that need room elsewhere, each with the architecture that it must stay on.
pub(crate) type Displaced = HashMap<Key, Option<SmolStr>>;

#[derive(Default)]
struct Memory {
    /// How often room has been made in vain on each node, and when last.
    tries: HashMap<SmolStr, (usize, Instant)>,
    /// When each workload last lost a pod, whose successor may not show yet.
    disturbed: HashMap<WorkloadId, Instant>,
    /// The pods for which nothing could be done at the last look, and when that was.
    stuck: Option<(Vec<Arc<str>>, Instant)>,
}

pub(crate) async fn run(context: &Context) {
    let mut memory = Memory::default();
    loop {
        tokio::time::sleep(context.settings.poll * 2).await;
        context.supervision.step("DaemonSets", pass(context, &mut memory)).await;
    }
}

async fn pass(context: &Context, memory: &mut Memory) {
    let mut shut_out: Vec<_> = context
        .index
        .lock()
        .pods()
        .filter_map(|(_, it)| Some((it.shut_out_of()?.clone(), it.uid.clone())))
        .collect();
    shut_out.sort();
    let is_needy = |node: &str| shut_out.iter().any(|(name, _)| name == node);
    for node in context.nodes.state_filter(|node| cordon::since(node).is_some()) {
        if !is_needy(objects::name(&*node)) || has_waited_enough(context, &node) {
            cordon::lift(context, &node).await;
        }
    }
    memory.tries.retain(|node, (_, at)| is_needy(node) && at.elapsed() < TRIES_REMEMBERED);
    memory.disturbed.retain(|_, at| at.elapsed() < context.settings.disruption.settling);
    let uids: Vec<_> = shut_out.into_iter().map(|(_, uid)| uid).collect();
    let is_stuck =
        |(seen, at): &(_, Instant)| *seen == uids && at.elapsed() < context.settings.audit;
    if uids.is_empty() || memory.stuck.as_ref().is_some_and(is_stuck) {
        return displace(context, Displaced::new());
    }

    let (began, view) = (Instant::now(), View::for_clearing(context).await);
    let mut clearings =
        view::decide(&view.snapshot, |all| Clearing::of_all(all, Timestamp::now())).await;
    let name = |it: &Clearing| view.members[it.node].node.as_deref().map_or_default(objects::name);
    clearings.retain(|it| memory.tries.get(name(it)).is_none_or(|(tries, _)| *tries < MOST_TRIES));
    let displaced = clearings.iter().flat_map(|it| &it.displaced).map(|(_, pods)| {
        (
            Key { namespace: pods.pod.namespace.clone(), name: pods.name.clone() },
            pods.architecture.clone(),
        )
    });
    displace(context, displaced.collect());
    let is_idle = |it: &Clearing| {
        matches!(it.progress, Progress::Held(_) | Progress::LastReady(_) | Progress::Hopeless)
    };
    let is_starting =
        view.snapshot.nodes.iter().any(|it| it.phase.is_coming() && !it.shut_out.is_empty());
    memory.stuck = (!is_starting && clearings.iter().all(is_idle)).then(|| (uids, Instant::now()));

    for clearing in &clearings {
        let Some(node) = view.members[clearing.node].node.as_deref() else { continue };
        let planned = &view.snapshot.nodes[clearing.node];
        let daemons =
            planned.shut_out.iter().map(|it| it.daemon_set.as_str()).collect::<Vec<_>>().join(", ");
        let report = |why: &(dyn Display + Sync)| {
            let message = format!("{daemons} has no room here: {why}");
            context.publish(node, Event::warning("DaemonSetBlocked", message).repeat_after(SELDOM));
        };
        let Progress::Due(due) = &clearing.progress else {
            if is_idle(clearing) {
                report(&clearing.progress);
            }
            continue;
        };
        let workloads =
            || due.iter().filter_map(|&it| planned.residents[it].mobility.as_ref()?.workload);
        // A pod that has lost a race has never run.
        let is_move = !clearing.displaced.is_empty();
        if is_move && workloads().any(|it| memory.disturbed.get(&it).is_some_and(|at| *at < began))
        {
            continue;
        }
        let spent = match evict(context, node, planned, due, &daemons).await {
            Ok(false) => continue,
            Ok(true) => {
                memory.disturbed.extend(workloads().map(|it| (it, Instant::now())));
                (TRY * due.len()).div_ceil(clearing.displaced.len().max(due.len()))
            }
            Err(error) => {
                tracing::warn!(node = node.name_any(), %error, "cannot make room for a DaemonSet yet");
                report(&"an eviction was refused, and the operator's log says why");
                1
            }
        };
        let tries = memory.tries.get(name(clearing)).map_or(0, |it| it.0);
        memory.tries.insert(name(clearing).into(), (tries + spent, Instant::now()));
    }
}

fn displace(context: &Context, pods: Displaced) {
    let mut known = context.displaced.lock();
    if pods.keys().any(|key| !known.contains_key(key)) {
        context.batch.notify_one();
    }
    *known = pods;
}

/// A pod that is slow to stop, or waits for its successor, is given as long as in a move.
fn has_waited_enough(context: &Context, node: &Node) -> bool {
    let is_leaving = || {
        let (index, name) = (context.index.lock(), node.metadata.name.as_deref());
        index.pods().any(|(_, it)| {
            it.node.as_deref() == name
                && it.role == Role::Incidental
                && it.details.controller.is_some()
        })
    };
    let waited = cordon::since(node).map_or_default(since);
    waited > context.settings.disruption.patience || (waited > IDLE_CORDON && !is_leaving())
}

/// Says whether all the residents that are `due` have been sent off. None is unless a fresh look
/// shows that all may be.
async fn evict(
    context: &Context,
    node: &Node,
    planned: &planner::Node,
    due: &[usize],
    daemons: &str,
) -> Result<bool> {
    let pods = context.pods_on(node, Freshness::Exact).await?;
    let has_come = |pod: &Pod| {
        pod::is_daemon(pod) && planned.shut_out.iter().any(|it| it.name == objects::name(pod))
    };
    let victims = due.iter().map(|&index| {
        let pod = eviction::find(&pods, &planned.residents[index])?;
        (pod::role(pod) == Role::Workload && !Protection::of(pod).holds_at(Timestamp::now()))
            .then_some(pod)
    });
    let Some(victims) = victims.collect::<Option<Vec<_>>>().filter(|_| !pods.iter().any(has_come))
    else {
        return Ok(false);
    };
    for pod in victims.iter().filter(|pod| !surge::applies(context, pod)) {
        eviction::rehearse(context, pod).await?;
    }
    cordon::set(context, node).await?;
    for pod in victims {
        let message = format!("Evicted to make room for the DaemonSet {daemons}");
        if let Err(why) = eviction::evict(context, pod, "DaemonSet", message).await {
            eviction::report_refusal(context, node, pod, &why);
            return Ok(false);
        }
    }
    tracing::info!(node = node.name_any(), daemons, pods = due.len(), "made room for a DaemonSet");
    Ok(true)
}
