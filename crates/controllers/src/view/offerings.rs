//! Each node class's offerings.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cloud_provider::{Offering, ProviderError};
use scheduling_requirements::{Labels, Resources, keys};

use super::pools;
use crate::context::Context;

/// The last that the provider gave for each class. They still describe an order after its class has
/// broken.
#[derive(Default)]
pub(crate) struct OfferingMemory(HashMap<String, Vec<Arc<Offering>>>);

/// Asks the provider about each class in use, and returns its failures by class.
pub(crate) async fn refresh(context: &Context) -> HashMap<String, ProviderError> {
    let of_pools = pools::ours(context).into_iter().map(|pool| pools::class_name(&pool).to_owned());
    let of_claims =
        context.our_claims().into_iter().map(|claim| claim.spec.node_class_ref.name.clone());
    let classes: BTreeSet<_> = of_pools.chain(of_claims).collect();
    context.offerings.lock().0.retain(|class, _| classes.contains(class));
    let mut failures = HashMap::new();
    for class in classes {
        match context.provider.offerings(&class).await {
            Ok(offerings) => _ = context.offerings.lock().0.insert(class, offerings),
            Err(failure) => _ = failures.insert(class, failure),
        }
    }
    failures
}

impl OfferingMemory {
    pub(crate) fn listed(&self, class: &str) -> &[Arc<Offering>] {
        self.0.get(class).map_or(&[], Vec::as_slice)
    }

    /// What a machine of this class with these `labels` is now expected to have for pods. Several
    /// offerings may be of its type, and the one that is most like it counts.
    pub(super) fn room(&self, class: &str, labels: &Labels) -> Option<&Resources> {
        let size = labels.get(keys::INSTANCE_TYPE)?;
        let unlike = |it: &&Arc<Offering>| {
            it.labels.iter().filter(|(key, value)| labels.get(*key) != Some(value)).count()
        };
        let offering =
            self.listed(class).iter().filter(|it| it.instance_type == *size).min_by_key(unlike)?;
        Some(&offering.allocatable)
    }
}
