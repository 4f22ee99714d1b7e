//! Keeps each pool's conditions and totals up to date.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{ClassReadiness, NodeClassState, convert};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use karpenter_types::conditions::{self, Stamp, Status};
use karpenter_types::names::condition::{
    NODE_CLASS_READY, NODE_REGISTRATION_HEALTHY, POOL_READY_INPUTS, VALIDATION_SUCCEEDED,
};
use karpenter_types::{NodeClaim, NodePool, NodePoolStatus};
use kube::ResourceExt;
use operator_runtime::control::{OrGone, patch_status};
use planner::Pool;
use scheduling_requirements::resources::{CPU, EPHEMERAL_STORAGE, MEMORY, NODES, PODS};
use scheduling_requirements::{Quantity, Resources, keys};
use serde_json::{Value, json};

use crate::context::{Context, Result};
use crate::objects::{self, deleted, label};
use crate::pause;

/// There while the pool has drifted nodes, and false when their replacement has halted.
const ROLLOUT_HEALTHY: &str = "RolloutHealthy";
/// There while the pool is paused.
const PAUSED: &str = "Paused";
const OUTCOMES_KEPT: usize = 4;
const FAILURES_WHEN_UNHEALTHY: usize = 2;

/// How one claim's way to a registered Node ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Registered,
    /// With the reason for the condition.
    Failed(&'static str),
}

/// The latest outcomes in each pool, newest first.
#[derive(Default)]
pub(crate) struct RegistrationHistory(HashMap<String, VecDeque<Outcome>>);

impl RegistrationHistory {
    pub(crate) fn forget(&mut self, pool: &str) {
        self.0.remove(pool);
    }

    /// What the outcomes say of `pool`, if they are enough to say anything.
    fn verdict(&self, pool: &str) -> Option<Outcome> {
        let outcomes = self.0.get(pool)?;
        let mut failures = outcomes.iter().filter(|outcome| **outcome != Outcome::Registered);
        if failures.clone().count() >= FAILURES_WHEN_UNHEALTHY {
            return failures.next().copied();
        }
        outcomes.contains(&Outcome::Registered).then_some(Outcome::Registered)
    }
}

pub(crate) fn record(context: &Context, claim: &NodeClaim, outcome: Outcome) {
    let Some(pool) = label(claim, keys::NODE_POOL) else { return };
    let mut history = context.registrations.lock();
    let outcomes = history.0.entry(pool.to_owned()).or_default();
    outcomes.push_front(outcome);
    outcomes.truncate(OUTCOMES_KEPT);
    context.pool_trigger.push(pool);
}

pub(crate) async fn reconcile(context: &Context, pool: Arc<NodePool>) -> Result<Option<Duration>> {
    let (provider, reference) = (&context.provider, &pool.spec.template.spec.node_class_ref);
    if !provider.class_kind().is_named_by(reference) {
        return Ok(None);
    }
    // The write brings the pool back here.
    if pause::forget(context, &pool).await? {
        return Ok(None);
    }
    let old = pool.status.clone().unwrap_or_default();
    let (mut list, stamp) = (old.conditions.clone(), objects::stamp(&*pool));
    match Pool::new(&pool, provider.class_kind(), &provider.vocabulary()) {
        Ok(_) => conditions::set_true(&mut list, VALIDATION_SUCCEEDED, stamp),
        Err(error) => conditions::set_false(
            &mut list,
            VALIDATION_SUCCEEDED,
            "NodePoolValidationFailed",
            &error.to_string(),
            stamp,
        ),
    };
    let class = provider.node_class(&reference.name);
    set_class_ready(
        &mut list,
        &format!("{} {}", reference.kind, reference.name),
        class.as_ref(),
        stamp,
    );
    let class_generation =
        class.map(|class| class.generation).or(old.node_class_observed_generation);
    let class_changed = class_generation != old.node_class_observed_generation;
    set_registration_healthy(context, &pool.name_any(), &mut list, class_changed, stamp);
    match context.rollouts.lock().get(&pool.name_any()) {
        Some(Some(halt)) => conditions::set_false(
            &mut list,
            ROLLOUT_HEALTHY,
            halt.reason(),
            &halt.to_string(),
            stamp,
        ),
        Some(None) => conditions::set_true(&mut list, ROLLOUT_HEALTHY, stamp),
        None => conditions::remove(&mut list, ROLLOUT_HEALTHY),
    };
    let pause = pause::of(context, &pool);
    match &pause {
        Some(it) => conditions::set(&mut list, PAUSED, Status::True, it.reason, &it.message, stamp),
        None => conditions::remove(&mut list, PAUSED),
    };
    conditions::roll_up_ready(&mut list, POOL_READY_INPUTS, stamp);

    let totals = totals(context, &pool.name_any());
    let new = NodePoolStatus {
        resources: convert::resource_list(&totals),
        nodes: totals.get(NODES).units(),
        node_class_observed_generation: class_generation,
        conditions: list,
    };
    if new != old {
        let mut changes = json!(new);
        for gone in old.resources.keys().filter(|name| !totals.names(name)) {
            changes["resources"][gone] = Value::Null;
        }
        patch_status(&context.api(), &*pool, changes).await.or_gone()?;
    }
    Ok(pause.and_then(|it| Some(it.until?.duration_since(stamp.now).unsigned_abs())))
}

