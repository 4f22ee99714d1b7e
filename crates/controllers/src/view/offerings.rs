//! Each node class's offerings, corrected by what its Nodes have really had.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{Offering, ProviderError};
use jiff::Timestamp;
use planner::{Phase, Role};
use scheduling_requirements::{Quantity, Resources, SmolStr, keys};

use super::{Member, pools};
use crate::context::Context;
use crate::objects::{created, since};

const KEPT_FOR: Duration = Duration::from_hours(24);

/// By the name of the node class.
#[derive(Default)]
pub(crate) struct OfferingMemory(HashMap<String, Known>);

#[derive(Default)]
struct Known {
    /// The last that the provider gave. They still describe an order after its class has broken.
    offerings: Vec<Arc<Offering>>,
    generation: Option<i64>,
    /// Claims from before this were made from another spec of the class.
    since: Timestamp,
    /// By instance type, the room for pods on its newest Node, and when that was ordered.
    newest: HashMap<SmolStr, (Timestamp, Resources)>,
}

/// Asks the provider about each class in use, and returns its failures by class.
pub(super) async fn refresh(context: &Context) -> HashMap<String, ProviderError> {
    let of_pools = pools::ours(context).into_iter().map(|pool| pools::class_name(&pool).to_owned());
    let of_claims =
        context.our_claims().into_iter().map(|claim| claim.spec.node_class_ref.name.clone());
    let classes: BTreeSet<_> = of_pools.chain(of_claims).collect();
    context.offerings.lock().0.retain(|class, _| classes.contains(class));
    let mut failures = HashMap::new();
    for class in classes {
        let answer = context.provider.offerings(&class).await;
        let generation = context.provider.node_class(&class).map(|state| state.generation);
        let mut memory = context.offerings.lock();
        let known = memory
            .0
            .entry(class.clone())
            .or_insert_with(|| Known { generation, ..Known::default() });
        if known.generation != generation {
            (known.generation, known.since) = (generation, Timestamp::now());
            known.newest.clear();
        }
        match answer {
            Ok(offerings) => known.offerings = offerings,
            Err(failure) => _ = failures.insert(class, failure),
        }
    }
    failures
}

impl OfferingMemory {
    /// The offerings of `class` as the provider last gave them.
    pub(super) fn listed(&self, class: &str) -> &[Arc<Offering>] {
        self.0.get(class).map_or(&[], |known| &known.offerings)
    }

    /// The same, with no more room than a Node of each type has had.
    pub(super) fn corrected(&self, class: &str) -> Vec<Arc<Offering>> {
        let mut offerings = self.listed(class).to_vec();
        for offering in &mut offerings {
            let room = self.room(class, &offering.instance_type, &offering.allocatable);
            if room != offering.allocatable {
                Arc::make_mut(offering).allocatable = room;
            }
        }
        offerings
    }

    /// `expected`, lowered to what Nodes of this class and type have had.
    pub(super) fn room(&self, class: &str, instance_type: &str, expected: &Resources) -> Resources {
        let seen = self.0.get(class).and_then(|known| known.newest.get(instance_type));
        seen.map_or_else(|| expected.clone(), |(_, seen)| lowered(expected, seen))
    }

    /// Without this, a pod that needs a little more than a type really has would buy it for ever.
    ///
    /// One odd Node must not rule a type out for good, so what a Node taught is forgotten once it is
    /// gone and [`KEPT_FOR`] has passed since it was ordered.
    pub(super) fn learn(&mut self, members: &[Member], nodes: &[planner::Node]) {
        for known in self.0.values_mut() {
            known.newest.retain(|_, (ordered, _)| since(*ordered) < KEPT_FOR);
        }
        for (member, node) in
            members.iter().zip(nodes).filter(|(_, node)| node.phase == Phase::Running)
        {
            let Some((claim, instance_type)) =
                member.claim.as_ref().zip(node.labels.get(keys::INSTANCE_TYPE))
            else {
                continue;
            };
            let (known, ordered) =
                (self.0.get_mut(&claim.spec.node_class_ref.name), created(&**claim));
            let is_news = |known: &&mut Known| {
                ordered >= known.newest.get(instance_type).map_or(known.since, |(at, _)| *at)
            };
            let Some(known) = known.filter(is_news) else { continue };
            let mut room = node.allocatable.clone();
            for resident in node
                .residents
                .iter()
                .filter(|each| each.role == Role::Incidental && !each.is_terminating)
            {
                room = room.minus(&resident.pod.shape.requests);
            }
            known.newest.insert(instance_type.clone(), (ordered, room));
        }
    }
}

/// Zero in `seen` means that something has not reported, not that there is none.
fn lowered(amounts: &Resources, seen: &Resources) -> Resources {
    let least = |name, amount: Quantity| {
        Some(seen.get(name))
            .filter(|seen| *seen > Quantity::ZERO)
            .map_or(amount, |seen| seen.min(amount))
    };
    amounts.iter().map(|(name, amount)| (name, least(name, amount))).collect()
}
