//! Resource lists as plain vectors, for the inner loops.

use std::borrow::Cow;
use std::collections::BTreeSet;

use cloud_provider::VolumeCounts;
use scheduling_requirements::resources::{CPU, MEMORY, PODS};
use scheduling_requirements::{Quantity, Resources, SmolStr};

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

/// The resources that any pending pod asks for, then the CSI drivers that any uses.
pub(super) struct Dimensions<'a> {
    resources: Vec<&'a str>,
    drivers: Vec<&'a SmolStr>,
}

impl<'a> Dimensions<'a> {
    pub(super) fn new(shapes: &[&'a PodShape], pending: &'a [PodGroup]) -> Self {
        let requested = shapes.iter().flat_map(|shape| shape.requests.iter());
        let usual = [CPU, MEMORY, PODS];
        let others: BTreeSet<_> =
            requested.map(|(name, _)| name).filter(|name| !usual.contains(name)).collect();
        let drivers: BTreeSet<_> =
            pending.iter().flat_map(|group| group.volumes.counts.keys()).collect();
        Self {
            resources: usual.into_iter().chain(others).collect(),
            drivers: drivers.into_iter().collect(),
        }
    }

    /// What one pod takes.
    pub(super) fn size(&self, requests: &Resources, volumes: &VolumeCounts) -> Vec<u64> {
        self.vector(requests, |driver| volumes.get(driver).copied().unwrap_or(0))
    }

    /// What a node has, where the first of `volume_limits` that knows a driver decides.
    pub(super) fn room(&self, resources: &Resources, volume_limits: &[&VolumeCounts]) -> Vec<u64> {
        self.vector(resources, |driver| {
            volume_limits.iter().find_map(|each| each.get(driver)).copied().unwrap_or(u32::MAX)
        })
    }

    /// The name of a dimension for a message, and an `amount` of it.
    pub(super) fn describe(&self, dimension: usize, amount: u64) -> (SmolStr, Quantity) {
        let amount = amount.try_into().unwrap_or(i64::MAX);
        match self.resources.get(dimension) {
            Some(&CPU) => (CPU.into(), Quantity::from_millis(amount)),
            Some(&name) => (name.into(), Quantity::from_units(amount)),
            None => {
                let driver = self.drivers[dimension - self.resources.len()];
                (format!("{driver} volumes").into(), Quantity::from_units(amount))
            }
        }
    }

    fn vector(&self, resources: &Resources, volumes: impl Fn(&SmolStr) -> u32) -> Vec<u64> {
        let resources = self.resources.iter().map(|name| amount(name, resources.get(name)));
        resources.chain(self.drivers.iter().map(|driver| volumes(driver).into())).collect()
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

/// The largest part of `room` that `size` takes in any dimension.
#[expect(clippy::cast_precision_loss, reason = "it only ranks choices")]
pub(super) fn share(size: &[u64], room: &[u64]) -> f64 {
    size.iter()
        .zip(room)
        .map(|(size, room)| *size as f64 / (*room).max(1) as f64)
        .fold(0.0, f64::max)
}

/// Adds `times` times `size` to `load`.
pub(super) fn accumulate(load: &mut [u64], size: &[u64], times: u32) {
    for (load, size) in load.iter_mut().zip(size) {
        *load = load.saturating_add(size.saturating_mul(times.into()));
    }
}

/// Takes `times` times `size` out of `room`.
pub(super) fn consume(room: &mut [u64], size: &[u64], times: u32) {
    for (room, size) in room.iter_mut().zip(size) {
        *room = room.saturating_sub(size.saturating_mul(times.into()));
    }
}
