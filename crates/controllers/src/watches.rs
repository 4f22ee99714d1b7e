//! One watch for each kind, and which loop each change wakes.

use std::pin::pin;

use cloud_provider::Change;
use futures::StreamExt;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::{NodeClaim, NodePool};
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use operator_runtime::control::{Mirror, Queue, Trigger, watch};
use operator_runtime::{Gate, Readiness};
use scheduling_requirements::{keys, labels};

use crate::context::Context;
use crate::lookups::LookupMirrors;
use crate::objects::{self, claim_provider_id, deleted, label};
use crate::{extras, steering};

pub(crate) struct Watches {
    pub claims: Mirror<NodeClaim>,
    pub nodes: Mirror<Node>,
    pub pools: Mirror<NodePool>,
    pub lookups: LookupMirrors,
    pub index_listed: tokio::sync::watch::Sender<bool>,
    pub pool_trigger: Trigger,
    index_gate: Gate,
    claim_trigger: Trigger,
    node_trigger: Trigger,
}

pub(crate) struct Queues {
    pub claims: Queue,
    pub nodes: Queue,
    pub pools: Queue,
}

impl Watches {
    pub(crate) fn new(readiness: &Readiness) -> (Self, Queues) {
        let (claim_trigger, claims) = Queue::new();
        let (node_trigger, nodes) = Queue::new();
        let (pool_trigger, pools) = Queue::new();
        let watches = Self {
            claims: Mirror::new(readiness.gate("nodeclaims"), |_| {}),
            nodes: Mirror::new(readiness.gate("nodes"), objects::drop_images),
            pools: Mirror::new(readiness.gate("nodepools"), |_| {}),
            lookups: LookupMirrors::new(readiness),
            index_listed: tokio::sync::watch::Sender::new(false),
            index_gate: readiness.gate("pods"),
            claim_trigger,
            node_trigger,
            pool_trigger,
        };
        (watches, Queues { claims, nodes, pools })
    }

    pub(crate) async fn run(self, client: Client, context: &Context) {
        let (claims, nodes) = (&self.claim_trigger, &self.node_trigger);
        let index_listed = || {
            if context.index.lock().is_listed() && extras::are_listed(context) {
                self.index_gate.open();
                self.index_listed.send_replace(true);
            }
        };
        let pods = watch::<Pod>(client.clone()).for_each(async |event| {
            let is_complete = matches!(event, Event::InitDone);
            let is_leading = context.supervision.leadership.is_leading();
            context.readings.lock().starts.apply(&event, is_leading);
            if context.index.lock().apply_pod_event(event) {
                context.batch.notify_one();
            }
            if is_complete {
                index_listed();
            }
        });
        let daemon_sets = watch::<DaemonSet>(client.clone()).for_each(async |event| {
            context.index.lock().apply_daemon_set_event(event);
            index_listed();
        });
        tokio::join!(
            pods,
            daemon_sets,
            Box::pin(extras::follow(client.clone(), context, index_listed)),
            follow_provider(context),
            Box::pin(self.lookups.run(client.clone())),
            self.claims
                .run(client.clone(), |old, new| claim_changed(context, claims, nodes, old, new)),
            self.nodes
                .run(client.clone(), |old, new| node_changed(context, claims, nodes, old, new)),
            self.pools.run(client, |old, new| pool_changed(context, old, new)),
        );
    }
}

fn claim_changed(
    context: &Context,
    claims: &Trigger,
    nodes: &Trigger,
    old: Option<&NodeClaim>,
    new: Option<&NodeClaim>,
) {
    let Some(claim) = new.or(old).filter(|claim| context.is_ours(claim)) else { return };
    // Not on conditions: recording a failure would otherwise cancel the back-off that follows it.
    let inputs = |claim: Option<&NodeClaim>| {
        claim.map(|claim| {
            let id = claim_provider_id(claim).map(str::to_owned);
            (claim.uid(), deleted(claim), id, claim.finalizers().len(), claim.annotations().clone())
        })
    };
    if inputs(old) != inputs(new) {
        claims.push(&claim.name_any());
    }
    if let Some(pool) = label(claim, keys::NODE_POOL) {
        context.pool_trigger.push(pool);
        context.readings.lock().saw_pool(pool);
    }
    let has_just_gone =
        new.is_none() || (old.map(deleted) != new.map(deleted) && deleted(claim).is_some());
    let has_just_stalled =
        !old.is_some_and(objects::launch_has_failed) && objects::launch_has_failed(claim);
    if claim_provider_id(claim).is_none()
        && has_just_gone
        && old.is_some_and(|old| deleted(old).is_none())
    {
        context.hurry.notify_one();
    } else if has_just_gone || has_just_stalled {
        context.batch.notify_one();
    }
    if new.is_none() {
        context.nodes_of(claim).iter().for_each(|node| nodes.push(&node.name_any()));
    }
}

fn node_changed(
    context: &Context,
    claims: &Trigger,
    nodes: &Trigger,
    old: Option<&Node>,
    new: Option<&Node>,
) {
    let Some(node) = new.or(old) else { return };
    show_to_provider(context, node);
    if steering::is_held(node) {
        context.held.notify_one();
    }
    context.claims_of(node).iter().for_each(|claim| claims.push(&claim.name_any()));
    if deleted(node).is_some() || objects::awaits_cloud_controller(node) {
        nodes.push(&node.name_any());
    }
}

pub(crate) fn show_to_provider(context: &Context, node: &Node) {
    if let Some(id) =
        objects::node_provider_id(node).filter(|_| !objects::awaits_cloud_controller(node))
    {
        context.provider.observe_node(id, objects::created(node), &labels(node.labels()));
    }
}

fn pool_changed(context: &Context, old: Option<&NodePool>, new: Option<&NodePool>) {
    let Some(pool) = new.or(old) else { return };
    context.pool_trigger.push(&pool.name_any());
    context.readings.lock().saw_pool(&pool.name_any());
    let inputs =
        |pool| Some(pool?).map(|it: &NodePool| (it.spec.clone(), it.annotations().clone()));
    if inputs(old) != inputs(new) {
        context.batch.notify_one();
        context.audit.notify_one();
    }
    if new.is_none() {
        context.registrations.lock().forget(&pool.name_any());
    }
}

async fn follow_provider(context: &Context) {
    let mut changes = pin!(context.provider.changes());
    while let Some(change) = changes.next().await {
        match change {
            Change::Classes => {
                context
                    .pools
                    .state()
                    .iter()
                    .for_each(|pool| context.pool_trigger.push(&pool.name_any()));
                context.batch.notify_one();
                context.audit.notify_one();
            }
            Change::Stock => context.hurry.notify_one(),
            Change::Machines => context.audit.notify_one(),
        }
    }
}
