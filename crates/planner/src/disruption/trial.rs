//! Asks the provisioning planner where the pods of some nodes would go.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{HourlyPrice, Offering};
use foldhash::HashMap;
use scheduling_requirements::resources::MEMORY;
use scheduling_requirements::{Resources, SmolStr, keys};

use super::fleet::Fleet;
use super::pods::cargo;
use super::{Mobility, Round, Verdict};
use crate::provision::{Purpose, as_asked};
use crate::{
    Fit, Launch, Node, Phase, Placement, Plan, Pod, PodGroup, Reservation, Resident, Role, ShapeId,
    Snapshot, Volumes,
};

/// Longer than a campaign waits between two steps.
const RESERVED_FOR: Duration = Duration::from_hours(2);

/// For each pod of a moving node, by the node's name and its own, the node that it is meant for.
pub(super) type Intents = BTreeMap<(SmolStr, SmolStr), SmolStr>;

/// The cluster that a move starts from.
#[derive(Clone)]
pub(super) struct Ground {
    pub snapshot: Snapshot,
    purpose: Purpose,
    /// For each pending group that runs somewhere, its node and its position there.
    origins: Vec<Option<(usize, usize)>>,
    intents: Vec<Option<usize>>,
}

/// Where the pods of some nodes would go.
pub(super) struct Trial {
    pub plan: Plan,
    origins: Vec<Option<(usize, usize)>>,
}

impl Ground {
    /// With the pods of the nodes that are moving already as pending. Of the pods that really are,
    /// it keeps those that have room: the others are provisioning's business.
    pub(super) fn new(round: &Round, purpose: Purpose) -> Self {
        let (fleet, base, intents) = (&round.fleet, &round.base().0, &*round.intents);
        let mut snapshot = fleet.snapshot.clone();
        let fitting = base.fits.iter().flat_map(|fit| &fit.pods);
        snapshot.pending = fitting
            .map(|pods| PodGroup {
                count: pods.count,
                ..fleet.snapshot.pending[pods.group].clone()
            })
            .collect();
        let mut ground = Self {
            origins: vec![None; snapshot.pending.len()],
            intents: Vec::new(),
            snapshot,
            purpose,
        };
        if purpose == Purpose::Move {
            ground.leave_memory_to_the_system(fleet);
        } else {
            // kube-scheduler does not keep their room, and provisioning makes up for what is taken.
            let nodes = ground.snapshot.nodes.iter_mut();
            nodes.for_each(|node| node.residents.retain(|it| it.role != Role::Placeholder));
        }
        let moving: Vec<_> = (0..fleet.is_moving.len()).filter(|&it| fleet.is_moving[it]).collect();
        ground.vacate(&moving, Phase::Draining);
        let intent = |origin: &Option<_>| fleet.find(intents.get(&key(fleet, (*origin)?)?)?);
        ground.intents = ground.origins.iter().map(intent).collect();
        ground.update_reservations(round);
        ground
    }

    /// A replacement may have been bought for the pods of several steps. It keeps room for those
    /// that have neither come nor been given a place.
    fn update_reservations(&mut self, round: &Round) {
        let mut ids = HashMap::default();
        let mut id_of = |pod: &Pod, volumes: &Volumes| {
            let key = (Arc::as_ptr(&pod.shape), volumes.clone());
            *ids.entry(key).or_insert_with(|| ShapeId::new(&(&*pod.shape, volumes), 0).shape())
        };
        let mut take = |node: &mut Vec<Reservation>, pod: &Pod, volumes: &Volumes| {
            if !node.is_empty() {
                let id = id_of(pod, volumes);
                if let Some(own) = node.iter_mut().find(|it| it.shape.shape() == id && it.count > 0)
                {
                    own.count -= 1;
                }
            }
        };
        let Snapshot { nodes, pending, .. } = &mut self.snapshot;
        for node in
            nodes.iter_mut().filter(|node| node.has_workload() || cargo(node).next().is_some())
        {
            let mut left = std::mem::take(&mut node.reservations);
            if round.history.has_bought(&round.fleet, &node.name, RESERVED_FOR) {
                cargo(node)
                    .for_each(|(_, it, mobility)| take(&mut left, &it.pod, &mobility.volumes));
                node.reservations = left;
            }
        }
        for (pods, target) in
            pending.iter().zip(&self.intents).filter_map(|(it, to)| Some((it, (*to)?)))
        {
            take(&mut nodes[target].reservations, &pods.pod, &pods.volumes);
        }
        for node in nodes {
            node.reservations.retain(|it| it.count > 0);
        }
    }

