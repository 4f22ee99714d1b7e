//! Variable-sized, multi-dimensional bin packing at the least price.

use fixedbitset::FixedBitSet;

/// A class of identical pods.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// What one of them takes in each dimension.
    pub size: Vec<u64>,
    /// How many there are.
    pub count: u32,
    /// The bin kinds that they may go on.
    pub kinds: FixedBitSet,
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

/// What to pack, and what can be bought.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub items: Vec<Item>,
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
    pub copies: u32,
}

/// The answer to a [`Problem`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Packing {
    pub bins: Vec<Bin>,
    /// For each item, how many found no bin.
    pub left: Vec<u32>,
}

/// Packs as many items as the limits allow, as cheaply as it can.
pub(crate) fn pack(problem: &Problem, _seed: u64) -> Packing {
    let mut left: Vec<u32> = problem.items.iter().map(|item| item.count).collect();
    let mut limits = problem.limits.clone();
    let mut bins = Vec::new();
    loop {
        let pods = |bin: &Bin| bin.items.iter().map(|&(_, n)| u128::from(n)).sum::<u128>();
        let price = |bin: &Bin| u128::from(problem.kinds[bin.kind].price);
        let best = (0..problem.kinds.len())
            .filter(|&kind| problem.kinds[kind].usage.iter().zip(&limits).all(|(u, l)| u <= l))
            .map(|kind| fill(problem, kind, &left))
            .filter(|bin| !bin.items.is_empty())
            .min_by(|a, b| (price(a) * pods(b)).cmp(&(price(b) * pods(a))));
        let Some(bin) = best else { return Packing { bins, left } };
        for &(item, n) in &bin.items {
            left[item] -= n;
        }
        for (limit, used) in limits.iter_mut().zip(&problem.kinds[bin.kind].usage) {
            *limit -= used;
        }
        bins.push(bin);
    }
}

fn fill(problem: &Problem, kind: usize, left: &[u32]) -> Bin {
    let mut room = problem.kinds[kind].room.clone();
    let mut items = Vec::new();
    for (index, item) in problem.items.iter().enumerate() {
        let fits = room.iter().zip(&item.size).filter_map(|(r, &s)| r.checked_div(s)).min();
        let n = fits.and_then(|n| u32::try_from(n).ok()).unwrap_or(u32::MAX).min(left[index]);
        if n > 0 && item.kinds.contains(kind) {
            for (r, s) in room.iter_mut().zip(&item.size) {
                *r -= s * u64::from(n);
            }
            items.push((index, n));
        }
    }
    Bin { kind, items, copies: 1 }
}
