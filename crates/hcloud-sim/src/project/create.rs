//! `POST /servers`, and the many ways in which it is refused.

use std::{net::Ipv4Addr, time::Duration};

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{
    NETWORK_ID, Project, Sabotage, ServerInfo, ServerStatus,
    actions::Step,
    server::{Server, check_interfaces},
};
use crate::{
    Labels, Quotas, Stock,
    billing::{self, IPV4_RATE},
    call::Call,
    catalog::LOCATIONS,
    config::random_secret,
    labels::check_labels,
    refusal::Refusal,
};

const MAX_USER_DATA_BYTES: usize = 32_768;
const MAX_FIREWALLS: usize = 5;
const DEFAULT_LOCATION: &str = "fsn1";
/// A block that is reserved for tests, and routed nowhere.
const FIRST_PUBLIC_IP: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);

/// A running server that somebody else made. It takes up quota and is billed like any other.
#[derive(Clone, Debug)]
pub struct ForeignServer {
    /// Its host name.
    pub name: String,
    /// The name of its type, which may be retired or sold out.
    pub server_type: String,
    /// The name of its location.
    pub location: String,
    /// Its labels.
    pub labels: Labels,
    /// Whether it takes a place in the network.
    pub in_network: bool,
    /// How long ago it was made.
    pub age: Duration,
}

impl ForeignServer {
    /// A new cx23 in fsn1, in the network and without labels.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            server_type: "cx23".to_owned(),
            location: DEFAULT_LOCATION.to_owned(),
            labels: Labels::new(),
            in_network: true,
            age: Duration::ZERO,
        }
    }
}

#[derive(Default, Deserialize)]
struct Order {
    name: String,
    server_type: Reference,
    image: Reference,
    location: Option<Reference>,
    user_data: Option<String>,
    labels: Option<Labels>,
    #[serde(default)]
    ssh_keys: Vec<Reference>,
    #[serde(default)]
    networks: Vec<u64>,
    #[serde(default)]
    firewalls: Vec<FirewallReference>,
    placement_group: Option<u64>,
    #[serde(default)]
    public_net: PublicNet,
    start_after_create: Option<bool>,
}

/// An id or a name.
#[derive(Default)]
struct Reference(String);

impl<'de> Deserialize<'de> for Reference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(name) => Ok(Self(name)),
            Value::Number(id) => Ok(Self(id.to_string())),
            _ => Err(serde::de::Error::custom("must be an id or a name")),
        }
    }
}

impl Reference {
    fn is(&self, id: u64, name: &str) -> bool {
        self.0 == name || self.0 == id.to_string()
    }
}

#[derive(Deserialize)]
struct FirewallReference {
    firewall: u64,
}

#[derive(Deserialize)]
#[serde(default)]
struct PublicNet {
    enable_ipv4: bool,
    enable_ipv6: bool,
}

impl Default for PublicNet {
    fn default() -> Self {
        Self { enable_ipv4: true, enable_ipv6: true }
    }
}

impl Order {
    fn starts(&self) -> bool {
        self.start_after_create.unwrap_or(true)
    }

    /// The checks that need no knowledge of other servers.
    fn check(&self) -> Result<(), Refusal> {
        self.labels.iter().try_for_each(check_labels)?;
        if self.user_data.as_ref().is_some_and(|text| text.len() > MAX_USER_DATA_BYTES) {
            let problem = format!("must be at most {MAX_USER_DATA_BYTES} bytes");
            return Err(Refusal::invalid("user_data", problem));
        }
        if self.firewalls.len() > MAX_FIREWALLS {
            return Err(Refusal::invalid("firewalls", format!("at most {MAX_FIREWALLS} apply")));
        }
        let is_public = self.public_net.enable_ipv4 || self.public_net.enable_ipv6;
        if !is_public && !self.firewalls.is_empty() {
            let message = "a firewall needs a public interface";
            return Err(Refusal::new(422, "private_net_only_server", message));
        }
        check_interfaces(is_public || !self.networks.is_empty() || !self.starts())
    }

    fn steps(&self) -> Vec<Step> {
        [
            (Step::Create, true),
            (Step::Attach, !self.networks.is_empty()),
            (Step::ApplyFirewall, !self.firewalls.is_empty()),
            (Step::Start, self.starts()),
        ]
        .into_iter()
        .filter_map(|(step, needed)| needed.then_some(step))
        .collect()
    }
}

impl Project {
    pub(super) fn create_server(
        &mut self,
        call: &Call,
        sabotage: Option<&Sabotage>,
    ) -> Result<Value, Refusal> {
        let order: Order = call.json()?;
        let (server, stock) = self.build(&order)?;
        self.check_quotas(&server)?;
        stock.check()?;
        let sold_out = (stock == Stock::FailsLater).then(|| Sabotage {
            command: Step::Create.command().to_owned(),
            code: "resource_unavailable".to_owned(),
            message: Stock::SOLD_OUT_MESSAGE.to_owned(),
        });

        let id = self.insert(server);
        self.stats.created += 1;
        let time = self.config.create_time;
        let actions = self.schedule(id, &order.steps(), time, sold_out.as_ref().or(sabotage));
        Ok(json!({
            "server": self.show_server(id)?,
            "action": actions.first(),
            "next_actions": actions.get(1..),
            "root_password": order.ssh_keys.is_empty().then(|| random_secret(20)),
        }))
    }

