//! The pods that each kind of workload would create.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{self as core, PersistentVolumeClaim, PodSpec, PodTemplateSpec};
use planner::{Pod, PodGroup, PodShape, Volumes, claim_names};
use scheduling_requirements::{SmolStr, labels};

use super::object::{Id, Object};
use super::storage::{FileStorage, WithTemplates};
use crate::InputError;

pub(super) fn is_counted(id: &Id) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet")
            | ("batch", "Job")
            | ("", "Pod")
    )
}

/// What a workload object asks for.
pub(super) struct Workload {
    pub pod: Pod,
    pub count: u32,
    name: SmolStr,
    spec: PodSpec,
    /// A StatefulSet's templates, and its first ordinal.
    claim_templates: Vec<PersistentVolumeClaim>,
    first_ordinal: u32,
}

/// A DaemonSet counts as one pod.
pub(super) fn read(object: &Object) -> Result<Workload, InputError> {
    let (mut claim_templates, mut first_ordinal) = (Vec::new(), 0);
    let (mut field, mut count_field) = ("spec.template.spec", "spec.replicas");
    let wanted: Option<(Option<i32>, PodTemplateSpec)> = match object.id.kind.as_str() {
        "Deployment" => {
            object.parse::<Deployment>()?.spec.map(|spec| (spec.replicas, spec.template))
        }
        "ReplicaSet" => object
            .parse::<ReplicaSet>()?
            .spec
            .and_then(|spec| Some((spec.replicas, spec.template?))),
        "DaemonSet" => object.parse::<DaemonSet>()?.spec.map(|spec| (None, spec.template)),
        "StatefulSet" => object.parse::<StatefulSet>()?.spec.map(|spec| {
            claim_templates = spec.volume_claim_templates.unwrap_or_default();
            first_ordinal =
                spec.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0).unsigned_abs();
            (spec.replicas, spec.template)
        }),
        "Job" => object.parse::<Job>()?.spec.map(|spec| {
            count_field = "spec.parallelism";
            let at_once = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX));
            (Some(if spec.suspend == Some(true) { 0 } else { at_once }), spec.template)
        }),
        _ => {
            field = "spec";
            let core::Pod { metadata, spec, status } = object.parse()?;
            let phase = status.and_then(|status| status.phase);
            let has_finished = matches!(phase.as_deref(), Some("Succeeded" | "Failed"));
            Some((has_finished.then_some(0), PodTemplateSpec { metadata: Some(metadata), spec }))
        }
    };

    let invalid = |problem: &dyn std::fmt::Display| InputError::new(&object.place, problem);
    let (count, template) = wanted.unwrap_or_default();
    let spec = template.spec.filter(|spec| !spec.containers.is_empty());
    let spec = spec.ok_or_else(|| {
        invalid(&format_args!("{field}.containers is missing: check the indentation"))
    })?;
    let count = u32::try_from(count.unwrap_or(1))
        .map_err(|_| invalid(&format_args!("{count_field} must not be negative")))?;
    let mut labels =
        labels(template.metadata.iter().flat_map(|metadata| metadata.labels.iter().flatten()));
    if object.id.kind == "Deployment" {
        // `matchLabelKeys` usually names this label, to tell one rollout's pods from all others.
        labels.insert("pod-template-hash".into(), object.id.name.as_str().into());
    }
    let shape = PodShape::new(&object.id.namespace, &labels, &spec, None)
        .map_err(|error| invalid(&format_args!("{field}.{error}")))?;
    let pod = Pod {
        namespace: object.id.namespace.as_str().into(),
        labels: Arc::new(labels),
        shape: Arc::new(shape),
    };
    Ok(Workload {
        pod,
        count,
        name: object.id.name.as_str().into(),
        spec,
        claim_templates,
        first_ordinal,
    })
}

impl Workload {
    /// Its pods. Those of a StatefulSet differ where their volumes exist already.
    pub(super) fn groups(&self, storage: &FileStorage) -> Vec<PodGroup> {
        let group = |volumes, count| PodGroup {
            architecture: None,
            name: self.name.clone(),
            pod: self.pod.clone(),
            volumes,
            count,
        };
        if self.claim_templates.is_empty() || !storage.has_claims() {
            return vec![group(self.volumes(storage, &self.name), self.count)];
        }
        let ordinals = self.first_ordinal..self.first_ordinal + self.count;
        let mut counts = indexmap::IndexMap::new();
        for ordinal in ordinals {
            *counts
                .entry(self.volumes(storage, &format!("{}-{ordinal}", self.name)))
                .or_default() += 1;
        }
        counts.into_iter().map(|(volumes, count)| group(volumes, count)).collect()
    }

    fn volumes(&self, storage: &FileStorage, pod_name: &str) -> Volumes {
        let of_set = self.claim_templates.iter().map(|template| {
            (
                format!("{}-{pod_name}", template.metadata.name.as_deref().unwrap_or_default()),
                template.spec.clone(),
            )
        });
        let ephemeral = self.spec.volumes.iter().flatten().filter_map(|volume| {
            let template = volume.ephemeral.as_ref()?.volume_claim_template.as_ref()?;
            Some((format!("{pod_name}-{}", volume.name), Some(template.spec.clone())))
        });
        let templates: HashMap<_, _> = of_set.chain(ephemeral).collect();
        let mut names = claim_names(pod_name, &self.spec);
        names.extend(templates.keys().map(SmolStr::from));
        names.sort();
        names.dedup();
        Volumes::resolve(&WithTemplates { storage, templates }, &self.pod.namespace, &names)
    }
}
