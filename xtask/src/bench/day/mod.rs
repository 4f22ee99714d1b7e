//! Days in virtual time: the real planner, a model of kube-scheduler, and Hetzner's billing.

mod scheduler;
mod simulation;
#[cfg(test)]
mod tests;
mod world;

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use cloud_provider::Tariff;
use hcloud_provider::TARIFF;
use jiff::Timestamp;
use serde_json::json;

use self::simulation::Simulation;
use self::world::World;
use super::{header, snapshot, workload};
use crate::objects::deployment;

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;
const DAY: u32 = 24 * HOUR;
const SEEDS: [u64; 6] = [0, 1, 2, 3, 4, 5];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scenario {
    /// The workloads are deployed one by one over half an hour, and then stay.
    Steady,
    /// They follow a sine between 30 % and 100 % of their replicas, scaled every five minutes.
    Wave,
    /// Beside a small shop, 5 to 40 jobs come every 5 to 45 minutes, and each runs for 3 to 20.
    Bursts,
    /// The cx and cax types are sold out for the first eight hours.
    StockOut,
}

pub(super) fn run() -> Result<()> {
    header(&[
        "Day",
        "Bill-aware",
        "Invoice, EUR",
        "Least",
        "Most",
        "Evictions",
        "Of them after hour 12",
        "Mean wait, s",
        "Longest wait, s",
    ]);
    for scenario in [Scenario::Steady, Scenario::Wave, Scenario::Bursts, Scenario::StockOut] {
        for tariff in [Some(TARIFF), None] {
            let days = std::thread::scope(|scope| {
                let threads =
                    SEEDS.map(|seed| scope.spawn(move || simulate(scenario, tariff, seed, DAY)));
                let days =
                    threads.map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
                days.into_iter().collect::<Result<Vec<_>>>()
            })?;
            let mean =
                |of: &dyn Fn(&Simulation) -> f64| days.iter().map(of).sum::<f64>() / count(&days);
            let [least, most] = [f64::min, f64::max]
                .map(|pick| days.iter().map(|day| day.world.invoice()).reduce(pick).unwrap_or(0.0));
            ensure!(days.iter().all(|day| day.over_budget == 0), "a budget was exceeded");
            println!(
                "| {scenario:?} | {} | {:.2} | {least:.2} | {most:.2} | {:.0} | {:.0} | {:.1} | {} |",
                if tariff.is_some() { "Yes" } else { "No" },
                mean(&|day| day.world.invoice()),
                mean(&|day| count(&day.evictions)),
                mean(&|day| count(day.evictions.iter().filter(|at| **at >= DAY / 2))),
                mean(&|day| day.waits.iter().copied().map(f64::from).sum::<f64>()
                    / count(&day.waits)),
                days.iter().flat_map(|day| &day.waits).max().unwrap_or(&0),
            );
        }
    }
    Ok(())
}

fn count(items: impl IntoIterator) -> f64 {
    items.into_iter().fold(0.0, |sum, _| sum + 1.0)
}

/// In the middle of a month, where no new server can reach its cap.
fn empty_cluster(
    objects: &[serde_json::Value],
    tariff: Option<Tariff>,
    seed: u64,
) -> Result<Simulation> {
    let start: Timestamp = "2027-01-15T00:00:00Z".parse()?;
    Ok(Simulation::new(World::new(snapshot(objects)?, start), tariff, seed))
}

impl World {
    /// Gives each workload that is not of jobs this part of its replicas, and at least one.
    fn scale_all(&mut self, part: f64) {
        for workload in (0..self.is_job.len()).filter(|&it| !self.is_job[it]).collect::<Vec<_>>() {
            self.scale(workload, replicas(self.template.pending[workload].count, part) as usize);
        }
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a part of a count")]
pub(super) fn replicas(all: u32, part: f64) -> u32 {
    (f64::from(all) * part).round().max(1.0) as u32
}

fn simulate(scenario: Scenario, tariff: Option<Tariff>, seed: u64, end: u32) -> Result<Simulation> {
    let mut objects =
        workload(if scenario == Scenario::Bursts { "small-shop" } else { "microservices" })?;
    let jobs = [("job-small", 1000, 2048), ("job-large", 3000, 6144)];
    objects.extend(jobs.map(|(name, cpu, memory)| deployment(name, 1, cpu, memory, json!({}))));
    let (mut day, mut rng) =
        (empty_cluster(&objects, tariff, seed)?, fastrand::Rng::with_seed(seed));
    let (mut jobs, mut services): (Vec<_>, Vec<_>) =
        (0..day.world.is_job.len()).partition(|&it| day.world.is_job[it]);
    // Otherwise every paid hour would end with the day.
    day.world.now = rng.u32(0..HOUR);
    match scenario {
        Scenario::Steady => {
            rng.shuffle(&mut services);
            for &service in &services {
                day.world.scale(service, day.world.template.pending[service].count as usize);
                day.run_until(day.world.now + 30 * MINUTE / u32::try_from(services.len())?);
            }
        }
        Scenario::Wave => {
            let phase = rng.f64();
            while day.world.now < end {
                let turn = f64::from(day.world.now) / f64::from(DAY) + phase;
                day.world.scale_all(0.65 + 0.35 * (turn * TAU).sin());
                day.run_until(day.world.now + 5 * MINUTE);
            }
        }
        Scenario::Bursts => {
            day.world.scale_all(1.0);
            while day.world.now < end {
                day.run_until(end.min(day.world.now + rng.u32(5 * MINUTE..45 * MINUTE)));
                for _ in 0..rng.u32(5..=40) {
                    rng.shuffle(&mut jobs);
                    day.world.add_pod(jobs[0], Some(rng.u32(3 * MINUTE..20 * MINUTE)));
                }
            }
        }
        Scenario::StockOut => {
            day.world.offer(|name| !name.starts_with("cx") && !name.starts_with("cax"));
            day.world.scale_all(1.0);
            day.run_until(end / 3 + rng.u32(0..HOUR));
            day.world.offer(|_| true);
        }
    }
    day.run_until(end);
    Ok(day)
}
