//! The network, the firewall, the SSH key and placement groups.

use std::{collections::HashSet, net::Ipv4Addr};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Project, api_time};
use crate::{Labels, call::Call, catalog::Location, labels::check_labels, refusal::Refusal};

/// The id of the project's private network, in `eu-central`.
pub const NETWORK_ID: u64 = 1;
/// The id of the project's firewall.
pub const FIREWALL_ID: u64 = 1;
/// The id of the project's SSH key.
pub const SSH_KEY_ID: u64 = 1;

/// The name of all three.
pub(super) const DEFAULT_NAME: &str = "default";
const CREATED: &str = "2026-01-01T00:00:00+00:00";
const NETWORK_ZONE: &str = "eu-central";
const NETWORK_RANGE: &str = "10.0.0.0/16";
const MAX_GROUPS: usize = 50;
const MAX_GROUP_MEMBERS: usize = 10;

pub(super) struct PlacementGroup {
    name: String,
    labels: Labels,
    created: Timestamp,
}

impl Project {
    pub(super) fn network(&self) -> Value {
        json!({
            "id": NETWORK_ID, "name": DEFAULT_NAME, "created": CREATED, "labels": {},
            "ip_range": NETWORK_RANGE,
            "subnets": [{
                "type": "cloud", "ip_range": NETWORK_RANGE, "network_zone": NETWORK_ZONE,
                "gateway": "10.0.0.1",
            }],
            "servers": self.server_ids(|server| server.attached),
            "load_balancers": [], "routes": [],
            "protection": {"delete": false}, "expose_routes_to_vswitch": false,
        })
    }

    /// The lowest free address, so that a deleted server's is soon used again.
    pub(super) fn free_private_ip(&self, location: &Location) -> Result<Ipv4Addr, Refusal> {
        if location.network_zone != NETWORK_ZONE {
            let message = format!("the network has no subnet in {}", location.network_zone);
            return Err(Refusal::new(422, "no_subnet_available", message));
        }
        let used: HashSet<_> = self.servers.values().filter_map(|s| s.info.private_ip).collect();
        let limit = self.config.network_server_limit;
        (Ipv4Addr::new(10, 0, 0, 2)..Ipv4Addr::new(10, 0, 255, 255))
            .find(|ip| !used.contains(ip))
            .filter(|_| limit == 0 || used.len() < limit)
            .ok_or_else(|| Refusal::new(422, "ip_not_available", "the network is full"))
    }

    pub(super) fn firewall(&self) -> Value {
        let servers = self.server_ids(|server| server.firewall.is_some());
        let applied_to: Vec<_> =
            servers.iter().map(|id| json!({"type": "server", "server": {"id": id}})).collect();
        json!({
            "id": FIREWALL_ID, "name": DEFAULT_NAME, "created": CREATED, "labels": {},
            "rules": [], "applied_to": applied_to,
        })
    }

    pub(super) fn placement_groups(&self) -> impl Iterator<Item = Value> {
        self.placement_groups.keys().filter_map(|&id| self.show_placement_group(id).ok())
    }

    pub(super) fn show_placement_group(&self, id: u64) -> Result<Value, Refusal> {
        let PlacementGroup { name, labels, created } = self.placement_group(id)?;
        Ok(json!({
            "id": id, "name": name, "type": "spread", "labels": labels,
            "created": api_time(*created), "servers": self.members(id),
        }))
    }

    pub(super) fn create_placement_group(&mut self, call: &Call) -> Result<Value, Refusal> {
        #[derive(Deserialize)]
        struct NewGroup {
            name: String,
            r#type: String,
            #[serde(default)]
            labels: Labels,
        }
        let NewGroup { name, r#type, labels } = call.json()?;
        check_labels(&labels)?;
        if r#type != "spread" {
            return Err(Refusal::invalid("type", "must be spread"));
        }
        if name.trim().is_empty() {
            return Err(Refusal::invalid("name", "must not be empty"));
        }
        if self.placement_groups.values().any(|group| group.name == name) {
            return Err(Refusal::name_taken("placement group"));
        }
        if self.placement_groups.len() >= MAX_GROUPS {
            return Err(Refusal::over_quota("placement_group_limit"));
        }
        let id = self.new_id();
        self.placement_groups.insert(id, PlacementGroup { name, labels, created: self.now });
        self.show_placement_group(id)
    }

    pub(super) fn delete_placement_group(&mut self, id: u64) -> Result<(), Refusal> {
        self.placement_group(id)?;
        self.placement_groups.remove(&id);
        for server in self.servers.values_mut() {
            server.info.placement_group.take_if(|group| *group == id);
        }
        Ok(())
    }

    pub(super) fn check_room_in_group(&self, id: u64) -> Result<(), Refusal> {
        self.placement_group(id)?;
        if self.members(id).len() >= MAX_GROUP_MEMBERS {
            let message =
                format!("placement group {id} contains already {MAX_GROUP_MEMBERS} servers");
            return Err(Refusal::new(422, "service_error", message));
        }
        Ok(())
    }

    fn placement_group(&self, id: u64) -> Result<&PlacementGroup, Refusal> {
        self.placement_groups.get(&id).ok_or_else(|| Refusal::not_found("placement group"))
    }

    fn members(&self, group: u64) -> Vec<u64> {
        self.server_ids(|server| server.info.placement_group == Some(group))
    }
}

pub(super) fn ssh_key() -> Value {
    json!({
        "id": SSH_KEY_ID, "name": DEFAULT_NAME, "created": CREATED, "labels": {},
        "fingerprint": (["00"; 16].join(":")), "public_key": "ssh-ed25519 AAAA simulated",
    })
}
