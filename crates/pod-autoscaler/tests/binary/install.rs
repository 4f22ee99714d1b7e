//! A release of the chart, with its operator running outside the cluster.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use hcloud_sim::ForeignServer;
use serde_json::Value;
use testkit::{Operator, OperatorCommand, Sandbox, SandboxConfig, eventually};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_pod-autoscaler");
pub(crate) const EXAMPLE: &str = include_str!("../../../../examples/pod-autoscaler.yaml");
pub(crate) const OWNED_BY: &str = "v1.custompodautoscaler.com/owned-by";
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/pod-autoscaler");

pub(crate) struct Install {
    pub operator: Operator,
    pub sandbox: Sandbox,
    command: OperatorCommand,
    /// The operator's.
    pub user: String,
}

impl Install {
    /// In `namespace`, with one node that has nothing to do with any autoscaler.
    pub(crate) async fn new(mode: &str, namespace: &str) -> Result<Self> {
        let mut config = SandboxConfig::default();
        config.nodes.foreign_servers_join = true;
        let sandbox = Sandbox::start(config).await?;
        sandbox.simulator().add_server(ForeignServer::named("control"))?;
        let cluster = sandbox.control_plane();
        let values = format!("--set=mode={mode}");
        cluster
            .helm(&["install", "test", CHART, "-n", namespace, "--create-namespace", &values])
            .await?;
        let line = [
            "get",
            "deployment",
            "test-pod-autoscaler",
            "-n",
            namespace,
            "-o",
            "jsonpath={.spec.template.spec}",
        ];
        let pod: Value = serde_json::from_str(&cluster.kubectl(&line).await?)?;
        let account = pod["serviceAccountName"].as_str().unwrap();
        let kubeconfig = cluster.service_account_kubeconfig(namespace, account).await?;
        let mut command = (Operator::command(BINARY).env_remove("HCLOUD_TOKEN"))
            .env("KUBECONFIG", kubeconfig.to_string_lossy())
            .env("RETRY_SECONDS", "1");
        for entry in pod["containers"][0]["env"].as_array().unwrap() {
            command = command
                .env(entry["name"].as_str().unwrap(), entry["value"].as_str().unwrap_or_default());
        }
        let operator = command.start(&sandbox)?;
        operator.wait_ready().await?;
        Ok(Self {
            operator,
            sandbox,
            command,
            user: format!("system:serviceaccount:{namespace}:{account}"),
        })
    }

    pub(crate) async fn restart(&mut self) -> Result<()> {
        ensure!(self.operator.terminate().await?.success());
        self.operator = self.command.start(&self.sandbox)?;
        self.operator.wait_ready().await
    }

    /// Runs kubectl with arguments that hold no spaces.
    pub(crate) async fn kubectl(&self, line: &str) -> Result<String> {
        self.sandbox.control_plane().kubectl(&line.split(' ').collect::<Vec<_>>()).await
    }

    /// What a JSONPath finds in `objects`, such as `pod web`.
    pub(crate) async fn get(&self, objects: &str, path: &str) -> Result<String> {
        self.kubectl(&format!("get {objects} -o jsonpath={{{path}}}")).await
    }

    pub(crate) async fn patch(&self, object: &str, changes: Value) -> Result<()> {
        self.kubectl(&format!("patch {object} --type=merge -p {changes}")).await.map(drop)
    }

    pub(crate) async fn until(
        &self,
        what: &str,
        check: impl AsyncFnMut() -> Result<()>,
    ) -> Result<()> {
        let outcome = eventually(what, Duration::from_mins(3), check).await;
        outcome.map_err(|error| anyhow!("{error:#}\n{}", self.operator.log_tail()))
    }

    pub(crate) async fn until_equal(
        &self,
        objects: &str,
        path: &str,
        expected: &str,
    ) -> Result<()> {
        self.until(&format!("{path} of {objects} is {expected}"), async || {
            let seen = self.get(objects, path).await?;
            ensure!(seen == expected, "{seen}");
            Ok(())
        })
        .await
    }

    /// Waits until `Ready` is about the present spec, and has this reason and these `words`.
    pub(crate) async fn until_reason(&self, name: &str, reason: &str, words: &str) -> Result<()> {
        self.until(&format!("{name} is {reason}"), async || {
            let object: Value =
                serde_json::from_str(&self.kubectl(&format!("get cpa {name} -o json")).await?)?;
            let ready = &object["status"]["conditions"][0];
            let is_current = ready["observedGeneration"] == object["metadata"]["generation"];
            ensure!(
                is_current
                    && ready["reason"] == reason
                    && ready["message"].to_string().contains(words),
                "{ready}"
            );
            Ok(())
        })
        .await
    }

    pub(crate) async fn may(&self, user: &str, what: &str) -> bool {
        self.kubectl(&format!("auth can-i {what} --as={user}")).await.is_ok()
    }

    /// The operator's requests that were refused for want of a right.
    pub(crate) fn forbidden(&self) -> Result<Vec<String>> {
        let mut requests = self.sandbox.control_plane().audited_requests()?;
        requests.retain(|it| it.user == self.user);
        ensure!(!requests.is_empty(), "the audit log does not show the operator");
        Ok(requests.into_iter().filter(|it| it.status == 403).map(|it| it.uri).collect())
    }
}

/// The example under another name, with more lines of its spec.
pub(crate) fn autoscaler(name: &str, more: &[&str]) -> String {
    more.iter()
        .fold(EXAMPLE.replace("{name: queue-scaler}", &format!("{{name: {name}}}")), |all, line| {
            format!("{all}  {line}\n")
        })
}

pub(crate) const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, \
    selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [\
    {name: main, image: pause, resources: {requests: {cpu: 1500m, memory: 256Mi}}}]}}}}";
