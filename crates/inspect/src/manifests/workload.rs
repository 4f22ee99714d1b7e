//! The pods that each kind of workload would create.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job, JobSpec};
use k8s_openapi::api::core::v1::{
    self as core, PersistentVolumeClaimSpec, PodTemplateSpec, ReplicationController,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use planner::{NODE_NAME_FIELD, Pod, PodGroup, PodShape, Volumes, claim_names};
use scheduling_requirements::{Labels, SmolStr, labels};

use super::admission::Admission;
use super::storage::{FileStorage, WithTemplates};
use crate::InputError;
use crate::objects::{Id, Kind, Object, TEMPLATE_HASH};
use crate::text::Warnings;

/// What a workload object asks for. A DaemonSet counts as one pod.
pub(super) struct Workload {
    pub id: Id,
    pub pod: Pod,
    pub count: u32,
    /// False if the count is only the default, as in a chart that leaves it to an autoscaler.
    pub has_count: bool,
    /// The Node that a Pod is bound to.
    pub node: Option<SmolStr>,
    /// The names of its pods that run already, and so are not counted.
    pub running: HashSet<SmolStr>,
    /// That of its pods' controller, where default spread constraints go by it.
    pub selector: Option<LabelSelector>,
    claims: Vec<SmolStr>,
    /// The claims that are made for each pod, by what comes before and after the pod's name in theirs.
    claim_templates: Vec<([String; 2], Option<PersistentVolumeClaimSpec>)>,
    first_ordinal: u32,
}

/// Reads workloads, and lets equal pods share their memory.
#[derive(Default)]
pub(super) struct Reader {
    pub admission: Admission,
    shapes: HashSet<Arc<PodShape>>,
    labels: HashSet<Arc<Labels>>,
}

impl Reader {
    pub(super) fn read(
        &mut self,
        object: &Object,
        warnings: &mut Warnings,
    ) -> Result<Workload, InputError> {
        let (Wanted { count, template, set, status }, id) = (wanted(object, warnings)?, &object.id);
        let field = format!("{}.spec", id.kind.template().replace('/', "."));
        let field = field.trim_start_matches('.');
        let spec = template.spec.filter(|spec| !spec.containers.is_empty());
        let mut spec = spec.ok_or_else(|| {
            object.error(format_args!("{field}.containers is missing: check the indentation"))
        })?;
        let count_field = if matches!(id.kind, Kind::Job | Kind::CronJob) {
            "parallelism"
        } else {
            "spec.replicas"
        };
        let has_count = count.is_some();
        let count = u32::try_from(count.unwrap_or(1))
            .map_err(|_| object.error(format_args!("{count_field} must not be negative")))?;

        let mut labels = labels(template.metadata.iter().flat_map(|it| it.labels.iter().flatten()));
        let mut selector = id.kind.extra().map(|_| controllers::workload_selector(&object.value()));
        if id.kind == Kind::Deployment {
            // `matchLabelKeys` usually names this label, to tell one rollout's pods from all others.
            let hash = labels.entry(TEMPLATE_HASH.into()).or_insert_with(|| id.name.clone());
            let selected = selector.get_or_insert_default().match_labels.get_or_insert_default();
            selected.insert(TEMPLATE_HASH.to_owned(), hash.to_string());
        }
        self.admission.admit(&id.namespace, &mut spec);
        let mut shape = match PodShape::new(&id.namespace, &labels, &spec, status.as_ref()) {
            Ok(shape) => shape,
            // One that an API server has accepted is no slip of the pen, and must not spoil a dump.
            Err(error) if object.is_stored() => PodShape::invalid(error, &spec),
            Err(error) => return Err(object.error(format_args!("{field}.{error}"))),
        };
        if object.owners.iter().any(|owner| owner.kind == Kind::DaemonSet) {
            for term in &mut shape.required {
                let others = term.iter().filter(|(key, _)| *key != NODE_NAME_FIELD);
                *term = others.map(|(key, it)| (key, it.clone())).collect();
            }
        }

        let (of_set, first_ordinal) = set.unwrap_or_default();
        let of_set = of_set
            .into_iter()
            .map(|it| ([it.metadata.name.unwrap_or_default() + "-", String::new()], it.spec));
        let (ephemeral, plain): (Vec<_>, _) =
            spec.volumes.take().into_iter().flatten().partition(|it| it.ephemeral.is_some());
        let ephemeral = ephemeral.into_iter().map(|volume| {
            let template = volume.ephemeral.and_then(|it| it.volume_claim_template);
            ([String::new(), format!("-{}", volume.name)], template.map(|it| it.spec))
        });
        spec.volumes = Some(plain);
        Ok(Workload {
            id: id.clone(),
            pod: Pod {
                namespace: id.namespace.clone(),
                labels: share(&mut self.labels, labels),
                shape: share(&mut self.shapes, shape),
            },
            count,
            has_count,
            node: spec.node_name.as_deref().filter(|_| id.kind == Kind::Pod).map(Into::into),
            running: HashSet::new(),
            selector,
            claims: claim_names("", &spec),
            claim_templates: of_set.chain(ephemeral).collect(),
            first_ordinal,
        })
    }
}

fn share<T: Eq + std::hash::Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    let shared = known.get(&value).cloned().unwrap_or_else(|| Arc::new(value));
    known.insert(Arc::clone(&shared));
    shared
}

