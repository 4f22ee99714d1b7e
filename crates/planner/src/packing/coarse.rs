//! Packs the bulk of a problem that has too many items for one linear program.
//!
//! Each round solves the relaxation for groups of similar items and buys part of its bins, filling
//! each with real members of the groups that it was planned for. The [`market`] values those, so
//! that the awkward ones are not all left to the end. The next round groups what is left afresh,
//! and so corrects the errors of this one.

use fastrand::Rng;

use super::amounts::whole;
use super::costs::Costs;
use super::draft::Draft;
use super::groups::{self, Group};
use super::knapsack::{Knapsack, Offer};
use super::pressure::Pressure;
use super::relaxation::{Relaxation, Values, relax};
use super::tags::alone;
use super::{Bin, market};

/// The most items that the dive is given. With more, its relaxations often stop short of their
/// optimum, and groups do better.
const MOST_ITEMS: usize = 64;

/// The groups of one round. Twice as many take three times as long, and pack no better.
const GROUPS: usize = 48;

/// The work allowed for one round's relaxation.
const BUDGET: usize = 10_000_000;

/// The part of a round's plan that is bought.
const BOUGHT_PART: f64 = 0.4;

/// The most of any one filling that is bought. It is more, to make up for fillings that fail.
const FILLING_PART: f64 = 0.6;

/// The work allowed for the market.
const MARKET_BUDGET: usize = 2_000_000;

/// The rounds for which the market's values stay good.
const MARKET_ROUNDS: usize = 3;

/// With more open items than this they stay good for longer, and take too long to renew.
const MARKET_ITEMS: usize = 500;

/// The knapsack's steps for each bin.
const STEPS: usize = 5_000;

/// The fewest members of each planned group that the knapsack may choose from.
const CHOICE: usize = 8;

/// The part of its planned value that a bin must reach. Otherwise its items wait for a new plan.
/// The later parts apply in turn until the round has bought half of what it should.
const AS_PLANNED: [f64; 5] = [0.995, 0.985, 0.96, 0.9, 0.0];

/// The items drawn from any group for a bin that falls short. They matter most when members differ
/// in their kinds, so that few may go where their group was planned.
const OUTSIDERS: usize = 200;

/// The part of its estimate that is added to an item's value. An item that rides in spare room has
/// no value, but must still be taken along.
const RIDER_VALUE: f64 = 0.05;

/// The part that full pressure adds to an item's value, so that its tags do not bind later on.
const URGENCY: f64 = 0.05;

/// Buys bins until the dive can take over, or no more are worth buying. Returns the values of the
/// first round, if one was needed.
pub(super) fn thin_out(draft: &mut Draft, costs: &Costs, rng: &mut Rng) -> Option<Values> {
    let appraise = |draft: &Draft| market::appraise(draft, costs, MARKET_BUDGET).values;
    let first_values = is_needed(draft).then(|| appraise(draft))?;
    let mut values = first_values.clone();
    for rounds in 1.. {
        let before = draft.bins.len();
        let (mut round, mix) = Round::plan(draft, costs, &values);
        round.buy_part(draft, &mix, rng);
        if draft.bins.len() == before || !is_needed(draft) {
            break;
        }
        if rounds % MARKET_ROUNDS == 0 && draft.open_items().len() <= MARKET_ITEMS {
            values = appraise(draft);
        }
    }
    Some(first_values)
}

/// Whether the draft has too many open items for the dive.
pub(super) fn is_needed(draft: &Draft) -> bool {
    draft.open_items().len() > MOST_ITEMS
}

/// The groups of one round, and what their members are worth.
struct Round {
    /// The members of all groups.
    open: Vec<usize>,
    groups: Vec<Group>,
    /// For each item, its value in filling a bin.
    values: Vec<f64>,
    /// For each group, the mean of those.
    means: Vec<f64>,
    knapsack: Knapsack,
}

