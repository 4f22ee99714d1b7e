//! Moves the pods of a zonal spread apart, one to a node, where the nodes that are bought anyway
//! allow it.
//!
//! kube-scheduler counts the pods that are nominated to a node against each other's skew, so only
//! one of a spread can be nominated to each. The room of the others is open to any pod, and a large
//! one tends to lose it and need a node of its own.

use super::dimensions::{accumulate, consume, times_fitting};
use crate::packing::{Item, Problem};

/// The steps of the search for one swap, and of all swaps together.
const STEPS_PER_SWAP: usize = 2_000;
const STEPS: usize = 400_000;
/// The nodes that are tried for one pod.
const MOST_TARGETS: usize = 12;

/// One node with its pods.
#[derive(Clone)]
pub(super) struct Filling {
    pub kind: usize,
    pub items: Vec<(usize, u32)>,
}

/// Swaps pods between `fillings` so that fewer hold two of an item that `is_spread`. The largest
/// such items come first, and none loses ground to a smaller one.
pub(super) fn scatter(problem: &Problem, fillings: &mut [Filling], is_spread: &[bool]) {
    let mut spread: Vec<_> = (0..is_spread.len())
        .filter(|&item| is_spread[item] && problem.items[item].count > 1)
        .collect();
    spread.sort_by(|a, b| problem.items[*b].size.cmp(&problem.items[*a].size));
    let mut swapper =
        Swapper { problem, is_settled: vec![false; is_spread.len()], steps: 0, until: 0 };
    // Only these are worth a look through all the nodes.
    let mut was_crowded = vec![false; is_spread.len()];
    mark_crowded(fillings, &mut was_crowded);
    for item in spread {
        swapper.is_settled[item] = true;
        if !was_crowded[item] || swapper.steps >= STEPS {
            continue;
        }
        for from in 0..fillings.len() {
            while fillings[from].count(item) > 1 && swapper.steps < STEPS {
                let is_target = |to: &usize| {
                    fillings[*to].count(item) == 0
                        && problem.items[item].kinds.contains(fillings[*to].kind)
                };
                swapper.steps += fillings.len() / 8;
                let mut targets = (0..fillings.len()).filter(is_target).take(MOST_TARGETS);
                let swap = targets
                    .find_map(|to| Some((to, swapper.swap(item, &fillings[from], &fillings[to])?)));
                let Some((to, pair)) = swap else { break };
                mark_crowded(&pair, &mut was_crowded);
                [fillings[from], fillings[to]] = pair;
            }
        }
    }
}

fn mark_crowded(fillings: &[Filling], marks: &mut [bool]) {
    for &(item, count) in fillings.iter().flat_map(|filling| &filling.items) {
        marks[item] |= count > 1;
    }
}

struct Swapper<'a> {
    problem: &'a Problem,
    /// The items of which no node may gain a second.
    is_settled: Vec<bool>,
    steps: usize,
    until: usize,
}

impl Swapper<'_> {
    /// Both nodes after one of `item` has moved, and whatever had to go the other way.
    fn swap(&mut self, item: usize, from: &Filling, to: &Filling) -> Option<[Filling; 2]> {
        let (mut from, mut to) = (from.clone(), to.clone());
        from.remove(item, 1);
        let mut movable = to.items.clone();
        movable.retain(|&(other, _)| self.problem.items[other].kinds.contains(from.kind));
        movable.sort_by(|a, b| self.problem.items[b.0].size.cmp(&self.problem.items[a.0].size));
        to.add(item, 1);

        let mut excess = to.load(self.problem);
        consume(&mut excess, &self.problem.kinds[to.kind].room, 1);
        let mut free = self.problem.kinds[from.kind].room.clone();
        consume(&mut free, &from.load(self.problem), 1);
        self.until = self.steps + STEPS_PER_SWAP;
        let mut pair = [from, to];
        self.give_back(&movable, &excess, &free, &mut pair).then_some(pair)
    }

    /// Moves some of `movable` to the first of `pair`, which has `free` room, until the second has
    /// shed its `excess`. On failure the pair is as it was.
    fn give_back(
        &mut self,
        movable: &[(usize, u32)],
        excess: &[u64],
        free: &[u64],
        pair: &mut [Filling; 2],
    ) -> bool {
        if excess.iter().all(|amount| *amount == 0) {
            return pair.iter().all(|filling| filling.keeps_bounds(&self.problem.items));
        }
        for (position, &(item, held)) in movable.iter().enumerate() {
            let size = &self.problem.items[item].size;
            let allowed =
                if self.is_settled[item] { u32::from(pair[0].count(item) == 0) } else { held };
            for count in (1..=times_fitting(size, free).min(held).min(allowed)).rev() {
                self.steps += 1;
                if self.steps > self.until {
                    return false;
                }
                let (mut excess, mut free) = (excess.to_vec(), free.to_vec());
                consume(&mut excess, size, count);
                consume(&mut free, size, count);
                pair[1].remove(item, count);
                pair[0].add(item, count);
                let is_possible = pair[0].keeps_bounds(&self.problem.items);
                if is_possible && self.give_back(&movable[position + 1..], &excess, &free, pair) {
                    return true;
                }
                pair[0].remove(item, count);
                pair[1].add(item, count);
            }
        }
        false
    }
}

impl Filling {
    fn count(&self, item: usize) -> u32 {
        self.items.iter().find(|(each, _)| *each == item).map_or(0, |(_, count)| *count)
    }

    fn add(&mut self, item: usize, count: u32) {
        match self.items.iter_mut().find(|(each, _)| *each == item) {
            Some((_, held)) => *held += count,
            None => self.items.push((item, count)),
        }
    }

    fn remove(&mut self, item: usize, count: u32) {
        self.items.retain_mut(|(each, held)| {
            *held -= if *each == item { count } else { 0 };
            *held > 0
        });
    }

    fn load(&self, problem: &Problem) -> Vec<u64> {
        let mut load = vec![0; problem.kinds[self.kind].room.len()];
        for &(item, count) in &self.items {
            accumulate(&mut load, &problem.items[item].size, count);
        }
        load
    }

    fn keeps_bounds(&self, items: &[Item]) -> bool {
        let tagged = |tag| {
            self.items
                .iter()
                .filter(|(item, _)| items[*item].tags.contains(tag))
                .map(|(_, count)| count)
                .sum::<u32>()
        };
        self.items
            .iter()
            .flat_map(|(item, _)| &items[*item].bounds)
            .all(|(tag, most)| tagged(tag) <= *most)
    }
}
