//! Pending pods, merged into classes whose members are interchangeable.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use indexmap::IndexMap;
use scheduling_requirements::resources::{CPU, MEMORY};
use scheduling_requirements::{Operator, Requirement, Requirements, SmolStr};

use crate::{Placement, PodShape, Rejection, Repulsion, ShapeId, Snapshot, Unplaced};

pub(super) struct Class<'a> {
    /// Its required terms also keep it out of the domains of pods that repel it.
    pub shape: Cow<'a, PodShape>,
    pub id: ShapeId,
    /// How many members have no node yet.
    pub waiting: u32,
    members: VecDeque<Placement>,
}

impl Class<'_> {
    /// Hands out the next `count` waiting members.
    pub(super) fn take(&mut self, mut count: u32) -> Vec<Placement> {
        let mut taken = Vec::new();
        while let Some(next) = self.members.front_mut().filter(|_| count > 0) {
            let part = next.count.min(count);
            taken.push(Placement { group: next.group, count: part });
            (next.count, count) = (next.count - part, count - part);
            self.waiting = self.waiting.saturating_sub(part);
            if next.count == 0 {
                self.members.pop_front();
            }
        }
        taken
    }
}

/// The classes, largest first, and the pods that cannot be planned at all.
pub(super) fn classify(snapshot: &Snapshot) -> (Vec<Class<'_>>, Vec<Unplaced>) {
    let closed_domains = closed_domains(snapshot);
    let mut members: IndexMap<(&PodShape, Vec<usize>), VecDeque<Placement>> = IndexMap::new();
    let mut unplaced = Vec::new();
    for (index, group) in snapshot.pending.iter().enumerate().filter(|(_, group)| group.count > 0) {
        let pods = Placement { group: index, count: group.count };
        if let Some(rule) = &group.shape.unsupported {
            unplaced
                .push(Unplaced { pods, reason: Arc::new(Rejection::Unsupported(rule.clone())) });
            continue;
        }
        let repelled_by = (closed_domains.iter().enumerate())
            .filter(|(_, (repulsion, _))| repulsion.covers(&group.namespace, &group.labels))
            .map(|(position, _)| position);
        members.entry((&group.shape, repelled_by.collect())).or_default().push_back(pods);
    }

    let class = |((shape, repelled_by), members): ((_, Vec<usize>), VecDeque<Placement>)| {
        let id = PodShape::id(shape);
        let mut shape = Cow::Borrowed(shape);
        for (_, elsewhere) in repelled_by.into_iter().map(|position| &closed_domains[position]) {
            for term in &mut shape.to_mut().required {
                *term = term.intersection(elsewhere);
            }
        }
        let waiting = members.iter().fold(0, |sum: u32, pods| sum.saturating_add(pods.count));
        Class { shape, id, waiting, members }
    };
    let mut classes: Vec<_> = members.into_iter().map(class).collect();
    classes.sort_by_cached_key(|class| {
        (Reverse([CPU, MEMORY].map(|name| class.shape.requests.get(name))), class.id.0)
    });
    (classes, unplaced)
}

/// Each anti-affinity term of the bound pods, with the requirement to stay out of their domains.
fn closed_domains(snapshot: &Snapshot) -> Vec<(&Repulsion, Requirements)> {
    let mut domains: IndexMap<&Repulsion, BTreeSet<&SmolStr>> = IndexMap::new();
    for node in snapshot.nodes.iter().filter(|node| !node.phase.is_leaving()) {
        for repulsion in node.residents.iter().flat_map(|resident| &resident.shape.repels) {
            domains.entry(repulsion).or_default().extend(node.labels.get(&repulsion.topology_key));
        }
    }
    (domains.into_iter())
        .filter_map(|(repulsion, values)| {
            let elsewhere = Requirement::new(Operator::NotIn, values).ok()?;
            Some((repulsion, [(repulsion.topology_key.as_str(), elsewhere)].into_iter().collect()))
        })
        .collect()
}
