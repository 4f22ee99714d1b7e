//! Puts pods into the free room of nodes that exist or are on their way.

use std::collections::HashMap;

use scheduling_requirements::Resources;

use super::class::Class;
use super::daemon_requests;
use super::dimensions::{Basis, Dimensions, consume, times_fitting};
use crate::{Fit, Node, Phase, Placement, Role, ShapeId, Snapshot};

struct Room<'a> {
    index: usize,
    node: &'a Node,
    basis: Basis,
    free: Vec<u64>,
    pods: Vec<Placement>,
}

/// One pod of a class, on either basis.
struct Size {
    actual: Vec<u64>,
    sizing: Vec<u64>,
}

pub(super) fn fill(
    snapshot: &Snapshot,
    dimensions: &Dimensions,
    classes: &mut [Class],
) -> Vec<Fit> {
    let usable = snapshot.nodes.iter().enumerate().filter(|(_, node)| !node.phase.is_leaving());
    let mut rooms: Vec<_> =
        usable.map(|(index, node)| Room::new(snapshot, dimensions, index, node)).collect();
    rooms.sort_by_key(|room| room.basis == Basis::Sizing);
    let size = |class: &Class| Size {
        actual: dimensions.vector(&class.shape.requests),
        sizing: dimensions.vector(&Basis::Sizing.requests(&class.shape)),
    };
    let sizes: Vec<_> = classes.iter().map(size).collect();

    let mut by_shape: HashMap<ShapeId, Vec<usize>> = HashMap::new();
    for (index, class) in classes.iter().enumerate() {
        by_shape.entry(class.id).or_default().push(index);
    }
    // Once kube-scheduler has begun to fill a node, its choices replace ours.
    for room in rooms.iter_mut().filter(|room| !room.node.has_workload()) {
        for reservation in &room.node.reservations {
            let mut reserved = reservation.count;
            for &index in by_shape.get(&reservation.shape).into_iter().flatten() {
                reserved -= room.admit(&mut classes[index], &sizes[index], reserved);
            }
        }
    }

    for (class, size) in classes.iter_mut().zip(&sizes) {
        for room in rooms.iter_mut().filter(|room| room.node.phase != Phase::Stalled) {
            if class.waiting == 0 {
                break;
            }
            room.admit(class, size, u32::MAX);
        }
    }
    let used = rooms.into_iter().filter(|room| !room.pods.is_empty());
    used.map(|room| Fit { node: room.index, pods: room.pods }).collect()
}

impl<'a> Room<'a> {
    fn new(snapshot: &Snapshot, dimensions: &Dimensions, index: usize, node: &'a Node) -> Self {
        let basis = match node.phase {
            Phase::Stalled | Phase::Starting => Basis::Sizing,
            _ => Basis::Actual,
        };
        let (mut others, mut daemons) = (Resources::default(), Resources::default());
        for resident in &node.residents {
            let total = if resident.role == Role::Daemon { &mut daemons } else { &mut others };
            total.add(&basis.requests(&resident.shape));
        }
        // Room is held back for the DaemonSet pods that have not arrived yet.
        daemons.raise_to(&daemon_requests(snapshot, &node.labels, &node.taints, basis));
        let free = dimensions.vector(&node.allocatable.minus(&others).minus(&daemons));
        Self { index, node, basis, free, pods: Vec::new() }
    }

    /// Takes up to `most` pods of `class`, and says how many.
    fn admit(&mut self, class: &mut Class, size: &Size, most: u32) -> u32 {
        let size = if self.basis == Basis::Actual { &size.actual } else { &size.sizing };
        let count = times_fitting(size, &self.free).min(most).min(class.waiting);
        if count == 0 || !class.shape.may_run_on(&self.node.labels, &self.node.taints) {
            return 0;
        }
        consume(&mut self.free, size, count);
        self.pods.extend(class.take(count));
        count
    }
}
