//! Adds what is bought ahead of any pod: the nodes of static pools, and the room of buffers.

use std::sync::Arc;

use super::{crowded_out, for_pods, left_out, static_pools};
use crate::{Node, Phase, Placement, Plan, Snapshot, Unplaced};

pub(super) fn plan(snapshot: &Snapshot) -> Plan {
    let (mut launches, shortfalls) = static_pools::top_up(snapshot);
    if launches.is_empty() && snapshot.buffers.is_empty() {
        return Plan { shortfalls, ..for_pods(snapshot) };
    }
    let mut whole = snapshot.clone();
    whole.nodes.extend(launches.iter().zip(0_u32..).map(|(launch, number)| Node {
        phase: Phase::Starting,
        ..launch.node(&snapshot.pools[launch.pool], format!("(static {number})").into())
    }));
    let mut plan = with_buffers(whole);

    let first = snapshot.nodes.len();
    for fit in plan.fits.extract_if(.., |fit| fit.node >= first) {
        let launch = &mut launches[fit.node - first];
        let pods = fit.pods.iter().map(|it| (&snapshot.pending[it.group], it.count));
        let spare = fit.spare.iter().map(|it| (&snapshot.buffers[it.group], it.count));
        for (group, count) in pods.chain(spare) {
            launch.requests.add_times(&group.pod.shape.sizing_requests(), count);
        }
        // Its other places were chosen with no pod in mind.
        let location = &launch.offering.location;
        launch
            .alternatives
            .retain(|it| it.location == *location && launch.requests.fits_in(&it.allocatable));
        (launch.pods, launch.spare, launch.reservations) = (fit.pods, fit.spare, fit.reservations);
    }
    plan.lower_bound = plan.lower_bound + launches.iter().map(|it| it.offering.price).sum();
    plan.launches.splice(..0, launches);
    Plan { shortfalls, ..plan }
}

/// Plans the buffers' pods as pending ones, unless they would take the place of real ones.
fn with_buffers(mut snapshot: Snapshot) -> Plan {
    let (real, buffers) = (snapshot.pending.len(), std::mem::take(&mut snapshot.buffers));
    snapshot.pending.extend(buffers);
    let mut plan = for_pods(&snapshot);
    let renumbered = |pods: Placement| Placement { group: pods.group - real, ..pods };
    let launches = plan.launches.iter_mut().map(|it| (&mut it.pods, &mut it.spare));
    for (pods, spare) in
        launches.chain(plan.fits.iter_mut().map(|it| (&mut it.pods, &mut it.spare)))
    {
        spare.extend(pods.extract_if(.., |it| it.group >= real).map(renumbered));
    }
    let imaginary = plan.unplaced.extract_if(.., |it| it.pods.group >= real);
    plan.unbuffered = imaginary.map(|it| Unplaced { pods: renumbered(it.pods), ..it }).collect();

    let buffers = snapshot.pending.split_off(real);
    if let Some(first) = plan.unplaced.first().filter(|_| !buffers.is_empty() && crowded_out(&plan))
    {
        let without = for_pods(&snapshot);
        if left_out(&without) < left_out(&plan) {
            let unbuffered =
                buffers.iter().enumerate().filter(|(_, it)| it.count > 0).map(|(group, it)| {
                    Unplaced {
                        pods: Placement { group, count: it.count },
                        reason: Arc::clone(&first.reason),
                    }
                });
            return Plan { unbuffered: unbuffered.collect(), ..without };
        }
    }
    plan
}
