//! Counts claims and Nodes as they come and go.

use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use karpenter_types::names::annotation::MIN_VALUES_RELAXED;
use karpenter_types::names::condition::INSTANCE_TERMINATING;
use scheduling_requirements::keys::{CAPACITY_TYPE, NODE_POOL, ZONE};

use super::families::{
    CLAIM_TERMINATION, CLAIMS_CREATED, CLAIMS_DISRUPTED, CLAIMS_TERMINATED, MACHINE_TERMINATION,
    NODE_LIFETIME, NODE_TERMINATION, NODES_CREATED, NODES_DRAINED, NODES_TERMINATED, RESETS,
    UNHEALTHY,
};
use crate::objects::{annotation, created, deleted, label, reached, since};

pub(crate) fn claim_created(claim: &NodeClaim, reason: &str) {
    let [pool] = labels(claim, [NODE_POOL]);
    CLAIMS_CREATED.count(&[
        pool,
        reason,
        annotation(claim, MIN_VALUES_RELAXED).unwrap_or_default(),
    ]);
}

pub(crate) fn claim_disrupted(claim: &NodeClaim, reason: &str) {
    let [pool, capacity_type] = labels(claim, [NODE_POOL, CAPACITY_TYPE]);
    CLAIMS_DISRUPTED.count(&[pool, capacity_type, reason]);
}

pub(crate) fn claim_unhealthy(claim: &NodeClaim) {
    let [pool, capacity_type] = labels(claim, [NODE_POOL, CAPACITY_TYPE]);
    let image = claim.status.as_ref().and_then(|status| status.image_id.as_deref());
    UNHEALTHY.count(&["ready", pool, capacity_type, image.unwrap_or_default()]);
}

pub(crate) fn machine_reset(claim: &NodeClaim) {
    RESETS.count(&labels(claim, [NODE_POOL]));
}

pub(crate) fn claim_terminated(claim: &NodeClaim) {
    CLAIMS_TERMINATED.count(&labels(claim, [NODE_POOL, CAPACITY_TYPE, ZONE]));
    let pool = labels(claim, [NODE_POOL]);
    deleted(claim).inspect(|at| CLAIM_TERMINATION.observe(&pool, since(*at)));
    reached(claim, INSTANCE_TERMINATING)
        .inspect(|at| MACHINE_TERMINATION.observe(&pool, since(*at)));
}

pub(crate) fn node_created(claim: &NodeClaim) {
    NODES_CREATED.count(&labels(claim, [NODE_POOL, ZONE]));
}

pub(crate) fn node_drained(claim: &NodeClaim) {
    NODES_DRAINED.count(&labels(claim, [NODE_POOL]));
}

pub(crate) fn node_terminated(claim: &NodeClaim, node: &Node) {
    NODES_TERMINATED.count(&labels(claim, [NODE_POOL, ZONE]));
    let pool = labels(claim, [NODE_POOL]);
    NODE_LIFETIME.observe(&pool, since(created(node)));
    NODE_TERMINATION.observe(&pool, deleted(node).map_or_default(since));
}

fn labels<'a, const N: usize>(claim: &'a NodeClaim, keys: [&str; N]) -> [&'a str; N] {
    keys.map(|key| label(claim, key).unwrap_or_default())
}
