//! Rounds the relaxation to whole bins, a few at a time, solving it again for what remains.

use super::Bin;
use super::amounts::whole;
use super::costs::Costs;
use super::draft::Draft;
use super::relaxation::{Relaxation, Values, relax};

/// The work allowed for the first relaxation, which decides the bulk of the packing.
const FIRST_BUDGET: usize = 18_000_000;

/// The work allowed for all later ones together. Each may use a third of what remains.
const LATER_BUDGET: usize = 14_000_000;

/// The part of the remaining bins to round up in one go. Less is slower and hardly better.
const ROUNDED_PART: f64 = 0.2;

/// Buys bins until no more are worth buying. Returns the values of the first relaxation.
pub(super) fn complete(draft: &mut Draft, costs: &Costs) -> Values {
    let guess = Values { items: costs.estimates.clone(), limits: vec![0.0; draft.limits.len()] };
    let Relaxation { mut mix, values, .. } =
        relax(draft, costs, Vec::new(), guess.clone(), FIRST_BUDGET);
    let mut budget = LATER_BUDGET;
    while !mix.is_empty() {
        round(draft, &mix);
        let known = mix.into_iter().map(|(bin, _)| bin).collect();
        let next = relax(draft, costs, known, guess.clone(), budget / 3);
        budget = budget.saturating_sub(next.work);
        mix = next.mix;
    }
    values
}

/// Buys the whole bins of `mix`, or if there are none, those that are nearest to whole.
fn round(draft: &mut Draft, mix: &[(Bin, f64)]) {
    let before = draft.bins.len();
    for (bin, level) in mix {
        draft.buy(Bin { copies: whole(level + 1e-6), ..bin.clone() });
    }
    if draft.bins.len() == before {
        let mut wanted = ROUNDED_PART * mix.iter().map(|(_, level)| level).sum::<f64>();
        for (bin, _) in mix {
            wanted -= f64::from(draft.buy(bin.clone()));
            if wanted < 1.0 {
                break;
            }
        }
    }
}
