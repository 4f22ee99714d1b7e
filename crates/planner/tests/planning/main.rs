//! The planner through its public interface, on a toy cloud.
#![allow(clippy::unwrap_used)]

mod disruption;
mod fixtures;
mod pods;
mod pools;
mod properties;
mod purchases;
mod regressions;
mod room;
mod topology;
mod volumes;
