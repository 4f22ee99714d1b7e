//! Pods on nodes. A pod is admitted only where kube-scheduler would let it go at that moment.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use scheduling_requirements::keys;

use super::Purpose;
use super::dimensions::{Basis, accumulate, consume, times_fitting};
use super::market::daemons_on;
use super::scene::Scene;
use super::topology::{HostCounts, Rule, Tally};
use crate::{MinValuesPolicy, Node, Reservation, Role};

#[derive(Clone)]
pub(super) struct Layout<'a> {
    pub scene: &'a Scene<'a>,
    /// The snapshot's nodes in their order, then the orders for new ones.
    pub hosts: Vec<Host>,
    pub tally: Tally<'a>,
    /// For each class, how many have no place yet.
    pub waiting: Vec<u32>,
    /// The class, node and count of each admission to a node of the snapshot, in order.
    pub arrivals: Vec<(usize, usize, u32)>,
}

#[derive(Clone)]
pub(super) struct Host {
    pub site: usize,
    pub basis: Basis,
    /// Empty for a node that takes no pod at all.
    pub free: Vec<u64>,
    pub counts: HostCounts,
    /// The classes that this plan puts on it, each with how many.
    pub pods: Vec<(usize, u32)>,
    /// For an order, the candidates that would suit all of those pods as well.
    pub options: Option<Rc<FixedBitSet>>,
}

/// Some pods of a class going to a host.
#[derive(Clone)]
pub(super) struct Step {
    pub class: usize,
    pub host: usize,
    pub count: u32,
    /// The candidates that would suit these pods as well.
    pub options: Option<Rc<FixedBitSet>>,
}

impl Host {
    /// How many pods of `size` there is room for.
    pub(super) fn room_for(&self, size: &[u64]) -> u32 {
        if self.free.is_empty() { 0 } else { times_fitting(size, &self.free) }
    }
}

/// Whether `node` is on its way and shows no sign of having registered.
pub(super) fn is_absent(node: &Node) -> bool {
    node.phase.is_coming() && node.residents.is_empty()
}

impl<'a> Layout<'a> {
    /// The cluster as it is, before [`Self::join_absent_nodes`].
    pub(super) fn new(scene: &'a Scene<'a>) -> Self {
        let waiting = scene.classes.iter().map(|class| class.count).collect();
        let mut layout = Self {
            scene,
            hosts: Vec::new(),
            tally: Tally::new(&scene.topology),
            waiting,
            arrivals: Vec::new(),
        };
        let zones: HashSet<_> =
            scene.market.candidates.iter().map(|each| each.labels.get(keys::ZONE)).collect();
        let mut sizes = super::existing::ResidentSizes::default();
        for (site, node) in scene.snapshot.nodes.iter().enumerate() {
            let is_sized = node.phase.is_coming() || scene.purpose == Purpose::Move;
            let basis = if is_sized { Basis::Sizing } else { Basis::Actual };
            // The pods of a node that is leaving are counted where they go.
            if node.phase.is_leaving() {
                layout.push(site, basis, Vec::new());
                // kube-scheduler counts its zone until the Node has gone, which a move must not need.
                if scene.purpose != Purpose::Pending && zones.contains(&node.labels.get(keys::ZONE))
                {
                    layout.tally.open(site);
                }
                continue;
            }
            let daemons =
                daemons_on(scene.snapshot, &node.labels, &node.taints).map(|(_, pod)| pod);
            layout.push(site, basis, sizes.free_room(scene, node, basis, daemons));
            if !is_absent(node) {
                layout.count_residents(site, node);
            }
        }
        layout
    }

    /// Lets the nodes join that kube-scheduler does not know of yet.
    pub(super) fn join_absent_nodes(&mut self) {
        let nodes = self.scene.snapshot.nodes.iter().enumerate();
        for (site, node) in nodes.filter(|(_, node)| is_absent(node)) {
            self.count_residents(site, node);
        }
    }

