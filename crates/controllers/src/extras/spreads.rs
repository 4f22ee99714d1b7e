//! Gives pods the spread constraints that kube-scheduler will.

use std::sync::Arc;

use foldhash::HashMap;
use planner::{DefaultSpreads, Pod, PodShape};
use scheduling_requirements::Labels;

use super::Extras;
use crate::index::{Key, PodEntry};

/// For one snapshot.
pub(crate) struct Spreader<'a> {
    defaults: &'a DefaultSpreads,
    extras: &'a Extras,
    services: HashMap<&'a str, Vec<&'a Labels>>,
    /// By the addresses of what the replicas of a workload share.
    shapes: HashMap<([usize; 3], &'a str), Option<Arc<PodShape>>>,
}

impl<'a> Spreader<'a> {
    pub(crate) fn new(defaults: &'a DefaultSpreads, extras: &'a Extras) -> Self {
        let mut services = HashMap::<_, Vec<_>>::default();
        for (key, selector) in &extras.services.entries {
            services.entry(key.namespace.as_str()).or_default().push(selector);
        }
        Self { defaults, extras, services, shapes: HashMap::default() }
    }

    pub(crate) fn pod(&mut self, key: &'a Key, entry: &PodEntry) -> Pod {
        let pod = entry.for_planner(key);
        if self.defaults.listed().is_empty() {
            return pod;
        }
        let shared = [
            Arc::as_ptr(&entry.shape).addr(),
            Arc::as_ptr(&entry.labels).addr(),
            Arc::as_ptr(&entry.details).addr(),
        ];
        let shape = self.shapes.entry((shared, &key.namespace)).or_insert_with(|| {
            let controller = entry.details.controller.as_ref();
            let controller =
                controller.and_then(|(kind, name)| self.extras.workload(*kind, &key.sibling(name)));
            let services = self.services.get(key.namespace.as_str()).into_iter().flatten().copied();
            self.defaults.apply(&pod, services, controller.map(|it| &it.selector))
        });
        Pod { shape: shape.clone().unwrap_or(pod.shape), ..pod }
    }
}
