//! Deletes a claim at the end of its life, unless its pods could have no other node.

use std::time::Duration;

use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use operator_runtime::control::Event;
use planner::{PoolRejection, Role};
use scheduling_requirements::keys;
use scheduling_requirements::resources::NODES;

use super::give_up;
use crate::context::{Context, Result};
use crate::objects::{created, deleted, label, since};
use crate::{pause, spending};

/// Timers stand still while a machine is suspended, and the clock does not.
const LONGEST_TIMER: Duration = Duration::from_hours(1);

/// The time until `claim` expires, or until it should be worked out again.
pub(super) fn life_left(context: &Context, claim: &NodeClaim) -> Option<Duration> {
    let left = claim.spec.expire_after.duration()?.saturating_sub(since(created(claim)));
    let is_put_off = || {
        let cached = context.our_claims();
        is_put_off(context, claim, &cached.iter().map(|it| &**it).collect::<Vec<_>>())
    };
    Some(if left.is_zero() && is_put_off() {
        context.settings.audit
    } else {
        left.min(LONGEST_TIMER)
    })
}

/// Says whether `claim` has been deleted.
pub(super) async fn expire(context: &Context, claim: &NodeClaim) -> Result<bool> {
    // Nodes that were bought together expire together, and there may be a place for only one successor.
    let mut _buying = None;
    let pool = pause::pool_of(context, claim);
    if spending::is_limited(context) || pool.is_some_and(|it| node_limit(&it).is_some()) {
        _buying = Some(context.buying.lock().await);
        let listed = context.list_claims().await?;
        let ours = listed.iter().filter(|it| context.is_ours(it));
        if is_put_off(context, claim, &ours.collect::<Vec<_>>()) {
            return Ok(false);
        }
    }
    let event = Event::normal("Expired", "The node has reached its expireAfter");
    give_up(context, claim, "expired", event).await.map(|()| true)
}

fn is_put_off(context: &Context, claim: &NodeClaim, all: &[&NodeClaim]) -> bool {
    let Some(pool) = pause::pool_of(context, claim) else { return false };
    let in_pool = || {
        let own = all.iter().filter(|it| label(**it, keys::NODE_POOL) == Some(&pool.name_any()));
        let wanted: i64 = own.map(|it| if deleted(*it).is_some() { 2 } else { 1 }).sum();
        let why = PoolRejection::PoolLimit { resource: NODES.into() };
        (wanted >= node_limit(&pool)?).then(|| why.to_string())
    };
    let no_place = || in_pool().or_else(|| spending::refuses_successor(context, claim, all));
    let is_unkept =
        pool.spec.replicas.is_some() && !context.settings.features.gates.static_capacity;
    let why = match pause::of(context, &pool) {
        Some(_) => Some("its pool is paused".to_owned()),
        None if is_unkept => Some("its pool needs the feature gate StaticCapacity".to_owned()),
        None => no_place().filter(|_| has_workload(context, claim)),
    };
    let Some(why) = why else { return false };
    let event =
        Event::warning("ExpiryPutOff", format!("The node has expired, but stays, as {why}"));
    context.publish(claim, event.repeat_after(LONGEST_TIMER));
    true
}

/// Only a static pool's limit counts the nodes that are being deleted.
fn node_limit(pool: &NodePool) -> Option<i64> {
    pool.spec.replicas?;
    let limits = cloud_provider::convert::resources("", &pool.spec.limits).ok()?;
    limits.names(NODES).then(|| limits.get(NODES).units())
}

fn has_workload(context: &Context, claim: &NodeClaim) -> bool {
    let Some(node) = claim.status.as_ref().and_then(|it| it.node_name.as_deref()) else {
        return false;
    };
    let index = context.index.lock();
    index.pods().any(|(_, pod)| pod.node.as_deref() == Some(node) && pod.role == Role::Workload)
}
