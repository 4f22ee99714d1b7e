//! The cluster's servers: one listing that everything shares, corrected by what we do ourselves.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hcloud_api::{Server, ServerId, ServerStatus};
use parking_lot::Mutex;
use pricing_cache::Cooldowns;

pub(crate) struct Inventory {
    servers: Mutex<HashMap<ServerId, Entry>>,
    /// Those that were seen to go. Older answers of the API still name them.
    departed: Cooldowns<ServerId>,
    /// Those that have a Node in this cluster.
    joined: Mutex<HashSet<ServerId>>,
    is_listed: AtomicBool,
}

struct Entry {
    server: Arc<Server>,
    /// A listing that began before this knows less.
    as_of: Instant,
}

impl Entry {
    fn new(mut server: Server, as_of: Instant) -> Self {
        // Most of a server's bytes, and the same for all of its type.
        (server.server_type.prices, server.server_type.locations) = (Vec::new(), Vec::new());
        (server.image, server.placement_group) = (None, None);
        Self { server: Arc::new(server), as_of }
    }
}

impl Inventory {
    /// Remembers a server that has gone for `memory`.
    pub(crate) fn new(memory: Duration) -> Self {
        Self {
            servers: Mutex::default(),
            departed: Cooldowns::new(memory),
            joined: Mutex::default(),
            is_listed: AtomicBool::new(false),
        }
    }

    /// Takes in a listing that `began` then.
    pub(crate) fn replace(&self, listed: Vec<Server>, began: Instant) {
        let mut servers = self.servers.lock();
        servers.retain(|_, entry| entry.as_of > began);
        for server in listed.into_iter().filter(|server| !self.has_departed(server.id)) {
            servers.entry(server.id).or_insert_with(|| Entry::new(server, began));
        }
        self.joined.lock().retain(|id| servers.contains_key(id));
        self.is_listed.store(true, Ordering::Release);
    }

    pub(crate) fn is_listed(&self) -> bool {
        self.is_listed.load(Ordering::Acquire)
    }

    pub(crate) fn record(&self, server: &Server) {
        self.servers.lock().insert(server.id, Entry::new(server.clone(), Instant::now()));
    }

    pub(crate) fn record_deleting(&self, server: &Server) {
        self.record(&Server { status: ServerStatus::Deleting, ..server.clone() });
    }

    pub(crate) fn record_gone(&self, id: ServerId) {
        self.servers.lock().remove(&id);
        self.departed.start(id, Instant::now());
    }

    pub(crate) fn record_joined(&self, id: ServerId) {
        self.joined.lock().insert(id);
    }

    pub(crate) fn get(&self, id: ServerId) -> Option<Arc<Server>> {
        self.servers.lock().get(&id).map(|entry| Arc::clone(&entry.server))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Server>> {
        self.servers.lock().values().map(|entry| Arc::clone(&entry.server)).collect()
    }

    pub(crate) fn has_departed(&self, id: ServerId) -> bool {
        self.departed.is_active(&id, Instant::now())
    }

    pub(crate) fn has_joined(&self, id: ServerId) -> bool {
        self.joined.lock().contains(&id)
    }
}
