//! Amounts of several named resources.

use std::collections::BTreeMap;
use std::fmt;

use smol_str::SmolStr;

use crate::{InvalidQuantity, Quantity};

/// Cores.
pub const CPU: &str = "cpu";
/// Bytes of memory.
pub const MEMORY: &str = "memory";
/// Places for pods.
pub const PODS: &str = "pods";
/// Bytes of local disk.
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
/// Whole nodes, which only a pool's limits and status count.
pub const NODES: &str = "nodes";

/// A quantity for each of several resources. One that is not named counts as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources(BTreeMap<SmolStr, Quantity>);

/// An entry of a resource list that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidResource {
    /// The amount is not a quantity.
    #[error("{0:?}: {1}")]
    Malformed(SmolStr, InvalidQuantity),
    /// The amount is below zero.
    #[error("{0:?}: the amount must not be negative")]
    Negative(SmolStr),
}

impl Resources {
    /// Reads pairs of a name and a quantity's text.
    pub fn parse<'a>(
        entries: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, InvalidResource> {
        let entry = |(name, text): (&'a str, &str)| match text.parse() {
            Ok(amount) if amount < Quantity::ZERO => Err(InvalidResource::Negative(name.into())),
            Ok(amount) => Ok((name, amount)),
            Err(error) => Err(InvalidResource::Malformed(name.into(), error)),
        };
        entries.into_iter().map(entry).collect()
    }

    /// The amount of `name`.
    pub fn get(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// Whether `name` is listed, even with zero.
    pub fn names(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Replaces the amount of `name`.
    pub fn set(&mut self, name: &str, amount: Quantity) {
        self.0.insert(name.into(), amount);
    }

    /// The listed resources, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// Adds `other`.
    pub fn add(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    /// Adds `other` several times over.
    pub fn add_times(&mut self, other: &Self, times: u32) {
        self.combine(other, |ours, theirs| ours + theirs * times);
    }

    /// Raises each amount to that in `other`.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, Ord::max);
    }

    /// What is left of each listed resource after taking `other`, never below zero.
    pub fn minus(&self, other: &Self) -> Self {
        self.iter()
            .map(|(name, ours)| (name, (ours - other.get(name)).max(Quantity::ZERO)))
            .collect()
    }

    /// The first resource of which `room` has too little.
    pub fn exceeding(&self, room: &Self) -> Option<&str> {
        self.iter().find(|(name, amount)| *amount > room.get(name)).map(|(name, _)| name)
    }

    /// Whether `room` has enough of everything.
    pub fn fits_in(&self, room: &Self) -> bool {
        self.exceeding(room).is_none()
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(Quantity, Quantity) -> Quantity) {
        for (name, theirs) in &other.0 {
            let ours = self.0.entry(name.clone()).or_default();
            *ours = operation(*ours, *theirs);
        }
    }
}

/// The text of `amount` as people write it for the resource `name`.
pub fn format(name: &str, amount: Quantity) -> String {
    if name == MEMORY || name == EPHEMERAL_STORAGE || name.starts_with("hugepages-") {
        amount.to_binary_string()
    } else {
        amount.to_string()
    }
}

impl<'a> FromIterator<(&'a str, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, Quantity)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, amount)| (name.into(), amount)).collect())
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<_> =
            self.iter().map(|(name, amount)| format!("{name}={}", format(name, amount))).collect();
        f.write_str(&entries.join(", "))
    }
}
