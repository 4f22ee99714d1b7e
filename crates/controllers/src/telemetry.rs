//! The metrics of the control loops, under Karpenter's names.

use std::time::Duration;

use karpenter_types::names::annotation::MIN_VALUES_RELAXED;
use karpenter_types::{DisruptionReason, NodeClaim};
use metrics::{counter, gauge, histogram};
use scheduling_requirements::keys;

use crate::objects::{annotation, label};

pub(crate) fn planned(took: Duration, unplaced: usize) {
    let labels = [("controller", "provisioner")];
    histogram!("karpenter_scheduler_scheduling_duration_seconds", &labels).record(took);
    unschedulable(unplaced);
}

pub(crate) fn unschedulable(pods: usize) {
    let count = u32::try_from(pods).unwrap_or(u32::MAX);
    gauge!("karpenter_scheduler_unschedulable_pods_count", "controller" => "provisioner")
        .set(count);
}

pub(crate) fn claim_created(claim: &NodeClaim, reason: &str) {
    let relaxed = annotation(claim, MIN_VALUES_RELAXED).unwrap_or_default();
    let fixed = [("reason", reason), ("min_values_relaxed", relaxed)];
    count("karpenter_nodeclaims_created_total", claim, &[POOL], &fixed);
}

pub(crate) fn claim_disrupted(claim: &NodeClaim, reason: &'static str) {
    count(
        "karpenter_nodeclaims_disrupted_total",
        claim,
        &[POOL, CAPACITY_TYPE],
        &[("reason", reason)],
    );
}

pub(crate) fn claim_terminated(claim: &NodeClaim) {
    count("karpenter_nodeclaims_terminated_total", claim, &[POOL, CAPACITY_TYPE, ZONE], &[]);
}

pub(crate) fn node_created(claim: &NodeClaim) {
    count("karpenter_nodes_created_total", claim, &[POOL, ZONE], &[]);
}

pub(crate) fn node_terminated(claim: &NodeClaim) {
    count("karpenter_nodes_terminated_total", claim, &[POOL, ZONE], &[]);
}

/// The spelling of `reason` in metrics.
pub(crate) fn name_of(reason: DisruptionReason) -> &'static str {
    match reason {
        DisruptionReason::Underutilized => "underutilized",
        DisruptionReason::Empty => "empty",
        DisruptionReason::Drifted => "drifted",
    }
}

pub(crate) fn searched(took: Duration) {
    let labels = [("reason", name_of(DisruptionReason::Underutilized))];
    histogram!("karpenter_voluntary_disruption_decision_evaluation_duration_seconds", &labels)
        .record(took);
}

pub(crate) fn move_started(reason: DisruptionReason, has_replacement: bool) {
    let labels = [
        ("reason", name_of(reason)),
        ("decision", if has_replacement { "replace" } else { "delete" }),
    ];
    counter!("karpenter_voluntary_disruption_decisions_total", &labels).increment(1);
}

pub(crate) fn move_failed(reason: Option<DisruptionReason>) {
    let labels = [("reason", reason.map_or("", name_of))];
    counter!("karpenter_voluntary_disruption_queue_failures_total", &labels).increment(1);
}

pub(crate) fn allowed_disruptions(pool: &str, reason: DisruptionReason, nodes: usize) {
    let labels = [("nodepool", pool.to_owned()), ("reason", reason.as_str().to_owned())];
    gauge!("karpenter_nodepools_allowed_disruptions", &labels)
        .set(u32::try_from(nodes).unwrap_or(u32::MAX));
}

pub(crate) fn eviction_requested(code: u16) {
    counter!("karpenter_pods_eviction_requests_total", "code" => code.to_string()).increment(1);
}

/// A metric's label, with the claim's label that fills it.
type FromClaim = (&'static str, &'static str);
const POOL: FromClaim = ("nodepool", keys::NODE_POOL);
const CAPACITY_TYPE: FromClaim = ("capacity_type", keys::CAPACITY_TYPE);
const ZONE: FromClaim = ("zone", keys::ZONE);

fn count(
    name: &'static str,
    claim: &NodeClaim,
    from_claim: &[FromClaim],
    fixed: &[(&'static str, &str)],
) {
    let from_claim =
        from_claim.iter().map(|(name, key)| (*name, label(claim, key).unwrap_or_default()));
    let labels: Vec<_> = from_claim
        .chain(fixed.iter().copied())
        .map(|(name, value)| (name, value.to_owned()))
        .collect();
    counter!(name, &labels).increment(1);
}
