//! Every node that the pools could launch, with the labels and room that it would have.
//!
//! Labels are concrete, so whether a pod may run there is decided just as kube-scheduler will.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use cloud_provider::Offering;
use indexmap::IndexSet;
use scheduling_requirements::{
    Labels, Requirements, Resources, SmolStr, Taint, TooFewValues, keys,
};

use super::attempts::node_terms;
use super::dimensions::{Basis, Dimensions, times_fitting};
use crate::{MinValuesPolicy, Node, Pod, PodShape, Pool, Snapshot};

/// Stands for the name of a node that does not exist yet. No selector can spell it.
const UNNAMED: &str = "(a new name)";

pub(super) struct Market<'a> {
    pub snapshot: &'a Snapshot,
    pub candidates: Vec<Candidate<'a>>,
    /// For each pool, its part of `candidates`.
    pub of_pool: Vec<Range<usize>>,
    /// The pools, heaviest first, and then by descending name.
    pub by_weight: Vec<usize>,
    /// For each pool that names no architecture, the one to stay on.
    usual_arch: Vec<Option<&'a str>>,
}

/// An offering as one pool would launch it.
pub(super) struct Candidate<'a> {
    pub pool: usize,
    /// Its pool's position among the weights, from 0 for the heaviest.
    pub tier: usize,
    pub offering: &'a Arc<Offering>,
    /// The labels that the pool adds.
    pub pool_labels: Labels,
    /// Every label of the node.
    pub labels: Labels,
    pub daemons: Resources,
    /// What the DaemonSets leave.
    pub room: Vec<u64>,
}

impl<'a> Market<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        dimensions: &Dimensions,
        shapes: &[&PodShape],
    ) -> Self {
        let (mut candidates, mut of_pool) = (Vec::new(), Vec::new());
        for (index, pool) in snapshot.pools.iter().enumerate() {
            let start = candidates.len();
            if pool.unusable.is_none() && pool.replicas.is_none() {
                let wanted = snapshot.vocabulary.on_machine(&pool.requirements);
                for pool_labels in labellings(snapshot, pool, shapes) {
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
        Self {
            snapshot,
            candidates,
            of_pool,
            by_weight,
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

    pub(super) fn has_min_values(&self, pool: usize) -> bool {
        self.snapshot.pools[pool].requirements.iter().any(|(_, each)| each.min_values().is_some())
    }

    /// As [`Self::check_min_values`], where the policy makes them binding.
    pub(super) fn require_min_values(
        &self,
        pool: usize,
        among: impl IntoIterator<Item = usize>,
        load: &[u64],
    ) -> Result<(), TooFewValues> {
        if self.snapshot.policy.min_values == MinValuesPolicy::Strict && self.has_min_values(pool) {
            self.check_min_values(pool, among, load)?;
        }
        Ok(())
    }

    /// Checks the `minValues` of `pool` against those of the candidates `among` that hold `load`.
    pub(super) fn check_min_values(
        &self,
        pool: usize,
        among: impl IntoIterator<Item = usize>,
        load: &[u64],
    ) -> Result<(), TooFewValues> {
        let candidates = among.into_iter().map(|index| &self.candidates[index]);
        let holding =
            candidates.filter(|each| each.pool == pool && times_fitting(load, &each.room) > 0);
        let choices: Vec<_> = holding.map(|each| &each.labels).collect();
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
        let mut daemons = Resources::default();
        for daemon in daemons_on(snapshot, &labels, &snapshot.pools[pool].taints) {
            daemons.add(&Basis::Sizing.requests(&daemon.1.shape));
        }
        // A DaemonSet that asks for a device which the machine lacks stays pending on any node.
        let daemons: Resources =
            daemons.iter().filter(|(name, _)| offering.allocatable.names(name)).collect();
        let free = if daemons.fits_in(&offering.allocatable) {
            offering.allocatable.minus(&daemons)
        } else {
            Resources::default()
        };
        let room = dimensions.room(&free, &[&snapshot.vocabulary.volume_limits]);
        let weight = snapshot.pools[pool].weight;
        let tier = snapshot.pools.iter().filter(|other| other.weight > weight).count();
        Self { pool, tier, offering, pool_labels, labels, daemons, room }
    }
}

/// The DaemonSets that belong on such a node, with their positions in the snapshot.
pub(super) fn daemons_on<'a>(
    snapshot: &'a Snapshot,
    labels: &Labels,
    taints: &[Taint],
) -> impl Iterator<Item = (usize, &'a Pod)> {
    snapshot
        .daemon_sets
        .iter()
        .enumerate()
        .filter(|(_, daemon)| daemon.shape.may_run_on(labels, taints))
}

/// The sets of labels that `pool` might give a node: its default, and one for each way in which
/// pods narrow a custom key that it leaves open.
fn labellings(snapshot: &Snapshot, pool: &Pool, shapes: &[&PodShape]) -> IndexSet<Labels> {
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
    let narrowed = (shapes.iter())
        .filter(|shape| shape.required.iter().chain(&shape.preferred).any(narrows))
        .flat_map(|shape| node_terms(shape))
        .filter_map(|term| labelling(&term));
    // A spread or an anti-affinity term over such a key wants every value that the pool lists.
    let is_domain = |key: &str| {
        let terms = |shape: &&PodShape| {
            let spreads = shape.spreads.iter().map(|spread| &spread.term);
            let others = [&shape.repels, &shape.would_repel, &shape.attracts].into_iter().flatten();
            spreads.chain(others).any(|term| term.topology_key == key)
        };
        shapes.iter().any(terms)
    };
    let domains = custom.iter().flat_map(|(key, offered)| {
        let values = offered.listed_values().filter(|values| values.len() > 1 && is_domain(key));
        values
            .into_iter()
            .flatten()
            .map(|value| Requirements::from_labels(&[((*key).into(), value.clone())].into()))
    });
    let narrowed = narrowed.chain(domains.filter_map(|term| labelling(&term)));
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
