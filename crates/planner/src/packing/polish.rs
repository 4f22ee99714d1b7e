//! Improves a draft by packing the items of a few bins again, over and over.
//!
//! A new packing at the same score is kept if it gathers the waste in fewer bins, because a bin
//! that is nearly empty can be made smaller or dropped by a later round.

use fastrand::Rng;

use super::Bin;
use super::amounts::{real, weigh};
use super::costs::{Costs, Score};
use super::draft::Draft;
use super::relaxation::Values;
use super::search::Search;

/// The work allowed while the draft is far from the bound that the values give.
const BUDGET: f64 = 26e6;

/// The part of its cost by which a draft must exceed the bound to be far from it. A nearer one has
/// less to gain, and gets less work.
const FAR: f64 = 0.01;

/// The rounds without a gain after which to stop, for each pod in the draft's fillings.
const PATIENCE: usize = 6;

/// The most bins to open in one round.
const MOST_BINS: usize = 7;

/// The most classes of items that were left out to offer in one round.
const MOST_LEFT_OUT: usize = 8;

/// A draft this close to the bound is good enough.
const CLOSE_ENOUGH: f64 = 0.0002;

/// Lowers the score of `draft`, whose items and limits have these `values`.
pub(super) fn improve(draft: &mut Draft, costs: &Costs, values: &Values, rng: &mut Rng) {
    let held = draft.bins.iter().flat_map(|bin| &bin.items).map(|&(_, count)| count as usize);
    let patience = PATIENCE.saturating_mul(held.sum());
    let mut polisher = Polisher { costs, values, search: Search::new(costs, values) };
    let (mut idle, mut upkeep) = (0, 0);
    let mut gap = polisher.gap(draft);
    while idle < patience
        && gap > CLOSE_ENOUGH
        && real((polisher.search.work() + upkeep) as u64) < BUDGET * (gap / FAR).min(1.0).sqrt()
    {
        // Choosing the bins is work too, in the knapsack's units.
        upkeep += 1000 + 50 * draft.bins.len() + draft.left.len();
        idle += 1;
        if polisher.repack_some(draft, rng) {
            (idle, gap) = (0, polisher.gap(draft));
        }
    }
}

struct Polisher<'a> {
    costs: &'a Costs,
    values: &'a Values,
    search: Search<'a>,
}

impl Polisher<'_> {
    /// By how much one copy of `bin` costs more than its items are worth.
    fn waste(&self, draft: &Draft, bin: &Bin) -> f64 {
        let cost = self.values.cost_of(&draft.problem.kinds[bin.kind], self.costs);
        (cost - self.values.worth_of(&bin.items)).max(0.0)
    }

    /// The part of the draft's cost that might yet be saved.
    fn gap(&self, draft: &Draft) -> f64 {
        let waste = draft.bins.iter().map(|bin| self.waste(draft, bin) * f64::from(bin.copies));
        let gap = waste.sum::<f64>() + weigh(&draft.limits, &self.values.limits);
        if draft.is_complete() { gap / draft.score(self.costs).cost.max(1.0) } else { 1.0 }
    }

    /// One round. Says whether it lowered the score.
    fn repack_some(&mut self, draft: &mut Draft, rng: &mut Rng) -> bool {
        let left_out = (0..draft.left.len()).filter(|&item| draft.left[item] > 0);
        let mut items = rng.choose_multiple(left_out, MOST_LEFT_OUT);
        let mut before = Score::default();
        let waiting = draft.left.clone();
        let old = self.release_some(draft, rng);
        for bin in &old {
            before = before + Score::of_bin(draft.problem, bin);
            items.extend(bin.items.iter().map(|&(item, _)| item));
        }
        items.sort_unstable();
        items.dedup();
        for &item in &items {
            before = before + Score::of_leaving(self.costs, item, waiting[item]);
        }
        let found = self.search.run(draft, &items, before, rng);
        let gathered = |bins: &[Bin]| -> f64 {
            bins.iter().map(|bin| self.waste(draft, bin)).map(|waste| waste * waste).sum()
        };
        let (bins, after) = found
            .filter(|(new, after)| *after < before || gathered(new) >= gathered(&old))
            .unwrap_or((old, before));
        for bin in bins {
            draft.buy(bin);
        }
        after < before
    }

    /// Takes a few bins out of the draft: some for their waste, the others by chance.
    fn release_some(&self, draft: &mut Draft, rng: &mut Rng) -> Vec<Bin> {
        let mut released = Vec::new();
        for turn in 0..rng.usize(2..=MOST_BINS) {
            let by_waste = turn == 0 || rng.bool();
            let mut draw = |bin| {
                let odds =
                    if by_waste { self.waste(draft, bin) + self.costs.trifle() } else { 1.0 };
                odds / rng.f64()
            };
            let drawn = draft.bins.iter().map(&mut draw).enumerate();
            if let Some((index, _)) = drawn.max_by(|a, b| a.1.total_cmp(&b.1)) {
                released.push(draft.release(index, 1));
            }
        }
        released
    }
}
