//! Puts pods where they will go without any purchase: on the nodes that were bought for them, and
//! in the free room of running nodes. A pod that waits keeps only its hard rules there, as
//! kube-scheduler will not hold out for more.

use std::collections::BTreeMap;
use std::sync::Arc;

use cloud_provider::VolumeCounts;
use foldhash::HashMap;
use scheduling_requirements::Resources;

use super::Purpose;
use super::demands::Demands;
use super::dimensions::{Basis, accumulate, consume};
use super::layout::{Layout, Step, is_absent};
use super::scene::{Members, Scene};
use super::topology::{Demand, Rule, describe};
use crate::{Node, Pod, PodShape, Role};

/// How many orders of admission are tried when reserved pods get in each other's way.
const MOST_ORDERS: usize = 6;
/// How many stuck reservations each of those tries makes way for.
const MOST_STUCK: usize = 100;

/// What is left of a node's reservation, with the classes that it may be for, the likeliest first.
#[derive(Clone)]
struct Reserved {
    host: usize,
    classes: Vec<usize>,
    count: u32,
    /// It waits until those with an earlier turn can get no further.
    turn: usize,
}

pub(super) fn fill(layout: &mut Layout, members: &[Members], intents: &[Option<usize>]) {
    let mut reserved = intended(layout.scene, members, intents);
    reserved.extend(reservations(layout));
    let running: Vec<_> = layout
        .nodes()
        .filter(|(index, host)| {
            !layout.scene.snapshot.nodes[*index].phase.is_coming() && !host.free.is_empty()
        })
        .map(|(index, _)| index)
        .collect();
    if layout.scene.snapshot.nodes.iter().any(is_absent) {
        // The plan that bought them counted on these pods going first.
        while use_free_room(layout, &running, &reserved) {}
        layout.join_absent_nodes();
    }
    if reserved.is_empty() {
        settle(layout, &running, reserved);
        return;
    }

    // Reservations do not say in which order the rules between pods admitted them. Where one gets
    // stuck, those that may have been in its way go after it in the next try.
    let (start, mut best) = (layout.clone(), None);
    for _ in 0..MOST_ORDERS {
        let mut trial = start.clone();
        let mut stuck = settle(&mut trial, &running, reserved.clone());
        stuck.retain(|each| trial.waiting[each.classes[0]] > 0);
        let waiting: u64 = trial.waiting.iter().copied().map(u64::from).sum();
        let score = (total(&stuck), waiting);
        if best.is_none_or(|best| score < best) {
            (*layout, best) = (trial, Some(score));
        }
        let mut has_changed = false;
        for stuck in stuck.iter().take(MOST_STUCK) {
            for other in reserved.iter_mut().filter(|each| each.turn <= stuck.turn) {
                if other.may_block(stuck, layout.scene) {
                    (other.turn, has_changed) = (stuck.turn + 1, true);
                }
            }
        }
        if !has_changed {
            break;
        }
    }
}

impl Reserved {
    /// Whether admitting these pods first can make a rule refuse those of `other`.
    fn may_block(&self, other: &Self, scene: &Scene) -> bool {
        let (topology, feeds) = (&scene.topology, &scene.classes[self.classes[0]].feeds);
        let blocks = |rule: &Rule| {
            let domain = |host| topology.domain(rule.counter, host);
            let is_near = self.host == other.host
                || !topology.is_per_host(rule.counter) && domain(self.host) == domain(other.host);
            feeds.contains(&rule.counter)
                && match rule.demand {
                    Demand::Even { .. } => is_near,
                    // It is then no longer the first of its kind.
                    Demand::Some => !is_near,
                    Demand::None => false,
                }
        };
        self.classes[0] != other.classes[0]
            && scene.classes[other.classes[0]].hard().iter().any(blocks)
    }
}

fn total(reserved: &[Reserved]) -> u64 {
    reserved.iter().map(|each| u64::from(each.count)).sum()
}

/// Honours `reserved` turn by turn, uses the room of `running` nodes, and returns what is left.
fn settle(layout: &mut Layout, running: &[usize], mut reserved: Vec<Reserved>) -> Vec<Reserved> {
    // A reserved place may depend on a pod that has room elsewhere, and the other way round. Until
    // neither moves, running nodes get only the pods that no node is waiting for.
    let last = reserved.iter().map(|each| each.turn).max().unwrap_or(0);
    for turn in 0..=last {
        while honour(layout, &mut reserved, turn) | use_free_room(layout, running, &reserved) {}
    }
    while !reserved.is_empty() && use_free_room(layout, running, &[]) {
        honour(layout, &mut reserved, last);
    }
    reserved
}

/// Admits to `running` nodes the pods that are not `reserved`, and says whether any fitted.
fn use_free_room(layout: &mut Layout, running: &[usize], reserved: &[Reserved]) -> bool {
    let mut promised = vec![0; layout.waiting.len()];
    for each in reserved {
        promised[each.classes[0]] = each.count.saturating_add(promised[each.classes[0]]);
    }
    let mut has_moved = false;
    for (class, promised) in promised.into_iter().enumerate() {
        has_moved |= spread_over(layout, class, running, promised);
    }
    has_moved
}

