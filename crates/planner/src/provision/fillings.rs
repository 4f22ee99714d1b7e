//! Has the lots of one tier packed.

use std::iter::repeat_n;

use super::deal::Lot;
use super::dimensions::{accumulate, consume, times_fitting};
use super::limits::Limits;
use super::scatter::{Filling, scatter};
use super::scene::Scene;
use super::topology::{Demand, Rule};
use crate::packing::{self, BinKind, Item, Problem};

/// Any constant does: it only has to be the same on every run.
const SEED: u64 = 0;

/// The nodes to buy within `limits`. Their items are positions in `lots`.
pub(super) fn of(scene: &Scene, limits: &Limits, lots: &[&Lot]) -> Vec<Filling> {
    let mut problem = problem(scene, limits, lots.iter().map(|lot| item(scene, lot)).collect());
    let has_fallback = |lot: &&Lot| {
        let mut others = lot.options.ones().map(|each| &scene.market.candidates[each]);
        others.any(|other| other.tier > lot.tier && limits.refusal(other).is_none())
    };
    let has_fallback: Vec<_> = lots.iter().map(has_fallback).collect();
    let mut fillings = None;
    if has_fallback.contains(&true) {
        problem.limits = limits.without_those_of_pools();
        fillings = within_limits(scene, limits, pack(&problem), &has_fallback);
        problem.limits.clone_from(&limits.left);
    }
    let mut fillings = fillings.unwrap_or_else(|| pack(&problem));

    let is_spread = |lot: &&Lot| {
        lot.parts.iter().any(|part| scene.classes[part.class].shape.zonal_skew().is_some())
    };
    scatter(&problem, &mut fillings, &lots.iter().map(is_spread).collect::<Vec<_>>());
    fillings
}

fn pack(problem: &Problem) -> Vec<Filling> {
    let bins = packing::pack(problem, SEED).bins.into_iter();
    bins.flat_map(|bin| repeat_n(Filling { kind: bin.kind, items: bin.items }, bin.copies as usize))
        .collect()
}

/// As many of the `cheapest` nodes as the pools' limits allow, unless that leaves out a pod which
/// has no lighter pool to go to. The packer would rather pay ten times over to squeeze in one more.
fn within_limits(
    scene: &Scene,
    limits: &Limits,
    cheapest: Vec<Filling>,
    has_fallback: &[bool],
) -> Option<Vec<Filling>> {
    let is_needed = |filling: &Filling| filling.items.iter().any(|&(item, _)| !has_fallback[item]);
    // Each location in turn, so that spreads stay even.
    let mut turns = std::collections::HashMap::new();
    let mut queue: Vec<_> = (cheapest.into_iter())
        .map(|filling| {
            let turn = turns
                .entry(&scene.market.candidates[filling.kind].offering.location)
                .or_insert(0_usize);
            *turn += 1;
            ((!is_needed(&filling), *turn), filling)
        })
        .collect();
    queue.sort_by_key(|(order, _)| *order);

    let (mut left, mut kept) = (limits.left.clone(), Vec::new());
    for ((is_optional, _), filling) in queue {
        let usage = limits.usage(&scene.market.candidates[filling.kind]);
        if times_fitting(&usage, &left) > 0 {
            consume(&mut left, &usage, 1);
            kept.push(filling);
        } else if !is_optional {
            return None;
        }
    }
    Some(kept).filter(|kept| !kept.is_empty())
}

pub(super) fn problem(scene: &Scene, limits: &Limits, items: Vec<Item>) -> Problem {
    let kinds = scene.market.candidates.iter().map(|candidate| BinKind {
        price: candidate.offering.price.nanos(),
        room: candidate.room.clone(),
        usage: limits.usage(candidate),
    });
    Problem { items, kinds: kinds.collect(), limits: limits.left.clone() }
}

/// What `rules` allow on one node, in the packer's terms.
pub(super) fn bounds(scene: &Scene, rules: &[Rule]) -> Vec<(usize, u32)> {
    let topology = &scene.topology;
    let own = rules
        .iter()
        .filter(|rule| topology.is_per_host(rule.counter) && !topology.is_inverse(rule.counter));
    let bound = |rule: &Rule| match rule.demand {
        Demand::Even { max_skew, .. } => Some((rule.counter, max_skew)),
        Demand::None => Some((rule.counter, rule.counts_self.into())),
        Demand::Some => None,
    };
    own.filter_map(bound).collect()
}

fn item(scene: &Scene, lot: &Lot) -> Item {
    let classes = || lot.parts.iter().map(|part| (&scene.classes[part.class], part.count));
    let mut size = vec![0; classes().map(|(class, _)| class.size.len()).max().unwrap_or(0)];
    for (class, count) in classes() {
        accumulate(&mut size, &class.size, count);
    }
    let mut tags: Vec<_> = classes().flat_map(|(class, _)| class.feeds.iter().copied()).collect();
    tags.sort_unstable();
    tags.dedup();
    // The packer counts a bundle once, however many of its pods carry the tag.
    let per_bundle = |(tag, most): (usize, u32)| {
        let carriers: u32 =
            classes().filter(|(class, _)| class.feeds.contains(&tag)).map(|(_, count)| count).sum();
        (tag, most.checked_div(carriers).map_or(most, |bundles| bundles.max(1)))
    };
    let bounds =
        lot.parts.iter().flat_map(|part| bounds(scene, part.rules)).map(per_bundle).collect();
    Item { size, count: lot.count, kinds: lot.kinds.clone(), tags, bounds }
}
