//! What does not change while planning.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use scheduling_requirements::{Labels, SmolStr, Taint, keys};

use super::Purpose;
use super::dimensions::{Basis, Dimensions};
use super::market::Market;
use super::topology::{Relations, Rule, Topology};
use crate::{Placement, PodShape, ShapeId, Snapshot, Volumes};

pub(super) struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    pub purpose: Purpose,
    pub dimensions: Dimensions<'a>,
    pub market: Market<'a>,
    pub topology: Topology<'a>,
    /// The largest first.
    pub classes: Vec<Class<'a>>,
}

/// Pending pods that are interchangeable.
pub(super) struct Class<'a> {
    pub shape: &'a PodShape,
    pub volumes: &'a Volumes,
    architecture: Option<&'a SmolStr>,
    pub id: ShapeId,
    pub count: u32,
    /// One pod on a node that runs, and on one that we size.
    actual: Vec<u64>,
    pub size: Vec<u64>,
    /// The counters that count it, ascending.
    pub feeds: Vec<usize>,
    /// The hard rules, then the soft ones in the order in which they are kept longest.
    pub rules: Vec<Rule>,
    pub hard_rules: usize,
    /// The axes other than the host name on which it matters where it goes.
    pub axes: Vec<usize>,
}

/// The pods of a class, which are named only when the plan is written.
pub(super) struct Members(VecDeque<Placement>);

impl Members {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Placement> {
        self.0.iter()
    }

    pub(super) fn take(&mut self, mut count: u32) -> Vec<Placement> {
        let mut taken = Vec::new();
        while let Some(next) = self.0.front_mut().filter(|_| count > 0) {
            let part = next.count.min(count);
            taken.push(Placement { group: next.group, count: part });
            (next.count, count) = (next.count - part, count - part);
            if next.count == 0 {
                self.0.pop_front();
            }
        }
        taken
    }
}

impl Class<'_> {
    pub(super) fn size_on(&self, basis: Basis) -> &[u64] {
        if basis == Basis::Actual { &self.actual } else { &self.size }
    }

    pub(super) fn hard(&self) -> &[Rule] {
        &self.rules[..self.hard_rules]
    }

    /// Whether the labels and taints of such a node allow it.
    pub(super) fn may_run_on(&self, (labels, taints): (&Labels, &[Taint])) -> bool {
        self.shape.may_run_on(labels, taints) && self.can_reach(labels)
    }

    /// Whether its volumes and its architecture allow a node with `labels`.
    pub(super) fn can_reach(&self, labels: &Labels) -> bool {
        self.volumes.out_of_reach(labels).is_none()
            && self.architecture.is_none_or(|own| labels.get(keys::ARCH) == Some(own))
    }
}

impl<'a> Scene<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        pods: &[Placement],
        purpose: Purpose,
    ) -> (Self, Vec<Members>) {
        // Equal shapes mostly share an allocation, which spares hashing them.
        let (mut shapes, mut by_address) = (IndexSet::new(), HashMap::new());
        let mut shape_of = |pods: &Placement| {
            let shape = &snapshot.pending[pods.group].pod.shape;
            *by_address.entry(Arc::as_ptr(shape)).or_insert_with(|| shapes.insert_full(&**shape).0)
        };
        let pods: Vec<_> = pods.iter().map(|pods| (shape_of(pods), *pods)).collect();
        let shapes: Vec<&PodShape> = shapes.into_iter().collect();
        let dimensions = Dimensions::new(&shapes, &snapshot.pending);
        let market = Market::new(snapshot, &dimensions, &shapes);
        let (topology, own_rules) = Topology::new(&market, &shapes);

        let mut alike: IndexMap<_, VecDeque<Placement>> = IndexMap::new();
        for (shape, pods) in pods {
            let group = &snapshot.pending[pods.group];
            alike
                .entry((
                    shape,
                    &group.volumes,
                    group.architecture.as_ref(),
                    topology.relations(&group.pod),
                ))
                .or_default()
                .push_back(pods);
        }
        let class = |((index, volumes, architecture, relations), members): (
            (usize, &'a Volumes, _, _),
            VecDeque<Placement>,
        )| {
            let shape = shapes[index];
            let (feeds, rules, hard_rules) = Relations::into_rules(relations, &own_rules[index]);
            let counted = feeds.iter().copied().chain(rules.iter().map(|rule| rule.counter));
            let class = Class {
                shape,
                volumes,
                architecture,
                id: ShapeId::new(&(shape, volumes), topology.digest(&feeds)),
                count: members.iter().fold(0, |sum, pods| sum.saturating_add(pods.count)),
                actual: dimensions.size(&shape.requests, &volumes.counts),
                size: dimensions.size(&Basis::Sizing.requests(shape), &volumes.counts),
                axes: topology.wide_axes(counted),
                feeds,
                rules,
                hard_rules,
            };
            (class, Members(members))
        };
        let mut classes: Vec<_> = alike.into_iter().map(class).collect();
        classes
            .sort_by(|(a, _), (b, _)| (Reverse(&a.size), a.id.0).cmp(&(Reverse(&b.size), b.id.0)));
        let (classes, members) = classes.into_iter().unzip();
        (Self { snapshot, purpose, dimensions, market, topology, classes }, members)
    }
}
