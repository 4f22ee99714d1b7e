//! Gathers pending pods into batches, plans for each batch, and creates the claims.

mod bars;
mod batch;
pub(crate) mod claim;
mod detours;
mod quota;
mod scouting;

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use operator_runtime::control::{Event, OrGone};
use planner::{
    Fit, Launch, Phase, Placement, Plan, PodShape, PoolRejection, Rejection, Reservation,
};
use scheduling_requirements::keys;
use serde_json::json;
use tokio::time::Instant;

use self::bars::Bars;
pub(crate) use self::detours::Detours;
use self::scouting::Search;
use crate::context::{Context, Result};
use crate::view::{self, RESERVATIONS, View};
use crate::{extras, steering, telemetry};

const CONCURRENT_WRITES: usize = 16;
const FAILURE_REPEAT: Duration = Duration::from_mins(5);

/// Claims that are refused together are planned again together: the first of these is the pause
/// that ends such a group, and the second the longest wait for it.
const HURRIED_BATCH: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// What one pass leaves to the next.
struct Memory {
    bars: Bars,
    search: Search,
    awaits_scout: bool,
}

pub(crate) async fn run(context: &Context) {
    let settings = &context.settings;
    let mut memory = Memory {
        bars: Bars::new(settings.bar),
        search: Search::new(settings.stock_search),
        awaits_scout: false,
    };
    loop {
        let longest = if memory.awaits_scout {
            settings.replan.min(scouting::PATIENCE)
        } else {
            settings.replan
        };
        let batch = async {
            _ = tokio::time::timeout(longest, context.batch.notified()).await;
            batch::wait_until_closed(&context.batch, settings.batch_idle, settings.batch_max).await;
        };
        tokio::select! {
            () = batch => {}
            () = context.hurry.notified() => {
                batch::wait_until_closed(&context.hurry, HURRIED_BATCH[0], HURRIED_BATCH[1]).await;
            }
        }
        let step = async {
            steering::until_settled(context).await;
            pass(context, &mut memory).await
        };
        if let Err(error) = context.supervision.step("provisioning", step).await {
            tracing::error!(%error, "cannot provision; will try again");
        }
    }
}

async fn pass(context: &Context, memory: &mut Memory) -> Result<()> {
    let Memory { bars, search, awaits_scout } = memory;
    let started = Instant::now();
    let mut view = View::take(context).await;
    bars.apply(context, &mut view);
    let plan = view::decide(&view.snapshot, planner::provision).await;
    let plan = detours::improve(context, &mut view, plan).await;
    let mut plan = quota::improve(context, &mut view, plan).await;
    let took = started.elapsed();
    telemetry::planned(context, &view, &plan, took);
    if bars.learn(context, &view, &plan) {
        context.batch.notify_one();
        return Ok(());
    }

    extras::status::write(context, &view.snapshot, &plan).await;
    *awaits_scout = search.narrow(&view, &mut plan).await;
    if !plan.launches.is_empty() {
        let _buying = context.buying.lock().await;
        if !knows_every_claim(context, &view).await? {
            context.hurry.notify_one();
            return Ok(());
        }
        tracing::info!(
            pods = view.pending.len(),
            nodes = plan.launches.len(),
            unplaced = plan.unplaced.len(),
            hourly_cost = %plan.hourly_cost(),
            lower_bound = %plan.lower_bound,
            milliseconds = took.as_secs_f64() * 1000.0,
            "planned new nodes",
        );
        let creates = stream::iter(&plan.launches);
        creates
            .for_each_concurrent(CONCURRENT_WRITES, |launch| create(context, &view, launch))
            .await;
        search.sent(&plan.launches);
    }
    report(context, &view, &plan);
    reserve_spare_room(context, &view, &plan).await;
    cancel_unwanted(context, &view, &plan).await
}

/// Records the pods that have been given room on a node which was bought for others.
async fn reserve_spare_room(context: &Context, view: &View, plan: &Plan) {
    let record = async |fit: &Fit| {
        let node = &view.snapshot.nodes[fit.node];
        let is_recorded = |new: &Reservation| {
            node.reservations.iter().any(|old| old.shape == new.shape && old.count >= new.count)
        };
        // A replacement's room is for the pods of its move, whatever a buffer makes of it meanwhile.
        let is_borrowed = fit.pods.is_empty() && !node.replaces.is_empty();
        let is_due =
            node.phase.is_coming() && !is_borrowed && !fit.reservations.iter().all(is_recorded);
        let Some(claim) = view.members[fit.node].claim.as_ref().filter(|_| is_due) else { return };
        let changes = json!({"metadata": {"annotations": {RESERVATIONS: claim::annotation(&fit.reservations)}}});
        let (api, params) = (context.api::<NodeClaim>(), PatchParams::default());
        if let Err(error) =
            api.patch(&claim.name_any(), &params, &Patch::Merge(changes)).await.or_gone()
        {
            tracing::warn!(nodeclaim = claim.name_any(), %error, "cannot record the pods that a node is for");
        }
    };
    stream::iter(&plan.fits).for_each_concurrent(CONCURRENT_WRITES, record).await;
}

