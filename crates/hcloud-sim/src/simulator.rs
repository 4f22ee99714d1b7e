//! The running simulator, and the handle that steers it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{body::Bytes, routing::any, serve::ListenerExt};
use parking_lot::{Mutex, MutexGuard};
use tokio::{net::TcpListener, sync::watch};

use crate::{
    Config, Exchange, Fault, ForeignServer, Image, Invoice, Quotas, Resource, ServerInfo, Stats,
    Stock, bucket::Bucket, call::Call, control, gateway, project::Project, refusal::Refusal,
};

/// Why the simulator cannot start or do as asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// [`Config::catalog`] is unusable.
    #[error("the catalog is not a saved answer to GET /v1/server_types: {0}")]
    Catalog(String),
    /// No port could be opened.
    #[error("cannot listen on 127.0.0.1: {0}")]
    Listen(#[from] std::io::Error),
    /// The change makes no sense in this project.
    #[error("{0}")]
    Refused(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.message)
    }
}

pub(crate) struct World {
    pub(crate) project: Project,
    pub(crate) bucket: Bucket,
    pub(crate) tokens: Vec<String>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) exchanges: Vec<Exchange>,
}

#[derive(Clone)]
pub(crate) struct Shared {
    world: Arc<Mutex<World>>,
    alive: watch::Receiver<()>,
}

impl Shared {
    /// The world as it is now.
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock();
        world.project.catch_up();
        world
    }

    /// Ends when the [`Simulator`] is dropped.
    pub(crate) fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut alive = self.alive.clone();
        async move { while alive.changed().await.is_ok() {} }
    }
}

/// One simulated Hetzner project, served on a free port of 127.0.0.1 until this is dropped.
pub struct Simulator {
    shared: Shared,
    address: SocketAddr,
    token: String,
    _alive: watch::Sender<()>,
}

impl Simulator {
    /// Starts serving, on the current tokio runtime.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let token = config.token.clone();
        let world = World {
            bucket: Bucket::new(config.rate_limit, config.refill_interval),
            project: Project::new(config)?,
            tokens: vec![token.clone()],
            faults: Vec::new(),
            exchanges: Vec::new(),
        };
        let (sender, alive) = watch::channel(());
        let shared = Shared { world: Arc::new(Mutex::new(world)), alive };

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let routes = control::routes().route("/v1/{*path}", any(gateway::serve));
        let server = axum::serve(listener, routes.with_state(shared.clone()));
        tokio::spawn(server.with_graceful_shutdown(shared.stopped()).into_future());
        Ok(Self { shared, address, token, _alive: sender })
    }

    /// The value for `HCLOUD_ENDPOINT`. It ends in `/v1`.
    pub fn endpoint(&self) -> String {
        format!("{}/v1", self.url())
    }

    /// The value for `SIM_URL`, under which the control endpoints are.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The value for `HCLOUD_TOKEN`.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Accepts these tokens from now on, and no others.
    pub fn set_tokens(&self, tokens: &[&str]) {
        self.shared.world().tokens = tokens.iter().map(ToString::to_string).collect();
    }

    /// Gives this id to the next server, image or placement group, to rebuild a saved project.
    /// Those after it count on from there, so leave room.
    pub fn set_next_id(&self, id: u64) {
        self.shared.world().project.next_id = id;
    }

    /// All servers in order of id, those being deleted included.
    pub fn servers(&self) -> Vec<ServerInfo> {
        self.shared.world().project.servers()
    }

    /// The counts so far.
    pub fn stats(&self) -> Stats {
        self.shared.world().project.stats
    }

    /// The bill so far.
    pub fn invoice(&self) -> Invoice {
        self.shared.world().project.invoice()
    }

    /// Every finished request, if [`Config::record_exchanges`] is set.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.shared.world().exchanges.clone()
    }

    /// Adds a fault.
    ///
    /// # Panics
    ///
    /// If the fault could never apply, which would let a test pass without it.
    pub fn inject(&self, fault: Fault) {
        assert_eq!(fault.check(), Ok(()), "{fault:?}");
        self.shared.world().faults.push(fault);
    }

    /// The faults that are not used up yet.
    pub fn faults(&self) -> Vec<Fault> {
        self.shared.world().faults.clone()
    }

    /// Removes all faults.
    pub fn clear_faults(&self) {
        self.shared.world().faults.clear();
    }

    /// Sets the real stock and leaves the `available` flag alone. Either name may be `*`.
    pub fn set_stock(&self, server_type: &str, location: &str, stock: Stock) -> Result<(), Error> {
        self.shared.world().project.catalog.set(server_type, location, Some(stock), None)
    }

    /// Sets the `available` flag and leaves the real stock alone. Either name may be `*`.
    pub fn set_available(
        &self,
        server_type: &str,
        location: &str,
        flag: bool,
    ) -> Result<(), Error> {
        self.shared.world().project.catalog.set(server_type, location, None, Some(flag))
    }

    /// Changes the account's limits.
    pub fn set_quotas(&self, quotas: Quotas) {
        self.shared.world().project.config.quotas = quotas;
    }

    /// Sets what is left in the request bucket, as if another client had used the rest.
    pub fn set_remaining_requests(&self, remaining: u32) {
        let world = &mut *self.shared.world();
        world.bucket.set_remaining(remaining, world.project.now);
    }

    /// Turns a server's delete protection on or off.
    pub fn set_protected(&self, server: u64, protected: bool) -> Result<(), Error> {
        Ok(self.shared.world().project.protect(server, protected)?)
    }

    /// Adds a running server whatever the stock and quota, and returns its id. It does not count as
    /// created.
    pub fn add_server(&self, server: ForeignServer) -> Result<u64, Error> {
        Ok(self.shared.world().project.add_server(server)?)
    }

    /// Starts to delete a server as its owner might in the console. It counts as no request.
    pub fn delete_server(&self, id: u64) -> Result<(), Error> {
        let (method, path) = ("DELETE".to_owned(), format!("/servers/{id}"));
        let call = Call { method, path, query: Vec::new(), body: Bytes::new() };
        Ok(self.shared.world().project.handle(&call, None).map(drop)?)
    }

    /// Adds an image and returns its id.
    pub fn add_image(&self, image: Image) -> u64 {
        self.shared.world().project.add_image(image)
    }

    /// Deletes an image. Servers that were made from it no longer show one.
    pub fn remove_image(&self, id: u64) {
        self.shared.world().project.remove_image(id);
    }

    /// Adds a network, firewall or SSH key, or replaces the one with its id.
    pub fn set_resource(&self, resource: Resource) {
        self.shared.world().project.set_resource(resource);
    }

    /// Deletes a network, firewall or SSH key.
    pub fn remove_resource(&self, resource: &Resource) {
        self.shared.world().project.remove_resource(resource);
    }

    /// Changes a server as its owner might in the console, without any check.
    pub fn change_server(
        &self,
        id: u64,
        change: impl FnOnce(&mut ServerInfo),
    ) -> Result<(), Error> {
        Ok(self.shared.world().project.change_server(id, change)?)
    }

    /// The name of each placement group with the number of its servers, oldest first.
    pub fn placement_groups(&self) -> Vec<(String, usize)> {
        self.shared.world().project.group_sizes()
    }

    /// Moves the project's clock forward, for actions, billing, retirement and the bucket alike.
    pub fn advance_clock(&self, by: Duration) {
        self.shared.world().project.advance_clock(by);
    }
}

impl std::fmt::Debug for Simulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulator").field("address", &self.address).finish_non_exhaustive()
    }
}
