//! The pools of a snapshot, each with its offerings or the reason why it cannot launch.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use cloud_provider::{ClassReadiness, ProviderError};
use foldhash::quality::FixedState;
use karpenter_types::NodePool;
use kube::ResourceExt;
use planner::{Budget, Pool};

use super::OfferingMemory;
use crate::context::Context;
use crate::objects::deleted;
use crate::pause;

/// Why the provider gave no offerings, by class.
type Failures = HashMap<String, ProviderError>;

pub(super) fn convert(
    context: &Context,
    offerings: &OfferingMemory,
    failures: &Failures,
) -> (Vec<Arc<NodePool>>, Vec<Pool>) {
    let mut pools = ours(context);
    pools.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    let converted =
        pools.iter().map(|pool| convert_one(context, pool, offerings, failures)).collect();
    (pools, converted)
}

pub(crate) fn ours(context: &Context) -> Vec<Arc<NodePool>> {
    let kind = context.provider.class_kind();
    context.pools.state_filter(|pool| kind.is_named_by(&pool.spec.template.spec.node_class_ref))
}

pub(super) fn class_name(pool: &NodePool) -> &str {
    &pool.spec.template.spec.node_class_ref.name
}

fn convert_one(
    context: &Context,
    pool: &NodePool,
    offerings: &OfferingMemory,
    failures: &Failures,
) -> Pool {
    let provider = &context.provider;
    let mut converted = match Pool::new(pool, provider.class_kind(), &provider.vocabulary()) {
        Ok(converted) => converted,
        Err(error) => {
            let unusable = Some(format!("it is invalid: {error}"));
            let budgets = vec![Budget::NOTHING];
            let is_paused = pause::of(context, pool).is_some();
            return Pool {
                name: pool.name_any().into(),
                unusable,
                budgets,
                is_paused,
                ..Pool::default()
            };
        }
    };
    if let Some(pause) = pause::of(context, pool) {
        converted.pause(pause.message);
    }
    if !context.settings.features.gates.static_capacity {
        converted.ignore_replicas();
    }
    let name = class_name(pool);
    let class = format!("{} {name}", provider.class_kind().kind);
    let state = provider.node_class(name);
    let generations = [pool.metadata.generation, state.as_ref().map(|state| state.generation)];
    converted.version = FixedState::default().hash_one((
        generations,
        provider.class_annotations(name),
        converted.is_paused,
    ));
    let readiness = state.map(|state| state.readiness);
    let obstacle = match (readiness, failures.get(name)) {
        _ if deleted(pool).is_some() => "it is being deleted".to_owned(),
        (None, _) => format!("{class} does not exist"),
        (Some(ClassReadiness::Terminating), _) => format!("{class} is being deleted"),
        (Some(ClassReadiness::NotReady { message, .. }), _) => {
            format!("{class} is not ready: {message}")
        }
        (Some(ClassReadiness::Unknown), _) => {
            format!("{class} has not been checked yet")
        }
        (Some(ClassReadiness::Ready), Some(error)) => {
            format!("{class} has no offerings: {error}")
        }
        (Some(ClassReadiness::Ready), None) => {
            let spec = &pool.spec.template.spec;
            converted.offerings = offerings.listed(name).to_vec();
            converted.offerings.retain(|it| it.suits([&spec.taints, &spec.startup_taints]));
            return converted;
        }
    };
    converted.unusable.get_or_insert(obstacle);
    converted
}
