//! Puts a value on each item such that no bin's items are worth more than the bin costs.
//!
//! Each kind's cost is split among its supplies: each [`Measure`] of its room, its places for each
//! tag, and its places for each item. An item is charged for its shares of them, and its value is
//! its charge on the kind where that is least. No bin holds more than the whole of a supply, so the
//! values are sound however the costs are split, and their sum bounds the price from below.
//!
//! The best split is approached in rounds. Items favour the kinds that charge them least, and the
//! supplies and limits in most demand get dearer. Unlike the simplex method, that takes time in
//! proportion to the number of items and tags.

use std::collections::HashMap;
use std::ops::Range;

use super::amounts::{ratio, real, times, weigh, whole};
use super::costs::Costs;
use super::draft::Draft;
use super::measures::Measure;
use super::relaxation::Values;
use super::tags::{alone, own_bounds};

/// The least and the most rounds.
const ROUNDS: (usize, usize) = (30, 250);

/// An item's odds of choosing a kind fall with this power of the charge, in the first and in the
/// last round. A low power finds the rough split quickly, and a high one makes it exact.
const SHARPNESS: (f64, f64) = (8.0, 200.0);

/// How fast prices move, at a sharpness of 1.
const STEP: f64 = 4.0;

/// The part of its last move that a price repeats, as long as it keeps its direction.
const MOMENTUM: f64 = 0.93;

/// The first price of a rounded measure, where that of a plain one is 1.
const FIRST_ROUNDED: f64 = 0.2;

/// The first toll for one bin's worth of a limit, as a part of the highest price.
const FIRST_TOLL: f64 = 0.01;

/// The least part of a kind's cost that a supply keeps, so that it can soon be dear again.
const LEAST_PART: f64 = 1e-7;

/// Sound values for what a draft has left.
pub(super) struct Appraisal {
    pub values: Values,
    /// The least price of packing it all, as the values prove.
    pub bound: f64,
}

/// The best appraisal found in about `budget` looks at an item's share of a supply.
pub(super) fn appraise(draft: &Draft, costs: &Costs, budget: usize) -> Appraisal {
    let mut market = Market::new(draft, costs);
    let rounds = (budget / market.shares.len().max(1)).clamp(ROUNDS.0, ROUNDS.1);
    let mut best = market.round(SHARPNESS.0);
    for round in 1..rounds {
        let progress = ratio(round as u64, rounds as u64);
        let next = market.round(SHARPNESS.0 * (SHARPNESS.1 / SHARPNESS.0).powf(progress));
        if next.bound > best.bound {
            best = next;
        }
    }
    best
}

/// A price that follows demand.
#[derive(Clone, Copy)]
struct Price {
    level: f64,
    trend: f64,
}

impl Price {
    fn follow(&mut self, demand: f64, supply: f64, step: f64) {
        let excess = (demand - supply) / (demand + supply + f64::MIN_POSITIVE);
        let kept = if self.trend * excess > 0.0 { MOMENTUM * self.trend } else { 0.0 };
        self.trend = (kept + step * excess).clamp(-1.0, 1.0);
        self.level *= (2.0 + self.trend) / (2.0 - self.trend);
    }
}

struct Supply {
    kind: usize,
    /// Its part of the kind's cost. Each round first scales the parts to add up to 1.
    price: Price,
    /// How many bins it would take to meet the demand for it.
    demand: f64,
}

/// One item on one kind.
struct Choice {
    kind: usize,
    /// Its entries in [`Market::shares`].
    shares: Range<usize>,
}

struct Market<'a> {
    draft: &'a Draft<'a>,
    costs: &'a Costs,
    supplies: Vec<Supply>,
    /// The open items, each with its choices.
    items: Vec<(usize, Vec<Choice>)>,
    /// Supplies, each with the share of it that an item takes.
    shares: Vec<(usize, f64)>,
    /// The price of one unit of each limit.
    tolls: Vec<Price>,
}

