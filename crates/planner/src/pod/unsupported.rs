//! Rules that the planner does not model. A pod that has one gets no node rather than a wrong one.

use cloud_provider::convert::InvalidField;
use k8s_openapi::api::core::v1::PodSpec;

use super::affinity::anti_affinity_terms;

/// A rule that binds a pod, and that the planner cannot honour.
///
/// Mere preferences between pods, such as a `ScheduleAnyway` spread, are ignored instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum UnsupportedRule {
    /// A topology spread constraint with `DoNotSchedule`.
    #[error("topology spread constraints with DoNotSchedule are not supported")]
    TopologySpread,
    /// Required pod affinity.
    #[error("required pod affinity is not supported")]
    PodAffinity,
    /// Required pod anti-affinity.
    #[error("required pod anti-affinity is not supported")]
    PodAntiAffinity,
    /// A port on the host.
    #[error("host ports are not supported")]
    HostPort,
    /// A persistent or generic ephemeral volume.
    #[error("persistent volume claims are not supported")]
    Volume,
    /// Dynamic resource allocation.
    #[error("resource claims are not supported")]
    ResourceClaim,
    /// A field that cannot be read.
    #[error("spec.{0}")]
    Invalid(InvalidField),
}

impl UnsupportedRule {
    pub(super) fn first_in(spec: &PodSpec) -> Option<Self> {
        let mut spreads = spec.topology_spread_constraints.iter().flatten();
        let attraction =
            (spec.affinity.as_ref().and_then(|affinity| affinity.pod_affinity.as_ref())).and_then(
                |rules| rules.required_during_scheduling_ignored_during_execution.as_ref(),
            );
        let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let mut ports = containers.flat_map(|container| container.ports.iter().flatten());
        let on_host_network = spec.host_network == Some(true);
        let mut volumes = spec.volumes.iter().flatten();
        [
            (spreads.any(|each| each.when_unsatisfiable != "ScheduleAnyway"), Self::TopologySpread),
            (attraction.is_some_and(|terms| !terms.is_empty()), Self::PodAffinity),
            (!anti_affinity_terms(spec).is_empty(), Self::PodAntiAffinity),
            (ports.any(|port| on_host_network || port.host_port > Some(0)), Self::HostPort),
            (
                volumes
                    .any(|each| each.persistent_volume_claim.is_some() || each.ephemeral.is_some()),
                Self::Volume,
            ),
            (spec.resource_claims.iter().flatten().next().is_some(), Self::ResourceClaim),
        ]
        .into_iter()
        .find_map(|(applies, rule)| applies.then_some(rule))
    }
}
