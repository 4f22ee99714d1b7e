//! Drives a [`World`] as the operator's loops and kube-scheduler would.

use std::collections::BTreeMap;

use cloud_provider::Tariff;
use planner::{Decision, DisruptionPolicy, Disruptor, Phase};

use super::scheduler;
use super::world::World;

/// As the operator's `poll`, and its pace when nothing is under way.
const BUSY_TICK: u32 = 1;
const IDLE_TICK: u32 = 5;
const REPLAN: u32 = 10;

pub(super) struct Simulation {
    pub world: World,
    pub evictions: Vec<u32>,
    /// How long each pod was without a node.
    pub waits: Vec<u32>,
    /// The most nodes that were closed or being deleted at once, beyond a tenth of the fleet.
    pub over_budget: usize,
    disruptor: Disruptor,
    rng: fastrand::Rng,
    /// When the pending pods were last planned, and the newest of them.
    planned: (u32, u32),
}

impl Simulation {
    pub(super) fn new(world: World, tariff: Option<Tariff>, seed: u64) -> Self {
        let policy = DisruptionPolicy { tariff, ..DisruptionPolicy::default() };
        Self {
            disruptor: Disruptor::new(policy, world.start),
            world,
            evictions: Vec::new(),
            waits: Vec::new(),
            over_budget: 0,
            rng: fastrand::Rng::with_seed(seed),
            planned: (0, 0),
        }
    }

    pub(super) fn run_until(&mut self, end: u32) {
        while self.world.now < end {
            self.world.expire();
            self.schedule();
            self.provision();
            let snapshot = self.world.snapshot();
            let decision = self.disruptor.advance(&snapshot, self.world.time(self.world.now));
            if !decision.close.is_empty() {
                let count = |phases: &[Phase]| {
                    snapshot.nodes.iter().filter(|it| phases.contains(&it.phase)).count()
                };
                let disrupted = count(&[Phase::Moving, Phase::Draining]);
                let allowed = (disrupted + count(&[Phase::Running])).div_ceil(10);
                self.over_budget = self
                    .over_budget
                    .max((disrupted + decision.close.len()).saturating_sub(allowed));
            }
            self.carry_out(&decision);
            self.schedule();
            let is_busy = self.disruptor.is_busy() || !self.world.pending.is_empty();
            self.world.now = end.min(self.world.now + if is_busy { BUSY_TICK } else { IDLE_TICK });
        }
    }

    fn schedule(&mut self) {
        let world = &mut self.world;
        // Steering: the pods of a node that opens now are nominated, and keep their room.
        let mut nominations = BTreeMap::new();
        if !world.pending.is_empty() && world.servers.iter().any(|it| it.opens_at() == world.now) {
            for fit in planner::provision(&world.snapshot()).fits {
                let pods = fit.pods.iter().map(|pods| world.pending[pods.group].id);
                nominations.extend(pods.map(|pod| (pod, world.servers[fit.node].id)));
            }
        }
        for is_strict in [true, true, true, false, false] {
            let mut refused = vec![false; world.is_job.len()];
            for mut pod in std::mem::take(&mut world.pending) {
                let nominated = nominations.get(&pod.id).copied();
                let is_tried = if is_strict { nominated.is_some() } else { !refused[pod.workload] };
                let chosen = is_tried
                    .then(|| scheduler::choose(world, pod.workload, nominated, &mut self.rng));
                let chosen = chosen.flatten().filter(|it| !is_strict || Some(*it) == nominated);
                if let Some(server) = world.servers.iter_mut().find(|it| Some(it.id) == chosen) {
                    self.waits.push(world.now - pod.since);
                    (pod.since, server.last_pod_event) = (world.now, world.now);
                    server.pods.push(pod);
                } else {
                    refused[pod.workload] = true;
                    world.pending.push(pod);
                }
            }
        }
    }

    fn provision(&mut self) {
        let world = &mut self.world;
        let Some(newest) = world.pending.iter().max_by_key(|pod| pod.id) else { return };
        // The batch closes after a second without a new pod.
        if newest.since < world.now
            && (newest.id != self.planned.1 || world.now >= self.planned.0 + REPLAN)
        {
            self.planned = (world.now, newest.id);
            let plan = planner::provision(&world.snapshot());
            plan.launches.iter().for_each(|launch| world.buy(launch, Vec::new()));
        }
    }

    fn carry_out(&mut self, decision: &Decision) {
        let world = &mut self.world;
        for (position, server) in world.servers.iter_mut().enumerate() {
            server.is_avoided = decision.avoid.contains(&position);
        }
        decision.reopen.iter().for_each(|(node, _)| world.servers[*node].closed_for = None);
        decision.close.iter().for_each(|it| world.servers[it.node].closed_for = Some(it.reason));
        for replacement in &decision.launch {
            let names = replacement.replaces.iter().map(|&it| world.servers[it].node.name.clone());
            world.buy(&replacement.launch, names.collect());
        }
        for (node, pods) in &decision.evict {
            for &pod in pods {
                world.stop(*node, pod);
                world.add_pod(world.servers[*node].pods[pod].workload, None);
                self.evictions.push(world.now);
            }
        }
        for &node in decision.remove.iter().map(|(node, _)| node).chain(&decision.discard) {
            world.servers[node].deleted = Some(world.now);
        }
        decision.release.iter().for_each(|&node| world.servers[node].node.replaces.clear());
    }
}