impl<'a> Market<'a> {
    fn new(draft: &'a Draft<'a>, costs: &'a Costs) -> Self {
        let (kinds, open) = (&draft.problem.kinds, draft.open_items());
        let (mut supplies, mut items, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        let mut supply = |kind, level| {
            supplies.push(Supply { kind, price: Price { level, trend: 0.0 }, demand: 0.0 });
            supplies.len() - 1
        };
        let mut measures = Vec::new();
        for kind in 0..kinds.len() {
            let priced = |measure: Measure| {
                (supply(kind, if measure.is_plain() { 1.0 } else { FIRST_ROUNDED }), measure)
            };
            measures
                .push(Measure::all(draft, &open, kind).into_iter().map(priced).collect::<Vec<_>>());
        }
        let small = ratio(1, open.len() as u64);
        let mut places = HashMap::new();
        for index in open {
            let item = &draft.problem.items[index];
            let choice = |kind: usize| {
                let start = shares.len();
                let taken = measures[kind].iter().map(|(at, by)| (*at, by.share(&item.size)));
                shares.extend(taken.filter(|&(_, share)| share > 0.0));
                for (tag, most) in own_bounds(item) {
                    let at = *places.entry((kind, tag)).or_insert_with(|| supply(kind, small));
                    shares.push((at, f64::from(most).recip()));
                }
                let most = times(&item.size, &kinds[kind].room, alone(item, draft.left[index]));
                shares.push((supply(kind, small), f64::from(most).recip()));
                Choice { kind, shares: start..shares.len() }
            };
            items.push((
                index,
                item.kinds.ones().filter(|&k| draft.can_buy(k)).map(choice).collect(),
            ));
        }
        let toll = |limit: usize| {
            let most = kinds.iter().map(|kind| kind.usage[limit]).fold(1, u64::max);
            Price { level: FIRST_TOLL * costs.unit / real(most), trend: 0.0 }
        };
        let tolls = (0..draft.limits.len()).map(toll).collect();
        Self { draft, costs, supplies, items, shares, tolls }
    }

    /// Values the items at the present prices, and then moves the prices.
    fn round(&mut self, sharpness: f64) -> Appraisal {
        let sums = self.sum_by_kind(|supply| supply.price.level);
        for supply in &mut self.supplies {
            supply.price.level /= sums[supply.kind];
            supply.demand = 0.0;
        }
        let values = self.shop(sharpness);
        let worth =
            values.items.iter().zip(&self.draft.left).map(|(value, &n)| value * f64::from(n));
        // The two may nearly cancel, so the allowance for rounding errors is a part of the first.
        let bound = worth.sum::<f64>() * (1.0 - 1e-9) - weigh(&self.draft.limits, &values.limits);
        self.adjust(STEP / sharpness);
        Appraisal { values, bound }
    }

    /// Values each item, and adds its demand to the supplies of the kinds that it favours.
    fn shop(&mut self, sharpness: f64) -> Values {
        let Draft { problem, left, .. } = self.draft;
        let limits: Vec<f64> = self.tolls.iter().map(|toll| toll.level).collect();
        let costs: Vec<f64> = (problem.kinds.iter())
            .map(|kind| real(kind.price) + weigh(&kind.usage, &limits))
            .collect();
        let power = i32::try_from(whole(sharpness)).unwrap_or(i32::MAX);
        let (mut items, mut odds) = (vec![0.0; left.len()], Vec::new());
        for (item, choices) in &self.items {
            let charge = |choice: &Choice| {
                let shares = self.shares[choice.shares.clone()].iter();
                let parts =
                    shares.map(|&(supply, share)| self.supplies[supply].price.level * share);
                costs[choice.kind] * parts.sum::<f64>()
            };
            odds.clear();
            // Being left out is the last choice. It keeps the tolls finite if not everything fits.
            odds.extend(choices.iter().map(charge).chain([self.costs.penalties[*item]]));
            let least = odds.iter().copied().fold(f64::MAX, f64::min);
            items[*item] = least;
            for odds in &mut odds {
                // Even a hopeless kind sees a trace of demand, by which to set its prices.
                *odds = if *odds > least { (least / *odds).max(0.3).powi(power) } else { 1.0 };
            }
            let scale = f64::from(left[*item]) / odds.iter().sum::<f64>();
            for (choice, odds) in choices.iter().zip(&odds) {
                for &(supply, share) in &self.shares[choice.shares.clone()] {
                    self.supplies[supply].demand += odds * scale * share;
                }
            }
        }
        Values { items, limits }
    }

    /// Raises the prices of what is in more demand than the bins supply, and lowers the others.
    fn adjust(&mut self, step: f64) {
        let bins = self.sum_by_kind(|supply| supply.price.level * supply.demand);
        for Supply { kind, price, demand } in &mut self.supplies {
            price.follow(*demand, bins[*kind], step);
            price.level = price.level.max(LEAST_PART);
        }
        for (limit, toll) in self.tolls.iter_mut().enumerate() {
            let kinds = self.draft.problem.kinds.iter().zip(&bins);
            let used = kinds.map(|(kind, bins)| real(kind.usage[limit]) * bins).sum();
            toll.follow(used, real(self.draft.limits[limit]), step);
        }
    }

    fn sum_by_kind(&self, amount: impl Fn(&Supply) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.draft.problem.kinds.len()];
        for supply in &self.supplies {
            sums[supply.kind] += amount(supply);
        }
        sums
    }
}
