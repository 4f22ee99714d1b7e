//! Ways to measure the share of a bin that an item takes, such that no bin holds more than a whole.
//!
//! The plain way divides size by room. But a room of 7.6 holds only three items of size 2, so
//! counting in units of 2 gives each a third. Other sizes count by mixed-integer rounding: for
//! their whole units, and for what they take beyond the room's spare 1.6.

use std::collections::BTreeMap;

use super::amounts::{ratio, real};
use super::draft::Draft;

/// The most units to count in, for each kind and dimension, besides 1.
const MOST_UNITS: usize = 6;

/// Many items get fewer units: with all their sizes they fill the spare room anyway.
const ITEMS_TIMES_UNITS: usize = 3_000;

/// A unit must leave at least this part of the room spare. Otherwise it adds little to a unit of 1.
const LEAST_SPARE: f64 = 0.01;

/// One dimension of one kind's room, counted in whole units.
pub(super) struct Measure {
    dimension: usize,
    unit: u64,
    /// How many whole units the room holds.
    units: u64,
    /// The room beyond them.
    spare: u64,
}

impl Measure {
    /// The plain measures of `kind`, and those whose units are the sizes that waste most of it.
    pub(super) fn all(draft: &Draft, open: &[usize], kind: usize) -> Vec<Self> {
        let items = &draft.problem.items;
        let mut measures = Vec::new();
        for (dimension, &room) in draft.problem.kinds[kind].room.iter().enumerate() {
            let mut waste = BTreeMap::<u64, f64>::new();
            for &item in open.iter().filter(|&&item| items[item].kinds.contains(kind)) {
                let unit = items[item].size[dimension].max(1);
                let spare = ratio(room % unit, room);
                if spare > LEAST_SPARE {
                    *waste.entry(unit).or_default() +=
                        f64::from(draft.left[item]) * real(unit) * spare;
                }
            }
            let mut waste = Vec::from_iter(waste);
            waste.sort_by(|a, b| b.1.total_cmp(&a.1));
            let units = waste
                .iter()
                .take((ITEMS_TIMES_UNITS / open.len().max(1)).min(MOST_UNITS))
                .map(|&(unit, _)| unit)
                .chain([1]);
            let measure = |unit| Self { dimension, unit, units: room / unit, spare: room % unit };
            measures.extend(units.map(measure));
        }
        measures
    }

    pub(super) fn is_plain(&self) -> bool {
        self.unit == 1
    }

    /// The share that an item of `size` takes.
    pub(super) fn share(&self, size: &[u64]) -> f64 {
        let size = size[self.dimension];
        let beyond = ratio((size % self.unit).saturating_sub(self.spare), self.unit - self.spare);
        (real(size / self.unit) + beyond) / real(self.units.max(1))
    }
}
