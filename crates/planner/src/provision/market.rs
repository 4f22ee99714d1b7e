//! Every node that the pools could launch, with the labels and room that it would have.
//!
//! Labels are concrete, so whether a pod may run there is decided just as kube-scheduler will.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use cloud_provider::Offering;
use indexmap::IndexSet;
use scheduling_requirements::{
    Labels, Requirements, Resources, SmolStr, TooFewValues, keys, untolerated,
};

use super::class::Class;
use super::daemon_requests;
use super::dimensions::{Basis, Dimensions, times_fitting};
use crate::{Node, PodShape, Pool, Snapshot};

/// Stands for the name of a node that does not exist yet. No selector can spell it.
const UNNAMED: &str = "(a new name)";

pub(super) struct Market<'a> {
    pub snapshot: &'a Snapshot,
    pub candidates: Vec<Candidate<'a>>,
    /// For each pool, its part of `candidates`.
    pub of_pool: Vec<Range<usize>>,
    /// The pools by weight, heaviest first. Within a tier, price decides.
    pub tiers: Vec<Vec<usize>>,
    /// For each pool that names no architecture, the one to stay on.
    usual_arch: Vec<Option<&'a str>>,
}

/// An offering as one pool would launch it.
pub(super) struct Candidate<'a> {
    pub pool: usize,
    pub offering: &'a Arc<Offering>,
    /// The labels that the pool adds.
    pub pool_labels: Labels,
    /// Every label of the node.
    pub labels: Labels,
    pub daemons: Resources,
    /// What the DaemonSets leave.
    pub free: Resources,
    /// The same, as a vector.
    pub room: Vec<u64>,
}

/// One way to read a pod's wishes, from all of them down to only its hard rules.
#[derive(Clone)]
pub(super) struct Attempt {
    pub requirements: Requirements,
    /// Whether to stay out of pools with an untolerated `PreferNoSchedule` taint.
    pub avoids_soft_taints: bool,
}

/// The attempts for `shape`, the most demanding first.
pub(super) fn attempts(shape: &PodShape) -> impl Iterator<Item = Attempt> {
    [true, false].into_iter().flat_map(move |avoids_soft_taints| {
        shape.preferred.iter().map(Some).chain([None]).flat_map(move |wish| {
            shape.required.iter().map(move |term| Attempt {
                requirements: wish.map_or_else(|| term.clone(), |wish| term.intersection(wish)),
                avoids_soft_taints,
            })
        })
    })
}

impl<'a> Market<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, dimensions: &Dimensions, classes: &[Class]) -> Self {
        let (mut candidates, mut of_pool) = (Vec::new(), Vec::new());
        for (index, pool) in snapshot.pools.iter().enumerate() {
            let start = candidates.len();
            if pool.unusable.is_none() && !classes.is_empty() {
                let wanted = snapshot.vocabulary.on_machine(&pool.requirements);
                for pool_labels in labellings(snapshot, pool, classes) {
                    let offerings =
                        pool.offerings.iter().filter(|each| wanted.matches(&each.labels));
                    candidates.extend(offerings.map(|offering| {
                        Candidate::new(snapshot, dimensions, index, offering, pool_labels.clone())
                    }));
                }
            }
            of_pool.push(start..candidates.len());
        }

        let pools = &snapshot.pools;
        let mut by_weight: Vec<_> = (0..pools.len()).collect();
        by_weight.sort_by_key(|&pool| Reverse((pools[pool].weight, &pools[pool].name)));
        let tiers = by_weight.chunk_by(|&a, &b| pools[a].weight == pools[b].weight);
        Self {
            snapshot,
            candidates,
            of_pool,
            tiers: tiers.map(<[usize]>::to_vec).collect(),
            usual_arch: pools.iter().map(|pool| usual_arch(snapshot, pool)).collect(),
        }
    }

    /// The candidates of `pool` whose labels suit `requirements`, whatever their size or stock.
    pub(super) fn matching(&self, pool: usize, requirements: &Requirements) -> Vec<usize> {
        let labels = |index: usize| &self.candidates[index].labels;
        let mut matching: Vec<_> = self.of_pool[pool]
            .clone()
            .filter(|&index| requirements.matches(labels(index)))
            .collect();
        // An image that was built for one architecture crashes on the other, so a saving is no
        // reason to switch unless the pool or the pod says that it may.
        let names_arch = requirements.iter().any(|(key, _)| keys::canonical(key) == keys::ARCH);
        if let Some(usual) = self.usual_arch[pool].filter(|_| !names_arch) {
            let is_usual =
                |index: &usize| labels(*index).get(keys::ARCH).is_some_and(|a| a == usual);
            if matching.iter().any(is_usual) {
                matching.retain(is_usual);
            }
        }
        matching
    }

    /// The candidates of `pool` that can be bought for a pod of this `shape` and `size`.
    pub(super) fn suitable(
        &self,
        pool: usize,
        shape: &PodShape,
        size: &[u64],
        attempt: &Attempt,
    ) -> Vec<usize> {
        let taints = self.snapshot.pools[pool].taints.iter();
        let taints = taints.filter(|taint| taint.is_hard() || attempt.avoids_soft_taints);
        if untolerated(taints, &shape.tolerations).is_some() {
            return Vec::new();
        }
        let mut suitable = self.matching(pool, &attempt.requirements);
        suitable.retain(|&index| {
            let candidate = &self.candidates[index];
            candidate.offering.in_stock && times_fitting(size, &candidate.room) > 0
        });
        if self.check_min_values(pool, &suitable).is_ok() { suitable } else { Vec::new() }
    }

    pub(super) fn check_min_values(
        &self,
        pool: usize,
        among: &[usize],
    ) -> Result<(), TooFewValues> {
        let choices: Vec<_> = among.iter().map(|&index| &self.candidates[index].labels).collect();
        self.snapshot.pools[pool].requirements.check_min_values(&choices)
    }
}

