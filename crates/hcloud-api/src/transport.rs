//! One HTTP exchange: connection, proxy, TLS, gzip and the bound on size.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{Connect, HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{ClientConfig, crypto::CryptoProvider};
use tower::{ServiceExt, util::BoxCloneSyncService};
use tower_http::decompression::Decompression;

use crate::{ConfigError, Error, endpoint::Endpoint};

/// Short, so that a write is seldom sent down a connection that a gateway has already dropped.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// Below the request deadline, so that an unreachable API reads as "nothing was sent".
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Transport(
    BoxCloneSyncService<Request<Full<Bytes>>, Response<Incoming>, legacy::Error>,
);

impl Transport {
    pub(crate) fn new(endpoint: &Endpoint) -> Result<Self, ConfigError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        if !endpoint.is_encrypted() {
            // Loopback, so no proxy; and it must work without a CA bundle.
            return Ok(Self::over(tcp));
        }
        let tls = Arc::new(system_tls()?);
        let direct = HttpsConnector::from((tcp, tls.clone()));
        let Some(proxy) = proxy_for(endpoint, |name| std::env::var(name).ok())? else {
            return Ok(Self::over(direct));
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Self::over(HttpsConnector::from((tunnel, tls))))
    }

    fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Self {
        let client = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Self(BoxCloneSyncService::new(client))
    }

    /// Sends the request once and reads the whole answer. Redirects are not followed.
    pub(crate) async fn exchange(
        &self,
        request: Request<Full<Bytes>>,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, Error> {
        let sent = Decompression::new(self.0.clone()).oneshot(request).await;
        let response = sent.map_err(|error| {
            let reason = with_causes(&error);
            if error.is_connect() { Error::Connect(reason) } else { Error::Interrupted(reason) }
        })?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, max_bytes).boxed_unsync();
        match body.collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(Error::Decode(format!("it is larger than {max_bytes} bytes")))
            }
            Err(error) => Err(Error::Interrupted(with_causes(&*error))),
        }
    }
}

/// `Matcher::from_env` would ignore a malformed proxy URL and connect directly.
fn proxy_for(
    endpoint: &Endpoint,
    env: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, ConfigError> {
    if endpoint.is_loopback() {
        return Ok(None);
    }
    let var = |name: &str| env(name).or_else(|| env(&name.to_lowercase())).unwrap_or_default();
    let proxies =
        Matcher::builder().all(var("ALL_PROXY")).https(var("HTTPS_PROXY")).no(var("NO_PROXY"));
    match proxies.build_strict().map_err(|_| ConfigError::Proxy)?.intercept(endpoint.uri()) {
        Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) => {
            Err(ConfigError::Proxy)
        }
        proxy => Ok(proxy),
    }
}

/// Named here, so that the client works whichever provider the process has installed.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is what kube links")]
fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn system_tls() -> Result<ClientConfig, ConfigError> {
    let builder = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| ConfigError::Tls(error.to_string()))?
        .with_native_roots()
        .map_err(|error| ConfigError::Tls(error.to_string()))?;
    Ok(builder.with_no_client_auth())
}

/// hyper's errors say little by themselves; the reason is at the end of the chain.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(host: &str, proxy: &str) -> Result<bool, ConfigError> {
        let endpoint = Endpoint::parse(&format!("https://{host}/v1"))?;
        let env = |name: &str| match name {
            "https_proxy" => Some(proxy.to_owned()),
            "NO_PROXY" => Some(".inner.invalid".to_owned()),
            _ => None,
        };
        proxy_for(&endpoint, env).map(|proxy| proxy.is_some())
    }

    #[test]
    fn the_proxy_is_skipped_for_loopback_and_exempt_hosts() {
        for (host, proxy, proxied) in [
            ("api.invalid", "http://127.0.0.1:1", true),
            ("api.invalid", "127.0.0.1:1", true),
            ("api.invalid", "", false),
            ("api.inner.invalid", "http://127.0.0.1:1", false),
            ("localhost", "http://127.0.0.1:1", false),
        ] {
            assert_eq!(is_proxied(host, proxy).unwrap(), proxied, "{host} {proxy}");
        }
    }

    #[test]
    fn an_unusable_proxy_is_refused_rather_than_bypassed() {
        for proxy in ["socks5://127.0.0.1:1", "htp://127.0.0.1:1", "not a URL"] {
            assert!(matches!(is_proxied("api.invalid", proxy), Err(ConfigError::Proxy)), "{proxy}");
        }
    }
}
