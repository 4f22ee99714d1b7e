//! A server, how it is shown, and the calls on one that exists.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Project, Sabotage, actions::Step, api_time};
use crate::{
    Labels, ServerType,
    billing::Rate,
    call::Call,
    catalog::Location,
    labels::{check_labels, is_host_name},
    refusal::Refusal,
};

/// A server as its own kernel and its owner's bill see it.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerInfo {
    /// Its id.
    pub id: u64,
    /// Its host name.
    pub name: String,
    /// Its state.
    pub status: ServerStatus,
    /// Its labels.
    pub labels: Labels,
    /// Its size.
    pub server_type: ServerType,
    /// Such as `fsn1`.
    pub location: String,
    /// The id of its image.
    pub image: u64,
    /// The id of its private network.
    pub network: Option<u64>,
    /// The ids of its firewalls.
    pub firewalls: Vec<u64>,
    /// The ids of the keys that it was given.
    pub ssh_keys: Vec<u64>,
    /// Its address in the network, reserved from the moment that it is ordered.
    pub private_ip: Option<Ipv4Addr>,
    /// Its public IPv4 address.
    pub public_ip: Option<Ipv4Addr>,
    /// The text that was posted, or nothing.
    pub user_data: String,
    /// Net, with its IPv4 address.
    pub hourly_price: f64,
    /// The id of its placement group.
    pub placement_group: Option<u64>,
    /// When it was ordered.
    pub created: Timestamp,
    /// When it last finished starting.
    pub running_since: Option<Timestamp>,
    /// Whether it came from [`Simulator::add_server`](crate::Simulator::add_server).
    pub foreign: bool,
}

/// The state of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerStatus {
    /// Being created.
    Initializing,
    /// Being started.
    Starting,
    /// Switched on.
    Running,
    /// Never started, or left behind by a failed action. It is billed.
    Off,
    /// Going, but it still holds its name and its quota.
    Deleting,
}

pub(super) struct Server {
    pub(super) info: ServerInfo,
    pub(super) location: &'static Location,
    /// Those of the server and of its IPv4 address, which are capped apart.
    pub(super) rates: Vec<Rate>,
    pub(super) has_ipv6: bool,
    /// Whether `info.private_ip` shows in the API yet.
    pub(super) attached: bool,
    /// `pending` or `applied`.
    pub(super) firewall_status: &'static str,
    pub(super) protected: bool,
}

impl Server {
    /// The fields that a list is filtered and sorted by.
    fn summary(&self) -> Value {
        let ServerInfo { id, name, status, labels, created, .. } = &self.info;
        json!({
            "id": id, "name": name, "status": status, "labels": labels,
            "created": api_time(*created),
        })
    }
}

impl Project {
    pub(super) fn list_servers(&self, call: &Call) -> Result<Value, Refusal> {
        let summaries = self.servers.values().map(|server| (server.summary(), server));
        call.list_lazily("servers", summaries, |summary, server| self.complete(summary, server))
    }

    pub(super) fn show_server(&self, id: u64) -> Result<Value, Refusal> {
        self.server(id).map(|server| self.complete(server.summary(), server))
    }

