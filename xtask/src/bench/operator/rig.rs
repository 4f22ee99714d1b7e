//! An operator in a sandbox, and the table of what it uses.

use std::convert::Infallible;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::{Operator, OperatorCommand, Sandbox, SandboxConfig, eventually};
use tokio::time::sleep;

use super::pods::{PODS_A_NODE, class_and_pool, workload};
use crate::bench::cluster::until_none_is_pending;
use crate::bench::header;
use crate::objects::manifests;

pub(super) const PATIENCE: Duration = Duration::from_mins(15);
const PROBE_EVERY: Duration = Duration::from_millis(500);
const SCRAPE_EVERY: Duration = Duration::from_secs(30);
/// Longer than the pause between two audits, after which they have nothing left to write.
const SILENCE: Duration = Duration::from_secs(40);

pub(super) struct Rig {
    pub operator: Operator,
    pub sandbox: Sandbox,
    command: OperatorCommand,
}

impl Rig {
    /// With a class and a pool.
    pub(super) async fn start(binary: &Path) -> Result<Self> {
        let prepare = async |sandbox: &Sandbox| sandbox.apply(&manifests(&class_and_pool())).await;
        Ok(Self::with(Operator::command(binary), prepare).await?.0)
    }

    /// With no limit on the network. The operator has a service account, so that the audit log
    /// shows its requests.
    pub(super) async fn with<T>(
        command: OperatorCommand,
        prepare: impl AsyncFnOnce(&Sandbox) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut config = SandboxConfig::default();
        (config.simulator.network_server_limit, config.simulator.rate_limit) = (0, 10_000);
        config.simulator.record_exchanges = true;
        let sandbox = Sandbox::start(config).await?;
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "operator"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "default"}],
        });
        sandbox.apply(&binding.to_string()).await?;
        let prepared = prepare(&sandbox).await?;
        let account =
            sandbox.control_plane().service_account_kubeconfig("default", "default").await?;
        let command =
            command.env("BILLING_AWARE", "false").env("KUBECONFIG", account.to_string_lossy());
        let operator = command.start(&sandbox)?;
        operator.wait_ready().await?;
        Ok((Self { operator, sandbox, command }, prepared))
    }

    /// Starts an operator in place of one that has stopped, and returns once its probes answer.
    pub(super) async fn start_again(&mut self) -> Result<()> {
        self.operator = self.command.start(&self.sandbox)?;
        eventually("it listens", PATIENCE, async || self.operator.probe("/healthz").await).await?;
        Ok(())
    }

    /// Deploys a node's worth of pods for each of `nodes`, and waits until they run.
    pub(super) async fn deploy(&self, group: &str, nodes: u32) -> Result<()> {
        let workloads = (0..nodes).map(|number| workload(group, number, PODS_A_NODE));
        self.sandbox.apply(&manifests(&workloads.collect::<Result<Vec<_>>>()?)).await?;
        let last = format!("deployment/{group}-{}", nodes - 1);
        self.kubectl(&["wait", "--for=condition=Available", "--timeout=15m", &last]).await?;
        until_none_is_pending(&self.sandbox).await
    }

    pub(super) async fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.sandbox.control_plane().kubectl(arguments).await
    }

    /// Waits until the operator has stopped writing.
    pub(super) async fn until_silent(&self) -> Result<()> {
        let is_silent = async || {
            let [_, before] = self.requests()?;
            sleep(SILENCE).await;
            let [_, after] = self.requests()?;
            ensure!(before == after, "{} writes", after - before);
            Ok(())
        };
        eventually("the operator writes nothing", PATIENCE, is_silent).await
    }

    pub(super) fn print_header() {
        header(&[
            "State",
            "Seconds",
            "MiB",
            "Peak MiB",
            "Millicores",
            "Reads",
            "Writes",
            "Slowest probe, ms",
        ]);
    }

    /// Prints what the operator uses during `work`, while it is probed and scraped. A probe that fails
    /// is an error.
    pub(super) async fn measure(
        &self,
        state: &str,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (began, cpu, before) = (Instant::now(), self.operator.usage()?.cpu, self.requests()?);
        let mut slowest = Duration::ZERO;
        tokio::select! {
            done = work => done?,
            Err(error) = self.probe(&mut slowest) => return Err(error),
            Err(error) = self.scrape() => return Err(error),
        }
        let (seconds, usage) = (began.elapsed().as_secs_f64(), self.operator.usage()?);
        let after = self.requests()?;
        println!(
            "| {state} | {seconds:.0} | {:.1} | {:.1} | {:.1} | {} | {} | {} |",
            usage.resident_mib,
            usage.peak_mib,
            usage.cpu.saturating_sub(cpu).as_secs_f64() * 1000.0 / seconds,
            after[0] - before[0],
            after[1] - before[1],
            slowest.as_millis(),
        );
        Ok(())
    }

    pub(super) async fn measure_drain(&self) -> Result<()> {
        let drain = async {
            self.kubectl(&["delete", "nodepool", "default", "--wait=false"]).await?;
            let is_over = async || {
                ensure!(self.sandbox.simulator().servers().is_empty(), "servers");
                Ok(())
            };
            eventually("no server is left", PATIENCE, is_over).await
        };
        self.measure("Every node is drained at once", drain).await
    }

    pub(super) async fn measure_for(&self, state: &str, time: Duration) -> Result<()> {
        self.measure(state, async {
            sleep(time).await;
            Ok(())
        })
        .await
    }

    /// On a task of its own, so that the benchmark's own work does not count as the probe's time.
    async fn probe(&self, slowest: &mut Duration) -> Result<Infallible> {
        loop {
            let probe = self.operator.probe("/healthz");
            let timed = async move {
                let began = Instant::now();
                probe.await?.success().map(|_| began.elapsed())
            };
            *slowest = tokio::spawn(timed).await??.max(*slowest);
            sleep(PROBE_EVERY).await;
        }
    }

    async fn scrape(&self) -> Result<Infallible> {
        loop {
            sleep(SCRAPE_EVERY).await;
            self.operator.metrics().await?;
        }
    }

    /// The reads and the writes so far, apart from those of the Lease.
    fn requests(&self) -> Result<[usize; 2]> {
        let mut requests = self.sandbox.control_plane().audited_requests()?;
        requests.retain(|it| !it.uri.contains("/leases"));
        let reads =
            requests.iter().filter(|it| ["get", "list", "watch"].contains(&&*it.verb)).count();
        Ok([reads, requests.len() - reads])
    }
}
