//! Stands between an operator and both of its APIs, to record, spoil and hold back what passes.

mod watches;

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, bail};
use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use http::{Method, StatusCode, header, request::Parts};
use kube::{
    Client, Config,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{
    net::TcpListener,
    sync::{OwnedMutexGuard, broadcast, mpsc, oneshot},
    task::JoinSet,
};

pub use self::watches::WatchFault;
use crate::Sandbox;

const HETZNER: &str = "/v1";

/// A request that is meant to change something.
#[derive(Clone, Debug)]
pub struct Write {
    /// Its method.
    pub method: Method,
    /// Its path, which for Hetzner begins with `/v1/`.
    pub path: String,
    /// Its body, or `null`.
    pub body: Value,
    /// Whether the API has said that it succeeded.
    pub has_succeeded: bool,
}

/// What happens to one request to the API server, other than a watch or one for a Lease.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// It is refused with this status, and has no effect.
    Refused(StatusCode),
    /// It is the next write, and takes effect, but the connection breaks.
    AnswerLost,
}

/// A write that has taken effect while its sender does not know that yet. No other write passes
/// until this is dropped, which breaks the connection and discards those that wait.
#[derive(Debug)]
pub struct HeldWrite {
    /// What it was.
    pub write: Write,
    answer: oneshot::Sender<()>,
}

impl HeldWrite {
    /// Lets the sender have its answer.
    pub fn release(self) {
        let _ = self.answer.send(());
    }
}

/// A proxy on loopback. It passes on the credentials that it is given, and has none of its own.
pub struct Relay {
    shared: Arc<Shared>,
    address: SocketAddr,
    kubeconfig: NamedTempFile,
    _server: JoinSet<std::io::Result<()>>,
}

