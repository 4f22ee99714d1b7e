//! Sorts many items into a few groups of similar ones.
//!
//! It starts with one group and keeps cutting the most varied one in two, along the feature in
//! which it varies most. The features are an item's sizes, whether it may go on each kind, and the
//! [`Pressure`] of its tags.

use std::collections::HashSet;

use super::amounts::{ratio, whole};
use super::costs::Costs;
use super::draft::Draft;
use super::pressure::Pressure;
use super::tags::{alone, own_bounds, share_of};
use super::{Item, Problem};

/// How far apart two items are if only one may go on some kind, where the root of a whole bin is 1.
/// It is high, because mixing such items misleads the relaxation more than mixing sizes does.
const KIND_WEIGHT: f64 = 0.6;

/// How far apart they are if only one has a tag at full pressure.
const TAG_WEIGHT: f64 = 0.6;

/// The part of a bin's cost that an item at full pressure is thought to add to its estimate.
const TAG_COST: f64 = 0.3;

/// A bin's room in the dimension of a pressing tag. Every small bound divides it.
const TAG_ROOM: u32 = 720_720;

/// Items that the relaxation treats as one.
pub(super) struct Group {
    pub members: Vec<usize>,
    /// The most promising cut: how much it would help, the feature, and where.
    cut: (f64, usize, f64),
}

impl Group {
    /// The mean of `amounts` over what is left of the members.
    pub(super) fn mean(&self, draft: &Draft, amounts: &[f64]) -> f64 {
        let count = |&member: &usize| f64::from(draft.left[member]);
        let sum: f64 = self.members.iter().map(|member| amounts[*member] * count(member)).sum();
        sum / self.members.iter().map(count).sum::<f64>()
    }
}

/// Splits `items`, of which some are left in the draft, into at most `most` groups.
pub(super) fn split(
    draft: &Draft,
    costs: &Costs,
    pressure: &Pressure,
    items: Vec<usize>,
    most: usize,
) -> Vec<Group> {
    let features = Features::new(draft, costs, pressure, &items);
    let mut groups = vec![features.group(items)];
    while groups.len() < most {
        groups.sort_by(|a, b| a.cut.0.total_cmp(&b.cut.0));
        let Some(Group { members, cut: (_, feature, at) }) = groups.pop_if(|g| g.cut.0 > 0.0)
        else {
            break;
        };
        let halves: (Vec<_>, Vec<_>) =
            members.iter().partition(|&&m| features.of(m)[feature] <= at);
        groups.extend([features.group(halves.0), features.group(halves.1)]);
    }
    groups
}

/// The problem whose items stand for `groups`. It has a further dimension for each pressing tag.
pub(super) fn problem(draft: &Draft, pressure: &Pressure, groups: &[Group]) -> Problem {
    let mut kinds = draft.problem.kinds.clone();
    for kind in &mut kinds {
        kind.room.extend(pressure.pressing.iter().map(|_| u64::from(TAG_ROOM)));
    }
    let items = (groups.iter().enumerate())
        .map(|(index, group)| stand_in(draft, pressure, &group.members, index))
        .collect();
    Problem { items, kinds, limits: draft.limits.clone() }
}

/// The mean of `members`, with all their count. It uses `tag` to say how many one bin can hold.
fn stand_in(draft: &Draft, pressure: &Pressure, members: &[usize], tag: usize) -> Item {
    let items = &draft.problem.items;
    let count = |&member: &usize| u128::from(draft.left[member]);
    // The mean of items that each fit a kind fits it too, so only those with equal kinds count.
    let kinds = items[members[0]].kinds.clone();
    let alike = || members.iter().filter(|&&member| items[member].kinds == kinds);
    let weight: u128 = alike().map(count).sum();
    let mean = |amount: &dyn Fn(&Item) -> u64| {
        let all = alike().map(|member| u128::from(amount(&items[*member])) * count(member));
        u64::try_from(all.sum::<u128>() / weight).unwrap_or(u64::MAX)
    };
    let sizes = (0..items[members[0]].size.len()).map(|d| mean(&|item| item.size[d]));
    let shares = (pressure.pressing.iter())
        .map(|&(tag, _)| mean(&|item| whole(share_of(item, tag) * f64::from(TAG_ROOM)).into()));
    let size = sizes.chain(shares).collect();
    let count = u32::try_from(members.iter().map(count).sum::<u128>()).unwrap_or(u32::MAX);
    let most = most_together(draft, members);
    let (tags, bounds) =
        if most < count { (vec![tag], vec![(tag, most)]) } else { Default::default() };
    Item { size, count, kinds, tags, bounds }
}

