//! Label keys with a meaning of their own, and the syntax of keys and values.

use std::collections::BTreeSet;

use smol_str::SmolStr;

/// The NodePool that a node belongs to.
pub const NODE_POOL: &str = "karpenter.sh/nodepool";
/// How a node is paid for, such as [`ON_DEMAND`].
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
/// `"true"` once a Node has been matched with its NodeClaim.
pub const REGISTERED: &str = "karpenter.sh/registered";
/// `"true"` once a Node is ready for its pods.
pub const INITIALIZED: &str = "karpenter.sh/initialized";
/// The failure domain of a node.
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The region of a node.
pub const REGION: &str = "topology.kubernetes.io/region";
/// The cloud's name for the size of a node.
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// The Windows build of a node.
pub const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";
/// The processor architecture, such as [`AMD64`].
pub const ARCH: &str = "kubernetes.io/arch";
/// The operating system.
pub const OS: &str = "kubernetes.io/os";
/// The host name, which is unique to a node.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// The older spelling of [`ZONE`].
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

/// The [`CAPACITY_TYPE`] of a node that is paid for while it exists and is never reclaimed.
pub const ON_DEMAND: &str = "on-demand";
/// Every value of [`CAPACITY_TYPE`].
pub const CAPACITY_TYPES: [&str; 3] = [ON_DEMAND, "spot", "reserved"];
/// The [`ARCH`] of x86 machines.
pub const AMD64: &str = "amd64";
/// The [`ARCH`] of Arm machines.
pub const ARM64: &str = "arm64";

/// Older keys, each with the key that replaced it.
pub const ALIASES: [(&str, &str); 5] = [
    (BETA_ZONE, ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
    ("beta.kubernetes.io/arch", ARCH),
    ("beta.kubernetes.io/os", OS),
    ("beta.kubernetes.io/instance-type", INSTANCE_TYPE),
];

const WELL_KNOWN: [&str; 8] =
    [NODE_POOL, CAPACITY_TYPE, ZONE, REGION, INSTANCE_TYPE, WINDOWS_BUILD, ARCH, OS];
const MAX_NAME_LENGTH: usize = 63;
const MAX_PREFIX_LENGTH: usize = 253;

/// The current spelling of `key`.
pub fn canonical(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, current)| current)
}

/// The keys whose values follow from the machine that is launched. Any other key is *custom*: a
/// node has it only if its pool says so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WellKnownKeys(BTreeSet<SmolStr>);

impl Default for WellKnownKeys {
    fn default() -> Self {
        Self::with([])
    }
}

impl WellKnownKeys {
    /// The keys that every cloud has, and those of one provider.
    pub fn with<'a>(provider_keys: impl IntoIterator<Item = &'a str>) -> Self {
        Self(WELL_KNOWN.into_iter().chain(provider_keys).map(SmolStr::from).collect())
    }

    /// Each of them, in its current spelling.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(SmolStr::as_str)
    }

    /// Whether `key` is well known, in either spelling.
    pub fn contains(&self, key: &str) -> bool {
        self.0.contains(canonical(key))
    }

    /// Whether users may neither set nor require `key` on a new node.
    pub fn is_restricted(&self, key: &str) -> bool {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_karpenters = domain == "karpenter.sh" || domain.ends_with(".karpenter.sh");
        key == HOSTNAME || (is_karpenters && !self.contains(key))
    }

    /// The well-known key, or one of `others`, that `key` is probably a slip for.
    pub fn similar<'a>(
        &'a self,
        key: &str,
        others: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        let same_name = |known: &str| known.rsplit('/').next() == key.rsplit('/').next();
        (self.0.iter().map(SmolStr::as_str).chain(others))
            .filter(|known| *known != key)
            .map(|known| (strsim::levenshtein(key, known), known))
            .filter(|(distance, known)| *distance <= known.len() / 5 || same_name(known))
            .min()
            .map(|(_, known)| known)
    }
}

/// A label key or value that Kubernetes would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidLabel {
    /// The key is malformed.
    #[error(
        "{0:?} is not a valid key: use an optional lower-case domain and '/', then up to 63 \
         letters, digits, '-', '_' or '.', with a letter or digit at both ends"
    )]
    Key(String),
    /// The value is malformed.
    #[error(
        "{0:?} is not a valid value: use up to 63 letters, digits, '-', '_' or '.', with a \
         letter or digit at both ends"
    )]
    Value(String),
}

/// Checks the syntax of a label or taint key.
pub fn validate_key(key: &str) -> Result<(), InvalidLabel> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && is_name(name),
        None => is_name(key),
    };
    if is_valid { Ok(()) } else { Err(InvalidLabel::Key(key.to_owned())) }
}

/// Checks the syntax of a label or taint value.
pub fn validate_value(value: &str) -> Result<(), InvalidLabel> {
    if value.is_empty() || is_name(value) {
        Ok(())
    } else {
        Err(InvalidLabel::Value(value.to_owned()))
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH && is_word(text, "-_.")
}

fn is_domain(text: &str) -> bool {
    text.len() <= MAX_PREFIX_LENGTH
        && !text.contains(|c: char| c.is_ascii_uppercase())
        && text.split('.').all(|part| is_word(part, "-"))
}

fn is_word(text: &str, inner_punctuation: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || inner_punctuation.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn karpenters_domain_is_restricted_except_for_well_known_keys() {
        let known = WellKnownKeys::with(["cloud.karpenter.sh/family"]);
        for key in [HOSTNAME, REGISTERED, "karpenter.sh/x", "a.karpenter.sh/x"] {
            assert!(known.is_restricted(key), "{key}");
        }
        for key in [NODE_POOL, "cloud.karpenter.sh/family", "notkarpenter.sh/x", "karpenter.sh"] {
            assert!(!known.is_restricted(key), "{key}");
        }
    }

    #[test]
    fn a_slip_gets_a_hint_and_an_unrelated_key_does_not() {
        let known = WellKnownKeys::default();
        assert_eq!(known.similar("topology.kubernetes.io/zoen", []), Some(ZONE));
        assert_eq!(known.similar("arch", []), Some(ARCH));
        assert_eq!(
            known.similar("example.com/taem", ["example.com/team"]),
            Some("example.com/team")
        );
        assert_eq!(known.similar("gpu", ["team"]), None);
    }

    #[test]
    fn keys_and_values_follow_kubernetes_syntax() {
        for key in ["a", "A_b.c", "example.com/a", &"a".repeat(63)] {
            assert_eq!(validate_key(key), Ok(()));
        }
        for key in ["", "/a", "a/", "a/b/c", "Example.com/a", "a..b/c", "-a", "é", &"a".repeat(64)]
        {
            assert!(validate_key(key).is_err(), "{key}");
        }
        assert_eq!(validate_value(""), Ok(()));
        assert!(validate_value("a/b").is_err());
    }
}
