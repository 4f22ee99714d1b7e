//! The whole operator, with every timing at its default and with pods of real size.

mod autoscalers;
mod churn;
mod footprint;
mod large;
mod latency;
mod machines;
mod pods;
mod rig;

pub(super) use self::autoscalers::run as autoscalers;
pub(super) use self::churn::run as churn;
pub(super) use self::footprint::run as footprint;
pub(super) use self::large::run as large;
pub(super) use self::latency::run as latency;
pub(super) use self::machines::run as machines;