/// About how many of `members` their own bounds allow in one bin.
fn most_together(draft: &Draft, members: &[usize]) -> u32 {
    let mut seen = HashSet::new();
    let most = |&member: &usize| {
        let item = &draft.problem.items[member];
        match own_bounds(item).min_by_key(|&(_, most)| most) {
            Some((tag, most)) if seen.insert(tag) => most,
            Some(_) => 0,
            None => draft.left[member],
        }
    };
    members.iter().map(most).fold(0, u32::saturating_add)
}

struct Features {
    /// How many each item has.
    width: usize,
    /// Item after item.
    table: Vec<f64>,
    /// How much each item matters.
    weights: Vec<f64>,
}

impl Features {
    fn new(draft: &Draft, costs: &Costs, pressure: &Pressure, open: &[usize]) -> Self {
        let Problem { items, kinds, .. } = draft.problem;
        let mean = |d: usize| kinds.iter().map(|kind| kind.room[d] / kinds.len() as u64).sum();
        let scales: Vec<u64> = (0..kinds[0].room.len()).map(mean).collect();
        // Kinds that take the same items would only repeat a feature.
        let takes = |kind| open.iter().map(move |&item| items[item].kinds.contains(kind));
        let mut distinct: Vec<usize> = Vec::new();
        for kind in 0..kinds.len() {
            if !distinct.iter().any(|&other| takes(other).eq(takes(kind))) {
                distinct.push(kind);
            }
        }
        let width = scales.len() + distinct.len() + pressure.pressing.len() + 1;
        let (mut table, mut weights) = (vec![0.0; width * items.len()], vec![0.0; items.len()]);
        for &index in open {
            let item = &items[index];
            let force = pressure.items[index].powi(2) / f64::from(alone(item, u32::MAX));
            // The root keeps small items apart, whose shape matters as much as that of large ones.
            let sizes = item.size.iter().zip(&scales).map(|(&size, &all)| ratio(size, all).sqrt());
            let kinds =
                distinct.iter().map(|&kind| f64::from(item.kinds.contains(kind)) * KIND_WEIGHT);
            let tags = (pressure.pressing.iter())
                .map(|&(tag, pressure)| share_of(item, tag) * pressure * pressure * TAG_WEIGHT);
            let features = sizes.chain(kinds).chain(tags).chain([force * TAG_WEIGHT]);
            table[index * width..].iter_mut().zip(features).for_each(|(cell, x)| *cell = x);
            let cost = costs.estimates[index] + TAG_COST * force * pressure.bin_cost;
            weights[index] = cost * f64::from(draft.left[index]);
        }
        Self { width, table, weights }
    }

    fn of(&self, item: usize) -> &[f64] {
        &self.table[item * self.width..][..self.width]
    }

    fn group(&self, members: Vec<usize>) -> Group {
        let total: f64 = members.iter().map(|&item| self.weights[item]).sum();
        let mut cut = (0.0, 0, 0.0);
        for feature in 0..self.width {
            let (mut sum, mut squares, mut low, mut high) = (0.0, 0.0, f64::MAX, 0.0_f64);
            for &item in &members {
                let (weight, x) = (self.weights[item], self.of(item)[feature]);
                (sum, squares) = (sum + weight * x, squares + weight * x * x);
                (low, high) = (low.min(x), high.max(x));
            }
            let mean = sum / total;
            let spread = squares - sum * mean;
            if spread > cut.0 && (low..high).contains(&mean) {
                cut = (spread, feature, mean);
            }
        }
        Group { members, cut }
    }
}
