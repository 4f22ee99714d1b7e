//! Works out, for each pool, the first thing that rules a pod out.

use std::collections::BTreeSet;

use scheduling_requirements::{Requirement, Requirements, SmolStr, keys};

use super::attempts::{attempts, reach};
use super::layout::Layout;
use super::limits::Limits;
use super::market::Market;
use super::scene::Class;
use crate::{NODE_NAME_FIELD, PoolRejection, Rejection, TopologyRule};

pub(super) fn explain(layout: &Layout, limits: &Limits, class: usize) -> Rejection {
    let (scene, class) = (layout.scene, &layout.scene.classes[class]);
    let pools = scene.market.by_weight.iter().map(|&pool| {
        let why = match suitable(layout, pool, class) {
            Ok(candidates) => obstacle(layout, limits, class, candidates),
            Err(why) => why,
        };
        (scene.snapshot.pools[pool].name.clone(), why)
    });
    Rejection::Pools(pools.collect())
}

/// The candidates of a pool that suit the pod by itself.
fn suitable(layout: &Layout, index: usize, class: &Class) -> Result<Vec<usize>, PoolRejection> {
    let (scene, market, shape) = (layout.scene, &layout.scene.market, class.shape);
    let pool = &scene.snapshot.pools[index];
    if let Some(why) = &pool.unusable {
        return Err(PoolRejection::Unusable(why.clone()));
    }
    if pool.replicas.is_some() {
        return Err(PoolRejection::Static);
    }
    if pool.bars(class.id) {
        return Err(PoolRejection::Barred);
    }
    if let Some(taint) = shape.blocked_by(&pool.taints) {
        return Err(PoolRejection::Taint(taint.clone()));
    }
    let matching: BTreeSet<_> =
        shape.required.iter().flat_map(|term| market.matching(index, term)).collect();
    let Some(&first) = matching.first() else {
        let unmet = shape.required.first().and_then(|term| unmet_label(market, index, term));
        return Err(unmet.unwrap_or(PoolRejection::NoOffering));
    };

    let out_of_reach = |each: usize| class.volumes.out_of_reach(&market.candidates[each].labels);
    let mut left: Vec<_> =
        matching.into_iter().filter(|&each| out_of_reach(each).is_none()).collect();
    if left.is_empty() {
        let term = out_of_reach(first).and_then(<[_]>::first);
        return Err(PoolRejection::Volume(term.cloned().unwrap_or_default()));
    }
    for (dimension, &needed) in class.size.iter().enumerate() {
        let free = |each: &usize| market.candidates[*each].room[dimension];
        let most = left.iter().map(free).max().unwrap_or_default();
        if needed > most {
            let [(resource, needed), (_, most)] =
                [needed, most].map(|amount| scene.dimensions.describe(dimension, amount));
            return Err(PoolRejection::TooLarge { resource, needed, most });
        }
        left.retain(|each| needed <= free(each));
    }
    left.retain(|&each| market.candidates[each].offering.may_be_in_stock());
    if left.is_empty() {
        return Err(PoolRejection::SoldOut);
    }
    market
        .require_min_values(index, left.iter().copied(), &class.size)
        .map_err(PoolRejection::MinValues)?;
    Ok(left)
}

/// What keeps the pod off candidates that suit it: other pods, or else a limit.
fn obstacle(
    layout: &Layout,
    limits: &Limits,
    class: &Class,
    mut left: Vec<usize>,
) -> PoolRejection {
    let (scene, tally) = (layout.scene, &layout.tally);
    let refusal = |each: usize| limits.refusal(&scene.market.candidates[each]);
    let reach = reach(scene, class, &attempts(scene, class));
    let to_come: Vec<_> = reach
        .ones()
        .filter(|&each| refusal(each).is_none())
        .map(|each| layout.site_of(each))
        .collect();
    for rule in class.hard() {
        let first = layout.site_of(left[0]);
        left.retain(|&each| {
            let (site, rule) = (layout.site_of(each), std::slice::from_ref(rule));
            tally.headroom_at(rule, site, &to_come).min(tally.headroom_on(
                rule,
                site,
                &layout.fresh_counts(site),
            )) > 0
        });
        if left.is_empty() {
            return PoolRejection::Topology(scene.topology.explain(*rule, first));
        }
    }
    // A rule between pods fixes the node's zone, which may leave too few values.
    let too_few_values = || {
        let position = |each: usize| scene.topology.position(&class.axes, layout.site_of(each));
        let together = left.iter().copied().filter(|&each| position(each) == position(left[0]));
        let pool = scene.market.candidates[left[0]].pool;
        scene.market.require_min_values(pool, together, &class.size).err()
    };
    (left.iter().copied().find_map(refusal))
        .or_else(|| too_few_values().map(PoolRejection::MinValues))
        .unwrap_or(PoolRejection::Topology(TopologyRule::Combined))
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
