#![doc = include_str!("../README.md")]

pub mod keys;
mod quantity;
mod requirement;
mod requirements;
pub mod resources;
mod taint;

pub use keys::{InvalidLabel, WellKnownKeys};
pub use quantity::{InvalidQuantity, Quantity};
pub use requirement::{InvalidRequirement, Operator, Requirement};
pub use requirements::{Mismatch, Requirements, TooFewValues};
pub use resources::{InvalidResource, Resources};
pub use smol_str::SmolStr;
pub use taint::{Effect, Taint, Toleration, UnknownEffect, untolerated};

/// The labels of one object.
pub type Labels = std::collections::BTreeMap<SmolStr, SmolStr>;

/// Copies labels out of a Kubernetes object's map.
pub fn labels<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}
