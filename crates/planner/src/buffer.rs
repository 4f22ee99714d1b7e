//! The imaginary pods that a CapacityBuffer keeps room for.

use std::sync::Arc;

use cloud_provider::convert::{self, InvalidField};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use karpenter_types::{ACTIVE_CAPACITY, CapacityBuffer, CapacityBufferSpec};
use scheduling_requirements::{Resources, labels};

use crate::{Pod, PodGroup, PodShape};

/// More than a private network's servers can run.
const MOST_PODS: u32 = 20_000;

/// The object in a buffer's namespace that shapes its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferSource<'a> {
    /// `PodTemplate`, `Deployment`, `StatefulSet` or `ReplicaSet`.
    pub kind: &'a str,
    /// A valid name.
    pub name: &'a str,
}

/// Why a buffer keeps no room.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BufferProblem {
    /// Its PodTemplate, by name, does not exist.
    #[error("spec.podTemplateRef: its namespace has no PodTemplate {0}")]
    NoTemplate(String),
    /// Its workload, by kind and name, does not exist.
    #[error("spec.scalableRef: its namespace has no {0} {1}")]
    NoWorkload(String, String),
    /// A field of it, or of its source, cannot be used.
    #[error(transparent)]
    Invalid(#[from] InvalidField),
}

impl BufferProblem {
    /// The reason for a condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoTemplate(_) => "PodTemplateNotFound",
            Self::NoWorkload(..) => "ScalableRefNotFound",
            Self::Invalid(_) => "ResolutionFailed",
        }
    }
}

impl<'a> BufferSource<'a> {
    const TEMPLATE: &'static str = "PodTemplate";

    /// What `spec` refers to.
    pub fn of(spec: &'a CapacityBufferSpec) -> Result<Self, InvalidField> {
        if spec.provisioning_strategy != ACTIVE_CAPACITY {
            let problem = format_args!("only {ACTIVE_CAPACITY} is supported");
            return Err(InvalidField::new("spec.provisioningStrategy", problem));
        }
        let (field, source) = match (&spec.pod_template_ref, &spec.scalable_ref) {
            (Some(it), _) => ("spec.podTemplateRef", Self { kind: Self::TEMPLATE, name: &it.name }),
            (_, Some(it))
                if matches!(it.api_group.as_deref(), None | Some("" | "apps"))
                    && matches!(&*it.kind, "Deployment" | "StatefulSet" | "ReplicaSet") =>
            {
                ("spec.scalableRef", Self { kind: &it.kind, name: &it.name })
            }
            (_, Some(_)) => {
                let problem = "name a Deployment, StatefulSet or ReplicaSet of the apiGroup apps";
                return Err(InvalidField::new("spec.scalableRef", problem));
            }
            _ => return Err(InvalidField::new("spec", "give podTemplateRef or scalableRef")),
        };
        // It becomes part of a URL.
        let is_name = source.name.len() <= 253
            && source.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && source.name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'));
        let problem = "write a name of up to 253 lower-case letters, digits, dots and hyphens";
        is_name
            .then_some(source)
            .ok_or_else(|| InvalidField::new(format_args!("{field}.name"), problem))
    }

    /// The problem of a buffer whose source does not exist.
    pub fn missing(self) -> BufferProblem {
        if self.kind == Self::TEMPLATE {
            BufferProblem::NoTemplate(self.name.to_owned())
        } else {
            BufferProblem::NoWorkload(self.kind.to_owned(), self.name.to_owned())
        }
    }

    /// The pods of `buffer`, given the `template` and the `replicas` of this source. Their volumes
    /// are left out, as each pod gets its own when it comes.
    pub fn pods(
        self,
        buffer: &CapacityBuffer,
        template: &PodTemplateSpec,
        replicas: Option<i32>,
    ) -> Result<PodGroup, InvalidField> {
        let namespace = buffer.metadata.namespace.as_deref().unwrap_or("default");
        let labels = labels(template.metadata.iter().flat_map(|it| it.labels.iter().flatten()));
        let of_source =
            |problem| InvalidField::new(format_args!("{} {}", self.kind, self.name), problem);
        let spec = template.spec.as_ref().filter(|spec| !spec.containers.is_empty());
        let spec = spec.ok_or_else(|| of_source("its template has no containers".to_owned()))?;
        let shape = PodShape::new(namespace, &labels, spec, None)
            .map_err(|it| of_source(it.to_string()))?;
        let replicas = (self.kind != Self::TEMPLATE).then(|| replicas.unwrap_or(1));
        Ok(PodGroup {
            name: buffer.metadata.name.as_deref().unwrap_or_default().into(),
            count: count(&buffer.spec, &shape.requests, replicas)?,
            pod: Pod {
                namespace: namespace.into(),
                labels: Arc::new(labels),
                shape: Arc::new(shape),
            },
            ..PodGroup::default()
        })
    }
}

fn count(
    spec: &CapacityBufferSpec,
    requests: &Resources,
    replicas: Option<i32>,
) -> Result<u32, InvalidField> {
    let whole = |number: i32| u64::try_from(number).unwrap_or(0);
    let share =
        spec.percentage.zip(replicas).map(|(share, of)| (whole(share) * whole(of)).div_ceil(100));
    let limits = convert::resources("spec.limits", spec.limits.iter().flatten())?;
    let fitting = limits.iter().filter_map(|(name, limit)| {
        let times = limit.millis().checked_div(requests.get(name).millis())?;
        Some(u64::try_from(times).unwrap_or(0))
    });
    let count = spec.replicas.map(whole).max(share).into_iter().chain(fitting).min();
    let count = count.ok_or_else(|| {
        InvalidField::new(
            "spec",
            "give replicas, percentage, or limits on something that the pods request",
        )
    })?;
    let too_many = format_args!("it asks for {count} pods, and the most is {MOST_PODS}");
    u32::try_from(count)
        .ok()
        .filter(|it| *it <= MOST_PODS)
        .ok_or_else(|| InvalidField::new("spec", too_many))
}