impl<'a> Candidate<'a> {
    fn new(
        snapshot: &Snapshot,
        dimensions: &Dimensions,
        pool: usize,
        offering: &'a Arc<Offering>,
        pool_labels: Labels,
    ) -> Self {
        let mut labels = offering.labels.clone();
        labels.extend(pool_labels.clone());
        Node::add_started_labels(&mut labels, UNNAMED);
        let daemons =
            daemon_requests(snapshot, &labels, &snapshot.pools[pool].taints, Basis::Sizing);
        // A DaemonSet that asks for a device which the machine lacks stays pending on any node.
        let daemons: Resources =
            daemons.iter().filter(|(name, _)| offering.allocatable.names(name)).collect();
        let free = if daemons.fits_in(&offering.allocatable) {
            offering.allocatable.minus(&daemons)
        } else {
            Resources::default()
        };
        let room = dimensions.vector(&free);
        Self { pool, offering, pool_labels, labels, daemons, free, room }
    }
}

/// The sets of labels that `pool` might give a node: its default, and one for each way in which
/// pods narrow a custom key that it leaves open.
fn labellings(snapshot: &Snapshot, pool: &Pool, classes: &[Class]) -> IndexSet<Labels> {
    let custom: Vec<_> = pool
        .requirements
        .iter()
        .filter(|(key, _)| !snapshot.vocabulary.well_known.contains(key))
        .collect();
    let labelling = |wanted: &Requirements| -> Option<Labels> {
        let mut labels = Labels::from([(keys::NODE_POOL.into(), pool.name.clone())]);
        for (key, offered) in &custom {
            let both =
                wanted.get(key).map_or_else(|| (*offered).clone(), |w| w.intersection(offered));
            if !both.allows(None) {
                labels.insert(SmolStr::from(*key), both.some_value()?);
            }
        }
        Some(labels)
    };
    let narrows = |term: &Requirements| custom.iter().any(|(key, _)| term.get(key).is_some());
    let narrowed = (classes.iter().map(|class| &class.shape))
        .filter(|shape| shape.required.iter().chain(&shape.preferred).any(narrows))
        .flat_map(|shape| attempts(shape))
        .filter_map(|attempt| labelling(&attempt.requirements));
    labelling(&Requirements::default()).into_iter().chain(narrowed).collect()
}

/// What the nodes of `pool` already have, and amd64 when that is both or nothing.
fn usual_arch(snapshot: &Snapshot, pool: &Pool) -> Option<&'static str> {
    let members = snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
    let mut present = members.filter_map(|node| node.labels.get(keys::ARCH)).peekable();
    let only_arm = present.peek().is_some() && present.all(|arch| arch == keys::ARM64);
    let usual = if only_arm { keys::ARM64 } else { keys::AMD64 };
    pool.requirements.get(keys::ARCH).is_none().then_some(usual)
}
