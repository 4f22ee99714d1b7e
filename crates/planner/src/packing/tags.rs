//! Drops the tags and bounds that can never keep an item out of a bin, and numbers the rest from 0.

use std::collections::HashMap;

use super::amounts::times;
use super::{BinKind, Item};

/// Simplifies the tags and bounds of `items`, which fit all their `kinds`. Both end up ascending,
/// with each tag once.
pub(super) fn simplify(items: &mut [Item], kinds: &[BinKind]) {
    let mut carriers = HashMap::<usize, Vec<usize>>::new();
    for (index, item) in items.iter().enumerate() {
        for &tag in &item.tags {
            carriers.entry(tag).or_default().push(index);
        }
    }
    let crowds: HashMap<usize, u64> =
        carriers.iter().map(|(&tag, carriers)| (tag, crowd(items, carriers, kinds))).collect();
    let mut numbers = HashMap::new();
    for item in &mut *items {
        item.bounds.retain(|(tag, most)| crowds.get(tag).is_some_and(|&n| n > u64::from(*most)));
        for (tag, _) in &mut item.bounds {
            let next = numbers.len();
            *tag = *numbers.entry(*tag).or_insert(next);
        }
        item.bounds.sort_unstable();
        item.bounds.dedup_by_key(|(tag, _)| *tag);
    }
    for item in items {
        item.tags = item.tags.iter().filter_map(|tag| numbers.get(tag).copied()).collect();
        item.tags.sort_unstable();
        item.tags.dedup();
    }
}

/// No bin has room for more than this many of `carriers`.
fn crowd(items: &[Item], carriers: &[usize], kinds: &[BinKind]) -> u64 {
    let on = |(index, kind): (usize, &BinKind)| {
        (carriers.iter().map(|&carrier| &items[carrier]))
            .filter(|item| item.kinds.contains(index))
            .map(|item| u64::from(times(&item.size, &kind.room, item.count)))
            .sum()
    };
    kinds.iter().enumerate().map(on).max().unwrap_or(0)
}

/// The bounds of `item` on tags that it carries itself.
///
/// Among the items that bound a tag in this way, each takes `1 / most` of a bin's supply of it, and
/// no bin holds more than a whole supply. That lets linear programs treat the tag as a dimension.
pub(super) fn own_bounds(item: &Item) -> impl Iterator<Item = (usize, u32)> {
    item.bounds.iter().copied().filter(|(tag, _)| item.tags.contains(tag))
}

/// How many of `item` its own bounds allow in one bin, up to `most`.
pub(super) fn alone(item: &Item, most: u32) -> u32 {
    own_bounds(item).map(|(_, most)| most).fold(most, u32::min)
}

/// The part of a bin's supply of `tag` that one of `item` takes.
pub(super) fn share_of(item: &Item, tag: usize) -> f64 {
    own_bounds(item).find(|&(own, _)| own == tag).map_or(0.0, |(_, most)| f64::from(most).recip())
}
