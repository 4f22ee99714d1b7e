use super::*;
use crate::bench::generate::{Rules, deployments};

/// The fleet's price over that of a fresh plan for this part of the replicas.
fn excess(day: &Simulation, part: f64) -> f64 {
    let mut fresh = day.world.template.clone();
    fresh.pending.iter_mut().for_each(|pods| pods.count = replicas(pods.count, part));
    day.world.hourly_cost() / planner::provision(&fresh).hourly_cost().as_f64()
}

#[test]
fn a_dear_fleet_becomes_as_cheap_as_a_fresh_plan_with_about_one_eviction_a_pod() -> Result<()> {
    let mut day = empty_cluster(&workload("microservices")?, None, 0)?;
    day.world.offer(|name| name == "ccx53");
    day.world.scale_all(1.0);
    day.run_until(2 * MINUTE);
    assert!(excess(&day, 1.0) < 1.01 && day.world.hourly_cost() > 7.0);
    day.waits.clear();
    day.world.offer(|_| true);
    day.run_until(30 * MINUTE);
    assert!(excess(&day, 1.0) <= 1.1 && day.evictions.len() <= 600, "{}", day.evictions.len());
    day.world.scale_all(0.3);
    day.run_until(50 * MINUTE);
    assert!(excess(&day, 0.3) <= 1.1, "{}", excess(&day, 0.3));
    assert_eq!(day.over_budget, 0);
    assert!(day.waits.iter().all(|seconds| *seconds <= 5), "an evicted pod had no room");
    Ok(())
}

#[test]
fn any_fleet_comes_to_rest_no_dearer_than_it_was() -> Result<()> {
    // Each of these has a plan that a careless step would spoil, and then try again for ever.
    for seed in [1, 9, 26, 28, 31, 50] {
        let mut objects = workload("small-shop")?;
        objects.retain(|object| object["kind"] != "Deployment" && object["kind"] != "StatefulSet");
        objects.extend(deployments(30 + seed % 3 * 15, 4 + seed % 25, Rules::Mixed));
        let mut day = empty_cluster(&objects, (seed % 2 == 0).then_some(TARIFF), seed.into())?;
        for workload in 0..day.world.is_job.len() {
            day.world.scale(workload, day.world.template.pending[workload].count as usize);
            day.run_until(day.world.now + 2);
        }
        day.world.scale_all(0.5);
        day.run_until(70);
        let before = day.world.hourly_cost();
        day.run_until(5 * HOUR);
        let pods: usize = day.world.servers.iter().map(|it| it.pods.len()).sum();
        assert!(day.evictions.len() <= 2 * pods, "seed {seed}: {}", day.evictions.len());
        assert!(day.evictions.last().is_none_or(|at| *at < 3 * HOUR), "seed {seed}");
        assert!(day.world.hourly_cost() <= before && day.world.pending.is_empty(), "seed {seed}");
        let is_clean =
            |it: &world::Server| it.closed_for.is_none() && !it.is_avoided && !it.pods.is_empty();
        assert!(day.world.servers.iter().all(is_clean) && day.over_budget == 0, "seed {seed}");
    }
    Ok(())
}

#[test]
fn minding_the_bill_lowers_it_for_bursts_of_jobs() -> Result<()> {
    let invoice =
        |tariff| simulate(Scenario::Bursts, tariff, 0, 4 * HOUR).map(|it| it.world.invoice());
    let (aware, unaware) = (invoice(Some(TARIFF))?, invoice(None)?);
    assert!(aware < unaware, "{aware} against {unaware}");
    Ok(())
}
