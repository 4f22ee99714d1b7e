//! A sandbox with the operator in it, and the questions that tests ask of it.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use hcloud_sim::Simulator;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node, Pod, Taint};
use karpenter_types::NodeClaim;
use kube::api::{DeleteParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use testkit::{Operator, OperatorCommand, Sandbox, SandboxConfig, eventually};
use tokio::sync::{Semaphore, SemaphorePermit};

use tokio::task::spawn_blocking;

use crate::command::{Run, command};
use crate::release;

/// An eviction that a kill cuts short blocks its PodDisruptionBudget for two minutes.
const PATIENCE: Duration = Duration::from_mins(3);
pub(crate) const SHORT_TIMINGS: &str = "replan=1s,empty-grace=1s,min-drain=100ms,poll=200ms,delete-poll=200ms,\
    retry=200ms,retry-max=1s,action-poll=200ms,order-settles=3s,audit=1s,\
    disruption=1h,start-pause=2s";
/// Those that only the Hetzner provider has.
const HETZNER_TIMINGS: &str = "refused=1s,group-grace=500ms";
/// Without these, no node that has pods is moved, which keeps other tests' counts simple.
pub(crate) const MOVES: &str = "disruption=500ms,move-settling=500ms,move-pause=2s,canary=1s";
/// Several rounds of every loop under those timings.
const A_WHILE: Duration = Duration::from_secs(4);

pub(crate) struct Cluster {
    pub operator: Operator,
    pub sandbox: Sandbox,
    pub command: OperatorCommand,
    pub kubeconfig: PathBuf,
    /// Parts of the paths that the test means the operator to be refused.
    pub forbidden: &'static [&'static str],
    earlier_logs: String,
    _share: SemaphorePermit<'static>,
}

pub(crate) const LEASE: &str = "karpenter-leader-election";
const WHOLE_MACHINE: u32 = 1000;
pub(crate) static MACHINE: Semaphore = Semaphore::const_new(WHOLE_MACHINE as usize);

impl Cluster {
    pub(crate) async fn start() -> Result<Self> {
        Self::with(SandboxConfig::default(), "", &[]).await
    }

    pub(crate) async fn with(
        config: SandboxConfig,
        timings: &str,
        env: &[(&str, &str)],
    ) -> Result<Self> {
        Self::on(MACHINE.acquire().await?, config, timings, env).await
    }

    /// With no other cluster beside it, for a test that is heavy or must not be slowed.
    pub(crate) async fn alone(config: SandboxConfig, timings: &str) -> Result<Self> {
        Self::on(MACHINE.acquire_many(WHOLE_MACHINE).await?, config, timings, &[]).await
    }

    async fn on(
        share: SemaphorePermit<'static>,
        mut config: SandboxConfig,
        timings: &str,
        env: &[(&str, &str)],
    ) -> Result<Self> {
        (config.simulator.record_exchanges, config.reuses_api_server) = (true, true);
        let sandbox = Sandbox::start(config).await?;
        let account = release::account(&sandbox).await?;
        if let Some(rights) = release::feature_rights(env).await? {
            sandbox.apply(&rights).await?;
        }
        let timings = format!("{SHORT_TIMINGS},{HETZNER_TIMINGS},{timings}");
        let command = (Operator::command(crate::BINARY).env("LOG_LEVEL", "debug"))
            .env("KUBECONFIG", account.to_string_lossy())
            .env("LEADER_ELECTION_NAMESPACE", release::NAMESPACE)
            .env("TIMINGS", timings.trim_end_matches(','));
        let command = env.iter().fold(command, |command, (name, value)| command.env(*name, *value));
        Self::around(share, sandbox, command, account).await
    }

    /// Starts the operator, whose `command` uses the kubeconfig of `account`.
    pub(crate) async fn around(
        share: SemaphorePermit<'static>,
        sandbox: Sandbox,
        command: OperatorCommand,
        account: PathBuf,
    ) -> Result<Self> {
        let operator = command.start(&sandbox)?;
        operator.wait_ready().await?;
        Ok(Self {
            operator,
            sandbox,
            command,
            kubeconfig: account,
            forbidden: &[],
            earlier_logs: String::new(),
            _share: share,
        })
    }

    pub(crate) async fn restart(&mut self) -> Result<()> {
        self.operator.kill();
        // Or its term would have to run out.
        self.leases().delete(LEASE, &DeleteParams::default()).await?;
        self.start_again().await
    }

    /// Starts an operator in place of one that has stopped.
    pub(crate) async fn start_again(&mut self) -> Result<()> {
        self.start_again_at_once()?;
        self.operator.wait_ready().await
    }

    pub(crate) fn start_again_at_once(&mut self) -> Result<()> {
        self.earlier_logs += &self.operator.logs();
        self.operator = self.command.start(&self.sandbox)?;
        Ok(())
    }

