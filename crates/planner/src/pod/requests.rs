//! How much room a pod takes, by kube-scheduler's rules.

use std::fmt::Display;

use cloud_provider::convert::{self, InvalidField};
use k8s_openapi::api::core::v1::{
    Container, ContainerStatus, PodSpec, PodStatus, ResourceRequirements,
};
use scheduling_requirements::resources::{CPU, MEMORY, PODS};
use scheduling_requirements::{Quantity, Resources};

pub(super) fn effective(
    spec: &PodSpec,
    status: Option<&PodStatus>,
) -> Result<Resources, InvalidField> {
    let mut total = Resources::default();
    for (index, container) in spec.containers.iter().enumerate() {
        total.add(&running(format_args!("containers[{index}]"), container, status)?);
    }

    // An init container runs alone, except for the sidecars that were started before it.
    let (mut sidecars, mut startup_peak) = (Resources::default(), Resources::default());
    for (index, container) in spec.init_containers.iter().flatten().enumerate() {
        let field = format_args!("initContainers[{index}]");
        if container.restart_policy.as_deref() == Some("Always") {
            sidecars.add(&running(field, container, status)?);
        } else {
            let mut requests = declared(field, container.resources.as_ref())?;
            requests.add(&sidecars);
            startup_peak.raise_to(&requests);
        }
    }
    total.add(&sidecars);
    total.raise_to(&startup_peak);

    if let Some(whole_pod) = &spec.resources {
        let requests =
            convert::resources("resources.requests", whole_pod.requests.iter().flatten())?;
        let limits = convert::resources("resources.limits", whole_pod.limits.iter().flatten())?;
        // The API server falls back on the pod's limit only where no container requests any.
        let defaulted: Resources = limits.iter().filter(|(name, _)| !total.names(name)).collect();
        for (name, amount) in defaulted.iter().chain(requests.iter()) {
            if name == CPU || name == MEMORY || name.starts_with("hugepages-") {
                total.set(name, amount);
            }
        }
    }
    total.add(&convert::resources("overhead", spec.overhead.iter().flatten())?);
    total.set(PODS, Quantity::from_units(1));
    Ok(total)
}

/// A container's requests, where a limit stands in for a missing one as it does on admission.
fn declared(
    field: impl Display,
    resources: Option<&ResourceRequirements>,
) -> Result<Resources, InvalidField> {
    let Some(ResourceRequirements { limits, requests, .. }) = resources else {
        return Ok(Resources::default());
    };
    let limits =
        convert::resources(format_args!("{field}.resources.limits"), limits.iter().flatten())?;
    let requests =
        convert::resources(format_args!("{field}.resources.requests"), requests.iter().flatten())?;
    Ok(limits.iter().chain(requests.iter()).collect())
}

/// While a container is resized in place, it holds the most of what it had and what it wants.
fn running(
    field: impl Display,
    container: &Container,
    status: Option<&PodStatus>,
) -> Result<Resources, InvalidField> {
    let wanted = declared(&field, container.resources.as_ref())?;
    let Some(status) = status else { return Ok(wanted) };
    let statuses = [&status.container_statuses, &status.init_container_statuses];
    let own = statuses.into_iter().flatten().flatten().find(|each| each.name == container.name);
    let Some(ContainerStatus { resources: Some(actual), allocated_resources, .. }) = own else {
        return Ok(wanted);
    };

    let mut held = convert::resources(&field, actual.requests.iter().flatten())?;
    held.raise_to(&convert::resources(&field, allocated_resources.iter().flatten())?);
    let is_infeasible = status.conditions.iter().flatten().any(|condition| {
        condition.type_ == "PodResizePending" && condition.reason.as_deref() == Some("Infeasible")
    });
    if !is_infeasible {
        held.raise_to(&wanted);
    }
    Ok(held)
}
