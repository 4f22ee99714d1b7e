//! The pools of a snapshot, each with its offerings or the reason why it cannot launch.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cloud_provider::{ClassReadiness, Offering, ProviderError};
use karpenter_types::NodePool;
use kube::ResourceExt;
use planner::Pool;

use crate::context::Context;
use crate::objects::deleted;

/// By the name of the node class.
pub(super) type Offerings = HashMap<String, Result<Vec<Arc<Offering>>, ProviderError>>;

pub(super) async fn fetch_offerings(context: &Context) -> Offerings {
    let of_pools = ours(context).into_iter().map(|pool| class_name(&pool).to_owned());
    let of_claims =
        context.our_claims().into_iter().map(|claim| claim.spec.node_class_ref.name.clone());
    let mut offerings = Offerings::new();
    for class in of_pools.chain(of_claims).collect::<BTreeSet<_>>() {
        offerings.insert(class.clone(), context.provider.offerings(&class).await);
    }
    offerings
}

pub(super) fn convert(context: &Context, offerings: &Offerings) -> (Vec<Arc<NodePool>>, Vec<Pool>) {
    let mut pools = ours(context);
    pools.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    let converted = pools.iter().map(|pool| convert_one(context, pool, offerings)).collect();
    (pools, converted)
}

fn ours(context: &Context) -> Vec<Arc<NodePool>> {
    let kind = context.provider.class_kind();
    context.pools.state_filter(|pool| kind.is_named_by(&pool.spec.template.spec.node_class_ref))
}

fn class_name(pool: &NodePool) -> &str {
    &pool.spec.template.spec.node_class_ref.name
}

fn convert_one(context: &Context, pool: &NodePool, offerings: &Offerings) -> Pool {
    let provider = &context.provider;
    let mut converted = match Pool::new(pool, provider.class_kind(), provider.vocabulary()) {
        Ok(converted) => converted,
        Err(error) => {
            let unusable = Some(format!("it is invalid: {error}"));
            return Pool { name: pool.name_any().into(), unusable, ..Pool::default() };
        }
    };
    let name = class_name(pool);
    let class = format!("{} {name}", provider.class_kind().kind);
    let readiness = provider.node_class(name).map(|state| state.readiness);
    let obstacle = match (readiness, offerings.get(name)) {
        _ if deleted(pool).is_some() => "it is being deleted".to_owned(),
        (None, _) => format!("{class} does not exist"),
        (Some(ClassReadiness::Terminating), _) => format!("{class} is being deleted"),
        (Some(ClassReadiness::NotReady { message, .. }), _) => {
            format!("{class} is not ready: {message}")
        }
        (Some(ClassReadiness::Unknown), _) | (_, None) => {
            format!("{class} has not been checked yet")
        }
        (Some(ClassReadiness::Ready), Some(Err(error))) => {
            format!("{class} has no offerings: {error}")
        }
        (Some(ClassReadiness::Ready), Some(Ok(offerings))) => {
            converted.offerings.clone_from(offerings);
            return converted;
        }
    };
    converted.unusable.get_or_insert(obstacle);
    converted
}