    /// A Node may report more room than its offering would be filled to.
    fn leave_memory_to_the_system(&mut self, fleet: &Fleet) {
        for (position, node) in self.snapshot.nodes.iter_mut().enumerate() {
            let offerings = fleet.pool_of(position).map(|it| &fleet.snapshot.pools[it].offerings);
            let kind = node.labels.get(keys::INSTANCE_TYPE);
            if let Some(own) =
                offerings.into_iter().flatten().find(|it| Some(&it.instance_type) == kind)
            {
                let least = own.allocatable.get(MEMORY).min(node.allocatable.get(MEMORY));
                node.allocatable.set(MEMORY, least);
            }
        }
    }

    /// Makes the pods go as in an earlier plan, whose `fits` these are.
    pub(super) fn reserve_only(&mut self, fits: &[Fit]) {
        self.intents.clear();
        self.snapshot.nodes.iter_mut().for_each(|node| node.reservations.clear());
        for fit in fits {
            self.snapshot.nodes[fit.node].reservations.clone_from(&fit.reservations);
        }
    }

    /// Gives `nodes` no more pods, and leaves them their own.
    pub(super) fn close(&mut self, nodes: impl IntoIterator<Item = usize>) {
        for node in nodes {
            self.snapshot.nodes[node].allocatable = Resources::default();
        }
    }

    /// Makes the pods of `nodes` pending. In the phase `Abandoned` they take up no quota either.
    pub(super) fn vacate(&mut self, nodes: &[usize], phase: Phase) {
        for &position in nodes {
            let node = &self.snapshot.nodes[position];
            let groups = cargo(node).map(|(index, resident, mobility)| {
                (group(&self.snapshot, node, resident, mobility), Some((position, index)))
            });
            let (groups, origins): (Vec<_>, Vec<_>) = groups.unzip();
            self.snapshot.pending.extend(groups);
            self.origins.extend(origins);
            let node = &mut self.snapshot.nodes[position];
            (node.phase, node.residents) = (phase, Vec::new());
        }
    }

    pub(super) fn plan(&self) -> Trial {
        Trial {
            plan: as_asked(&self.snapshot, self.purpose, &self.intents),
            origins: self.origins.clone(),
        }
    }

    /// Plans as if `launches` were running, each with its reservations. Those that get pods become
    /// launches of the plan, and the others are returned.
    pub(super) fn plan_with(&mut self, launches: &[Launch]) -> (Trial, Vec<Launch>) {
        let Snapshot { nodes, pools, .. } = &mut self.snapshot;
        let first = nodes.len();
        nodes.extend(launches.iter().enumerate().map(|(number, launch)| Node {
            reservations: launch.reservations.clone(),
            ..launch.node(&pools[launch.pool], format!("(replacement {number})").into())
        }));
        let mut trial = self.plan();
        self.snapshot.nodes.truncate(first);

        let mut unused: Vec<_> = launches.iter().cloned().map(Some).collect();
        for fit in trial.plan.fits.extract_if(.., |fit| fit.node >= first) {
            trial.plan.launches.extend(unused[fit.node - first].take().map(|mut launch| {
                if launch.reservations.is_empty() {
                    launch.reservations = fit.reservations;
                }
                Launch { pods: fit.pods, ..launch }
            }));
        }
        (trial, unused.into_iter().flatten().collect())
    }

