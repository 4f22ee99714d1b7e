#![doc = include_str!("../README.md")]

mod backoff;
pub mod control;
mod election;
mod liveness;
pub mod logging;
pub mod metrics;
mod readiness;
mod server;
mod shutdown;
mod supervision;

pub use tokio_util::sync::CancellationToken;

pub use crate::backoff::Backoff;
pub use crate::election::{Deposed, Election, Leadership, LeaseSettings};
pub use crate::liveness::Liveness;
pub use crate::readiness::{Gate, Readiness};
pub use crate::server::{BindError, Server};
pub use crate::shutdown::shutdown_on_signal;
pub use crate::supervision::Supervision;
