//! Random clusters.

use fastrand::Rng;
use k8s_openapi::api::core::v1::Taint;
use serde_json::json;

use super::case::{Case, Host, Oddity, Pool, Sale};
use super::machines::{CORES, Machine, TYPES, ZONES};
use super::random_pod::{Dice, RACK, Rules, expression, labels};
use super::{ARCH, INSTANCE_TYPE, POOL, ZONE, object};

impl Case {
    /// A cluster with a little of everything, and at least `hosts` nodes.
    pub(super) fn random(seed: u64, hosts: usize) -> Self {
        let mut dice = Dice { rng: Rng::with_seed(seed), rules: Rules::All };
        let name = format!("s{seed}");
        let pools: Vec<_> = (0..dice.rng.u32(1..4)).map(|index| dice.pool(index)).collect();
        let hosts: Vec<_> = (0..dice.rng.usize(hosts..6))
            .map(|index| dice.host(format!("{name}-old{index}"), &pools))
            .collect();
        let mut case = Self {
            node_limit: dice.maybe(10, |dice| dice.rng.u32(2..9)),
            ignores_preferences: dice.chance(15),
            name,
            pools,
            ..dice.market()
        };
        let make = if seed % 3 == 2 { Dice::entangled_workload } else { Dice::workload };
        for index in 0..dice.rng.u32(1..7) {
            let mut workload = make(&mut dice, &format!("w{index}"));
            workload.pending = dice.pick(&[0, 1, 1, 2, 3, 3, 4, 6]);
            for host in &hosts {
                workload.running.extend(dice.few(25, |_| host.name.clone()));
                workload.terminating.extend(dice.maybe(5, |_| host.name.clone()));
            }
            case.workloads.push(workload);
        }
        Self { hosts, ..case }
    }

    /// No nodes, few pods, and pools of one weight and architecture that have no limits.
    pub(super) fn small(seed: u64, rules: Rules) -> Self {
        let mut dice = Dice { rng: Rng::with_seed(seed), rules };
        let mut case = dice.market();
        let (pools, mut pods) = if rules == Rules::OfOneNode { (2, 6) } else { (1, 5) };
        for index in 0..dice.rng.u32(1..=pools) {
            let mut pool = Pool { weight: None, limits: labels(&[]), ..dice.pool(index) };
            pool.requirements = vec![expression((ARCH, "In", &["amd64"]))];
            case.pools.push(pool);
        }
        for index in 0..4 {
            let mut workload = dice.workload(&format!("w{index}"));
            workload.pending = dice.rng.u32(1..4).min(pods);
            pods -= workload.pending;
            case.workloads.push(workload);
        }
        case
    }
}

impl Dice {
    /// A case with only what is for sale, and DaemonSets.
    fn market(&mut self) -> Case {
        let mut case = Case::default();
        for zone in ZONES {
            let stock = self.pick(&[100, 100, 100, 100, 70, 70, 70, 0]);
            for (name, .., price) in TYPES {
                let price = price + self.pick(&[0, 0, 0, 15]);
                case.sales.push(Sale(Machine(name.into(), zone.into()), price, self.chance(stock)));
            }
        }
        for index in 0..self.rng.u16(0..3) {
            case.daemons.push(self.daemon(&format!("d{index}"), 81 + index));
        }
        case
    }

    fn taint(&mut self) -> Taint {
        let soft = if self.rules == Rules::All { "PreferNoSchedule" } else { "NoSchedule" };
        let effect = self.pick(&["NoSchedule", "NoExecute", soft]);
        object(json!({"key": "only", "value": self.pick(&["batch", "web"]), "effect": effect}))
    }

    fn pool(&mut self, index: u32) -> Pool {
        let on_machines: [(&str, &str, &[&str]); 6] = [
            (ZONE, "In", &["a", "b"]),
            (ZONE, "NotIn", &["c"]),
            (ARCH, "In", &["amd64", "arm64"]),
            (INSTANCE_TYPE, "In", &["small", "medium", "arm"]),
            (CORES, "Gte", &["4"]),
            (CORES, "Lt", &["8"]),
        ];
        let racks: [(&str, &str, &[&str]); 4] = [
            (RACK, "In", &["1", "2"]),
            (RACK, "In", &["1", "2", "3"]),
            (RACK, "In", &["2"]),
            (RACK, "Exists", &[]),
        ];
        let mut requirements = self.few(50, |dice| expression(dice.pick(&on_machines)));
        requirements.extend(self.maybe(50, |dice| expression(dice.pick(&racks))));
        let limits =
            [("cpu", "10"), ("cpu", "20"), ("memory", "40Gi"), ("nodes", "2"), ("nodes", "4")];
        Pool {
            name: format!("p{index}"),
            weight: self.maybe(40, |dice| dice.pick(&[10, 20])),
            labels: labels(self.maybe(35, |it| ("team", it.pick(&["red", "blue"]))).as_slice()),
            requirements,
            taints: self.maybe(if index == 0 { 10 } else { 40 }, Self::taint).into_iter().collect(),
            limits: labels(&self.few(25, |dice| dice.pick(&limits))),
        }
    }

    fn host(&mut self, name: String, pools: &[Pool]) -> Host {
        let machine = Machine(self.pick(&TYPES).0.into(), self.pick(&ZONES).into());
        let rack = self.maybe(50, |dice| (RACK, dice.pick(&["1", "2", "4"])));
        let mut host =
            Host { name, machine, labels: labels(rack.as_slice()), taints: vec![], oddity: None };
        if self.chance(75) {
            let pool = self.pick(pools);
            host.labels.extend(pool.labels.into_iter().chain([(POOL.into(), pool.name)]));
            host.taints = pool.taints;
            let oddities = [Oddity::Starting, Oddity::Starting, Oddity::Deleting, Oddity::Cordoned];
            host.oddity = self.maybe(35, |dice| dice.pick(&oddities));
        } else {
            host.taints.extend(self.maybe(30, Self::taint));
            host.oddity = self.maybe(25, |_| Oddity::NoZone);
        }
        host
    }
}
