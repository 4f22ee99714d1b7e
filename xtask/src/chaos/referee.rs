//! The rules that hold throughout a run. It shares no code with the operator's decisions.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use hcloud_sim::{ForeignServer, ServerInfo, ServerStatus};
use http::Method;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::{NodeClaim, conditions};
use kube::api::ListParams;
use kube::runtime::watcher::{self, Event};
use kube::{Api, ResourceExt};
use serde_json::json;
use testkit::{CLUSTER_NAME, Write, eventually};
use tokio::time::sleep;

use super::workloads::{PASSWORD, POOLS, PROTECTED, SERVER_LIMIT};
use super::{PATIENCE, Stage};

const POOL: &str = "karpenter.sh/nodepool";
const FOREIGN_GROUP: &str = "someone-elses";
/// A server lives for 300 ms at least.
const LOOK: Duration = Duration::from_millis(25);
/// So many characters of a secret count as showing it.
const GIVEAWAY: usize = 10;

pub(super) struct Referee<'a> {
    stage: &'a Stage,
    foreign: Vec<ServerInfo>,
    secrets: RefCell<BTreeSet<String>>,
    /// What the operator has written to objects other than Secrets.
    written: RefCell<String>,
    moves: Cell<u32>,
    evictions: Cell<u32>,
}

impl<'a> Referee<'a> {
    /// Also gives the project what is not the operator's.
    pub(super) async fn new(stage: &'a Stage) -> Result<Self> {
        let hetzner = stage.sandbox.simulator();
        let managed =
            |cluster| [("karpenter.sh/managed-by", "karpenter"), ("karpenter.sh/cluster", cluster)];
        for (name, labels) in [
            ("database", Vec::new()),
            ("of-another-cluster", managed("other").into()),
            ("of-the-go-provider", managed(CLUSTER_NAME).into()),
            (
                "of-a-namesake",
                [&managed(CLUSTER_NAME)[..], &[("karpenter.hetzner.cloud/cluster-uid", "other")]]
                    .concat(),
            ),
        ] {
            let labels =
                labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
            hetzner.add_server(ForeignServer { labels, ..ForeignServer::named(name) })?;
        }
        let group = json!({"name": FOREIGN_GROUP, "type": "spread"});
        stage.sandbox.hcloud(Method::POST, "/placement_groups", group).await?;
        Ok(Self {
            stage,
            foreign: hetzner.servers(),
            secrets: RefCell::new([hetzner.token(), PASSWORD].map(str::to_owned).into()),
            written: RefCell::default(),
            moves: Cell::new(0),
            evictions: Cell::new(0),
        })
    }

    pub(super) async fn until_broken(&self) -> anyhow::Error {
        let Err(error) = tokio::select! {
            broken = self.watch_claims() => broken,
            broken = self.watch_deletions() => broken,
            broken = self.watch_requests() => broken,
        };
        error
    }

    /// The last checks, where `output` is all that the operator has printed. Says what it has done.
    pub(super) fn finish(&self, output: &str) -> Result<String> {
        self.check_writes()?;
        let hetzner = self.stage.sandbox.simulator();
        ensure!(hetzner.servers() == self.foreign, "the foreign servers have changed");
        ensure!(
            hetzner.placement_groups() == [(FOREIGN_GROUP.to_owned(), 0)],
            "a foreign group has changed"
        );
        let answers = hetzner.exchanges().into_iter().filter_map(|call| call.response);
        let passwords = answers.filter_map(|it| it["root_password"].as_str().map(str::to_owned));
        let shown = [output, &self.written.borrow()].concat();
        let parts: std::collections::HashSet<_> = shown.as_bytes().windows(GIVEAWAY).collect();
        for secret in self.secrets.take().into_iter().chain(passwords) {
            ensure!(
                !secret.as_bytes().windows(GIVEAWAY).any(|it| parts.contains(it)),
                "{secret} shows"
            );
        }
        // The collector is eager here, to tempt it, and so it would hide a leak.
        ensure!(!shown.contains("OrphanDeleted"), "a server was left without its claim");
        let adoptions = output.matches("adopted the server").count();
        Ok(format!(
            "{adoptions} adopted, {} moves, {} evictions",
            self.moves.get(),
            self.evictions.get()
        ))
    }

    async fn watch_requests(&self) -> Result<Infallible> {
        loop {
            let servers = self.stage.sandbox.simulator().servers().len() - self.foreign.len();
            ensure!(servers <= SERVER_LIMIT, "{servers} servers exceed the cluster's limit");
            self.check_writes()?;
            sleep(LOOK).await;
        }
    }

