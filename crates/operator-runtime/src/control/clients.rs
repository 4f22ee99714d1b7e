use std::path::Path;
use std::time::Duration;

use kube::client::{Body, ClientBuilder};
use kube::config::{InferConfigError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::filter::FilterLayer;
use tower::limit::ConcurrencyLimitLayer;

use crate::Leadership;

/// Long enough for a list of pods on a slow API server.
const CALL_TIMEOUT: Duration = Duration::from_mins(1);
/// Longer than a watch lasts. Without it, a list whose server has died would be awaited for ever.
const WATCH_TIMEOUT: Duration = Duration::from_mins(6);
/// Each call in flight needs a connection of its own, with its buffers.
const CONCURRENT_CALLS: usize = 24;

/// Two clients for one cluster, since watches and calls need opposite timeouts.
#[derive(Clone)]
pub struct Clients {
    /// For watches, which may be silent for minutes, and for an [`Election`](crate::Election).
    pub watches: Client,
    /// For everything else. It has a deadline, and it never repeats a request by itself: kube would
    /// sit on a refused eviction for minutes. It writes only while the process leads.
    pub calls: Client,
}

/// There is no way to reach a cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Neither a kubeconfig nor a service account was found.
    #[error("found no cluster: set KUBECONFIG, or run inside one with a service account")]
    NoConfig(#[source] Box<InferConfigError>),
    /// A file that was named is no kubeconfig with a current context.
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    /// What was found cannot be used.
    #[error("cannot use the cluster's credentials")]
    Unusable(#[from] kube::Error),
}

impl Clients {
    /// Clients whose every request fails, for code that must only look at what it is given.
    pub fn unconnected() -> Self {
        let refuse =
            async |_| Err::<http::Response<Body>, _>("there is no connection to a cluster");
        let client = Client::new(tower::service_fn(refuse), "default");
        Self { watches: client.clone(), calls: client }
    }

    /// Uses the kubeconfig or else the pod's service account. Nothing is contacted yet.
    pub async fn infer(
        user_agent: &'static str,
        leadership: Leadership,
    ) -> Result<Self, ConnectError> {
        let config = Config::infer().await.map_err(|error| ConnectError::NoConfig(error.into()))?;
        Self::new(config, user_agent, leadership)
    }

    /// Uses the current context of the kubeconfig at `path`.
    pub async fn from_file(
        path: &Path,
        user_agent: &'static str,
        leadership: Leadership,
    ) -> Result<Self, ConnectError> {
        let read = async {
            let options = KubeConfigOptions::default();
            Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await
        };
        let config = read.await.map_err(|error| {
            ConnectError::Kubeconfig(match error {
                // The parser would quote the lines around a token.
                KubeconfigError::Parse(_) => format!("{} is malformed", path.display()),
                other => other.to_string(),
            })
        })?;
        Self::new(config, user_agent, leadership)
    }

    fn new(
        mut config: Config,
        user_agent: &'static str,
        leadership: Leadership,
    ) -> Result<Self, ConnectError> {
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(user_agent)));
        config.default_retry = false;
        // Or the time for which a connection has been idle would count against its next request.
        config.reset_reader_on_write = true;
        config.read_timeout = Some(WATCH_TIMEOUT);
        let watches = Client::try_from(config.clone())?;
        config.read_timeout = Some(CALL_TIMEOUT);
        let fence = FilterLayer::new(move |request: http::Request<Body>| {
            let is_allowed = request.method().is_safe() || leadership.is_leading();
            is_allowed.then_some(request).ok_or("nothing was sent, as this replica does not lead")
        });
        // The fence is the inner layer, as a term may end while a call waits for its turn.
        let calls = ClientBuilder::try_from(config)?.with_layer(&fence);
        let calls = calls.with_layer(&ConcurrencyLimitLayer::new(CONCURRENT_CALLS));
        Ok(Self { watches, calls: calls.build() })
    }
}
