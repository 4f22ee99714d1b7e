//! The pods that each kind of workload would create.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, PodTemplateSpec};
use planner::{PodGroup, PodShape, UnsupportedRule};
use scheduling_requirements::labels;

use super::object::{Id, Object};
use crate::InputError;

pub(super) fn is_counted(id: &Id) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet")
            | ("batch", "Job")
            | ("", "Pod")
    )
}

/// `None` if it wants no pod at present. A DaemonSet counts as one.
pub(super) fn pods_of(object: &Object) -> Result<Option<PodGroup>, InputError> {
    let mut has_claim_templates = false;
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
            has_claim_templates =
                spec.volume_claim_templates.is_some_and(|claims| !claims.is_empty());
            (spec.replicas, spec.template)
        }),
        "Job" => object.parse::<Job>()?.spec.map(|spec| {
            count_field = "spec.parallelism";
            let at_once = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX));
            (Some(if spec.suspend == Some(true) { 0 } else { at_once }), spec.template)
        }),
        _ => {
            field = "spec";
            let Pod { metadata, spec, status } = object.parse()?;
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
    let mut shape = PodShape::new(&object.id.namespace, &spec, None)
        .map_err(|error| invalid(&format_args!("{field}.{error}")))?;
    if has_claim_templates {
        shape.unsupported.get_or_insert(UnsupportedRule::Volume);
    }
    let pod_labels = template.metadata.and_then(|metadata| metadata.labels).unwrap_or_default();
    Ok((count > 0).then(|| PodGroup {
        namespace: object.id.namespace.as_str().into(),
        name: object.id.name.as_str().into(),
        labels: Arc::new(labels(&pod_labels)),
        shape: Arc::new(shape),
        count,
    }))
}
