//! The cheapest way to pack what a draft has left if bins could be bought in fractions.
//!
//! This is the linear program of Gilmore and Gomory: a column is one filling of one bin, and the
//! rows ask that each item be covered and each limit be kept. Columns are made as they are needed.

use super::amounts::{real, times, weigh};
use super::costs::Costs;
use super::draft::Draft;
use super::knapsack::{Knapsack, Offer};
use super::simplex::Simplex;
use super::tags::alone;
use super::{Bin, BinKind};

/// The knapsack's steps for a new filling.
const STEPS: usize = 200;

/// Its steps in the last attempt, whose failure ends the search.
const LAST_STEPS: usize = 4_000;

/// The weight of the latest values in the moving average that guides the knapsack. The values
/// themselves swing widely, and fillings made for their extremes are soon useless.
const SMOOTHING: f64 = 0.25;

/// A new filling must be worth this many times its cost. It bounds the error of stopping there.
const WORTHWHILE: f64 = 1.0005;

/// What the items and limits are worth at the margin: the dual solution.
#[derive(Clone)]
pub(super) struct Values {
    /// For each item of the problem, the cost of packing one more.
    pub items: Vec<f64>,
    /// For each limit, what one more unit would save.
    pub limits: Vec<f64>,
}

impl Values {
    /// The price of a bin together with that of the limits it uses up.
    pub(super) fn cost_of(&self, kind: &BinKind, costs: &Costs) -> f64 {
        costs.of_bin(kind.price) + weigh(&kind.usage, &self.limits)
    }

    /// The value of a filling.
    pub(super) fn worth_of(&self, items: &[(usize, u32)]) -> f64 {
        items.iter().map(|&(item, count)| self.items[item] * f64::from(count)).sum()
    }

    fn follow(&mut self, latest: &Self) {
        let items = self.items.iter_mut().zip(&latest.items);
        for (value, latest) in items.chain(self.limits.iter_mut().zip(&latest.limits)) {
            *value += SMOOTHING * (latest - *value);
        }
    }
}

/// The solution of the linear program.
pub(super) struct Relaxation {
    /// The fillings in use and how many of each, the most used first.
    pub mix: Vec<(Bin, f64)>,
    pub values: Values,
    pub work: usize,
}

/// Solves the program, starting with the `known` fillings and a guess at the `steady` values. It
/// stops making new fillings after `budget` work. Each in the result can be bought at least once.
pub(super) fn relax(
    draft: &Draft,
    costs: &Costs,
    known: Vec<Bin>,
    mut steady: Values,
    budget: usize,
) -> Relaxation {
    let mut program = Program::new(draft, costs);
    for mut bin in known.into_iter().filter(|bin| draft.can_buy(bin.kind)) {
        bin.items.retain_mut(|(item, count)| {
            *count = draft.left[*item].min(*count);
            *count > 0
        });
        program.add(bin);
    }
    program.add_plain_fillings();
    loop {
        let values = program.optimise();
        steady.follow(&values);
        let attempts = [(&steady, STEPS), (&values, STEPS), (&values, LAST_STEPS)];
        if program.work() >= budget
            || !attempts.iter().any(|&(guide, steps)| program.add_better(&values, guide, steps))
        {
            return Relaxation { mix: program.mix(), values, work: program.work() };
        }
    }
}

struct Program<'a> {
    draft: &'a Draft<'a>,
    costs: &'a Costs,
    /// The item of each of the first rows, ascending. The limits' rows follow.
    items: Vec<usize>,
    /// What each row was divided by.
    scales: Vec<f64>,
    /// The kinds that can be bought.
    kinds: Vec<usize>,
    /// The fillings, with their columns ascending.
    fillings: Vec<(usize, Bin)>,

    simplex: Simplex,
    knapsack: Knapsack,
}

impl<'a> Program<'a> {
    fn new(draft: &'a Draft<'a>, costs: &'a Costs) -> Self {
        let problem = draft.problem;
        let items = draft.open_items();
        let kinds: Vec<usize> = (0..problem.kinds.len()).filter(|&k| draft.can_buy(k)).collect();
        let (mut scales, mut targets, mut slack_costs) = (Vec::new(), Vec::new(), Vec::new());
        for &item in &items {
            let most = problem.items[item].kinds.ones().map(|kind| most_in(draft, item, kind));
            let scale = f64::from(most.fold(1, u32::max));
            scales.push(scale);
            targets.push(f64::from(draft.left[item]) / scale);
            slack_costs.push(costs.penalties[item] * scale / costs.unit);
        }
        for (limit, &left) in draft.limits.iter().enumerate() {
            let scale =
                real(kinds.iter().map(|&k| problem.kinds[k].usage[limit]).fold(1, u64::max));
            scales.push(scale);
            targets.push(real(left) / scale);
            slack_costs.push(0.0);
        }
        let mut simplex = Simplex::new(targets, slack_costs);
        // Covering an item more often than needed is free.
        for row in 0..items.len() {
            simplex.add(0.0, vec![(row, -1.0)]);
        }
        let (fillings, knapsack) = Default::default();
        Self { draft, costs, items, scales, kinds, fillings, simplex, knapsack }
    }

