//! What the planner decided, as data.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use cloud_provider::{HourlyPrice, Offering, Stock};
use scheduling_requirements::{Labels, Resources, SmolStr};

use crate::{Node, Pool, PoolRejection, Rejection, ShapeId};

/// Where each pending pod goes. Every one appears exactly once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The nodes to buy.
    pub launches: Vec<Launch>,
    /// The pods that have room on nodes that exist or are on their way. Where a spread cares about
    /// the order of arrival, it holds when identical pods come in the order of the snapshot.
    pub fits: Vec<Fit>,
    /// The pods that stay pending.
    pub unplaced: Vec<Unplaced>,
    /// The same for the pods of [`Snapshot::buffers`](crate::Snapshot::buffers).
    pub unbuffered: Vec<Unplaced>,
    /// The static pools that stay below their number.
    pub shortfalls: Vec<Shortfall>,
    /// No set of new nodes could run the pods of the launches for less. It leaves weights,
    /// preferences and the rules between zones aside, so the best valid plan may cost more.
    pub lower_bound: HourlyPrice,
}

impl Plan {
    /// What the launches add to the bill.
    pub fn hourly_cost(&self) -> HourlyPrice {
        self.launches.iter().map(|launch| launch.offering.price).sum()
    }
}

/// One node to buy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Its position in [`Snapshot::pools`](crate::Snapshot::pools).
    pub pool: usize,
    /// What to buy.
    pub offering: Arc<Offering>,
    /// What else would do: the same instance type in other places at the same price or, in a pool
    /// with `minValues`, everything that holds the pods.
    pub alternatives: Vec<Arc<Offering>>,
    /// Whether those fall short of the pool's `minValues`.
    pub relaxes_min_values: bool,
    /// The labels that come from the pool rather than from the offering.
    pub labels: Labels,
    /// What its pods and DaemonSets take.
    pub requests: Resources,
    /// Its pods.
    pub pods: Vec<Placement>,
    /// The pods of [`Snapshot::buffers`](crate::Snapshot::buffers) that it keeps room for.
    pub spare: Vec<Placement>,
    /// Both by shape, to be handed back in [`Node::reservations`](crate::Node::reservations).
    pub reservations: Vec<Reservation>,
}

impl Launch {
    /// The node that it is once it runs as `name`, with no pod on it yet. `pool` is its own.
    pub fn node(&self, pool: &Pool, name: SmolStr) -> Node {
        let mut labels = self.offering.labels.clone();
        labels.extend(self.labels.clone());
        Node::add_started_labels(&mut labels, &name);
        Node {
            name,
            pool: Some(pool.name.clone()),
            labels: Arc::new(labels),
            taints: pool.taints.clone(),
            capacity: self.offering.capacity.clone(),
            allocatable: self.offering.allocatable.clone(),
            billed: self.offering.billed(),
            ..Node::default()
        }
    }

    /// Whether all that it could be at its price is probably sold out.
    pub fn is_doubtful(&self) -> bool {
        let mut equals = self.alternatives.iter().filter(|it| it.price <= self.offering.price);
        self.offering.stock == Stock::Doubtful && equals.all(|it| it.stock != Stock::Available)
    }
}

/// Pods for a node that needs no launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fit {
    /// Its position in [`Snapshot::nodes`](crate::Snapshot::nodes).
    pub node: usize,
    /// The pods.
    pub pods: Vec<Placement>,
    /// The pods of [`Snapshot::buffers`](crate::Snapshot::buffers) that it keeps room for.
    pub spare: Vec<Placement>,
    /// Both by shape. For a node that is still starting, they replace its reservations.
    pub reservations: Vec<Reservation>,
}

/// Some pods of one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The group's position in [`Snapshot::pending`](crate::Snapshot::pending).
    pub group: usize,
    /// How many.
    pub count: u32,
}

/// Pods that stay pending.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unplaced {
    /// Which.
    pub pods: Placement,
    /// Why.
    pub reason: Arc<Rejection>,
}

/// The nodes that a static pool cannot have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    /// Its position in [`Snapshot::pools`](crate::Snapshot::pools).
    pub pool: usize,
    /// How many.
    pub missing: u32,
    /// Why.
    pub why: PoolRejection,
}

impl Shortfall {
    /// Its `why`, in words that speak of no pod.
    pub fn cause(&self) -> String {
        match &self.why {
            PoolRejection::SoldOut => "every instance type that the pool allows is sold out".into(),
            PoolRejection::TooLarge { .. } => {
                "the DaemonSets fit on no type that the pool allows".into()
            }
            PoolRejection::PoolLimit { .. } => "another node would exceed spec.limits.nodes".into(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it lacks {} of its replicas, as {}", self.missing, self.cause())
    }
}

/// Room that a new node keeps for the pods that it was bought for, written as `shape=count`.
///
/// Finding a tight packing again is as hard as finding it the first time. Without this memory,
/// each pass over the same pods would fail to fit a few and buy more nodes for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// Which pods.
    pub shape: ShapeId,
    /// How many.
    pub count: u32,
}

impl fmt::Display for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}={}", self.shape.0, self.count)
    }
}

impl FromStr for Reservation {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (shape, count) = text.split_once('=').unwrap_or((text, ""));
        Ok(Self { shape: ShapeId(u64::from_str_radix(shape, 16)?), count: count.parse()? })
    }
}
