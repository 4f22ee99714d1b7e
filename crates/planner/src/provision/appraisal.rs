//! A quick look at every node of a fleet, which tells consolidation what is worth a real plan.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::Purpose;
use super::attempts::{attempts, reach};
use super::demands::Demands;
use super::dimensions::{accumulate, consume, share, times_fitting};
use super::layout::{Host, Layout};
use super::scene::Scene;
use crate::{Placement, Snapshot};

/// The nodes of a snapshot, with the pods that could leave each. Prices are in units an hour.
pub(crate) struct Appraisal<'a> {
    layout: Layout<'a>,
    /// For each node, its pods by class, the largest first.
    pods: Vec<Vec<(usize, u32)>>,
    /// For each class, the candidates that suit it. Equal sets share an allocation.
    reach: Vec<Rc<FixedBitSet>>,
}

/// What a pass over the nodes, one at a time, could get rid of.
#[derive(Default)]
pub(crate) struct Sweep {
    /// The nodes whose pods all fit on others.
    pub deleted: Vec<usize>,
    /// Those whose other pods fit on one cheaper node, with its price.
    pub swapped: Vec<(usize, f64)>,
}

/// Calls `look` with an appraisal of `snapshot`, whose pending pods are copies of residents.
/// `tenants` has the groups of each node, a position for each pod.
pub(crate) fn appraise<T>(
    snapshot: &Snapshot,
    tenants: &[Vec<usize>],
    look: impl FnOnce(&Appraisal) -> T,
) -> T {
    let all: Vec<_> =
        (0..snapshot.pending.len()).map(|group| Placement { group, count: 1 }).collect();
    let (scene, members) = Scene::new(snapshot, &all, Purpose::Move);
    let mut class_of = vec![0; all.len()];
    for (class, members) in members.iter().enumerate() {
        members.iter().for_each(|pods| class_of[pods.group] = class);
    }
    let by_class = |groups: &Vec<usize>| {
        let mut classes: Vec<_> = groups.iter().map(|&group| class_of[group]).collect();
        classes.sort_unstable();
        let runs = classes.chunk_by(|a, b| a == b);
        runs.map(|run| (run[0], run.len().try_into().unwrap_or(u32::MAX))).collect()
    };
    let mut sets = HashMap::default();
    let reach = scene.classes.iter().map(|class| {
        let set = reach(&scene, class, &attempts(&scene, class));
        Rc::clone(sets.entry(set.clone()).or_insert_with(|| Rc::new(set)))
    });
    look(&Appraisal {
        layout: Layout::new(&scene),
        pods: tenants.iter().map(by_class).collect(),
        reach: reach.collect(),
    })
}

impl Appraisal<'_> {
    /// What the pods of `node` take in each dimension.
    pub(crate) fn load(&self, node: usize) -> Vec<u64> {
        self.load_of(&self.pods[node])
    }

    /// What is left on `node` in each dimension.
    pub(crate) fn free(&self, node: usize) -> &[u64] {
        &self.layout.hosts[node].free
    }

    /// About what the pods of `node` would cost as part of a large, tight purchase. `None` if
    /// nothing can be bought for one of them.
    pub(crate) fn worth(&self, node: usize) -> Option<f64> {
        // Pods that the same candidates suit can make up for each other's lopsidedness.
        let mut lots: Vec<(&Rc<FixedBitSet>, Vec<_>)> = Vec::new();
        for &(class, count) in &self.pods[node] {
            let reach = &self.reach[class];
            // The largest come first, and the smaller ones may go where those do.
            match lots.iter_mut().find(|(first, _)| self.cheapest_is_in(first, reach)) {
                Some((_, pods)) => pods.push((class, count)),
                None => lots.push((reach, vec![(class, count)])),
            }
        }
        let candidates = &self.layout.scene.market.candidates;
        let worths = lots.iter().map(|(reach, pods)| {
            let load = self.load_of(pods);
            let each = reach.ones().map(|each| &candidates[each]);
            each.map(|it| it.offering.price.as_f64() * share(&load, &it.room)).reduce(f64::min)
        });
        worths.sum()
    }

    /// Whether `other` adds nothing to `first` but smaller machines, which are dearer for their size.
    fn cheapest_is_in(&self, first: &Rc<FixedBitSet>, other: &Rc<FixedBitSet>) -> bool {
        let price = |each: usize| self.layout.scene.market.candidates[each].offering.price;
        Rc::ptr_eq(first, other)
            || first.is_subset(other)
                && other.difference(first).map(price).max() < first.ones().map(price).min()
    }

    /// Takes the nodes in `order` and moves the pods of each into the room of the others, the last
    /// in that order first. `limit` is the most that a node in its place may cost.
    pub(crate) fn sweep(&self, order: &[usize], limit: impl Fn(usize) -> f64) -> Sweep {
        let mut is_listed = vec![false; self.pods.len()];
        for &node in order {
            is_listed[node] = true;
        }
        let others = (0..self.pods.len()).filter(|&node| !is_listed[node]);
        let mut sweeper = Sweeper {
            layout: self.layout.clone(),
            targets: others.chain(order.iter().rev().copied()).collect(),
            skipped: vec![0; self.reach.len()],
            changed: Vec::new(),
            has_gained: vec![false; self.pods.len()],
        };
        let mut sweep = Sweep::default();
        for &node in order {
            // Its new pods would move twice.
            if sweeper.has_gained[node] {
                continue;
            }
            let (tally, left) = sweeper.empty(node, &self.pods[node]);
            if left.is_empty() {
                sweep.deleted.push(node);
            } else if let Some(price) = self.one_for(&sweeper.layout, &left, limit(node)) {
                sweep.swapped.push((node, price));
            } else {
                sweeper.undo(&tally);
                continue;
            }
            sweeper.keep(node, &left, &tally);
        }
        sweep
    }

    /// The price of the cheapest node below `limit` that holds all of `pods`.
    fn one_for(&self, layout: &Layout, pods: &[(usize, u32)], limit: f64) -> Option<f64> {
        let (scene, load) = (layout.scene, self.load_of(pods));
        let suits = |each: usize| {
            let site = layout.site_of(each);
            pods.iter().all(|&(class, _)| {
                self.reach[class].contains(each)
                    && layout.tally.headroom_at(scene.classes[class].hard(), site, &[]) > 0
            })
        };
        let offers = scene.market.candidates.iter().zip(0..).filter_map(|(candidate, each)| {
            let price = candidate.offering.price.as_f64();
            (price < limit && times_fitting(&load, &candidate.room) > 0 && suits(each))
                .then_some(price)
        });
        offers.reduce(f64::min)
    }

    fn load_of(&self, pods: &[(usize, u32)]) -> Vec<u64> {
        let classes = &self.layout.scene.classes;
        let mut load = vec![0; classes.first().map_or(0, |class| class.size.len())];
        for &(class, count) in pods {
            accumulate(&mut load, &classes[class].size, count);
        }
        load
    }
}

