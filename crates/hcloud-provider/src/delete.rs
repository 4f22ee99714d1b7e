//! Finds a claim's server and deletes it.

use std::time::Instant;

use cloud_provider::{Deletion, ProviderError};
use hcloud_api::{ErrorCode, Server, ServerStatus};
use jiff::Timestamp;
use karpenter_types::NodeClaim;
use kube::ResourceExt;

use crate::{HcloudProvider, failure, ownership, telemetry};

const FAILED: &str = "DeleteFailed";

pub(crate) async fn exists(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<bool, ProviderError> {
    if provider.present.is_active(&claim.name_any(), Instant::now()) {
        return Ok(true);
    }
    let exists = server_of(provider, claim).await?.is_some();
    if exists {
        provider.present.start(claim.name_any(), Instant::now());
    }
    Ok(exists)
}

pub(crate) async fn delete(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Deletion, ProviderError> {
    // Asked first: an order that is still under way after the look-up must not be missed.
    let may_still_appear = recorded_id(claim).is_none() && may_still_appear(provider, claim);
    match server_of(provider, claim).await? {
        Some(server) => discard(provider, &server).await.map(|()| Deletion::InProgress),
        None if may_still_appear => Ok(Deletion::InProgress),
        None => Ok(Deletion::Gone),
    }
}

/// Starts to delete `server`, unless it is going already or is busy.
pub(crate) async fn discard(
    provider: &HcloudProvider,
    server: &Server,
) -> Result<(), ProviderError> {
    let Server { id, name, .. } = server;
    if !provider.owner.manages(server) {
        let message = format!(
            "server {id} lacks the labels of cluster {}, so it is not deleted: restore them, or delete it by hand",
            provider.owner.cluster
        );
        return Err(ProviderError::new("ServerNotOwned", message));
    }
    if server.protection.delete {
        let message =
            format!("server {id} has delete protection: lift it, and the server will be deleted");
        return Err(ProviderError::new("ServerProtected", message));
    }
    if server.status == ServerStatus::Deleting {
        return Ok(());
    }
    match provider.hcloud.delete_server(*id).await {
        Err(error) if error.code() == Some(&ErrorCode::Locked) => Ok(()),
        outcome => {
            telemetry::server_deleted(outcome.is_ok());
            outcome.map_err(|error| failure::describe(&error, FAILED))?;
            tracing::info!(server = name, %id, "deleting a server");
            Ok(())
        }
    }
}

/// The server that was ordered for `claim`, found by its name.
pub(crate) async fn ordered_for(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Option<Server>, hcloud_api::Error> {
    let server = provider.hcloud.find_server(&claim.name_any()).await?;
    Ok(server.filter(|server| provider.owner.ordered_for(claim, server)))
}

/// Whether an earlier process may have ordered a server for `claim`.
pub(crate) fn is_inherited(provider: &HcloudProvider, claim: &NodeClaim) -> bool {
    claim.creation_timestamp().is_none_or(|created| created.0 <= provider.started)
}

fn may_still_appear(provider: &HcloudProvider, claim: &NodeClaim) -> bool {
    let uptime = Timestamp::now().duration_since(provider.started).unsigned_abs();
    provider.unconfirmed.is_active(&claim.name_any(), Instant::now())
        || (is_inherited(provider, claim) && uptime < provider.config.order_settles)
}

fn recorded_id(claim: &NodeClaim) -> Option<&str> {
    claim.status.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

async fn server_of(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Option<Server>, ProviderError> {
    let found = match recorded_id(claim).and_then(ownership::server_id) {
        Some(id) => provider.hcloud.get_server(id).await,
        None => ordered_for(provider, claim).await,
    };
    found.map_err(|error| failure::describe(&error, FAILED))
}
