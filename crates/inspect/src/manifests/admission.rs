//! What the API server adds to a pod, as far as that affects where it can run.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, PodSpec};
use k8s_openapi::api::node::v1::RuntimeClass;
use scheduling_requirements::SmolStr;

use crate::InputError;
use crate::objects::{Kind, Object};
use crate::text::Warnings;

#[derive(Default)]
pub(super) struct Admission {
    /// By namespace.
    container_limits: HashMap<SmolStr, Vec<LimitRangeItem>>,
    runtimes: HashMap<SmolStr, RuntimeClass>,
}

impl Admission {
    pub(super) fn add(
        &mut self,
        object: &Object,
        warnings: &mut Warnings,
    ) -> Result<(), InputError> {
        match object.id.kind {
            Kind::LimitRange => {
                let limits =
                    object.parse::<LimitRange>(warnings)?.spec.into_iter().flat_map(|it| it.limits);
                let known = self.container_limits.entry(object.id.namespace.clone()).or_default();
                known.extend(limits.filter(|limit| limit.type_ == "Container"));
            }
            Kind::RuntimeClass => {
                _ = self.runtimes.insert(object.id.name.clone(), object.parse(warnings)?);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn admit(&self, namespace: &str, spec: &mut PodSpec) {
        let ranges = self.container_limits.get(namespace).into_iter().flatten();
        let containers =
            spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
        for resources in containers.map(|container| container.resources.get_or_insert_default()) {
            // A container's own limit comes first. A range defaults its request in this order.
            let defaults =
                ranges.clone().flat_map(|it| [&it.default_request, &it.default, &it.max, &it.min]);
            let sources = [&resources.limits].into_iter().chain(defaults);
            fill(resources.requests.get_or_insert_default(), sources.flatten().flatten());
        }
        let Some(runtime) =
            spec.runtime_class_name.as_deref().and_then(|name| self.runtimes.get(name))
        else {
            return;
        };
        spec.overhead = spec.overhead.take().or_else(|| runtime.overhead.clone()?.pod_fixed);
        if let Some(scheduling) = &runtime.scheduling {
            fill(
                spec.node_selector.get_or_insert_default(),
                scheduling.node_selector.iter().flatten(),
            );
            spec.tolerations
                .get_or_insert_default()
                .extend(scheduling.tolerations.iter().flatten().cloned());
        }
    }
}

fn fill<'a, T: Clone + 'a>(
    own: &mut BTreeMap<String, T>,
    defaults: impl Iterator<Item = (&'a String, &'a T)>,
) {
    for (key, value) in defaults {
        own.entry(key.clone()).or_insert_with(|| value.clone());
    }
}
