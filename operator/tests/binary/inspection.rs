//! The commands that look at a live cluster, and shadow mode.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use hcloud_sim::ForeignServer;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::{Value, json};
use testkit::{Method, Operator, Sandbox, SandboxConfig, eventually};
use tokio::task::spawn_blocking;

use crate::cluster::{Cluster, MACHINE, MOVES, class, deployment, only, pool};
use crate::command::{Run, command, file, joined};
use crate::{manual, release};

const TOKEN: &str = "0123456789012345678901234567890123456789012345678901234567890123";
const PATIENCE: Duration = Duration::from_mins(3);

/// Someone who may do anything, and whose requests can be told from the operator's.
struct Visitor<'a> {
    sandbox: &'a Sandbox,
    kubeconfig: PathBuf,
}

impl<'a> Visitor<'a> {
    async fn new(sandbox: &'a Sandbox) -> Result<Self> {
        sandbox.simulator().set_tokens(&[sandbox.simulator().token(), TOKEN]);
        let script = "kubectl create serviceaccount visitor && \
            kubectl create clusterrolebinding visitor --clusterrole=cluster-admin --serviceaccount=default:visitor";
        sandbox.control_plane().bash(script).await?;
        let kubeconfig =
            sandbox.control_plane().service_account_kubeconfig("default", "visitor").await?;
        Ok(Self { sandbox, kubeconfig })
    }

    fn command(&self, line: &str) -> Command {
        let mut command = command(&line.split(' ').collect::<Vec<_>>());
        command
            .envs(self.sandbox.env())
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HCLOUD_TOKEN", TOKEN);
        command
    }

    async fn run(&self, line: &str) -> Run {
        let mut command = self.command(line);
        spawn_blocking(move || Run::of(&mut command)).await.unwrap()
    }

    async fn until_json(&self, line: &str, pointer: &str, expected: Value) -> Result<Value> {
        eventually(line, PATIENCE, async || {
            let answer = self.run(&format!("{line} -o json")).await.json();
            ensure!(answer.pointer(pointer) == Some(&expected), "{answer}");
            Ok(answer)
        })
        .await
    }

    async fn assert_as_in_the_manual(&self, start: &str) {
        let (line, shown) =
            manual::sessions(manual::INSPECTING).find(|it| it.0.starts_with(start)).unwrap();
        let today = jiff::Timestamp::now().strftime("%F").to_string();
        assert_eq!(self.run(line).await.stdout.replace(&today, "2027-01-04"), shown);
    }

    /// By the logs of the API server and of the simulator.
    fn assert_only_read(&self, user: &str) {
        let requests = self.sandbox.control_plane().audited_requests().unwrap();
        let verbs = requests.into_iter().filter(|it| it.user.ends_with(user)).map(|it| it.verb);
        let others: BTreeSet<_> =
            verbs.filter(|verb| !["get", "watch"].contains(&&**verb)).collect();
        assert_eq!(others, ["list".to_owned()].into());
        let calls = self.sandbox.simulator().exchanges().into_iter().filter(|it| it.token == TOKEN);
        assert_eq!(calls.map(|it| it.method).collect::<BTreeSet<_>>(), ["GET".to_owned()].into());
    }
}

fn texts(list: &Value, field: &str) -> Vec<String> {
    let mut all: Vec<_> =
        list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap().to_owned()).collect();
    all.sort();
    all
}

fn fixed(name: &str, server_type: &str) -> String {
    pool(
        name,
        "disruption: {consolidateAfter: Never, budgets: [{nodes: '100%'}]}",
        &only(server_type),
    )
    .replace("template: {", "template: {metadata: {annotations: {team: a}}, ")
}

fn app(name: &str, replicas: u32) -> String {
    deployment(name, replicas, "1500m", &format!("nodeSelector: {{karpenter.sh/nodepool: {name}}}"))
}

