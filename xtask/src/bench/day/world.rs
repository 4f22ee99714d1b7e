//! The servers and pods of a simulated cluster. Times are seconds from its start.

use std::sync::Arc;

use cloud_provider::{Price, Stock};
use jiff::{SignedDuration, Timestamp};
use karpenter_types::DisruptionReason;
use karpenter_types::names::taint::DISRUPTED;
use planner::{
    Blocker, Launch, Mobility, Node, Phase, PodGroup, Resident, Role, Snapshot, WorkloadId,
};
use scheduling_requirements::{Effect, SmolStr, Taint};

/// From an order to a Node that takes pods.
const BOOT: u32 = 60;
const POD_START: u32 = 10;
const POD_STOP: u32 = 5;
/// From the deletion of a claim to that of its server.
const TERMINATION: u32 = 20;
const HOURS_IN_CAP: f64 = 624.0;

pub(super) struct World {
    /// The pools and DaemonSets, and a pending group for each workload.
    pub template: Snapshot,
    /// For each workload, whether it is of jobs, which end and must not be disrupted.
    pub is_job: Vec<bool>,
    pub now: u32,
    pub servers: Vec<Server>,
    pub pending: Vec<SimulatedPod>,
    pub start: Timestamp,
    /// What the servers that have gone have cost.
    pub billed: f64,
    next_id: u32,
}

pub(super) struct Server {
    pub id: u32,
    /// Its residents are its DaemonSets.
    pub node: Node,
    pub pods: Vec<SimulatedPod>,
    pub ordered: u32,
    pub last_pod_event: u32,
    pub closed_for: Option<DisruptionReason>,
    pub is_avoided: bool,
    pub deleted: Option<u32>,
}

#[derive(Clone)]
pub(super) struct SimulatedPod {
    pub id: u32,
    pub workload: usize,
    /// When it was made, or else bound, or else told to stop.
    pub since: u32,
    /// How long a job runs.
    pub length: Option<u32>,
    pub is_terminating: bool,
}

impl Server {
    pub(super) fn price(&self) -> f64 {
        self.node.price.map_or(0.0, |price| price.amount().as_f64())
    }

    pub(super) fn opens_at(&self) -> u32 {
        self.ordered + BOOT
    }
}

impl World {
    pub(super) fn new(template: Snapshot, start: Timestamp) -> Self {
        let is_job = template.pending.iter().map(|it| it.name.starts_with("job")).collect();
        let (now, servers, pending, billed, next_id) = Default::default();
        Self { template, is_job, now, servers, pending, start, billed, next_id }
    }

    pub(super) fn time(&self, second: u32) -> Timestamp {
        self.start + SignedDuration::from_secs(second.into())
    }

