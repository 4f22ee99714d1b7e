//! The disruptor, on a cluster that does as it is told. The small type costs 10, the medium one 22
//! for twice its size, and the large one 100 for eight times.

mod billing;
mod buffers;
mod clearing;
mod consolidation;
mod drift;
mod empty;
mod forecast;
mod moves;
mod repair;
mod review;
mod static_pools;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{Price, Stock, Tariff};
use jiff::Timestamp;
use karpenter_types::names::taint::DISRUPTED;
use planner::{
    Decision, DisruptionPolicy, Disruptor, Mobility, Node, Phase, PodGroup, Resident, Role,
    Snapshot, WorkloadId,
};
use scheduling_requirements::{Effect, Taint};

use crate::fixtures::{cluster, node, pods, pool};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const ANY_NUMBER: &str = "budgets: [{nodes: '100%'}]";

struct Run {
    disruptor: Disruptor,
    snapshot: Snapshot,
    /// Counted from the first of a month, when all the first nodes were bought.
    second: i64,
    last: Decision,
    bought: usize,
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn hosting(mut node: Node, groups: &[PodGroup]) -> Node {
    for group in groups {
        for _ in 0..group.count {
            let mobility = Mobility {
                name: format!("{}-{}-{}", group.name, node.name, node.residents.len()).into(),
                is_ready: true,
                workload: Some(WorkloadId::new(&group.name)),
                ..Mobility::default()
            };
            node.residents.push(Resident {
                pod: group.pod.clone(),
                role: Role::Workload,
                is_terminating: false,
                mobility: Some(Arc::new(mobility)),
            });
        }
    }
    node
}

/// A node with so many pods of one core, each of a workload of its own.
fn busy(name: &str, instance_type: &str, cores: u32) -> Node {
    let groups: Vec<_> = (0..cores).map(|it| pods(&format!("{name}{it}"), 1, "1", "")).collect();
    hosting(node(name, instance_type), &groups)
}

impl Run {
    /// With these fields of the pool's `disruption`, a minute into the month.
    fn new(disruption: &str, nodes: impl Into<Vec<Node>>) -> Self {
        let wait =
            if disruption.contains("consolidateAfter") { "" } else { "consolidateAfter: 0s, " };
        let pools = vec![pool("default", &format!("disruption: {{{wait}{disruption}}}"), "")];
        Self {
            disruptor: Disruptor::new(DisruptionPolicy::default(), at(0)),
            snapshot: Snapshot { pools, nodes: nodes.into(), ..cluster([]) },
            second: MINUTE,
            last: Decision::default(),
            bought: 0,
        }
    }

    fn billed(mut self) -> Self {
        let tariff = Some(Tariff { period: Duration::from_hours(1), monthly_cap: Some(624) });
        self.disruptor =
            Disruptor::new(DisruptionPolicy { tariff, ..DisruptionPolicy::default() }, at(0));
        self
    }

    fn restart(&mut self) {
        self.disruptor = Disruptor::new(DisruptionPolicy::default(), at(self.second));
    }

    fn node(&mut self, name: &str) -> &mut Node {
        self.snapshot.nodes.iter_mut().find(|node| node.name == name).unwrap()
    }

    fn lose(&mut self, name: &str) {
        self.snapshot.nodes.retain(|node| node.name != name);
    }

    fn stock(&mut self, instance_type: &str, stock: Stock) {
        let offerings = self.snapshot.pools.iter_mut().flat_map(|pool| &mut pool.offerings);
        offerings
            .filter(|it| it.instance_type == instance_type)
            .for_each(|it| Arc::make_mut(it).stock = stock);
    }

    /// Lets every node that is on its way come up.
    fn boot(&mut self) {
        for node in self.snapshot.nodes.iter_mut().filter(|node| node.phase == Phase::Starting) {
            (node.phase, node.running_since) = (Phase::Running, at(self.second));
        }
    }

    fn at(&mut self, second: i64) -> String {
        self.second = second;
        self.after(0)
    }

    /// Decides after so many seconds, carries that out, and says what it was.
    fn after(&mut self, seconds: i64) -> String {
        self.second += seconds;
        self.last = self.disruptor.advance(&self.snapshot, at(self.second));
        let (decision, mut steps) = (self.last.clone(), Vec::new());
        let nodes = &mut self.snapshot.nodes;
        for (position, why) in decision.reopen {
            let node = &mut nodes[position];
            (node.phase, node.disrupted_for, node.taints) = (Phase::Running, None, Vec::new());
            steps.push(format!(
                "reopen {}{}",
                node.name,
                why.map_or_default(|it| format!(": {it}"))
            ));
        }
        for start in decision.close {
            let node = &mut nodes[start.node];
            (node.phase, node.disrupted_for) = (Phase::Moving, Some(start.reason));
            node.taints.push(Taint::new(DISRUPTED, Effect::NoSchedule));
            steps.push(format!("close {}", node.name));
        }
        for each in decision.launch {
            self.bought += 1;
            let (launch, name) = (each.launch, format!("new{}", self.bought));
            nodes.push(Node {
                phase: Phase::Starting,
                replaces: each.replaces.iter().map(|&it| nodes[it].name.clone()).collect(),
                reservations: launch.reservations.clone(),
                billed_since: at(self.second),
                price: Some(Price::Known(launch.offering.price)),
                ..launch.node(&self.snapshot.pools[launch.pool], name.into())
            });
            steps.push(format!("launch {}", launch.offering.instance_type));
        }
        for (position, mut residents) in decision.evict {
            steps.push(format!("evict {} from {}", residents.len(), nodes[position].name));
            residents.sort_unstable();
            for index in residents.into_iter().rev() {
                if nodes[position].blocker.is_none() {
                    let resident = nodes[position].residents.remove(index);
                    bind(nodes, &decision.avoid, resident);
                }
            }
        }
        for position in decision.release {
            nodes[position].replaces.clear();
        }
        let removed = decision.remove.iter().map(|(node, _)| ("remove", *node));
        for (what, position) in
            removed.chain(decision.discard.iter().map(|node| ("discard", *node)))
        {
            nodes[position].phase = Phase::Abandoned;
            steps.push(format!("{what} {}", nodes[position].name));
        }
        nodes.retain(|node| node.phase != Phase::Abandoned);
        steps.join(", ")
    }

    /// Runs for ten minutes in which every launch succeeds, and gives the types of the nodes.
    fn settle(&mut self) -> Vec<String> {
        for _ in 0..120 {
            self.after(5);
            self.boot();
        }
        let types = self
            .snapshot
            .nodes
            .iter()
            .map(|it| it.labels["node.kubernetes.io/instance-type"].to_string());
        let mut types: Vec<_> = types.collect();
        types.sort();
        types
    }

    fn verdicts(&self) -> Vec<String> {
        self.last.verdicts.iter().map(|(_, verdict)| verdict.to_string()).collect()
    }
}

/// As kube-scheduler: on the emptiest node that is not to be avoided, or else on any.
fn bind(nodes: &mut [Node], avoid: &[usize], resident: Resident) {
    let free = |node: &Node| {
        node.residents
            .iter()
            .fold(node.allocatable.clone(), |free, it| free.minus(&it.pod.shape.requests))
    };
    let open = nodes.iter_mut().enumerate().filter(|(_, node)| {
        node.phase == Phase::Running
            && resident.pod.shape.may_run_on(&node.labels, &node.taints)
            && resident.pod.shape.requests.fits_in(&free(node))
    });
    let (_, node) = open
        .max_by_key(|(position, node)| (!avoid.contains(position), free(node).get("cpu")))
        .unwrap();
    node.residents.push(resident);
}
