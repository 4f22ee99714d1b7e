//! Writes a planned launch as a NodeClaim.

use std::collections::BTreeSet;

use cloud_provider::{HourlyPrice, PREFERRED_TYPE, convert};
use karpenter_types::names::TERMINATION_FINALIZER;
use karpenter_types::names::annotation::{
    CAPACITY_OVERLAY_APPLIED, MIN_VALUES_RELAXED, PRICE_OVERLAY_APPLIED,
};
use karpenter_types::{NodeClaim, NodeClaimSpec, NodePool};
use kube::ResourceExt;
use kube::api::PostParams;
use operator_runtime::control::Event;
use planner::{Launch, Reservation, Snapshot};
use scheduling_requirements::{Requirement, Requirements, keys};

use crate::audit::template;
use crate::context::Context;
use crate::objects::blocking_owner;
use crate::view::{RESERVATIONS, View};
use crate::{spending, telemetry};

/// Kubernetes' own alphabet for generated names, which cannot spell a word.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
/// A claim's name becomes a host name and a label value.
const MAX_NAME_LENGTH: usize = 63;

/// The claim for `launch`, counted against the cluster's limits. The plan has kept to them, but
/// knows neither the dearest machine that a claim allows nor a deleted claim's.
/// Its alternatives leave the money for the launches `beside` it.
pub(crate) fn within_limits(
    context: &Context,
    view: &View,
    launch: &Launch,
    beside: HourlyPrice,
) -> Option<NodeClaim> {
    let admitted = |launch: &Launch, kept: HourlyPrice| -> Result<_, String> {
        let claim = build(&view.pools[launch.pool], &view.snapshot, launch);
        if spending::is_limited(context) {
            let (price, mut taken) =
                (spending::price_of(context, &context.offerings.lock(), &claim), view.taken.lock());
            spending::refusal(context, &taken, [price, kept].into_iter().sum())
                .map_or(Ok(()), Err)?;
            taken.push(price);
        }
        Ok(claim)
    };
    let plain = |_| {
        admitted(&Launch { alternatives: Vec::new(), ..launch.clone() }, HourlyPrice::default())
    };
    let report = |why: &String| {
        let event = Event::warning(spending::AT_LIMIT, format!("A launch waits, as {why}"));
        context.publish(&*view.pools[launch.pool], event);
    };
    admitted(launch, beside).or_else(plain).inspect_err(report).ok()
}

