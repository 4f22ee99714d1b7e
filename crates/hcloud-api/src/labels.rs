//! Labels, and selectors that can only be built from valid ones.

use std::{collections::BTreeMap, fmt};

const MAX_NAME: usize = 63;
const MAX_PREFIX: usize = 253;

/// The labels of a resource.
pub type Labels = BTreeMap<String, String>;

/// A label that the API would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidLabel {
    /// The key is malformed.
    #[error(
        "label key {0:?} must be an optional DNS name and '/', then 1 to 63 letters, digits, '.', \
         '_' or '-' that begin and end with a letter or digit"
    )]
    Key(String),
    /// The value of this key is malformed.
    #[error(
        "the value of label {0:?} must be empty, or up to 63 letters, digits, '.', '_' or '-' that \
         begin and end with a letter or digit"
    )]
    Value(String),
    /// Only Hetzner may set this key.
    #[error("label key {0:?} has the reserved prefix hetzner.cloud/; choose another")]
    Reserved(String),
}

/// Checks that a label may be put on a resource.
pub fn validate_label(key: &str, value: &str) -> Result<(), InvalidLabel> {
    check_syntax(key, value)?;
    if key.starts_with("hetzner.cloud/") {
        return Err(InvalidLabel::Reserved(key.to_owned()));
    }
    Ok(())
}

pub(crate) fn validate_labels(labels: &Labels) -> Result<(), InvalidLabel> {
    labels.iter().try_for_each(|(key, value)| validate_label(key, value))
}

fn check_syntax(key: &str, value: &str) -> Result<(), InvalidLabel> {
    let valid_key = match key.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_word(name, b"._-"),
        None => is_word(key, b"._-"),
    };
    if !valid_key {
        return Err(InvalidLabel::Key(key.chars().take(MAX_PREFIX + MAX_NAME + 2).collect()));
    }
    if !value.is_empty() && !is_word(value, b"._-") {
        return Err(InvalidLabel::Value(key.to_owned()));
    }
    Ok(())
}

fn is_dns_name(text: &str) -> bool {
    text.len() <= MAX_PREFIX && text.split('.').all(|part| is_word(part, b"-"))
}

/// Letters and digits, with `punctuation` allowed in the middle.
fn is_word(text: &str, punctuation: &[u8]) -> bool {
    text.len() <= MAX_NAME
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

/// Conditions on labels that must all hold. The empty selector matches everything.
///
/// Keys and values are validated, so no text can add a condition of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<String>);

impl LabelSelector {
    /// The selector that matches everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Matches resources that carry all of `labels`.
    pub fn matching(labels: &Labels) -> Result<Self, InvalidLabel> {
        labels.iter().try_fold(Self::new(), |selector, (key, value)| selector.equals(key, value))
    }

    /// Also requires the label to have this value.
    pub fn equals(self, key: &str, value: &str) -> Result<Self, InvalidLabel> {
        check_syntax(key, value).map(|()| self.and(format!("{key}={value}")))
    }

    /// Also requires the label to be absent or to have another value.
    pub fn not_equals(self, key: &str, value: &str) -> Result<Self, InvalidLabel> {
        check_syntax(key, value).map(|()| self.and(format!("{key}!={value}")))
    }

    /// Also requires the label to be present.
    pub fn exists(self, key: &str) -> Result<Self, InvalidLabel> {
        check_syntax(key, "").map(|()| self.and(key.to_owned()))
    }

    /// Also requires the label to be absent.
    pub fn absent(self, key: &str) -> Result<Self, InvalidLabel> {
        check_syntax(key, "").map(|()| self.and(format!("!{key}")))
    }

    /// Whether there is no condition.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn and(mut self, condition: String) -> Self {
        self.0.push(condition);
        self
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(","))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use regex::Regex;

    use super::*;

    #[test]
    fn labels_follow_the_api_rules() {
        let longest = "a".repeat(63);
        for (key, value) in [("a", ""), ("karpenter.hetzner.cloud/x_y", "A.b-1"), ("a", &longest)] {
            assert_eq!(validate_label(key, value), Ok(()));
        }
        let too_long = "a".repeat(64);
        for key in ["", "-a", "a.", "a/b/c", "/a", "a/", "a_b/c", "a..b/c", "ä", &too_long] {
            assert_eq!(validate_label(key, ""), Err(InvalidLabel::Key(key.into())));
        }
        for value in ["a b", "_a", "a/b", &too_long] {
            assert_eq!(validate_label("k", value), Err(InvalidLabel::Value("k".into())));
        }
        assert!(matches!(validate_label("hetzner.cloud/a", ""), Err(InvalidLabel::Reserved(_))));
    }

    #[test]
    fn conditions_are_joined() -> Result<(), InvalidLabel> {
        let selector =
            LabelSelector::new().equals("a", "1")?.not_equals("b", "")?.exists("c")?.absent("d")?;
        assert_eq!(selector.to_string(), "a=1,b!=,c,!d");
        Ok(())
    }

    #[test]
    fn text_cannot_add_a_condition() {
        for text in ["a,b", "a=b", "!a", "a in (b)", "a&page=2", "a\n"] {
            assert!(LabelSelector::new().equals("k", text).is_err(), "{text}");
            assert!(LabelSelector::new().not_equals(text, "v").is_err(), "{text}");
            assert!(LabelSelector::new().exists(text).is_err(), "{text}");
            assert!(LabelSelector::new().absent(text).is_err(), "{text}");
        }
    }

    const NAME: &str = "[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?";
    const DNS_LABEL: &str = "[[:alnum:]]([-[:alnum:]]{0,61}[[:alnum:]])?";

    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"^({DNS_LABEL}(\.{DNS_LABEL})*/)?{NAME}$")).unwrap());
    static VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^({NAME})?$")).unwrap());

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_selector_takes_exactly_the_labels_that_the_grammar_allows(
            key in "([a1][-._]?[a1]{0,2}/)?(a{60})?[a1Z]{0,2}[-_./,=!é ]?[a1Z]{1,2}",
            value in "(a{60})?[a1Z]{0,2}[-_./,=(é ]?[a1Z]{0,2}",
        ) {
            let is_valid = KEY.is_match(&key) && VALUE.is_match(&value);
            prop_assert_eq!(validate_label(&key, &value).is_ok(), is_valid);
            let selector = LabelSelector::new().equals(&key, &value).ok().map(|it| it.to_string());
            prop_assert_eq!(selector, is_valid.then(|| format!("{key}={value}")));
            prop_assert_eq!(LabelSelector::new().not_equals(&key, &value).is_ok(), is_valid);
            prop_assert_eq!(LabelSelector::new().exists(&key).is_ok(), KEY.is_match(&key));
            prop_assert_eq!(LabelSelector::new().absent(&key).is_ok(), KEY.is_match(&key));
        }
    }
}
