//! Cuts the next step, which fits the budgets, out of a larger change to the fleet.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use cloud_provider::Quota;

use super::trial::{Ground, Trial, price_of};
use crate::provision::have_place_for;
use crate::{Launch, Phase, Plan, Replacement};

/// Nodes to retire, and where their pods go.
pub(super) struct Target {
    pub retired: Vec<usize>,
    pub plan: Plan,
}

/// Nodes that go together, and what is bought for them.
pub(super) struct Step {
    pub nodes: Vec<usize>,
    pub replacements: Vec<Replacement>,
    /// The plan behind it.
    pub trial: Option<Trial>,
    /// The launches of its target that later steps can go on with.
    pub unbought: Vec<Launch>,
}

impl Target {
    /// The step that empties `nodes`. The other retired nodes get none of their pods, which would
    /// then move twice.
    ///
    /// Following the plan pod by pod keeps it tight, but may need most of its launches at once. If
    /// that costs more than `funds`, the pods fill as few of them as they can, provided that this
    /// makes the whole no dearer by more than `leeway`.
    pub(super) fn step(
        &self,
        ground: &Ground,
        nodes: &[usize],
        funds: f64,
        leeway: f64,
    ) -> Option<Step> {
        let exact = self.cut(ground, nodes, true);
        let price = exact.as_ref().map_or(f64::INFINITY, Step::price);
        if price <= funds || (exact.is_some() && nodes.len() == self.retired.len()) {
            return exact;
        }
        let lean = self.cut(ground, nodes, false).filter(|lean| lean.price() < price);
        lean.filter(|lean| leeway.is_infinite() || self.loss(ground, lean) <= leeway).or(exact)
    }

    /// How much more the whole costs if it begins with `step`.
    fn loss(&self, ground: &Ground, step: &Step) -> f64 {
        let mut ground = ground.clone();
        ground.vacate(&self.retired, Phase::Abandoned);
        for fit in step.trial.iter().flat_map(|trial| &trial.plan.fits) {
            ground.snapshot.nodes[fit.node].reservations.clone_from(&fit.reservations);
        }
        let bought: Vec<_> = step.replacements.iter().map(|it| it.launch.clone()).collect();
        let (Trial { plan, .. }, unused) = ground.plan_with(&bought);
        let total = price_of(plan.launches.iter().chain(&unused));
        if plan.unplaced.is_empty() { total - price_of(&self.plan.launches) } else { f64::INFINITY }
    }

    fn cut(&self, ground: &Ground, nodes: &[usize], is_exact: bool) -> Option<Step> {
        let (mut ground, mut launches) = (ground.clone(), self.plan.launches.clone());
        ground.close(self.retired.iter().copied());
        ground.vacate(nodes, Phase::Draining);
        launches.sort_by_key(|launch| Reverse(launch.offering.price));
        if is_exact {
            ground.reserve_only(&self.plan.fits);
        } else {
            for launch in &mut launches {
                // Other places were chosen to suit other pods.
                launch.alternatives.retain(|other| other.location == launch.offering.location);
                launch.reservations.clear();
            }
        }
        ground.snapshot.quotas.push(Quota::on_cluster(0));
        let (trial, unbought) = ground.plan_with(&launches);
        ground.snapshot.quotas.pop();

        let pools = &ground.snapshot.pools;
        let needed: Vec<_> =
            trial.plan.launches.iter().map(|it| it.node(&pools[it.pool], "".into())).collect();
        if !trial.plan.unplaced.is_empty() || !have_place_for(&ground.snapshot, &needed) {
            return None;
        }
        Some(Step {
            unbought: if is_exact { unbought } else { Vec::new() },
            ..Step::of(nodes, trial)
        })
    }
}

impl Step {
    /// For nodes that have no pods.
    pub(super) fn removing(nodes: Vec<usize>) -> Self {
        Self { nodes, replacements: Vec::new(), trial: None, unbought: Vec::new() }
    }

    /// The step that empties `nodes` with what is cheapest for them alone.
    pub(super) fn alone(
        ground: &Ground,
        nodes: &[usize],
        later: &[usize],
    ) -> Result<Self, Box<Trial>> {
        let mut ground = ground.clone();
        ground.close(later.iter().copied());
        let trial = ground.without(nodes, Phase::Draining);
        if trial.plan.unplaced.is_empty() { Ok(Self::of(nodes, trial)) } else { Err(trial.into()) }
    }

    fn of(nodes: &[usize], trial: Trial) -> Self {
        let replacements = replacements(nodes, &trial, trial.plan.launches.iter().cloned());
        Self { replacements, trial: Some(trial), ..Self::removing(nodes.to_vec()) }
    }

    pub(super) fn price(&self) -> f64 {
        price_of(self.replacements.iter().map(|it| &it.launch))
    }

    /// Its parts that share no replacement, so that one can fail without the others.
    pub(super) fn split(self) -> Vec<Self> {
        let alone = |node| Self::removing(vec![node]);
        let mut parts: Vec<_> = self.nodes.into_iter().map(alone).collect();
        for replacement in self.replacements {
            let is_joined =
                |part: &mut Self| part.nodes.iter().any(|it| replacement.replaces.contains(it));
            let mut joined = Self::removing(Vec::new());
            for part in parts.extract_if(.., is_joined) {
                joined.nodes.extend(part.nodes);
                joined.replacements.extend(part.replacements);
            }
            joined.replacements.push(replacement);
            parts.push(joined);
        }
        parts
    }
}

/// The `launches` of `trial`, each with those of `nodes` that it takes pods from.
pub(super) fn replacements(
    nodes: &[usize],
    trial: &Trial,
    launches: impl Iterator<Item = Launch>,
) -> Vec<Replacement> {
    let replacement = |mut launch: Launch| {
        let origins = trial.origins(&launch.pods).map(|(node, _)| node);
        let own: BTreeSet<_> = origins.filter(|node| nodes.contains(node)).collect();
        launch.pods.clear();
        // It may be for other pods, whose room those of `nodes` have taken.
        let replaces = if own.is_empty() { nodes.to_vec() } else { own.into_iter().collect() };
        Replacement { launch, replaces }
    };
    launches.map(replacement).collect()
}