fn intended(scene: &Scene, members: &[Members], intents: &[Option<usize>]) -> Vec<Reserved> {
    let mut counts = BTreeMap::<_, u32>::new();
    for (class, members) in members.iter().enumerate().filter(|_| !intents.is_empty()) {
        for pods in members.iter() {
            if let Some(&Some(host)) = intents.get(pods.group) {
                *counts.entry((class, host)).or_default() += pods.count;
            }
        }
    }
    counts
        .retain(|&(class, host), _| scene.classes[class].may_run_on(describe(&scene.market, host)));
    let reserved = |((class, host), count)| Reserved { host, classes: vec![class], count, turn: 0 };
    counts.into_iter().map(reserved).collect()
}

fn reservations(layout: &Layout) -> Vec<Reserved> {
    let scene = layout.scene;
    let mut by_shape: HashMap<u64, Vec<usize>> = HashMap::default();
    for (index, class) in scene.classes.iter().enumerate() {
        by_shape.entry(class.id.shape()).or_default().push(index);
    }
    let mut reserved = Vec::new();
    // Once kube-scheduler has begun to fill a running node, its choices replace ours. A move
    // steers it, and keeps the reservations up to date.
    let untouched = scene.snapshot.nodes.iter().enumerate().filter(|(_, node)| {
        !node.reservations.is_empty()
            && (scene.purpose != Purpose::Pending || node.phase.is_coming() || !node.has_workload())
    });
    for (host, node) in untouched {
        for reservation in &node.reservations {
            let mut classes = by_shape.get(&reservation.shape.shape()).cloned().unwrap_or_default();
            classes.retain(|&class| scene.classes[class].may_run_on((&node.labels, &node.taints)));
            if classes.iter().any(|&class| scene.classes[class].id == reservation.shape) {
                classes.sort_by_key(|&class| scene.classes[class].id != reservation.shape);
            }
            reserved.extend((!classes.is_empty()).then_some(Reserved {
                host,
                classes,
                count: reservation.count,
                turn: 0,
            }));
        }
    }
    reserved
}

/// Admits the reserved pods whose `turn` has come until none can be, and says whether any could.
fn honour(layout: &mut Layout, reserved: &mut Vec<Reserved>, turn: usize) -> bool {
    let before = total(reserved);
    for most_classes in [1, usize::MAX] {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            reserved.retain_mut(|each| {
                for &class in each.classes.iter().take(most_classes).filter(|_| each.turn <= turn) {
                    let step = Step { class, host: each.host, count: each.count, options: None };
                    let admitted = layout.admit(&step, layout.scene.classes[class].hard());
                    (each.count, has_moved) = (each.count - admitted, has_moved || admitted > 0);
                }
                each.count > 0
            });
        }
    }
    total(reserved) < before
}

/// Admits all but `kept` pods of `class` to `hosts` as far as they fit, and says whether any did.
fn spread_over(layout: &mut Layout, index: usize, hosts: &[usize], kept: u32) -> bool {
    let (scene, before) = (layout.scene, layout.waiting[index]);
    let class = &scene.classes[index];
    if before <= kept {
        return false;
    }
    let mut open = hosts;
    let mut remaining;
    loop {
        let start = layout.waiting[index];
        let (mut blocked, demands) = (Vec::new(), Demands::of(layout, class));
        for &host in open {
            let count = layout.waiting[index].saturating_sub(kept);
            if count == 0 {
                break;
            }
            if layout.hosts[host].room_for(class.size_on(layout.hosts[host].basis)) > 0
                && demands.suit(scene, class, host)
            {
                layout.admit(&Step { class: index, host, count, options: None }, &demands.rules);
                blocked.push(host);
            }
        }
        // Only a spread across zones opens a node again that has just refused.
        if layout.waiting[index] == start || class.axes.is_empty() {
            return layout.waiting[index] < before;
        }
        remaining = blocked;
        open = &remaining;
    }
}

/// The size of each shape that runs somewhere, worked out once.
#[derive(Default)]
pub(super) struct ResidentSizes(HashMap<(*const PodShape, bool), Vec<u64>>);

impl ResidentSizes {
    /// What is left of `node`. Room is held back for those of its `daemons` that have not arrived.
    pub(super) fn free_room<'a>(
        &mut self,
        scene: &Scene,
        node: &Node,
        basis: Basis,
        daemons: impl Iterator<Item = &'a Pod>,
    ) -> Vec<u64> {
        let dimensions = &scene.dimensions;
        let mut free = dimensions.room(
            &node.allocatable,
            &[&node.volume_limits, &scene.snapshot.vocabulary.volume_limits],
        );
        consume(&mut free, &dimensions.size(&Resources::default(), &node.volumes), 1);
        let (mut arrived, mut expected) = (vec![0; free.len()], vec![0; free.len()]);
        for resident in &node.residents {
            let size = self.of(scene, &resident.pod, basis);
            if resident.role == Role::Daemon {
                accumulate(&mut arrived, size, 1);
            } else {
                consume(&mut free, size, 1);
            }
        }
        for daemon in daemons {
            accumulate(&mut expected, self.of(scene, daemon, basis), 1);
        }
        let held: Vec<_> = arrived.into_iter().zip(expected).map(|(a, b)| a.max(b)).collect();
        consume(&mut free, &held, 1);
        free
    }

    fn of(&mut self, scene: &Scene, pod: &Pod, basis: Basis) -> &[u64] {
        let entry = self.0.entry((Arc::as_ptr(&pod.shape), basis == Basis::Actual));
        entry.or_insert_with(|| {
            scene.dimensions.size(&basis.requests(&pod.shape), &VolumeCounts::new())
        })
    }
}
