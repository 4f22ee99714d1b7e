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
use super::relaxation::{Values, relax};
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

/// The most that it may choose from in all, which bounds the depth of its search. It is ample for
/// bins of several hundred pods.
const MOST_OFFERS: usize = 2_000;

/// The part of its planned value that a bin must reach. Otherwise its items wait for a new plan.
const AS_PLANNED: f64 = 0.995;

/// The part of its estimate that is added to a group's value. A group that rides in spare room has
/// no value, but must still be taken along.
const RIDER_VALUE: f64 = 0.05;

/// Buys bins until few enough items are open for the dive. False if it found nothing worth buying
/// before that.
pub(super) fn thin_out(draft: &mut Draft, costs: &Costs, rng: &mut Rng) -> bool {
    loop {
        let open = draft.open_items();
        if open.len() <= MOST_ITEMS {
            return true;
        }
        let before = draft.bins.len();
        let groups = groups::split(draft, costs, open, GROUPS);
        buy_part(draft, costs, groups, rng);
        if draft.bins.len() == before {
            return false;
        }
    }
}

/// One round.
fn buy_part(draft: &mut Draft, costs: &Costs, groups: Vec<Group>, rng: &mut Rng) {
    let problem = Problem {
        items: groups.iter().map(|group| group.stand_in(draft)).collect(),
        kinds: draft.problem.kinds.clone(),
        limits: draft.limits.clone(),
    };
    let costs = Costs::new(&problem, costs.goal);
    let plan = relax(&Draft::new(&problem), &costs, Vec::new(), BUDGET);
    let knapsack = Knapsack::default();
    let mut filler = Filler { problem: &problem, costs, values: plan.values, groups, knapsack };
    // The most used fillings come first, as they are the likeliest to be in a whole solution.
    let mut wanted =
        whole(BOUGHT_PART * plan.mix.iter().map(|(_, level)| level).sum::<f64>()).max(1);
    let before = draft.bins.len();
    for (planned, level) in &plan.mix {
        let mut due = whole((BOUGHT_PART * level).ceil()).min(wanted);
        while due > 0 {
            // The first bin of a round is bought in any case, so that the rounds come to an end.
            let picky = draft.bins.len() > before;
            let Some(items) = filler.fill(draft, planned, picky, rng) else { break };
            let bought = draft.buy(Bin { kind: planned.kind, items, copies: due });
            wanted -= bought;
            due = if bought == 0 { 0 } else { due - bought };
        }
    }
}

/// Turns fillings of groups into fillings of their members.
struct Filler<'a> {
    /// The problem whose items stand for the groups, with its costs and values.
    problem: &'a Problem,
    costs: Costs,
    values: Values,
    groups: Vec<Group>,
    knapsack: Knapsack,
}

impl Filler<'_> {
    /// Fills a bin from a random choice of the members of the groups in `planned`.
    fn fill(
        &mut self,
        draft: &Draft,
        planned: &Bin,
        picky: bool,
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
            while drawn < members.len()
                && offers.len() < MOST_OFFERS
                && (offered < CHOICE || supply < 2 * u64::from(count))
            {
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
        let floor = if picky { planned_value * AS_PLANNED } else { 0.0 };
        self.knapsack.fill(items, room, offers.into_iter(), floor, STEPS)
    }

    /// A weight for each dimension, by far the highest on those that `planned` uses up.
    fn scarcity(&self, planned: &Bin) -> Vec<f64> {
        let room = self.problem.kinds[planned.kind].room.iter().enumerate();
        room.map(|(dimension, &room)| {
            let size = |&(group, count): &(usize, u32)| {
                self.problem.items[group].size[dimension] * u64::from(count)
            };
            ratio(planned.items.iter().map(size).sum(), room).powi(4) / real(room.max(1))
        })
        .collect()
    }
}
