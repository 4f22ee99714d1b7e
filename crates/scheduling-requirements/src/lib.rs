//! The vocabulary of Kubernetes scheduling, as plain values: label [`Requirements`], [`Taint`]s
//! and exact resource [`Quantity`]s.
//!
//! ```
//! use scheduling_requirements::{Labels, Operator, Quantity, Requirement, Requirements};
//!
//! let mut wanted = Requirements::default();
//! wanted.add("cores", Requirement::new(Operator::Gt, ["2"])?);
//! wanted.add("cores", Requirement::new(Operator::NotIn, ["8"])?);
//! assert!(wanted.matches(&Labels::from([("cores".into(), "4".into())])));
//! assert!(!wanted.matches(&Labels::from([("cores".into(), "8".into())])));
//!
//! assert_eq!("1.5Gi".parse::<Quantity>()?, "1536Mi".parse()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