    fn complete(&self, mut json: Value, server: &Server) -> Value {
        let info = &server.info;
        let ipv4 = info.public_ip.map(
            |ip| json!({"ip": ip, "blocked": false, "dns_ptr": format!("{}.invalid", info.name)}),
        );
        let ipv6 = server.has_ipv6.then(|| {
            let ip = format!("2001:db8:{:x}::/64", info.id & 0xffff);
            json!({"ip": ip, "blocked": false, "dns_ptr": []})
        });
        let firewall = |id| json!({"id": id, "status": server.firewall_status});
        let firewalls: Vec<_> = info.firewalls.iter().map(firewall).collect();
        let private_net = (info.network.zip(info.private_ip))
            .filter(|_| server.attached)
            .map(|(network, ip)| json!({"network": network, "ip": ip, "alias_ips": []}));
        let server_type = self.catalog.find(&info.server_type.name).map(|entry| &entry.json);
        let group = info.placement_group.and_then(|id| self.show_placement_group(id).ok());
        for (field, value) in [
            ("server_type", json!(server_type)),
            ("location", json!(server.location)),
            ("image", json!(self.show_image(info.image).ok())),
            ("placement_group", json!(group)),
            ("private_net", json!(private_net.as_slice())),
            (
                "public_net",
                json!({
                    "ipv4": ipv4, "ipv6": ipv6, "floating_ips": [],
                    "firewalls": firewalls,
                }),
            ),
            ("locked", self.is_busy(info.id).into()),
            ("protection", json!({"delete": server.protected, "rebuild": server.protected})),
            ("primary_disk_size", info.server_type.disk_gb.into()),
            ("rescue_enabled", false.into()),
            ("volumes", json!([])),
            ("load_balancers", json!([])),
        ] {
            json[field] = value;
        }
        for field in
            ["iso", "backup_window", "outgoing_traffic", "ingoing_traffic", "included_traffic"]
        {
            json[field] = Value::Null;
        }
        json
    }

    pub(super) fn update_server(&mut self, id: u64, call: &Call) -> Result<Value, Refusal> {
        #[derive(Deserialize)]
        struct Update {
            name: Option<String>,
            labels: Option<Labels>,
        }
        let current = &self.server(id)?.info;
        let update: Update = call.json()?;
        let name = update.name.unwrap_or_else(|| current.name.clone());
        let labels = update.labels.unwrap_or_else(|| current.labels.clone());
        check_labels(&labels)?;
        if name != current.name {
            self.check_server_name(&name)?;
        }
        let info = &mut self.server_mut(id)?.info;
        (info.name, info.labels) = (name, labels);
        self.show_server(id)
    }

    pub(super) fn check_server_name(&self, name: &str) -> Result<(), Refusal> {
        if name.len() > 63 || !is_host_name(name) {
            return Err(Refusal::invalid("name", "must be a host name of up to 63 characters"));
        }
        if self.servers.values().any(|server| server.info.name == name) {
            return Err(Refusal::name_taken("server"));
        }
        Ok(())
    }

    /// Starts one step on an idle server, and returns its action.
    pub(super) fn act(
        &mut self,
        id: u64,
        step: Step,
        call: &Call,
        sabotage: Option<&Sabotage>,
    ) -> Result<Value, Refusal> {
        #[derive(Deserialize)]
        struct Attach {
            network: u64,
            ip_range: Option<String>,
        }
        let server = self.server(id)?;
        if self.is_busy(id) {
            return Err(Refusal::new(423, "locked", "another action is running on the server"));
        }
        let info = &server.info;
        let (mut status, mut place) = (info.status, (info.network, info.private_ip));
        match step {
            Step::Delete if server.protected => {
                return Err(Refusal::new(423, "protected", "the server has delete protection"));
            }
            Step::Delete => status = ServerStatus::Deleting,
            Step::Start | Step::Reset => {
                check_interfaces(info.public_ip.is_some() || server.has_ipv6 || server.attached)?;
                status = ServerStatus::Starting;
            }
            Step::Attach if server.attached => {
                return Err(Refusal::new(422, "server_already_attached", "it is in the network"));
            }
            Step::Attach => {
                let Attach { network, ip_range } = call.json()?;
                let ip = self.free_private_ip(network, ip_range.as_deref(), server.location)?;
                place = (Some(network), Some(ip));
            }
            Step::Create | Step::ApplyFirewall => {}
        }
        let info = &mut self.server_mut(id)?.info;
        (info.status, (info.network, info.private_ip)) = (status, place);
        let time = match step {
            Step::Delete => self.config.delete_time,
            _ => self.config.create_time / 4,
        };
        Ok(self.schedule(id, &[step], time, sabotage).into_iter().next().unwrap_or_default())
    }
}

pub(super) fn check_interfaces(has_any: bool) -> Result<(), Refusal> {
    let message = "no public or private network interfaces found";
    has_any.then_some(()).ok_or_else(|| Refusal::invalid("public_net", message))
}
