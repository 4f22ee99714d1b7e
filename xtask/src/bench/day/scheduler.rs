//! A model of kube-scheduler's default filters and scores. It knows no pod affinity and no wishes,
//! which the simulated workloads do not have.

use std::collections::BTreeMap;

use planner::{Pod, PodTerm};
use scheduling_requirements::resources::{CPU, MEMORY};
use scheduling_requirements::{Resources, SmolStr, keys};

use super::world::{Server, World};

/// The weights of `TaintToleration` and `PodTopologySpread`. That of the resource scores is 1.
const TAINT_WEIGHT: f64 = 3.0;
const SPREAD_WEIGHT: f64 = 2.0;
/// The spreads that a workload gets which has none of its own.
const DEFAULT_SPREADS: [(&str, f64); 2] = [(keys::HOSTNAME, 3.0), (keys::ZONE, 5.0)];

/// For each value of a label, how many pods there are.
type Counts<'a> = BTreeMap<&'a SmolStr, u32>;

/// The server for a pod of `workload`: the `nominated` one if that will do, or else the best.
pub(super) fn choose(
    world: &World,
    workload: usize,
    nominated: Option<u32>,
    rng: &mut fastrand::Rng,
) -> Option<u32> {
    let pod = &world.template.pending[workload].pod;
    let mut feasible = feasible(world, pod);
    if let Some(server) = nominated.filter(|id| feasible.iter().any(|it| it.id == *id)) {
        return Some(server);
    }
    rng.shuffle(&mut feasible);
    let mut crowds = vec![0.0; feasible.len()];
    for (key, skew) in DEFAULT_SPREADS.into_iter().filter(|_| pod.shape.spreads.is_empty()) {
        let counts = count(world, key, false, |other| other.labels == pod.labels);
        let weight = (f64::from(u32::try_from(counts.len()).ok()?) + 2.0).ln();
        for (crowd, server) in crowds.iter_mut().zip(&feasible) {
            *crowd += f64::from(counts[&server.node.labels[key]]) * weight + skew - 1.0;
        }
    }
    let [least, most] =
        [f64::min, f64::max].map(|pick| crowds.iter().copied().reduce(pick).unwrap_or(0.0));
    let score = |(server, crowd): &(&&Server, &f64)| {
        let load = load(world, server, pod);
        #[expect(clippy::cast_precision_loss, reason = "it is a score")]
        let [cpu, memory] = [CPU, MEMORY].map(|name| {
            load.get(name).millis() as f64 / server.node.allocatable.get(name).millis() as f64
        });
        let spread = if most > 0.0 { (most + least - **crowd) / most } else { 1.0 };
        let resources = (1.0 - f64::midpoint(cpu, memory)) + (1.0 - (cpu - memory).abs() / 2.0);
        resources + SPREAD_WEIGHT * spread + if server.is_avoided { 0.0 } else { TAINT_WEIGHT }
    };
    let best = feasible
        .iter()
        .zip(&crowds)
        .map(|it| (score(&it), it.0.id))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, id)| id)
}

fn feasible<'a>(world: &'a World, pod: &Pod) -> Vec<&'a Server> {
    let mut servers: Vec<_> =
        world.joined().filter(|it| it.closed_for.is_none() && it.deleted.is_none()).collect();
    servers.retain(|it| {
        pod.shape.may_run_on(&it.node.labels, &it.node.taints)
            && load(world, it, pod).fits_in(&it.node.allocatable)
    });
    for term in &pod.shape.repels {
        let counts = count(world, &term.topology_key, true, |other| selects(term, other));
        servers.retain(|it| counts[&it.node.labels[&term.topology_key]] == 0);
    }
    for spread in pod.shape.spreads.iter().filter(|spread| spread.is_hard) {
        let key = &spread.term.topology_key;
        let counts = count(world, key, false, |other| selects(&spread.term, other));
        let least = counts.values().min().copied().unwrap_or(0);
        servers.retain(|it| counts[&it.node.labels[key]] < least + spread.max_skew);
    }
    servers
}

fn selects(term: &PodTerm, pod: &Pod) -> bool {
    term.selector.labels.matches(&pod.labels)
}

fn count<'a>(
    world: &'a World,
    key: &str,
    with_terminating: bool,
    counts: impl Fn(&Pod) -> bool,
) -> Counts<'a> {
    let counted: Vec<_> = world.template.pending.iter().map(|it| counts(&it.pod)).collect();
    let mut sums = Counts::new();
    for server in world.joined() {
        let pods = server
            .pods
            .iter()
            .filter(|it| counted[it.workload] && (with_terminating || !it.is_terminating));
        *sums.entry(&server.node.labels[key]).or_default() += pods.fold(0, |sum, _| sum + 1);
    }
    sums
}

/// What `server` would carry with `pod` on it.
fn load(world: &World, server: &Server, pod: &Pod) -> Resources {
    let mut load = pod.shape.requests.clone();
    server.node.residents.iter().for_each(|daemon| load.add(&daemon.pod.shape.requests));
    server
        .pods
        .iter()
        .for_each(|it| load.add(&world.template.pending[it.workload].pod.shape.requests));
    load
}
