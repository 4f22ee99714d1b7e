//! What a Pod's owners, phase and annotations mean for its node.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use kube::ResourceExt;
use planner::{EvictionCost, Role, WorkloadId};
use scheduling_requirements::SmolStr;

use crate::objects::{after, annotation, deleted, label};
use crate::surge;

pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// The name of the pod's owner of this kind.
pub(crate) fn owner<'a>(pod: &'a Pod, kind: &str) -> Option<&'a str> {
    pod.owner_references().iter().find(|owner| owner.kind == kind).map(|owner| owner.name.as_str())
}

pub(crate) fn is_daemon(pod: &Pod) -> bool {
    owner(pod, "DaemonSet").is_some()
}

/// Whether it only mirrors a pod that the kubelet runs from a file.
pub(crate) fn is_static(pod: &Pod) -> bool {
    owner(pod, "Node").is_some()
}

pub(crate) fn has_finished(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

pub(crate) fn role(pod: &Pod) -> Role {
    if is_daemon(pod) {
        Role::Daemon
    } else if is_static(pod)
        || has_finished(pod)
        || deleted(pod).is_some()
        || surge::stands_aside(pod)
    {
        Role::Incidental
    } else {
        Role::Workload
    }
}

/// Whether kube-scheduler has tried this unbound pod and found no node.
pub(crate) fn was_refused(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions
        .any(|each| each.type_ == "PodScheduled" && each.reason.as_deref() == Some("Unschedulable"))
}

/// Whether kube-scheduler blames room, and not something that no eviction cures, such as a port.
pub(crate) fn lacks_room(pod: &Pod) -> bool {
    let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut verdicts = conditions.filter_map(|condition| condition.message.as_deref());
    verdicts.any(|verdict| verdict.contains("Insufficient") || verdict.contains("Too many pods"))
}

/// A Deployment names each of its ReplicaSets after itself and this hash.
pub(crate) fn template_hash(pod: &Pod) -> Option<&str> {
    label(pod, TEMPLATE_HASH).or_else(|| annotation(pod, surge::SAVED_HASH))
}

pub(crate) fn deployment(pod: &Pod) -> Option<&str> {
    owner(pod, "ReplicaSet")?.strip_suffix(template_hash(pod)?)?.strip_suffix('-')
}

pub(crate) fn nominated_node(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.nominated_node_name.as_deref().filter(|node| !node.is_empty())
}

/// A StatefulSet makes the successor only when its pod has gone, so a terminating one still counts.
pub(crate) fn is_reschedulable(pod: &Pod) -> bool {
    role(pod) == Role::Workload || owner(pod, "StatefulSet").is_some()
}

pub(crate) fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|each| each.type_ == "Ready" && each.status == "True")
}

pub(crate) fn eviction_cost(pod: &Pod) -> EvictionCost {
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority);
    let deletion_cost = annotation(pod, DELETION_COST).and_then(|text| text.parse().ok());
    EvictionCost::new(priority.unwrap_or(0), deletion_cost.unwrap_or(0))
}

pub(crate) fn full_name(pod: &Pod) -> SmolStr {
    format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any()).into()
}

/// What makes a pod again when it has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Nothing,
    /// A ReplicaSet or a StatefulSet, with a hash of the revision that the pod belongs to.
    Replica {
        workload: WorkloadId,
        revision: u64,
        is_stateful: bool,
    },
    Other,
}

impl Origin {
    pub(crate) fn of(pod: &Pod) -> Self {
        let replica = |name: &str, revision: Option<&str>, is_stateful| Self::Replica {
            workload: WorkloadId::new(&(&pod.metadata.namespace, name, is_stateful)),
            revision: FixedState::default().hash_one(revision),
            is_stateful,
        };
        if let Some(name) = owner(pod, "ReplicaSet") {
            let hash = template_hash(pod).or_else(|| label(pod, "rollouts-pod-template-hash"));
            replica(hash.and_then(|hash| name.strip_suffix(hash)).unwrap_or(name), hash, false)
        } else if let Some(name) = owner(pod, "StatefulSet") {
            replica(name, label(pod, "controller-revision-hash"), true)
        } else if pod.owner_references().is_empty() {
            Self::Nothing
        } else {
            Self::Other
        }
    }
}

/// What a pod's `do-not-disrupt` annotation asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    None,
    /// A value that means nothing, and so protects nothing.
    Invalid,
    Until(Timestamp),
    Always,
}

impl Protection {
    pub(crate) fn of(pod: &Pod) -> Self {
        let value = annotation(pod, DO_NOT_DISRUPT);
        let Some(value) = value.filter(|_| !has_finished(pod) && deleted(pod).is_none()) else {
            return Self::None;
        };
        let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref());
        let length =
            value.parse::<kube::core::Duration>().ok().filter(|length| !length.is_negative());
        match (length.map(Duration::from).filter(|length| !length.is_zero()), started) {
            (Some(length), Some(started)) => Self::Until(after(started.0, length)),
            (Some(_), None) => Self::Always,
            (None, _) if value == "true" => Self::Always,
            (None, _) => Self::Invalid,
        }
    }

    pub(crate) fn holds_at(self, now: Timestamp) -> bool {
        match self {
            Self::None | Self::Invalid => false,
            Self::Until(end) => now < end,
            Self::Always => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn do_not_disrupt_is_true_or_a_positive_duration_from_the_start() {
        let until = |time: &str| Protection::Until(time.parse().unwrap());
        for (value, expected) in [
            ("true", Protection::Always),
            ("1h30m", until("2027-01-01T01:30:00Z")),
            ("1.5h", until("2027-01-01T01:30:00Z")),
            ("false", Protection::Invalid),
            ("-1h", Protection::Invalid),
            ("0", Protection::Invalid),
            ("", Protection::Invalid),
        ] {
            let pod = serde_json::from_value(json!({
                "metadata": {"annotations": {DO_NOT_DISRUPT: value}},
                "status": {"startTime": "2027-01-01T00:00:00Z"},
            }));
            assert_eq!(Protection::of(&pod.unwrap()), expected, "{value}");
        }
    }
}
