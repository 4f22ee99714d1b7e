//! Takes over the server of an earlier attempt, whose actions are no longer known.

use std::time::Instant;

use cloud_provider::ProviderError;
use hcloud_api::{Server, ServerStatus};

use super::{Launch, describe, failed};
use crate::delete;

impl Launch<'_> {
    /// Waits for `server` to run. One that will never be a working node is deleted instead, which
    /// frees its name for the next attempt.
    pub(super) async fn adopt(&self, mut server: Server) -> Result<Server, ProviderError> {
        let (provider, id, started) = (self.provider, server.id, Instant::now());
        let mut was_idle = false;
        loop {
            if self.is_complete(&server) {
                tracing::info!(server = server.name, %id, "adopted the server of an earlier order");
                return Ok(server);
            }
            // Seen twice, as a server also rests for a moment between two of its first actions.
            let is_idle = !server.locked
                && matches!(server.status, ServerStatus::Off | ServerStatus::Running);
            let is_lost =
                (is_idle && was_idle) || started.elapsed() > provider.config.start_timeout;
            if is_lost || server.status == ServerStatus::Deleting {
                delete::discard(provider, &server).await?;
                return Err(failed(format_args!(
                    "server {id} did not start, and is being deleted"
                )));
            }
            was_idle = is_idle;
            tokio::time::sleep(provider.config.adoption_poll).await;
            let current = provider.hcloud.get_server(id).await.map_err(|error| describe(&error))?;
            server = current
                .ok_or_else(|| failed(format_args!("server {id} went before it started")))?;
        }
    }

    fn is_complete(&self, server: &Server) -> bool {
        let has_firewall = |id| server.public_net.firewalls.iter().any(|applied| applied.id == id);
        server.status == ServerStatus::Running
            && server.private_net.iter().any(|attached| attached.network == self.network())
            && self.firewalls().into_iter().all(has_firewall)
    }
}
