//! Keeps the bounds on tags within one bin.

use super::Item;

/// The tags of the items in one bin. Items leave in the reverse order of their coming. It keeps a
/// table by tag, so their numbers should be small.
#[derive(Default)]
pub(super) struct Tally {
    /// For each tag seen so far, how many items carry it, and how many may.
    tags: Vec<(u32, u32)>,
    /// The limits that the items' bounds replaced.
    replaced: Vec<u32>,
}

impl Tally {
    /// How many of `item` may join, up to `most`.
    pub(super) fn admits(&self, item: &Item, mut most: u32) -> u32 {
        let of = |tag: usize| self.tags.get(tag).copied().unwrap_or((0, u32::MAX));
        for &tag in &item.tags {
            let (held, limit) = of(tag);
            most = most.min(limit - held);
        }
        for &(tag, limit) in &item.bounds {
            let Some(free) = limit.checked_sub(of(tag).0) else { return 0 };
            if free < most && item.tags.contains(&tag) {
                most = free;
            }
        }
        most
    }

    /// Adds `count` of `item`, which must be admitted.
    pub(super) fn push(&mut self, item: &Item, count: u32) {
        for &tag in &item.tags {
            self.entry(tag).0 += count;
        }
        for &(tag, limit) in &item.bounds {
            let old = self.entry(tag).1;
            self.replaced.push(old);
            self.tags[tag].1 = old.min(limit);
        }
    }

    /// Undoes the latest [`Self::push`].
    pub(super) fn pop(&mut self, item: &Item, count: u32) {
        for &tag in &item.tags {
            self.tags[tag].0 -= count;
        }
        for &(tag, _) in item.bounds.iter().rev() {
            self.tags[tag].1 = self.replaced.pop().unwrap_or(u32::MAX);
        }
    }

    fn entry(&mut self, tag: usize) -> &mut (u32, u32) {
        if tag >= self.tags.len() {
            self.tags.resize(tag + 1, (0, u32::MAX));
        }
        &mut self.tags[tag]
    }
}
