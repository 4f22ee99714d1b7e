//! The part of a node class that can be read back from a server.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::{Drift, Reason};

/// What a new server for one claim would have.
#[derive(Clone, Copy, Debug, Default)]
pub struct WantedServer<'a> {
    /// The id of its private network.
    pub network: Option<u64>,
    /// The part of that in which its address lies.
    pub subnet: Option<IpNet>,
    /// The ids of its firewalls.
    pub firewalls: &'a [u64],
    /// The type that the claim was launched as.
    pub server_type: Option<&'a str>,
    /// Where it may be.
    pub locations: &'a [String],
    /// Its labels.
    pub labels: &'a [(String, String)],
}

/// A server whose creation has finished. Until then its network and firewalls may not show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObservedServer {
    /// Its address in each private network.
    pub networks: BTreeMap<u64, Option<IpAddr>>,
    /// Whether it has a public interface, without which no firewall applies.
    pub is_public: bool,
    /// The ids of its firewalls, pending ones included.
    pub firewalls: Vec<u64>,
    /// The name of its type.
    pub server_type: String,
    /// The name of its location.
    pub location: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
}

impl WantedServer<'_> {
    /// The first thing that `server` lacks. Further networks, firewalls and labels are fine.
    pub fn drift(&self, server: &ObservedServer) -> Option<Drift> {
        let ObservedServer { server_type, location, .. } = server;
        let firewall = || {
            let id = self.firewalls.iter().find(|id| !server.firewalls.contains(id))?;
            let detail = format_args!("the server lacks firewall {id}");
            server.is_public.then(|| Reason::Firewall.at("spec.firewallIDs", detail))
        };
        let size = || {
            let wanted = self.server_type.filter(|wanted| wanted != server_type)?;
            let detail = format_args!("it is {wanted}, and the server is a {server_type}");
            Some(Reason::ServerType.at("node.kubernetes.io/instance-type", detail))
        };
        let place = || {
            let detail = format_args!("the server is in {location}");
            (!self.locations.contains(location))
                .then(|| Reason::Location.at("spec.locations", detail))
        };
        let label = || {
            let mut labels = self.labels.iter();
            let (key, value) = labels.find(|(key, value)| server.labels.get(key) != Some(value))?;
            Some(Reason::Labels.at("spec.labels", format_args!("the server lacks {key}={value}")))
        };
        self.network_drift(server).or_else(firewall).or_else(size).or_else(place).or_else(label)
    }

    fn network_drift(&self, server: &ObservedServer) -> Option<Drift> {
        let network = self.network?;
        let Some(address) = server.networks.get(&network) else {
            let detail = format_args!("the server is not in network {network}");
            return Some(Reason::Network.at("spec.networkID", detail));
        };
        let (subnet, address) = self.subnet.zip(*address)?;
        let detail = format_args!("the server has the address {address}");
        (!subnet.contains(&address)).then(|| Reason::Network.at("spec.subnet", detail))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lack_is_named_and_extras_are_fine() {
        let wanted = WantedServer {
            network: Some(1),
            subnet: "10.0.1.0/24".parse().ok(),
            firewalls: &[5],
            server_type: Some("cx23"),
            locations: &["fsn1".into(), "hel1".into()],
            labels: &[("team".into(), "shop".into())],
        };
        let changes: [(fn(&mut ObservedServer), _); 8] = [
            (|_| {}, None),
            (|it| (it.is_public, it.firewalls) = (false, Vec::new()), None),
            (|it| _ = it.networks.remove(&1), Some((Reason::Network, "spec.networkID"))),
            (
                |it| _ = it.networks.insert(1, "10.0.2.2".parse().ok()),
                Some((Reason::Network, "spec.subnet")),
            ),
            (|it| it.firewalls.truncate(1), Some((Reason::Firewall, "spec.firewallIDs"))),
            (
                |it| it.server_type = "cx33".into(),
                Some((Reason::ServerType, "node.kubernetes.io/instance-type")),
            ),
            (|it| it.location = "nbg1".into(), Some((Reason::Location, "spec.locations"))),
            (|it| _ = it.labels.remove("team"), Some((Reason::Labels, "spec.labels"))),
        ];
        for (change, expected) in changes {
            let mut server = ObservedServer {
                networks: [(1, "10.0.1.2".parse().ok()), (2, None)].into(),
                is_public: true,
                firewalls: vec![4, 5],
                server_type: "cx23".into(),
                location: "hel1".into(),
                labels: [("team".into(), "shop".into()), ("a".into(), "b".into())].into(),
            };
            change(&mut server);
            let drift = wanted.drift(&server);
            assert_eq!(drift.as_ref().map(|drift| (drift.reason, &*drift.field)), expected);
        }
    }
}
