//! Proves that no packing of everything costs less than some price.

use super::amounts::{take, times};
use super::costs::{Costs, Goal};
use super::draft::Draft;
use super::tally::Tally;
use super::{Item, Problem, market};

/// The work allowed for the market.
const BUDGET: usize = 6_000_000;

/// The greater of two bounds on a reduced problem: one for many bins, and one for very few.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
pub(super) fn prove(problem: &Problem) -> u64 {
    let costs = Costs::new(problem, Goal::PlaceAll);
    let divisible = market::appraise(&Draft::new(problem), &costs, BUDGET).bound;
    (divisible as u64).max(one_bin_or_two(problem))
}

/// Either one bin holds everything, or there is a second beside that of the hardest item.
fn one_bin_or_two(problem: &Problem) -> u64 {
    let price = |kind: usize| problem.kinds[kind].price;
    let cheapest = |item: &Item| item.kinds.ones().map(price).min();
    let own = || problem.items.iter().filter_map(cheapest);
    let two = own().max().unwrap_or(0).saturating_add(own().min().unwrap_or(0));
    (0..problem.kinds.len()).filter(|&kind| holds_all(problem, kind)).map(price).fold(two, u64::min)
}

fn holds_all(problem: &Problem, kind: usize) -> bool {
    let (mut room, mut tally) = (problem.kinds[kind].room.clone(), Tally::default());
    problem.items.iter().all(|item| {
        let held = item.kinds.contains(kind)
            && times(&item.size, &room, tally.admits(item, item.count)) == item.count;
        if held {
            take(&mut room, &item.size, item.count);
            tally.push(item, item.count);
        }
        held
    })
}
