//! Gets a claim exactly one running server.
//!
//! The server is named after the claim and names are unique in a project, so no repeat of an order
//! can buy a second one. Whenever an order fails, its server is looked for before anything else.

mod adoption;
mod placement;
mod stock;

use std::time::Instant;

use cloud_provider::{CloudProvider, Instance, LaunchError, Offering, ProviderError};
use hcloud_api::{CreateServer, CreatedServer, Error, FirewallId, NetworkId, Server, SshKeyId};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use scheduling_requirements::keys;

pub(crate) use self::placement::PlacementGroups;
pub(crate) use self::stock::Stock;
use crate::class::{self, UsableClass};
use crate::failure::{self, Refusal};
use crate::{HcloudProvider, capacity, delete, labels, ownership, telemetry};

const FAILED: &str = "LaunchFailed";
/// One more than it takes to get past a full group and a `placement_error`.
const MOST_GROUPS_TRIED: usize = 3;

struct Launch<'a> {
    provider: &'a HcloudProvider,
    claim: &'a NodeClaim,
    class: UsableClass,
}

/// How the order of one offering ended.
enum Ordered {
    New(Box<CreatedServer>),
    /// There is a server from an earlier order, or from this one although it seemed to fail.
    Earlier(Box<Server>),
    SoldOut,
}

