//! Pods and DaemonSets in compact form. Whole Pods are never kept: identical ones share one shape.

mod details;
mod entry;
mod interner;
pub(crate) mod pod;
mod table;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use planner::{PodShape, Role};
use scheduling_requirements::{Labels, SmolStr, labels};
use tokio::time::Instant;

use self::details::Details;
use self::entry::shape_of;
pub(crate) use self::entry::{PodEntry, Waiting};
use self::interner::Interner;
pub(crate) use self::table::Table;

/// The name of a namespaced object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub namespace: SmolStr,
    pub name: SmolStr,
}

pub(crate) struct Index {
    /// Shared, so that a snapshot copies none of them.
    pods: Table<Arc<PodEntry>>,
    /// Each with the time of its creation.
    daemon_sets: Table<(planner::Pod, Timestamp)>,
    shapes: Interner<PodShape>,
    labels: Interner<Labels>,
    details: Interner<Details>,
    /// When each node last gained or lost a workload pod.
    last_pod_event: HashMap<SmolStr, Timestamp>,
    /// What happened before this is unknown, so no node counts as quiet for longer.
    complete_since: Timestamp,
    /// When a pod that waits was last written to, which shows that kube-scheduler is at work.
    pub last_attempt: Instant,
}

impl Key {
    pub(crate) fn of(object: &impl Resource) -> Self {
        Self {
            namespace: object.namespace().unwrap_or_default().into(),
            name: object.name_any().into(),
        }
    }

    /// The object `name` in the same namespace.
    pub(crate) fn sibling(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }

    pub(crate) fn full_name(&self) -> SmolStr {
        format!("{}/{}", self.namespace, self.name).into()
    }

    pub(crate) fn pod_reference(&self, uid: &str) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: Some(self.namespace.to_string()),
            name: Some(self.name.to_string()),
            uid: Some(uid.to_owned()),
            ..ObjectReference::default()
        }
    }
}

impl Index {
    pub(crate) fn new() -> Self {
        Self {
            pods: Table::default(),
            daemon_sets: Table::default(),
            shapes: Interner::default(),
            labels: Interner::default(),
            details: Interner::default(),
            last_pod_event: HashMap::new(),
            complete_since: Timestamp::now(),
            last_attempt: Instant::now(),
        }
    }

    pub(crate) fn is_listed(&self) -> bool {
        self.pods.is_complete && self.daemon_sets.is_complete
    }

    /// Returns whether a pod has begun or ceased to wait for a node. Either keeps a batch open: while
    /// kube-scheduler is working through a backlog, what is pending says little.
    pub(crate) fn apply_pod_event(&mut self, event: Event<Pod>) -> bool {
        let is_relist = matches!(event, Event::InitDone);
        if is_relist && self.pods.is_complete {
            let moved = self.pods.unmatched(|a, b| a.uid == b.uid && a.occupied() == b.occupied());
            let nodes = moved.filter_map(|pod| pod.occupied());
            self.last_pod_event.extend(nodes.map(|node| (node.clone(), Timestamp::now())));
        }
        if is_relist && !self.pods.is_complete {
            self.complete_since = Timestamp::now();
        }
        let (old, new) = self.pods.apply(event, |pod| {
            PodEntry::new(pod, &mut self.shapes, &mut self.labels, &mut self.details).map(Arc::new)
        });

        let occupied = [&old, &new].map(|entry| entry.as_deref().and_then(PodEntry::occupied));
        let changed = occupied.into_iter().flatten().filter(|_| occupied[0] != occupied[1]);
        self.last_pod_event.extend(changed.map(|node| (node.clone(), Timestamp::now())));

        if [&old, &new].into_iter().flatten().any(|pod| pod.waiting.is_some()) {
            self.last_attempt = Instant::now();
        }
        let waiting = |entry: Option<Arc<PodEntry>>| {
            entry
                .filter(|pod| pod.node.is_none() && pod.role == Role::Workload)
                .map(|pod| Arc::clone(&pod.uid))
        };
        let (old, new) = (waiting(old), waiting(new));
        is_relist || new != old
    }

    pub(crate) fn apply_daemon_set_event(&mut self, event: Event<DaemonSet>) {
        self.daemon_sets.apply(event, |daemon_set| {
            let (template, namespace) =
                (&daemon_set.spec.as_ref()?.template, daemon_set.namespace()?);
            let labels = labels(
                template.metadata.iter().flat_map(|metadata| metadata.labels.iter().flatten()),
            );
            let shape = Arc::new(shape_of(&namespace, &labels, template.spec.as_ref()?, None));
            let pod = planner::Pod { namespace: namespace.into(), labels: Arc::new(labels), shape };
            Some((pod, crate::objects::created(daemon_set)))
        });
    }

    pub(crate) fn pod(&self, key: &Key) -> Option<&PodEntry> {
        self.pods.entries.get(key).map(Arc::as_ref)
    }

    pub(crate) fn pods(&self) -> impl Iterator<Item = (&Key, &PodEntry)> {
        self.shared_pods().map(|(key, pod)| (key, &**pod))
    }

    pub(crate) fn shared_pods(&self) -> impl Iterator<Item = (&Key, &Arc<PodEntry>)> {
        self.pods.entries.iter()
    }

    /// The pod of each DaemonSet. Admission may add to a template's requests, so those of its
    /// newest pod are taken where there is one.
    pub(crate) fn daemon_pods(&self) -> Vec<planner::Pod> {
        let mut newest: HashMap<_, &PodEntry> = HashMap::new();
        for (key, pod) in self.pods() {
            let Some(owner) = &pod.daemon_set else { continue };
            let entry = newest.entry((&key.namespace, owner)).or_insert(pod);
            if (pod.created, &pod.uid) > (entry.created, &entry.uid) {
                *entry = pod;
            }
        }
        let admitted = |(key, (template, _)): (&Key, &(planner::Pod, _))| {
            let mut pod = template.clone();
            if let Some(newest) = newest
                .get(&(&key.namespace, &key.name))
                .filter(|it| it.shape.requests != pod.shape.requests)
            {
                Arc::make_mut(&mut pod.shape).requests = newest.shape.requests.clone();
            }
            pod
        };
        self.daemon_sets.entries.iter().map(admitted).collect()
    }

    pub(crate) fn daemon_templates(&self) -> impl Iterator<Item = &planner::Pod> {
        self.daemon_sets.entries.values().map(|(pod, _)| pod)
    }

    pub(crate) fn daemon_set_created(&self, key: &Key) -> Option<Timestamp> {
        Some(self.daemon_sets.entries.get(key)?.1)
    }

    pub(crate) fn quiet_since(&self, node: &str) -> Timestamp {
        self.last_pod_event.get(node).copied().unwrap_or_default().max(self.complete_since)
    }

    /// When `node` last gained or lost a workload pod, if that was while we watched.
    pub(crate) fn last_pod_event(&self, node: &str) -> Option<Timestamp> {
        self.last_pod_event.get(node).copied()
    }

    pub(crate) fn retain_nodes(&mut self, exists: impl Fn(&str) -> bool) {
        self.last_pod_event.retain(|node, _| exists(node));
    }
}
