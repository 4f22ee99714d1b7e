//! Servers.

use std::net::{IpAddr, Ipv4Addr};

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    FirewallId, Image, Labels, Location, NetworkId, PlacementGroup, ServerId, ServerType, VolumeId,
};

/// A virtual machine.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Server {
    /// Its id.
    pub id: ServerId,
    /// Its host name, unique in the project.
    pub name: String,
    /// Its state. It is billed in all of them.
    pub status: ServerStatus,
    /// When it was made.
    pub created: Timestamp,
    /// Its labels.
    #[serde(default, deserialize_with = "super::or_default")]
    pub labels: Labels,
    /// Whether it refuses changes for now.
    #[serde(default)]
    pub locked: bool,
    /// What its owner has forbidden.
    #[serde(default)]
    pub protection: Protection,
    /// Its size and list prices.
    pub server_type: ServerType,
    /// Where it runs.
    pub location: Location,
    /// What it was made from, unless that has been deleted.
    pub image: Option<Image>,
    /// The group that it is in.
    pub placement_group: Option<PlacementGroup>,
    /// The attached volumes.
    #[serde(default, deserialize_with = "super::or_default")]
    pub volumes: Vec<VolumeId>,
    /// Its private networks. May be empty until its creation has finished.
    #[serde(default, deserialize_with = "super::or_default")]
    pub private_net: Vec<PrivateNet>,
    /// Its public interface.
    #[serde(default, deserialize_with = "super::or_default")]
    pub public_net: PublicNet,
}

open_enum! {
    /// The state of a [`Server`].
    ServerStatus {
        Initializing = "initializing",
        Starting = "starting",
        Running = "running",
        Stopping = "stopping",
        Off = "off",
        Deleting = "deleting",
        Migrating = "migrating",
        Rebuilding = "rebuilding",
        Unknown = "unknown",
    }
}

/// What the owner of a [`Server`] has forbidden.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Protection {
    /// Deleting it fails with `protected`.
    pub delete: bool,
}

/// A server's place in a private network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct PrivateNet {
    /// The network.
    pub network: NetworkId,
    /// The server's address in it.
    pub ip: Option<IpAddr>,
}

/// A server's public interface.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct PublicNet {
    /// Its IPv4 address, which is billed on top of the server.
    pub ipv4: Option<PublicIpv4>,
    /// Its IPv6 network.
    pub ipv6: Option<PublicIpv6>,
    /// The firewalls in front of it.
    #[serde(default, deserialize_with = "super::or_default")]
    pub firewalls: Vec<AppliedFirewall>,
}

/// A public IPv4 address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct PublicIpv4 {
    /// The address.
    pub ip: Ipv4Addr,
}

/// A public IPv6 network.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PublicIpv6 {
    /// The network, in CIDR notation.
    pub ip: String,
}

/// A firewall on a server.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct AppliedFirewall {
    /// The firewall.
    pub id: FirewallId,
    /// Whether it is in force yet.
    pub status: Option<FirewallStatus>,
}

open_enum! {
    /// Whether an [`AppliedFirewall`] is in force.
    FirewallStatus { Applied = "applied", Pending = "pending" }
}
