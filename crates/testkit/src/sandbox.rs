//! A whole cluster on a simulated Hetzner project.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result};
use hcloud_sim::Simulator;
use http::{Method, Request, header};
use kube::Client;
use serde_json::Value;

use crate::{ControlPlane, NodeConfig, nodes::Nodes, process::Process, web};

/// The `CLUSTER_NAME` of every sandbox.
pub const CLUSTER_NAME: &str = "sandbox";

/// Settings of a [`Sandbox`]. The defaults have short timers, for tests.
#[derive(Debug, Clone, Default)]
pub struct SandboxConfig {
    /// The Hetzner project.
    pub simulator: hcloud_sim::Config,
    /// The kubelets and the cloud controller manager.
    pub nodes: NodeConfig,
    /// Where logs are written and kept. By default they go when the sandbox does.
    pub log_dir: Option<PathBuf>,
    /// Whether etcd and the API server outlive the sandbox, and are emptied for the next such one in
    /// this process. That saves most of a start. It has no effect beside a `log_dir`.
    pub reuses_api_server: bool,
}

/// A real control plane with our CRDs, and a simulated Hetzner project whose servers join it.
///
/// The simulated parts are tasks on the current tokio runtime, so they pause while a test blocks
/// its only thread. Dropping the sandbox stops everything.
pub struct Sandbox {
    nodes: Nodes,
    simulator: Arc<Simulator>,
    control_plane: ControlPlane,
    network_server_limit: usize,
    operators_started: AtomicU32,
}

impl Sandbox {
    /// Starts all parts but the operator, and waits until manifests can be applied.
    pub async fn start(config: SandboxConfig) -> Result<Self> {
        let SandboxConfig { simulator, nodes, log_dir, reuses_api_server } = config;
        let network_server_limit = simulator.network_server_limit;
        let simulator = Arc::new(Simulator::start(simulator).await?);
        if let Some(dir) = &log_dir {
            fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        }
        let mut crds = [karpenter_types::crds(), karpenter_types::gated_crds()].concat();
        crds.push(nodeclass_types::crd());
        let reuse = reuses_api_server && log_dir.is_none();
        let control_plane = ControlPlane::with_crds(crds, log_dir, reuse).await?;
        Ok(Self {
            nodes: Nodes::start(&control_plane.client(), simulator.clone(), nodes),
            simulator,
            control_plane,
            network_server_limit,
            operators_started: AtomicU32::new(0),
        })
    }

    /// The cluster.
    pub fn control_plane(&self) -> &ControlPlane {
        &self.control_plane
    }

    /// The Hetzner project.
    pub fn simulator(&self) -> &Simulator {
        &self.simulator
    }

    /// A Kubernetes client with every permission.
    pub fn client(&self) -> Client {
        self.control_plane.client()
    }

    /// Changes how the nodes behave from now on.
    pub fn configure_nodes(&self, change: impl FnOnce(&mut NodeConfig)) {
        self.nodes.configure(change);
    }

    /// Makes the kubelet of the server `name` report that it is not Ready, and do nothing more.
    pub fn kill_node(&self, name: &str, death: crate::Death) {
        self.nodes.kill(name, death);
    }

    /// Stops the scheduler, the controller manager and the simulated nodes for good, so that objects
    /// stay as they are written.
    pub async fn stand_still(&self) {
        self.nodes.stop().await;
        self.control_plane.stop_controllers();
    }

    /// The variables that point an operator or a shell at this sandbox.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("KUBECONFIG", self.control_plane.kubeconfig().display().to_string()),
            ("KUBECTL", self.control_plane.kubectl_path().display().to_string()),
            ("HCLOUD_ENDPOINT", self.simulator.endpoint()),
            ("HCLOUD_TOKEN", self.simulator.token().to_owned()),
            ("CLUSTER_NAME", CLUSTER_NAME.to_owned()),
            ("LEADER_ELECTION_NAMESPACE", "kube-system".to_owned()),
            ("SIM_URL", self.simulator.url()),
        ]
    }

    /// Runs `kubectl apply` on any number of YAML documents.
    pub async fn apply(&self, yaml: &str) -> Result<()> {
        // Fetching the schemas to make a patch would take most of the time. Validation stays strict.
        self.kubectl_on(yaml, &["apply", "--openapi-patch=false"]).await
    }

    /// Runs `kubectl delete` on any number of YAML documents, without waiting for finalizers.
    pub async fn delete(&self, yaml: &str) -> Result<()> {
        self.kubectl_on(yaml, &["delete", "--ignore-not-found", "--wait=false"]).await
    }

    /// Calls the simulated Hetzner API as a person with the token would, at a `path` such as
    /// `/servers`. It counts as a request. A `body` of `null` sends none.
    pub async fn hcloud(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(self.simulator.endpoint() + path)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.simulator.token()))
            .header(header::CONTENT_TYPE, "application/json")
            .body(if body.is_null() { String::new() } else { body.to_string() })?;
        let answer = web::send(request).await?.success()?;
        Ok(if answer.is_empty() { Value::Null } else { serde_json::from_str(&answer)? })
    }

    /// Resolves when a part stops, with an error that says which and why.
    pub async fn failure(&self) -> anyhow::Error {
        tokio::select! {
            error = self.control_plane.failure() => error,
            error = self.nodes.failure() => error,
        }
    }

    pub(crate) fn shared_simulator(&self) -> Arc<Simulator> {
        Arc::clone(&self.simulator)
    }

    pub(crate) fn network_server_limit(&self) -> usize {
        self.network_server_limit
    }

    /// Each operator gets a log of its own: `operator.log`, `operator-2.log` and so on.
    pub(crate) fn spawn_operator(&self, command: Command) -> Result<Process> {
        let name = match self.operators_started.fetch_add(1, Ordering::Relaxed) {
            0 => "operator".to_owned(),
            earlier => format!("operator-{}", earlier + 1),
        };
        Process::spawn(&name, command, self.control_plane.log_dir())
    }

    async fn kubectl_on(&self, yaml: &str, arguments: &[&str]) -> Result<()> {
        // kubectl takes input that opens with a brace for JSON, even if it is YAML in flow style.
        let input = format!("# YAML\n{yaml}");
        let arguments = [arguments, &["--filename=-"]].concat();
        self.control_plane.kubectl_with_stdin(&arguments, &input).await.map(drop)
    }
}
