//! Packs a handful of bins by a depth-first search over their kinds.
//!
//! Each step takes the hardest item that is left and, for each kind, fills one bin around it. The
//! relaxation's values prune the steps that waste too much. The knapsack is given those values with
//! random additions, so that another search tries other fillings.

use fastrand::Rng;

use super::Bin;
use super::amounts::{real, take, weigh};
use super::costs::{Costs, Score};
use super::draft::{Draft, add_items};
use super::knapsack::{Knapsack, Offer};
use super::relaxation::Values;

/// The partial packings that one search may extend. Many short searches beat a few long ones.
const NODES: usize = 30;

/// The knapsack's steps for each bin.
const STEPS: usize = 1_500;

/// The part of a bound that is not trusted, since the values are not exactly feasible.
const BOUND_SLACK: f64 = 0.001;

/// The most that the random prices of one dimension add, as a part of the value of all items.
const DIMENSION_NOISE: f64 = 0.5;

/// The most that chance adds to one item's value, as a part of its hardness.
const ITEM_NOISE: f64 = 0.8;

/// Added in any case, so that items of no value still take up spare room.
const LEAST_VALUE: f64 = 0.005;

/// Kinds whose bins are within this part of each other in efficiency are tried in either order.
const ORDER_NOISE: f64 = 0.1;

/// What a series of searches shares.
pub(super) struct Search<'a> {
    costs: &'a Costs,
    values: &'a Values,
    knapsack: Knapsack,
    /// The items to pack, the hardest first, with the values that the knapsack is told.
    items: Vec<(usize, f64)>,
    /// Where the bins of this search start in the draft.
    first_bin: usize,
    nodes_left: usize,
    best: Option<Vec<Bin>>,
    best_score: Score,
}

impl<'a> Search<'a> {
    pub(super) fn new(costs: &'a Costs, values: &'a Values) -> Self {
        let (knapsack, items, best, best_score) = Default::default();
        Self { costs, values, knapsack, items, first_bin: 0, nodes_left: 0, best, best_score }
    }

    pub(super) fn work(&self) -> usize {
        self.knapsack.work
    }

    /// Looks for bins for what is left of `items` that score no worse than `to_match`, with the
    /// penalties for any that they leave out. The draft ends as it began.
    pub(super) fn run(
        &mut self,
        draft: &mut Draft,
        items: &[usize],
        to_match: Score,
        rng: &mut Rng,
    ) -> Option<(Vec<Bin>, Score)> {
        self.draw_values(draft, items, rng);
        (self.first_bin, self.nodes_left, self.best_score) = (draft.bins.len(), NODES, to_match);
        self.descend(draft, 0, Score::default(), rng);
        Some((self.best.take()?, self.best_score))
    }

    /// Adds a random price on each dimension to the values, and a little noise on each item. It
    /// never lowers one, so a filling that the knapsack finds too poor is too poor in truth.
    fn draw_values(&mut self, draft: &Draft, items: &[usize], rng: &mut Rng) {
        let size = |item: usize| &draft.problem.items[item].size;
        let total = |each: &dyn Fn(usize) -> f64| -> f64 {
            items.iter().map(|&item| each(item) * f64::from(draft.left[item])).sum()
        };
        let hardness = |item: usize| self.values.items[item] + self.costs.estimates[item];
        let added = total(&hardness) * mostly_small(rng) * DIMENSION_NOISE;
        let prices: Vec<f64> = (0..items.first().map_or(0, |&item| size(item).len()))
            .map(|d| added * mostly_small(rng) / total(&|item| real(size(item)[d])).max(1.0))
            .collect();
        let noise = mostly_small(rng) * ITEM_NOISE;
        let mut drawn: Vec<(f64, usize, f64)> = Vec::new();
        for &item in items {
            let value = self.values.items[item]
                + weigh(size(item), &prices)
                + hardness(item) * (LEAST_VALUE + noise * rng.f64());
            drawn.push((hardness(item) * (0.5 + rng.f64()), item, value));
        }
        drawn.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.items = drawn.into_iter().map(|(_, item, value)| (item, value)).collect();
    }

    /// Packs the items from position `start` on. Those before it are packed or given up.
    fn descend(&mut self, draft: &mut Draft, start: usize, spent: Score, rng: &mut Rng) {
        let Some(start) = (start..self.items.len()).find(|&at| draft.left[self.items[at].0] > 0)
        else {
            if spent <= self.best_score {
                (self.best, self.best_score) = (Some(draft.bins[self.first_bin..].to_vec()), spent);
            }
            return;
        };
        let worth = |&(item, _): &(usize, f64)| self.values.worth_of(&[(item, draft.left[item])]);
        let to_come = self.items[start..].iter().map(worth).sum::<f64>() * (1.0 - BOUND_SLACK)
            - weigh(&draft.limits, &self.values.limits);
        // Each bin's cost includes a trifle that scores do not, which must not rule out a tie.
        let ties = self.costs.trifle() * real(NODES as u64);
        let allowance = self.best_score.cost - spent.cost - to_come + ties;
        if self.nodes_left == 0 || allowance < 0.0 || spent > self.best_score {
            return;
        }
        self.nodes_left -= 1;
        for bin in self.next_bins(draft, start, spent, allowance, rng) {
            let spent = spent + Score::of_bin(draft.problem, &bin);
            draft.buy(bin);
            self.descend(draft, start, spent, rng);
            draft.release(draft.bins.len() - 1, 1);
        }
        let (item, _) = self.items[start];
        let spent = spent + Score::of_leaving(self.costs, item, draft.left[item]);
        self.descend(draft, start + 1, spent, rng);
    }

    /// For each kind, a bin with the item at `start` that wastes no more than `allowance`. The
    /// most efficient tend to come first.
    fn next_bins(
        &mut self,
        draft: &Draft,
        start: usize,
        spent: Score,
        allowance: f64,
        rng: &mut Rng,
    ) -> Vec<Bin> {
        let problem = draft.problem;
        let (anchor, anchor_value) = self.items[start];
        let mut bins = Vec::new();
        for kind in problem.items[anchor].kinds.ones().filter(|&kind| draft.can_buy(kind)) {
            if spent.cost + real(problem.kinds[kind].price) > self.best_score.cost {
                continue;
            }
            let mut room = problem.kinds[kind].room.clone();
            take(&mut room, &problem.items[anchor].size, 1);
            let offers = (self.items[start..].iter())
                .filter(|&&(item, _)| problem.items[item].kinds.contains(kind))
                .map(|&(item, value)| Offer {
                    item,
                    value,
                    most: draft.left[item] - u32::from(item == anchor),
                });
            let cost = self.values.cost_of(&problem.kinds[kind], self.costs);
            let floor = cost - allowance - anchor_value;
            self.knapsack.tally.push(&problem.items[anchor], 1);
            let filling = self.knapsack.fill(&problem.items, &room, offers, floor, STEPS);
            self.knapsack.tally.pop(&problem.items[anchor], 1);
            let Some(mut items) = filling else {
                continue;
            };
            add_items(&mut items, anchor, 1);
            let efficiency = self.values.worth_of(&items) / cost * (1.0 + ORDER_NOISE * rng.f64());
            bins.push((efficiency, Bin { kind, items, copies: 1 }));
        }
        bins.sort_by(|a, b| b.0.total_cmp(&a.0));
        bins.into_iter().map(|(_, bin)| bin).collect()
    }
}

/// A number from 0 to 1 that is below a quarter half of the time.
fn mostly_small(rng: &mut Rng) -> f64 {
    let uniform = rng.f64();
    uniform * uniform
}
