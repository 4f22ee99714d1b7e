//! The settings of a class.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Bootstrap, Distribution, ImageFamily, ImageSelector, Kubelet, OverheadPercent,
    ResourceSelector, SecretKeyRef, UserData, or_default,
};

/// The settings of new servers.
// The fields of karpenter-provider-hetzner 2.1 must not get stricter: stored classes have to stay valid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.placementGroupIDs) || self.placementGroupStrategy != 'none'",
    "message": "placementGroupIDs contradicts placementGroupStrategy none; remove one of the two",
}, {
    "rule": "!has(self.networkID) || !has(self.networkSelector)",
    "message": "networkID and networkSelector both name the network; remove one of the two",
}, {
    "rule": "has(self.networkID) || has(self.networkSelector) || !has(self.subnet)",
    "message": "subnet needs a network; add networkID or networkSelector",
}, {
    "rule": "has(self.networkID) || has(self.networkSelector) || self.enablePublicIPv4 || self.enablePublicIPv6",
    "message": "a server cannot start without any address; add networkID or enable a public IP",
}, {
    "rule": "!has(self.bootstrap) || self.imageSelector.family == 'custom' || (self.imageSelector.family == 'talos') == (self.bootstrap.distribution == 'talos')",
    "message": "the image family talos goes with the distribution talos, and only with that; change one of the two",
}]))]
pub struct HCloudNodeClassSpec {
    /// The Hetzner locations where servers may be created, such as `fsn1` or `hel1`.
    #[schemars(length(min = 1))]
    pub locations: Vec<String>,
    /// The id of the private network that every server is attached to. With neither this nor
    /// `networkSelector`, servers have only their public addresses.
    #[serde(default, rename = "networkID", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub network_id: Option<i64>,
    /// Finds the private network instead of `networkID`. Exactly one must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network_selector: Option<ResourceSelector>,
    /// The IP range of the subnet that servers join, such as `10.0.1.0/24`. When left out, Hetzner
    /// takes the network's last one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^([0-9]{1,3}\.){3}[0-9]{1,3}/[0-9]{1,2}$"))]
    pub subnet: Option<String>,
    /// Which image servers boot. It is looked up for each architecture.
    pub image_selector: ImageSelector,
    /// The ids of the firewalls that apply to every server.
    #[serde(
        default,
        rename = "firewallIDs",
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub firewall_ids: Vec<i64>,
    /// Finds further firewalls. Each entry must match at least one, and a server takes five in all.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub firewall_selectors: Vec<ResourceSelector>,
    /// The ids of the SSH keys that may log in as root.
    #[serde(
        default,
        rename = "sshKeyIDs",
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub ssh_key_ids: Vec<i64>,
    /// Finds further SSH keys. Each entry must match at least one.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub ssh_key_selectors: Vec<ResourceSelector>,
    /// Labels for the server in the Hetzner project. They do not reach the Node.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Whether a pool's servers are kept on different hosts (`spread`) or not (`none`).
    #[serde(default, deserialize_with = "or_default")]
    pub placement_group_strategy: PlacementGroupStrategy,
    /// The ids of existing placement groups to use, instead of groups created for each pool.
    #[serde(
        default,
        rename = "placementGroupIDs",
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(length(min = 1, max = 50), inner(range(min = 1)), extend("x-kubernetes-list-type" = "set"))]
    pub placement_group_ids: Vec<i64>,
    /// Whether servers get a public IPv4 address, which Hetzner charges for.
    #[serde(default = "enabled", rename = "enablePublicIPv4", deserialize_with = "or_enabled")]
    pub enable_public_ipv4: bool,
    /// Whether servers get a public IPv6 network.
    #[serde(default = "enabled", rename = "enablePublicIPv6", deserialize_with = "or_enabled")]
    pub enable_public_ipv6: bool,
    /// Has the operator write what joins a server to the cluster. When left out, the user data must do that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<Bootstrap>,
    /// A cloud-init file or a Talos machine configuration. With `bootstrap` the join is merged into
    /// it, and otherwise it is sent unchanged. Anyone who can read the class can read it, so prefer
    /// `userDataSecretRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_data: Option<UserData>,
    /// A Secret entry to use instead of `userData`. It is read at each launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_data_secret_ref: Option<SecretKeyRef>,
    /// The kubelet's settings, which tell how much room a new node will have. They are sent to it
    /// only with `bootstrap`. Otherwise they must say what the user data sets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<Kubelet>,
    /// The percentage of a server's advertised memory that its operating system does not see, from
    /// `"0"` to `"49.99"`. When left out, a cautious estimate is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vm_memory_overhead_percent: Option<OverheadPercent>,
}

impl HCloudNodeClassSpec {
    /// A spec with these fields, and the defaults for the rest.
    pub fn new(locations: Vec<String>, network_id: i64, family: ImageFamily) -> Self {
        Self {
            locations,
            network_id: Some(network_id),
            network_selector: None,
            subnet: None,
            image_selector: ImageSelector::newest(family),
            firewall_ids: Vec::new(),
            firewall_selectors: Vec::new(),
            ssh_key_ids: Vec::new(),
            ssh_key_selectors: Vec::new(),
            labels: BTreeMap::new(),
            placement_group_strategy: PlacementGroupStrategy::default(),
            placement_group_ids: Vec::new(),
            enable_public_ipv4: enabled(),
            enable_public_ipv6: enabled(),
            bootstrap: None,
            user_data: None,
            user_data_secret_ref: None,
            kubelet: None,
            vm_memory_overhead_percent: None,
        }
    }

    /// Whether servers run Talos Linux.
    pub fn is_talos(&self) -> bool {
        self.image_selector.family == ImageFamily::Talos
            || self.bootstrap.as_ref().is_some_and(|it| it.distribution == Distribution::Talos)
    }

    /// Whether servers have a public interface, which is all that a firewall filters.
    pub fn is_public(&self) -> bool {
        self.enable_public_ipv4 || self.enable_public_ipv6
    }
}

/// Whether servers join a placement group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlacementGroupStrategy {
    /// They join a group that keeps its members on different hosts.
    #[default]
    Spread,
    /// They join no group.
    None,
}

fn enabled() -> bool {
    true
}

fn or_enabled<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(enabled))
}