#[tokio::test]
async fn a_preview_names_the_nodes_that_are_then_replaced_and_nothing_that_looks_writes()
-> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), MOVES, &[]).await?;
    let visitor = Visitor::new(&cluster.sandbox).await?;
    let db = app("db", 1)
        .replace("template: {metadata: {", "template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true', note: s3cret}, ")
        .replace("image: pause", "image: s3cret, args: [s3cret], env: [{name: A, value: s3cret}]");
    let [web_pool, db_pool, jobs_pool] = ["web", "db", "jobs"].map(|name| fixed(name, "cx23"));
    let class = class("").replace("register-with", "s3cret register-with");
    cluster
        .apply(&[&class, &web_pool, &db_pool, &jobs_pool, &app("web", 2), &db, &app("jobs", 1)])
        .await?;
    cluster.until_nodes(4).await?;
    cluster.until_running(4).await?;
    let names = async || -> Result<BTreeSet<_>> {
        Ok(cluster.list::<Node>().await?.iter().map(ResourceExt::name_any).collect())
    };
    let before = names().await?;

    let change = joined(&[&fixed("web", "cx33"), &fixed("db", "cx33"), &jobs_pool]);
    let saved = file(&change);
    let line = format!("plan --cluster --live-prices -f {}", saved.path().display());
    let preview = visitor.until_json(&line, "/podsMoved", json!(2)).await?;
    assert_eq!(texts(&preview["kept"], "status"), ["DoNotDisrupt", "Policy"]);
    visitor.assert_as_in_the_manual("doctor").await;
    visitor
        .run("doctor --service-account default/default")
        .await
        .has(1, &["may not get nodeclaims"]);

    cluster.apply(&[&change]).await?;
    cluster.until_equal(|| cluster.types(), ["cx23", "cx23", "cx33"]).await?;
    cluster.until_nodes(3).await?;
    let gone: Vec<_> = before.difference(&names().await?).cloned().collect();
    assert_eq!(
        (texts(&preview["removed"], "name"), texts(&preview["nodes"], "instanceType")),
        (gone, vec!["cx33".to_owned()])
    );
    visitor.until_json("top", "/hourlyCost", preview["hourlyCost"].clone()).await?;

    let held = before.first().unwrap();
    visitor
        .run(&format!("explain node {held}"))
        .await
        .has(0, &["stays, as the pod default/db-", "RequirementsDrifted"]);
    cluster.apply(&["{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 8}}}]}}"]).await?;
    let pending = visitor.until_json("explain pod big", "/status", json!("NoNode")).await?;
    assert_eq!(texts(&pending["pools"], "name"), ["db", "jobs", "web"]);

    let snapshot = visitor.run("snapshot").await.stdout;
    assert!(!snapshot.contains("s3cret"), "{snapshot}");
    let saved = file(snapshot);
    let replayed = visitor.run(&format!("plan -f {}", saved.path().display())).await;
    visitor.run("plan --cluster").await.has(1, &[&replayed.stdout, "drifted, but the pod"]);

    let mut watch = visitor.command("top --watch -o json").stdout(Stdio::piped()).spawn()?;
    let frames = BufReader::new(watch.stdout.take().unwrap()).lines();
    cluster.kubectl("delete nodepool jobs --wait=false").await?;
    let has_two =
        |line: &String| serde_json::from_str::<Value>(line).unwrap()["nodes"][2].is_null();
    assert!(
        spawn_blocking(move || frames.take(90).map(Result::unwrap).any(|it| has_two(&it))).await?
    );
    assert!(spawn_blocking(move || watch.wait()).await??.success());

    let purge = format!("purge --confirm {}", testkit::CLUSTER_NAME);
    visitor.run(&purge).await.has(2, &["nothing was deleted", "still uses"]);
    visitor.run(&format!("{purge} --context typo")).await.has(2, &["cannot tell whether"]);
    cluster.kubectl("delete clusterrolebinding visitor").await?;
    let is_refused = async || {
        let run = visitor.run(&purge).await;
        ensure!(run.status == 2 && run.stderr.contains("forbidden"), "{}", run.stderr);
        Ok(())
    };
    cluster.until("purge cannot read the cluster", is_refused).await?;
    visitor.assert_only_read(":visitor");
    Ok(())
}

