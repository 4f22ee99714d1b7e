//! Resource lists as plain vectors, for the inner loops.

use std::borrow::Cow;
use std::collections::BTreeSet;

use scheduling_requirements::resources::{CPU, MEMORY, PODS};
use scheduling_requirements::{Quantity, Resources};

use crate::{PodGroup, PodShape};

/// Which requests of a pod count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    /// The real ones: on a running node, kube-scheduler alone decides what fits.
    Actual,
    /// With memory assumed where none is requested: for nodes that we size.
    Sizing,
}

impl Basis {
    pub(super) fn requests(self, shape: &PodShape) -> Cow<'_, Resources> {
        match self {
            Self::Sizing if shape.lacks_memory_request() => Cow::Owned(shape.sizing_requests()),
            _ => Cow::Borrowed(&shape.requests),
        }
    }
}

/// The resources that any pending pod asks for, in a fixed order.
pub(super) struct Dimensions<'a>(Vec<&'a str>);

impl<'a> Dimensions<'a> {
    pub(super) fn of(pending: &'a [PodGroup]) -> Self {
        let requested = pending.iter().flat_map(|group| group.shape.requests.iter());
        let usual = [CPU, MEMORY, PODS];
        let others: BTreeSet<_> =
            requested.map(|(name, _)| name).filter(|name| !usual.contains(name)).collect();
        Self(usual.into_iter().chain(others).collect())
    }

    pub(super) fn vector(&self, resources: &Resources) -> Vec<u64> {
        self.0.iter().map(|name| amount(name, resources.get(name))).collect()
    }
}

/// `quantity` in the unit that kube-scheduler counts the resource `name` in.
pub(super) fn amount(name: &str, quantity: Quantity) -> u64 {
    let amount = if name == CPU { quantity.millis() } else { quantity.units() };
    amount.try_into().unwrap_or(0)
}

/// How many pods of `size` fit in `room`.
pub(super) fn times_fitting(size: &[u64], room: &[u64]) -> u32 {
    if size.iter().zip(room).any(|(size, room)| size > room) {
        return 0;
    }
    let least = size.iter().zip(room).filter_map(|(size, room)| room.checked_div(*size)).min();
    least.and_then(|times| times.try_into().ok()).unwrap_or(u32::MAX)
}

/// Takes `times` times `size` out of `room`.
pub(super) fn consume(room: &mut [u64], size: &[u64], times: u32) {
    for (room, size) in room.iter_mut().zip(size) {
        *room = room.saturating_sub(size.saturating_mul(times.into()));
    }
}
