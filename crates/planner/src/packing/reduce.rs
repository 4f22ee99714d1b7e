//! Shrinks a problem without changing its best packing, and translates the answer back.

use std::collections::{BTreeMap, HashMap};

use fixedbitset::FixedBitSet;

use super::amounts::fits;
use super::tags::{self, alone};
use super::{Bin, BinKind, Item, Packing, Problem};

/// A problem in which each kind is needed and within the limits, no two items are equal, and each
/// item fits every one of its kinds, of which it has at least one. Kinds keep their order, and
/// tags are numbered from 0.
pub(super) struct Reduced {
    pub problem: Problem,
    /// The original index of each kind.
    kinds: Vec<usize>,
    /// The original indices of the items that were merged into each item.
    members: Vec<Vec<usize>>,
}

impl Reduced {
    pub(super) fn new(original: &Problem) -> Self {
        let takes = items_by_kind(original);
        let kinds = needed_kinds(original, &takes);
        let bins: Vec<BinKind> = kinds.iter().map(|&kind| original.kinds[kind].clone()).collect();
        let mut narrowed = original.items.clone();
        for (index, item) in narrowed.iter_mut().enumerate() {
            item.kinds = FixedBitSet::with_capacity(kinds.len());
            item.kinds.extend((0..kinds.len()).filter(|&kind| takes[kinds[kind]].contains(index)));
        }
        tags::simplify(&mut narrowed, &bins);
        let mut items: Vec<Item> = Vec::new();
        let mut members: Vec<Vec<usize>> = Vec::new();
        let mut seen = HashMap::new();
        for (index, item) in narrowed.iter().enumerate().filter(|(_, it)| !it.kinds.is_clear()) {
            let key = (&item.size, &item.kinds, &item.tags, &item.bounds);
            let merged = seen.entry(key).or_insert(items.len());
            if let Some(count) = items.get(*merged).and_then(|it| it.count.checked_add(item.count))
            {
                items[*merged].count = count;
                members[*merged].push(index);
            } else {
                *merged = items.len();
                items.push(item.clone());
                members.push(vec![index]);
            }
        }
        let problem = Problem { items, kinds: bins, limits: original.limits.clone() };
        Self { problem, kinds, members }
    }

    /// Deals the original items out to `bins`, earlier items first.
    pub(super) fn expand(&self, original: &Problem, bins: Vec<Bin>) -> Packing {
        let mut left: Vec<u32> = original.items.iter().map(|item| item.count).collect();
        let mut next_member = vec![0; self.members.len()];
        let mut fillings = BTreeMap::<_, u32>::new();
        for mut bin in bins {
            while bin.copies > 0 {
                let mut items = Vec::new();
                for &(merged, mut wanted) in &bin.items {
                    let (members, next) = (&self.members[merged], &mut next_member[merged]);
                    while left[members[*next]] == 0 {
                        *next += 1;
                    }
                    for &member in &members[*next..] {
                        let count = wanted.min(left[member]);
                        items.push((member, count));
                        wanted -= count;
                        if wanted == 0 {
                            break;
                        }
                    }
                }
                let copies =
                    items.iter().map(|&(item, n)| left[item] / n).fold(bin.copies, u32::min);
                for &(item, count) in &items {
                    left[item] -= count * copies;
                }
                bin.copies -= copies;
                items.sort_unstable();
                *fillings.entry((self.kinds[bin.kind], items)).or_default() += copies;
            }
        }
        let bins = fillings.into_iter().map(|((kind, items), copies)| Bin { kind, items, copies });
        Packing { bins: bins.collect(), left }
    }
}

/// For each kind, the items that one bin of it could take.
fn items_by_kind(problem: &Problem) -> Vec<FixedBitSet> {
    let mut takes = vec![FixedBitSet::with_capacity(problem.items.len()); problem.kinds.len()];
    for (index, item) in
        problem.items.iter().enumerate().filter(|(_, item)| alone(item, item.count) > 0)
    {
        for (kind, bin) in problem.kinds.iter().enumerate() {
            let takes_it = item.kinds.contains(kind)
                && fits(&item.size, &bin.room)
                && fits(&bin.usage, &problem.limits);
            takes[kind].set(index, takes_it);
        }
    }
    takes
}

/// The kinds, ascending, for which no preferred kind can always stand in.
fn needed_kinds(problem: &Problem, takes: &[FixedBitSet]) -> Vec<usize> {
    let mut demand = vec![0_u64; problem.items.first().map_or(0, |item| item.size.len())];
    for item in &problem.items {
        for (total, size) in demand.iter_mut().zip(&item.size) {
            *total = total.saturating_add(size.saturating_mul(item.count.into()));
        }
    }
    let mut by_price: Vec<usize> = (0..takes.len()).filter(|&k| !takes[k].is_clear()).collect();
    by_price.sort_by_key(|&kind| problem.kinds[kind].price);
    let mut needed: Vec<usize> = Vec::new();
    for kind in by_price {
        let bin = &problem.kinds[kind];
        // Room beyond the whole demand is of no use, which rules out most kinds for a small batch.
        let useful: Vec<u64> = bin.room.iter().zip(&demand).map(|(&r, &d)| r.min(d)).collect();
        let stands_in = |&other: &usize| {
            fits(&useful, &problem.kinds[other].room)
                && fits(&problem.kinds[other].usage, &bin.usage)
                && takes[kind].is_subset(&takes[other])
        };
        if !needed.iter().any(stands_in) {
            needed.push(kind);
        }
    }
    needed.sort_unstable();
    needed
}
