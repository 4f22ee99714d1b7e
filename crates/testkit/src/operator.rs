//! Runs an operator binary against a sandbox.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::{Command, ExitStatus},
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use rustix::process::Signal;

use crate::{Answer, Relay, Sandbox, Usage, port::Port, process::Process, web};

/// Longer than the 30 s that Kubernetes allows, to leave room for a busy machine.
const EXIT_TIMEOUT: Duration = Duration::from_mins(1);

/// How to run an operator. Made by [`Operator::command`], and good for any number of starts.
#[derive(Debug, Clone)]
pub struct OperatorCommand {
    binary: PathBuf,
    arguments: Vec<String>,
    /// `None` removes a variable.
    variables: BTreeMap<String, Option<String>>,
    /// The `HCLOUD_ENDPOINT` of a relay.
    relayed: Option<String>,
}

impl OperatorCommand {
    /// Adds an argument.
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Sets a variable, in place of any value that the sandbox gives it.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), Some(value.into()));
        self
    }

    /// Leaves out a variable that the sandbox would set.
    pub fn env_remove(mut self, name: impl Into<String>) -> Self {
        self.variables.insert(name.into(), None);
        self
    }

    /// Sends all its requests through `relay`.
    pub fn through(self, relay: &Relay) -> Self {
        let relayed = Some(relay.hcloud_endpoint());
        Self { relayed, ..self }.env("KUBECONFIG", relay.kubeconfig().to_string_lossy())
    }

    /// Starts the operator, without waiting for it to be ready.
    ///
    /// It inherits no environment. It gets [`Sandbox::env`], free ports on 127.0.0.1, the sandbox's
    /// `NETWORK_SERVER_LIMIT`, and `BILLING_AWARE=false` unless this process has that variable.
    /// Changing `HCLOUD_ENDPOINT` is an error: a test must never reach the real API.
    pub fn start(&self, sandbox: &Sandbox) -> Result<Operator> {
        ensure!(
            !self.variables.contains_key("HCLOUD_ENDPOINT")
                && !self.arguments.iter().any(|it| it.starts_with("--hcloud-endpoint")),
            "HCLOUD_ENDPOINT cannot be changed: a sandbox's operator always uses the simulator"
        );
        let [metrics, probes] = [Port::reserve()?, Port::reserve()?];
        let mut variables = sandbox.env();
        variables.extend([
            ("BIND_ADDRESS", "127.0.0.1".to_owned()),
            ("METRICS_PORT", metrics.to_string()),
            ("HEALTH_PROBE_PORT", probes.to_string()),
            ("BILLING_AWARE", std::env::var("BILLING_AWARE").unwrap_or_else(|_| "false".into())),
            ("NETWORK_SERVER_LIMIT", sandbox.network_server_limit().to_string()),
        ]);
        let mut variables: BTreeMap<&str, _> = variables.into_iter().collect();
        variables.extend(self.relayed.clone().map(|endpoint| ("HCLOUD_ENDPOINT", endpoint)));
        for (name, value) in &self.variables {
            match value {
                Some(value) => variables.insert(name, value.clone()),
                None => variables.remove(name.as_str()),
            };
        }

        let url = |port| format!("http://127.0.0.1:{}", variables.get(port).map_or("0", |it| it));
        let mut command = Command::new(&self.binary);
        command.args(&self.arguments).env_clear().envs(&variables);
        Ok(Operator {
            process: sandbox.spawn_operator(command)?,
            metrics_url: url("METRICS_PORT") + "/metrics",
            probe_url: url("HEALTH_PROBE_PORT"),
            _ports: [metrics, probes],
        })
    }
}

/// A running operator. Dropping it kills it, and during a panic prints the end of its log.
///
/// ```no_run
/// # async fn example() -> anyhow::Result<()> {
/// use testkit::{Operator, Sandbox, SandboxConfig};
///
/// let sandbox = Sandbox::start(SandboxConfig::default()).await?;
/// let command = Operator::command("target/debug/karpenter-hetzner").env("LOG_LEVEL", "debug");
/// let operator = command.start(&sandbox)?;
/// operator.wait_ready().await?;
/// assert!(operator.terminate().await?.success());
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Operator {
    process: Process,
    metrics_url: String,
    probe_url: String,
    _ports: [Port; 2],
}

impl Operator {
    /// Begins to describe how to run `binary`.
    pub fn command(binary: impl Into<PathBuf>) -> OperatorCommand {
        OperatorCommand {
            binary: binary.into(),
            arguments: Vec::new(),
            variables: BTreeMap::new(),
            relayed: None,
        }
    }

    /// Waits until `/readyz` succeeds. An error shows the end of the log.
    pub async fn wait_ready(&self) -> Result<()> {
        let is_ready = async || self.probe("/readyz").await?.success().map(drop);
        self.process.wait_until("the operator is ready", is_ready).await
    }

    /// Asks the health port for `path`, such as `/healthz`.
    pub fn probe(&self, path: &str) -> impl Future<Output = Result<Answer>> + use<> {
        let url = format!("{}{path}", self.probe_url);
        async move { get(&url).await }
    }

    /// The text that `/metrics` serves.
    pub async fn metrics(&self) -> Result<String> {
        get(&self.metrics_url).await?.success()
    }

    /// Where the metrics are served.
    pub fn metrics_url(&self) -> &str {
        &self.metrics_url
    }

    /// The URL above `/healthz` and `/readyz`.
    pub fn probe_url(&self) -> &str {
        &self.probe_url
    }

    /// Everything that the operator has printed, on either stream.
    pub fn logs(&self) -> String {
        self.process.log()
    }

    /// The last lines of [`logs`](Self::logs), under a heading.
    pub fn log_tail(&self) -> String {
        self.process.log_tail()
    }

    /// What it has used so far.
    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.process.id())
    }

    /// How it has ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.exit_status()
    }

    /// Keeps it from running for `time`, as a starved or suspended machine would.
    pub async fn freeze(&self, time: Duration) -> Result<()> {
        self.process.signal(Signal::STOP)?;
        tokio::time::sleep(time).await;
        self.process.signal(Signal::CONT)
    }

    /// Sends SIGKILL and returns once the operator is gone. Its log stays readable.
    pub fn kill(&self) {
        self.process.kill();
    }

    /// Sends SIGTERM and waits for the exit status.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.process.signal(Signal::TERM)?;
        self.wait_exit().await
    }

    /// Waits for an operator that is expected to stop by itself.
    pub async fn wait_exit(&self) -> Result<ExitStatus> {
        tokio::time::timeout(EXIT_TIMEOUT, self.process.exited()).await.map_err(|_| {
            anyhow!("the operator still runs after {EXIT_TIMEOUT:?}\n{}", self.log_tail())
        })
    }

    /// Resolves when the operator stops, with an error that shows the end of its log.
    pub async fn failure(&self) -> anyhow::Error {
        self.process.failure().await
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log_tail());
        }
    }
}

async fn get(url: &str) -> Result<Answer> {
    web::send(http::Request::get(url).body(String::new())?).await
}