struct Shared {
    kubernetes: Client,
    hetzner: Client,
    writes: Mutex<Vec<Write>>,
    mishaps: Mutex<VecDeque<Mishap>>,
    watch_faults: broadcast::Sender<(&'static str, WatchFault)>,
    holder: Mutex<Option<mpsc::UnboundedSender<HeldWrite>>>,
    turn: Arc<tokio::sync::Mutex<()>>,
    /// How many held writes have been left unanswered.
    discards: AtomicU32,
}

impl Relay {
    /// For an operator that would otherwise use `kubeconfig`, which is one of the sandbox's.
    pub async fn start(sandbox: &Sandbox, kubeconfig: &Path) -> Result<Self> {
        let mut theirs = Kubeconfig::read_from(kubeconfig)?;
        let real =
            Config::from_custom_kubeconfig(theirs.clone(), &KubeConfigOptions::default()).await?;
        let client = |mut config: Config| {
            (config.auth_info, config.proxy_url) = (AuthInfo::default(), None);
            config.default_retry = false;
            Client::try_from(config)
        };
        let shared = Arc::new(Shared {
            kubernetes: client(real)?,
            hetzner: client(Config::new(sandbox.simulator().url().parse()?))?,
            writes: Mutex::default(),
            mishaps: Mutex::default(),
            watch_faults: broadcast::Sender::new(16),
            holder: Mutex::default(),
            turn: Arc::default(),
            discards: AtomicU32::new(0),
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let cluster = theirs.clusters.first_mut().and_then(|named| named.cluster.as_mut());
        cluster.context("the kubeconfig has no cluster")?.server =
            Some(format!("http://{address}"));
        let kubeconfig = NamedTempFile::new()?;
        serde_json::to_writer(&kubeconfig, &theirs)?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let routes = Router::new().fallback(serve).with_state(Arc::clone(&shared));
        let server = JoinSet::from_iter([axum::serve(listener, routes).into_future()]);
        Ok(Self { shared, address, kubeconfig, _server: server })
    }

    /// Takes the writes that have been passed on since the last call, but for those of Leases.
    pub fn take_writes(&self) -> Vec<Write> {
        std::mem::take(&mut self.shared.writes.lock())
    }

    /// Replaces the mishaps that are yet to happen.
    pub fn set_mishaps(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        *self.shared.mishaps.lock() = mishaps.into_iter().collect();
    }

    /// Does `fault` to the open watches of `resource`, such as `pods`. An empty name stands for all.
    pub fn spoil_watches(&self, resource: &'static str, fault: WatchFault) {
        let _ = self.shared.watch_faults.send((resource, fault));
    }

    /// Lets writes through one at a time from now on, and hands over each that has succeeded.
    /// Events and Leases are not held.
    pub fn hold_writes(&self) -> mpsc::UnboundedReceiver<HeldWrite> {
        let (holder, held) = mpsc::unbounded_channel();
        *self.shared.holder.lock() = Some(holder);
        held
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    pub(crate) fn hcloud_endpoint(&self) -> String {
        format!("http://{}{HETZNER}", self.address)
    }
}

async fn serve(State(shared): State<Arc<Shared>>, request: Parts, body: Bytes) -> Response {
    // In a task of its own, so that a request which has arrived outlives its sender.
    match tokio::spawn(shared.pass_on(request, body)).await {
        Ok(Ok(answer)) => answer,
        // A body that fails makes the server drop the connection.
        _ => Body::from_stream(futures::stream::iter([Err::<Bytes, _>("broken")])).into_response(),
    }
}

impl Shared {
    async fn pass_on(self: Arc<Self>, mut request: Parts, body: Bytes) -> Result<Response> {
        let (method, path) = (request.method.clone(), request.uri.path().to_owned());
        let query = request.uri.query().unwrap_or_default();
        let (is_watch, is_lease) = (query.contains("watch=true"), path.contains("/leases"));
        let is_write = !method.is_safe() && !is_lease && !query.contains("dryRun");
        let is_hetzner = path.starts_with(HETZNER);
        let mishap = self.mishaps.lock().pop_front_if(|next| {
            !is_watch
                && !is_lease
                && !is_hetzner
                && (is_write || matches!(next, Mishap::Refused(_)))
        });
        if let Some(Mishap::Refused(code)) = mishap {
            let status = json!({"kind": "Status", "status": "Failure", "code": code.as_u16(), "message": "a mishap"});
            return Ok((code, status.to_string()).into_response());
        }
        let holder = self.holder.lock().clone().filter(|_| is_write && !path.ends_with("/events"));
        let _turn = if holder.is_some() { Some(self.turn().await?) } else { None };

        request.headers.remove(header::HOST);
        let api = if is_hetzner { &self.hetzner } else { &self.kubernetes };
        let answer = api.send(http::Request::from_parts(request, body.clone().into())).await;
        if is_write {
            let has_succeeded = answer.as_ref().is_ok_and(|it| it.status().is_success());
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let write = Write { method, path: path.clone(), body, has_succeeded };
            self.writes.lock().push(write.clone());
            let (answer, released) = oneshot::channel();
            if holder
                .is_some_and(|it| has_succeeded && it.send(HeldWrite { write, answer }).is_ok())
                && released.await.is_err()
            {
                self.discards.fetch_add(1, Ordering::SeqCst);
                bail!("the sender has been stopped");
            }
        }
        if mishap.is_some() {
            bail!("the answer is lost");
        }
        let faults = is_watch.then(|| self.watch_faults.subscribe());
        Ok(answer?.map(|body| match faults {
            Some(faults) => watches::spoilable(body, path, faults),
            None => Body::new(body),
        }))
    }

    async fn turn(&self) -> Result<OwnedMutexGuard<()>> {
        let discards = self.discards.load(Ordering::SeqCst);
        let turn = Arc::clone(&self.turn).lock_owned().await;
        if discards != self.discards.load(Ordering::SeqCst) {
            bail!("the sender has been stopped");
        }
        Ok(turn)
    }
}