    pub(super) fn joined(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| server.opens_at() <= self.now)
    }

    #[cfg(test)]
    pub(super) fn hourly_cost(&self) -> f64 {
        self.servers.iter().map(Server::price).sum()
    }

    pub(super) fn invoice(&self) -> f64 {
        self.billed + self.servers.iter().map(|server| self.charge(server)).sum::<f64>()
    }

    /// Lets only the instance types that `is_offered` be bought.
    pub(super) fn offer(&mut self, is_offered: impl Fn(&str) -> bool) {
        for offering in self.template.pools.iter_mut().flat_map(|pool| &mut pool.offerings) {
            let stock =
                if is_offered(&offering.instance_type) { Stock::Available } else { Stock::SoldOut };
            Arc::make_mut(offering).stock = stock;
        }
    }

    pub(super) fn add_pod(&mut self, workload: usize, length: Option<u32>) {
        self.next_id += 1;
        self.pending.push(SimulatedPod {
            id: self.next_id,
            workload,
            since: self.now,
            length,
            is_terminating: false,
        });
    }

    /// As a ReplicaSet does it: pending pods go first, then the newest on the most crowded node.
    pub(super) fn scale(&mut self, workload: usize, replicas: usize) {
        let is_own = |pod: &SimulatedPod| pod.workload == workload && !pod.is_terminating;
        let own = |pods: &[SimulatedPod]| pods.iter().filter(|pod| is_own(pod)).count();
        let present =
            own(&self.pending) + self.servers.iter().map(|it| own(&it.pods)).sum::<usize>();
        (present..replicas).for_each(|_| self.add_pod(workload, None));
        for _ in replicas..present {
            if let Some(position) = self.pending.iter().position(is_own) {
                self.pending.remove(position);
                continue;
            }
            let newest = self.servers.iter().enumerate().filter_map(|(server, it)| {
                let pod = it.pods.iter().rposition(is_own)?;
                Some((own(&it.pods), it.pods[pod].id, server, pod))
            });
            if let Some((.., server, pod)) = newest.max() {
                self.stop(server, pod);
            }
        }
    }

    pub(super) fn stop(&mut self, server: usize, pod: usize) {
        let server = &mut self.servers[server];
        (server.pods[pod].is_terminating, server.pods[pod].since) = (true, self.now);
        server.last_pod_event = self.now;
    }

    pub(super) fn buy(&mut self, launch: &Launch, replaces: Vec<SmolStr>) {
        self.next_id += 1;
        let mut node =
            launch.node(&self.template.pools[launch.pool], format!("node-{}", self.next_id).into());
        let daemons = self
            .template
            .daemon_sets
            .iter()
            .filter(|it| it.shape.may_run_on(&node.labels, &node.taints));
        let resident = |pod: &planner::Pod| Resident {
            pod: pod.clone(),
            role: Role::Daemon,
            is_terminating: false,
            mobility: None,
        };
        node.residents = daemons.map(resident).collect();
        (node.replaces, node.reservations) = (replaces, launch.reservations.clone());
        (node.billed_since, node.running_since) = (self.time(self.now), self.time(self.now + BOOT));
        node.price = Some(Price::Known(launch.offering.price));
        self.servers.push(Server {
            id: self.next_id,
            node,
            pods: Vec::new(),
            ordered: self.now,
            last_pod_event: self.now + BOOT,
            closed_for: None,
            is_avoided: false,
            deleted: None,
        });
    }

    /// Ends the jobs, pods and servers whose time has come.
    pub(super) fn expire(&mut self) {
        let now = self.now;
        for server in &mut self.servers {
            let before = server.pods.len();
            server.pods.retain(|pod| pod.length.is_none_or(|length| now < pod.since + length));
            if server.pods.len() < before {
                server.last_pod_event = now;
            }
            server.pods.retain(|pod| !pod.is_terminating || now < pod.since + POD_STOP);
        }
        let is_gone =
            |server: &mut Server| server.deleted.is_some_and(|at| now >= at + TERMINATION);
        let gone: Vec<_> = self.servers.extract_if(.., is_gone).collect();
        self.billed += gone.iter().map(|server| self.charge(server)).sum::<f64>();
    }

    /// Its nodes, their first residents and its pending groups are in the order of our own lists.
    pub(super) fn snapshot(&self) -> Snapshot {
        let group = |pod: &SimulatedPod| PodGroup {
            count: 1,
            ..self.template.pending[pod.workload].clone()
        };
        Snapshot {
            nodes: self.servers.iter().map(|server| self.node(server)).collect(),
            pending: self.pending.iter().map(group).collect(),
            vocabulary: self.template.vocabulary.clone(),
            pools: self.template.pools.clone(),
            daemon_sets: self.template.daemon_sets.clone(),
            quotas: self.template.quotas.clone(),
            ..Snapshot::default()
        }
    }

    fn node(&self, server: &Server) -> Node {
        let mut node = server.node.clone();
        (node.quiet_since, node.disrupted_for) =
            (self.time(server.last_pod_event), server.closed_for);
        node.phase = match server.closed_for {
            _ if server.deleted.is_some() => Phase::Draining,
            Some(_) => Phase::Moving,
            None if self.now < server.opens_at() => Phase::Starting,
            None => Phase::Running,
        };
        node.taints.extend(server.closed_for.map(|_| Taint::new(DISRUPTED, Effect::NoSchedule)));
        let residents = server.pods.iter().map(|pod| Resident {
            pod: self.template.pending[pod.workload].pod.clone(),
            role: if pod.is_terminating { Role::Incidental } else { Role::Workload },
            is_terminating: pod.is_terminating,
            mobility: Some(Arc::new(Mobility {
                name: pod.id.to_string().into(),
                is_ready: self.now >= pod.since + POD_START,
                workload: pod.length.is_none().then(|| WorkloadId::new(&pod.workload)),
                ..Mobility::default()
            })),
        });
        let daemons = std::mem::replace(&mut node.residents, residents.collect());
        node.residents.extend(daemons.into_iter().filter(|_| node.phase != Phase::Starting));
        let job = server.pods.iter().find(|pod| self.is_job[pod.workload]);
        node.blocker = job.map(|pod| Blocker::Pod(pod.id.to_string().into()));
        node
    }

    fn charge(&self, server: &Server) -> f64 {
        let rate =
            hcloud_sim::Rate { hourly: server.price(), monthly: server.price() * HOURS_IN_CAP };
        hcloud_sim::charge(&[rate], self.time(server.ordered), self.time(self.now)).1
    }
}
