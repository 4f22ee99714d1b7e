//! The part of a kubelet that looks after its Node: registration, readiness, the Lease and the CSINode.

use std::{collections::HashMap, sync::Arc, time::Duration};

use hcloud_sim::Architecture;
use jiff::Timestamp;
use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::Node, storage::v1::CSINode},
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    Boot, CONCURRENCY, TICK, UNINITIALIZED_TAINT,
    fleet::{Fleet, Host, Stage},
    user_data_text,
};
use crate::binaries::KUBERNETES_VERSION;

const UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";
const LEASE_SECONDS: u32 = 40;
const HEARTBEAT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Keeps one kubelet running for each server.
pub(super) async fn run_all(client: Client, fleet: Arc<Fleet>) {
    let permits = Arc::new(Semaphore::new(CONCURRENCY));
    // A `JoinSet` of one is a task that stops when it is dropped.
    let mut kubelets: HashMap<_, JoinSet<_>> = HashMap::new();
    loop {
        let hosts = fleet.hosts();
        kubelets.retain(|id, _| hosts.contains_key(id));
        for (id, host) in hosts {
            kubelets.entry(id).or_insert_with(|| {
                let kubelet = Kubelet {
                    nodes: Api::all(client.clone()),
                    leases: Api::namespaced(client.clone(), "kube-node-lease"),
                    permits: permits.clone(),
                    host,
                };
                JoinSet::from_iter([kubelet.run()])
            });
        }
        sleep(TICK).await;
    }
}

struct Kubelet {
    nodes: Api<Node>,
    leases: Api<Lease>,
    permits: Arc<Semaphore>,
    host: Arc<Host>,
}

impl Kubelet {
    /// Ends when the Node is deleted: a kubelet registers only once.
    async fn run(self) -> Option<()> {
        let config = &self.host.config;
        let is_stranger = self.host.server.foreign && !config.foreign_servers_join;
        if is_stranger || config.boot == Boot::NeverRegisters {
            return None;
        }
        self.host.reached(Stage::PoweredOn).await;
        sleep(config.boot_delay).await;

        let uid = self.retry(|| self.register()).await?.uid()?;
        self.host.advance(Stage::Registered);
        self.retry(|| self.renew_lease(&uid)).await?;

        let ready = config.boot == Boot::Succeeds;
        if ready {
            sleep(config.ready_delay).await;
            self.retry(|| self.report(true)).await?;
            self.host.advance(Stage::Ready);
            // Only now, as the real plugin needs a running node, so the limit is unknown until then.
            self.retry(|| self.register_volume_plugin(&uid)).await?;
        }
        loop {
            if timeout(HEARTBEAT, self.host.died()).await.is_ok() {
                // This spares the 50 s after which the controller manager would say Unknown.
                self.retry(|| self.report(false)).await?;
                self.host.reached(Stage::Ready).await;
                self.retry(|| self.report(true)).await?;
            }
            let node = self.retry(|| self.nodes.get(&self.host.server.name)).await?;
            self.retry(|| self.renew_lease(&uid)).await?;
            // On an overloaded machine a heartbeat can be late enough for the Node to be given up.
            if has_unknown_condition(&node) {
                self.retry(|| self.report(ready)).await?;
            }
        }
    }

