//! The closed nodes and the replacements that no operation looks after.

use std::collections::BTreeSet;

use super::Operation;
use crate::Phase;
use crate::disruption::fleet::Fleet;
use crate::disruption::{Round, pods};

/// The closed nodes that a replacement names, in groups that share none.
pub(super) fn unfinished(fleet: &Fleet) -> Vec<Vec<usize>> {
    let mut groups: Vec<BTreeSet<usize>> = Vec::new();
    for replacement in fleet.snapshot.nodes.iter().filter(|node| !node.phase.is_leaving()) {
        let named = replacement.replaces.iter().filter_map(|name| fleet.find(name));
        let mut group: BTreeSet<_> =
            named.filter(|&it| fleet.node(it).phase == Phase::Moving).collect();
        let joined: Vec<_> = groups.extract_if(.., |other| !other.is_disjoint(&group)).collect();
        group.extend(joined.into_iter().flatten());
        groups.extend((!group.is_empty()).then_some(group));
    }
    groups.into_iter().map(Vec::from_iter).collect()
}

pub(super) fn settle(round: &mut Round, operations: &[Operation]) {
    let mut known: BTreeSet<_> = operations.iter().flat_map(Operation::positions).collect();
    known.extend(round.decision.reopen.iter().map(|(node, _)| node));
    known.extend(&round.decision.discard);
    let nodes = round.fleet.snapshot.nodes.iter().enumerate();
    for (position, node) in
        nodes.filter(|(it, node)| !known.contains(it) && !node.phase.is_leaving())
    {
        if node.phase == Phase::Moving || node.disrupted_for.is_some() {
            round.decision.reopen.push((position, None));
        }
        if node.replaces.is_empty() || operations.iter().any(|it| it.supply.is_for(node)) {
            continue;
        }
        let fleet = &round.fleet;
        let mut replaced =
            node.replaces.iter().filter_map(|name| Some(fleet.node(fleet.find(name)?)));
        let pool = fleet.pool_of(position).map(|it| &fleet.snapshot.pools[it]);
        // As a member of a static pool it would push out the node whose move was called off.
        let awaits_next_try = pool.is_some_and(|it| it.replicas.is_some())
            && node.drifted_since.is_none()
            && replaced.clone().any(|it| {
                it.pool == node.pool && it.drifted_since.is_some() && !it.phase.is_leaving()
            });
        // A static pool keeps its number by itself.
        let is_ever_removed =
            pool.is_some_and(|it| it.consolidate_after.is_some() || it.replicas.is_some());
        let is_spare = !node.has_workload()
            && node.blocker.is_none()
            && (replaced.any(|it| !it.phase.is_leaving())
                || (!is_ever_removed && pods::is_empty(node)))
            && !round.is_needed(position);
        if is_spare {
            round.decision.discard.push(position);
        } else if !awaits_next_try {
            round.decision.release.push(position);
        }
    }
}
