//! A cluster as it is, and as the operator would leave it.

use cloud_provider::{HourlyPrice, Price};
use planner::{CostReview, Forecast, Phase, Resident, Role, Snapshot, Standing};

use crate::cluster::Fleet;
use crate::servers::{Money, Server, total_cost};

pub(crate) struct Outlook {
    pub fleet: Fleet,
    pub forecast: Forecast,
    /// One for each node of the fleet.
    pub today: Vec<Server>,
    /// Those that stay, and then those that are bought.
    pub afterwards: Vec<Server>,
    /// What the nodes of the pools could cost at the least, plus what the others do.
    pub lower_bound: Money,
}

impl Outlook {
    pub(crate) fn new(fleet: Fleet) -> Self {
        let (snapshot, forecast) =
            (&fleet.snapshot, Forecast::new(&fleet.snapshot, fleet.taken_at));
        let today = snapshot.nodes.iter().map(|node| Server::of(node, snapshot)).collect();
        let left = forecast.nodes.iter().filter(|node| node.phase != Phase::Abandoned);
        let afterwards: Vec<_> = left.map(|node| Server::of(node, snapshot)).collect();
        let review = CostReview::new(&Snapshot {
            nodes: forecast.nodes.clone(),
            buffers: Vec::new(),
            ..snapshot.clone()
        });
        let lower_bound =
            Money(total_cost(&afterwards).distance(Money(review.running)).0 + review.lower_bound);
        Self { fleet, forecast, today, afterwards, lower_bound }
    }

    /// The positions of the nodes that the operator would remove, with the reason.
    pub(crate) fn removed(
        &self,
    ) -> impl Iterator<Item = (usize, karpenter_types::DisruptionReason)> {
        let standings = self.forecast.standings.iter().enumerate();
        standings.filter_map(|(position, it)| {
            if let Standing::Goes(reason) = it { Some((position, *reason)) } else { None }
        })
    }

    /// Whether the node would be removed, or is being deleted already.
    pub(crate) fn is_going(&self, position: usize) -> bool {
        let has_gone = |nodes: &[planner::Node]| nodes[position].phase == Phase::Abandoned;
        has_gone(&self.forecast.nodes) && !has_gone(&self.fleet.snapshot.nodes)
    }

    pub(crate) fn going(&self) -> impl Iterator<Item = usize> {
        (0..self.today.len()).filter(|&position| self.is_going(position))
    }

    /// The pods that would move: with their nodes, or for a DaemonSet.
    pub(crate) fn moved(&self) -> impl Iterator<Item = &Resident> {
        let nodes = &self.fleet.snapshot.nodes;
        let cleared = self.forecast.clearings.iter().filter(|it| !self.is_going(it.node));
        let displaced = cleared.flat_map(move |it| {
            it.displaced.iter().filter_map(move |(_, pods)| {
                nodes[it.node].residents.iter().find(|each| {
                    each.pod.namespace == pods.pod.namespace
                        && each.mobility.as_ref().is_some_and(|it| it.name == pods.name)
                })
            })
        });
        let with_nodes = self.going().flat_map(|position| &nodes[position].residents);
        with_nodes.filter(|it| it.role == Role::Workload).chain(displaced)
    }

    pub(crate) fn pods_moved(&self) -> usize {
        self.moved().count()
    }

    /// How many nodes of the pools stay for want of a price, as those of a retired type do, and the
    /// least that their pods could run for.
    pub(crate) fn unpriced(&self) -> Option<(usize, Money)> {
        let (mut nodes, mut count) = (self.forecast.nodes.clone(), 0);
        for node in nodes.iter_mut().filter(|it| it.pool.is_some() && it.phase != Phase::Abandoned)
        {
            // A review plans afresh for the nodes that have a price.
            node.price = node.price.is_none().then(|| Price::Known(HourlyPrice::default()));
            count += usize::from(node.price.is_some());
        }
        let review = || {
            CostReview::new(&Snapshot { nodes, buffers: Vec::new(), ..self.fleet.snapshot.clone() })
        };
        (count > 0).then(|| (count, Money(review().lower_bound)))
    }

    pub(crate) fn bought(&self) -> &[planner::Node] {
        &self.forecast.nodes[self.today.len()..]
    }
}
