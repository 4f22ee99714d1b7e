//! Servers become Nodes, and Nodes run pods.

use std::time::Duration;

use anyhow::ensure;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use testkit::{Boot, Method, Sandbox, SandboxConfig, ZoneLabel, eventually};

use crate::TIMEOUT;

const READY: &str = r#"{.status.conditions[?(@.type=="Ready")].status}"#;
const TAINTS: &str = "{.spec.taints[*].key}";
const ZONE: &str = r"{.metadata.labels.topology\.kubernetes\.io/zone}";

#[tokio::test]
async fn a_server_joins_runs_a_pod_and_leaves() {
    let cluster = Cluster::start().await;
    let id = cluster.buy("one", "cx23", "").await;
    cluster.wait_for("node/one", &format!("{READY}{TAINTS}"), "True").await;

    let node = Api::<Node>::all(cluster.0.client()).get("one").await.unwrap();
    assert_eq!(
        json!(node.labels()),
        json!({
            "kubernetes.io/hostname": "one",
            "kubernetes.io/os": "linux",
            "beta.kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "beta.kubernetes.io/arch": "amd64",
            "node.kubernetes.io/instance-type": "cx23",
            "beta.kubernetes.io/instance-type": "cx23",
            "topology.kubernetes.io/region": "fsn1",
            "failure-domain.beta.kubernetes.io/region": "fsn1",
            "topology.kubernetes.io/zone": "fsn1-dc14",
            "failure-domain.beta.kubernetes.io/zone": "fsn1-dc14",
            "instance.hetzner.cloud/provided-by": "cloud",
        })
    );
    let leases = Api::<Lease>::namespaced(cluster.0.client(), "kube-node-lease");
    assert_eq!(
        Some(&leases.get("one").await.unwrap().owner_references()[0].uid),
        node.uid().as_ref()
    );
    assert_eq!(node.spec.unwrap().provider_id.unwrap(), format!("hcloud://{id}"));
    let status = json!(node.status);
    assert_eq!(
        status["capacity"],
        json!({"cpu": "2", "memory": "3808Mi", "ephemeral-storage": "38125Mi", "pods": "110"})
    );
    assert_eq!(status["allocatable"]["memory"], "3708Mi");

    cluster.kubectl("run web --image=web").await;
    let running = format!("{{.status.phase}} {READY} {{.status.containerStatuses[0].ready}}");
    cluster.wait_for("pod/web", &running, "Running True true").await;
    cluster.kubectl("delete pod web --wait=false").await;
    cluster.wait_until_gone("pod/web").await;

    cluster.sell(id).await;
    cluster.wait_until_gone("node/one").await;
}

#[tokio::test]
async fn the_zone_is_defended_only_where_the_cloud_controller_wrote_it() {
    let cluster = Cluster::start().await;
    cluster.buy("old", "cx23", "").await;
    cluster.wait_for("node/old", ZONE, "fsn1-dc14").await;

    cluster.0.configure_nodes(|nodes| {
        nodes.zone_label = ZoneLabel::Location;
        nodes.memory_overhead_mib = 500;
    });
    cluster.buy("new", "cax11", "register-with-taints=karpenter.sh/unregistered:NoExecute").await;
    cluster
        .wait_for("node/new", &format!("{READY} {TAINTS}"), "True karpenter.sh/unregistered")
        .await;
    let labels = cluster.get("node/new", "{.metadata.labels}").await;
    assert!(!labels.contains("/zone") && labels.contains("/region"), "{labels}");
    let machine = r"{.metadata.labels.kubernetes\.io/arch} {.status.capacity.memory}";
    assert_eq!(cluster.get("node/new", machine).await, "arm64 3428Mi");

    cluster.kubectl("label --overwrite node new old topology.kubernetes.io/zone=fsn1").await;
    cluster.wait_for("node/old", ZONE, "fsn1-dc14").await;
    assert_eq!(cluster.get("node/new", ZONE).await, "fsn1");
}