    fn work(&self) -> usize {
        self.simplex.work + self.knapsack.work
    }

    fn add(&mut self, bin: Bin) {
        let kind = &self.draft.problem.kinds[bin.kind];
        let items = (bin.items.iter()).filter_map(|(item, count)| {
            Some((self.items.binary_search(item).ok()?, f64::from(*count)))
        });
        let limits = (self.items.len()..).zip(kind.usage.iter().copied().map(real));
        let entries = items.chain(limits).map(|(row, n)| (row, n / self.scales[row])).collect();
        let column = self.simplex.add(self.costs.of_bin(kind.price) / self.costs.unit, entries);
        self.fillings.push((column, bin));
    }

    /// Gives each item the cheapest bin of its own, so that even no budget leaves a way to pack it.
    fn add_plain_fillings(&mut self) {
        let (draft, costs) = (self.draft, self.costs);
        for item in self.items.clone() {
            let each = |&(kind, count): &(usize, u32)| {
                costs.of_bin(draft.problem.kinds[kind].price) / f64::from(count)
            };
            let cheapest = (draft.problem.items[item].kinds.ones())
                .filter(|&kind| draft.can_buy(kind))
                .map(|kind| (kind, most_in(draft, item, kind)))
                .min_by(|a, b| each(a).total_cmp(&each(b)));
            if let Some((kind, count)) = cheapest {
                self.add(Bin { kind, items: vec![(item, count)], copies: 1 });
            }
        }
    }

    /// Solves the program over the fillings that it has.
    fn optimise(&mut self) -> Values {
        self.simplex.optimise();
        let mut duals = (self.simplex.duals().iter().zip(&self.scales))
            .map(|(dual, scale)| dual * self.costs.unit / scale);
        let mut items = vec![0.0; self.draft.left.len()];
        for (&item, dual) in self.items.iter().zip(&mut duals) {
            items[item] = dual.max(0.0);
        }
        Values { items, limits: duals.map(|dual| (-dual).max(0.0)).collect() }
    }

    /// Fills a bin of each kind by `guide`, and adds those that `values` put above their cost.
    /// Says whether there were any.
    fn add_better(&mut self, values: &Values, guide: &Values, steps: usize) -> bool {
        let (problem, left) = (self.draft.problem, &self.draft.left);
        let before = self.fillings.len();
        for kind in self.kinds.clone() {
            let bin = &problem.kinds[kind];
            let offers = (self.items.iter())
                .filter(|&&item| problem.items[item].kinds.contains(kind))
                .map(|&item| Offer { item, value: guide.items[item], most: left[item] });
            let floor = guide.cost_of(bin, self.costs) * WORTHWHILE;
            if let Some(items) = self.knapsack.fill(&problem.items, &bin.room, offers, floor, steps)
                && values.worth_of(&items) > values.cost_of(bin, self.costs) * WORTHWHILE
            {
                self.add(Bin { kind, items, copies: 1 });
            }
        }
        self.fillings.len() > before
    }

    fn mix(&self) -> Vec<(Bin, f64)> {
        let filling = |column| self.fillings.binary_search_by_key(&column, |(at, _)| *at).ok();
        let mut mix: Vec<(Bin, f64)> = (self.simplex.solution())
            .filter_map(|(column, level)| Some((self.fillings[filling(column)?].1.clone(), level)))
            .filter(|(bin, level)| *level > 1e-9 && !bin.items.is_empty())
            .collect();
        mix.sort_by(|a, b| b.1.total_cmp(&a.1));
        mix
    }
}

/// How many of what is left of `item` one empty bin of `kind` holds.
fn most_in(draft: &Draft, item: usize, kind: usize) -> u32 {
    times(
        &draft.problem.items[item].size,
        &draft.problem.kinds[kind].room,
        alone(&draft.problem.items[item], draft.left[item]),
    )
}
