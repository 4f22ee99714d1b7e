//! The grace period of the nodes that another autoscaler launched.
//!
//! Our plans are far cheaper than Karpenter's, so without it the first search would begin to
//! replace a fleet whose owner has only just switched.

use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use operator_runtime::control::Event;
use scheduling_requirements::keys;

use crate::audit::is_audited;
use crate::audit::template::foreign_hash;
use crate::context::Context;
use crate::objects::{after, annotation, label};

/// On a pool: when its grace period began.
const TAKEN_OVER_AT: &str = "karpenter.hetzner.cloud/taken-over-at";
/// On a claim that another autoscaler launched.
pub(crate) const INHERITED: &str = "karpenter.hetzner.cloud/inherited";
/// The API server keeps an event for an hour.
const REPEAT: Duration = Duration::from_mins(50);

/// The annotation that `pool` needs, if its grace period begins now.
pub(crate) fn mark(context: &Context, pool: &NodePool) -> Option<(String, String)> {
    // Only those that the audit is about to stamp. Any other would renew the grace for ever.
    let is_foreign = |claim: &NodeClaim| {
        is_member(claim, pool) && is_audited(claim) && foreign_hash(claim).is_some()
    };
    let is_due = is_unmarked(pool)
        || (recorded(pool).is_none() && context.claims.find(is_foreign).is_some());
    is_due.then(|| (TAKEN_OVER_AT.to_owned(), format!("{:.0}", Timestamp::now())))
}

/// The end of the grace period of `claim`, while it is in one.
pub(crate) fn grace_of(context: &Context, claim: &NodeClaim) -> Option<Timestamp> {
    let is_inherited = foreign_hash(claim).is_some() || annotation(claim, INHERITED).is_some();
    let pool = label(claim, keys::NODE_POOL).filter(|_| is_inherited)?;
    let (pool, now) = (context.pools.get(&ObjectRef::new(pool))?, Timestamp::now());
    let began = match recorded(&pool) {
        Some(at) if !is_unmarked(&pool) => at,
        // The audit is about to record that.
        _ if is_unmarked(&pool) || foreign_hash(claim).is_some() => now,
        _ => return None,
    };
    Some(after(began, context.settings.takeover_grace)).filter(|end| now < *end)
}

/// Tells of the grace period of `pool`, while any of its nodes is in it.
pub(crate) fn announce(context: &Context, pool: &NodePool) {
    let Some(began) = recorded(pool).filter(|_| !is_unmarked(pool)) else { return };
    let members = context.claims.state_filter(|claim| is_member(claim, pool));
    if members.iter().any(|claim| grace_of(context, claim).is_some()) {
        let (end, name) = (after(began, context.settings.takeover_grace), pool.name_any());
        let message = format!(
            "The nodes that were taken over keep their pods until {end}. After that they may be replaced \
             by cheaper ones, within the pool's budgets. To start sooner: kubectl annotate nodepool {name} {TAKEN_OVER_AT}-"
        );
        context.publish(pool, Event::normal("TakenOver", message).repeat_after(REPEAT));
    }
}

fn recorded(pool: &NodePool) -> Option<Timestamp> {
    annotation(pool, TAKEN_OVER_AT)?.trim().parse().ok()
}

/// A time that cannot be read counts from now, as that disrupts least.
fn is_unmarked(pool: &NodePool) -> bool {
    foreign_hash(pool).is_some()
        || (annotation(pool, TAKEN_OVER_AT).is_some() && recorded(pool).is_none())
}

fn is_member(claim: &NodeClaim, pool: &NodePool) -> bool {
    label(claim, keys::NODE_POOL) == pool.metadata.name.as_deref()
}
