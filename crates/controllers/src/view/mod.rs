//! Joins pools, claims, Nodes and pods into the planner's snapshot.

mod member;
mod mobility;
mod offerings;
mod pools;
mod sizes;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use planner::{PodGroup, Resident, Role, Snapshot, Volumes};
use scheduling_requirements::SmolStr;

pub use self::member::Member;
pub(crate) use self::member::{ConvertedNodes, REPLACES, RESERVATIONS, reservations};
use self::mobility::Assessor;
pub(crate) use self::offerings::OfferingMemory;
pub(crate) use self::pools::ours as our_pools;
use crate::context::Context;
use crate::index::{Index, Key, PodEntry};

/// A snapshot, with the objects behind it at the same positions.
pub(crate) struct View {
    pub snapshot: Arc<Snapshot>,
    pub pools: Vec<Arc<NodePool>>,
    pub members: Vec<Member>,
    /// Some of these are still bound to a node that is going.
    pub pending: Vec<(Key, PodEntry)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    ForPlacing,
    ForMoving,
}

impl View {
    pub(crate) async fn take(context: &Context) -> Self {
        Self::with(context, Detail::ForPlacing).await
    }

    /// Also says what each node costs, and what moving each pod takes.
    pub(crate) async fn for_moving(context: &Context) -> Self {
        Self::with(context, Detail::ForMoving).await
    }

    async fn with(context: &Context, detail: Detail) -> Self {
        let view = Self::gather(context, detail).await;
        if sizes::report(context, &view.members, &view.snapshot.nodes) {
            return Self::gather(context, detail).await;
        }
        view
    }

    /// The claim at `position`, if we planned it for pending pods and it has no Node. One that
    /// someone wrote by hand has no pool as its owner.
    pub(crate) fn unlaunched_claim(&self, position: usize) -> Option<&Arc<NodeClaim>> {
        let Member { claim, node } = &self.members[position];
        let planned = &self.snapshot.nodes[position];
        let is_planned =
            !planned.reservations.is_empty() && planned.replaces.is_empty() && node.is_none();
        claim.as_ref().filter(|claim| is_planned && !claim.owner_references().is_empty())
    }

    async fn gather(context: &Context, detail: Detail) -> Self {
        // Nothing may be awaited after this, so that all the caches are read at the same moment.
        let failures = offerings::refresh(context).await;
        let members = Member::all(context);
        let offerings = context.offerings.lock();
        let mut seen = context.converted_nodes.lock();
        let mut nodes: Vec<_> =
            members.iter().map(|member| member.convert(context, &offerings, &mut seen)).collect();
        seen.sweep();
        let index = context.index.lock();
        let mut assessor = (detail == Detail::ForMoving).then(|| Assessor::new(context, &index));
        if let Some(assessor) = &mut assessor {
            members
                .iter()
                .zip(&mut nodes)
                .for_each(|(member, node)| assessor.describe(member, node));
        }
        let pending = add_pods(context, &index, &members, &mut nodes, assessor.as_ref());
        let (pools, planned_pools) = pools::convert(context, &offerings, &failures);

        let groups = pending.iter().map(|(key, pod)| PodGroup {
            name: key.name.clone(),
            pod: pod.for_planner(key),
            volumes: Volumes::resolve(&context.lookups, &key.namespace, &pod.claims),
            architecture: None,
            count: 1,
        });
        let snapshot = Snapshot {
            vocabulary: context.provider.vocabulary().clone(),
            pools: planned_pools,
            nodes,
            daemon_sets: index.daemon_pods(),
            pending: groups.collect(),
            quotas: context.provider.quotas(),
            namespaces: context.lookups.namespaces(),
            policy: context.settings.policy,
        };
        Self { snapshot: Arc::new(snapshot), pools, members, pending }
    }
}

/// Puts the bound pods on their nodes, and returns those that need a node, oldest first.
fn add_pods(
    context: &Context,
    index: &Index,
    members: &[Member],
    nodes: &mut [planner::Node],
    assessor: Option<&Assessor>,
) -> Vec<(Key, PodEntry)> {
    let positions: HashMap<&str, usize> = (members.iter().enumerate())
        .filter_map(|(position, member)| {
            Some((member.node.as_ref()?.metadata.name.as_deref()?, position))
        })
        .collect();
    for (name, &position) in &positions {
        nodes[position].quiet_since = nodes[position].quiet_since.max(index.quiet_since(name));
        nodes[position].volume_limits = context.lookups.volume_limits(name);
    }

    let (mut waiting, mut mounted, now) = (Vec::new(), BTreeSet::new(), Timestamp::now());
    let budgets = LazyCell::new(|| context.lookups.pod_budgets());
    for (key, pod) in index.pods() {
        let Some(name) = &pod.node else {
            waiting.extend((pod.role == Role::Workload).then_some((key, pod)));
            continue;
        };
        let Some(&position) = positions.get(name.as_str()) else { continue };
        let (node, is_protected) = (&mut nodes[position], pod.protection.holds_at(now));
        let mobility = assessor.and_then(|it| it.assess(key, pod, node, &budgets));
        node.residents.push(Resident {
            mobility,
            pod: pod.for_planner(key),
            role: pod.role,
            is_terminating: pod.is_terminating,
        });
        mounted.extend(pod.claims.iter().map(|claim| (position, &key.namespace, claim)));
        let is_kept = || {
            is_protected
                || (!pod.is_terminating && budgets.forbid_for_good(&key.namespace, &pod.labels))
        };
        if node.phase.is_leaving() && pod.is_reschedulable && !is_kept() {
            waiting.push((key, pod));
        }
    }
    for (position, namespace, claim) in mounted {
        for (driver, count) in Volumes::resolve(&context.lookups, namespace, [claim]).counts {
            *nodes[position].volumes.entry(driver).or_default() += count;
        }
    }

    // kube-scheduler nominates a pod when it preempts others for it. We do so without evicting any.
    let is_being_cleared = |name: &SmolStr| {
        positions.get(name.as_str()).is_some_and(|&position| {
            nodes[position].residents.iter().any(|each| each.is_terminating)
        })
    };
    waiting.retain(|(_, pod)| {
        !pod.waiting.as_ref().and_then(|it| it.nominated.as_ref()).is_some_and(is_being_cleared)
    });
    // kube-scheduler retries pods in the order in which it last refused them, as their versions show.
    let version = |pod: &PodEntry| {
        pod.waiting.as_ref().and_then(|it| it.resource_version.parse::<u64>().ok())
    };
    waiting.sort_by_cached_key(|(key, pod)| (pod.created, version(pod), *key));
    waiting.into_iter().map(|(key, pod)| (key.clone(), pod.clone())).collect()
}

/// Runs the planner off the thread that serves the watches and probes.
pub(crate) async fn decide<T: Send + 'static>(
    snapshot: &Arc<Snapshot>,
    decision: impl FnOnce(&Snapshot) -> T + Send + 'static,
) -> T {
    let snapshot = Arc::clone(snapshot);
    match tokio::task::spawn_blocking(move || decision(&snapshot)).await {
        Ok(decided) => decided,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}