pub(crate) async fn launch(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Instance, LaunchError> {
    let class = provider.usable_class(&claim.spec.node_class_ref.name)?;
    let launch = Launch { provider, claim, class };
    let server = launch.running_server().await?;

    let capacity = capacity::capacity(&launch.class.spec, &server.server_type);
    Ok(Instance {
        provider_id: ownership::provider_id(server.id),
        image_id: server.image.map(|image| image.id.to_string()),
        labels: labels::written(&server.server_type, &server.location.name, provider.zone_label()),
        allocatable: capacity::allocatable(&launch.class.spec, &capacity).map_err(failed)?,
        capacity,
    })
}

fn failed(error: impl std::fmt::Display) -> ProviderError {
    ProviderError::new(FAILED, error.to_string())
}

fn describe(error: &Error) -> ProviderError {
    failure::describe(error, FAILED)
}

impl Launch<'_> {
    async fn running_server(&self) -> Result<Server, LaunchError> {
        let (provider, claim) = (self.provider, self.claim);
        let is_unconfirmed = provider.unconfirmed.is_active(&claim.name_any(), Instant::now());
        if (is_unconfirmed || delete::is_inherited(provider, claim))
            && let Some(server) = self.earlier_server().await?
        {
            return Ok(self.adopt(server).await?);
        }

        let offerings = provider.offerings_of(&self.class).await?;
        let choices = provider.vocabulary().choices(claim, &offerings).map_err(failed)?;
        for offering in &choices {
            let started = Instant::now();
            match self.order(offering).await? {
                Ordered::New(created) => {
                    let outcome = self.wait_until_started(offering, *created).await;
                    telemetry::server_created(outcome.is_ok(), started.elapsed());
                    return outcome;
                }
                Ordered::Earlier(server) => return Ok(self.adopt(*server).await?),
                Ordered::SoldOut => {}
            }
        }
        let tried: Vec<_> = choices
            .iter()
            .map(|each| format!("{} in {}", each.instance_type, each.location))
            .collect();
        Err(LaunchError::InsufficientCapacity(if tried.is_empty() {
            "no server type of the node class meets the claim's requirements and requests"
                .to_owned()
        } else {
            format!("sold out: {}", tried.join(", "))
        }))
    }

    async fn earlier_server(&self) -> Result<Option<Server>, ProviderError> {
        delete::ordered_for(self.provider, self.claim).await.map_err(|error| describe(&error))
    }

    async fn order(&self, offering: &Offering) -> Result<Ordered, ProviderError> {
        let provider = self.provider;
        let Some(mut turn) = provider.stock.turn(offering).await? else {
            return Ok(Ordered::SoldOut);
        };
        let mut request = self.request(offering).await?;
        let mut avoided = Vec::new();
        let mut had_placement_error = false;
        loop {
            request.placement_group =
                provider.groups.take_seat(provider, self.claim, &self.class.spec, &avoided).await?;
            let started = Instant::now();
            let error = match provider.hcloud.create_server(&request).await {
                Ok(created) => {
                    turn.accepted();
                    return Ok(Ordered::New(created.into()));
                }
                Err(error) => error,
            };
            telemetry::server_created(false, started.elapsed());
            if error.may_have_taken_effect() && Refusal::of(&error) == Refusal::Other {
                provider.unconfirmed.start(request.name.clone(), Instant::now());
            }
            if let Some(server) = self.earlier_server().await? {
                return Ok(Ordered::Earlier(server.into()));
            }

            let refusal = Refusal::of(&error);
            provider.groups.give_back(request.placement_group, refusal == Refusal::Group).await;
            avoided.extend(request.placement_group);
            let has_other_groups =
                request.placement_group.is_some() && avoided.len() < MOST_GROUPS_TRIED;
            match refusal {
                Refusal::Group if has_other_groups => {}
                Refusal::Placement if has_other_groups && !had_placement_error => {
                    had_placement_error = true;
                }
                Refusal::SoldOut | Refusal::Placement => {
                    provider.stock.mark_sold_out(offering, &error);
                    return Ok(Ordered::SoldOut);
                }
                Refusal::Project => return Err(turn.refused(describe(&error))),
                Refusal::Group | Refusal::Other => return Err(describe(&error)),
            }
        }
    }

    async fn request(&self, offering: &Offering) -> Result<CreateServer, ProviderError> {
        let spec = &self.class.spec;
        let image = offering.labels.get(keys::ARCH).and_then(|arch| self.class.image(arch));
        let image =
            image.ok_or_else(|| failed("the node class has no image for this server type"))?;
        let mut labels = spec.labels.clone();
        labels.extend(self.provider.owner.server_labels(self.claim));
        Ok(CreateServer {
            user_data: class::user_data(&self.provider.kube, spec)
                .await
                .map_err(class::Finding::into_error)?,
            labels,
            ssh_keys: class::ids(&spec.ssh_key_ids).map(SshKeyId).collect(),
            networks: vec![self.network()],
            firewalls: self.firewalls(),
            enable_ipv4: spec.enable_public_ipv4,
            enable_ipv6: spec.enable_public_ipv6,
            ..CreateServer::new(
                self.claim.name_any(),
                &*offering.instance_type,
                &*offering.location,
                image,
            )
        })
    }

    fn network(&self) -> NetworkId {
        NetworkId(class::id(self.class.spec.network_id))
    }

    /// Firewalls filter only the public interface, and are refused on a server without one.
    fn firewalls(&self) -> Vec<FirewallId> {
        let spec = &self.class.spec;
        let is_public = spec.enable_public_ipv4 || spec.enable_public_ipv6;
        class::ids(&spec.firewall_ids).map(FirewallId).filter(|_| is_public).collect()
    }

    async fn wait_until_started(
        &self,
        offering: &Offering,
        created: CreatedServer,
    ) -> Result<Server, LaunchError> {
        let provider = self.provider;
        let Server { id, name, .. } = &created.server;
        tracing::info!(server = name, %id, server_type = %offering.instance_type, location = %offering.location, "ordered a server");
        let actions: Vec<_> = created.actions().collect();
        let waited = tokio::time::timeout(
            provider.config.start_timeout,
            provider.hcloud.wait_for_actions(actions),
        );
        let error = match waited.await {
            Ok(Ok(())) => return Ok(created.server),
            Ok(Err(error)) => error,
            Err(_) => {
                return Err(failed(format_args!("server {id} has not started in time")).into());
            }
        };
        // The stopped server that remains is deleted with the claim, or by the next attempt.
        if matches!(Refusal::of(&error), Refusal::SoldOut | Refusal::Placement) {
            provider.stock.mark_sold_out(offering, &error);
            return Err(LaunchError::InsufficientCapacity(error.to_string()));
        }
        Err(describe(&error).into())
    }
}