    /// Restarts the operator with these timings in place of the test's own.
    pub(crate) async fn retime(&mut self, timings: &str) -> Result<()> {
        self.command = self
            .command
            .clone()
            .env("TIMINGS", format!("{SHORT_TIMINGS},{HETZNER_TIMINGS},{timings}"));
        self.restart().await
    }

    pub(crate) fn leases(&self) -> Api<Lease> {
        Api::namespaced(self.sandbox.client(), release::NAMESPACE)
    }

    pub(crate) fn hetzner(&self) -> &Simulator {
        self.sandbox.simulator()
    }

    /// Each server as `type location`, sorted.
    pub(crate) fn servers(&self) -> Vec<String> {
        let servers = self.hetzner().servers().into_iter();
        let mut servers: Vec<_> =
            servers.map(|each| format!("{} {}", each.server_type.name, each.location)).collect();
        servers.sort();
        servers
    }

    /// Each order that has been answered, as `type location`.
    pub(crate) fn orders(&self) -> Vec<String> {
        let calls = self.hetzner().exchanges().into_iter();
        let bodies = calls
            .filter(|it| it.method == "POST" && it.path == "/servers")
            .filter_map(|it| it.request);
        let text = |body: &serde_json::Value, field: &str| body[field].as_str().unwrap().to_owned();
        bodies
            .map(|body| format!("{} {}", text(&body, "server_type"), text(&body, "location")))
            .collect()
    }

    /// Searches every log, metric, event and status for any eight characters of the token.
    pub(crate) async fn assert_token_is_hidden(&self) -> Result<()> {
        let kinds = "get events,nodeclaims,nodepools,hcloudnodeclasses,nodes -A -o json";
        let (objects, metrics) = (self.kubectl(kinds).await?, self.operator.metrics().await?);
        let visible = [self.earlier_logs.clone(), self.operator.logs(), objects, metrics].concat();
        let token = self.hetzner().token();
        for part in (0..=token.len() - 8).map(|start| &token[start..start + 8]) {
            ensure!(!visible.contains(part), "{part} of the token shows");
        }
        Ok(())
    }

    /// Waits until `look` gives `expected`.
    pub(crate) async fn until_equal<T: Debug + PartialEq<U>, U: Debug>(
        &self,
        look: impl Fn() -> T,
        expected: U,
    ) -> Result<()> {
        let check = async || {
            let seen = look();
            ensure!(seen == expected, "{seen:?}");
            Ok(())
        };
        self.until(&format!("it is {expected:?}"), check).await
    }

    /// Waits until the output of a kubectl command has `words` in it.
    pub(crate) async fn until_shown(&self, line: &str, words: &str) -> Result<()> {
        let check = async || {
            let shown = self.kubectl(line).await?;
            ensure!(shown.contains(words), "{shown}");
            Ok(())
        };
        self.until(&format!("{line} shows {words:?}"), check).await
    }

    /// Waits until one of our commands, run on the cluster, prints `words`.
    pub(crate) async fn until_told(&self, line: &str, words: &str) -> Result<()> {
        let check = async || {
            let mut command = command(&line.split(' ').collect::<Vec<_>>());
            command.envs(self.sandbox.env());
            let Run { stdout, stderr, .. } = spawn_blocking(move || Run::of(&mut command)).await?;
            ensure!(stdout.contains(words), "{stdout}{stderr}");
            Ok(())
        };
        self.until(&format!("{line} says {words:?}"), check).await
    }

    /// The names of the objects that `kubectl get` lists with these arguments.
    pub(crate) async fn names(&self, line: &str) -> Result<Vec<String>> {
        let names =
            self.kubectl(&format!("get {line} -o jsonpath={{.items[*].metadata.name}}")).await?;
        Ok(names.split_whitespace().map(str::to_owned).collect())
    }

    /// How many servers have been created, and how many deleted.
    pub(crate) fn turnover(&self) -> (u64, u64) {
        let stats = self.hetzner().stats();
        (stats.created, stats.deleted)
    }

