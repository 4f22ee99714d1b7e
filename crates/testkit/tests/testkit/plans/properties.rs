//! What holds for the plan of any cluster.

use kube::ResourceExt;

use super::case::Case;
use super::seeds;
use super::shrink::{Failure, assert_holds};
use super::world::{Planned, World};

fn random(seed: u64) -> Case {
    Case::random(seed, 0)
}

#[test]
fn every_plan_passes_the_checker() {
    assert_holds(seeds(600), random, |case| {
        let world = World::new(case);
        let planned = world.plan();
        let Planned { plan, proposal } = &planned;
        let fail = |kind, details: String| (kind, details + &planned.describe());
        world.check(proposal).map_err(|violations| fail("invalid", violations))?;

        let nodes = case.hosts.len() + plan.launches.len();
        if !plan.launches.is_empty() && case.node_limit.is_some_and(|most| nodes > most as usize) {
            return Err(fail("too many nodes", String::new()));
        }
        if plan.launches.iter().any(|it| !it.offering.may_be_in_stock() || it.pods.is_empty()) {
            return Err(fail("a launch is sold out or has no pods", String::new()));
        }
        for (index, launch) in plan.launches.iter().enumerate() {
            for offering in &launch.alternatives {
                let mut other = proposal.clone();
                let name = other.new_nodes[index].name_any();
                other.new_nodes[index] = world.launched(&name, launch, offering);
                world.check(&other).map_err(|violations| {
                    let details = format!("{name} in {}: {violations}", offering.location);
                    fail("invalid with an alternative", details)
                })?;
            }
        }
        Ok(())
    });
}

#[test]
fn nothing_more_is_launched_once_the_pods_are_bound() {
    assert_holds(seeds(600), random, |case| launches_once(case, World::settled));
}

#[test]
fn nothing_more_is_launched_while_the_nodes_start() {
    assert_holds(seeds(600), random, |case| launches_once(case, World::ordered));
}

fn launches_once<'a>(
    case: &'a Case,
    apply: impl Fn(&World<'a>, &Planned) -> World<'a>,
) -> Result<(), Failure> {
    let world = World::new(case);
    let first = world.plan();
    let later = apply(&world, &first);
    let second = later.plan();
    let both = || format!("{}\nand then{}", first.describe(), second.describe());
    if !second.plan.launches.is_empty() {
        return Err(("launches again", both()));
    }
    later.check(&second.proposal).map(drop).map_err(|it| ("invalid", it + &both()))
}
