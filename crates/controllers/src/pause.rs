//! Pauses a pool whose nodes keep failing to start, as each of them is billed for an hour.

use jiff::Timestamp;
use karpenter_types::names::condition::INITIALIZED;
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use operator_runtime::control::{Event, OrGone, patch};
use planner::Pool;
use scheduling_requirements::keys;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::context::{Context, Result};
use crate::objects::{after, annotation, created, label, reached};

/// On a pool: its [`Record`], in JSON.
const FAILED_STARTS: &str = "karpenter.hetzner.cloud/failed-starts";
const FAILURES_TO_PAUSE: u32 = 2;
const MOST_DOUBLINGS: u32 = 2;

/// The nodes that have failed since one last started.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    /// Those of the pool and its class. An edit of either may be the fix.
    generations: [Option<i64>; 2],
    count: u32,
    last_claim: String,
    last_failure: Timestamp,
    why: String,
    paused_until: Timestamp,
}

/// Why a pool is paused.
pub(crate) struct Pause {
    pub reason: &'static str,
    pub message: String,
    pub until: Option<Timestamp>,
}

pub(crate) fn of(context: &Context, pool: &NodePool) -> Option<Pause> {
    let asked =
        Pool::pause_of(pool).map(|message| Pause { reason: "Annotated", message, until: None });
    let of_provider = || {
        let why = context.provider.pause()?;
        Some(Pause { reason: why.reason, message: format!("it is paused, as {why}"), until: None })
    };
    asked.or_else(of_provider).or_else(|| record(context, pool)?.pause())
}

/// Whether the successor of another node that has failed is yet to show if a new one does better.
pub(crate) fn awaits_trial(context: &Context, claim: &NodeClaim) -> bool {
    let Some(record) = pool_of(context, claim).and_then(|pool| record(context, &pool)) else {
        return false;
    };
    let began = record.last_failure.max(record.paused_until);
    record.last_claim != claim.name_any()
        && created(claim) <= record.last_failure
        && Timestamp::now() < after(began, context.settings.initialization_timeout * 2)
}

/// Notes that the node of `claim` has not started in time, and says whether its pool is paused now.
pub(crate) async fn note_failure(context: &Context, claim: &NodeClaim, why: &str) -> Result<bool> {
    let Some(pool) = pool_of(context, claim) else { return Ok(false) };
    let mut record = record(context, &pool).unwrap_or_default();
    // Those that were bought before a pause are the failure that led to it.
    let is_counted = record.last_claim == claim.name_any()
        || (record.pause().is_some() && created(claim) <= record.last_failure);
    if is_counted || has_started_since(context, &pool, created(claim)) {
        return Ok(of(context, &pool).is_some());
    }
    let now = Timestamp::now();
    record = Record {
        generations: generations(context, &pool),
        count: record.count.saturating_add(1),
        last_claim: claim.name_any(),
        last_failure: now,
        why: why.to_owned(),
        ..record
    };
    if let Some(doublings) = record.count.checked_sub(FAILURES_TO_PAUSE) {
        record.paused_until =
            after(now, context.settings.start_pause * (1 << doublings.min(MOST_DOUBLINGS)));
    }
    let changes = json!({"metadata": {"annotations": {FAILED_STARTS: json!(record).to_string()}}});
    patch(&context.api(), &*pool, changes).await.or_gone()?;
    let Some(Pause { message, .. }) = record.pause() else {
        return Ok(Pool::pause_of(&pool).is_some());
    };
    tracing::warn!(nodepool = pool.name_any(), why = message, "paused a pool");
    context.publish(&*pool, Event::warning("Paused", format!("Nothing is launched, as {message}")));
    Ok(true)
}

/// Removes a record that no longer applies, and says whether there was one.
pub(crate) async fn forget(context: &Context, pool: &NodePool) -> Result<bool> {
    let is_void = annotation(pool, FAILED_STARTS).is_some() && record(context, pool).is_none();
    if is_void {
        let changes = json!({"metadata": {"annotations": {FAILED_STARTS: null}}});
        patch(&context.api(), pool, changes).await.or_gone()?;
    }
    Ok(is_void)
}

impl Record {
    fn pause(&self) -> Option<Pause> {
        let Self { count, why, paused_until, .. } = self;
        let message = format!(
            "it is paused until {paused_until:.0} after {count} nodes in a row failed to start ({why}). \
             To go on sooner, edit it or its class, or remove its annotation {FAILED_STARTS}"
        );
        (Timestamp::now() < *paused_until).then_some(Pause {
            reason: "StartsFailing",
            message,
            until: Some(*paused_until),
        })
    }
}

fn record(context: &Context, pool: &NodePool) -> Option<Record> {
    let record: Record = serde_json::from_str(annotation(pool, FAILED_STARTS)?).ok()?;
    let applies = record.generations == generations(context, pool)
        && !has_started_since(context, pool, record.last_failure);
    applies.then_some(record)
}

fn generations(context: &Context, pool: &NodePool) -> [Option<i64>; 2] {
    let class = context.provider.node_class(&pool.spec.template.spec.node_class_ref.name);
    [pool.metadata.generation, class.map(|class| class.generation)]
}

fn has_started_since(context: &Context, pool: &NodePool, then: Timestamp) -> bool {
    let has = |claim: &NodeClaim| {
        label(claim, keys::NODE_POOL) == pool.metadata.name.as_deref()
            && reached(claim, INITIALIZED).is_some_and(|at| at > then)
    };
    context.claims.find(has).is_some()
}

pub(crate) fn pool_of(context: &Context, claim: &NodeClaim) -> Option<std::sync::Arc<NodePool>> {
    context.pools.get(&ObjectRef::new(label(claim, keys::NODE_POOL)?))
}
