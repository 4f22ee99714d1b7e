//! The time of one consolidation decision in a large cluster, through the planner's library.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cloud_provider::{Price, Stock};
use jiff::Timestamp;
use planner::{CostReview, DisruptionPolicy, Disruptor, Mobility, Resident, Role, Snapshot};

use super::generate::{Rules, deployments};
use super::{header, snapshot, workload};

const SHAPES: u32 = 2000;
const RUNS: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Fleet {
    /// As it was planned.
    Tight,
    /// Bought for twice the pods.
    HalfEmpty,
    /// Bought when the cx and cax types were sold out.
    Dear,
}

pub(super) fn run() -> Result<()> {
    ensure!(
        !cfg!(debug_assertions),
        "this times the planner in this process: run `cargo run --release -p xtask -- bench decision`"
    );
    header(&[
        "Fleet",
        "Rules",
        "Nodes",
        "Pods",
        "Nodes that start to go",
        "ms",
        "Gap",
        "Cost review, ms",
    ]);
    for (pods, fleets) in
        [(20_000, &[Fleet::Tight, Fleet::HalfEmpty, Fleet::Dear][..]), (200_000, &[Fleet::Dear])]
    {
        for (&fleet, (rules, name)) in fleets
            .iter()
            .flat_map(|it| [(it, (Rules::None, "None")), (it, (Rules::Mixed, "Mixed"))])
        {
            let snapshot = cluster(fleet, pods, rules)?;
            let runs = (0..RUNS).map(|_| {
                let mut disruptor =
                    Disruptor::new(DisruptionPolicy::default(), Timestamp::UNIX_EPOCH);
                let started = Instant::now();
                let decision =
                    disruptor.advance(&snapshot, Timestamp::UNIX_EPOCH + Duration::from_hours(1));
                (started.elapsed().as_millis(), decision.has_searched, decision.close.len())
            });
            let (millis, has_searched, closed) = runs.min().unwrap_or_default();
            ensure!(has_searched, "there was no search");
            let pods: usize = snapshot.nodes.iter().map(|node| node.residents.len()).sum();
            let started = Instant::now();
            let (gap, review) = (
                CostReview::new(&snapshot).gap().unwrap_or_default(),
                started.elapsed().as_millis(),
            );
            println!(
                "| {fleet:?} | {name} | {} | {pods} | {closed} | {millis} | {gap:.3} | {review} |",
                snapshot.nodes.len()
            );
        }
    }
    Ok(())
}

fn cluster(fleet: Fleet, pods: u32, rules: Rules) -> Result<Snapshot> {
    let kept = if matches!(fleet, Fleet::HalfEmpty) { 2 } else { 1 };
    let mut objects = workload("small-shop")?;
    objects.retain(|object| object["kind"] == "NodePool" || object["kind"] == "HCloudNodeClass");
    objects.extend(deployments(pods * kept, SHAPES, rules));
    let mut now = snapshot(&objects)?;
    let mut before = now.clone();
    for offering in before.pools.iter_mut().flat_map(|pool| &mut pool.offerings) {
        let is_cheap =
            ["cx", "cax"].iter().any(|family| offering.instance_type.starts_with(family));
        if is_cheap && matches!(fleet, Fleet::Dear) {
            Arc::make_mut(offering).stock = Stock::SoldOut;
        }
    }
    let mut rng = fastrand::Rng::with_seed(0);
    for (number, launch) in planner::provision(&before).launches.iter().enumerate() {
        let mut node = launch.node(&now.pools[launch.pool], format!("node-{number}").into());
        node.price = Some(Price::Known(launch.offering.price));
        let groups =
            launch.pods.iter().flat_map(|pods| (0..pods.count).map(|_| &now.pending[pods.group]));
        let residents = groups.filter(|_| rng.u32(0..kept) == 0).map(|group| Resident {
            pod: group.pod.clone(),
            role: Role::Workload,
            is_terminating: false,
            mobility: Some(Arc::new(Mobility { is_ready: true, ..Mobility::default() })),
        });
        node.residents = residents.collect();
        now.nodes.push(node);
    }
    now.pending.clear();
    Ok(now)
}
