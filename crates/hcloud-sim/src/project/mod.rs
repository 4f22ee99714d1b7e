//! The state of one Hetzner project, and the API calls on it.
//!
//! Nothing runs in the background: [`Project::catch_up`] finishes whatever is due before each look.

mod actions;
mod create;
mod groups;
mod images;
mod resources;
mod routes;
mod server;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

pub(crate) use actions::Sabotage;
pub use create::ForeignServer;
pub use images::Image;
use jiff::Timestamp;
pub use resources::{FIREWALL_ID, NETWORK_ID, Resource, ResourceKind, SSH_KEY_ID};
use serde::{Deserialize, Serialize};
pub use server::{ServerInfo, ServerStatus};

use self::{actions::Action, groups::PlacementGroup, server::Server};
use crate::{Config, Error, Invoice, InvoiceLine, billing, catalog::Catalog, refusal::Refusal};

/// Past 32 bits, to catch a client that stores ids in too little.
const FIRST_ID: u64 = 5_000_000_001;

/// Counts since the simulator started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    /// Requests to the API, refused ones included.
    pub requests: u64,
    /// Accepted orders for a server.
    pub created: u64,
    /// Servers whose deletion has finished.
    pub deleted: u64,
}

pub(crate) struct Project {
    pub(crate) config: Config,
    pub(crate) catalog: Catalog,
    pub(crate) stats: Stats,
    pub(crate) now: Timestamp,
    /// The clock is monotonic: this time, plus what has elapsed since `started`.
    origin: Timestamp,
    started: Instant,
    pub(crate) next_id: u64,
    images: BTreeMap<u64, Image>,
    resources: resources::Resources,
    placement_groups: BTreeMap<u64, PlacementGroup>,
    servers: BTreeMap<u64, Server>,
    /// Deleted servers, each with the end of its billing.
    departed: BTreeMap<u64, (Server, Timestamp)>,
    actions: BTreeMap<u64, Action>,
    /// The running actions, by when they end.
    due: BTreeSet<(Timestamp, u64)>,
}

impl Project {
    pub(crate) fn new(config: Config) -> Result<Self, Error> {
        let now = Timestamp::now();
        Ok(Self {
            catalog: Catalog::load(config.catalog.as_deref(), now)?,
            images: (1..).zip(config.images.iter().cloned()).collect(),
            config,
            stats: Stats::default(),
            now,
            origin: now,
            started: Instant::now(),
            next_id: FIRST_ID,
            resources: resources::initial(),
            placement_groups: BTreeMap::new(),
            servers: BTreeMap::new(),
            departed: BTreeMap::new(),
            actions: BTreeMap::new(),
            due: BTreeSet::new(),
        })
    }

    pub(crate) fn catch_up(&mut self) {
        self.now = later(self.origin, self.started.elapsed());
        while let Some(&(end, action)) = self.due.first()
            && end <= self.now
        {
            self.due.pop_first();
            self.finish(action);
        }
    }

    pub(crate) fn advance_clock(&mut self, by: Duration) {
        self.origin = later(self.origin, by);
    }

    pub(crate) fn servers(&self) -> Vec<ServerInfo> {
        self.servers.values().map(|server| server.info.clone()).collect()
    }

    /// What was posted for a server, even one that has been deleted since.
    pub(crate) fn user_data(&self, id: u64) -> Option<&str> {
        let server = self.servers.get(&id).or_else(|| Some(&self.departed.get(&id)?.0))?;
        Some(&server.info.user_data)
    }

    pub(crate) fn protect(&mut self, id: u64, protected: bool) -> Result<(), Refusal> {
        self.server_mut(id).map(|server| server.protected = protected)
    }

    pub(crate) fn change_server(
        &mut self,
        id: u64,
        change: impl FnOnce(&mut ServerInfo),
    ) -> Result<(), Refusal> {
        self.server_mut(id).map(|server| change(&mut server.info))
    }

    pub(crate) fn invoice(&self) -> Invoice {
        let live = self.servers.values().map(|server| (server, self.now));
        let departed = self.departed.values().map(|(server, end)| (server, *end));
        let mut lines: Vec<_> = live
            .chain(departed)
            .filter(|(server, _)| server.info.status != ServerStatus::Initializing)
            .map(|(Server { info, rates, .. }, end)| {
                let (hours, cost) = billing::charge(rates, info.created, end);
                let (name, server_type) = (info.name.clone(), info.server_type.name.clone());
                InvoiceLine { id: info.id, name, server_type, hours, cost }
            })
            .collect();
        lines.sort_by_key(|line| line.id);
        let total = billing::sum(lines.iter().map(|line| line.cost));
        Invoice { currency: self.config.currency.clone(), total, lines }
    }

    fn server(&self, id: u64) -> Result<&Server, Refusal> {
        self.servers.get(&id).ok_or_else(|| Refusal::not_found("server"))
    }

    fn server_mut(&mut self, id: u64) -> Result<&mut Server, Refusal> {
        self.servers.get_mut(&id).ok_or_else(|| Refusal::not_found("server"))
    }

    fn server_ids(&self, wanted: impl Fn(&Server) -> bool) -> Vec<u64> {
        self.servers.iter().filter(|(_, server)| wanted(server)).map(|(&id, _)| id).collect()
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }
}

pub(crate) fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

/// The API tells time in whole seconds.
fn api_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string()
}