    /// The most servers that there are at once while `work` runs.
    pub(crate) async fn most_servers(
        &self,
        work: impl Future<Output = Result<()>>,
    ) -> Result<usize> {
        let (mut most, mut work) = (0, Box::pin(work));
        loop {
            most = most.max(self.hetzner().servers().len());
            if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(10), &mut work).await {
                return outcome.map(|()| most);
            }
        }
    }

    pub(crate) async fn apply(&self, documents: &[&str]) -> Result<()> {
        self.sandbox.apply(&documents.join("\n---\n")).await
    }

    /// Runs kubectl with arguments that hold no spaces.
    pub(crate) async fn kubectl(&self, line: &str) -> Result<String> {
        self.sandbox.control_plane().kubectl(&line.split(' ').collect::<Vec<_>>()).await
    }

    /// Puts the taint `key:NoSchedule` on every Node or takes it off, and says how many that
    /// changed. `kubectl taint` would undo what the operator writes at the same moment.
    pub(crate) async fn set_taint(&self, key: &str, is_wanted: bool) -> Result<usize> {
        let (api, mut changed) = (Api::<Node>::all(self.sandbox.client()), 0);
        for mut node in self.list::<Node>().await? {
            let taints = node.spec.get_or_insert_default().taints.get_or_insert_default();
            if taints.iter().any(|taint| taint.key == key) != is_wanted {
                taints.retain(|taint| taint.key != key);
                let taint =
                    Taint { key: key.into(), effect: "NoSchedule".into(), ..Taint::default() };
                taints.extend(is_wanted.then_some(taint));
                api.replace(&node.name_any(), &PostParams::default(), &node).await?;
                changed += 1;
            }
        }
        Ok(changed)
    }

    /// Waits until [`set_taint`](Self::set_taint) has changed a Node.
    pub(crate) async fn until_taint_set(&self, key: &str, is_wanted: bool) -> Result<()> {
        self.until(&format!("the taint {key} is changed"), async || {
            ensure!(self.set_taint(key, is_wanted).await? > 0, "on no Node");
            Ok(())
        })
        .await
    }

    pub(crate) async fn list<K>(&self) -> Result<Vec<K>>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        self.sandbox.list().await
    }

    /// Waits for `check` to pass. A failure shows the operator's log.
    pub(crate) async fn until<T>(
        &self,
        what: &str,
        check: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        eventually(what, PATIENCE, check)
            .await
            .map_err(|error| anyhow!("{error:#}\n{}", self.operator.log_tail()))
    }

    /// Waits until exactly `count` pods exist apart from DaemonSets', and all pods run.
    pub(crate) async fn until_running(&self, count: usize) -> Result<()> {
        self.until("every pod runs", async || {
            let pods = self.list::<Pod>().await?;
            let runs = |pod: &Pod| {
                let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
                phase == Some("Running") && pod.metadata.deletion_timestamp.is_none()
            };
            let is_daemon = |pod: &&Pod| {
                pod.metadata.owner_references.iter().flatten().any(|it| it.kind == "DaemonSet")
            };
            let workload = pods.iter().filter(|pod| !is_daemon(pod)).count();
            let waiting: Vec<_> = pods.iter().filter(|pod| !runs(pod)).collect();
            ensure!(
                workload == count && waiting.is_empty(),
                "{workload} pods, {} not running, such as {:?}",
                waiting.len(),
                waiting.first().map(|pod| (&pod.metadata.name, &pod.status))
            );
            Ok(())
        })
        .await
    }

    /// Waits until the operator has found no node for exactly `count` pods.
    pub(crate) async fn until_pending(&self, count: usize) -> Result<()> {
        self.until_sample(&format!(
            "unschedulable_pods_count{{controller=\"provisioner\"}} {count}"
        ))
        .await
    }

    /// Waits until a line of the metrics ends in `sample`.
    pub(crate) async fn until_sample(&self, sample: &str) -> Result<()> {
        let name = sample.split(['{', ' ']).next().unwrap();
        self.until(&format!("the metrics have {sample}"), async || {
            let metrics = self.operator.metrics().await?;
            let lines: Vec<_> = metrics.lines().filter(|line| line.contains(name)).collect();
            ensure!(lines.iter().any(|line| line.ends_with(sample)), "{lines:#?}");
            Ok(())
        })
        .await
    }

    /// Waits until there are `count` servers, Nodes and claims, and the claims are Ready.
    pub(crate) async fn until_nodes(&self, count: usize) -> Result<()> {
        self.until("servers, Nodes and claims agree", async || {
            let claims = self.list::<NodeClaim>().await?;
            let ready = claims.iter().filter(|claim| {
                let status =
                    claim.status.as_ref().filter(|_| claim.metadata.deletion_timestamp.is_none());
                status.is_some_and(|status| {
                    karpenter_types::conditions::is_true(&status.conditions, "Ready")
                })
            });
            let servers = self.hetzner().servers().iter().filter(|server| !server.foreign).count();
            let seen = [servers, self.list::<Node>().await?.len(), claims.len(), ready.count()];
            ensure!(seen == [count; 4], "servers, Nodes, claims, ready claims: {seen:?}");
            Ok(())
        })
        .await
    }

    /// Waits for an event with this reason whose message has `words` in it.
    pub(crate) async fn until_event(&self, reason: &str, words: &str) -> Result<()> {
        self.until(&format!("the event {reason} says {words:?}"), async || {
            let events = self.list::<Event>().await?.into_iter();
            let messages: Vec<_> = events
                .filter(|it| it.reason.as_deref() == Some(reason))
                .filter_map(|it| it.message)
                .collect();
            ensure!(messages.iter().any(|message| message.contains(words)), "{messages:?}");
            Ok(())
        })
        .await
    }

    /// Waits until a condition of `objects`, such as `nodepool/default`, reads `status reason`.
    pub(crate) async fn until_condition(
        &self,
        objects: &str,
        type_: &str,
        expected: &str,
    ) -> Result<()> {
        let path = |field| format!("{{..conditions[?(@.type==\"{type_}\")].{field}}}");
        let line = format!("get {objects} -o jsonpath={}:{}", path("status"), path("reason"));
        self.until(&format!("{type_} of {objects} is {expected}"), async || {
            let seen = self.kubectl(&line).await?.replace(':', " ");
            ensure!(seen == expected, "{seen}");
            Ok(())
        })
        .await
    }

    /// Waits until no Node has a taint, and no claim a trace of a move.
    pub(crate) async fn until_no_move(&self) -> Result<()> {
        self.until("nothing is left of any move", async || {
            let all = self.kubectl("get nodes,nodeclaims -o json").await?;
            for trace in
                ["/disrupted", "/retiring", "/replaces", "DisruptionReason", "deletionTimestamp"]
            {
                ensure!(!all.contains(trace), "{trace}");
            }
            Ok(())
        })
        .await
    }

    /// The types of the servers, sorted.
    pub(crate) fn types(&self) -> Vec<String> {
        self.servers().iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect()
    }

    /// Gives the operator time to do something that it must not.
    pub(crate) async fn wait_a_while(&self) {
        tokio::time::sleep(A_WHILE).await;
    }
}

