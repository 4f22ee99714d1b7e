//! What is minimised: the price of the bins, plus a penalty for each item that is left out.

use std::ops::Add;

use super::amounts::{real, share};
use super::{Bin, Problem};

/// Placing one more item is worth this many of the dearest bins, when all might be placed.
const BINS_FOR_LAST_ITEM: f64 = 100.0;

/// Otherwise it is worth this many times its share of the kind that is dearest for it. That buys
/// larger bins under a cap on their number, but not a far dearer kind for a sliver of a CPU limit.
/// A bin full of one item is over half used, so above 2 every such bin pays.
const SHARES_FOR_ITEM: f64 = 3.0;

/// How much placing an item is worth.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// Almost any price.
    PlaceAll,
    /// A high price, but in proportion to the item.
    PlaceMost,
}

/// The terms of the objective, in the unit of prices.
pub(super) struct Costs {
    pub goal: Goal,
    /// The highest price of a kind, and at least 1.
    pub unit: f64,
    /// For each item, the cost of leaving one out. Whole numbers, so that sums compare exactly.
    pub penalties: Vec<f64>,
    /// For each item, the least price of the share of a bin that it takes. Always positive.
    pub estimates: Vec<f64>,
    /// For each item, that share.
    pub shares: Vec<f64>,
}

impl Costs {
    pub(super) fn new(problem: &Problem, goal: Goal) -> Self {
        let unit = real(problem.kinds.iter().map(|kind| kind.price).fold(1, u64::max));
        let (penalties, estimates, shares) = Default::default();
        let mut costs = Self { goal, unit, penalties, estimates, shares };
        for item in &problem.items {
            let (mut alone, mut least, mut most) = (f64::MAX, (f64::MAX, 0.0), 0.0_f64);
            for kind in item.kinds.ones().map(|kind| &problem.kinds[kind]) {
                let price = costs.of_bin(kind.price);
                let share = share(&item.size, &kind.room).max(f64::EPSILON);
                (alone, most) = (alone.min(price), most.max(price * share));
                if price * share < least.0 {
                    least = (price * share, share);
                }
            }
            let premium = match goal {
                Goal::PlaceAll => BINS_FOR_LAST_ITEM * unit,
                Goal::PlaceMost => 0.0,
            };
            costs.penalties.push((alone + SHARES_FOR_ITEM * most + premium).ceil());
            costs.estimates.push(least.0);
            costs.shares.push(least.1);
        }
        costs
    }

    /// A bin's price plus a trifle, so that fewer bins win a tie, even among free ones.
    pub(super) fn of_bin(&self, price: u64) -> f64 {
        real(price) + self.trifle()
    }

    /// A cost too small to matter, yet well above rounding errors.
    pub(super) fn trifle(&self) -> f64 {
        self.unit * 1e-6
    }
}

/// Ranks packings, or parts of them. Less is better, field by field.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Score {
    /// Prices and penalties.
    pub cost: f64,
    bins: u64,
    /// The sum of the bins' kind indices.
    kinds: u64,
}

impl Score {
    pub(super) fn of_bin(problem: &Problem, bin: &Bin) -> Self {
        let copies = u64::from(bin.copies);
        let cost = real(problem.kinds[bin.kind].price) * real(copies);
        Self { cost, bins: copies, kinds: bin.kind as u64 * copies }
    }

    pub(super) fn of_leaving(costs: &Costs, item: usize, count: u32) -> Self {
        Self { cost: costs.penalties[item] * f64::from(count), ..Self::default() }
    }
}

impl Add for Score {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            bins: self.bins + other.bins,
            kinds: self.kinds + other.kinds,
        }
    }
}
