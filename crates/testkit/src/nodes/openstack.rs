//! A simulated server that passes for an OpenStack instance, by its labels.

use hcloud_sim::ServerInfo;

pub(crate) const FLAVOR: &str = "openstack/flavor";
pub(crate) const ZONE: &str = "openstack/zone";
/// There if the cloud controller manager puts the region into provider ids.
pub(crate) const REGION: &str = "openstack/region";

/// What the cloud controller manager gives the Node of `server`.
pub(crate) fn provider_id(server: &ServerInfo) -> String {
    if server.labels.contains_key(FLAVOR) {
        instance_id(server.id, server.labels.get(REGION).map_or("", String::as_str))
    } else {
        format!("hcloud://{}", server.id)
    }
}

pub(crate) fn instance_id(server: u64, region: &str) -> String {
    format!("openstack://{region}/00000000-0000-4000-8000-{server:012}")
}

pub(crate) fn server_id(provider_id: &str) -> Option<u64> {
    let of_instance = || provider_id.strip_prefix("openstack://")?.rsplit('-').next();
    provider_id.strip_prefix("hcloud://").or_else(of_instance)?.parse().ok()
}
