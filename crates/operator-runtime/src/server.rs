//! The metrics and probe endpoints.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;

use crate::Supervision;
use crate::metrics::Metrics;

const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Two bound sockets: one for `/metrics`, one for `/healthz` and `/readyz`.
#[derive(Debug)]
pub struct Server {
    metrics: Socket,
    probes: Socket,
}

/// An address could not be listened on, most often because it is taken.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address} for {purpose}")]
pub struct BindError {
    address: SocketAddr,
    purpose: &'static str,
    source: io::Error,
}

#[derive(Debug)]
struct Socket {
    listener: TcpListener,
    address: SocketAddr,
}

impl Socket {
    async fn bind(address: SocketAddr, purpose: &'static str) -> Result<Self, BindError> {
        let failed = |source| BindError { address, purpose, source };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener })
    }
}

impl Server {
    /// Binds both addresses now, so that a taken port ends start-up before any work has begun.
    pub async fn bind(metrics: SocketAddr, probes: SocketAddr) -> Result<Self, BindError> {
        Ok(Self {
            metrics: Socket::bind(metrics, "metrics").await?,
            probes: Socket::bind(probes, "health probes").await?,
        })
    }

    /// Where `/metrics` is, with the real port if 0 was asked for.
    pub fn metrics_address(&self) -> SocketAddr {
        self.metrics.address
    }

    /// Where `/healthz` and `/readyz` are, with the real port if 0 was asked for.
    pub fn probes_address(&self) -> SocketAddr {
        self.probes.address
    }

    /// Answers requests until shutdown. It does not wait for open connections, so a stalled client
    /// cannot hold up the exit.
    pub async fn serve(self, metrics: Metrics, supervision: Supervision) {
        let shutdown = supervision.shutdown.clone();
        let (recorded, collectors) = (metrics.clone(), supervision.collectors.clone());
        let scrape = async move || {
            let pieces = recorded.render_in_pieces(&collectors).map(Ok::<_, io::Error>);
            ([(header::CONTENT_TYPE, TEXT)], Body::from_stream(futures::stream::iter(pieces)))
        };
        let metrics_routes = Router::new().route("/metrics", get(scrape));
        let probe_routes = Router::new()
            .route("/healthz", get(alive))
            .route("/readyz", get(ready))
            .with_state(supervision);
        // axum retries a failed accept, so only the last of these ever ends.
        tokio::select! {
            _ = axum::serve(self.metrics.listener, metrics_routes).into_future() => {}
            _ = axum::serve(self.probes.listener, probe_routes).into_future() => {}
            () = metrics.keep_up() => {}
            () = shutdown.cancelled() => {}
        }
    }
}

async fn alive(State(supervision): State<Supervision>) -> (StatusCode, String) {
    let stuck = supervision.liveness.stuck().join(", ");
    if !stuck.is_empty() {
        tracing::error!(loops = stuck, "stuck, so the liveness probe fails");
    }
    verdict("stuck", &stuck)
}

async fn ready(State(supervision): State<Supervision>) -> (StatusCode, String) {
    verdict("waiting for", &supervision.readiness.closed().join(", "))
}

fn verdict(problem: &str, names: &str) -> (StatusCode, String) {
    if names.is_empty() {
        (StatusCode::OK, "ok\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}: {names}\n"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{Ipv4Addr, TcpStream};

    use super::*;
    use crate::metrics::{Family, Kind};

    const BOOT: Family =
        Family { name: "boot_seconds", kind: Kind::Histogram(&[7.0]), labels: &[], help: "Boots" };
    const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

    async fn fetch(address: SocketAddr, path: &'static str) -> (u16, String) {
        let request = move || {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
            let mut answer = String::new();
            stream.read_to_string(&mut answer).unwrap();
            let (head, body) = answer.split_once("\r\n\r\n").unwrap();
            (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
        };
        tokio::task::spawn_blocking(request).await.unwrap()
    }

    #[tokio::test]
    async fn serves_probes_and_metrics_on_their_own_sockets_until_shutdown() {
        let (metrics, supervision) =
            (Metrics::install(&[&[BOOT]]).unwrap(), Supervision::default());
        let Supervision { readiness, shutdown, .. } = supervision.clone();
        let (pods, nodes) = (readiness.gate("pods"), readiness.gate("nodes"));
        let server = Server::bind(ANY_PORT, ANY_PORT).await.unwrap();
        let (scrapes, probes) = (server.metrics_address(), server.probes_address());
        let serving = tokio::spawn(server.serve(metrics, supervision));

        assert_eq!(fetch(probes, "/healthz").await.0, 200);
        assert_eq!(fetch(probes, "/readyz").await, (503, "waiting for: nodes, pods\n".to_owned()));
        pods.open();
        nodes.open();
        assert_eq!(fetch(probes, "/readyz").await.0, 200);
        readiness.gate("pods").close();
        assert_eq!(fetch(probes, "/readyz").await, (503, "waiting for: pods\n".to_owned()));

        BOOT.observe(&[], std::time::Duration::from_secs(3));
        let (_, page) = fetch(scrapes, "/metrics").await;
        assert!(page.contains("boot_seconds_bucket{le=\"7\"} 1"), "{page}");
        assert!(page.contains("# HELP boot_seconds Boots"), "{page}");
        assert_eq!(fetch(probes, "/metrics").await.0, 404);

        let mut stalled = TcpStream::connect(probes).unwrap();
        stalled.write_all(b"GET /hea").unwrap();
        shutdown.cancel();
        serving.await.unwrap();
    }

    #[tokio::test]
    async fn a_taken_address_is_named() {
        let first = Server::bind(ANY_PORT, ANY_PORT).await.unwrap();
        let taken = first.probes_address();
        let error = Server::bind(ANY_PORT, taken).await.unwrap_err();
        assert_eq!(error.to_string(), format!("cannot listen on {taken} for health probes"));
        assert_eq!(error.source.kind(), io::ErrorKind::AddrInUse);
    }
}
