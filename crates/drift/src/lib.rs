#![doc = include_str!("../README.md")]

mod class;
mod fingerprint;
mod pool;
mod server;

use std::fmt;

pub use class::{ClassSettings, ImageUse, JoinSettings, of_class};
pub use fingerprint::{Fingerprint, HASH_VERSION};
pub use pool::{Inherited, PoolSettings, of_pool};
pub use server::{ObservedServer, WantedServer};

/// One way in which a node differs from what would be launched now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    /// The kind of difference.
    pub reason: Reason,
    /// The field of the pool, class or claim that the node no longer matches.
    pub field: String,
    /// How it does not. It never quotes user data.
    pub detail: String,
}

/// The kinds of [`Drift`], in the order in which they are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The pool's template has changed.
    NodePool,
    /// The pool's requirements no longer allow the node.
    Requirements,
    /// The class asks for another image.
    Image,
    /// The class has changed in a way that only a new server takes up.
    NodeClass,
    /// The server is not in the class's network or subnet.
    Network,
    /// The server lacks a firewall of the class.
    Firewall,
    /// The server has been resized.
    ServerType,
    /// The class no longer lists the server's location.
    Location,
    /// The server lacks a label of the class.
    Labels,
}

impl Reason {
    /// The reason of the `Drifted` condition, as Karpenter and its Hetzner provider spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NodePool => "NodePoolDrifted",
            Self::Requirements => "RequirementsDrifted",
            Self::Image => "ImageDrift",
            Self::NodeClass => "NodeClassDrift",
            Self::Network => "NetworkDrift",
            Self::Firewall => "FirewallDrift",
            Self::ServerType => "ServerTypeDrift",
            Self::Location => "LocationDrift",
            Self::Labels => "LabelsDrift",
        }
    }

    /// The drift of this kind at `field`.
    pub fn at(self, field: impl fmt::Display, detail: impl fmt::Display) -> Drift {
        Drift { reason: self, field: field.to_string(), detail: detail.to_string() }
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.detail)
    }
}

const CHANGED: &str = "it has changed since the node was launched";