fn build(pool: &NodePool, snapshot: &Snapshot, launch: &Launch) -> NodeClaim {
    // The choice was made by price for these very pods. If it is sold out they are packed again,
    // which is cheaper than whichever larger type would take them as they are.
    let offerings = || std::iter::once(&launch.offering).chain(&launch.alternatives);
    let values_of = |key: &str| -> Option<BTreeSet<_>> {
        offerings().map(|each| each.labels.get(key)).collect()
    };
    let mut requirements = Requirements::from_labels(&launch.labels);
    let pools = &snapshot.pools[launch.pool].requirements;
    let with_min_values =
        pools.iter().filter(|(_, each)| each.min_values().is_some()).map(|(key, _)| key);
    for key in [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE, keys::ARCH]
        .into_iter()
        .chain(with_min_values)
    {
        let Some(values) = values_of(key) else { continue };
        let possible = u32::try_from(values.len()).unwrap_or(u32::MAX);
        let min_values =
            pools.get(key).and_then(Requirement::min_values).map(|wanted| wanted.min(possible));
        requirements.add(key, Requirement::one_of(values).with_min_values(min_values));
    }
    // A provider may have several offerings of one type in one zone.
    let on_machine = snapshot.vocabulary.on_machine(&requirements);
    let all = snapshot.pools[launch.pool].offerings.iter();
    let mut allowed: Vec<_> = all.filter(|each| on_machine.matches(&each.labels)).collect();
    for key in snapshot.vocabulary.well_known.iter() {
        let (Some(values), before) = (values_of(key), allowed.len()) else { continue };
        allowed.retain(|each| each.labels.get(key).is_some_and(|value| values.contains(value)));
        if allowed.len() < before {
            requirements.add(key, Requirement::one_of(values));
        }
    }
    let requirements = snapshot.vocabulary.resolve(&requirements);

    let template = &pool.spec.template;
    let mut spec = NodeClaimSpec::from(template.spec.clone());
    spec.requirements = convert::listed_requirements(&requirements);
    spec.resources.requests = convert::resource_list(&launch.requests);

    let mut claim = NodeClaim::new(&name(&pool.name_any()), spec);
    claim
        .labels_mut()
        .extend(launch.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    claim.annotations_mut().clone_from(&template.metadata.annotations);
    claim.annotations_mut().extend(template::annotations(&template::fingerprint(pool)));
    claim.annotations_mut().insert(RESERVATIONS.to_owned(), annotation(&launch.reservations));
    claim
        .annotations_mut()
        .insert(MIN_VALUES_RELAXED.to_owned(), launch.relaxes_min_values.to_string());
    let offering = &launch.offering;
    let mut added =
        snapshot.overlays.iter().filter(|it| it.outcome.is_ok()).flat_map(|it| it.capacity.iter());
    let is_repriced = offerings().any(|each| each.list_price.is_some());
    let of_overlays = [
        (CAPACITY_OVERLAY_APPLIED, "true", added.any(|(name, _)| offering.allocatable.names(name))),
        (PRICE_OVERLAY_APPLIED, "true", offering.list_price.is_some()),
        (PREFERRED_TYPE, offering.instance_type.as_str(), is_repriced),
    ];
    let of_overlays = of_overlays.into_iter().filter(|(.., applies)| *applies);
    claim
        .annotations_mut()
        .extend(of_overlays.map(|(key, value, _)| (key.to_owned(), value.to_owned())));
    claim.finalizers_mut().push(TERMINATION_FINALIZER.to_owned());
    claim.owner_references_mut().extend(blocking_owner(pool));
    claim
}

/// Creates the `claim` that was built for `launch`. `reason` is a label value of the metric that
/// counts these. After a failure the claim may still exist.
pub(crate) async fn create(
    context: &Context,
    view: &View,
    launch: &Launch,
    mut claim: NodeClaim,
    reason: &str,
) -> Option<NodeClaim> {
    // Now, in case the machine's order is not seen to its end by the process that places it.
    let class = context.provider.class_annotations(&claim.spec.node_class_ref.name);
    claim.annotations_mut().extend(class);
    let name = claim.name_any();
    let created = context.api().create(&PostParams::default(), &claim).await.inspect_err(|error| {
        tracing::error!(nodeclaim = name, %error, "cannot create a claim");
        let message = "cannot create a NodeClaim: the operator's log says why";
        context.publish(&*view.pools[launch.pool], Event::warning("FailedCreate", message));
    });
    let created = created.ok()?;
    tracing::info!(
        nodeclaim = name,
        reason,
        instance_type = %launch.offering.instance_type,
        location = %launch.offering.location,
        hourly_cost = %launch.offering.price,
        requests = %launch.requests,
        "created a claim",
    );
    telemetry::claim_created(&created, reason);
    Some(created)
}

/// The value of [`RESERVATIONS`].
pub(super) fn annotation(reservations: &[Reservation]) -> String {
    reservations.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

fn name(pool: &str) -> String {
    let base = pool
        .chars()
        .take(MAX_NAME_LENGTH - SUFFIX_LENGTH - 1)
        .map(|c| if c == '.' { '-' } else { c });
    let suffix =
        (0..SUFFIX_LENGTH).filter_map(|_| fastrand::choice(ALPHABET)).map(|byte| char::from(*byte));
    base.chain(['-']).chain(suffix).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_pool_name_gives_a_host_name() {
        let name = name(&format!("a.{}", "b".repeat(61)));
        assert_eq!((name.len(), &name[..3]), (63, "a-b"));
    }
}
