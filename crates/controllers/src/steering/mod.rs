//! Makes a plan come true under kube-scheduler, which does not know it.
//!
//! A new Node is held with a taint. When the nodes of a batch are up, the pods that are really
//! pending are planned onto them and nominated, and the holds are lifted together. Nothing is ever
//! bound, and if every hint is lost, the pods that are left over are simply planned again.

pub(crate) mod cordon;
mod hold;
mod nomination;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use karpenter_types::names::condition::INITIALIZED;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use scheduling_requirements::keys;
use tokio::time::Instant;

pub(crate) use self::hold::{hold_early, hold_for, is_held, is_ours, lift_every_hold};
use crate::context::Context;
use crate::index::PodEntry;
use crate::objects::{self, created, deleted, reached, since};
use crate::view::{self, View};

const TICK: Duration = Duration::from_millis(100);
/// kube-scheduler makes a pod wait 10 s at most before it tries it again.
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// Claims that were created this close together are of one batch.
const SAME_BATCH: Duration = Duration::from_secs(2);
/// The longest that one watch is taken to be behind another.
const WATCH_LAG: Duration = Duration::from_secs(10);

pub(crate) async fn run(context: &Context) {
    let longest = context.settings.hold;
    // The last third of the hold is for the writes.
    let (patience, last_write) = (longest * 2 / 3, longest * 9 / 10);
    let (mut ready_at, mut tried) = (HashMap::new(), HashMap::<String, Instant>::new());
    loop {
        tokio::time::sleep(TICK).await;
        let held = context.nodes.state_filter(is_held);
        if held.is_empty() {
            context.held.notified().await;
        }
        ready_at = (held.iter())
            .filter_map(|node| {
                // The kubelet's clock may run ahead of ours.
                let claimed = objects::ready_since(node)?.min(Timestamp::now());
                let name = node.name_any();
                let first_seen = ready_at.get(&name).copied();
                Some((name, first_seen.unwrap_or(claimed)))
            })
            .collect();
        // A hold that resists must not cost later waves their time.
        tried.retain(|name, _| ready_at.contains_key(name));
        for node in &held {
            if let Some(at) =
                tried.get_mut(objects::name(&**node)).filter(|at| at.elapsed() > longest / 10)
            {
                *at = Instant::now();
                context.supervision.step("steering", hold::lift(context, node)).await;
            }
        }
        ready_at.retain(|name, _| !tried.contains_key(name));
        let Some(waited) = ready_at.values().min().copied().map(since) else { continue };
        if waited < patience
            && !(held.iter().any(|node| is_usable(node))
                && is_complete(context)
                && nomination::is_scheduler_quiet(context))
        {
            continue;
        }
        let is_due = |node: &Node| {
            ready_at
                .get(&node.name_any())
                .is_some_and(|&at| is_usable(node) || since(at) >= patience)
        };
        let wave: Vec<_> = held.iter().filter(|node| is_due(node)).collect();

        let release = release(context, &wave, last_write.saturating_sub(waited));
        context.supervision.step("steering", release).await;
        tried.extend(wave.iter().map(|node| (node.name_any(), Instant::now())));
    }
}

/// Nominates pods for at most `time`, and opens the nodes of `wave`.
async fn release(context: &Context, wave: &[&Arc<Node>], time: Duration) {
    let steer = async {
        until_settled(context).await;
        let view = View::take(context).await;
        let plan = view::decide(&view.snapshot, planner::provision).await;
        let in_wave =
            |node: &Node| is_usable(node) && wave.iter().any(|each| each.uid() == node.uid());
        nomination::nominate(context, &view, &plan, in_wave).await
    };
    let nominated = tokio::time::timeout(time, steer).await.ok();
    // A pod that is tried between the first lift and its own node's loses its nomination, so
    // none may be slowed by a conflict.
    let current: Vec<_> =
        wave.iter().filter_map(|node| context.nodes.get(&ObjectRef::from_obj(&***node))).collect();
    let lifting = *context.last_wave.lock().insert(Instant::now());
    join_all(current.iter().map(|node| hold::lift(context, node))).await;
    tracing::info!(nodes = wave.len(), nominated, duration = ?lifting.elapsed(), "opened new nodes");

    // Until the watch shows the lifts, the same nodes would be steered for again.
    until_unheld(context, |node| wave.iter().any(|each| each.uid() == node.uid())).await;
}

fn is_usable(node: &Node) -> bool {
    node.labels().contains_key(keys::INITIALIZED)
}

async fn until_unheld(context: &Context, is_lifted: impl Fn(&Node) -> bool) {
    let caught_up = async {
        while context.nodes.find(|node| is_held(node) && is_lifted(node)).is_some() {
            tokio::time::sleep(TICK).await;
        }
    };
    _ = tokio::time::timeout(context.settings.hold / 10, caught_up).await;
}

/// For start-up: an earlier process's holds may have waited long enough.
pub(crate) async fn start_afresh(context: &Context) {
    lift_every_hold(context).await;
    until_unheld(context, |_| true).await;
}

/// Whether every node that was ordered along with a held one is up too. The spread rules count only
/// the zones that have a Node, and each opening sets all pending pods moving.
fn is_complete(context: &Context) -> bool {
    let claims = context.our_claims();
    let nodes = context.nodes.state_filter(is_held);
    let ids: HashSet<_> = nodes.iter().filter_map(|node| objects::node_provider_id(node)).collect();
    let held = claims
        .iter()
        .filter(|claim| objects::claim_provider_id(claim).is_some_and(|id| ids.contains(id)));
    let newest = held.map(|claim| created(&**claim)).max().unwrap_or(Timestamp::MIN);
    // A wave is chosen from the Nodes, whose watch may be behind that of the claims.
    let usable = context.nodes.state_filter(is_usable);
    let usable: HashSet<_> = usable.iter().filter_map(|it| objects::node_provider_id(it)).collect();
    let is_awaited = |claim: &NodeClaim| {
        let has_just_started = reached(claim, INITIALIZED).is_none_or(|at| since(at) < WATCH_LAG);
        deleted(claim).is_none()
            && has_just_started
            && !objects::claim_provider_id(claim).is_some_and(|id| usable.contains(id))
            && !objects::launch_has_failed(claim)
    };
    !claims
        .iter()
        .any(|claim| is_awaited(claim) && created(&**claim) <= objects::after(newest, SAME_BATCH))
}

/// Waits until kube-scheduler has dealt with the pods that were nominated, or long enough for that.
///
/// A node that is half filled no longer shows what it was planned for, so planning in the middle of
/// a wave would buy for pods that have a place.
pub(crate) async fn until_settled(context: &Context) {
    let is_busy = || {
        let opened_lately =
            context.last_wave.lock().is_some_and(|at| at.elapsed() < LONGEST_BACKOFF);
        let is_nominated = |(_, pod): (_, &PodEntry)| {
            pod.waiting.as_ref().is_some_and(|it| it.nominated.is_some())
        };
        opened_lately
            && (!nomination::is_scheduler_quiet(context)
                || context.index.lock().pods().any(is_nominated))
    };
    while is_busy() {
        tokio::time::sleep(TICK).await;
    }
}
