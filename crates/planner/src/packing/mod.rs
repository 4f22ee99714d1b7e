//! Variable-sized, multi-dimensional bin packing at the least price.
//!
//! The method is column generation with rounding, in these steps:
//!
//! 1. [`reduce`] drops the bin kinds that are never needed, has [`tags`] drop the bounds that never
//!    bind, and merges equal items.
//! 2. While there are too many items for one linear program, [`coarse`] plans with [`groups`] of
//!    similar items and buys part of that plan. The groups show only the tags under [`pressure`].
//!    The [`market`] puts a value on each single item, by which the planned bins are filled.
//! 3. [`relaxation`] finds the cheapest mix of whole-bin fillings if bins could be bought in
//!    fractions. Its [`simplex`] has a row for each item and each limit, and puts a value on each.
//!    [`knapsack`] proposes the fillings that are worth more than they cost.
//! 4. [`dive`] buys the whole bins of that mix and solves again for the rest, until none is left.
//! 5. [`polish`] takes a few bins at a time and has [`search`] pack their items again. This mends
//!    the rounding, and does most of the work on small batches.
//!
//! Leaving an item out is a choice like any other, at a penalty that [`costs`] sets. [`solver`]
//! runs the steps, and runs them again on other terms if the limits kept items out.
//!
//! The market's values, with its [`measures`] of what a bin holds, also prove the lower [`bound`].
//!
//! Floating point only guides the packing. What fits is decided in integers: by [`knapsack`] for a
//! bin's room, by [`tally`] for its tags, and by [`draft`] for counts and limits. Effort is counted
//! and never timed, so the same problem and seed always give the same packing.

mod amounts;
mod bound;
mod coarse;
mod costs;
mod dive;
mod draft;
mod fractional;
mod groups;
mod knapsack;
mod market;
mod measures;
mod polish;
mod pressure;
mod reduce;
mod relaxation;
mod search;
mod simplex;
mod solver;
mod tags;
mod tally;
#[cfg(test)]
mod tests;

use fixedbitset::FixedBitSet;

use self::reduce::Reduced;
use self::solver::Solver;

/// A class of identical pods.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// What one of them takes in each dimension.
    pub size: Vec<u64>,
    /// How many there are.
    pub count: u32,
    /// The bin kinds that they may go on.
    pub kinds: FixedBitSet,
    /// The tags that each of them carries, ascending. Any numbers will do.
    pub tags: Vec<usize>,
    /// Tags, each with the most items that may carry it in a bin that holds one of these. That one
    /// counts too if it carries the tag.
    pub bounds: Vec<(usize, u32)>,
}

/// An offering in a pool.
#[derive(Clone, Debug)]
pub(crate) struct BinKind {
    /// In 1e-9 currency units an hour. May be 0.
    pub price: u64,
    /// What is free in each dimension, after DaemonSets.
    pub room: Vec<u64>,
    /// What one such bin takes of each of [`Problem::limits`].
    pub usage: Vec<u64>,
}

/// The input of [`pack`].
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    /// What to pack.
    pub items: Vec<Item>,
    /// What can be bought, the preferred first.
    pub kinds: Vec<BinKind>,
    /// What is left of each shared budget, such as a pool's CPU limit or a cap on all servers.
    pub limits: Vec<u64>,
}

/// One filling, bought `copies` times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bin {
    /// An index into [`Problem::kinds`].
    pub kind: usize,
    /// Indices into [`Problem::items`], ascending, each with how many one copy holds.
    pub items: Vec<(usize, u32)>,
    /// At least 1.
    pub copies: u32,
}

/// The answer to a [`Problem`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Packing {
    /// Each filling once, by ascending kind.
    pub bins: Vec<Bin>,
    /// For each item, how many found no bin.
    pub left: Vec<u32>,
}

/// Packs as many items as the limits allow, as cheaply as it can.
///
/// At equal price it prefers fewer bins, then kinds of lower index. No item that is left out could
/// join a bin, or have a further bin within the limits.
///
/// Every `size` and `room` must have the same length, and every `usage` that of `limits`.
pub(crate) fn pack(problem: &Problem, seed: u64) -> Packing {
    let reduced = Reduced::new(problem);
    let bins = Solver::new(&reduced.problem, seed).solve().bins;
    reduced.expand(problem, bins)
}

/// A price below which no packing of all items within the limits exists.
///
/// It ignores items that fit no kind, and means nothing if the limits cannot hold the others.
pub(crate) fn lower_bound(problem: &Problem) -> u64 {
    bound::prove(&Reduced::new(problem).problem)
}
