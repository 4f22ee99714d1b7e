//! Measures how hard each tag presses on the number of bins.
//!
//! A tag's pressure is the number of bins that its items need, as a part of all the bins to come.
//! Near 1 it decides what to buy. Well below, it only takes some care in filling the bins.

use super::costs::Costs;
use super::draft::Draft;
use super::tags::own_bounds;

/// The most tags that count as pressing.
const MOST_PRESSING: usize = 6;

/// The least pressure of a pressing tag.
const LEAST_PRESSURE: f64 = 0.4;

/// The pressures on what a draft has left.
pub(super) struct Pressure {
    /// The tags of several items that press hardest, each with its pressure.
    pub pressing: Vec<(usize, f64)>,
    /// For each item, the highest pressure among its tags.
    pub items: Vec<f64>,
    /// The estimated cost of the average bin.
    pub bin_cost: f64,
}

impl Pressure {
    pub(super) fn new(draft: &Draft, costs: &Costs, open: &[usize]) -> Self {
        let problem = draft.problem;
        // For each tag, the bins that it needs and the items that need them.
        let mut needs: Vec<(f64, usize)> = Vec::new();
        let (mut bins, mut cost) = (0.0, 0.0);
        for &item in open {
            let left = f64::from(draft.left[item]);
            bins += left * costs.shares[item];
            cost += left * costs.estimates[item];
            for (tag, most) in own_bounds(&problem.items[item]) {
                needs.resize(needs.len().max(tag + 1), (0.0, 0));
                needs[tag] = (needs[tag].0 + left / f64::from(most), needs[tag].1 + 1);
            }
        }
        let bins = needs.iter().map(|&(need, _)| need).fold(bins, f64::max);
        let mut items = vec![0.0; problem.items.len()];
        for &item in open {
            let own = own_bounds(&problem.items[item]);
            items[item] = own.map(|(tag, _)| needs[tag].0 / bins).fold(0.0, f64::max);
        }
        let mut pressing: Vec<(usize, f64)> = (needs.iter().enumerate())
            .filter(|&(_, &(need, items))| items > 1 && need > 1.0 && need >= LEAST_PRESSURE * bins)
            .map(|(tag, (need, _))| (tag, need / bins))
            .collect();
        pressing.sort_by(|a, b| b.1.total_cmp(&a.1));
        pressing.truncate(MOST_PRESSING);
        Self { pressing, items, bin_cost: cost / bins }
    }
}
