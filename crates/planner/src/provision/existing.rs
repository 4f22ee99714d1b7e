//! Puts pods where they will go without any purchase: on the nodes that were bought for them, and
//! in the free room of running nodes. Only hard rules count, as kube-scheduler will not wait.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cloud_provider::VolumeCounts;
use indexmap::IndexSet;
use scheduling_requirements::Resources;

use super::dimensions::{Basis, accumulate, consume};
use super::layout::{Layout, Step, is_absent};
use super::scene::Scene;
use super::topology::describe;
use crate::{Node, Pod, PodShape, Role};

/// How many orders of admission are tried when reserved pods get in each other's way.
const MOST_ORDERS: usize = 6;

/// What is left of a node's reservation, with the classes that it may be for, the likeliest first.
#[derive(Clone)]
struct Reserved {
    host: usize,
    classes: Vec<usize>,
    count: u32,
}

pub(super) fn fill(layout: &mut Layout) {
    let mut reserved = reservations(layout);
    let running: Vec<_> = layout
        .nodes()
        .filter(|(_, host)| host.basis == Basis::Actual && !host.free.is_empty())
        .map(|(index, _)| index)
        .collect();
    if layout.scene.snapshot.nodes.iter().any(is_absent) {
        // The plan that bought them counted on these pods going first.
        while use_free_room(layout, &running, &reserved) {}
        layout.join_absent_nodes();
    }
    if reserved.is_empty() {
        settle(layout, &running, reserved, &[]);
        return;
    }

    // Reservations do not say in which order the rules between pods admitted them. Classes that
    // get stuck are given a head start in the next try.
    let (start, mut first, mut best) = (layout.clone(), Vec::new(), None);
    for _ in 0..MOST_ORDERS {
        let mut trial = start.clone();
        let left = settle(&mut trial, &running, reserved.clone(), &first);
        let is_stuck = |each: &&Reserved| {
            let class = each.classes[0];
            trial.waiting[class] > 0 && !trial.scene.classes[class].hard().is_empty()
        };
        let stuck: Vec<_> = left.iter().filter(is_stuck).collect();
        let waiting: u64 = trial.waiting.iter().copied().map(u64::from).sum();
        let score = (stuck.iter().map(|each| u64::from(each.count)).sum::<u64>(), waiting);
        let is_done = stuck.is_empty();
        let classes: IndexSet<_> = stuck.iter().map(|each| each.classes[0]).chain(first).collect();
        first = classes.into_iter().collect();
        let hosts: HashSet<_> = stuck.iter().map(|each| each.host).collect();
        reserved.sort_by_key(|each| !hosts.contains(&each.host));
        if best.is_none_or(|best| score < best) {
            (*layout, best) = (trial, Some(score));
        }
        if is_done {
            break;
        }
    }
}

/// Honours `reserved`, beginning with the classes in `first`, and returns what is left of it.
fn settle(
    layout: &mut Layout,
    running: &[usize],
    mut reserved: Vec<Reserved>,
    first: &[usize],
) -> Vec<Reserved> {
    let mut early = Vec::new();
    for &class in first {
        early.extend(reserved.extract_if(.., |each| each.classes[0] == class));
        honour(layout, &mut early);
    }
    reserved.splice(..0, early);
    // A reserved place may depend on a pod that has room elsewhere, and the other way round. Until
    // neither moves, running nodes get only the pods that no node is waiting for.
    while honour(layout, &mut reserved) | use_free_room(layout, running, &reserved) {}
    while use_free_room(layout, running, &[]) {
        honour(layout, &mut reserved);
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

fn reservations(layout: &Layout) -> Vec<Reserved> {
    let scene = layout.scene;
    let mut by_shape: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, class) in scene.classes.iter().enumerate() {
        by_shape.entry(class.id.shape()).or_default().push(index);
    }
    let mut reserved = Vec::new();
    // Once kube-scheduler has begun to fill a running node, its choices replace ours.
    let untouched = scene.snapshot.nodes.iter().enumerate().filter(|(_, node)| {
        !node.reservations.is_empty() && (node.phase.is_coming() || !node.has_workload())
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
            }));
        }
    }
    reserved
}

/// Admits reserved pods until none can be, and says whether any could.
fn honour(layout: &mut Layout, reserved: &mut Vec<Reserved>) -> bool {
    let before: u64 = reserved.iter().map(|each| u64::from(each.count)).sum();
    for most_classes in [1, usize::MAX] {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            reserved.retain_mut(|each| {
                for &class in each.classes.iter().take(most_classes) {
                    let step = Step { class, host: each.host, count: each.count, options: None };
                    let admitted = layout.admit(&step, layout.scene.classes[class].hard());
                    (each.count, has_moved) = (each.count - admitted, has_moved || admitted > 0);
                }
                each.count > 0
            });
        }
    }
    reserved.iter().map(|each| u64::from(each.count)).sum::<u64>() < before
}

/// Admits all but `kept` pods of `class` to `hosts` as far as they fit, and says whether any did.
fn spread_over(layout: &mut Layout, index: usize, hosts: &[usize], kept: u32) -> bool {
    let (scene, before) = (layout.scene, layout.waiting[index]);
    let class = &scene.classes[index];
    let size = class.size_on(Basis::Actual);
    let mut open = hosts;
    let mut remaining;
    loop {
        let start = layout.waiting[index];
        let mut blocked = Vec::new();
        for &host in open {
            let count = layout.waiting[index].saturating_sub(kept);
            if count == 0 {
                break;
            }
            if layout.hosts[host].room_for(size) > 0
                && class.may_run_on(describe(&scene.market, host))
            {
                layout.admit(&Step { class: index, host, count, options: None }, class.hard());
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
