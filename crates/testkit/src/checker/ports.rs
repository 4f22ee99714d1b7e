//! Host ports.

use k8s_openapi::api::core::v1::Pod;

use super::objects::{is_sidecar, list, spec};

const EVERY_ADDRESS: &str = "0.0.0.0";

/// The first host port that both pods need.
pub(super) fn clash(one: &Pod, other: &Pod) -> Option<i32> {
    let taken = host_ports(other);
    let clashing = host_ports(one).into_iter().find(|&(port, protocol, address)| {
        taken.iter().any(|it| {
            (it.0, it.1) == (port, protocol)
                && (it.2 == address || it.2 == EVERY_ADDRESS || address == EVERY_ADDRESS)
        })
    });
    clashing.map(|(port, ..)| port)
}

/// Port, protocol and address.
fn host_ports(pod: &Pod) -> Vec<(i32, &str, &str)> {
    let spec = spec(pod);
    let sidecars = list(spec.init_containers.as_ref()).iter().filter(|it| is_sidecar(it));
    let ports = spec.containers.iter().chain(sidecars).flat_map(|it| list(it.ports.as_ref()));
    let on_host = ports.filter_map(|it| {
        let implied = (spec.host_network == Some(true)).then_some(it.container_port);
        let port = it.host_port.filter(|port| *port > 0).or(implied)?;
        let address = it.host_ip.as_deref().filter(|it| !it.is_empty()).unwrap_or(EVERY_ADDRESS);
        Some((port, it.protocol.as_deref().unwrap_or("TCP"), address))
    });
    on_host.collect()
}
