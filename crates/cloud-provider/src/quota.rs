//! What a cloud, or the user, lets a cluster have.

use scheduling_requirements::Requirements;

/// A bound on some of the cluster's nodes together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    /// The labels of the nodes that count.
    pub nodes: Requirements,
    /// What is counted of each.
    pub unit: QuotaUnit,
    /// The most that there may be, the nodes that exist included.
    pub limit: u32,
    /// What to tell a pod that it leaves without a node.
    pub message: String,
    /// Whether it rests on a refusal that is old enough to be tried again.
    pub is_doubtful: bool,
    /// Whether it is the user's, so that no cloud would refuse an order beyond it. It then counts
    /// only the nodes of pools, but also those whose launch has failed so far.
    pub is_own: bool,
}

/// What a [`Quota`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotaUnit {
    /// Machines.
    Nodes,
    /// Their CPUs.
    Cores,
    /// What they are billed, in millionths of the currency an hour.
    Micros,
}

impl Quota {
    /// At most `limit` nodes of any kind.
    pub fn on_cluster(limit: u32) -> Self {
        Self {
            nodes: Requirements::default(),
            unit: QuotaUnit::Nodes,
            limit,
            message: format!("the cluster is at its limit of {limit} servers"),
            is_doubtful: false,
            is_own: false,
        }
    }
}
