//! Finds a claim's server and deletes it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use cloud_provider::{Deletion, ProviderError};
use hcloud_api::{Action, Error, ErrorCode, Priority, Server, ServerId, ServerStatus};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::ownership::{self, Standing, recorded_id};
use crate::{HcloudProvider, failure, telemetry};

/// After this long a delete action is no longer waited for, and the server is looked up instead.
const ACTION_PATIENCE: Duration = Duration::from_mins(2);

/// The deletions under way. Their actions are polled together, which costs far less than asking
/// after each server.
#[derive(Default)]
pub(crate) struct Deletions(Mutex<HashMap<ServerId, JoinHandle<Outcome>>>);

/// `None` if it is not known.
type Outcome = Option<Result<(), Error>>;

fn describe(error: &Error) -> ProviderError {
    failure::describe(error, "DeleteFailed")
}

pub(crate) async fn exists(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<bool, ProviderError> {
    // A drain that waits for a dead node should not also wait for the next listing.
    let is_listed = recorded_id(claim).is_some_and(|id| provider.inventory.get(id).is_some());
    if (is_listed && claim.metadata.deletion_timestamp.is_none())
        || provider.present.is_active(&claim.name_any(), Instant::now())
    {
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
    let id = recorded_id(claim);
    let under_way = id.and_then(|id| provider.deletions.0.lock().remove_entry(&id));
    if let Some((id, action)) = under_way
        && let Ok(Some(outcome)) = action.await
    {
        outcome.map_err(|error| describe(&error))?;
        provider.record_gone(id);
        return Ok(Deletion::Gone);
    }
    if id.is_none() && !provider.orders.may_have_server(claim) {
        return Ok(Deletion::Gone);
    }

    // Asked first: an order that is still under way after the look-up must not be missed.
    let may_still_appear = id.is_none() && provider.orders.may_still_appear(claim);
    let Some(server) = server_of(provider, claim).await? else {
        return Ok(if may_still_appear { Deletion::InProgress } else { Deletion::Gone });
    };
    if let Some((action, id)) = discard(provider, &server).await?.zip(id) {
        let hcloud = provider.hcloud.clone();
        let wait = async move {
            let waited = tokio::time::timeout(ACTION_PATIENCE, hcloud.wait_for_actions([&action]));
            waited
                .await
                .ok()
                .filter(|outcome| outcome.as_ref().err().is_none_or(Error::is_failed_action))
        };
        provider.deletions.0.lock().insert(id, tokio::spawn(wait));
    }
    Ok(Deletion::InProgress)
}

pub(crate) async fn delete_orphan(
    provider: &HcloudProvider,
    provider_id: &str,
) -> Result<(), ProviderError> {
    let Some(id) = ownership::server_id(provider_id) else { return Ok(()) };
    let Some(server) = look_up(provider, id).await.map_err(|error| describe(&error))? else {
        return Ok(());
    };
    if provider.owner.standing(&server.labels) != Standing::Ours {
        return Err(not_owned(provider, id));
    }
    if discard(provider, &server).await?.is_some() {
        telemetry::ORPHANS.count(&[]);
    }
    Ok(())
}

fn not_owned(provider: &HcloudProvider, id: ServerId) -> ProviderError {
    let message = format!(
        "server {id} lacks the labels of cluster {}, so it is not deleted: restore them, or delete it by hand",
        provider.owner.cluster
    );
    ProviderError::new("ServerNotOwned", message)
}

/// Starts to delete `server`, unless it is gone, going or busy.
pub(crate) async fn discard(
    provider: &HcloudProvider,
    server: &Server,
) -> Result<Option<Action>, ProviderError> {
    let Server { id, name, .. } = server;
    if provider.owner.standing(&server.labels) == Standing::Foreign {
        return Err(not_owned(provider, *id));
    }
    if server.protection.delete {
        let message =
            format!("server {id} has delete protection: lift it, and the server will be deleted");
        return Err(ProviderError::new("ServerProtected", message));
    }
    if server.status == ServerStatus::Deleting {
        return Ok(None);
    }
    match provider.hcloud.with_priority(Priority::Urgent).delete_server(*id).await {
        Err(error) if error.code() == Some(&ErrorCode::Locked) => Ok(None),
        outcome => {
            telemetry::server_deleted(outcome.as_ref().err());
            let action = outcome.map_err(|error| describe(&error))?;
            tracing::info!(server = name, %id, "deleting a server");
            provider.inventory.record_deleting(server);
            Ok(action)
        }
    }
}

/// Reads a server afresh, which is the only proof that it is gone.
pub(crate) async fn look_up(
    provider: &HcloudProvider,
    id: ServerId,
) -> Result<Option<Server>, Error> {
    let server = provider.hcloud.with_priority(Priority::Urgent).get_server(id).await?;
    match &server {
        Some(server) => provider.inventory.record(server),
        None => provider.record_gone(id),
    }
    Ok(server)
}

/// The server that was ordered for `claim`, found by its name.
pub(crate) async fn ordered_for(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Option<Server>, Error> {
    let (name, inventory) = (claim.name_any(), &provider.inventory);
    let server = provider.hcloud.with_priority(Priority::Urgent).find_server(&name).await?;
    let replaced = |known: &&std::sync::Arc<Server>| {
        known.name == name
            && known.status == ServerStatus::Deleting
            && server.as_ref().is_none_or(|server| server.id != known.id)
    };
    inventory.all().iter().filter(replaced).for_each(|known| provider.record_gone(known.id));
    let is_its = |it: &Server| provider.owner.ordered_for(claim, it, inventory.has_joined(it.id));
    Ok(server.filter(is_its).inspect(|server| inventory.record(server)))
}

pub(crate) async fn server_of(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Option<Server>, ProviderError> {
    let found = match recorded_id(claim) {
        Some(id) => look_up(provider, id).await,
        None => ordered_for(provider, claim).await,
    };
    found.map_err(|error| describe(&error))
}