fn set_class_ready(
    list: &mut Vec<Condition>,
    class: &str,
    state: Option<&NodeClassState>,
    stamp: Stamp,
) {
    let (reason, message) = match state.map(|state| &state.readiness) {
        Some(ClassReadiness::Ready) => {
            conditions::set_true(list, NODE_CLASS_READY, stamp);
            return;
        }
        None => ("NodeClassNotFound", format!("{class} does not exist")),
        Some(ClassReadiness::Terminating) => {
            ("NodeClassTerminating", format!("{class} is being deleted"))
        }
        Some(ClassReadiness::Unknown) => {
            ("NodeClassReadinessUnknown", format!("{class} has not been checked yet"))
        }
        Some(ClassReadiness::NotReady { reason, message }) => {
            (reason.as_str(), format!("{class} is not ready: {message}"))
        }
    };
    conditions::set_false(list, NODE_CLASS_READY, reason, &message, stamp);
}

fn set_registration_healthy(
    context: &Context,
    pool: &str,
    list: &mut Vec<Condition>,
    class_changed: bool,
    stamp: Stamp,
) {
    let judged = conditions::find(list, NODE_REGISTRATION_HEALTHY);
    let is_outdated =
        class_changed || judged.is_none_or(|judged| judged.observed_generation != stamp.generation);
    let mut history = context.registrations.lock();
    if is_outdated {
        history.forget(pool);
    }
    let (status, reason, message) = match history.verdict(pool) {
        Some(Outcome::Registered) => (Status::True, NODE_REGISTRATION_HEALTHY, ""),
        Some(Outcome::Failed(reason)) => {
            (Status::False, reason, "recent claims timed out; their events say why")
        }
        None if is_outdated => {
            (Status::Unknown, objects::AWAITING, "no node has joined since the last change")
        }
        None => return,
    };
    conditions::set(list, NODE_REGISTRATION_HEALTHY, status, reason, message, stamp);
}

/// The capacity of the pool's nodes that are not being deleted.
fn totals(context: &Context, pool: &str) -> Resources {
    let always = [CPU, MEMORY, PODS, EPHEMERAL_STORAGE, NODES];
    let mut totals: Resources = always.into_iter().map(|name| (name, Quantity::ZERO)).collect();
    let is_member =
        |claim: &NodeClaim| label(claim, keys::NODE_POOL) == Some(pool) && deleted(claim).is_none();
    for claim in context.claims.state_filter(is_member) {
        let capacity = claim.status.iter().flat_map(|status| &status.capacity);
        let mut capacity = convert::resources("", capacity).unwrap_or_default();
        capacity.set(NODES, Quantity::from_units(1));
        totals.add(&capacity);
    }
    totals
}
