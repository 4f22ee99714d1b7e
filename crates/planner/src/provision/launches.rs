//! Writes the orders of a layout as launches.

use super::dimensions::{Basis, consume, times_fitting};
use super::layout::{Host, Layout};
use super::limits::Limits;
use super::market::Candidate;
use super::scene::Members;
use super::topology::Demand;
use crate::Launch;

/// `limits` is what the orders leave.
pub(super) fn of(layout: &Layout, mut limits: Limits, members: &mut [Members]) -> Vec<Launch> {
    // A node in a new zone would bring the minimum of a spread down to 0 and strand its pods.
    let scene = layout.scene;
    let placed = layout.hosts.iter().flat_map(|host| &host.pods);
    let rules = placed.flat_map(|&(class, _)| scene.classes[class].hard());
    let spreads = rules.filter(|rule| matches!(rule.demand, Demand::Even { .. }));
    let axes = scene.topology.wide_axes(spreads.map(|rule| rule.counter));
    let upsets_spread: Vec<_> = (0..scene.market.candidates.len())
        .map(|each| layout.tally.would_open(&axes, layout.site_of(each)))
        .collect();
    layout
        .orders()
        .map(|(candidate, host)| {
            launch(layout, candidate, host, &upsets_spread, &mut limits, members)
        })
        .collect()
}

fn launch(
    layout: &Layout,
    ordered: usize,
    host: &Host,
    upsets_spread: &[bool],
    limits: &mut Limits,
    members: &mut [Members],
) -> Launch {
    let (scene, load) = (layout.scene, layout.load(host));
    let (market, ordered) = (&scene.market, &scene.market.candidates[ordered]);
    let granted = limits.usage(ordered);
    let extra = |other: &Candidate| -> Vec<u64> {
        limits
            .usage(other)
            .iter()
            .zip(&granted)
            .map(|(usage, granted)| usage.saturating_sub(*granted))
            .collect()
    };
    let has_min_values = market.has_min_values(ordered.pool);
    let could_serve = |other: &Candidate| {
        other.pool == ordered.pool
            && (has_min_values || other.offering.price <= ordered.offering.price)
            && times_fitting(&load, &other.room) > 0
            && other.pool_labels == ordered.pool_labels
            && other.daemons == ordered.daemons
            && times_fitting(&extra(other), &limits.left) > 0
    };
    let mut options: Vec<_> = host
        .options
        .iter()
        .flat_map(|options| options.ones())
        .filter(|&each| has_min_values || !upsets_spread[each])
        .filter(|&each| could_serve(&market.candidates[each]))
        .collect();

    // A node that has lost pods to a rule may be larger than it need be.
    // Another place is left to a stock-out.
    let nearby = options
        .iter()
        .map(|&each| &market.candidates[each])
        .filter(|other| other.offering.location == ordered.offering.location);
    let chosen =
        nearby.fold(
            ordered,
            |best, other| if other.offering.price < best.offering.price { other } else { best },
        );
    if !has_min_values {
        let terms = |candidate: &Candidate| {
            (candidate.offering.instance_type.clone(), candidate.offering.price)
        };
        options.retain(|&each| terms(&market.candidates[each]) == terms(chosen));
    }
    // Whichever of them is launched, the limits must hold.
    let most_extra =
        options.iter().map(|&each| extra(&market.candidates[each])).chain([extra(chosen)]);
    let most_extra =
        most_extra.reduce(|most, next| most.into_iter().zip(next).map(|(a, b)| a.max(b)).collect());
    consume(&mut limits.left, &most_extra.unwrap_or_default(), 1);

    let mut launch = Launch {
        pool: chosen.pool,
        offering: chosen.offering.clone(),
        relaxes_min_values: has_min_values
            && market.check_min_values(chosen.pool, options.iter().copied(), &load).is_err(),
        alternatives: options
            .iter()
            .map(|&each| market.candidates[each].offering.clone())
            .collect(),
        labels: chosen.pool_labels.clone(),
        requests: chosen.daemons.clone(),
        pods: Vec::new(),
        spare: Vec::new(),
        reservations: layout.reservations(host),
    };
    launch.alternatives.retain(|other| !std::sync::Arc::ptr_eq(other, chosen.offering));
    for &(index, count) in &host.pods {
        let class = &scene.classes[index];
        launch.requests.add_times(&Basis::Sizing.requests(class.shape), count);
        launch.pods.extend(members[index].take(count));
    }
    launch
}
