//! Looks up in the Hetzner project what a class names.

use cloud_provider::ProviderError;
use hcloud_api::{Client, Network};
use nodeclass_types::names::condition::{
    IMAGES_READY, LOCATIONS_READY, NETWORK_READY, RESOURCES_READY,
};
use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec, HCloudNodeClassStatus};

use super::{Finding, images, network, resources};
use crate::PriceList;

/// What the project has to say of a class.
#[derive(Clone, Debug, Default)]
pub struct ClassCheck {
    /// Each condition that was checked, with why it does not hold.
    pub conditions: Vec<(&'static str, Result<(), ProviderError>)>,
    /// Its network, if it has one.
    pub network: Option<Network>,
}

/// Checks the network, locations, firewalls, keys and images of `class` as the operator does, and
/// puts what it finds into its status. It only reads.
pub async fn check_class(
    hcloud: &Client,
    prices: &PriceList,
    class: &mut HCloudNodeClass,
) -> ClassCheck {
    let Some(spec) = &class.spec else { return ClassCheck::default() };
    let (network, findings) =
        look_up(hcloud, Ok(prices), spec, class.status.get_or_insert_default()).await;
    let conditions = findings.map(|(type_, finding)| (type_, finding.map_err(Finding::into_error)));
    ClassCheck { conditions: conditions.into(), network }
}

/// A check that could not be made leaves the last answer in `status`.
pub(super) async fn look_up(
    hcloud: &Client,
    prices: Result<&PriceList, &ProviderError>,
    spec: &HCloudNodeClassSpec,
    status: &mut HCloudNodeClassStatus,
) -> (Option<Network>, [(&'static str, Result<(), Finding>); 4]) {
    let (network, resources, images) = tokio::join!(
        network::find(hcloud, spec),
        resources::find(hcloud, spec),
        images::resolve(hcloud, &spec.image_selector),
    );
    let locations = network::check_locations(prices, spec, &network);
    if let Ok(found) = &network {
        status.network_ip_range = found.as_ref().map(|network| network.ip_range.clone());
        let selected = found.as_ref().filter(|_| spec.network_selector.is_some());
        status.selected_network_id = selected.and_then(|network| network.id.0.try_into().ok());
    }
    if let Ok(selected) = &resources {
        status.selected_firewall_ids.clone_from(&selected.firewalls);
        status.selected_ssh_key_ids.clone_from(&selected.ssh_keys);
    }
    if !matches!(images, Err(Finding::Unchecked(_))) {
        status.resolved_images = images.clone().unwrap_or_default();
    }
    let findings = [
        (NETWORK_READY, network.clone().map(drop)),
        (LOCATIONS_READY, locations),
        (RESOURCES_READY, resources.map(drop)),
        (IMAGES_READY, images.map(drop)),
    ];
    (network.ok().flatten(), findings)
}
