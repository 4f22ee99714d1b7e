//! The ports that a pod takes on its node.

use std::fmt;

use k8s_openapi::api::core::v1::PodSpec;
use scheduling_requirements::SmolStr;

/// A port on a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    /// Its number.
    pub port: i32,
    /// Such as `TCP`.
    pub protocol: SmolStr,
    /// The address that it is bound to, or `None` for all.
    pub ip: Option<SmolStr>,
}

impl HostPort {
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.ip.is_none() || other.ip.is_none() || self.ip == other.ip)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol)
    }
}

/// Those of its containers and sidecars. A plain init container has finished before they start.
pub(super) fn of(spec: &PodSpec) -> Vec<HostPort> {
    let sidecars = spec
        .init_containers
        .iter()
        .flatten()
        .filter(|each| each.restart_policy.as_deref() == Some("Always"));
    let ports = spec.containers.iter().chain(sidecars).flat_map(|each| each.ports.iter().flatten());
    let taken = ports.filter_map(|listed| {
        // On the host's network, admission makes every port a host port.
        let implied = (spec.host_network == Some(true)).then_some(listed.container_port);
        let ip = listed.host_ip.as_deref().filter(|ip| !["", "0.0.0.0", "::"].contains(ip));
        Some(HostPort {
            port: listed.host_port.filter(|port| *port > 0).or(implied)?,
            protocol: listed
                .protocol
                .as_deref()
                .filter(|name| !name.is_empty())
                .unwrap_or("TCP")
                .into(),
            ip: ip.map(Into::into),
        })
    });
    taken.collect()
}
