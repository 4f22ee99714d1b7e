//! The plan checker, and the planner and kube-scheduler held against it.

mod breaches;
mod case;
mod machines;
mod optimum;
mod properties;
mod random_cluster;
mod random_pod;
mod scheduler;
mod shrink;
mod stage;
mod world;

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;

const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";
const ARCH: &str = "kubernetes.io/arch";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const POOL: &str = "karpenter.sh/nodepool";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// The first `count` seeds, or those that `SEEDS=FROM..TO` names.
fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return 0..count };
    let (from, to) = range.split_once("..").expect("SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[track_caller]
fn object<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}