    /// Whether `launch`, which an earlier plan had in the same pool, could still be ordered.
    pub(super) fn offers(&self, launch: &Launch) -> bool {
        let pool = self.snapshot.pools.get(launch.pool).filter(|pool| pool.unusable.is_none());
        let is_it = |it: &Arc<Offering>| {
            Offering { stock: launch.offering.stock, ..Offering::clone(it) } == *launch.offering
                && it.stock <= launch.offering.stock
        };
        pool.is_some_and(|pool| pool.offerings.iter().any(is_it))
    }

    /// Where the pods of `nodes` would go.
    pub(super) fn without(&self, nodes: &[usize], phase: Phase) -> Trial {
        let mut ground = self.clone();
        ground.vacate(nodes, phase);
        ground.plan()
    }
}

/// `resident` as a pod that needs a node.
pub(super) fn group(
    snapshot: &Snapshot,
    node: &Node,
    resident: &Resident,
    mobility: &Mobility,
) -> PodGroup {
    PodGroup {
        name: mobility.name.clone(),
        pod: resident.pod.clone(),
        volumes: mobility.volumes.clone(),
        architecture: pinned_architecture(snapshot, node, resident).cloned(),
        count: 1,
    }
}

/// An image that was built for one architecture crashes on the other. So a pod keeps the one that
/// it has, unless it or its pool says which it may have.
pub(super) fn pinned_architecture<'a>(
    snapshot: &Snapshot,
    node: &'a Node,
    resident: &Resident,
) -> Option<&'a SmolStr> {
    let pool = snapshot.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
    let mut terms = resident.pod.shape.required.iter().chain(pool.map(|pool| &pool.requirements));
    let is_named = terms.any(|term| term.iter().any(|(key, _)| keys::canonical(key) == keys::ARCH));
    node.labels.get(keys::ARCH).filter(|_| !is_named)
}

impl Trial {
    pub(super) fn new(plan: Plan, origins: Vec<Option<(usize, usize)>>) -> Self {
        Self { plan, origins }
    }

    /// The nodes that `pods` come from, each with the pod's position there.
    pub(super) fn origins<'a>(
        &'a self,
        pods: &'a [Placement],
    ) -> impl Iterator<Item = (usize, usize)> {
        pods.iter().filter_map(|pods| self.origins[pods.group])
    }

    /// Each pod that has room on a node of the fleet, with that node.
    pub(super) fn targets(&self) -> BTreeMap<(usize, usize), usize> {
        let fits = self.plan.fits.iter();
        fits.flat_map(|fit| self.origins(&fit.pods).map(|origin| (origin, fit.node))).collect()
    }

    pub(super) fn intents(&self, fleet: &Fleet) -> Intents {
        let named = |(origin, target)| Some((key(fleet, origin)?, fleet.node(target).name.clone()));
        self.targets().into_iter().filter_map(named).collect()
    }

    /// The nodes that have a pod with nowhere to go, with the reason.
    pub(super) fn stranded(&self, fleet: &Fleet) -> Vec<(usize, Verdict)> {
        let verdicts = self.plan.unplaced.iter().filter_map(|each| {
            let (node, index) = self.origins[each.pods.group]?;
            let resident = &fleet.node(node).residents[index];
            let pod = format!("{}/{}", resident.pod.namespace, resident.mobility.as_ref()?.name);
            Some((node, Verdict::NoPlace(pod.into(), Arc::clone(&each.reason))))
        });
        let mut verdicts: Vec<_> = verdicts.collect();
        verdicts.sort_by_key(|(node, _)| *node);
        verdicts.dedup_by_key(|(node, _)| *node);
        verdicts
    }
}

fn key(fleet: &Fleet, (node, index): (usize, usize)) -> Option<(SmolStr, SmolStr)> {
    let node = fleet.node(node);
    Some((node.name.clone(), node.residents[index].mobility.as_ref()?.name.clone()))
}

pub(super) fn price_of<'a>(launches: impl IntoIterator<Item = &'a Launch>) -> f64 {
    launches.into_iter().map(|launch| launch.offering.price).sum::<HourlyPrice>().as_f64()
}
