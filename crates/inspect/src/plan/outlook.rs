//! A cluster as it is, and as the operator would leave it.

use planner::{CostReview, Forecast, Phase, Snapshot, Standing};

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
        let review =
            CostReview::new(&Snapshot { nodes: forecast.nodes.clone(), ..snapshot.clone() });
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

    pub(crate) fn pods_moved(&self) -> usize {
        self.going().map(|position| self.today[position].pods).sum()
    }

    pub(crate) fn bought(&self) -> &[planner::Node] {
        &self.forecast.nodes[self.today.len()..]
    }
}
