//! Counts what the cluster's limits count: each claim until it has gone, and each machine of ours that has none.

use std::collections::HashSet;

use cloud_provider::{HourlyPrice, convert};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::{self, Status};
use karpenter_types::names::condition::LAUNCHED;
use kube::ResourceExt;
use operator_runtime::control::Event;
use planner::ClusterLimits;
use scheduling_requirements::resources::CPU;

use crate::context::{Context, Result};
use crate::objects::{self, AWAITING, annotation, claim_conditions, claim_provider_id};
use crate::view::{OfferingMemory, RESERVATIONS};

/// The reason why a claim is not launched yet.
pub(crate) const AT_LIMIT: &str = "ClusterLimit";

pub(crate) fn is_limited(context: &Context) -> bool {
    context.settings.features.limits != ClusterLimits::default()
}

/// What the machine of `claim` is billed or, until that is known, the most that it may be.
pub(crate) fn price_of(
    context: &Context,
    offerings: &OfferingMemory,
    claim: &NodeClaim,
) -> HourlyPrice {
    let listed = offerings.listed(&claim.spec.node_class_ref.name);
    let dearest = || {
        context.provider.vocabulary().choices(claim, listed).ok()?.iter().map(|it| it.price).max()
    };
    // A type that is no longer sold has no price.
    let of_its_size = || {
        let cores = convert::resources("", &claim.status.as_ref()?.capacity).ok()?.get(CPU);
        listed.iter().filter(|it| it.capacity.get(CPU) >= cores).map(|it| it.price).min()
    };
    let billed = context.provider.bill(claim).map(|bill| bill.price.amount());
    billed.or_else(dearest).or_else(of_its_size).unwrap_or_default()
}

/// The prices of our machines that none of `claims` stands for.
pub(crate) fn unclaimed<'a>(
    context: &Context,
    claims: impl Iterator<Item = &'a NodeClaim>,
) -> Vec<HourlyPrice> {
    let named: HashSet<_> =
        claims.map(|it| claim_provider_id(it).unwrap_or(objects::name(it))).collect();
    let mut machines = context.provider.machines();
    machines.retain(|it| {
        it.is_certainly_ours && !named.contains(&*it.provider_id) && !named.contains(&*it.name)
    });
    machines.iter().map(|machine| machine.price.unwrap_or_default()).collect()
}

/// Whether the machine of `claim` may be ordered. One that we have made was counted then, while one
/// that was written by hand waits here for its place.
pub(crate) async fn admits(context: &Context, claim: &mut NodeClaim) -> Result<bool> {
    let is_new = claim_conditions(claim).is_empty() || is_held(claim);
    if !is_limited(context) || !is_new || annotation(claim, RESERVATIONS).is_some() {
        return Ok(true);
    }
    crate::view::refresh_offerings(context).await;
    let _buying = context.buying.lock().await;
    let listed = context.list_claims().await?;
    let ours = || listed.iter().filter(|it| context.is_ours(it));
    let refusal = {
        let others = ours().filter(|it| it.uid() != claim.uid());
        refusal_beside(context, claim, others, unclaimed(context, ours()))
    };
    let (reason, message) =
        refusal.as_deref().map_or((AWAITING, "the machine is being ordered"), |it| (AT_LIMIT, it));
    context.set_condition(claim, LAUNCHED, Status::Unknown, reason, message).await?;
    refusal.as_ref().inspect(|why| _ = context.publish(claim, Event::warning(AT_LIMIT, *why)));
    Ok(refusal.is_none())
}

/// The limit that leaves no place for one like `claim`, beside `all` and the successors of those that go.
pub(crate) fn refuses_successor(
    context: &Context,
    claim: &NodeClaim,
    all: &[&NodeClaim],
) -> Option<String> {
    is_limited(context).then_some(())?;
    let going = all.iter().filter(|it| objects::deleted(**it).is_some());
    refusal_beside(
        context,
        claim,
        all.iter().chain(going).copied(),
        unclaimed(context, all.iter().copied()),
    )
}

fn refusal_beside<'a>(
    context: &Context,
    claim: &NodeClaim,
    others: impl Iterator<Item = &'a NodeClaim>,
    mut taken: Vec<HourlyPrice>,
) -> Option<String> {
    let offerings = context.offerings.lock();
    taken.extend(others.filter(|it| !is_held(it)).map(|it| price_of(context, &offerings, it)));
    refusal(context, &taken, price_of(context, &offerings, claim))
}

/// Why no machine at `price` may be added to those that are `taken`.
pub(crate) fn refusal(
    context: &Context,
    taken: &[HourlyPrice],
    price: HourlyPrice,
) -> Option<String> {
    if !context.provider.knows_machines() {
        return Some("the cluster has a limit, and its servers cannot be listed yet".to_owned());
    }
    context.settings.features.limits.refusal(taken, price)
}

/// Whether `claim` waits for its place. Until it has one it counts for nothing.
pub(crate) fn is_held(claim: &NodeClaim) -> bool {
    conditions::find(claim_conditions(claim), LAUNCHED).is_some_and(|it| it.reason == AT_LIMIT)
}
