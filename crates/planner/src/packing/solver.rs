//! Runs the steps of the method, more than once if the limits keep items out.

use fastrand::Rng;

use super::amounts::{give_back, take};
use super::costs::{Costs, Goal};
use super::draft::Draft;
use super::{Problem, coarse, dive, polish};

/// The attempts at one reduced problem.
pub(super) struct Solver<'a> {
    problem: &'a Problem,
    place_all: Costs,
    rng: Rng,
}

impl<'a> Solver<'a> {
    pub(super) fn new(problem: &'a Problem, seed: u64) -> Self {
        Self { problem, place_all: Costs::new(problem, Goal::PlaceAll), rng: Rng::with_seed(seed) }
    }

    /// The first draft that places everything, or else the one that places most for its price.
    pub(super) fn solve(mut self) -> Draft<'a> {
        let first = self.finish(Draft::new(self.problem));
        if first.is_complete() {
            return first;
        }
        let cautious = self.with_reserve();
        if cautious.is_complete() {
            return cautious;
        }
        // Not everything fits, and those drafts may have paid any price for a few more items.
        let place_most = Costs::new(self.problem, Goal::PlaceMost);
        let mut thrifty = Draft::new(self.problem);
        extend(&mut thrifty, &place_most, &mut self.rng);
        let thrifty = self.finish(thrifty);
        [first, cautious].into_iter().fold(thrifty, |best, other| {
            let better = !best.is_complete() && other.score(&place_most) < best.score(&place_most);
            if better { other } else { best }
        })
    }

    /// Packs with one bin's worth of each limit held back until the end. The relaxation uses a
    /// limit to its last fraction, so rounding may otherwise strand a few items.
    fn with_reserve(&mut self) -> Draft<'a> {
        let mut draft = Draft::new(self.problem);
        let reserve: Vec<u64> = (0..draft.limits.len())
            .map(|limit| self.problem.kinds.iter().map(|kind| kind.usage[limit]).fold(0, u64::max))
            .collect();
        take(&mut draft.limits, &reserve, 1);
        extend(&mut draft, &self.place_all, &mut self.rng);
        give_back(&mut draft.limits, &reserve, 1);
        self.finish(draft)
    }

    /// Places items until no bin can be bought for any that is left.
    fn finish(&mut self, mut draft: Draft<'a>) -> Draft<'a> {
        // Once is nearly always enough, but polishing may free enough of a limit for another bin.
        while !draft.open_items().is_empty() {
            let before = draft.score(&self.place_all);
            extend(&mut draft, &self.place_all, &mut self.rng);
            if draft.score(&self.place_all) >= before {
                break;
            }
        }
        draft
    }
}

/// Buys bins for what `draft` has left, as far as `costs` make that worthwhile.
fn extend(draft: &mut Draft, costs: &Costs, rng: &mut Rng) {
    let rough = coarse::thin_out(draft, costs, rng);
    let exact = (!coarse::is_needed(draft)).then(|| dive::complete(draft, costs));
    // After coarse rounds, the dive has values only for the few items that they left to it.
    if let Some(values) = rough.or(exact) {
        polish::improve(draft, costs, &values, rng);
    }
    draft.downsize();
    draft.top_up();
}