#[derive(Default)]
struct Wanted {
    count: Option<i32>,
    template: PodTemplateSpec,
    /// A StatefulSet's claim templates, and its first ordinal.
    set: Option<(Vec<core::PersistentVolumeClaim>, u32)>,
    status: Option<core::PodStatus>,
}

fn wanted(object: &Object, warnings: &mut Warnings) -> Result<Wanted, InputError> {
    let plain = |count, template| Wanted { count, template, ..Wanted::default() };
    let of_job = |spec: JobSpec, is_idle: bool| {
        let at_once = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX));
        plain(Some(if is_idle || spec.suspend == Some(true) { 0 } else { at_once }), spec.template)
    };
    let wanted = match object.id.kind {
        Kind::Deployment => {
            object.parse::<Deployment>(warnings)?.spec.map(|it| plain(it.replicas, it.template))
        }
        Kind::ReplicaSet => object
            .parse::<ReplicaSet>(warnings)?
            .spec
            .and_then(|it| Some(plain(it.replicas, it.template?))),
        Kind::ReplicationController => object
            .parse::<ReplicationController>(warnings)?
            .spec
            .and_then(|it| Some(plain(it.replicas, it.template?))),
        Kind::PodTemplate => {
            object.parse::<core::PodTemplate>(warnings)?.template.map(|it| plain(None, it))
        }
        Kind::DaemonSet => {
            object.parse::<DaemonSet>(warnings)?.spec.map(|it| plain(None, it.template))
        }
        Kind::StatefulSet => object.parse::<StatefulSet>(warnings)?.spec.map(|it| {
            let first = it.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0).unsigned_abs();
            Wanted {
                set: Some((it.volume_claim_templates.unwrap_or_default(), first)),
                ..plain(it.replicas, it.template)
            }
        }),
        Kind::Job => {
            let Job { spec, status, .. } = object.parse(warnings)?;
            let mut conditions =
                status.into_iter().filter_map(|status| status.conditions).flatten();
            let is_over = conditions
                .any(|it| ["Complete", "Failed"].contains(&&*it.type_) && it.status == "True");
            spec.map(|spec| of_job(spec, is_over))
        }
        Kind::CronJob => {
            let spec = object.parse::<CronJob>(warnings)?.spec;
            spec.and_then(|it| Some(of_job(it.job_template.spec?, it.suspend == Some(true))))
        }
        _ => {
            let core::Pod { metadata, spec, status } = object.parse(warnings)?;
            let phase = status.as_ref().and_then(|status| status.phase.as_deref());
            let is_over = matches!(phase, Some("Succeeded" | "Failed"))
                || metadata.deletion_timestamp.is_some();
            Some(Wanted {
                status,
                ..plain(is_over.then_some(0), PodTemplateSpec { metadata: Some(metadata), spec })
            })
        }
    };
    Ok(wanted.unwrap_or_default())
}

impl Workload {
    /// Counts `replica` as one of its own, if it needs one more and that pod on a node with these
    /// labels will do. Admission may have added to what the template requests.
    pub(super) fn adopt(&mut self, replica: &Self, node: &Labels) -> bool {
        let wanted = &self.pod.shape;
        self.running.len() < self.count as usize
            && wanted.requests.fits_in(&replica.pod.shape.requests)
            && wanted.may_run_on(node, &[])
            && self.running.insert(replica.id.name.clone())
    }

    pub(super) fn is_placed_like(&self, other: &Self) -> bool {
        self.pod.shape == other.pod.shape && self.claims == other.claims
    }

    /// Its pods that do not run yet. Those of a StatefulSet differ where their volumes exist already.
    pub(super) fn groups(&self, storage: &FileStorage) -> Vec<PodGroup> {
        let name = &self.id.name;
        let group = |(volumes, count)| PodGroup {
            architecture: None,
            name: name.clone(),
            pod: self.pod.clone(),
            volumes,
            count,
        };
        let missing = (self.count as usize).saturating_sub(self.running.len());
        let mut counts = indexmap::IndexMap::new();
        if self.id.kind == Kind::StatefulSet
            && !self.claim_templates.is_empty()
            && storage.has_claims()
        {
            let names =
                (self.first_ordinal..).map(|ordinal| SmolStr::from(format!("{name}-{ordinal}")));
            for name in names.filter(|name| !self.running.contains(name)).take(missing) {
                *counts.entry(self.volumes(storage, &name)).or_default() += 1;
            }
        } else if missing > 0 {
            counts
                .insert(self.volumes(storage, name), u32::try_from(missing).unwrap_or(self.count));
        }
        counts.into_iter().map(group).collect()
    }

    pub(super) fn volumes(&self, storage: &FileStorage, pod_name: &str) -> Volumes {
        let for_pod = |([before, after], spec): &([String; 2], Option<_>)| {
            (format!("{before}{pod_name}{after}"), spec.clone())
        };
        let templates: HashMap<_, _> = self.claim_templates.iter().map(for_pod).collect();
        let mut names: Vec<_> =
            self.claims.iter().cloned().chain(templates.keys().map(SmolStr::from)).collect();
        names.sort();
        names.dedup();
        Volumes::resolve(&WithTemplates { storage, templates }, &self.pod.namespace, &names)
    }
}
