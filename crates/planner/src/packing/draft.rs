//! A packing in the making, which keeps the books on items and limits.

use super::amounts::{fits, give_back, take, times};
use super::costs::{Costs, Score};
use super::tally::Tally;
use super::{Bin, Problem};

/// The bins bought so far, and what they leave.
pub(super) struct Draft<'a> {
    pub problem: &'a Problem,
    pub bins: Vec<Bin>,
    /// For each item, how many are in no bin.
    pub left: Vec<u32>,
    /// What remains of each limit.
    pub limits: Vec<u64>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(problem: &'a Problem) -> Self {
        let left = problem.items.iter().map(|item| item.count).collect();
        Self { problem, bins: Vec::new(), left, limits: problem.limits.clone() }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.left.iter().all(|&count| count == 0)
    }

    pub(super) fn score(&self, costs: &Costs) -> Score {
        let bins = self.bins.iter().map(|bin| Score::of_bin(self.problem, bin));
        let left = self.left.iter().enumerate().map(|(item, &n)| Score::of_leaving(costs, item, n));
        bins.chain(left).fold(Score::default(), |sum, score| sum + score)
    }

    /// Whether the limits allow one more bin of `kind`.
    pub(super) fn can_buy(&self, kind: usize) -> bool {
        fits(&self.problem.kinds[kind].usage, &self.limits)
    }

    /// The items that are left and that a further bin could take.
    pub(super) fn open_items(&self) -> Vec<usize> {
        let has_kind = |item: usize| self.problem.items[item].kinds.ones().any(|k| self.can_buy(k));
        (0..self.left.len()).filter(|&item| self.left[item] > 0 && has_kind(item)).collect()
    }

    /// Buys as many of the copies of `bin` as the items and limits allow, and says how many.
    pub(super) fn buy(&mut self, mut bin: Bin) -> u32 {
        let usage = &self.problem.kinds[bin.kind].usage;
        let copies = (bin.items.iter().map(|&(item, count)| self.left[item] / count))
            .fold(times(usage, &self.limits, bin.copies), u32::min);
        if copies > 0 {
            take(&mut self.limits, usage, copies);
            for &(item, count) in &bin.items {
                self.left[item] -= count * copies;
            }
            bin.copies = copies;
            self.bins.push(bin);
        }
        copies
    }

    /// Gives up `copies` of the bin at `index`, and returns them. If it has no more, the last bin
    /// takes its place.
    pub(super) fn release(&mut self, index: usize, copies: u32) -> Bin {
        self.bins[index].copies -= copies;
        let mut bin = match self.bins[index].copies {
            0 => self.bins.swap_remove(index),
            _ => self.bins[index].clone(),
        };
        bin.copies = copies;
        give_back(&mut self.limits, &self.problem.kinds[bin.kind].usage, copies);
        for &(item, count) in &bin.items {
            self.left[item] += count * copies;
        }
        bin
    }

    /// Puts items that are left into the spare room of the bins.
    pub(super) fn top_up(&mut self) {
        let items = &self.problem.items;
        let waiting: Vec<usize> = (0..self.left.len()).filter(|&i| self.left[i] > 0).collect();
        let (mut index, mut tally) = (0, Tally::default());
        while let Some(bin) = self.bins.get(index) {
            let spare = self.spare_room(bin);
            bin.items.iter().for_each(|&(item, count)| tally.push(&items[item], count));
            let extra = (waiting.iter().map(|&item| (item, &items[item])))
                .filter(|(_, class)| fits(&class.size, &spare) && class.kinds.contains(bin.kind))
                .map(|(item, class)| {
                    (item, times(&class.size, &spare, tally.admits(class, self.left[item])))
                })
                .find(|&(_, count)| count > 0);
            bin.items.iter().rev().for_each(|&(item, count)| tally.pop(&items[item], count));
            let Some((item, count)) = extra else {
                index += 1;
                continue;
            };
            let mut fuller = self.release(index, bin.copies.min(self.left[item] / count));
            add_items(&mut fuller.items, item, count);
            self.buy(fuller);
        }
    }

    /// Moves each filling to the most preferred kind that holds it and takes no more of any limit.
    pub(super) fn downsize(&mut self) {
        let Problem { items, kinds, .. } = self.problem;
        for index in 0..self.bins.len() {
            let bin = &self.bins[index];
            let old = &kinds[bin.kind];
            let mut load = old.room.clone();
            take(&mut load, &self.spare_room(bin), 1);
            let best = (0..kinds.len())
                .filter(|&k| fits(&load, &kinds[k].room) && fits(&kinds[k].usage, &old.usage))
                .filter(|&k| bin.items.iter().all(|&(item, _)| items[item].kinds.contains(k)))
                .min_by_key(|&k| kinds[k].price)
                .unwrap_or(bin.kind);
            give_back(&mut self.limits, &old.usage, bin.copies);
            take(&mut self.limits, &kinds[best].usage, bin.copies);
            self.bins[index].kind = best;
        }
    }

    fn spare_room(&self, bin: &Bin) -> Vec<u64> {
        let mut room = self.problem.kinds[bin.kind].room.clone();
        for &(item, count) in &bin.items {
            take(&mut room, &self.problem.items[item].size, count);
        }
        room
    }
}

/// Adds `count` of `item` to a filling.
pub(super) fn add_items(filling: &mut Vec<(usize, u32)>, item: usize, count: u32) {
    match filling.iter_mut().find(|(held, _)| *held == item) {
        Some((_, held)) => *held += count,
        None => filling.push((item, count)),
    }
}
