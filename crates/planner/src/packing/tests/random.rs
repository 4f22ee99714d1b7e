//! Random problems.

use fastrand::Rng;
use fixedbitset::FixedBitSet;

use crate::packing::{BinKind, Item, Problem};

/// At most eight pods, often under a cap on bins and a limit on their first dimension.
pub(super) fn small(rng: &mut Rng) -> Problem {
    let limits = if rng.bool() { vec![rng.u64(1..6), rng.u64(20..120)] } else { Vec::new() };
    let kinds = several(rng, 4, |rng| {
        let room = vec![rng.u64(8..40), rng.u64(8..40)];
        let usage = [1, room[0]][..limits.len()].to_vec();
        BinKind { price: room[0] + room[1] + rng.u64(0..30), room, usage }
    });
    let items = several(rng, 4, |rng| Item {
        size: vec![rng.u64(1..16), rng.u64(0..16)],
        count: rng.u32(1..=2),
        kinds: most_of(rng, kinds.len()),
        tags: Vec::new(),
        bounds: Vec::new(),
    });
    Problem { items, kinds, limits }
}

/// Amounts of every magnitude from 0 to 2^62, and now and then too many items for the dive.
pub(super) fn extreme(rng: &mut Rng) -> Problem {
    let (dimensions, limits) = (rng.usize(1..=5), rng.usize(0..=2));
    let amounts = |rng: &mut Rng, count: usize, bits: u32| -> Vec<u64> {
        (0..count).map(|_| rng.u64(0..=1 << 62) >> rng.u32(62 - bits..=62)).collect()
    };
    let bits = rng.u32(2..=62);
    let kinds = several(rng, 6, |rng| BinKind {
        price: amounts(rng, 1, bits)[0],
        room: amounts(rng, dimensions, 62),
        usage: amounts(rng, limits, bits),
    });
    let most_items = if rng.u8(..25) == 0 { 300 } else { 6 };
    let items = several(rng, most_items, |rng| {
        let mut size = amounts(rng, dimensions, bits);
        size[0] = size[0].max(1);
        Item {
            size,
            count: rng.u32(..) >> rng.u32(0..32),
            kinds: most_of(rng, kinds.len()),
            tags: Vec::new(),
            bounds: Vec::new(),
        }
    });
    Problem { items, kinds, limits: amounts(rng, limits, 62) }
}

/// Distinct items that fill `bins` bins of price 1 to 98 % in both dimensions, eight to a bin.
pub(super) fn cut_up(rng: &mut Rng, bins: u64) -> Problem {
    let mut pieces = || -> Vec<u64> {
        let mut cuts: Vec<u64> = (0..7).map(|_| rng.u64(1..98_000)).chain([0, 98_000]).collect();
        cuts.sort_unstable();
        cuts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    };
    let items = (0..bins)
        .flat_map(|_| pieces().into_iter().zip(pieces()))
        .map(|sizes| Item {
            size: <[u64; 2]>::from(sizes).into(),
            count: 1,
            kinds: (0..1).collect(),
            tags: Vec::new(),
            bounds: Vec::new(),
        })
        .collect();
    let kinds = vec![BinKind { price: 1, room: vec![100_000; 2], usage: Vec::new() }];
    Problem { items, kinds, limits: Vec::new() }
}

/// Gives the items some of `tags` tags: with a bound, without one, or only the bound.
pub(super) fn tagged(mut problem: Problem, rng: &mut Rng, tags: usize) -> Problem {
    for item in &mut problem.items {
        for _ in 0..rng.usize(0..=2) {
            let tag = usize::MAX - 1000 * rng.usize(..tags);
            let (carries, bound) = match rng.u8(..20) {
                0..8 => (true, Some(1)),
                8..11 => (true, Some(rng.u32(0..=4))),
                11..15 => (true, None),
                15..18 => (false, Some(0)),
                _ => (false, Some(rng.u32(1..=2))),
            };
            item.tags.extend(carries.then_some(tag));
            item.bounds.extend(bound.map(|most| (tag, most)));
        }
        item.tags.sort_unstable();
        item.tags.dedup();
    }
    problem
}

fn several<T>(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(1..=most)).map(|_| make(rng)).collect()
}

fn most_of(rng: &mut Rng, kinds: usize) -> FixedBitSet {
    (0..kinds).filter(|_| rng.u8(..6) > 0).collect()
}
