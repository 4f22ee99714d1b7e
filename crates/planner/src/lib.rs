#![doc = include_str!("../README.md")]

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
    Blocker, CostReview, Decision, DisruptionPolicy, Disruptor, EvictionCost, Failure, Forecast,
    Halt, Mobility, Replacement, Standing, Start, Verdict, WorkloadId,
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
