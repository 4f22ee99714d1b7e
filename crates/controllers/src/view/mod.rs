//! Joins pools, claims, Nodes and pods into the planner's snapshot.

mod member;
mod pools;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use karpenter_types::NodePool;
use kube::ResourceExt;
use planner::{PodGroup, Resident, Snapshot};

pub(crate) use self::member::{Member, RESERVATIONS};
use crate::context::Context;

/// A snapshot, with the objects behind it at the same positions.
pub(crate) struct View {
    pub snapshot: Arc<Snapshot>,
    pub pools: Vec<Arc<NodePool>>,
    pub members: Vec<Member>,
    /// `None` for a pod that is still bound to a node that is going.
    pub pending: Vec<Option<ObjectReference>>,
}

impl View {
    pub(crate) async fn take(context: &Context) -> Self {
        // Nothing may be awaited after this, so that all the caches are read at the same moment.
        let offerings = pools::fetch_offerings(context).await;
        let (pools, planned_pools) = pools::convert(context, &offerings);
        let members = Member::all(context);
        let mut nodes: Vec<_> =
            members.iter().map(|member| member.convert(context, &offerings)).collect();

        let positions: HashMap<_, _> = (members.iter().enumerate())
            .filter_map(|(position, member)| Some((member.node.as_ref()?.name_any(), position)))
            .collect();
        let (index, now) = (context.index.lock(), Timestamp::now());
        for (name, position) in &positions {
            let node = &mut nodes[*position];
            node.quiet_since = node.quiet_since.max(index.quiet_since(name));
        }
        let mut waiting = Vec::new();
        for (key, pod) in index.pods() {
            let Some(name) = &pod.node else {
                waiting.push((key, pod));
                continue;
            };
            let Some(node) = positions.get(name.as_str()).map(|position| &mut nodes[*position])
            else {
                continue;
            };
            let is_protected = pod.protection.holds_at(now);
            node.residents.push(Resident { shape: Arc::clone(&pod.shape), role: pod.role });
            node.protected |= is_protected;
            if node.phase.is_leaving() && pod.is_reschedulable && !is_protected {
                waiting.push((key, pod));
            }
        }
        waiting.sort_unstable_by_key(|(key, pod)| (pod.created, *key));

        let groups = waiting.iter().map(|(key, pod)| PodGroup {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            labels: Arc::clone(&pod.labels),
            shape: Arc::clone(&pod.shape),
            count: 1,
        });
        let snapshot = Snapshot {
            vocabulary: context.provider.vocabulary().clone(),
            pools: planned_pools,
            nodes,
            daemon_sets: index.daemon_shapes(),
            pending: groups.collect(),
            node_limit: context.provider.node_limit(),
        };
        let pending = waiting
            .iter()
            .map(|(key, pod)| pod.node.is_none().then(|| key.pod_reference(&pod.uid)));
        Self { snapshot: Arc::new(snapshot), pools, members, pending: pending.collect() }
    }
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
