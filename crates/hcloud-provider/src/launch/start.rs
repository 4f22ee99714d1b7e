//! Sees an ordered server through to running, from whichever step it is at, or deletes it.

use cloud_provider::LaunchError;
use hcloud_api::{
    Action, AppliedFirewall, Client, CreatedServer, Error, Priority, PrivateNet, Server,
    ServerStatus,
};

use jiff::Timestamp;

use super::{Launch, Launched, describe, failed};
use crate::failure::{Refusal, Shortage};
use crate::{delete, telemetry};

const START: &str = "start_server";
/// The actions of a creation. If one fails, the server is not what was ordered, even if it runs.
const CREATION: [&str; 4] = ["create_server", "attach_to_network", "apply_firewall", START];

impl Launch<'_> {
    fn hcloud(&self) -> Client {
        self.provider.hcloud.with_priority(Priority::Urgent)
    }

    /// `server` as it will be once the actions of its creation have succeeded.
    pub(super) fn as_ordered(&self, server: &Server) -> Server {
        let mut server = server.clone();
        let network = self.class.network.map(|network| PrivateNet { network, ip: None });
        server.private_net = network.into_iter().collect();
        let firewalls = self.class.firewalls.iter().map(|&id| AppliedFirewall { id, status: None });
        server.public_net.firewalls = firewalls.collect();
        server
    }

    pub(super) async fn see_through(&self, created: CreatedServer) -> Result<Server, LaunchError> {
        let CreatedServer { server, .. } = &created;
        let steps = async {
            self.hcloud().wait_for_actions(created.actions()).await?;
            self.attach_and_start(server).await
        };
        self.supervise(server, steps).await?;
        let server =
            Server { status: ServerStatus::Running, locked: false, ..self.as_ordered(server) };
        self.provider.inventory.record(&server);
        if let Some(image) = self.class.image_for(&server.server_type) {
            self.provider.stock.started(self.class, place_of(&server), image);
        }
        Ok(server)
    }

    /// Takes over the server of an earlier order, whatever its class says now.
    pub(super) async fn adopt(&self, mut server: Server) -> Result<Launched, LaunchError> {
        let id = server.id;
        if server.status == ServerStatus::Deleting {
            return Err(
                failed(format_args!("server {id} did not start, and is being deleted")).into()
            );
        }
        // With a Node it may have pods, and whatever it lacks is a matter of drift.
        if !self.provider.inventory.has_joined(id) {
            self.supervise(&server, self.resume(&server)).await?;
            let current = delete::look_up(self.provider, id).await;
            let current = current.map_err(|error| self.unfinished(&server, &error))?;
            server = current
                .ok_or_else(|| failed(format_args!("server {id} went before it started")))?;
            if !matches!(server.status, ServerStatus::Running | ServerStatus::Starting) {
                if server.status == ServerStatus::Off && !server.locked {
                    self.throw_away(&server).await;
                }
                return Err(failed(format_args!(
                    "server {id} is {}, and not running",
                    server.status
                ))
                .into());
            }
        }
        tracing::info!(server = server.name, %id, "adopted the server of an earlier order");
        Ok(Launched { server, warning: None })
    }

    async fn resume(&self, server: &Server) -> Result<(), Error> {
        let mut actions = self.hcloud().first_actions(server.id).await?;
        actions.retain(|action| CREATION.contains(&action.command.as_str()));
        self.hcloud().wait_for_actions(&actions).await?;
        let is_start = |action: &Action| action.command == START;
        if server.status == ServerStatus::Running || actions.iter().any(is_start) {
            return Ok(());
        }
        self.attach_and_start(server).await
    }

    /// The further steps of a server that is to be in a chosen subnet.
    async fn attach_and_start(&self, server: &Server) -> Result<(), Error> {
        let Some((network, subnet)) = self.class.network.zip(self.class.subnet) else {
            return Ok(());
        };
        let hcloud = self.hcloud();
        let range = subnet.to_string();
        let mut attach = hcloud.attach_to_subnet(server.id, network, &range).await;
        // A server that has just been deleted keeps its address for a moment.
        if attach.as_ref().is_err_and(|error| Refusal::of(error) == Refusal::NetworkFull) {
            tokio::time::sleep(self.provider.config.refused_for).await;
            attach = hcloud.attach_to_subnet(server.id, network, &range).await;
        }
        hcloud.wait_for_actions(&attach?).await?;
        hcloud.wait_for_actions([&hcloud.power_on(server.id).await?]).await
    }

    /// Runs `steps`, and deletes `server` if they fail for good. Otherwise the next try resumes.
    async fn supervise(
        &self,
        server: &Server,
        steps: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), LaunchError> {
        let provider = self.provider;
        let error = match tokio::time::timeout(provider.config.start_timeout, steps).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error,
            Err(_) => {
                return Err(
                    failed(format_args!("server {} has not started in time", server.id)).into()
                );
            }
        };
        let refusal = Refusal::of(&error);
        let is_final =
            matches!(refusal, Refusal::NetworkFull | Refusal::Setting | Refusal::Missing);
        if !is_final && !error.is_failed_action() {
            return Err(self.unfinished(server, &error));
        }
        telemetry::server_not_created(&error);
        let group = server.placement_group.as_ref().map(|group| group.id);
        let image = self.class.image_for(&server.server_type);
        let is_shortage = image
            .is_some_and(|image| self.learn_of_shortage(place_of(server), image, group, &error));
        let lane = self.lane(&server.server_type.name);
        if is_shortage {
            provider.lanes.failed_for_stock(&lane);
        } else {
            self.learn_of_quota(&error, &server.server_type);
            let is_the_types_fault =
                provider.lanes.failed_to_start(&lane, &server.location.name, describe(&error));
            if let Some(image) = image.filter(|_| is_the_types_fault) {
                provider.stock.refused(place_of(server), image, Shortage::Boot);
            }
        }
        self.throw_away(server).await;
        // Another group may have a host, but the name is not free until this server has gone.
        Err(if is_shortage && (refusal, group.is_some()) != (Refusal::Placement, true) {
            LaunchError::InsufficientCapacity(error.to_string())
        } else {
            describe(&error).into()
        })
    }

    /// For an error that says nothing about `server`, which has its time to start.
    fn unfinished(&self, server: &Server, error: &Error) -> LaunchError {
        let age = Timestamp::now().duration_since(server.created).unsigned_abs();
        if age < self.provider.config.start_timeout || server.status == ServerStatus::Running {
            LaunchError::Unfinished(describe(error))
        } else {
            LaunchError::Failed(describe(error))
        }
    }

    /// A failure is left to the next try, to the claim's termination or to the search for orphans.
    pub(super) async fn throw_away(&self, server: &Server) {
        if let Err(error) = delete::discard(self.provider, server).await {
            tracing::warn!(server = server.name, %error, "cannot delete a failed server yet");
        }
    }
}

fn place_of(server: &Server) -> super::stock::Place {
    (server.server_type.name.as_str().into(), server.location.name.as_str().into())
}
