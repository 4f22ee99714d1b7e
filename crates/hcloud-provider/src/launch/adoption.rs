//! Takes over the server of an earlier attempt, whose actions are no longer known.

use std::time::Instant;

use cloud_provider::ProviderError;
use hcloud_api::{Server, ServerStatus};

use super::{describe, failed};
use crate::{HcloudProvider, delete};

/// Waits for `server` to run, whatever its class says now: it may have pods already. One that
/// stays off is deleted instead, which frees its name for the next attempt.
pub(super) async fn adopt(
    provider: &HcloudProvider,
    mut server: Server,
) -> Result<Server, ProviderError> {
    let (id, started) = (server.id, Instant::now());
    let mut was_idle = false;
    loop {
        if server.status == ServerStatus::Running {
            tracing::info!(server = server.name, %id, "adopted the server of an earlier order");
            return Ok(server);
        }
        // Seen twice, as a server also rests for a moment between two of its first actions.
        let is_idle = !server.locked && server.status == ServerStatus::Off;
        let is_lost = (is_idle && was_idle) || started.elapsed() > provider.config.start_timeout;
        if is_lost || server.status == ServerStatus::Deleting {
            delete::discard(provider, &server).await?;
            return Err(failed(format_args!("server {id} did not start, and is being deleted")));
        }
        was_idle = is_idle;
        tokio::time::sleep(provider.config.adoption_poll).await;
        let current = provider.hcloud.get_server(id).await.map_err(|error| describe(&error))?;
        server =
            current.ok_or_else(|| failed(format_args!("server {id} went before it started")))?;
    }
}
