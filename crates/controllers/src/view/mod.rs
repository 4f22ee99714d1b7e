//! Joins pools, claims, Nodes and pods into the planner's snapshot.

mod deciding;
mod member;
mod mobility;
mod offerings;
mod pods;
mod pools;
mod sizes;

use std::sync::Arc;

use cloud_provider::{HourlyPrice, Quota};
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use parking_lot::Mutex;
use planner::{Phase, Snapshot};

pub(crate) use self::deciding::decide;
pub use self::member::Member;
pub(crate) use self::member::{ConvertedNodes, REPLACES, RESERVATIONS, reservations};
use self::mobility::Assessor;
pub(crate) use self::offerings::{OfferingMemory, refresh as refresh_offerings};
pub(crate) use self::pools::ours as our_pools;
use crate::clearing::Displaced;
use crate::context::Context;
use crate::index::{Key, PodEntry};
use crate::objects::annotation;
use crate::spending;

/// A snapshot, with the objects behind it at the same positions.
pub(crate) struct View {
    pub snapshot: Arc<Snapshot>,
    pub pools: Vec<Arc<NodePool>>,
    pub members: Vec<Member>,
    /// Some of these are still bound to a node that is going.
    pub pending: Vec<(Key, Arc<PodEntry>)>,
    /// The price of each server that the cluster's limits count, with those bought since.
    pub taken: Mutex<Vec<HourlyPrice>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Placing,
    Moving,
    Clearing,
}

impl View {
    pub(crate) async fn take(context: &Context) -> Self {
        Self::with(context, Detail::Placing).await
    }

    /// Also says what each node costs, and what moving each pod takes.
    pub(crate) async fn for_moving(context: &Context) -> Self {
        Self::with(context, Detail::Moving).await
    }

    /// The same, with the pods that are to make room for a DaemonSet still on their nodes.
    pub(crate) async fn for_clearing(context: &Context) -> Self {
        Self::with(context, Detail::Clearing).await
    }

    async fn with(context: &Context, detail: Detail) -> Self {
        let view = Self::gather(context, detail).await;
        if sizes::report(context, &view.members, &view.snapshot.nodes) {
            return Self::gather(context, detail).await;
        }
        view
    }

    /// The claim at `position`, if we planned it for no move and it has no Node. One that
    /// someone wrote by hand has no pool as its owner.
    pub(crate) fn unlaunched_claim(&self, position: usize) -> Option<&Arc<NodeClaim>> {
        let Member { claim, node } = &self.members[position];
        let planned = &self.snapshot.nodes[position];
        let is_planned = claim.as_deref().is_some_and(|it| annotation(it, RESERVATIONS).is_some())
            && planned.replaces.is_empty()
            && node.is_none();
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
        let (index, extras) = (context.index.lock(), context.extras.lock());
        let mut assessor =
            (detail != Detail::Placing).then(|| Assessor::new(context, &index, &extras));
        if let Some(assessor) = &mut assessor {
            members
                .iter()
                .zip(&mut nodes)
                .for_each(|(member, node)| assessor.describe(member, node));
        }
        let displaced = if detail == Detail::Clearing {
            Displaced::new()
        } else {
            context.displaced.lock().clone()
        };
        let (pending, groups) = pods::add(
            context,
            (&index, &extras, &displaced),
            &members,
            &mut nodes,
            assessor.as_ref(),
        );
        let (pools, planned_pools) = pools::convert(context, &offerings, &failures);
        let (limits, taken) = limits(context, &members, &nodes);

        let settings = &context.settings;
        let mut snapshot = Snapshot {
            vocabulary: Arc::unwrap_or_clone(context.provider.vocabulary()),
            pools: planned_pools,
            nodes,
            daemon_sets: index.daemon_pods(),
            pending: groups,
            buffers: context
                .buffers
                .lock()
                .values()
                .filter_map(|it| it.pods.clone().ok())
                .collect(),
            overlays: Vec::new(),
            repair: settings.features.gates.node_repair.then_some(settings.repair),
            quotas: [limits, context.provider.quotas()].concat(),
            namespaces: context.lookups.namespaces(),
            policy: settings.policy,
        };
        snapshot.apply_overlays(extras.overlays.entries.values());
        Self { snapshot: Arc::new(snapshot), pools, members, pending, taken: Mutex::new(taken) }
    }
}

/// The cluster's limits, less what the planner does not count itself, and all that they count.
fn limits(
    context: &Context,
    members: &[Member],
    nodes: &[planner::Node],
) -> (Vec<Quota>, Vec<HourlyPrice>) {
    if !spending::is_limited(context) {
        return Default::default();
    }
    let claimed = members.iter().zip(nodes).filter(|(member, _)| member.claim.is_some());
    // A claim that was given up may have had an order whose answer was lost.
    let (counted, others): (Vec<_>, Vec<_>) = claimed
        .map(|(_, node)| node)
        .partition(|it| it.pool.is_some() && it.phase != Phase::Abandoned);
    let mut taken =
        spending::unclaimed(context, members.iter().filter_map(|it| it.claim.as_deref()));
    taken.extend(others.iter().map(|node| node.billed));
    let quotas = context.settings.features.limits.quotas(&taken);
    taken.extend(counted.iter().map(|node| node.billed));
    (quotas, taken)
}
