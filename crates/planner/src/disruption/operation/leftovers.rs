//! The closed nodes and the replacements that no operation looks after.

use std::collections::BTreeSet;

use super::Operation;
use crate::Phase;
use crate::disruption::Round;
use crate::disruption::fleet::Fleet;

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
        let is_ever_removed = fleet
            .pool_of(position)
            .is_some_and(|it| fleet.snapshot.pools[it].consolidate_after.is_some());
        let is_spare = !node.has_workload()
            && node.blocker.is_none()
            && (replaced.any(|it| !it.phase.is_leaving()) || !is_ever_removed)
            && !round.is_needed(position);
        if is_spare { &mut round.decision.discard } else { &mut round.decision.release }
            .push(position);
    }
}
