//! Gets a claim exactly one running server.
//!
//! The server is named after the claim and names are unique in a project, so no repeat of an order
//! can buy a second one. Whenever there may be one already, it is looked for before anything else.

mod lanes;
mod order;
mod orders;
mod placement;
mod request;
mod start;
mod stock;

use cloud_provider::{Instance, LaunchError, Marks, ProviderError};
use hcloud_api::{Error, Server};
use jiff::{SignedDuration, Timestamp};
use karpenter_types::NodeClaim;
use kube::ResourceExt;

pub(crate) use self::lanes::Lanes;
pub(crate) use self::orders::Orders;
pub(crate) use self::placement::PlacementGroups;
#[cfg(test)]
pub(crate) use self::request::request;
pub(crate) use self::stock::StockOuts;
use crate::class::Class;
use crate::sizes::Room;
use crate::{HcloudProvider, capacity, delete, failure, labels, ownership};

const FAILED: &str = "LaunchFailed";
/// A class that is applied along with its claim may be seen after it.
const CLASS_MAY_LAG: SignedDuration = SignedDuration::from_secs(10);

/// One try at launching a claim.
struct Launch<'a> {
    provider: &'a HcloudProvider,
    claim: &'a NodeClaim,
    class: &'a Class,
}

/// A server that runs.
struct Launched {
    server: Server,
    warning: Option<ProviderError>,
}

pub(crate) async fn launch(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<Instance, LaunchError> {
    let class = provider.class(&claim.spec.node_class_ref.name).map_err(|missing| {
        let age = claim.creation_timestamp().map(|time| Timestamp::now().duration_since(time.0));
        if age.is_some_and(|age| age < CLASS_MAY_LAG) {
            return ProviderError::new("NodeClassNotFound", missing.to_string()).into();
        }
        missing
    })?;
    let launch = Launch { provider, claim, class: &class };
    // Before anything else, so that no later trouble with the class or the stock discards a server.
    let earlier = if provider.orders.may_have_server(claim) {
        launch.earlier_server().await.map_err(LaunchError::Unfinished)?
    } else {
        None
    };
    let Launched { server, warning } = if let Some(server) = earlier {
        launch.adopt(server).await?
    } else {
        class.check_ready()?;
        launch.order_cheapest().await?
    };

    let size = &server.server_type;
    let capacity = capacity::capacity(&class.spec, size);
    let allocatable = capacity::allocatable(&class.spec, &capacity).map_err(failed)?;
    let mut room = Room { capacity, allocatable };
    if let Ok(prices) = provider.prices().await {
        room = provider.sizes.corrected(&class, &prices, size, room);
    }
    let labels = labels::written(size, &server.location.name, provider.zone_label());
    Ok(Instance {
        provider_id: ownership::provider_id(server.id),
        image_id: server.image.map(|image| image.id.to_string()),
        marks: Marks { labels, annotations: provider.orders.class_of(claim) },
        capacity: room.capacity,
        allocatable: room.allocatable,
        warnings: warning.into_iter().collect(),
    })
}

impl Launch<'_> {
    async fn earlier_server(&self) -> Result<Option<Server>, ProviderError> {
        delete::ordered_for(self.provider, self.claim).await.map_err(|error| describe(&error))
    }
}

fn failed(error: impl std::fmt::Display) -> ProviderError {
    ProviderError::new(FAILED, error.to_string())
}

fn describe(error: &Error) -> ProviderError {
    failure::describe(error, FAILED)
}