/// A launch that is being retried would buy its server whenever it succeeds, pods or no pods.
async fn cancel_unwanted(context: &Context, view: &View, plan: &Plan) -> Result<()> {
    for (position, node) in view.snapshot.nodes.iter().enumerate() {
        let pool = view.snapshot.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
        let is_wanted = || {
            pool.is_some_and(|it| it.replicas.is_some())
                || plan.fits.iter().any(|fit| fit.node == position)
        };
        if node.phase == Phase::Stalled
            && let Some(claim) = view.unlaunched_claim(position)
            && (pool.is_some_and(|it| it.is_paused) || !is_wanted())
        {
            context.delete_claim(claim, "unneeded").await?;
        }
    }
    Ok(())
}

/// A claim that the watch has not delivered yet would be bought a second time. This also covers a
/// create whose answer was lost, by this process or the one before it.
pub(crate) async fn knows_every_claim(context: &Context, view: &View) -> Result<bool> {
    let known: HashSet<_> =
        view.members.iter().filter_map(|each| each.claim.as_ref()?.uid()).collect();
    let unseen = |listed: NodeClaim| {
        let claim =
            Some(listed).filter(|it| context.is_ours(it) && !crate::spending::is_held(it))?;
        claim.uid().filter(|uid| !known.contains(uid))
    };
    Ok(context.list(unseen).await?.is_empty())
}

async fn create(context: &Context, view: &View, launch: &Launch) {
    let Some(claim) =
        claim::within_limits(context, view, launch, cloud_provider::HourlyPrice::default())
    else {
        return;
    };
    let name = claim.name_any();
    if claim::create(context, view, launch, claim, "provisioned").await.is_some() {
        tell(context, view, &launch.pods, &nominated("nodeclaim", &name));
    }
}

fn report(context: &Context, view: &View, plan: &Plan) {
    let mut empty_pools = HashSet::new();
    for unplaced in &plan.unplaced {
        if let Rejection::Pools(pools) = &*unplaced.reason {
            let empty = pools.iter().filter(|(_, why)| *why == PoolRejection::NoOffering);
            empty_pools.extend(empty.map(|(name, _)| name.as_str()));
        }
        if !avoids_every_pool(&view.snapshot.pending[unplaced.pods.group].pod.shape) {
            let event = Event::warning(
                "FailedScheduling",
                format!("No node can be launched: {}", unplaced.reason),
            );
            tell(context, view, &[unplaced.pods], &event.repeat_after(FAILURE_REPEAT));
        }
    }
    for pool in view.pools.iter().filter(|pool| empty_pools.contains(pool.name_any().as_str())) {
        context.publish(
            &**pool,
            Event::warning("NoCompatibleInstanceTypes", PoolRejection::NoOffering.to_string()),
        );
    }
    for shortfall in &plan.shortfalls {
        let event = Event::warning("ReplicasMissing", format!("The pool is short: {shortfall}"));
        context.publish(&*view.pools[shortfall.pool], event.repeat_after(FAILURE_REPEAT));
    }
    for fit in &plan.fits {
        let kind = if view.members[fit.node].claim.is_some() { "nodeclaim" } else { "node" };
        tell(context, view, &fit.pods, &nominated(kind, &view.snapshot.nodes[fit.node].name));
    }
}

/// Such a pod, like the operator's own, asks not to be provisioned for, so that is no failure.
fn avoids_every_pool(shape: &PodShape) -> bool {
    shape
        .required
        .iter()
        .all(|term| term.get(keys::NODE_POOL).is_some_and(|pools| pools.some_value().is_none()))
}

fn nominated(kind: &str, name: &str) -> Event {
    Event::normal("Nominated", format!("There will be room on {kind}/{name}"))
}

fn tell(context: &Context, view: &View, pods: &[Placement], event: &Event) {
    let unbound =
        pods.iter().map(|pods| &view.pending[pods.group]).filter(|(_, pod)| pod.node.is_none());
    for (key, pod) in unbound {
        context.pod_events.publish(key.pod_reference(&pod.uid), event.clone());
    }
}
