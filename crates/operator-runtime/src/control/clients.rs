use std::time::Duration;

use kube::config::InferConfigError;
use kube::{Client, Config};

/// Long enough for a list of pods on a slow API server.
const CALL_TIMEOUT: Duration = Duration::from_mins(1);

/// Two clients for one cluster, since watches and calls need opposite timeouts.
#[derive(Clone)]
pub struct Clients {
    /// For watches, which may be silent for minutes.
    pub watches: Client,
    /// For everything else. It has a deadline, and it never repeats a request by itself: kube would
    /// sit on a refused eviction for minutes.
    pub calls: Client,
}

/// There is no way to reach a cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Neither a kubeconfig nor a service account was found.
    #[error("found no cluster: set KUBECONFIG, or run inside one with a service account")]
    NoConfig(#[source] Box<InferConfigError>),
    /// What was found cannot be used.
    #[error("cannot use the cluster's credentials")]
    Unusable(#[from] kube::Error),
}

impl Clients {
    /// Uses the kubeconfig or else the pod's service account. Nothing is contacted yet.
    pub async fn infer(user_agent: &'static str) -> Result<Self, ConnectError> {
        let mut config =
            Config::infer().await.map_err(|error| ConnectError::NoConfig(error.into()))?;
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(user_agent)));
        config.default_retry = false;
        let watches = Client::try_from(config.clone())?;
        config.read_timeout = Some(CALL_TIMEOUT);
        Ok(Self { watches, calls: Client::try_from(config)? })
    }
}
