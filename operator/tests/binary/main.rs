//! The real binary, as users run it. The operator's tests use a real etcd, API server, scheduler
//! and controller manager; Hetzner, the kubelets and the cloud controller manager are simulated.
#![allow(clippy::unwrap_used)]

mod cluster;
mod launching;
mod lifecycle;
mod plan;
mod process;
mod provisioning;
mod rules;
mod status;
mod steering;
mod termination;
mod waste;

const BINARY: &str = env!("CARGO_BIN_EXE_karpenter-hetzner");
