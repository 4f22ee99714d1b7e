//! What the counters have counted, and how many more pods a rule then allows.

use fixedbitset::FixedBitSet;

use super::{Demand, Rule, Subject, Topology};

const ANY_NUMBER: u32 = u32::MAX;

/// The counts in the domains that are wider than a node.
#[derive(Clone)]
pub(crate) struct Tally<'a> {
    topology: &'a Topology<'a>,
    /// For each counter, by domain. One that counts by node has its sum here.
    counts: Vec<Vec<u32>>,
    /// For each axis, the domains that have a node.
    present: Vec<FixedBitSet>,
}

/// The counts on one node, by counter.
#[derive(Clone, Default)]
pub(crate) struct HostCounts(Vec<(usize, u32)>);

impl HostCounts {
    fn get(&self, counter: usize) -> u32 {
        self.0.iter().find(|(each, _)| *each == counter).map_or(0, |(_, count)| *count)
    }

    /// Counts `count` pods that feed each of `feeds`.
    pub(crate) fn add(&mut self, topology: &Topology, feeds: &[usize], count: u32) {
        for &counter in feeds.iter().filter(|&&counter| topology.is_per_host(counter)) {
            match self.0.iter_mut().find(|(each, _)| *each == counter) {
                Some((_, sum)) => *sum = sum.saturating_add(count),
                None => self.0.push((counter, count)),
            }
        }
    }
}

impl Topology<'_> {
    /// Those of `feeds` that count a pod which is terminating.
    pub(crate) fn retain_for_terminating(&self, feeds: &mut Vec<usize>) {
        feeds.retain(|&counter| !matches!(self.counters[counter].subject, Subject::Spread(_)));
    }
}

impl<'a> Tally<'a> {
    pub(crate) fn new(topology: &'a Topology<'a>) -> Self {
        let domains = |axis: usize| topology.axes[axis].domain_count;
        Self {
            topology,
            counts: topology
                .counters
                .iter()
                .map(|counter| vec![0; domains(counter.axis)])
                .collect(),
            present: (0..topology.axes.len())
                .map(|axis| FixedBitSet::with_capacity(domains(axis)))
                .collect(),
        }
    }

    /// Notes that there is a node like `site`.
    pub(crate) fn open(&mut self, site: usize) {
        for (axis, present) in self.topology.axes.iter().zip(&mut self.present) {
            present.extend(axis.domains[site]);
        }
    }

    /// Whether a node like `site` would be the first in its domain on one of `axes`.
    pub(crate) fn would_open(&self, axes: &[usize], site: usize) -> bool {
        axes.iter().any(|&axis| {
            let domain = self.topology.axes[axis].domains[site];
            domain.is_some_and(|domain| !self.present[axis].contains(domain))
        })
    }

    /// Counts `count` pods at `site` that feed each of `feeds`.
    pub(crate) fn add(&mut self, site: usize, feeds: &[usize], count: u32) {
        self.suppose(site, feeds, count.into());
        for &counter in feeds {
            self.present[self.topology.counters[counter].axis]
                .extend(self.topology.domain(counter, site));
        }
    }

    /// Changes those counts for a moment, without noting that there is such a node.
    pub(crate) fn suppose(&mut self, site: usize, feeds: &[usize], change: i64) {
        for &counter in feeds {
            if let Some(domain) = self.topology.domain(counter, site) {
                let sum = &mut self.counts[counter][domain];
                *sum = (i64::from(*sum) + change).try_into().unwrap_or(*sum);
            }
        }
    }

    /// What `counter` has counted in the domain of `site`.
    pub(crate) fn count(&self, counter: usize, site: usize) -> u32 {
        self.topology.domain(counter, site).map_or(0, |domain| self.counts[counter][domain])
    }

    pub(crate) fn is_empty(&self, counter: usize) -> bool {
        self.counts[counter].iter().all(|count| *count == 0)
    }

    /// Whether a pod with these `rules` may start a group by ignoring its affinity `rule`.
    pub(crate) fn may_seed(&self, rule: Rule, rules: &[Rule]) -> bool {
        let subject = |rule: &Rule| &self.topology.counters[rule.counter].subject;
        let mut siblings = rules
            .iter()
            .filter(|other| other.demand == Demand::Some && subject(other) == subject(&rule));
        rule.counts_self && siblings.all(|other| self.is_empty(other.counter))
    }

    /// How many pods in a row the wide `rules` allow at `site`. The domains of the sites in
    /// `to_come` count as if they had a node.
    pub(crate) fn headroom_at(&self, rules: &[Rule], site: usize, to_come: &[usize]) -> u32 {
        let wide = rules.iter().filter(|rule| !self.topology.is_per_host(rule.counter));
        wide.map(|rule| self.headroom(*rule, rules, site, self.count(rule.counter, site), to_come))
            .fold(ANY_NUMBER, u32::min)
    }

    /// How many pods in a row the other `rules` allow on a node like `site` that has `counts`.
    pub(crate) fn headroom_on(&self, rules: &[Rule], site: usize, counts: &HostCounts) -> u32 {
        let narrow = rules.iter().filter(|rule| self.topology.is_per_host(rule.counter));
        narrow
            .map(|rule| self.headroom(*rule, rules, site, counts.get(rule.counter), &[]))
            .fold(ANY_NUMBER, u32::min)
    }

    fn headroom(
        &self,
        rule: Rule,
        rules: &[Rule],
        site: usize,
        here: u32,
        to_come: &[usize],
    ) -> u32 {
        let Some(domain) = self.topology.domain(rule.counter, site) else {
            return if rule.demand == Demand::None { ANY_NUMBER } else { 0 };
        };
        // The most that the domain may hold with the pod in it.
        let most = match rule.demand {
            Demand::Some if here > 0 || self.may_seed(rule, rules) => return ANY_NUMBER,
            Demand::Some => return 0,
            Demand::None => rule.counts_self.into(),
            Demand::Even { max_skew, min_domains } => self
                .least_elsewhere(rule.counter, domain, min_domains, to_come)
                .saturating_add(max_skew),
        };
        match most.checked_sub(here) {
            Some(left) if rule.counts_self => left,
            Some(_) => ANY_NUMBER,
            None => 0,
        }
    }

    fn least_elsewhere(
        &self,
        counter: usize,
        own: usize,
        min_domains: u32,
        to_come: &[usize],
    ) -> u32 {
        // An empty node may join at any time.
        if self.topology.is_per_host(counter) {
            return 0;
        }
        let present = &self.present[self.topology.counters[counter].axis];
        let mut coming = to_come.iter().filter_map(|&site| self.topology.domain(counter, site));
        let domains = present.count_ones(..) + usize::from(!present.contains(own));
        if domains < min_domains as usize
            || coming.any(|domain| domain != own && !present.contains(domain))
        {
            return 0;
        }
        let others = present.ones().filter(|domain| *domain != own);
        others.map(|domain| self.counts[counter][domain]).fold(ANY_NUMBER, u32::min)
    }
}
