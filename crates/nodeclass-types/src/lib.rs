//! The HCloudNodeClass resource of `karpenter.hetzner.cloud/v1`, without a client.
//!
//! A class holds what Hetzner needs to know to create a server. Reading applies the defaults that
//! the API server would, and writing never produces `null`.
//!
//! ```
//! use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec, ImageFamily};
//!
//! let mut spec = HCloudNodeClassSpec::new(vec!["hel1".into()], 1, ImageFamily::Ubuntu);
//! spec.user_data = Some("join --token s3cret".into());
//! let class = HCloudNodeClass::new("default", spec);
//!
//! assert_eq!(serde_json::to_value(&class)?["spec"]["placementGroupStrategy"], "spread");
//! assert!(!format!("{class:?}").contains("s3cret"));
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! Doc comments on the resource's fields become the descriptions in [`crd()`].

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