    pub(crate) fn add_server(&mut self, foreign: ForeignServer) -> Result<u64, Refusal> {
        let architecture = self.catalog.find(&foreign.server_type).map(|e| e.size.architecture);
        let image = self.images.iter().find(|(_, image)| Some(image.architecture) == architecture);
        let (mut server, _) = self.build(&Order {
            name: foreign.name,
            server_type: Reference(foreign.server_type),
            image: Reference(image.map_or_default(|(id, _)| id.to_string())),
            location: Some(Reference(foreign.location)),
            labels: Some(foreign.labels),
            networks: foreign.in_network.then_some(NETWORK_ID).into_iter().collect(),
            ..Order::default()
        })?;
        let created = self.now.checked_sub(foreign.age);
        let created = created.map_err(|_| Refusal::invalid("age", "the age is out of range"))?;
        server.attached = foreign.in_network;
        server.info = ServerInfo {
            status: ServerStatus::Running,
            created,
            running_since: Some(created),
            foreign: true,
            ..server.info
        };
        Ok(self.insert(server))
    }

    /// The server that the order asks for, with the next id, and the stock of its offering.
    fn build(&self, order: &Order) -> Result<(Server, Stock), Refusal> {
        order.check()?;
        self.check_server_name(&order.name)?;
        let entry = self.catalog.find(&order.server_type.0);
        let entry =
            entry.ok_or_else(|| Refusal::new(422, "invalid_server_type", "unknown type"))?;
        let default_location = Reference(DEFAULT_LOCATION.to_owned());
        let wanted = order.location.as_ref().unwrap_or(&default_location);
        let location = LOCATIONS.iter().find(|location| wanted.is(location.id, location.name));
        let location = location.ok_or_else(|| Refusal::invalid("location", "unknown location"))?;
        let offering = entry.offering(location.name).ok_or_else(Stock::unsupported)?;
        let image = self.bootable_image(&order.image.0, &entry.size)?;
        order.placement_group.map(|id| self.check_room_in_group(id)).transpose()?;
        let network = order.networks.first().copied();
        let private_ip = network.map(|id| self.free_private_ip(id, None, location));
        let ssh_keys = order.ssh_keys.iter().map(|wanted| {
            let key = self.resources_in("ssh_keys").find(|key| wanted.is(key.id, &key.name));
            key.map(|key| key.id).ok_or_else(|| Refusal::not_found("SSH key"))
        });
        let firewalls = order.firewalls.iter().map(|wanted| {
            let found = self.resources_in("firewalls").find(|each| each.id == wanted.firewall);
            found.map(|each| each.id).ok_or_else(|| Refusal::not_found("firewall"))
        });

        let has_ipv4 = order.public_net.enable_ipv4;
        let rates: Vec<_> =
            std::iter::once(offering.rate).chain(has_ipv4.then_some(IPV4_RATE)).collect();
        let serial = (self.next_id & 0xffff) as u32;
        let info = ServerInfo {
            id: self.next_id,
            name: order.name.clone(),
            status: ServerStatus::Initializing,
            labels: order.labels.clone().unwrap_or_default(),
            server_type: entry.size.clone(),
            location: location.name.to_owned(),
            image,
            network,
            private_ip: private_ip.transpose()?,
            firewalls: firewalls.collect::<Result<_, _>>()?,
            ssh_keys: ssh_keys.collect::<Result<_, _>>()?,
            public_ip: has_ipv4.then(|| Ipv4Addr::from_bits(FIRST_PUBLIC_IP.to_bits() + serial)),
            user_data: order.user_data.clone().unwrap_or_default(),
            hourly_price: billing::sum(rates.iter().map(|rate| rate.hourly)),
            placement_group: order.placement_group,
            created: self.now,
            running_since: None,
            foreign: false,
        };
        let server = Server {
            info,
            location,
            rates,
            has_ipv6: order.public_net.enable_ipv6,
            attached: false,
            firewall_status: "pending",
            protected: false,
        };
        Ok((server, offering.stock(self.now)))
    }

    fn insert(&mut self, server: Server) -> u64 {
        let id = self.new_id();
        self.servers.insert(id, server);
        id
    }

    /// A quota that is already overdrawn stops only the servers that would use it.
    fn check_quotas(&self, new: &Server) -> Result<(), Refusal> {
        let check = |name, quota: Option<u32>, usage: fn(&Server) -> u32| {
            let total = || self.servers.values().chain([new]).map(usage).sum::<u32>();
            let exceeded = usage(new) > 0 && quota.is_some_and(|quota| total() > quota);
            if exceeded { Err(Refusal::over_quota(name)) } else { Ok(()) }
        };
        let Quotas { servers, primary_ips, dedicated_cores } = self.config.quotas;
        check("server_limit", servers, |_| 1)?;
        check("primary_ip_limit", primary_ips, |server| {
            u32::from(server.info.public_ip.is_some()) + u32::from(server.has_ipv6)
        })?;
        check("dedicated_core_limit", dedicated_cores, |server| {
            let size = &server.info.server_type;
            if size.cpu_type == "dedicated" { size.cores } else { 0 }
        })
    }
}
