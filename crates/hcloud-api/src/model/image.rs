//! What a server boots from.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{Architecture, Deprecation, ImageId, Labels};

/// An operating system image or a snapshot.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Image {
    /// Its id. A system image has one for each architecture.
    pub id: ImageId,
    /// Where it came from.
    #[serde(rename = "type")]
    pub kind: ImageType,
    /// Whether it can be used.
    pub status: ImageStatus,
    /// Such as `ubuntu-24.04`. Snapshots have none.
    pub name: Option<String>,
    /// Free text, such as `Ubuntu 24.04`.
    #[serde(default, deserialize_with = "super::or_default")]
    pub description: String,
    /// The instruction set that it runs on.
    pub architecture: Architecture,
    /// The smallest disk that it fits on, in GB.
    pub disk_size: f64,
    /// When it was made.
    pub created: Timestamp,
    /// Such as `ubuntu`.
    pub os_flavor: Option<String>,
    /// Such as `24.04`.
    pub os_version: Option<String>,
    /// Its labels.
    #[serde(default, deserialize_with = "super::or_default")]
    pub labels: Labels,
    /// Set once its end is announced.
    pub deprecation: Option<Deprecation>,
}

open_enum! {
    /// Where an [`Image`] came from.
    ImageType { System = "system", App = "app", Snapshot = "snapshot", Backup = "backup" }
}

open_enum! {
    /// Whether an [`Image`] can be used.
    ImageStatus { Available = "available", Creating = "creating", Unavailable = "unavailable" }
}
