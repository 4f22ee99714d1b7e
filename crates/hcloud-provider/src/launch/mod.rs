//! Gets a claim exactly one running server.
//!
//! The server is named after the claim and names are unique in a project, so no repeat of an order
//! can buy a second one. Whenever there may be one already, it is looked for before anything else.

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
use self::stock::Turn;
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
    let class_name = &claim.spec.node_class_ref.name;
    // Before anything else, so that no later trouble with the class or the stock discards a server.
    let may_have_server = provider.ordered.is_active(&claim.name_any(), Instant::now())
        || delete::is_inherited(provider, claim);
    let earlier = if may_have_server { earlier_server(provider, claim).await? } else { None };
    let (server, spec) = if let Some((server, spec)) = earlier.zip(provider.class_spec(class_name))
    {
        (adoption::adopt(provider, server).await?, spec)
    } else {
        let launch = Launch { provider, claim, class: provider.usable_class(class_name)? };
        (launch.order_cheapest().await?, launch.class.spec)
    };

    let capacity = capacity::capacity(&spec, &server.server_type);
    Ok(Instance {
        provider_id: ownership::provider_id(server.id),
        image_id: server.image.map(|image| image.id.to_string()),
        labels: labels::written(&server.server_type, &server.location.name, provider.zone_label()),
        allocatable: capacity::allocatable(&spec, &capacity).map_err(failed)?,
        capacity,
    })
}

fn failed(error: impl std::fmt::Display) -> ProviderError {
    ProviderError::new(FAILED, error.to_string())
}

fn describe(error: &Error) -> ProviderError {
    failure::describe(error, FAILED)
}

async fn earlier_server(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Option<Server>, ProviderError> {
    delete::ordered_for(provider, claim).await.map_err(|error| describe(&error))
}

impl Launch<'_> {
    async fn order_cheapest(&self) -> Result<Server, LaunchError> {
        let (provider, claim) = (self.provider, self.claim);
        let offerings = provider.offerings_of(&self.class).await?;
        let choices = provider.vocabulary().choices(claim, &offerings).map_err(failed)?;
        for offering in &choices {
            let class = &claim.spec.node_class_ref.name;
            let Some(mut turn) =
                provider.stock.turn(offering, class, self.class.generation).await?
            else {
                continue;
            };
            let started = Instant::now();
            match self.order(offering, &mut turn).await? {
                Ordered::New(created) => {
                    turn.accepted();
                    let outcome = self.wait_until_started(offering, *created).await;
                    telemetry::server_created(outcome.is_ok(), started.elapsed());
                    match &outcome {
                        Ok(_) => turn.started(),
                        Err(LaunchError::Failed(error)) => turn.failed_to_start(error).await,
                        Err(_) => {}
                    }
                    return outcome;
                }
                Ordered::Earlier(server) => {
                    drop(turn);
                    return Ok(adoption::adopt(provider, *server).await?);
                }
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

    async fn order(
        &self,
        offering: &Offering,
        turn: &mut Turn<'_>,
    ) -> Result<Ordered, ProviderError> {
        let provider = self.provider;
        let mut request = self.request(offering).await?;
        let mut avoided = Vec::new();
        let mut had_placement_error = false;
        loop {
            request.placement_group =
                provider.groups.take_seat(provider, self.claim, &self.class.spec, &avoided).await?;
            let started = Instant::now();
            let error = match provider.hcloud.create_server(&request).await {
                Ok(created) => {
                    provider.ordered.start(request.name, Instant::now());
                    return Ok(Ordered::New(created.into()));
                }
                Err(error) => error,
            };
            telemetry::server_created(false, started.elapsed());
            let refusal = Refusal::of(&error);
            let is_uncertain = error.may_have_taken_effect() && refusal == Refusal::Other;
            if is_uncertain {
                provider.unconfirmed.start(request.name.clone(), Instant::now());
            }
            if is_uncertain || refusal == Refusal::Name {
                provider.ordered.start(request.name.clone(), Instant::now());
                if let Some(server) = earlier_server(provider, self.claim).await? {
                    return Ok(Ordered::Earlier(server.into()));
                }
            }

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
                Refusal::Other => return Err(turn.refused(describe(&error), error.is_transient())),
                Refusal::Group | Refusal::Name => return Err(describe(&error)),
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
            networks: vec![NetworkId(class::id(spec.network_id))],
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
