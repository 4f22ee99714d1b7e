//! What all the labels of a node may be.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use smol_str::SmolStr;

use crate::{Labels, Requirement, WellKnownKeys, keys};

/// A [`Requirement`] for each of several keys, all of which must hold. With none, anything matches.
///
/// Keys are literal, as they are for kube-scheduler. Pools and claims accept older spellings too:
/// see [`Requirements::with_canonical_keys`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirements(BTreeMap<SmolStr, Requirement>);

/// Why a new node can never meet some requirements.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    /// Both sides constrain the key, and no value suits both.
    #[error("{key} {wanted} conflicts with {key} {offered}")]
    Conflict {
        /// The label.
        key: SmolStr,
        /// What is asked for.
        wanted: Box<Requirement>,
        /// What the node may have.
        offered: Box<Requirement>,
    },
    /// A custom label is needed that the node will not have.
    #[error(
        "the label {key} is not defined{}",
        similar.as_ref().map_or_default(|key| format!(" (did you mean {key}?)"))
    )]
    Undefined {
        /// The label.
        key: SmolStr,
        /// A known key that looks like it.
        similar: Option<SmolStr>,
    },
}

/// Too little choice for a requirement's `minValues`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("minValues asks for {needed} values of {key}, and only {found} are possible")]
pub struct TooFewValues {
    /// The label.
    pub key: SmolStr,
    /// Its `minValues`.
    pub needed: u32,
    /// How many different values there are.
    pub found: usize,
}

impl Requirements {
    /// Requires exactly these labels, as a `nodeSelector` does.
    pub fn from_labels(labels: &Labels) -> Self {
        labels.iter().map(|(key, value)| (key.as_str(), Requirement::one_of([value]))).collect()
    }

    /// Narrows what `key` may be.
    pub fn add(&mut self, key: &str, requirement: Requirement) {
        match self.0.get_mut(key) {
            Some(existing) => *existing = existing.intersection(&requirement),
            None => self.set(key, requirement),
        }
    }

    /// Replaces what `key` may be.
    pub fn set(&mut self, key: &str, requirement: Requirement) {
        self.0.insert(key.into(), requirement);
    }

    /// The requirement on `key`, if there is one.
    pub fn get(&self, key: &str) -> Option<&Requirement> {
        self.0.get(key)
    }

    /// Each key with its requirement, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Requirement)> {
        self.0.iter().map(|(key, requirement)| (key.as_str(), requirement))
    }

    /// What satisfies both.
    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).map(|(key, each)| (key, each.clone())).collect()
    }

    /// The same requirements with each older key folded into the one that replaced it.
    pub fn with_canonical_keys(&self) -> Self {
        self.iter().map(|(key, each)| (keys::canonical(key), each.clone())).collect()
    }

    /// Whether a node with these labels satisfies all of them.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.unmet_by(labels).is_none()
    }

    /// The first requirement that a node with these labels fails.
    pub fn unmet_by(&self, labels: &Labels) -> Option<(&str, &Requirement)> {
        self.iter().find(|(key, each)| !each.allows(labels.get(*key).map(SmolStr::as_str)))
    }

    /// Whether a node that is yet to be launched under these requirements can also meet `wanted`.
    ///
    /// A well-known key that is left open here passes, as the choice of machine settles it. A
    /// custom one passes only if it may be absent.
    pub fn admit(&self, wanted: &Self, well_known: &WellKnownKeys) -> Result<(), Mismatch> {
        for (key, requirement) in wanted.iter() {
            match self.get(keys::canonical(key)) {
                Some(offered) if !offered.intersection(requirement).is_satisfiable() => {
                    let (wanted, offered) = (requirement.clone().into(), offered.clone().into());
                    return Err(Mismatch::Conflict { key: key.into(), wanted, offered });
                }
                None if !well_known.contains(key) && !requirement.allows(None) => {
                    let similar = well_known.similar(key, self.0.keys().map(SmolStr::as_str));
                    let similar = similar.map(Into::into);
                    return Err(Mismatch::Undefined { key: key.into(), similar });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Checks each `minValues` against the labels of the machines that there are to choose from.
    pub fn check_min_values(&self, choices: &[&Labels]) -> Result<(), TooFewValues> {
        for (key, requirement) in self.iter() {
            let Some(needed) = requirement.min_values() else { continue };
            let values = choices.iter().filter_map(|labels| labels.get(key));
            let found = values
                .filter(|value| requirement.allows(Some(value)))
                .collect::<BTreeSet<_>>()
                .len();
            if found < needed as usize {
                return Err(TooFewValues { key: key.into(), needed, found });
            }
        }
        Ok(())
    }
}

impl<'a> FromIterator<(&'a str, Requirement)> for Requirements {
    fn from_iter<I: IntoIterator<Item = (&'a str, Requirement)>>(entries: I) -> Self {
        let mut all = Self::default();
        for (key, requirement) in entries {
            all.add(key, requirement);
        }
        all
    }
}

impl fmt::Display for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.iter().map(|(key, each)| format!("{key} {each}")).collect();
        f.write_str(&parts.join(", "))
    }
}