/// The site, class and number of pods that were added to the tally, or taken from it.
type Counted = Vec<(usize, usize, i64)>;

struct Sweeper<'a> {
    layout: Layout<'a>,
    targets: Vec<usize>,
    /// For each class, how many of the first targets have refused it for good.
    skipped: Vec<usize>,
    /// The hosts that the node in hand has changed, as they were.
    changed: Vec<(usize, Host)>,
    has_gained: Vec<bool>,
}

impl Sweeper<'_> {
    /// Moves `pods` off `node`, and returns what it has counted and those that found no room.
    fn empty(&mut self, node: usize, pods: &[(usize, u32)]) -> (Counted, Vec<(usize, u32)>) {
        self.touch(node).free.clear();
        let mut counted = Counted::new();
        for &(class, count) in pods {
            self.count(&mut counted, node, class, -i64::from(count));
        }
        let mut left = pods.to_vec();
        for (class, count) in &mut left {
            // Only a spread across zones opens a node again that has just refused.
            let is_zonal = !self.layout.scene.classes[*class].axes.is_empty();
            while self.place(*class, count, &mut counted) && is_zonal {}
        }
        left.retain(|(_, count)| *count > 0);
        (counted, left)
    }

    /// Says whether any of the `left` pods of `index` found room.
    fn place(&mut self, index: usize, left: &mut u32, counted: &mut Counted) -> bool {
        let (scene, before) = (self.layout.scene, *left);
        let class = &scene.classes[index];
        let demands = Demands::of(&self.layout, class);
        for turn in self.skipped[index]..self.targets.len() {
            if *left == 0 {
                break;
            }
            let (site, tally) = (self.targets[turn], &self.layout.tally);
            let host = &self.layout.hosts[site];
            let mut count = host.room_for(&class.size).min(*left);
            if count > 0 {
                count = count.min(tally.headroom_on(&demands.rules, site, &host.counts));
            }
            if count > 0 && tally.headroom_at(&demands.rules, site, &[]) == 0 {
                continue;
            }
            if count == 0 || !demands.suit(scene, class, site) {
                if turn == self.skipped[index] && self.changed.iter().all(|(it, _)| *it != site) {
                    self.skipped[index] += 1;
                }
                continue;
            }
            count = count.min(tally.headroom_at(&demands.rules, site, &[]));
            let host = self.touch(site);
            consume(&mut host.free, &class.size, count);
            host.counts.add(&scene.topology, &class.feeds, count);
            self.count(counted, site, index, count.into());
            *left -= count;
        }
        *left < before
    }

    fn touch(&mut self, site: usize) -> &mut Host {
        if self.changed.iter().all(|(each, _)| *each != site) {
            self.changed.push((site, self.layout.hosts[site].clone()));
        }
        &mut self.layout.hosts[site]
    }

    fn count(&mut self, counted: &mut Counted, site: usize, class: usize, change: i64) {
        self.layout.tally.suppose(site, &self.layout.scene.classes[class].feeds, change);
        counted.push((site, class, change));
    }

    fn undo(&mut self, counted: &Counted) {
        for &(site, class, change) in counted.iter().rev() {
            self.count(&mut Counted::new(), site, class, -change);
        }
        for (site, host) in self.changed.drain(..) {
            self.layout.hosts[site] = host;
        }
    }

    /// The pods that are `left` are taken to stay in the zone of `node`.
    fn keep(&mut self, node: usize, left: &[(usize, u32)], counted: &Counted) {
        for &(class, count) in left {
            self.count(&mut Counted::new(), node, class, count.into());
        }
        for &(site, ..) in counted {
            self.has_gained[site] = true;
        }
        self.changed.clear();
    }
}
