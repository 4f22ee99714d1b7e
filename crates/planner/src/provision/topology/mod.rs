//! Rules between pods, all in one form: a [`Rule`] bounds what a [`Counter`] has counted in a domain.
//!
//! A *site* is a node of the snapshot or a candidate of the market, numbered in that order. An
//! [`Axis`] sorts the sites into domains.

mod axis;
mod selection;
mod tally;

use std::collections::HashMap;

use indexmap::IndexSet;
use scheduling_requirements::{Labels, Taint, keys};

use self::axis::{Axis, AxisKey};
use self::selection::SelectorIndex;
pub(super) use self::tally::{HostCounts, Tally};
use super::market::{Market, daemons_on};
use crate::pod::digest;
use crate::{
    HostPort, Pod, PodSelector, PodShape, PodTerm, PreferencePolicy, Snapshot, TopologyRule,
};

pub(super) struct Topology<'a> {
    snapshot: &'a Snapshot,
    axis_keys: IndexSet<AxisKey<'a>>,
    axes: Vec<Axis>,
    counters: IndexSet<Counter<'a>>,
    /// Finds the counters whose selector, or whose owners' selector, may pick a pod.
    selectors: SelectorIndex<'a>,
    /// The counters of each port number.
    ports: HashMap<i32, Vec<usize>>,
    /// For each DaemonSet, the counters that count its pods.
    daemon_feeds: Vec<Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Counter<'a> {
    axis: usize,
    subject: Subject<'a>,
}