    /// Repeats `request` until it works. `None` means that the Node is gone.
    async fn retry<T, F>(&self, request: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = kube::Result<T>>,
    {
        loop {
            let permit = self.permits.acquire().await;
            match request().await {
                Ok(value) => return Some(value),
                Err(kube::Error::Api(status)) if status.is_not_found() => return None,
                Err(error) => {
                    tracing::warn!(node = self.host.server.name, %error, "kubelet will retry");
                }
            }
            drop(permit);
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn register(&self) -> kube::Result<Node> {
        let node = serde_json::from_value(new_node(&self.host)).map_err(kube::Error::SerdeError)?;
        match self.nodes.create(&PostParams::default(), &node).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                self.nodes.get(&self.host.server.name).await
            }
            outcome => outcome,
        }
    }

    async fn report(&self, ready: bool) -> kube::Result<Node> {
        let patch = Patch::Strategic(json!({"status": {"conditions": conditions(ready)}}));
        self.nodes.patch_status(&self.host.server.name, &PatchParams::default(), &patch).await
    }

    async fn register_volume_plugin(&self, node_uid: &str) -> kube::Result<CSINode> {
        let server = &self.host.server;
        let driver = json!({
            "name": "csi.hetzner.cloud", "nodeID": server.id.to_string(), "allocatable": {"count": 16},
            "topologyKeys": ["csi.hetzner.cloud/location"],
        });
        let registration = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": self.owned_by_node(node_uid),
            "spec": {"drivers": [driver]},
        });
        let api = Api::all(self.nodes.clone().into_client());
        api.patch(&server.name, &PatchParams::apply("kubelet").force(), &Patch::Apply(registration))
            .await
    }

    fn owned_by_node(&self, uid: &str) -> Value {
        let name = &self.host.server.name;
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid});
        json!({"name": name, "ownerReferences": [owner]})
    }

    async fn renew_lease(&self, node_uid: &str) -> kube::Result<Lease> {
        let name = &self.host.server.name;
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": self.owned_by_node(node_uid),
            "spec": {
                "holderIdentity": name,
                "leaseDurationSeconds": LEASE_SECONDS,
                "renewTime": MicroTime(Timestamp::now()),
            },
        });
        self.leases.patch(name, &PatchParams::apply("kubelet").force(), &Patch::Apply(lease)).await
    }
}

fn new_node(Host { server, config, .. }: &Host) -> Value {
    let size = &server.server_type;
    let architecture = match size.architecture {
        Architecture::X86 => "amd64",
        Architecture::Arm => "arm64",
    };
    let mut taints =
        vec![json!({"key": UNINITIALIZED_TAINT, "value": "true", "effect": "NoSchedule"})];
    if user_data_text(&server.user_data).contains(UNREGISTERED_TAINT) {
        taints.push(json!({"key": UNREGISTERED_TAINT, "effect": "NoExecute"}));
    }

    if server.user_data.contains(super::MACHINE_TAINT) {
        taints.push(json!({"key": super::MACHINE_TAINT, "effect": "NoSchedule"}));
    }
    let memory_mib = size.memory_gb * f64::from(config.memory_mib_per_gb)
        - f64::from(config.memory_overhead_mib);
    // Fits the root file systems seen on Ubuntu: 37.23 GiB of 40 GB, 149.92 GiB of 160 GB.
    let disk_mib = size.disk_gb * 961.625 - 340.0;
    let resources = |memory_mib: f64, disk_mib: f64| {
        json!({
            "cpu": size.cores.to_string(),
            "memory": format!("{:.0}Mi", memory_mib.max(0.0)),
            "ephemeral-storage": format!("{:.0}Mi", disk_mib.max(0.0)),
            "pods": "110",
        })
    };

    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": server.name, "labels": {
            "kubernetes.io/hostname": server.name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": architecture,
            "beta.kubernetes.io/os": "linux",
            "beta.kubernetes.io/arch": architecture,
        }},
        "spec": {"taints": taints},
        "status": {
            "capacity": resources(memory_mib, disk_mib),
            // Less the default eviction thresholds: 100Mi of memory and a tenth of the disk.
            "allocatable": resources(memory_mib - 100.0, disk_mib * 0.9),
            "conditions": conditions(false),
            "addresses": [{"type": "Hostname", "address": server.name}],
            "nodeInfo": {
                "architecture": architecture,
                "operatingSystem": "linux",
                "osImage": "simulated",
                "kubeletVersion": format!("v{KUBERNETES_VERSION}"),
            },
        },
    })
}

fn conditions(ready: bool) -> Value {
    let now = Time(Timestamp::now());
    let (status, reason) =
        if ready { ("True", "KubeletReady") } else { ("False", "KubeletNotReady") };
    [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ("Ready", status, reason),
    ]
    .into_iter()
    .map(|(kind, status, reason)| {
        json!({
            "type": kind, "status": status, "reason": reason, "message": "simulated",
            "lastHeartbeatTime": now, "lastTransitionTime": now,
        })
    })
    .collect()
}

fn has_unknown_condition(node: &Node) -> bool {
    let conditions = node.status.iter().flat_map(|status| &status.conditions);
    conditions.flatten().any(|condition| condition.status == "Unknown")
}
