//! A hash for each field, so that a difference can be named.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use sha2::{Digest, Sha256};

/// Stored beside a [`Fingerprint`]. Hashes of another version are never compared with it, and
/// Karpenter's own versions are `v` and a number.
pub const HASH_VERSION: &str = "hetzner-1";

const DIGEST_BYTES: usize = 8;

/// Written as `field=hash,...`. A field that is not set is left out, so that a release which adds
/// one changes no fingerprint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    /// Reads what [`Display`](fmt::Display) wrote. `None` is anything else.
    pub fn parse(text: &str) -> Option<Self> {
        let entry = |entry: &str| {
            entry.split_once('=').map(|(field, hash)| (field.to_owned(), hash.to_owned()))
        };
        text.split(',').map(entry).collect::<Option<_>>().map(Self)
    }

    /// Adds `field` unless it has no values. Their order and repeats do not matter.
    pub(crate) fn with(
        mut self,
        field: &str,
        values: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Self {
        let values: BTreeSet<_> = values.into_iter().map(|value| value.to_string()).collect();
        let mut hash = Sha256::new();
        for value in &values {
            hash.update(format!("{}:{value}", value.len()));
        }
        if !values.is_empty() {
            self.0.insert(field.to_owned(), hex::encode(&hash.finalize()[..DIGEST_BYTES]));
        }
        self
    }

    pub(crate) fn get(&self, field: &str) -> Option<&str> {
        self.0.get(field).map(String::as_str)
    }

    /// The fields in which the two differ.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let fields = self.0.keys().chain(other.0.keys()).map(String::as_str);
        fields.filter(|field| self.get(field) != other.get(field))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<_> =
            self.0.iter().map(|(field, hash)| format!("{field}={hash}")).collect();
        f.write_str(&entries.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_repeats_do_not_matter_but_the_borders_between_values_do() {
        let of = |values: &[&str]| Fingerprint::default().with("a", values);
        assert_eq!(of(&["x", "y"]), of(&["y", "x", "x"]));
        assert_ne!(of(&["x", "y"]), of(&["xy"]));
        assert_eq!(of(&[]), Fingerprint::default());
        assert_eq!(Fingerprint::parse(&of(&["x"]).to_string()), Some(of(&["x"])));
    }
}