/// Which pods a counter counts.
#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    /// Those that the selector picks and that are not terminating.
    Spread(&'a PodSelector),
    /// Those that all the selectors pick.
    Matching(Vec<&'a PodSelector>),
    /// Those that have a required anti-affinity term with this selector.
    Owners(&'a PodSelector),
    /// Those that take a port which clashes with this one.
    Port(&'a HostPort),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub counter: usize,
    pub demand: Demand,
    /// Whether the counter counts the pod that has the rule.
    pub counts_self: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    /// The domain stays near the emptiest.
    Even { max_skew: u32, min_domains: u32 },
    /// The domain has none.
    None,
    /// The domain has some, or else the pod is the first anywhere.
    Some,
}

/// The rules that a shape spells out.
#[derive(Default)]
pub(super) struct OwnRules {
    hard: Vec<(usize, Demand)>,
    /// The first to be given up comes last.
    soft: Vec<(usize, Demand)>,
}

/// What the rules of all pods make of one pod. Both lists are of counters, ascending.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Relations {
    pub feeds: Vec<usize>,
    repelled_by: Vec<usize>,
}

impl Relations {
    /// The feeds of a pod, all its rules, and how many of those are hard.
    pub(super) fn into_rules(self, own: &OwnRules) -> (Vec<usize>, Vec<Rule>, usize) {
        let Self { feeds, repelled_by } = self;
        let inverse = repelled_by.iter().map(|&counter| (counter, Demand::None));
        let all = own.hard.iter().copied().chain(inverse).chain(own.soft.iter().copied());
        let rules: Vec<_> = all
            .map(|(counter, demand)| Rule {
                counter,
                demand,
                counts_self: feeds.contains(&counter),
            })
            .collect();
        (feeds, rules, own.hard.len() + repelled_by.len())
    }
}

impl<'a> Topology<'a> {
    pub(super) fn new(market: &Market<'a>, shapes: &[&'a PodShape]) -> (Self, Vec<OwnRules>) {
        let snapshot = market.snapshot;
        let (axis_keys, axes, counters, selectors, ports, daemon_feeds) = Default::default();
        let mut topology =
            Self { snapshot, axis_keys, axes, counters, selectors, ports, daemon_feeds };
        let own_rules = shapes.iter().map(|shape| topology.own_rules(shape)).collect();

        let residents =
            snapshot.nodes.iter().flat_map(|node| &node.residents).map(|resident| &resident.pod);
        let placed = residents.chain(&snapshot.daemon_sets).map(|pod| &*pod.shape);
        let mut seen = std::collections::HashSet::new();
        let repelling =
            placed.chain(shapes.iter().copied()).filter(|shape| !shape.repels.is_empty());
        for term in repelling
            .filter(|shape| seen.insert(std::ptr::from_ref(*shape)))
            .flat_map(|shape| &shape.repels)
        {
            topology.counter(AxisKey::plain(&term.topology_key), Subject::Owners(&term.selector));
        }

        let sites: Vec<_> = (0..snapshot.nodes.len() + market.candidates.len())
            .map(|site| describe(market, site))
            .collect();
        topology.axes = topology.axis_keys.iter().map(|key| Axis::new(key, &sites)).collect();
        topology.daemon_feeds =
            snapshot.daemon_sets.iter().map(|pod| topology.relations(pod).feeds).collect();
        (topology, own_rules)
    }

    fn own_rules(&mut self, shape: &'a PodShape) -> OwnRules {
        let mut rules = OwnRules::default();
        let respects_wishes = self.snapshot.policy.preferences == PreferencePolicy::Respect;
        for spread in shape.spreads.iter().rev().filter(|spread| spread.is_hard || respects_wishes)
        {
            let counter = self
                .counter(AxisKey::of_spread(shape, spread), Subject::Spread(&spread.term.selector));
            let list = if spread.is_hard { &mut rules.hard } else { &mut rules.soft };
            list.push((
                counter,
                Demand::Even { max_skew: spread.max_skew, min_domains: spread.min_domains },
            ));
        }
        // kube-scheduler counts a pod for one required affinity term only if it matches them all.
        for term in &shape.attracts {
            let subject =
                Subject::Matching(shape.attracts.iter().map(|term| &term.selector).collect());
            rules
                .hard
                .push((self.counter(AxisKey::plain(&term.topology_key), subject), Demand::Some));
        }
        rules.hard.extend(shape.repels.iter().map(|term| (self.term_counter(term), Demand::None)));
        for port in &shape.host_ports {
            rules.hard.push((
                self.counter(AxisKey::plain(keys::HOSTNAME), Subject::Port(port)),
                Demand::None,
            ));
        }
        if respects_wishes {
            rules.soft.extend(
                shape.would_repel.iter().rev().map(|term| (self.term_counter(term), Demand::None)),
            );
            rules.soft.extend(
                shape
                    .would_attract
                    .iter()
                    .rev()
                    .map(|term| (self.term_counter(term), Demand::Some)),
            );
        }
        rules
    }

    fn term_counter(&mut self, term: &'a PodTerm) -> usize {
        self.counter(AxisKey::plain(&term.topology_key), Subject::Matching(vec![&term.selector]))
    }

    fn counter(&mut self, axis: AxisKey<'a>, subject: Subject<'a>) -> usize {
        let (index, is_new) = self
            .counters
            .insert_full(Counter { axis: self.axis_keys.insert_full(axis).0, subject });
        match &self.counters[index].subject {
            _ if !is_new => {}
            Subject::Spread(selector) | Subject::Owners(selector) => {
                self.selectors.insert(selector, index);
            }
            Subject::Matching(selectors) => self.selectors.insert(selectors[0], index),
            Subject::Port(port) => self.ports.entry(port.port).or_default().push(index),
        }
        index
    }

    pub(super) fn relations(&self, pod: &Pod) -> Relations {
        let mut relations = Relations::default();
        if self.counters.is_empty() {
            return relations;
        }
        let selects = |selector: &PodSelector| {
            selector.selects(&pod.namespace, &pod.labels, &self.snapshot.namespaces)
        };
        for index in self.selectors.possible(&pod.labels) {
            match &self.counters[index].subject {
                Subject::Spread(selector) if selects(selector) => relations.feeds.push(index),
                Subject::Matching(all) if all.iter().all(|each| selects(each)) => {
                    relations.feeds.push(index);
                }
                Subject::Owners(selector) if selects(selector) => relations.repelled_by.push(index),
                _ => {}
            }
        }
        relations.feeds.extend(pod.shape.repels.iter().filter_map(|term| {
            let axis = self.axis_keys.get_index_of(&AxisKey::plain(&term.topology_key))?;
            self.counters.get_index_of(&Counter { axis, subject: Subject::Owners(&term.selector) })
        }));
        for port in &pod.shape.host_ports {
            let clashes = |index: &usize| matches!(self.counters[*index].subject, Subject::Port(other) if port.clashes_with(other));
            relations
                .feeds
                .extend(self.ports.get(&port.port).into_iter().flatten().copied().filter(clashes));
        }
        for list in [&mut relations.feeds, &mut relations.repelled_by] {
            list.sort_unstable();
            list.dedup();
        }
        relations
    }

    /// Stands for these counters whatever their numbers are in this plan.
    pub(super) fn digest(&self, counters: &[usize]) -> u64 {
        let each = counters.iter().map(|&index| &self.counters[index]);
        each.map(|counter| digest(&(&self.axis_keys[counter.axis], &counter.subject)))
            .fold(0, u64::wrapping_add)
    }

    /// The axes of `counters` whose domains are wider than a node.
    pub(super) fn wide_axes(&self, counters: impl Iterator<Item = usize>) -> Vec<usize> {
        let wide = counters.filter(|&counter| !self.is_per_host(counter));
        wide.map(|counter| self.counters[counter].axis)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect()
    }

    pub(super) fn is_per_host(&self, counter: usize) -> bool {
        self.axes[self.counters[counter].axis].is_per_host
    }

    /// Whether the counter only mirrors an anti-affinity rule that its owners have themselves.
    pub(super) fn is_inverse(&self, counter: usize) -> bool {
        matches!(self.counters[counter].subject, Subject::Owners(_))
    }

    /// The domain of `site` on each of `axes`.
    pub(super) fn position(&self, axes: &[usize], site: usize) -> Vec<Option<usize>> {
        axes.iter().map(|&axis| self.axes[axis].domains[site]).collect()
    }

    /// `None` if `counter` does not count on such a node.
    pub(super) fn domain(&self, counter: usize, site: usize) -> Option<usize> {
        self.axes[self.counters[counter].axis].domains[site]
    }

    /// A counter for each time that it counts a DaemonSet's pod at `site`.
    pub(super) fn daemon_feeds(&self, market: &Market, site: usize) -> Vec<usize> {
        if self.daemon_feeds.iter().all(Vec::is_empty) {
            return Vec::new();
        }
        let (labels, taints) = describe(market, site);
        daemons_on(self.snapshot, labels, taints)
            .flat_map(|(index, _)| self.daemon_feeds[index].clone())
            .collect()
    }

    /// `rule` in a user's terms, given that it keeps a pod off `site`.
    pub(super) fn explain(&self, rule: Rule, site: usize) -> TopologyRule {
        let counter = &self.counters[rule.counter];
        let key = self.axis_keys[counter.axis].key.into();
        match (&counter.subject, rule.demand) {
            _ if self.domain(rule.counter, site).is_none() => TopologyRule::MissingKey(key),
            (Subject::Spread(_), _) => TopologyRule::Spread(key),
            (Subject::Matching(_), Demand::Some) => TopologyRule::Affinity(key),
            (Subject::Matching(_), _) => TopologyRule::AntiAffinity(key),
            (Subject::Owners(_), _) => TopologyRule::Repelled(key),
            (Subject::Port(port), _) => TopologyRule::HostPort((*port).clone()),
        }
    }
}

/// The labels and taints of a site.
pub(super) fn describe<'a>(market: &'a Market, site: usize) -> (&'a Labels, &'a [Taint]) {
    let snapshot = market.snapshot;
    snapshot.nodes.get(site).map_or_else(
        || {
            let candidate = &market.candidates[site - snapshot.nodes.len()];
            (&candidate.labels, snapshot.pools[candidate.pool].taints.as_slice())
        },
        |node| (&*node.labels, node.taints.as_slice()),
    )
}
