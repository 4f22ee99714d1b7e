//! A plan for people.

use std::collections::BTreeMap;
use std::path::Path;

use cloud_provider::HourlyPrice;
use hcloud_api::recorded::{CURRENCY, DATE};
use planner::{Launch, Plan, Snapshot};
use scheduling_requirements::{Requirement, keys};

use crate::input::printable;

/// Hetzner stops charging for a server after this many hours of a month.
const BILLED_HOURS_A_MONTH: f64 = 624.0;

pub(super) fn render(snapshot: &Snapshot, plan: &Plan, catalog: Option<&Path>) -> String {
    let mut lines = if plan.launches.is_empty() {
        vec!["Nothing to buy.".to_owned()]
    } else {
        purchase(snapshot, plan, catalog)
    };
    if !plan.unplaced.is_empty() {
        lines.extend([String::new(), "Left pending:".to_owned()]);
        lines.extend(plan.unplaced.iter().map(|unplaced| {
            let (group, pods) = (
                &snapshot.pending[unplaced.pods.group],
                counted(unplaced.pods.count.into(), "pod"),
            );
            format!("  {}/{} ({pods}): {}", group.pod.namespace, group.name, unplaced.reason)
        }));
    }
    lines.iter().map(|line| printable(line).to_string() + "\n").collect()
}

fn purchase(snapshot: &Snapshot, plan: &Plan, catalog: Option<&Path>) -> Vec<String> {
    let mut alike: BTreeMap<_, Vec<&Launch>> = BTreeMap::new();
    for launch in &plan.launches {
        let key = [
            &snapshot.pools[launch.pool].name,
            &launch.offering.instance_type,
            &launch.offering.location,
        ];
        alike.entry(key).or_default().push(launch);
    }
    let width = alike.keys().map(|[pool, ..]| pool.len()).fold("POOL".len(), Ord::max);
    let row = |[pool, kind, location, servers, pods, cost]: [&str; 6]| {
        format!("{pool:width$}  {kind:6}  {location:8}  {servers:>7}  {pods:>6}  {cost:>9}")
    };
    let mut lines =
        vec![row(["POOL", "TYPE", "LOCATION", "SERVERS", "PODS", &format!("{CURRENCY}/HOUR")])];
    for ([pool, kind, location], launches) in &alike {
        let cost: HourlyPrice = launches.iter().map(|launch| launch.offering.price).sum();
        let (servers, pods) =
            (launches.len().to_string(), pods_on(launches.iter().copied()).to_string());
        lines.push(row([pool, kind, location, &servers, &pods, &cost.to_string()]));
    }

    let cost = plan.hourly_cost();
    lines.push(String::new());
    lines.push(format!(
        "{} for {}: {cost} {CURRENCY} an hour, about {:.2} a month.",
        counted(plan.launches.len() as u64, "server"),
        counted(pods_on(&plan.launches), "pod"),
        cost.as_f64() * BILLED_HOURS_A_MONTH,
    ));
    lines
        .push(format!("No plan for these pods could cost less than {} an hour.", plan.lower_bound));
    lines.push(match catalog {
        Some(file) => format!("Net prices from {}.", file.display()),
        None => format!("Net prices of {DATE}, with every current type in stock."),
    });
    lines.extend(cost_on_both_architectures(snapshot, plan).map(|cost| {
        format!("If the images run on both amd64 and arm64, allowing both in the pool makes it {cost} an hour.")
    }));
    lines
}

/// What the same pods would cost if the pools that name no architecture named both, if that is less.
fn cost_on_both_architectures(snapshot: &Snapshot, plan: &Plan) -> Option<HourlyPrice> {
    snapshot.pools.iter().find(|pool| pool.requirements.get(keys::ARCH).is_none())?;
    let mut widened = snapshot.clone();
    for pool in &mut widened.pools {
        pool.requirements.add(keys::ARCH, Requirement::one_of([keys::AMD64, keys::ARM64]));
    }
    let other = planner::provision(&widened);
    Some(other.hourly_cost()).filter(|cost| {
        *cost < plan.hourly_cost() && pods_on(&other.launches) >= pods_on(&plan.launches)
    })
}

fn pods_on<'a>(launches: impl IntoIterator<Item = &'a Launch>) -> u64 {
    launches.into_iter().flat_map(|launch| &launch.pods).map(|pods| u64::from(pods.count)).sum()
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
