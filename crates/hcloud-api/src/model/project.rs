//! The resources that servers refer to.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{FirewallId, Labels, LoadBalancerId, NetworkId, PlacementGroupId, ServerId, SshKeyId};

/// A private network.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Network {
    /// Its id.
    pub id: NetworkId,
    /// Its name.
    pub name: String,
    /// Its labels.
    #[serde(default, deserialize_with = "super::or_default")]
    pub labels: Labels,
    /// Its addresses, in CIDR notation.
    pub ip_range: String,
    /// The parts that servers can join.
    #[serde(default, deserialize_with = "super::or_default")]
    pub subnets: Vec<Subnet>,
    /// The attached servers, whoever made them.
    #[serde(default, deserialize_with = "super::or_default")]
    pub servers: Vec<ServerId>,
    /// The attached load balancers.
    #[serde(default, deserialize_with = "super::or_default")]
    pub load_balancers: Vec<LoadBalancerId>,
}

impl Network {
    /// The network zone whose servers can join, or `None` if no subnet takes servers.
    pub fn zone(&self) -> Option<&str> {
        self.server_subnets().next().map(|subnet| subnet.network_zone.as_str())
    }

    /// The subnets that cloud servers can join.
    pub fn server_subnets(&self) -> impl Iterator<Item = &Subnet> {
        self.subnets.iter().filter(|it| matches!(it.kind, SubnetType::Cloud | SubnetType::Server))
    }
}

/// A part of a [`Network`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Subnet {
    /// What can join it.
    #[serde(rename = "type")]
    pub kind: SubnetType,
    /// Its addresses, in CIDR notation.
    pub ip_range: Option<String>,
    /// Such as `eu-central`.
    pub network_zone: String,
}

open_enum! {
    /// What can join a [`Subnet`]. `server` is the old name of `cloud`.
    SubnetType { Cloud = "cloud", Server = "server", Vswitch = "vswitch" }
}

/// A set of rules for servers' public interfaces.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Firewall {
    /// Its id.
    pub id: FirewallId,
    /// Its name.
    pub name: String,
    /// Its labels.
    #[serde(default, deserialize_with = "super::or_default")]
    pub labels: Labels,
}

/// A public key that can be installed on new servers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct SshKey {
    /// Its id.
    pub id: SshKeyId,
    /// Its name.
    pub name: String,
    /// Its labels.
    #[serde(default, deserialize_with = "super::or_default")]
    pub labels: Labels,
}

/// Up to ten servers that run on different hosts.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PlacementGroup {
    /// Its id.
    pub id: PlacementGroupId,
    /// Its name, unique in the project.
    pub name: String,
    /// When it was made.
    pub created: Timestamp,
    /// Its labels.
    #[serde(default, deserialize_with = "super::or_default")]
    pub labels: Labels,
    /// Its members.
    #[serde(default, deserialize_with = "super::or_default")]
    pub servers: Vec<ServerId>,
}
