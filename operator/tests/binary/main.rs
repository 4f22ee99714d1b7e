//! The real binary, as users run it. The operator's tests use a real etcd, API server, scheduler
//! and controller manager; Hetzner, the kubelets and the cloud controller manager are simulated,
//! but for one kubelet.
#![allow(clippy::unwrap_used)]

mod bootstrap;
mod budget;
mod buffers;
mod chart;
mod classes;
mod cluster;
mod cluster_api;
mod cluster_limits;
mod command;
mod consolidation;
mod crashes;
mod daemon_room;
mod drift;
mod errors;
mod features;
mod inspection;
mod launching;
mod leadership;
mod lifecycle;
mod malformed;
mod managed;
mod manifests;
mod manual;
mod metrics;
mod overlays;
mod ownership;
mod pause;
mod placement;
mod plan;
mod preview;
mod process;
mod providers;
mod provisioning;
mod quotas;
mod real_kubelet;
mod release;
mod repair;
mod rollout;
mod rules;
mod sizes;
mod static_pools;
mod status;
mod steering;
mod stock;
mod surge;
mod take_over;
mod termination;
mod topology;
mod waste;
mod watchdog;

const BINARY: &str = env!("CARGO_BIN_EXE_karpenter-hetzner");
