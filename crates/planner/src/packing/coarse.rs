//! Packs the bulk of a problem that has too many items for one linear program.
//!
//! Each round solves the relaxation for groups of similar items and buys a third of its bins,
//! filling each with real members of the groups that it was planned for. The next round groups what
//! is left afresh, and so corrects the errors of this one.

use fastrand::Rng;

use super::amounts::{ratio, real, weigh, whole};
use super::costs::Costs;
use super::draft::Draft;
use super::groups::{self, Group};
use super::knapsack::{Knapsack, Offer};
use super::relaxation::{Relaxation, Values, relax};
use super::{Bin, Problem};

/// The most items that the dive is given. With more, its relaxations often stop short of their
/// optimum, and groups do better.
const MOST_ITEMS: usize = 72;

/// The groups of one round. Twice as many take three times as long, and pack no better.
const GROUPS: usize = 48;

/// The work allowed for one round's relaxation.
const BUDGET: usize = 15_000_000;

/// The part of a round's plan that is bought.
const BOUGHT_PART: f64 = 0.33;

/// The knapsack's steps for each bin.
const STEPS: usize = 5_000;

/// The fewest members of each planned group that the knapsack may choose from.
const CHOICE: usize = 8;

/// The part of its planned value that a bin must reach. Otherwise its items wait for a new plan.
const AS_PLANNED: f64 = 0.995;

/// The part of its estimate that is added to a group's value. A group that rides in spare room has
/// no value, but must still be taken along.
const RIDER_VALUE: f64 = 0.05;

/// Buys bins until the dive can take over, or no more are worth buying. Returns the values of the
/// first round, if one was needed.
pub(super) fn thin_out(draft: &mut Draft, costs: &Costs, rng: &mut Rng) -> Option<Values> {
    let mut first_values = None;
    while is_needed(draft) {
        let before = draft.bins.len();
        let (mut round, mix) = Round::plan(draft, costs);
        first_values.get_or_insert_with(|| round.member_values(costs));
        round.buy_part(draft, &mix, rng);
        if draft.bins.len() == before {
            break;
        }
    }
    first_values
}

/// Whether the draft has too many open items for the dive.
pub(super) fn is_needed(draft: &Draft) -> bool {
    draft.open_items().len() > MOST_ITEMS
}

/// The groups of one round, and what the relaxation made of them.
struct Round {
    groups: Vec<Group>,
    /// The problem whose items stand for the groups. The costs and values are its own.
    problem: Problem,
    costs: Costs,
    values: Values,
    knapsack: Knapsack,
}

impl Round {
    /// Groups the open items, and finds the best mix of fillings for the groups.
    fn plan(draft: &Draft, costs: &Costs) -> (Self, Vec<(Bin, f64)>) {
        let groups = groups::split(draft, costs, draft.open_items(), GROUPS);
        let problem = Problem {
            items: groups.iter().map(|group| group.stand_in(draft)).collect(),
            kinds: draft.problem.kinds.clone(),
            limits: draft.limits.clone(),
        };
        let costs = Costs::new(&problem, costs.goal);
        let Relaxation { mix, values, .. } =
            relax(&Draft::new(&problem), &costs, Vec::new(), BUDGET);
        (Self { groups, problem, costs, values, knapsack: Knapsack::default() }, mix)
    }

    /// Spreads each group's value over its members, by their estimates in `costs`.
    fn member_values(&self, costs: &Costs) -> Values {
        let mut items = vec![0.0; costs.estimates.len()];
        for (index, group) in self.groups.iter().enumerate() {
            let rate = self.values.items[index] / self.costs.estimates[index];
            for &member in &group.members {
                items[member] = rate * costs.estimates[member];
            }
        }
        Values { items, limits: self.values.limits.clone() }
    }

    /// Buys part of `mix`. Its most used fillings come first, as the likeliest to survive rounding.
    fn buy_part(&mut self, draft: &mut Draft, mix: &[(Bin, f64)], rng: &mut Rng) {
        let mut wanted =
            whole(BOUGHT_PART * mix.iter().map(|(_, level)| level).sum::<f64>()).max(1);
        let before = draft.bins.len();
        for (planned, level) in mix {
            let mut due = whole((BOUGHT_PART * level).ceil()).min(wanted);
            while due > 0 {
                // The first bin of a round is bought in any case, so that the rounds end.
                let part = if draft.bins.len() > before { AS_PLANNED } else { 0.0 };
                let Some(items) = self.fill(draft, planned, part, rng) else { break };
                let bought = draft.buy(Bin { kind: planned.kind, items, copies: due });
                wanted -= bought;
                due = if bought == 0 { 0 } else { due - bought };
            }
        }
    }

    /// Fills a bin to at least `part` of the value of `planned`, from a random choice of the
    /// members of its groups.
    fn fill(
        &mut self,
        draft: &Draft,
        planned: &Bin,
        part: f64,
        rng: &mut Rng,
    ) -> Option<Vec<(usize, u32)>> {
        let items = &draft.problem.items;
        let room = &self.problem.kinds[planned.kind].room;
        let weights = self.scarcity(planned);
        let mut offers = Vec::new();
        let mut planned_value = 0.0;
        for &(group, count) in &planned.items {
            let value = self.values.items[group] + RIDER_VALUE * self.costs.estimates[group];
            planned_value += value * f64::from(count);
            let rate = value / weigh(&self.problem.items[group].size, &weights).max(f64::EPSILON);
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
                    let most = draft.left[item].min(count);
                    let value = rate * weigh(&items[item].size, &weights).max(f64::EPSILON);
                    offers.push(Offer { item, value, most });
                    (offered, supply) = (offered + 1, supply + u64::from(most));
                }
            }
        }
        self.knapsack.fill(items, room, offers.into_iter(), part * planned_value, STEPS)
    }

    /// A weight for each dimension, by far the highest on those that `planned` uses up.
    fn scarcity(&self, planned: &Bin) -> Vec<f64> {
        let room = self.problem.kinds[planned.kind].room.iter().enumerate();
        room.map(|(dimension, &room)| {
            let size = |&(group, count): &(usize, u32)| {
                self.problem.items[group].size[dimension] * u64::from(count)
            };
            let used = ratio(planned.items.iter().map(size).sum(), room);
            used * used * used * used / real(room.max(1))
        })
        .collect()
    }
}
