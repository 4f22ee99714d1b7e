//! Works out, for each pool, the first thing that rules a pod out.

use std::collections::BTreeSet;

use scheduling_requirements::{Requirement, Requirements, SmolStr, keys};

use super::class::Class;
use super::dimensions::Basis;
use super::limits::Limits;
use super::market::Market;
use crate::{NODE_NAME_FIELD, PodShape, PoolRejection, Rejection};

pub(super) fn explain(market: &Market, limits: &Limits, class: &Class) -> Rejection {
    let pools = market.tiers.iter().flatten().map(|&pool| {
        let name = market.snapshot.pools[pool].name.clone();
        (name, explain_pool(market, limits, pool, &class.shape))
    });
    Rejection::Pools(pools.collect())
}

fn explain_pool(market: &Market, limits: &Limits, index: usize, shape: &PodShape) -> PoolRejection {
    let pool = &market.snapshot.pools[index];
    if let Some(why) = &pool.unusable {
        return PoolRejection::Unusable(why.clone());
    }
    if let Some(taint) = shape.blocked_by(&pool.taints) {
        return PoolRejection::Taint(taint.clone());
    }
    let matching: BTreeSet<_> =
        shape.required.iter().flat_map(|term| market.matching(index, term)).collect();
    if matching.is_empty() {
        let term = shape.required.first();
        return term
            .and_then(|term| unmet_label(market, index, term))
            .unwrap_or(PoolRejection::NoOffering);
    }

    let mut left: Vec<_> = matching.into_iter().collect();
    for (resource, needed) in Basis::Sizing.requests(shape).iter() {
        let free = |index: &usize| market.candidates[*index].free.get(resource);
        let most = left.iter().map(free).max().unwrap_or_default();
        if needed > most {
            return PoolRejection::TooLarge { resource: resource.into(), needed, most };
        }
        left.retain(|index| needed <= free(index));
    }
    left.retain(|&index| market.candidates[index].offering.in_stock);
    if left.is_empty() {
        return PoolRejection::SoldOut;
    }
    if let Err(too_few) = market.check_min_values(index, &left) {
        return PoolRejection::MinValues(too_few);
    }
    let refusal = left.iter().find_map(|&index| limits.refusal(&market.candidates[index]));
    refusal.unwrap_or(PoolRejection::NoOffering)
}

fn unmet_label(market: &Market, pool: usize, term: &Requirements) -> Option<PoolRejection> {
    let mut left: Vec<_> =
        market.candidates[market.of_pool[pool].clone()].iter().map(|each| &each.labels).collect();
    if left.is_empty() {
        return None;
    }
    let (key, wanted) = term.iter().find(|(key, wanted)| {
        let allows = |labels: &&scheduling_requirements::Labels| {
            wanted.allows(labels.get(*key).map(SmolStr::as_str))
        };
        let is_met = left.iter().any(allows);
        if is_met {
            left.retain(allows);
        }
        !is_met
    })?;

    // A clash with the pool's own words says more than a list of values, and may carry a hint.
    let alone = Requirements::from_iter([(key, Requirement::clone(wanted))]);
    let well_known = &market.snapshot.vocabulary.well_known;
    let verdict = market.snapshot.pools[pool].requirements.admit(&alone, well_known);
    if let (Err(mismatch), false) = (verdict, [keys::HOSTNAME, NODE_NAME_FIELD].contains(&key)) {
        return Some(PoolRejection::Requirements(mismatch));
    }
    let offered: BTreeSet<_> = left.iter().filter_map(|labels| labels.get(key)).cloned().collect();
    let offered = offered.into_iter().collect();
    Some(PoolRejection::Label { key: key.into(), wanted: wanted.clone(), offered })
}
