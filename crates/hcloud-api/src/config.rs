//! The settings of a client.

use std::{fmt, pin::Pin, sync::Arc, time::Duration};

use crate::{Error, RateLimit};

/// Hetzner's public API.
pub const DEFAULT_ENDPOINT: &str = "https://api.hetzner.cloud/v1";

/// The settings of a [`Client`](crate::Client).
///
/// `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` are read from the environment. A loopback endpoint is
/// always reached directly.
#[derive(Clone, Debug)]
pub struct Config {
    /// The URL up to and including `/v1`. Plain `http` is accepted only for loopback.
    pub endpoint: String,
    /// Sent with every request.
    pub user_agent: String,
    /// The deadline of one request, from connecting to the last byte. Time spent waiting for the
    /// rate limit does not count. Default: 30 s.
    pub request_timeout: Duration,
    /// How often a read is repeated after a transient failure. Default: 3.
    pub read_retries: usize,
    /// The first pause between tries, which then doubles, plus jitter. Default: 500 ms.
    pub retry_delay: Duration,
    /// The pause before the first poll of an action. It grows to four times this. Default: 5 s.
    pub poll_interval: Duration,
    /// The share of the project's request bucket to leave to its other clients. While no more than
    /// that is left, this client uses at most half of the refill. Default: 25.
    pub reserve_percent: u8,
    /// How long the API takes to grant one more request. Default: 1 s.
    pub refill_interval: Duration,
    /// The largest answer that is read, counted after decompression. Default: 16 MiB.
    pub max_response_bytes: usize,
    /// Told of every request, for metrics.
    pub observer: Option<Observer>,
    /// Asked before and during every write.
    pub fence: Option<Fence>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            endpoint: DEFAULT_ENDPOINT.to_owned(),
            user_agent: concat!("hcloud-api/", env!("CARGO_PKG_VERSION")).to_owned(),
            request_timeout: Duration::from_secs(30),
            read_retries: 3,
            retry_delay: Duration::from_millis(500),
            poll_interval: Duration::from_secs(5),
            reserve_percent: 25,
            refill_interval: Duration::from_secs(1),
            max_response_bytes: 16 << 20,
            observer: None,
            fence: None,
        }
    }
}

/// Why a client cannot be built. URLs are not quoted, as they may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The endpoint is not a plain URL.
    #[error(
        "the API endpoint must be a URL such as {DEFAULT_ENDPOINT}, with no user name and no query"
    )]
    Endpoint,
    /// The token would cross the network unencrypted.
    #[error("the API endpoint would send the token to {0} unencrypted; use https://")]
    Unencrypted(String),
    /// The user agent would not survive in an HTTP header.
    #[error("the user agent must be one line of printable text")]
    UserAgent,
    /// The proxy URL is malformed, or of a kind that is not supported.
    #[error("HTTPS_PROXY or ALL_PROXY must be an http:// or https:// URL")]
    Proxy,
    /// TLS cannot be set up.
    #[error("cannot set up TLS: {0}; install a CA bundle or set SSL_CERT_FILE")]
    Tls(String),
}

/// A function that is told of every finished request, retries and polls included.
#[derive(Clone)]
pub struct Observer(pub(crate) Arc<dyn Fn(&RequestReport<'_>) + Send + Sync>);

impl Observer {
    /// Wraps a function, which must not block.
    pub fn new(observe: impl Fn(&RequestReport<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observe))
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

/// Says when a client must not write, as for a replica that has ceased to lead.
#[derive(Clone)]
pub struct Fence(pub(crate) Arc<dyn Fn() -> Closing + Send + Sync>);

type Closing = Pin<Box<dyn Future<Output = ()> + Send>>;

impl Fence {
    /// `until_closed` is called for each write. If its future is ready at once, the write is not
    /// sent, and if it ends before the answer has come, the connection is cut.
    pub fn new<F>(until_closed: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(until_closed())))
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fence")
    }
}

/// One finished request.
#[derive(Clone, Copy, Debug)]
pub struct RequestReport<'a> {
    /// Such as `GET`.
    pub method: &'a str,
    /// The path without ids, such as `/servers/{id}`.
    pub route: &'a str,
    /// The HTTP status, if an answer came.
    pub status: Option<u16>,
    /// Why it failed.
    pub error: Option<&'a Error>,
    /// How long it took.
    pub elapsed: Duration,
    /// The latest rate-limit headers.
    pub rate_limit: Option<RateLimit>,
}
