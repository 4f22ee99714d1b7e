//! Reads the management cluster by the clock, and sweeps what was never finished.

use std::time::Instant;

use cloud_provider::ProviderError;
use jiff::Timestamp;
use karpenter_types::NodeClaim;
use kube::Api;
use operator_runtime::Supervision;
use operator_runtime::control::{describe, get_opt};

use crate::{Catalog, ClusterApiProvider, Listing, Machine};

/// One failure may be a hiccup, and a pause calls off the moves that are under way.
const FAILURES_TO_PAUSE: u32 = 2;
/// After a failure the next try comes this many times sooner.
const RETRY_FACTOR: u32 = 6;

pub(crate) async fn run(provider: &ClusterApiProvider, supervision: &Supervision) {
    let mut failures = 0_u32;
    loop {
        match supervision.step("management cluster", refresh(provider)).await {
            Ok(()) => failures = 0,
            Err(error) => {
                tracing::warn!(reason = error.reason, "{error}");
                failures = failures.saturating_add(1);
                let mut known = provider.known.lock();
                if (failures >= FAILURES_TO_PAUSE || known.catalog.is_none())
                    && known.outage.replace(error.clone()) != Some(error)
                {
                    provider.news.send_replace(());
                }
            }
        }
        provider.has_caught_up.send_replace(true);
        let pause = provider.config.refresh / if failures > 0 { RETRY_FACTOR } else { 1 };
        _ = tokio::time::timeout(pause, provider.outdated.notified()).await;
    }
}

async fn refresh(provider: &ClusterApiProvider) -> Result<(), ProviderError> {
    let began = Instant::now();
    let machines = provider.management.machines().await?;
    let listing = provider.management.listing(&provider.kube).await?;
    let is_paused = listing.pause.is_some();
    record(provider, listing, &machines, began);
    for machine in machines.iter().filter(|_| !is_paused) {
        if let Err(error) = sweep(provider, machine).await {
            tracing::warn!(machine = machine.name, %error, "cannot sweep a Machine yet");
        }
    }
    Ok(())
}

fn record(provider: &ClusterApiProvider, listing: Listing, machines: &[Machine], began: Instant) {
    let known = &mut *provider.known.lock();
    // A paused Cluster may be in the middle of a move, and lack some.
    if listing.pause.is_none() {
        known.machines.retain(|_, (_, seen)| *seen > began);
    } else {
        known.last_paused = Timestamp::now();
    }
    for machine in machines {
        known.machines.entry(machine.name.clone()).or_insert_with(|| (machine.clone(), began));
    }
    let is_new = known.catalog.as_ref().is_none_or(|it| it.listing != listing);
    if is_new {
        known.catalog = Some(Catalog::with_places(listing, &known.places).into());
    }
    if known.outage.take().is_some() || is_new {
        provider.news.send_replace(());
    }
}

/// One that has a provider id may run pods, and is left to the audit for orphans.
async fn sweep(provider: &ClusterApiProvider, machine: &Machine) -> Result<(), ProviderError> {
    let age = Timestamp::now().duration_since(machine.created).unsigned_abs();
    if machine.provider_id.is_some()
        || machine.is_deleting
        || machine.cluster_uid != provider.cluster_uid
        || age < provider.config.order_settles
    {
        return Ok(());
    }
    let claim = get_opt(&Api::<NodeClaim>::all(provider.kube.clone()), &machine.claim).await;
    if claim.map_err(|error| ProviderError::new("ClaimUnknown", describe(&error)))?.is_none() {
        tracing::info!(
            machine = machine.name,
            "deleting a Machine that never started and has no claim"
        );
        provider.remove_unclaimed(machine).await?;
    }
    Ok(())
}
