//! Random workloads.

use fastrand::Rng;
use serde_json::{Value, json};

use super::case::{Disk, Workload};
use super::machines::{CORES, GPU, Labels, ZONES};
use super::{ARCH, HOSTNAME, INSTANCE_TYPE, POOL, REGION, REQUIRED, ZONE, object};

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
/// A label that pools define, with one value or several.
pub(super) const RACK: &str = "rack";

/// Which rules a cluster's pods may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rules {
    /// Hard rules that one node decides whatever the order of its pods. They include hostname
    /// anti-affinity, and a hostname spread of a workload's own pods.
    OfOneNode,
    /// Also hard rules over zones, spreads that count other pods, and pod affinity.
    OfZones,
    /// Also soft rules, and rules over other keys.
    All,
}

pub(super) struct Dice {
    pub(super) rng: Rng,
    pub(super) rules: Rules,
}

impl Dice {
    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(0..100) < percent
    }

    pub(super) fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub(super) fn maybe<T>(
        &mut self,
        percent: u32,
        make: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        self.chance(percent).then(|| make(self))
    }

    /// With the given chance one, and sometimes two.
    pub(super) fn few<T>(&mut self, percent: u32, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = if self.chance(percent) { 1 + usize::from(self.chance(25)) } else { 0 };
        (0..count).map(|_| make(self)).collect()
    }

    fn soft(&self, percent: u32) -> u32 {
        if self.rules == Rules::All { percent } else { 0 }
    }

    pub(super) fn workload(&mut self, name: &str) -> Workload {
        let attraction = if self.rules == Rules::OfOneNode { 0 } else { 15 };
        let affinity = json!({
            "nodeAffinity": self.node_affinity(),
            "podAffinity": self.pod_affinity(attraction, name),
            "podAntiAffinity": self.pod_affinity(25, name),
        });
        let spreads = self.spreads(40, name);
        let selectors = [(ZONE, "a"), (ZONE, "c"), (RACK, "1"), ("team", "red"), (ARCH, "arm64")];
        let spec = json!({
            "containers": [self.container("main")],
            "initContainers": self.init_containers(),
            "overhead": self.maybe(5, |_| json!({"cpu": "250m", "memory": "120M"})),
            "nodeSelector": self.maybe(12, |dice| labels(&[dice.pick(&selectors)])),
            "tolerations": self.few(45, Self::toleration),
            "topologySpreadConstraints": spreads,
            "affinity": affinity,
        });
        let tier = self.pick(&["front", "back"]);
        Workload {
            name: name.into(),
            namespace: self.maybe(25, |dice| dice.pick(&["shop", "lab"]).into()),
            labels: labels(&[("app", name), ("tier", tier), ("version", self.pick(&["1", "2"]))]),
            disks: self.few(18, Self::disk),
            spec: object(spec),
            ..Workload::default()
        }
    }

    /// A workload that little keeps off a node but its many rules about other pods.
    pub(super) fn entangled_workload(&mut self, name: &str) -> Workload {
        let (usual, affinity) = (self.workload(name), self.pod_affinity(25, name));
        let spec = json!({
            "containers": usual.spec.containers,
            "nodeSelector": usual.spec.node_selector,
            "tolerations": usual.spec.tolerations,
            "topologySpreadConstraints": self.spreads(75, name),
            "affinity": {"podAffinity": affinity, "podAntiAffinity": self.pod_affinity(25, name)},
        });
        Workload { namespace: None, disks: Vec::new(), spec: object(spec), ..usual }
    }

    fn spreads(&mut self, percent: u32, own: &str) -> Vec<Value> {
        let mut spreads = self.few(percent, |dice| dice.spread(own));
        spreads.dedup_by_key(|it| it["topologyKey"].clone());
        spreads
    }

    /// The pod of a DaemonSet, which uses no host port but `port`.
    pub(super) fn daemon(&mut self, name: &str, port: u16) -> Workload {
        let requests = json!({"cpu": self.pick(&["50m", "0.3"]), "memory": "100Mi"});
        let container = json!({
            "name": "main",
            "image": "none",
            "resources": {self.pick(&["requests", "limits"]): requests},
            "ports": self.maybe(25, |_| json!([{"containerPort": port, "hostPort": port}])),
        });
        let selectors = [(ZONE, "b"), (INSTANCE_TYPE, "small"), (RACK, "2"), ("team", "red")];
        let spec = json!({
            "containers": [container],
            "nodeSelector": self.maybe(30, |dice| labels(&[dice.pick(&selectors)])),
            "tolerations": self.maybe(60, |_| json!([{"operator": "Exists"}])),
        });
        let tier = self.pick(&["front", "system", "system", "system"]);
        Workload {
            name: name.into(),
            namespace: self.maybe(50, |_| "lab".into()),
            labels: labels(&[("app", name), ("tier", tier)]),
            spec: object(spec),
            ..Workload::default()
        }
    }

    fn container(&mut self, name: &str) -> Value {
        let mut requests =
            json!({"cpu": self.pick(&["100m", "0.25", "500m", "950m", "1", "1.9", "3"])});
        // A pod with no memory request is given more room than the scheduler asks for.
        if !self.chance(self.soft(10)) {
            requests["memory"] = json!(self.pick(&["256Mi", "5e8", "1Gi", "1.75Gi", "3G", "6Gi"]));
        }
        if self.chance(8) {
            requests["ephemeral-storage"] = json!("15G");
        }
        let limits = self.maybe(4, |_| json!({GPU: "1"}));
        let port = self.maybe(12, |dice| {
            let port = dice.pick(&[80, 80, 81]);
            json!([{
                "containerPort": port,
                "hostPort": port,
                "protocol": dice.maybe(20, |_| "UDP"),
                "hostIP": dice.maybe(30, |dice| dice.pick(&["0.0.0.0", "10.0.0.1", "10.0.0.2"])),
            }])
        });
        let resources = json!({"requests": requests, "limits": limits});
        json!({"name": name, "image": "none", "resources": resources, "ports": port})
    }

    fn init_containers(&mut self) -> Vec<Value> {
        let mut names = ["first", "second"].into_iter();
        self.few(15, |dice| {
            let mut container = dice.container(names.next().unwrap());
            container["restartPolicy"] = json!(dice.maybe(50, |_| "Always"));
            container
        })
    }

    fn toleration(&mut self) -> Value {
        self.pick(&[
            json!({"operator": "Exists"}),
            json!({"key": "only", "operator": "Exists"}),
            json!({"key": "only", "value": "batch"}),
            json!({"key": "only", "value": "web", "effect": "NoSchedule"}),
        ])
    }

    fn disk(&mut self) -> Disk {
        let zone = self.pick(&["a", "a", "b", "c"]).to_owned();
        match self.rng.u32(0..20) {
            0..6 => Disk::Own(zone),
            6..8 if self.rules == Rules::All => Disk::Shared(zone),
            8 => Disk::Unbound("missing".into()),
            _ => Disk::Unbound(self.pick(&["anywhere", "south"]).into()),
        }
    }

    fn node_term(&mut self) -> Value {
        let expressions = self.few(100, |dice| {
            let zone = dice.pick(&ZONES);
            let options: [(&str, &str, &[&str]); 12] = [
                (ZONE, "In", &[zone]),
                (ZONE, "In", &["a", "c"]),
                (ZONE, "NotIn", &[zone]),
                (INSTANCE_TYPE, "NotIn", &["small"]),
                (CORES, "Gt", &["2"]),
                (CORES, "Lt", &["8"]),
                (RACK, "In", &["2", "3"]),
                (RACK, "NotIn", &["1"]),
                (RACK, "Exists", &[]),
                ("team", "DoesNotExist", &[]),
                (POOL, "In", &["p0"]),
                (POOL, "NotIn", &["p1"]),
            ];
            expression(dice.pick(&options))
        });
        json!({"matchExpressions": expressions})
    }

    fn node_affinity(&mut self) -> Value {
        let mut terms = self.few(22, Self::node_term);
        if self.rules != Rules::All {
            // The planner prefers an earlier term at any price.
            terms.truncate(1);
        }
        let required = (!terms.is_empty()).then(|| json!({"nodeSelectorTerms": terms}));
        let preferred = self.few(
            self.soft(15),
            |dice| json!({"weight": dice.rng.u32(1..100), "preference": dice.node_term()}),
        );
        json!({REQUIRED: required, PREFERRED: preferred})
    }

    fn topology_key(&mut self) -> &'static str {
        match self.rules {
            Rules::OfOneNode => HOSTNAME,
            Rules::OfZones => self.pick(&[HOSTNAME, ZONE, ZONE]),
            Rules::All => {
                let rare = self.pick(&[REGION, RACK, RACK, INSTANCE_TYPE, POOL]);
                self.pick(&[HOSTNAME, HOSTNAME, ZONE, ZONE, rare])
            }
        }
    }

    fn selector(&mut self, own: &str) -> Value {
        let other = self.pick(&["w0", "w1", "w2"]);
        match self.rng.u32(0..40) {
            0..20 => json!({"matchLabels": {"app": own}}),
            20..26 => json!({"matchLabels": {"app": other}}),
            26..32 => json!({"matchLabels": {"tier": self.pick(&["front", "back"])}}),
            32..37 => json!({"matchExpressions": [expression(("app", "In", &[own, other]))]}),
            37 => json!({"matchExpressions": [expression(("tier", "NotIn", &["system"]))]}),
            38 => json!({}),
            _ => Value::Null,
        }
    }

    /// Keys for `matchLabelKeys`, which the API server allows only beside a selector.
    fn label_keys(&mut self, percent: u32, selector: &Value) -> Option<[&'static str; 1]> {
        self.maybe(percent, |_| ["version"]).filter(|_| !selector.is_null())
    }

    fn spread(&mut self, own: &str) -> Value {
        let (mut selector, is_soft) = (self.selector(own), self.chance(self.soft(25)));
        if self.rules == Rules::OfOneNode {
            selector = json!({"matchLabels": {"app": own}});
        }
        json!({
            "topologyKey": self.topology_key(),
            "maxSkew": self.pick(&[1, 1, 1, 2]),
            "whenUnsatisfiable": if is_soft { "ScheduleAnyway" } else { "DoNotSchedule" },
            "matchLabelKeys": self.label_keys(15, &selector),
            "labelSelector": selector,
            "minDomains": self.maybe(15, |dice| dice.rng.u32(2..5)).filter(|_| !is_soft),
            "nodeAffinityPolicy": self.maybe(25, |dice| dice.pick(&["Honor", "Ignore"])),
            "nodeTaintsPolicy": self.maybe(30, |dice| dice.pick(&["Honor", "Ignore"])),
        })
    }

    fn pod_term(&mut self, own: &str) -> Value {
        let selector = self.selector(own);
        let scopes = [json!({}), json!({"matchLabels": {"stage": "live"}})];
        json!({
            "topologyKey": self.topology_key(),
            self.pick(&["matchLabelKeys", "mismatchLabelKeys"]): self.label_keys(12, &selector),
            "labelSelector": selector,
            "namespaces": self.maybe(12, |dice| dice.pick(&[["default", "lab"], ["shop", "lab"]])),
            "namespaceSelector": self.maybe(20, |dice| dice.pick(&scopes)),
        })
    }

    fn pod_affinity(&mut self, percent: u32, own: &str) -> Value {
        let preferred = self.few(
            self.soft(12),
            |dice| json!({"weight": dice.rng.u32(1..100), "podAffinityTerm": dice.pod_term(own)}),
        );
        json!({REQUIRED: self.few(percent, |dice| dice.pod_term(own)), PREFERRED: preferred})
    }
}

pub(super) fn expression((key, operator, values): (&str, &str, &[&str])) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

pub(super) fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}
