//! What is seldom needed of a pod. The replicas of a workload share it.

use cloud_provider::convert;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, ResourceRequirements};
use kube::ResourceExt;
use scheduling_requirements::{Resources, SmolStr};

use crate::Extra;
use crate::surge::Notes;

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Details {
    /// The path of its first owner in the API, as Karpenter spells it.
    pub owner: String,
    pub phase: SmolStr,
    pub limits: Resources,
    pub priority: i32,
    /// Its ReplicaSet, StatefulSet or ReplicationController.
    pub controller: Option<(Extra, SmolStr)>,
    pub deployment: Option<SmolStr>,
    pub surge: Notes,
}

impl Details {
    pub(super) fn of(pod: &Pod, spec: &PodSpec) -> Self {
        let namespace = pod.metadata.namespace.as_deref().unwrap_or_default();
        let owner = pod.owner_references().first().map(|owner| {
            let (version, kind) = (&owner.api_version, owner.kind.to_lowercase());
            format!("/apis/{version}/namespaces/{namespace}/{kind}s/{}", owner.name)
        });
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        Self {
            owner: owner.unwrap_or_default(),
            phase: phase.unwrap_or_default().into(),
            limits: limits(spec),
            priority: spec.priority.unwrap_or(0),
            controller: pod.owner_references().iter().find_map(|owner| {
                let is_built_in = matches!(&*owner.api_version, "v1" | "apps/v1");
                Some((
                    Extra::named(&owner.kind).filter(|_| is_built_in)?,
                    owner.name.as_str().into(),
                ))
            }),
            deployment: super::pod::deployment(pod).map(Into::into),
            surge: Notes::of(pod),
        }
    }
}

fn limits(spec: &PodSpec) -> Resources {
    let of = |resources: &Option<ResourceRequirements>| {
        let limits = resources.iter().flat_map(|it| it.limits.iter().flatten());
        convert::resources("", limits).unwrap_or_default()
    };
    let is_sidecar = |it: &&Container| it.restart_policy.as_deref() == Some("Always");
    let early = spec.init_containers.iter().flatten();
    let mut total = Resources::default();
    for container in spec.containers.iter().chain(early.clone().filter(is_sidecar)) {
        total.add(&of(&container.resources));
    }
    early.for_each(|container| total.raise_to(&of(&container.resources)));
    of(&spec.resources).iter().for_each(|(name, amount)| total.set(name, amount));
    total
}
