//! The real binary on a real control plane, under the account that its chart makes. The kubelets are
//! simulated, so no autoscaler's image runs.

#![allow(clippy::unwrap_used)]

mod behaviour;
mod install;
mod ownership;
mod pausing;
