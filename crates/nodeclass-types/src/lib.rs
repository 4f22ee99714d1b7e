#![doc = include_str!("../README.md")]

mod bootstrap;
mod class;
mod crd;
mod kubelet;
pub mod names;
mod overhead;
mod selector;
mod spec;
mod status;
mod user_data;

use serde::{Deserialize, Deserializer};

pub use crate::bootstrap::{Bootstrap, Distribution, TokenSecretRef};
pub use crate::class::HCloudNodeClass;
pub use crate::crd::crd;
pub use crate::kubelet::Kubelet;
pub use crate::overhead::{InvalidOverheadPercent, OverheadPercent};
pub use crate::selector::{ImageFamily, ImageSelector, ResourceSelector};
pub use crate::spec::{HCloudNodeClassSpec, PlacementGroupStrategy};
pub use crate::status::{HCloudNodeClassStatus, ObservedSize, ResolvedImage};
pub use crate::user_data::{SecretKeyRef, UserData};

/// Reads `null` like an absent field, as the API server does.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
