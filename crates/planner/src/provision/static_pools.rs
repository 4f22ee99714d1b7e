//! Keeps each static pool at its number of nodes.

use std::sync::Arc;

use foldhash::HashSet;
use scheduling_requirements::resources::{MEMORY, NODES, PODS};
use scheduling_requirements::{Quantity, Requirement, Requirements, SmolStr, Toleration, keys};

use super::{Purpose, as_asked};
use crate::{
    HostPort, Launch, Node, Phase, Pod, PodGroup, PodShape, Policy, PoolRejection, Rejection,
    Shortfall, Snapshot,
};

/// Ten times what Kubernetes supports.
const MOST_AT_ONCE: u32 = 50_000;

/// The positions of the nodes that count towards the `replicas` of `pool`. A replacement takes
/// over from its node when that is deleted.
pub(crate) fn members(snapshot: &Snapshot, pool: usize) -> Vec<usize> {
    let name = Some(&snapshot.pools[pool].name);
    let staying = snapshot
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, it)| it.pool.as_ref() == name && !it.phase.is_leaving());
    let names: HashSet<_> = staying.clone().map(|(_, node)| &node.name).collect();
    let counted = staying.filter(|(_, node)| !node.replaces.iter().any(|it| names.contains(it)));
    counted.map(|(position, _)| position).collect()
}

/// What the static pools lack, as far as it can be had and as far as it cannot.
pub(super) fn top_up(snapshot: &Snapshot) -> (Vec<Launch>, Vec<Shortfall>) {
    let (mut launches, mut shortfalls) = (Vec::new(), Vec::new());
    for (pool, replicas) in
        snapshot.pools.iter().enumerate().filter_map(|(n, it)| Some((n, it.replicas?)))
    {
        let has = |nodes: usize| u32::try_from(nodes).unwrap_or(u32::MAX);
        let missing = replicas.saturating_sub(has(members(snapshot, pool).len()));
        if missing > 0 {
            let (bought, why) = order(snapshot, &launches, pool, missing, None);
            let missing = missing - has(bought.len());
            shortfalls.extend(why.map(|why| Shortfall { pool, missing, why }));
            launches.extend(bought);
        }
    }
    (launches, shortfalls)
}

/// Up to `count` of the cheapest nodes of `pool`, after the `earlier` launches and if possible in
/// this `region`, with the reason if they are fewer.
///
/// They are planned for pods that need nothing but a node of their own.
pub(crate) fn order(
    snapshot: &Snapshot,
    earlier: &[Launch],
    pool: usize,
    count: u32,
    region: Option<&SmolStr>,
) -> (Vec<Launch>, Option<PoolRejection>) {
    let ordered = earlier.iter().map(|it| it.node(&snapshot.pools[it.pool], "".into()));
    let full = |node: &Node| Node {
        pool: node.pool.clone(),
        phase: node.phase,
        labels: Arc::clone(&node.labels),
        capacity: node.capacity.clone(),
        billed: node.billed,
        ..Node::default()
    };
    let nodes: Vec<_> =
        snapshot.nodes.iter().map(full).chain(ordered.map(|it| full(&it))).collect();
    let mut pools = snapshot.pools.clone();
    pools
        .iter_mut()
        .enumerate()
        .filter(|(it, _)| *it != pool)
        .for_each(|(_, it)| it.offerings.clear());
    let own = &mut pools[pool];
    own.replicas = None;
    own.barred.clear();
    // Unlike other pools' limits, this one counts the nodes that are being deleted.
    let present = nodes
        .iter()
        .filter(|it| it.pool.as_ref() == Some(&own.name) && it.phase != Phase::Abandoned);
    let limit = std::mem::take(&mut own.limits)
        .iter()
        .find(|(name, _)| *name == NODES)
        .map(|(_, it)| it.units());
    let most = limit.map_or(MOST_AT_ONCE, |limit| {
        let left = usize::try_from(limit).unwrap_or(0).saturating_sub(present.count());
        left.try_into().unwrap_or(u32::MAX).min(MOST_AT_ONCE)
    });

    let one = Quantity::from_units(1);
    let near =
        region.map(|it| Requirements::from_iter([(keys::REGION, Requirement::one_of([it]))]));
    let shape = PodShape {
        requests: [(PODS, one), (MEMORY, one)].into_iter().collect(),
        preferred: near.into_iter().collect(),
        tolerations: vec![Toleration::default()],
        host_ports: vec![HostPort { port: 0, protocol: "".into(), ip: None }],
        ..PodShape::default()
    };
    let pod = Pod { shape: Arc::new(shape), ..Pod::default() };
    let alone = Snapshot {
        vocabulary: snapshot.vocabulary.clone(),
        pools,
        nodes,
        daemon_sets: snapshot.daemon_sets.clone(),
        pending: vec![PodGroup { pod, count: count.min(most), ..PodGroup::default() }],
        quotas: snapshot.quotas.clone(),
        policy: Policy { min_values: snapshot.policy.min_values, ..Policy::default() },
        ..Snapshot::default()
    };
    let mut plan = as_asked(&alone, Purpose::Drain, &[]);
    for launch in &mut plan.launches {
        launch.requests = launch.requests.minus(&alone.pending[0].pod.shape.requests);
        (launch.pods, launch.reservations) = Default::default();
    }
    let why = plan.unplaced.first().and_then(|it| match &*it.reason {
        Rejection::Pools(pools) => {
            pools.iter().find(|(name, _)| *name == snapshot.pools[pool].name)
        }
        Rejection::Pod(_) => None,
    });
    let over_limit = || (count > most).then(|| PoolRejection::PoolLimit { resource: NODES.into() });
    (plan.launches, why.map(|(_, why)| why.clone()).or_else(over_limit))
}