impl Round {
    /// Groups the open items, and finds the best mix of fillings for the groups.
    fn plan(draft: &Draft, costs: &Costs, values: &Values) -> (Self, Vec<(Bin, f64)>) {
        let open = draft.open_items();
        let pressure = Pressure::new(draft, costs, &open);
        let groups = groups::split(draft, costs, &pressure, open.clone(), GROUPS);
        let means = |values: &[f64]| groups.iter().map(|group| group.mean(draft, values)).collect();
        let problem = groups::problem(draft, &pressure, &groups);
        let guess = Values { items: means(&values.items), limits: values.limits.clone() };
        let group_costs = Costs::new(&problem, costs.goal);
        let Relaxation { mix, .. } =
            relax(&Draft::new(&problem), &group_costs, Vec::new(), guess, BUDGET);
        let values: Vec<f64> = (values.items.iter().zip(&costs.estimates).zip(&pressure.items))
            .map(|((value, estimate), pressure)| {
                (value + RIDER_VALUE * estimate) * (1.0 + URGENCY * pressure)
            })
            .collect();
        let means = means(&values);
        (Self { open, groups, values, means, knapsack: Knapsack::default() }, mix)
    }

    /// Buys part of `mix`. Its most used fillings come first, as the likeliest to survive rounding.
    fn buy_part(&mut self, draft: &mut Draft, mix: &[(Bin, f64)], rng: &mut Rng) {
        let levels = || mix.iter().map(|(_, level)| level);
        let target = whole(BOUGHT_PART * levels().sum::<f64>()).max(1);
        let mut dues: Vec<u32> =
            levels().map(|level| whole((FILLING_PART * level).ceil())).collect();
        let mut wanted = target;
        for part in AS_PLANNED {
            for ((planned, _), due) in mix.iter().zip(&mut dues) {
                while let copies @ 1.. = wanted.min(*due)
                    && let Some(items) = self.fill(draft, planned, part, rng)
                {
                    let bought = draft.buy(Bin { kind: planned.kind, items, copies });
                    wanted -= bought;
                    *due = if bought == 0 { 0 } else { *due - bought };
                }
            }
            if wanted <= target / 2 {
                break;
            }
        }
    }

    /// Fills a bin to at least `part` of the value of `planned`, from a random choice of the
    /// members of its groups, and of outsiders once the standard is lowered.
    fn fill(
        &mut self,
        draft: &Draft,
        planned: &Bin,
        part: f64,
        rng: &mut Rng,
    ) -> Option<Vec<(usize, u32)>> {
        let items = &draft.problem.items;
        let room = &draft.problem.kinds[planned.kind].room;
        let mut offers = Vec::new();
        let mut planned_value = 0.0;
        for &(group, count) in &planned.items {
            planned_value += self.means[group] * f64::from(count);
            let members = &mut self.groups[group].members;
            let (mut drawn, mut offered, mut supply) = (0, 0, 0);
            while drawn < members.len() && (offered < CHOICE || supply < 2 * u64::from(count)) {
                let pick = rng.usize(drawn..members.len());
                members.swap(drawn, pick);
                let item = members[drawn];
                if draft.left[item] == 0 {
                    members.swap_remove(drawn);
                    continue;
                }
                drawn += 1;
                if items[item].kinds.contains(planned.kind) {
                    let most = alone(&items[item], draft.left[item].min(count));
                    offers.push(Offer { item, value: self.values[item], most });
                    (offered, supply) = (offered + 1, supply + u64::from(most));
                }
            }
        }
        if part < AS_PLANNED[0] {
            for _ in 0..OUTSIDERS {
                let item = self.open[rng.usize(..self.open.len())];
                if items[item].kinds.contains(planned.kind)
                    && offers.iter().all(|offer| offer.item != item)
                {
                    offers.push(Offer { item, value: self.values[item], most: draft.left[item] });
                }
            }
        }
        self.knapsack.fill(items, room, offers.into_iter(), part * planned_value, STEPS)
    }
}
