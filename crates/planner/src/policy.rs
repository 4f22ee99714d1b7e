//! Karpenter's two switches for how strictly to plan.

use std::str::FromStr;

/// How strictly to read the soft parts of pods and pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// For pods' preferences.
    pub preferences: PreferencePolicy,
    /// For pools' `minValues`.
    pub min_values: MinValuesPolicy,
}

/// What preferred affinity and `ScheduleAnyway` spreads mean for a purchase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PreferencePolicy {
    /// They are met at any price, and dropped one by one only when they cannot be.
    #[default]
    Respect,
    /// Nothing.
    Ignore,
}

/// What happens when a pool's `minValues` cannot be met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MinValuesPolicy {
    /// The pool launches nothing for that pod.
    #[default]
    Strict,
    /// It launches with as much choice as there is.
    BestEffort,
}

/// Text that names no policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use {0}")]
pub struct UnknownPolicy(&'static str);

impl FromStr for PreferencePolicy {
    type Err = UnknownPolicy;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "Respect" => Ok(Self::Respect),
            "Ignore" => Ok(Self::Ignore),
            _ => Err(UnknownPolicy("Respect or Ignore")),
        }
    }
}

impl FromStr for MinValuesPolicy {
    type Err = UnknownPolicy;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "Strict" => Ok(Self::Strict),
            "BestEffort" => Ok(Self::BestEffort),
            _ => Err(UnknownPolicy("Strict or BestEffort")),
        }
    }
}
