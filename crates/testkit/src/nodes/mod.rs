//! Simulated kubelets and the simulated cloud controller manager.
//!
//! They share nothing but the [`Fleet`], and meet each other in the API server as the real ones do.

mod cloud_controller;
mod config;
mod fleet;
mod kubelet;
pub(crate) mod openstack;
mod pods;

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
pub use config::{Boot, Death, NodeConfig, ZoneLabel};
use flate2::read::GzDecoder;
use hcloud_sim::Simulator;
use k8s_openapi::api::core::v1::Node;
use kube::Client;
use tokio::task::JoinSet;

use self::fleet::Fleet;

/// How often each part looks for work, and so how soon it retries a failed request.
const TICK: Duration = Duration::from_millis(50);
/// The requests that each part may have under way.
const CONCURRENCY: usize = 16;
/// Cluster API's bootstrap providers add it, and its Machine controller lifts it.
pub(crate) const MACHINE_TAINT: &str = "node.cluster.x-k8s.io/uninitialized";
const UNINITIALIZED_TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// Turns the simulator's servers into Nodes until it is dropped.
pub(crate) struct Nodes {
    fleet: Arc<Fleet>,
    tasks: tokio::sync::Mutex<JoinSet<()>>,
}

impl Nodes {
    pub(crate) fn start(client: &Client, simulator: Arc<Simulator>, config: NodeConfig) -> Self {
        let fleet = Arc::new(Fleet::new(simulator, config));
        let mut tasks = JoinSet::new();
        tasks.spawn(kubelet::run_all(client.clone(), fleet.clone()));
        tasks.spawn(pods::run(client.clone(), fleet.clone()));
        tasks.spawn(cloud_controller::run(client.clone(), fleet.clone()));
        Self { fleet, tasks: tasks.into() }
    }

    pub(crate) fn configure(&self, change: impl FnOnce(&mut NodeConfig)) {
        self.fleet.configure(change);
    }

    pub(crate) fn kill(&self, name: &str, death: Death) {
        self.fleet.kill(name, death);
    }

    pub(crate) async fn stop(&self) {
        self.tasks.lock().await.shutdown().await;
    }

    /// Resolves when one of the parts stops, which only a panic makes it do.
    pub(crate) async fn failure(&self) -> anyhow::Error {
        let outcome = self.tasks.lock().await.join_next().await;
        anyhow::anyhow!("the simulated nodes stopped: {outcome:?}")
    }
}

/// User data as a server reads it: the base64 of a gzip is unpacked.
pub fn user_data_text(user_data: &str) -> String {
    let packed = STANDARD.decode(user_data).unwrap_or_default();
    let text = std::io::read_to_string(GzDecoder::new(&packed[..]));
    text.unwrap_or_else(|_| user_data.to_owned())
}

pub(crate) fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| &status.conditions).flatten();
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// Whether a request needs no retry: it worked, or its object has since changed or gone.
fn is_settled<T>(outcome: kube::Result<T>) -> bool {
    match outcome {
        Ok(_) => true,
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => true,
        Err(error) => {
            tracing::warn!(%error, "a simulated node's request failed and will be retried");
            false
        }
    }
}
