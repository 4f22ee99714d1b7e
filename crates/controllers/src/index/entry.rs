//! What is kept of one pod.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus};
use kube::ResourceExt;
use planner::{EvictionCost, NODE_NAME_FIELD, PodShape, Role, claim_names};
use scheduling_requirements::{Labels, SmolStr, labels};

use super::Key;
use super::details::Details;
use super::interner::Interner;
use super::pod::{self, Origin, Protection};
use crate::objects;

/// A pod that takes room on a node, or that kube-scheduler has found no node for.
#[derive(Clone)]
pub(crate) struct PodEntry {
    pub uid: Arc<str>,
    pub created: Timestamp,
    pub node: Option<SmolStr>,
    /// There exactly when `node` is not.
    pub waiting: Option<Box<Waiting>>,
    pub shape: Arc<PodShape>,
    pub labels: Arc<Labels>,
    /// Its PersistentVolumeClaims.
    pub claims: Box<[SmolStr]>,
    pub details: Arc<Details>,
    pub role: Role,
    pub protection: Protection,
    pub origin: Origin,
    pub cost: EvictionCost,
    pub is_ready: bool,
    pub is_terminating: bool,
    /// Whether it, or its successor, needs another node if its own goes.
    pub is_reschedulable: bool,
    /// The DaemonSet that owns it.
    pub daemon_set: Option<SmolStr>,
}

/// What it takes to steer a pod.
#[derive(Clone)]
pub(crate) struct Waiting {
    pub resource_version: String,
    pub nominated: Option<SmolStr>,
    /// The one node that a DaemonSet's pod is for.
    pub destination: Option<SmolStr>,
    pub lacks_room: bool,
}

impl PodEntry {
    pub(super) fn new(
        pod: &Pod,
        shapes: &mut Interner<PodShape>,
        label_sets: &mut Interner<Labels>,
        details: &mut Interner<Details>,
    ) -> Option<Self> {
        let (spec, role) = (pod.spec.as_ref()?, pod::role(pod));
        let node = spec.node_name.as_deref().filter(|name| !name.is_empty());
        let is_waiting = node.is_none() && pod::was_refused(pod) && objects::deleted(pod).is_none();
        if pod::has_finished(pod) || (node.is_none() && !is_waiting) {
            return None;
        }
        let labels = label_sets.intern(labels(pod.labels()));
        let mut shape = shape_of(&pod.namespace()?, &labels, spec, pod.status.as_ref());
        let daemon_set = pod::owner(pod, "DaemonSet");
        // Each of those names its own node, which would keep them from sharing a shape.
        let terms =
            if daemon_set.is_some() { std::mem::take(&mut shape.required) } else { Vec::new() };
        let waiting = || Waiting {
            resource_version: pod.resource_version().unwrap_or_default(),
            nominated: pod::nominated_node(pod).map(Into::into),
            destination: terms.first().and_then(|term| term.get(NODE_NAME_FIELD)?.some_value()),
            lacks_room: pod::lacks_room(pod),
        };
        Some(Self {
            uid: pod.uid()?.into(),
            created: objects::created(pod),
            node: node.map(Into::into),
            waiting: is_waiting.then(|| Box::new(waiting())),
            shape: shapes.intern(shape),
            labels,
            claims: claim_names(&pod.name_any(), spec).into(),
            details: details.intern(Details::of(pod, spec)),
            role,
            protection: Protection::of(pod),
            origin: Origin::of(pod),
            cost: pod::eviction_cost(pod),
            is_ready: pod::is_ready(pod),
            is_terminating: objects::deleted(pod).is_some(),
            is_reschedulable: pod::is_reschedulable(pod),
            daemon_set: daemon_set.map(Into::into),
        })
    }

    /// Whether a kubelet runs it from a file.
    pub(crate) fn is_static(&self) -> bool {
        self.role == Role::Incidental && !self.is_terminating && !self.details.surge.stands_aside()
    }

    /// The node that it keeps from being empty.
    pub(crate) fn occupied(&self) -> Option<&SmolStr> {
        self.node.as_ref().filter(|_| self.role == Role::Workload)
    }

    /// The node that has no room for this pod of a DaemonSet, and where none is being made by preemption.
    pub(crate) fn shut_out_of(&self) -> Option<&SmolStr> {
        self.waiting
            .as_ref()
            .filter(|it| it.lacks_room && it.nominated.is_none())?
            .destination
            .as_ref()
    }

    pub(crate) fn for_planner(&self, key: &Key) -> planner::Pod {
        planner::Pod {
            namespace: key.namespace.clone(),
            labels: Arc::clone(&self.labels),
            shape: Arc::clone(&self.shape),
        }
    }
}

pub(super) fn shape_of(
    namespace: &str,
    labels: &Labels,
    spec: &PodSpec,
    status: Option<&PodStatus>,
) -> PodShape {
    PodShape::new(namespace, labels, spec, status)
        .unwrap_or_else(|error| PodShape::invalid(error, spec))
}
