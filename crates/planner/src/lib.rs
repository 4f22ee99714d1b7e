#![doc = include_str!("../README.md")]

mod budget;
mod buffer;
mod cluster_limits;
mod disruption;
mod overlay;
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
pub use buffer::{BufferProblem, BufferSource};
pub use cluster_limits::{ClusterLimits, InvalidMonthlyCost, MonthlyCost};
pub use disruption::{
    Blocker, Clearing, CostReview, DO_NOT_REPAIR, Decision, Declined, DisruptionPolicy, Disruptor,
    EvictionCost, Failure, Forecast, Halt, Health, Mobility, Progress, Repair, RepairPolicy,
    Replacement, ShutOut, Standing, Start, Surge, Verdict, WorkloadId,
};
pub use overlay::{Overlaid, OverlayProblem};
pub use plan::{Fit, Launch, Placement, Plan, Reservation, Shortfall, Unplaced};
pub use pod::{
    ASSUMED_MEMORY, DefaultSpreads, HostPort, NODE_NAME_FIELD, PodSelector, PodShape, PodTerm,
    ShapeId, Spread,
};
pub use policy::{MinValuesPolicy, Policy, PreferencePolicy, UnknownPolicy};
pub use pool::{PAUSED, Pool};
pub use provision::{provision, stalled_by_quota};
pub use rejection::{PoolRejection, Rejection, TopologyRule, Unplannable};
pub use snapshot::{Node, Phase, Pod, PodGroup, Resident, Role, Snapshot};
pub use volumes::{Storage, VolumeProblem, Volumes, claim_names};
