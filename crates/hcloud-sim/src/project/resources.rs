//! Networks, firewalls and SSH keys.

use std::collections::{BTreeMap, HashSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde_json::{Value, json};

use super::Project;
use crate::{Labels, catalog::Location, refusal::Refusal};

/// The id of the project's first private network, in `eu-central`.
pub const NETWORK_ID: u64 = 1;
/// The id of the project's first firewall.
pub const FIREWALL_ID: u64 = 1;
/// The id of the project's first SSH key.
pub const SSH_KEY_ID: u64 = 1;

const CREATED: &str = "2026-01-01T00:00:00+00:00";
const NETWORK_ZONE: &str = "eu-central";
const FIRST_SUBNET: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 16);

/// Something that a server refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// What it is.
    pub kind: ResourceKind,
    /// Its id among those of its kind.
    pub id: u64,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
}

/// What a [`Resource`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    /// A private network in `eu-central`, with these subnets.
    Network(Vec<Ipv4Net>),
    /// A firewall.
    Firewall,
    /// An SSH key.
    SshKey,
}

/// By the name of their collection, and by id.
pub(super) type Resources = BTreeMap<(&'static str, u64), Resource>;

impl Resource {
    /// One without labels.
    pub fn new(kind: ResourceKind, id: u64, name: &str) -> Self {
        Self { kind, id, name: name.to_owned(), labels: Labels::new() }
    }

    fn key(&self) -> (&'static str, u64) {
        let collection = match self.kind {
            ResourceKind::Network(_) => "networks",
            ResourceKind::Firewall => "firewalls",
            ResourceKind::SshKey => "ssh_keys",
        };
        (collection, self.id)
    }
}

pub(super) fn initial() -> Resources {
    [
        (ResourceKind::Network(vec![FIRST_SUBNET]), NETWORK_ID),
        (ResourceKind::Firewall, FIREWALL_ID),
        (ResourceKind::SshKey, SSH_KEY_ID),
    ]
    .map(|(kind, id)| Resource::new(kind, id, "default"))
    .map(|resource| (resource.key(), resource))
    .into()
}

impl Project {
    pub(crate) fn set_resource(&mut self, resource: Resource) {
        self.resources.insert(resource.key(), resource);
    }

    pub(crate) fn remove_resource(&mut self, resource: &Resource) {
        self.resources.remove(&resource.key());
    }

    pub(super) fn resources_in(&self, collection: &str) -> impl Iterator<Item = &Resource> {
        self.resources.values().filter(move |resource| resource.key().0 == collection)
    }

    pub(super) fn show_resource(&self, Resource { kind, id, name, labels }: &Resource) -> Value {
        let mut shown = match kind {
            ResourceKind::Network(subnets) => {
                let subnets = subnets.iter().map(|range| {
                    json!({
                        "type": "cloud", "ip_range": range.to_string(),
                        "network_zone": NETWORK_ZONE, "gateway": "10.0.0.1",
                    })
                });
                let servers =
                    self.server_ids(|server| server.attached && server.info.network == Some(*id));
                json!({
                    "ip_range": "10.0.0.0/8", "subnets": subnets.collect::<Vec<_>>(),
                    "servers": servers, "load_balancers": [], "routes": [],
                    "protection": {"delete": false}, "expose_routes_to_vswitch": false,
                })
            }
            ResourceKind::Firewall => {
                let servers = self.server_ids(|server| server.info.firewalls.contains(id));
                let applied_to =
                    servers.iter().map(|id| json!({"type": "server", "server": {"id": id}}));
                json!({"rules": [], "applied_to": applied_to.collect::<Vec<_>>()})
            }
            ResourceKind::SshKey => json!({
                "fingerprint": (["00"; 16].join(":")), "public_key": "ssh-ed25519 AAAA simulated",
            }),
        };
        (shown["id"], shown["name"]) = (json!(id), json!(name));
        (shown["created"], shown["labels"]) = (json!(CREATED), json!(labels));
        shown
    }

    /// The lowest free address, so that a deleted server's is soon used again. Without a `range`,
    /// it is in the last subnet.
    pub(super) fn free_private_ip(
        &self,
        network: u64,
        range: Option<&str>,
        location: &Location,
    ) -> Result<Ipv4Addr, Refusal> {
        let Some(ResourceKind::Network(subnets)) =
            self.resources.get(&("networks", network)).map(|resource| &resource.kind)
        else {
            return Err(Refusal::not_found("network"));
        };
        let named = subnets.iter().filter(|each| range.is_none_or(|it| it == each.to_string()));
        let Some(subnet) = named.max().filter(|_| location.network_zone == NETWORK_ZONE) else {
            let message = format!("the network has no such subnet in {}", location.network_zone);
            return Err(Refusal::new(422, "no_subnet_available", message));
        };
        let members = self.servers.values().filter(|server| server.info.network == Some(network));
        let used: HashSet<_> = members.filter_map(|server| server.info.private_ip).collect();
        let limit = self.config.network_server_limit;
        // The first address is the gateway's.
        (subnet.hosts().skip(1))
            .find(|ip| !used.contains(ip))
            .filter(|_| limit == 0 || used.len() < limit)
            .ok_or_else(|| Refusal::new(422, "ip_not_available", "the network is full"))
    }
}