#[tokio::test]
async fn nodes_misbehave_on_demand() {
    let cluster = Cluster::start().await;
    cluster.0.configure_nodes(|nodes| nodes.boot = Boot::NeverRegisters);
    cluster.buy("silent", "cx23", "").await;
    cluster.0.configure_nodes(|nodes| nodes.boot = Boot::NeverReady);
    cluster.buy("unready", "cx23", "").await;
    cluster.0.configure_nodes(|nodes| nodes.boot = Boot::Succeeds);
    cluster.0.simulator().add_server(hcloud_sim::ForeignServer::named("stranger")).unwrap();
    cluster.buy("deleted", "cx23", "").await;
    cluster.wait_for("node/deleted", READY, "True").await;
    cluster.kubectl("delete node deleted").await;

    // Once a later server is Ready, the earlier ones have had their chance.
    cluster.0.configure_nodes(|nodes| nodes.initialise_delay = Duration::MAX);
    cluster.buy("healthy", "cx23", "").await;
    let state = format!("{READY} {TAINTS}{{.spec.providerID}}");
    let uninitialized = "True node.cloudprovider.kubernetes.io/uninitialized";
    cluster.wait_for("node/healthy", &state, uninitialized).await;
    assert_eq!(cluster.get("nodes", "{.items[*].metadata.name}").await, "healthy unready");
    assert_eq!(cluster.get("node/unready", READY).await, "False");

    cluster.0.configure_nodes(|nodes| {
        nodes.initialise_delay = Duration::ZERO;
        nodes.pod_termination = Duration::MAX;
    });
    cluster.0.apply(&[pod("slow", 3600), pod("hasty", 1)].concat()).await.unwrap();
    cluster.wait_for("pods", "{.items[*].status.phase}", "Running Running").await;
    cluster.0.delete(&[pod("slow", 3600), pod("hasty", 1)].concat()).await.unwrap();
    cluster.wait_for("pods", "{.items[*].metadata.name}", "slow").await;
    cluster.0.configure_nodes(|nodes| nodes.pod_termination = Duration::ZERO);
    cluster.wait_until_gone("pod/slow").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "keeps two cores busy for over a minute"]
async fn two_hundred_nodes_run_five_thousand_pods() {
    let mut config = SandboxConfig::default();
    config.simulator.network_server_limit = 0;
    let cluster = Cluster(Sandbox::start(config).await.unwrap());
    for number in 0..200 {
        cluster.buy(&format!("node-{number}"), "cx23", "").await;
    }
    cluster.kubectl("create deployment web --image=web --replicas=5000").await;
    eventually("all pods are ready", Duration::from_mins(15), async || {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let ready = cluster.get("deployment/web", "{.status.readyReplicas}").await;
        ensure!(ready == "5000", "{ready} are");
        Ok(())
    })
    .await
    .unwrap();
    let nodes = cluster.get("nodes", &format!("{{range .items[*]}}{READY}{TAINTS}{{end}}")).await;
    assert_eq!(nodes, "True".repeat(200));
}

fn pod(name: &str, grace_seconds: u32) -> String {
    let containers = json!([{"name": "main", "image": "main"}]);
    let spec = json!({"terminationGracePeriodSeconds": grace_seconds, "containers": containers});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
    format!("{pod}\n---\n")
}

struct Cluster(Sandbox);

impl Cluster {
    async fn start() -> Self {
        Self(Sandbox::start(SandboxConfig::default()).await.unwrap())
    }

    async fn buy(&self, name: &str, server_type: &str, user_data: &str) -> u64 {
        let order = json!({
            "name": name, "server_type": server_type, "location": "fsn1",
            "image": "ubuntu-24.04", "user_data": user_data,
        });
        let answer = self.0.hcloud(Method::POST, "/servers", order).await.unwrap();
        answer["server"]["id"].as_u64().unwrap()
    }

    async fn sell(&self, id: u64) {
        self.0.hcloud(Method::DELETE, &format!("/servers/{id}"), Value::Null).await.unwrap();
    }

    async fn kubectl(&self, line: &str) {
        self.0.control_plane().kubectl(&line.split(' ').collect::<Vec<_>>()).await.unwrap();
    }

    /// Empty if there is no such object.
    async fn get(&self, object: &str, json_path: &str) -> String {
        let output = format!("--output=jsonpath={json_path}");
        let arguments = ["get", object, "--ignore-not-found", &output];
        self.0.control_plane().kubectl(&arguments).await.unwrap()
    }

    async fn wait_for(&self, object: &str, json_path: &str, expected: &str) {
        eventually(&format!("{json_path} of {object} is {expected:?}"), TIMEOUT, async || {
            let actual = self.get(object, json_path).await;
            ensure!(actual == expected, "{actual:?}");
            Ok(())
        })
        .await
        .unwrap();
    }

    async fn wait_until_gone(&self, object: &str) {
        self.wait_for(object, "{.metadata.name}", "").await;
    }
}
