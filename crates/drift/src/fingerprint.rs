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
    use proptest::collection::{btree_map, btree_set};
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn order_and_repeats_do_not_matter_but_the_borders_between_values_do() {
        let of = |values: &[&str]| Fingerprint::default().with("a", values);
        assert_eq!(of(&["x", "y"]), of(&["y", "x", "x"]));
        assert_ne!(of(&["x", "y"]), of(&["xy"]));
        assert_eq!(of(&[]), Fingerprint::default());
        assert_eq!(Fingerprint::parse(&of(&["x"]).to_string()), Some(of(&["x"])));
    }

    type Fields = BTreeMap<&'static str, BTreeSet<&'static str>>;

    const FIELDS: [&str; 3] = ["kubelet", "spec.taints", "image.arm64"];

    fn fields() -> impl Strategy<Value = Fields> {
        let values = btree_set(select(&["", "a", "1:a", "é,="][..]), 1..3);
        btree_map(select(&FIELDS[..]), values, 1..4)
    }

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_stored_fingerprint_differs_in_exactly_the_fields_that_changed(
            before in fields(),
            after in fields(),
        ) {
            let of = |fields: &Fields| {
                let empty = Fingerprint::default();
                fields.iter().fold(empty, |all, (field, values)| all.with(field, values))
            };
            let stored = Fingerprint::parse(&of(&before).to_string()).unwrap();
            let current = of(&after);
            let changed = FIELDS.into_iter().filter(|it| before.get(it) != after.get(it));
            let found: BTreeSet<_> = stored.differences(&current).collect();
            prop_assert_eq!(found, changed.collect::<BTreeSet<_>>());
        }

        #[test]
        fn text_is_read_if_each_entry_has_a_hash_and_then_prints_as_the_same(
            text in "[aé=]{0,4}(,[aé=]{0,4}){0,2}",
        ) {
            let read = Fingerprint::parse(&text);
            prop_assert_eq!(read.is_some(), text.split(',').all(|entry| entry.contains('=')));
            let again = read.as_ref().and_then(|it| Fingerprint::parse(&it.to_string()));
            prop_assert_eq!(again, read);
        }
    }
}
