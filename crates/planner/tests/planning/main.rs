//! The planner through its public interface, on a toy cloud.
#![allow(clippy::unwrap_used)]

mod buffers;
mod cluster_limits;
mod default_spreads;
mod disruption;
mod fixtures;
mod overlays;
mod parsers;
mod pods;
mod pools;
mod properties;
mod purchases;
mod regressions;
mod room;
mod topology;
mod volumes;
