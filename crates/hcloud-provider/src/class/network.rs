//! Finds a class's network, and checks its subnet and locations against that.

use cloud_provider::ProviderError;
use hcloud_api::{Client, LabelSelector, Network, NetworkId};
use nodeclass_types::HCloudNodeClassSpec;

use super::{Finding, id, unchecked, wrong};
use crate::PriceList;

const NOT_FOUND: &str = "NetworkNotFound";

/// `None` if the class wants no network.
pub(super) async fn find(
    hcloud: &Client,
    spec: &HCloudNodeClassSpec,
) -> Result<Option<Network>, Finding> {
    let failed = |error| unchecked("NetworkCheckFailed", error);
    let network = match (spec.network_id, &spec.network_selector) {
        (Some(wanted), _) => {
            let found = hcloud.get_network(NetworkId(id(wanted))).await.map_err(failed)?;
            found.ok_or(wrong(
                NOT_FOUND,
                format!("spec.networkID: the project has no network {wanted}"),
            ))?
        }
        (None, Some(selector)) => {
            let mut found = hcloud.list_networks(&LabelSelector::new()).await.map_err(failed)?;
            found.retain(|network| selector.matches(&network.name, &network.labels));
            if let [first, second, ..] = found.as_slice() {
                let message = format!(
                    "spec.networkSelector: it matches the networks {} and {}; narrow it to one",
                    first.id, second.id
                );
                return Err(wrong("NetworkAmbiguous", message));
            }
            found.pop().ok_or(wrong(
                NOT_FOUND,
                "spec.networkSelector: no network of the project matches",
            ))?
        }
        (None, None) => return Ok(None),
    };
    let ranges: Vec<_> = network.server_subnets().filter_map(|it| it.ip_range.as_deref()).collect();
    if let Some(wanted) = spec.subnet.as_deref().filter(|wanted| !ranges.contains(wanted)) {
        let message = format!(
            "spec.subnet: network {} has no subnet {wanted} for servers; choose from [{}]",
            network.id,
            ranges.join(", ")
        );
        return Err(wrong("SubnetNotFound", message));
    }
    Ok(Some(network))
}

pub(super) fn check_locations(
    prices: Result<&PriceList, &ProviderError>,
    spec: &HCloudNodeClassSpec,
    network: &Result<Option<Network>, Finding>,
) -> Result<(), Finding> {
    let prices = prices.map_err(|error| unchecked("LocationCheckFailed", error))?;
    prices.check_locations(spec).map_err(|error| wrong("LocationNotFound", error.to_string()))?;
    let network = network
        .as_ref()
        .map_err(|_| unchecked("NetworkUnavailable", "the network is not known"))?;
    let Some(network) = network else { return Ok(()) };
    match spec.locations.iter().find(|location| prices.network_zone(location) != network.zone()) {
        Some(location) => Err(wrong(
            "NetworkZoneNotCovered",
            format!(
                "spec.locations: network {} has no subnet in the zone of {location}; remove it",
                network.id
            ),
        )),
        None => Ok(()),
    }
}