    fn check_writes(&self) -> Result<()> {
        for Write { method, path, body, has_succeeded } in self.stage.relay.take_writes() {
            match path.split('/').skip(1).collect::<Vec<_>>()[..] {
                ["v1", "servers", id, ..]
                    if self.foreign.iter().any(|it| it.id.to_string() == id) =>
                {
                    bail!("{method} {path} touches a foreign server");
                }
                ["v1", ..] => {}
                [.., "pods", pod] if method == Method::DELETE => {
                    bail!("{pod} was deleted, and not evicted")
                }
                [.., "pods", pod, "eviction"] => {
                    ensure!(!pod.starts_with(PROTECTED), "{pod} was evicted");
                    self.evictions.update(|count| count + u32::from(has_succeeded));
                }
                [.., "secrets"] => {
                    let token = body["stringData"]["token-secret"].as_str();
                    self.secrets.borrow_mut().extend(token.map(str::to_owned));
                }
                _ => self.written.borrow_mut().push_str(&body.to_string()),
            }
        }
        Ok(())
    }

    /// No server goes from under its pods, which would get round every protection.
    async fn watch_deletions(&self) -> Result<Infallible> {
        let (sandbox, mut seen) = (&self.stage.sandbox, BTreeSet::new());
        loop {
            sleep(LOOK).await;
            for server in sandbox.simulator().servers() {
                if server.status == ServerStatus::Deleting && seen.insert(server.id) {
                    let look = async || self.stranded_on(&server.name).await;
                    let pods = eventually("the API server answers", PATIENCE, look).await?;
                    let is_struck = self.stage.struck.borrow().contains(&server.name);
                    ensure!(
                        is_struck || pods.is_empty(),
                        "{} was deleted under {pods:?}",
                        server.name
                    );
                }
            }
        }
    }

    /// A scheduler that is behind can bind a pod to a closed Node at any time, which is not counted.
    async fn stranded_on(&self, node: &str) -> Result<Vec<String>> {
        let client = self.stage.sandbox.client();
        let closed = Api::<Node>::all(client.clone()).get_opt(node).await?;
        let closed = closed.and_then(|it| it.metadata.deletion_timestamp);
        let was_there = |pod: &Pod| {
            let mut conditions = pod.status.iter().flat_map(|status| &status.conditions).flatten();
            let bound = conditions.find(|it| it.type_ == "PodScheduled");
            closed.is_none() || bound.is_some_and(|it| it.last_transition_time < closed)
        };
        let on_node =
            ListParams::default().fields(&format!("spec.nodeName={node}")).labels("app!=agent");
        let pods = Api::<Pod>::all(client).list(&on_node).await?.into_iter();
        let stranded =
            pods.filter(|pod| pod.metadata.deletion_timestamp.is_none() && was_there(pod));
        Ok(stranded.map(|pod| pod.name_any()).collect())
    }

    /// One watch gives the claims' states in the order in which they were, so each count is exact.
    async fn watch_claims(&self) -> Result<Infallible> {
        let api = Api::<NodeClaim>::all(self.stage.sandbox.client());
        let mut events = pin!(watcher::watcher(api, watcher::Config::default()));
        let mut claims = BTreeMap::new();
        loop {
            match events.next().await {
                Some(Ok(Event::Init)) => claims.clear(),
                Some(Ok(Event::InitApply(claim))) => _ = claims.insert(claim.name_any(), claim),
                Some(Ok(Event::Delete(claim))) => _ = claims.remove(&claim.name_any()),
                Some(Ok(Event::Apply(claim))) => {
                    let old = claims.insert(claim.name_any(), claim.clone());
                    self.check_claim(old.as_ref(), &claim, &claims)?;
                }
                _ => sleep(LOOK * 4).await,
            }
        }
    }

    fn check_claim(
        &self,
        old: Option<&NodeClaim>,
        new: &NodeClaim,
        all: &BTreeMap<String, NodeClaim>,
    ) -> Result<()> {
        let has = |claim: &NodeClaim, type_| {
            claim.status.as_ref().is_some_and(|it| conditions::is_true(&it.conditions, type_))
        };
        let is_moving = |claim: &NodeClaim| {
            has(claim, "DisruptionReason") && !has(claim, "InstanceTerminating")
        };
        let name = new.labels().get(POOL);
        let Some(pool) = POOLS.iter().find(|it| name.is_some_and(|name| name == it.name)) else {
            bail!("{} is in no pool", new.name_any());
        };
        let members = all.values().filter(|it| it.labels().get(POOL) == name);
        let counted = |counts: &dyn Fn(&NodeClaim) -> bool| -> Vec<_> {
            members.clone().filter(|it| counts(it)).map(ResourceExt::name_any).collect()
        };
        if old.is_none() {
            let staying = counted(&|it| it.metadata.deletion_timestamp.is_none() && !is_moving(it));
            ensure!(staying.len() <= pool.limit, "{staying:?} exceed their pool's limit");
        }
        if is_moving(new) && !old.is_some_and(is_moving) {
            self.moves.update(|count| count + 1);
            let moving = counted(&|it| {
                is_moving(it) && !self.stage.struck.borrow().contains(&it.name_any())
            });
            ensure!(moving.len() <= pool.budget, "{moving:?} exceed their pool's budget");
        }
        Ok(())
    }
}
