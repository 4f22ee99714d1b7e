//! Sorts many items into a few groups of similar ones.
//!
//! It starts with one group and keeps cutting the most varied one in two, along the feature in
//! which it varies most. The features are an item's sizes and whether it may go on each kind.

use super::Item;
use super::amounts::ratio;
use super::costs::Costs;
use super::draft::Draft;

/// How far apart two items are if only one may go on some kind, where the root of a whole bin is 1.
/// It is high, because mixing such items misleads the relaxation more than mixing sizes does.
const KIND_WEIGHT: f64 = 0.6;

/// Items that the relaxation treats as one.
pub(super) struct Group {
    pub members: Vec<usize>,
    /// The most promising cut: how much it would help, the feature, and where.
    cut: (f64, usize, f64),
}

impl Group {
    /// The item that stands for the members: their mean, with all their count.
    pub(super) fn stand_in(&self, draft: &Draft) -> Item {
        let items = &draft.problem.items;
        let count = |&member: &usize| u128::from(draft.left[member]);
        let total: u128 = self.members.iter().map(count).sum();
        // The mean of items that each fit a kind fits it too, so only those with equal kinds count.
        let kinds = items[self.members[0]].kinds.clone();
        let alike = || self.members.iter().filter(|&&member| items[member].kinds == kinds);
        let weight: u128 = alike().map(count).sum();
        let mean = |dimension: usize| {
            let size = |member: &usize| u128::from(items[*member].size[dimension]) * count(member);
            u64::try_from(alike().map(size).sum::<u128>() / weight).unwrap_or(u64::MAX)
        };
        let size = (0..items[self.members[0]].size.len()).map(mean).collect();
        Item {
            size,
            count: u32::try_from(total).unwrap_or(u32::MAX),
            kinds,
            tags: Vec::new(),
            bounds: Vec::new(),
        }
    }
}

/// Splits `items`, of which some are left in the draft, into at most `most` groups.
pub(super) fn split(draft: &Draft, costs: &Costs, items: Vec<usize>, most: usize) -> Vec<Group> {
    let features = Features::new(draft, costs);
    let mut groups = vec![features.group(items)];
    while groups.len() < most {
        groups.sort_by(|a, b| a.cut.0.total_cmp(&b.cut.0));
        let Some(Group { members, cut: (_, feature, at) }) = groups.pop_if(|g| g.cut.0 > 0.0)
        else {
            break;
        };
        let halves: (Vec<_>, Vec<_>) =
            members.iter().partition(|&&m| features.of(m, feature) <= at);
        groups.extend([features.group(halves.0), features.group(halves.1)]);
    }
    groups
}

struct Features<'a> {
    draft: &'a Draft<'a>,
    costs: &'a Costs,
    /// In each dimension, the mean room of the kinds.
    scales: Vec<u64>,
}

impl<'a> Features<'a> {
    fn new(draft: &'a Draft<'a>, costs: &'a Costs) -> Self {
        let kinds = &draft.problem.kinds;
        let mean = |d: usize| kinds.iter().map(|kind| kind.room[d] / kinds.len() as u64).sum();
        let scales = (0..kinds.first().map_or(0, |kind| kind.room.len())).map(mean).collect();
        Self { draft, costs, scales }
    }

    fn of(&self, item: usize, feature: usize) -> f64 {
        let item = &self.draft.problem.items[item];
        match self.scales.get(feature) {
            // The root keeps small items apart, whose shape matters as much as that of large ones.
            Some(&scale) => ratio(item.size[feature], scale).sqrt(),
            None => f64::from(item.kinds.contains(feature - self.scales.len())) * KIND_WEIGHT,
        }
    }

    fn group(&self, members: Vec<usize>) -> Group {
        let weight = |item: usize| self.costs.estimates[item] * f64::from(self.draft.left[item]);
        let total: f64 = members.iter().map(|&item| weight(item)).sum();
        let mut cut = (0.0, 0, 0.0);
        for feature in 0..self.scales.len() + self.draft.problem.kinds.len() {
            let (mut sum, mut squares, mut low, mut high) = (0.0, 0.0, f64::MAX, 0.0_f64);
            for &item in &members {
                let x = self.of(item, feature);
                (sum, squares) = (sum + weight(item) * x, squares + weight(item) * x * x);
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