    /// The hosts that exist, by their position in the snapshot.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (usize, &Host)> {
        self.hosts.iter().take(self.scene.snapshot.nodes.len()).enumerate()
    }

    /// The hosts that are to be bought, each with its candidate.
    pub(super) fn orders(&self) -> impl Iterator<Item = (usize, &Host)> {
        let first = self.scene.snapshot.nodes.len();
        self.hosts[first..].iter().map(move |host| (host.site - first, host))
    }

    pub(super) fn site_of(&self, candidate: usize) -> usize {
        self.scene.snapshot.nodes.len() + candidate
    }

    /// What is counted on a new node like `site` before it gets any pod of ours.
    pub(super) fn fresh_counts(&self, site: usize) -> HostCounts {
        let (mut counts, topology) = (HostCounts::default(), &self.scene.topology);
        counts.add(topology, &topology.daemon_feeds(&self.scene.market, site), 1);
        counts
    }

    /// Orders a node of `candidate`, and returns its position among the hosts.
    pub(super) fn order(&mut self, candidate: usize) -> usize {
        let (site, host) = (self.site_of(candidate), self.hosts.len());
        self.push(site, Basis::Sizing, self.scene.market.candidates[candidate].room.clone());
        self.tally.open(site);
        self.count(host, &self.scene.topology.daemon_feeds(&self.scene.market, site), 1);
        host
    }

    /// Takes as many of the pods of `step` as room and `rules` allow, and says how many. The caller
    /// answers for the host's labels and taints.
    pub(super) fn admit(&mut self, step: &Step, rules: &[Rule]) -> u32 {
        let (class, host) = (&self.scene.classes[step.class], &self.hosts[step.host]);
        let size = class.size_on(host.basis);
        let mut count = step.count.min(self.waiting[step.class]).min(host.room_for(size));
        if count > 0 {
            count = count.min(self.tally.headroom_on(rules, host.site, &host.counts));
            count = count.min(self.tally.headroom_at(rules, host.site, &[]));
        }
        let options = match (&host.options, &step.options) {
            (Some(ours), Some(theirs)) if !ours.is_subset(theirs) => {
                Some(Rc::new(&**ours & &**theirs))
            }
            (ours, theirs) => ours.as_ref().or(theirs.as_ref()).cloned(),
        };
        while count > 0 && !self.keeps_min_values(host, options.as_deref(), size, count) {
            count -= 1;
        }
        if count > 0 {
            let host = &mut self.hosts[step.host];
            consume(&mut host.free, size, count);
            match host.pods.iter_mut().find(|(class, _)| *class == step.class) {
                Some((_, held)) => *held += count,
                None => host.pods.push((step.class, count)),
            }
            host.options = options;
            self.waiting[step.class] -= count;
            if step.host < self.scene.snapshot.nodes.len() {
                self.arrivals.push((step.class, step.host, count));
            }
            self.count(step.host, &class.feeds, count);
        }
        count
    }

    /// The pods of this plan on `host`, by shape.
    pub(super) fn reservations(&self, host: &Host) -> Vec<Reservation> {
        host.pods
            .iter()
            .map(|&(class, count)| Reservation { shape: self.scene.classes[class].id, count })
            .collect()
    }

    /// What the pods of this plan take on an order.
    pub(super) fn load(&self, order: &Host) -> Vec<u64> {
        let mut load = vec![0; order.free.len()];
        for &(class, count) in &order.pods {
            accumulate(&mut load, &self.scene.classes[class].size, count);
        }
        load
    }

    fn keeps_min_values(
        &self,
        host: &Host,
        options: Option<&FixedBitSet>,
        size: &[u64],
        count: u32,
    ) -> bool {
        let (snapshot, market) = (self.scene.snapshot, &self.scene.market);
        let (Some(candidate), Some(options)) =
            (host.site.checked_sub(snapshot.nodes.len()), options)
        else {
            return true;
        };
        let pool = market.candidates[candidate].pool;
        if snapshot.policy.min_values == MinValuesPolicy::BestEffort || !market.has_min_values(pool)
        {
            return true;
        }
        let mut load = self.load(host);
        accumulate(&mut load, size, count);
        market.check_min_values(pool, options.ones(), &load).is_ok()
    }

    fn push(&mut self, site: usize, basis: Basis, free: Vec<u64>) {
        self.hosts.push(Host {
            site,
            basis,
            free,
            counts: HostCounts::default(),
            pods: Vec::new(),
            options: None,
        });
    }

    fn count(&mut self, host: usize, feeds: &[usize], count: u32) {
        let host = &mut self.hosts[host];
        host.counts.add(&self.scene.topology, feeds, count);
        self.tally.add(host.site, feeds, count);
    }

    fn count_residents(&mut self, site: usize, node: &Node) {
        let topology = &self.scene.topology;
        self.tally.open(site);
        // On a node that is starting, its DaemonSets count whether or not they have arrived.
        let is_coming = node.phase.is_coming();
        if is_coming {
            self.count(site, &topology.daemon_feeds(&self.scene.market, site), 1);
        }
        for resident in node.residents.iter().filter(|each| !is_coming || each.role != Role::Daemon)
        {
            let mut feeds = topology.relations(&resident.pod).feeds;
            if resident.is_terminating {
                topology.retain_for_terminating(&mut feeds);
            }
            self.count(site, &feeds, 1);
        }
    }
}
