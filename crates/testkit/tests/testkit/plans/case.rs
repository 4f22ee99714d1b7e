//! A short description of a cluster, which stays sound when parts are cut out of it.

use k8s_openapi::api::core::v1::{Node, Pod, PodSpec, Taint};
use karpenter_types::NodePool;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::checker::{Cluster, Rule, daemon_pods, refusals};

use super::machines::{DRIVER, Labels, Machine, csi_node};
use super::{ZONE, object};

/// Each with the value of its label `stage`.
const NAMESPACES: [(&str, &str); 3] = [("default", "live"), ("shop", "live"), ("lab", "test")];
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Case {
    /// Goes into the names of nodes and volumes, so that cases can follow each other in a cluster.
    pub(super) name: String,
    pub(super) sales: Vec<Sale>,
    pub(super) pools: Vec<Pool>,
    pub(super) hosts: Vec<Host>,
    pub(super) daemons: Vec<Workload>,
    pub(super) workloads: Vec<Workload>,
    pub(super) node_limit: Option<u32>,
    pub(super) ignores_preferences: bool,
}

/// A machine, its price, and whether it is in stock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sale(pub(super) Machine, pub(super) u64, pub(super) bool);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pool {
    pub(super) name: String,
    pub(super) weight: Option<i32>,
    pub(super) labels: Labels,
    pub(super) requirements: Vec<Value>,
    pub(super) taints: Vec<Taint>,
    pub(super) limits: Labels,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) machine: Machine,
    #[serde(default)]
    pub(super) labels: Labels,
    #[serde(default)]
    pub(super) taints: Vec<Taint>,
    pub(super) oddity: Option<Oddity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Oddity {
    Starting,
    Deleting,
    Cordoned,
    NoZone,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Workload {
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    pub(super) labels: Labels,
    pub(super) pending: u32,
    /// The hosts of its other pods. Those that a host would not have taken are left out.
    pub(super) running: Vec<String>,
    pub(super) terminating: Vec<String>,
    pub(super) disks: Vec<Disk>,
    pub(super) spec: PodSpec,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Disk {
    /// Each pod has a volume in this zone.
    Own(String),
    /// All the pods use one volume in this zone.
    Shared(String),
    /// Each pod has an unbound claim of the class `anywhere`, `south` or `missing`.
    Unbound(String),
}

impl Case {
    pub(super) fn cluster(&self) -> Cluster {
        let namespace =
            |(name, stage)| object(json!({"metadata": {"name": name, "labels": {"stage": stage}}}));
        let class = |name: &str, topologies: Value| {
            object(json!({
                "metadata": {"name": name},
                "provisioner": DRIVER,
                "volumeBindingMode": "WaitForFirstConsumer",
                "allowedTopologies": topologies,
            }))
        };
        let south = json!([{"matchLabelExpressions": [{"key": ZONE, "values": ["a", "b"]}]}]);
        let daemon_set = |it: &Workload| {
            let template = json!({"metadata": {"labels": it.labels}, "spec": it.spec});
            let metadata = json!({"name": it.name, "namespace": it.namespace(), "uid": it.name});
            object(json!({"metadata": metadata, "spec": {"selector": {}, "template": template}}))
        };
        let mut cluster = Cluster {
            namespaces: NAMESPACES.map(namespace).into(),
            storage_classes: vec![class("anywhere", Value::Null), class("south", south)],
            daemon_sets: self.daemons.iter().map(daemon_set).collect(),
            pools: self.pools.iter().map(Pool::object).collect(),
            ..Cluster::default()
        };
        for host in &self.hosts {
            let node = host.node();
            cluster.csi_nodes.push(csi_node(&host.name));
            if host.oddity == Some(Oddity::Starting) {
                cluster.starting.push(node);
            } else {
                cluster.pods.extend(daemon_pods(&cluster, &node));
                cluster.nodes.push(node);
            }
        }
        for workload in &self.workloads {
            workload.add_to(&mut cluster, &self.name);
        }
        cluster
    }
}

impl Pool {
    pub(super) fn object(&self) -> NodePool {
        let class = json!({"group": "toy.example", "kind": "Class", "name": "default"});
        let spec = json!({"nodeClassRef": class, "requirements": self.requirements, "taints": self.taints});
        let template = json!({"metadata": {"labels": self.labels}, "spec": spec});
        object(json!({
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": self.name},
            "spec": {"weight": self.weight, "limits": self.limits, "template": template},
        }))
    }
}

impl Host {
    fn node(&self) -> Node {
        let is = |oddity| self.oddity == Some(oddity);
        let mut taints = self.taints.clone();
        if is(Oddity::Cordoned) {
            let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
            taints.push(object(taint));
        }
        let spec = json!({"taints": taints, "unschedulable": is(Oddity::Cordoned)});
        let mut node = self.machine.node(&self.name, self.labels.clone(), &spec);
        node.metadata.deletion_timestamp = is(Oddity::Deleting).then(|| object(json!(LONG_AGO)));
        if is(Oddity::NoZone) {
            node.labels_mut().remove(ZONE);
        }
        node
    }
}

impl Workload {
    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    fn add_to(&self, cluster: &mut Cluster, case: &str) {
        let running = self.running.iter().map(|host| (host, false));
        let terminating = self.terminating.iter().map(|host| (host, true));
        for (index, (host, is_terminating)) in running.chain(terminating).enumerate() {
            let mut pod = self.pod(cluster, case, &format!("old{index}"));
            let Some(node) = cluster.nodes.iter().find(|it| it.name_any() == *host) else {
                continue;
            };
            // These two held when the pod was bound, and need not hold now.
            let may_lapse = |rule: &Rule| matches!(rule, Rule::Spread(_) | Rule::Affinity);
            if refusals(cluster, &pod, node).iter().all(may_lapse) {
                pod.spec.as_mut().unwrap().node_name = Some(host.clone());
                pod.metadata.deletion_timestamp = is_terminating.then(|| object(json!(LONG_AGO)));
                cluster.pods.push(pod);
            }
        }
        for index in 0..self.pending {
            let pod = self.pod(cluster, case, &index.to_string());
            cluster.pods.push(pod);
        }
    }

    /// A pod, whose claims are added to `cluster`.
    fn pod(&self, cluster: &mut Cluster, case: &str, suffix: &str) -> Pod {
        let mut spec = self.spec.clone();
        for (index, disk) in self.disks.iter().enumerate() {
            let owner = if matches!(disk, Disk::Shared(_)) { "all" } else { suffix };
            let claim = format!("{case}-{}-{owner}-{index}", self.name);
            if !cluster.claims.iter().any(|it| it.name_any() == claim) {
                disk.add_to(cluster, self.namespace(), &claim);
            }
            let volume = json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
            spec.volumes.get_or_insert_default().push(object(volume));
        }
        let name = format!("{}-{suffix}", self.name);
        let metadata = json!({"name": name, "namespace": self.namespace(), "labels": self.labels});
        Pod { metadata: object(metadata), spec: Some(spec), status: None }
    }
}

impl Disk {
    fn add_to(&self, cluster: &mut Cluster, namespace: &str, name: &str) {
        let (size, modes) = (json!({"storage": "1Gi"}), ["ReadWriteMany"]);
        let mut claim = json!({
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"accessModes": modes, "resources": {"requests": size}},
        });
        match self {
            Self::Unbound(class) => claim["spec"]["storageClassName"] = json!(class),
            Self::Own(zone) | Self::Shared(zone) => {
                claim["spec"]["volumeName"] = json!(name);
                claim["metadata"]["annotations"] =
                    json!({"pv.kubernetes.io/bind-completed": "yes"});
                let place = json!({"key": ZONE, "operator": "In", "values": [zone]});
                let spec = json!({
                    "accessModes": modes,
                    "capacity": size,
                    "csi": {"driver": DRIVER, "volumeHandle": name},
                    "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [place]}]}},
                });
                cluster.volumes.push(object(json!({"metadata": {"name": name}, "spec": spec})));
            }
        }
        cluster.claims.push(object(claim));
    }
}
