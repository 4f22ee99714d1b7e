use super::*;

/// The fleet's price over that of a fresh plan for the same pods.
fn excess(day: &Simulation, part: f64) -> f64 {
    let mut fresh = day.world.template.clone();
    fresh.pending.iter_mut().for_each(|pods| pods.count = replicas(pods.count, part));
    day.world.hourly_cost() / planner::provision(&fresh).hourly_cost().as_f64()
}

#[test]
fn a_dear_fleet_settles_near_a_fresh_plan_and_again_after_a_scale_down() -> Result<()> {
    let name = std::env::var("W").unwrap_or("microservices".into());
    for seed in std::env::var("S").map_or(0, |n| n.parse().unwrap())
        ..std::env::var("N").map_or(1, |n| n.parse().unwrap())
    {
        let mut day = empty_cluster(&workload(&name)?, None, seed)?;
        let mut rng = fastrand::Rng::with_seed(seed);
        for pods in day.world.template.pending.iter_mut().filter(|_| seed > 0) {
            pods.count = replicas(pods.count, 0.7 + 0.6 * rng.f64());
        }
        day.world.offer(|name| name == "ccx53");
        day.world.scale_all(1.0);
        day.run_until(10 * MINUTE);
        let ev = day.evictions.len();
        day.waits.clear();
        day.world.offer(|_| true);
        day.run_until(HOUR);
        let e1 = day.evictions.len();
        eprint!(
            "seed {seed}: {ev} {:.3} ev {:.2} last {:?} | ",
            excess(&day, 1.0),
            e1 as f64 / day.world.template.pending.iter().map(|p| p.count).sum::<u32>() as f64,
            day.evictions.last()
        );
        day.world.scale_all(0.3);
        day.run_until(2 * HOUR);
        eprintln!(
            "{:.3} ev {} last {:?} waits>0 {}",
            excess(&day, 0.3),
            day.evictions.len() - e1,
            day.evictions.last().map(|it| it.saturating_sub(HOUR)),
            day.waits.iter().filter(|w| **w > 5).count()
        );
    }
    Ok(())
}
