//! The ways to read a pod's wishes, from all of them down to only its hard rules, and the
//! candidates that suit each.

use fixedbitset::FixedBitSet;
use scheduling_requirements::{Requirements, untolerated};

use super::dimensions::times_fitting;
use super::scene::{Class, Scene};
use super::topology::{Demand, Rule};
use crate::{PodShape, PreferencePolicy};

#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    term: &'a Requirements,
    wish: Option<&'a Requirements>,
    pub rules: &'a [Rule],
    /// Whether to stay out of pools with an untolerated `PreferNoSchedule` taint.
    avoids_soft_taints: bool,
}

/// The attempts for `class`, the most demanding first.
///
/// Wishes go in Karpenter's order: pod affinity, pod anti-affinity, node affinity, spreads, and
/// last the avoidance of soft taints. Each required term is tried before another wish goes.
pub(super) fn attempts<'a>(scene: &Scene, class: &'a Class) -> Vec<Attempt<'a>> {
    let snapshot = scene.snapshot;
    let soft = &class.rules[class.hard_rules..];
    let spreads = soft.iter().filter(|rule| matches!(rule.demand, Demand::Even { .. })).count();
    let with_spreads = class.hard_rules + spreads;
    let respects_wishes = snapshot.policy.preferences == PreferencePolicy::Respect;
    let wishes = if respects_wishes { class.shape.preferred.as_slice() } else { &[] };

    let losing_terms =
        (with_spreads + 1..=class.rules.len()).rev().map(|rules| (rules, wishes.first()));
    let losing_wishes = wishes.iter().map(|wish| (with_spreads, Some(wish)));
    let losing_spreads = (class.hard_rules..=with_spreads).rev().map(|rules| (rules, None));
    let levels = losing_terms.chain(losing_wishes).chain(losing_spreads);

    let has_soft_taints =
        snapshot.pools.iter().flat_map(|pool| &pool.taints).any(|taint| !taint.is_hard());
    let mut attempts = Vec::new();
    for avoids_soft_taints in [true, false].into_iter().take(1 + usize::from(has_soft_taints)) {
        for (rules, wish) in levels.clone() {
            let rules = &class.rules[..rules];
            attempts.extend(class.shape.required.iter().map(|term| Attempt {
                term,
                wish,
                rules,
                avoids_soft_taints,
            }));
        }
    }
    attempts
}

/// Every set of requirements that an attempt for `shape` may have.
pub(super) fn node_terms(shape: &PodShape) -> impl Iterator<Item = Requirements> {
    let wished = shape
        .preferred
        .iter()
        .flat_map(|wish| shape.required.iter().map(|term| term.intersection(wish)));
    wished.chain(shape.required.iter().cloned())
}

impl Attempt<'_> {
    /// The candidates in stock whose labels, taints and size suit a pod of `class`.
    pub(super) fn candidates(&self, scene: &Scene, class: &Class) -> FixedBitSet {
        let (snapshot, market) = (scene.snapshot, &scene.market);
        let wished = self.wish.map(|wish| self.term.intersection(wish));
        let mut all = FixedBitSet::with_capacity(market.candidates.len());
        for (index, pool) in snapshot.pools.iter().enumerate() {
            let taints =
                pool.taints.iter().filter(|taint| taint.is_hard() || self.avoids_soft_taints);
            if untolerated(taints, &class.shape.tolerations).is_some() || pool.bars(class.id) {
                continue;
            }
            let mut suitable = market.matching(index, wished.as_ref().unwrap_or(self.term));
            suitable.retain(|&each| {
                let candidate = &market.candidates[each];
                candidate.offering.may_be_in_stock()
                    && times_fitting(&class.size, &candidate.room) > 0
                    && class.can_reach(&candidate.labels)
            });
            if market.require_min_values(index, suitable.iter().copied(), &class.size).is_ok() {
                all.extend(suitable);
            }
        }
        all
    }
}

/// The candidates that suit `class` under any of `attempts`.
pub(super) fn reach(scene: &Scene, class: &Class, attempts: &[Attempt]) -> FixedBitSet {
    // The last attempts ask least, but only a wish can name another architecture than the usual.
    let loosest = attempts
        .iter()
        .rev()
        .enumerate()
        .filter(|(index, each)| *index < class.shape.required.len() || each.wish.is_some());
    let mut reach = FixedBitSet::with_capacity(scene.market.candidates.len());
    for (_, attempt) in loosest {
        reach.union_with(&attempt.candidates(scene, class));
    }
    reach
}
