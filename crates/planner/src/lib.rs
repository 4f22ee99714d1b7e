//! Decides from a [`Snapshot`] what to launch ([`provision`]) and what to remove or replace
//! ([`Disruptor`]).
//!
//! Nothing here does I/O or reads a clock, and effort is bounded by counted work, so the same
//! snapshot always gives the same [`Plan`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use cloud_provider::{HourlyPrice, Offering};
//! use planner::{Pod, PodGroup, PodShape, Pool, Snapshot, provision};
//! use scheduling_requirements::Resources;
//!
//! let offering = |name: &str, cores, price| {
//!     let size = Resources::parse([("cpu", cores), ("memory", "8Gi"), ("pods", "110")]).unwrap();
//!     Arc::new(Offering {
//!         instance_type: name.into(),
//!         location: "fsn1".into(),
//!         labels: Default::default(),
//!         capacity: size.clone(),
//!         allocatable: size,
//!         price: HourlyPrice::from_nanos(price),
//!         stock: cloud_provider::Stock::Available,
//!     })
//! };
//! let offerings = vec![offering("small", "2", 10), offering("large", "8", 50)];
//! let requests = Resources::parse([("cpu", "1"), ("pods", "1")]).unwrap();
//! let pod = Pod { shape: Arc::new(PodShape { requests, ..PodShape::default() }), ..Pod::default() };
//!
//! let plan = provision(&Snapshot {
//!     pools: vec![Pool { name: "default".into(), offerings, ..Pool::default() }],
//!     pending: vec![PodGroup { pod, count: 8, ..PodGroup::default() }],
//!     ..Snapshot::default()
//! });
//! // Four small servers cost less than one large one.
//! assert_eq!(plan.launches.len(), 4);
//! assert_eq!(plan.hourly_cost(), HourlyPrice::from_nanos(40));
//! ```

mod budget;
mod disruption;
mod packing;
mod plan;
mod pod;
mod policy;
mod pool;
mod provision;
mod rejection;
mod snapshot;
mod volumes;

pub use budget::Budget;
pub use disruption::{
    Blocker, Decision, DisruptionPolicy, Disruptor, EvictionCost, Failure, Halt, Mobility,
    Replacement, Start, Verdict, WorkloadId,
};
pub use plan::{Fit, Launch, Placement, Plan, Reservation, Unplaced};
pub use pod::{
    ASSUMED_MEMORY, HostPort, NODE_NAME_FIELD, PodSelector, PodShape, PodTerm, ShapeId, Spread,
};
pub use policy::{MinValuesPolicy, Policy, PreferencePolicy, UnknownPolicy};
pub use pool::Pool;
pub use provision::{provision, stalled_by_quota};
pub use rejection::{PoolRejection, Rejection, TopologyRule, Unplannable};
pub use snapshot::{Node, Phase, Pod, PodGroup, Resident, Role, Snapshot};
pub use volumes::{Storage, VolumeProblem, Volumes, claim_names};