impl Drop for Cluster {
    /// Every test thereby shows that the chart's rights are enough.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let mut requests = self.sandbox.control_plane().audited_requests().unwrap();
            assert!(!requests.is_empty(), "the audit log does not show the operator");
            requests.retain(|it| {
                it.user.ends_with(release::ACCOUNT)
                    && it.status == 403
                    && !self.forbidden.iter().any(|path| it.uri.contains(path))
            });
            assert_eq!(requests, []);
        }
    }
}

/// The class `default`, with more fields of its spec.
pub(crate) fn class(fields: &str) -> String {
    format!(
        "{{apiVersion: karpenter.hetzner.cloud/v1, kind: HCloudNodeClass, metadata: {{name: default}}, spec: {{\
         locations: [fsn1, nbg1, hel1], networkID: 1, imageSelector: {{family: ubuntu}}, \
         userData: 'register-with-taints: karpenter.sh/unregistered:NoExecute', {fields}}}}}"
    )
}

/// A pool of the class `default`, with more fields of its spec and of its template's spec.
pub(crate) fn pool(name: &str, spec: &str, template: &str) -> String {
    let requirements = if template.contains("requirements:") { "" } else { "requirements: [], " };
    let spec = if spec.is_empty() { String::new() } else { format!("{spec}, ") };
    format!(
        "{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: {name}}}, spec: {{{spec}template: {{spec: {{\
         nodeClassRef: {{group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}}, \
         {requirements}{template}}}}}}}}}"
    )
}

/// Pool fields that allow one server type.
pub(crate) fn only(server_type: &str) -> String {
    format!(
        "requirements: [{{key: node.kubernetes.io/instance-type, operator: In, values: [{server_type}]}}]"
    )
}

/// A Deployment whose pods request `cpu`, with more fields of their spec.
pub(crate) fn deployment(name: &str, replicas: u32, cpu: &str, fields: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}, \
         selector: {{matchLabels: {{app: {name}}}}}, template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{\
         containers: [{{name: main, image: pause, resources: {{requests: {{cpu: {cpu}, memory: 256Mi}}}}}}], \
         {fields}}}}}}}}}"
    )
}

/// A Deployment whose pods each need a node of their own.
pub(crate) fn loners(name: &str, replicas: u32) -> String {
    let term = format!(
        "{{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {name}}}}}}}"
    );
    let apart = format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    );
    deployment(name, replicas, "100m", &apart)
}

/// A claim of the class `default` as someone might write it, with these requirements.
pub(crate) fn claim(name: &str, requirements: &str) -> String {
    format!(
        "{{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {{name: {name}}}, spec: {{{requirements}, \
         nodeClassRef: {{group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}}}}}}"
    )
}

/// A Deployment as a DaemonSet.
pub(crate) fn daemon_set(name: &str, cpu: &str, fields: &str) -> String {
    deployment(name, 1, cpu, fields).replace("Deployment", "DaemonSet").replace("replicas: 1, ", "")
}

/// A class, a pool and one pod that needs the smallest cx type.
pub(crate) fn one_pod() -> String {
    [class(""), pool("default", "", ""), deployment("web", 1, "1500m", "")].join("\n---\n")
}
