//! The labels that a Hetzner node ends up with, from the kubelet, from Hetzner's cloud controller
//! manager and CSI driver, and from us.

use std::str::FromStr;

use cloud_provider::{ClassKind, Vocabulary};
use hcloud_api::recorded::DATACENTERS;
use hcloud_api::{Architecture, ServerType};
use jiff::Timestamp;
use nodeclass_types::names;
use scheduling_requirements::{Labels, WellKnownKeys, keys};

/// The kind of node class that this provider serves.
pub const CLASS_KIND: ClassKind = ClassKind { group: names::GROUP, kind: names::KIND };

/// The name of Hetzner's CSI driver.
pub const CSI_DRIVER: &str = "csi.hetzner.cloud";
const VOLUMES_PER_SERVER: u32 = 16;

pub(crate) const CPU_TYPE: &str = "karpenter.hetzner.cloud/cpu-type";
const SERVER_FAMILY: &str = "karpenter.hetzner.cloud/server-family";
const CSI_LOCATION: &str = "csi.hetzner.cloud/location";
const PROVIDED_BY: &str = "instance.hetzner.cloud/provided-by";

/// What new Nodes get as `topology.kubernetes.io/zone`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ZoneLabel {
    /// `nbg1-dc3`: what the cloud controller manager writes by default.
    #[default]
    Datacenter,
    /// `nbg1`: what we write when the cloud controller manager writes no zone.
    Location,
}

/// Text that is not a [`ZoneLabel`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use datacenter or location")]
pub struct InvalidZoneLabel;

impl FromStr for ZoneLabel {
    type Err = InvalidZoneLabel;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "datacenter" => Ok(Self::Datacenter),
            "location" => Ok(Self::Location),
            _ => Err(InvalidZoneLabel),
        }
    }
}

impl ZoneLabel {
    /// We never write the older zone key, so it shows what the cloud controller manager does.
    /// `newest` is what the newest Node so far showed, and when that was created.
    pub(crate) fn observe(newest: &mut (Self, Timestamp), created: Timestamp, node: &Labels) {
        if created >= newest.1 {
            *newest = (
                if node.contains_key(keys::BETA_ZONE) { Self::Datacenter } else { Self::Location },
                created,
            );
        }
    }

    fn of(self, location: &str) -> &str {
        let datacenter =
            DATACENTERS.iter().find(|(each, _)| *each == location && self == Self::Datacenter);
        datacenter.map_or(location, |(_, datacenter)| datacenter)
    }
}

/// Hetzner's label keys and zone names.
pub fn vocabulary() -> Vocabulary {
    Vocabulary {
        well_known: WellKnownKeys::with([CPU_TYPE, SERVER_FAMILY, CSI_LOCATION, PROVIDED_BY]),
        zone_spellings: DATACENTERS.iter().map(|&(a, b)| vec![a.into(), b.into()]).collect(),
        volume_limits: [(CSI_DRIVER.into(), VOLUMES_PER_SERVER)].into(),
    }
}

/// Kubernetes' name for an architecture, if it is one that we know.
pub(crate) fn arch(architecture: &Architecture) -> Option<&'static str> {
    match architecture {
        Architecture::X86 => Some(keys::AMD64),
        Architecture::Arm => Some(keys::ARM64),
        Architecture::Other(_) => None,
    }
}

pub(crate) fn family(server_type: &str) -> &str {
    server_type.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default()
}

/// The location of a Node or a claim with these labels. The Go provider's claims have only a zone.
pub fn location(labels: &Labels) -> Option<&str> {
    labels.get(keys::REGION).or(labels.get(keys::ZONE))?.split('-').next()
}

/// The labels that we put on a claim and its Node.
pub(crate) fn written(server_type: &ServerType, location: &str, zone: ZoneLabel) -> Labels {
    [
        (keys::INSTANCE_TYPE, server_type.name.as_str()),
        (keys::ARCH, arch(&server_type.architecture).unwrap_or_default()),
        (keys::OS, "linux"),
        (keys::CAPACITY_TYPE, keys::ON_DEMAND),
        (keys::REGION, location),
        (keys::ZONE, zone.of(location)),
        (CSI_LOCATION, location),
        (PROVIDED_BY, "cloud"),
        (CPU_TYPE, server_type.cpu_type.as_str()),
        (SERVER_FAMILY, family(&server_type.name)),
    ]
    .into_iter()
    .map(|(key, value)| (key.into(), value.into()))
    .collect()
}

/// Those, and the older spellings that others add.
pub(crate) fn predicted(server_type: &ServerType, location: &str, zone: ZoneLabel) -> Labels {
    let mut labels = written(server_type, location, zone);
    for (alias, key) in keys::ALIASES {
        if let Some(value) =
            labels.get(key).filter(|_| key != keys::ZONE || zone == ZoneLabel::Datacenter)
        {
            labels.insert(alias.into(), value.clone());
        }
    }
    labels
}

/// The cloud controller manager would undo any zone but its own, so that one is kept.
pub(crate) fn correct_zone(predicted: &mut Labels, node: &Labels) {
    if let Some(zone) = node.get(keys::BETA_ZONE).or(predicted.get(keys::REGION)).cloned() {
        predicted.insert(keys::ZONE.into(), zone);
    }
}