#[tokio::test]
async fn a_cluster_without_karpenter_is_priced_and_shadowed_and_its_remains_are_purged()
-> Result<()> {
    let _share = MACHINE.acquire().await?;
    let mut config = SandboxConfig::default();
    (config.nodes.foreign_servers_join, config.simulator.record_exchanges) = (true, true);
    let sandbox = Sandbox::start(config).await?;
    let (visitor, hetzner) = (Visitor::new(&sandbox).await?, sandbox.simulator());
    sandbox.control_plane().kubectl(&["delete", "crd", "--all"]).await?;
    for name in ["worker-1", "worker-2"] {
        hetzner.add_server(ForeignServer {
            server_type: "ccx13".into(),
            ..ForeignServer::named(name)
        })?;
    }
    sandbox.apply(&deployment("web", 2, "1500m", "")).await?;
    let plan = visitor.until_json("plan --cluster", "/podsMoved", json!(2)).await?;
    assert_eq!(texts(&plan["removed"], "name"), ["worker-1", "worker-2"]);
    assert_eq!(texts(&plan["nodes"], "instanceType"), ["cx33"]);
    visitor.run("doctor").await.has(1, &["FAILED   crds", "kubectl apply --server-side"]);
    visitor.assert_only_read(":visitor");

    let account = release::shadow_account(&sandbox).await?;
    let shadow =
        (Operator::command(crate::BINARY).env("SHADOW", "true").env("TIMINGS", "shadow=200ms"))
            .env("KUBECONFIG", account.to_string_lossy())
            .env("HCLOUD_TOKEN", TOKEN)
            .start(&sandbox)?;
    shadow.wait_ready().await?;
    let until = async |sample: String| {
        let check = async || {
            let metrics = shadow.metrics().await?;
            ensure!(metrics.contains(&format!("karpenter_shadow_{sample}\n")), "{metrics}");
            Ok(())
        };
        eventually(&sample, PATIENCE, check).await
    };
    until(format!("hourly_cost{{fleet=\"running\"}} {}", plan["currentHourlyCost"])).await?;
    until(format!("hourly_cost{{fleet=\"planned\"}} {}", plan["hourlyCost"])).await?;
    assert!(shadow.logs().contains("worker-1 (Underutilized)"), "{}", shadow.logs());
    sandbox.apply(&deployment("web", 0, "1500m", "")).await?;
    until("node_removals{reason=\"empty\"} 2".to_owned()).await?;
    assert!(shadow.terminate().await?.success());
    visitor.assert_only_read(":operator");
    let requests = sandbox.control_plane().audited_requests()?;
    assert!(
        requests.iter().all(|it| it.status != 403 && !it.uri.contains("leases")),
        "{requests:?}"
    );

    sandbox.configure_nodes(|nodes| nodes.foreign_servers_join = false);
    purge(&visitor).await
}

async fn purge(visitor: &Visitor<'_>) -> Result<()> {
    let (sandbox, hetzner) = (visitor.sandbox, visitor.sandbox.simulator());
    let labels = |cluster: &str, uid: &str| {
        let all = [
            ("karpenter.sh/managed-by", "karpenter"),
            ("karpenter.sh/cluster", cluster),
            ("karpenter.hetzner.cloud/cluster-uid", uid),
        ];
        all.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
    };
    let add = |name, cluster, uid| {
        hetzner.add_server(ForeignServer {
            labels: labels(cluster, uid),
            ..ForeignServer::named(name)
        })
    };
    hetzner.set_next_id(7001);
    add("default-4k2xq", "staging", "9c1f02aa")?;
    let protected = add("default-t7m5d", "staging", "9c1f02aa")?;
    add("neighbour", "staging-2", "9c1f02aa")?;
    let group = json!({"name": "karpenter-staging-default", "type": "spread", "labels": labels("staging", "9c1f02aa")});
    sandbox.hcloud(Method::POST, "/placement_groups", group).await?;
    visitor.assert_as_in_the_manual("purge").await;

    add("namesake", "staging", "5e77")?;
    hetzner.set_protected(protected, true)?;
    let purge =
        async |more| visitor.run(&format!("purge --cluster-name staging --confirm {more}")).await;
    purge("yes").await.has(2, &["must repeat the cluster's name"]);
    purge("staging").await.has(2, &["several clusters", "5e77, 9c1f02aa"]);
    visitor.assert_only_read(":visitor");
    let mut without_cluster =
        visitor.command("purge --cluster-name staging --confirm staging --cluster-uid 9c1f");
    let run =
        spawn_blocking(move || Run::of(without_cluster.env("KUBECONFIG", "/dev/null"))).await?;
    run.has(1, &["No cluster answers", "default-t7m5d: it has delete protection"]);
    let left: Vec<_> = hetzner.servers().into_iter().map(|server| server.name).collect();
    assert_eq!(left, ["default-t7m5d", "neighbour", "namesake", "worker-1", "worker-2"]);
    assert_eq!(hetzner.placement_groups(), []);
    Ok(())
}
