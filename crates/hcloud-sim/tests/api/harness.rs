use std::{fmt::Debug, time::Duration};

use axum::{body::Bytes, http::Request};
use hcloud_api::{Client, CreateServer, CreatedServer, Error, ImageId, Labels, NetworkId, Token};
use hcloud_sim::{Config, Exchange, NETWORK_ID, Simulator};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy, rt::TokioExecutor};
use serde_json::Value;

pub(crate) const UBUNTU_X86: ImageId = ImageId(1);
pub(crate) const UBUNTU_ARM: ImageId = ImageId(3);
pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const TICK: Duration = Duration::from_millis(5);
/// So long that actions end only when a test moves the clock.
pub(crate) const ACTION_TIME: Duration = Duration::from_mins(10);

pub(crate) struct Harness {
    pub(crate) sim: Simulator,
    pub(crate) client: Client,
}

impl Harness {
    pub(crate) async fn start() -> Self {
        Self::with(Config::default()).await
    }

    pub(crate) async fn with(config: Config) -> Self {
        let (create_time, delete_time) = (ACTION_TIME, ACTION_TIME);
        let config = Config { create_time, delete_time, record_exchanges: true, ..config };
        let sim = Simulator::start(config).await.unwrap();
        Self { client: connect(&sim, |_| {}), sim }
    }

    pub(crate) fn finish_actions(&self) {
        self.sim.advance_clock(ACTION_TIME);
    }

    pub(crate) async fn order(&self, name: &str) -> CreatedServer {
        self.client.create_server(&order(name)).await.unwrap()
    }

    /// Orders a server, lets its actions end, and reports how they went.
    pub(crate) async fn launch(&self, order: &CreateServer) -> Result<CreatedServer, Error> {
        let created = self.client.create_server(order).await?;
        self.finish_actions();
        self.client.wait_for_actions(created.actions()).await?;
        Ok(created)
    }

    pub(crate) fn calls_to(&self, path: &str) -> Vec<Exchange> {
        self.sim.exchanges().into_iter().filter(|exchange| exchange.path == path).collect()
    }

    /// Sends `"METHOD /path"` with the token but without the client.
    pub(crate) async fn raw(&self, line: &str, body: &str) -> (u16, String) {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.sim.url()))
            .header("authorization", format!("Bearer {}", self.sim.token()))
            .body(Full::<Bytes>::from(body.to_owned()));
        let client = legacy::Client::builder(TokioExecutor::new()).build_http();
        let (head, body) = client.request(request.unwrap()).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        (head.status.as_u16(), String::from_utf8(body.into()).unwrap())
    }

    pub(crate) async fn json(&self, line: &str, body: &str) -> Value {
        serde_json::from_str(&self.raw(line, body).await.1).unwrap()
    }
}

pub(crate) fn connect(sim: &Simulator, adjust: impl FnOnce(&mut hcloud_api::Config)) -> Client {
    let mut config = hcloud_api::Config {
        endpoint: sim.endpoint(),
        poll_interval: TICK,
        retry_delay: TICK,
        refill_interval: TICK,
        ..hcloud_api::Config::default()
    };
    adjust(&mut config);
    Client::new(Token::new(sim.token()).unwrap(), config).unwrap()
}

/// A cx23 in fsn1, in the network.
pub(crate) fn order(name: &str) -> CreateServer {
    order_of(name, "cx23", "fsn1")
}

pub(crate) fn order_of(name: &str, server_type: &str, location: &str) -> CreateServer {
    let networks = vec![NetworkId(NETWORK_ID)];
    CreateServer { networks, ..CreateServer::new(name, server_type, location, UBUNTU_X86) }
}

pub(crate) fn labels(key: &str, value: &str) -> Labels {
    [(key.to_owned(), value.to_owned())].into()
}

#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T, Error>, expected: &str) {
    let text = result.unwrap_err().to_string();
    assert!(text.contains(expected), "{text:?} lacks {expected:?}");
}

pub(crate) async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap();
}
