//! The rules for labels and names, and label selectors.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::refusal::Refusal;

/// The labels of a resource.
pub type Labels = BTreeMap<String, String>;

pub(crate) fn check_labels(labels: &Labels) -> Result<(), Refusal> {
    let bad = labels
        .iter()
        .find(|(key, value)| !is_key(key) || !is_value(value) || key.starts_with("hetzner.cloud/"));
    bad.map_or(Ok(()), |(key, _)| Err(Refusal::invalid("labels", format!("bad label {key:?}"))))
}

pub(crate) fn is_host_name(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| !part.is_empty() && !part.contains('_') && is_value(part))
}

fn is_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    prefix.is_none_or(is_host_name) && !name.is_empty() && is_value(name)
}

fn is_value(text: &str) -> bool {
    const INNER: [char; 3] = ['.', '_', '-'];
    text.len() <= 63
        && text.trim_matches(INNER) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || INNER.contains(&c))
}

pub(crate) struct Selector<'a>(Vec<Condition<'a>>);

struct Condition<'a> {
    key: &'a str,
    /// `None` accepts any value.
    values: Option<Vec<&'a str>>,
    negated: bool,
}

impl<'a> Selector<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Refusal> {
        if text.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let mut in_list = false;
        let conditions = text.split(move |c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        });
        let conditions: Option<_> = conditions.map(|text| Condition::parse(text.trim())).collect();
        conditions.map(Self).ok_or_else(|| Refusal::invalid("label_selector", "malformed selector"))
    }

    pub(crate) fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Condition { key, values, negated }| {
            let found = labels[*key]
                .as_str()
                .is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(&value)));
            found != *negated
        })
    }
}

impl<'a> Condition<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (key, values, negated) = if let Some((key, value)) = text.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            (key, Some(value), false)
        } else if let Some((head, list)) = text.split_once('(') {
            let (key, operator) = head.trim_end().split_once(' ')?;
            let negated = match operator.trim() {
                "in" => false,
                "notin" => true,
                _ => return None,
            };
            (key, Some(list.strip_suffix(')')?), negated)
        } else {
            text.strip_prefix('!').map_or((text, None, false), |key| (key, None, true))
        };
        let key = key.trim();
        let values: Option<Vec<_>> = values.map(|list| list.split(',').map(str::trim).collect());
        let valid = is_key(key) && values.iter().flatten().all(|value| is_value(value));
        valid.then_some(Self { key, values, negated })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_operator_selects() {
        let labels = json!({"a": "1", "x.io/b": ""});
        let matches = |text| Selector::parse(text).unwrap().matches(&labels);
        for text in
            ["", "a=1", "a==1", "a!=2", "c!=1", "x.io/b=", "a,!c", "a in (2, 1),c notin (1)"]
        {
            assert!(matches(text), "{text}");
        }
        for text in ["a=2", "a!=1", "c", "!a", "c=", "a=1,c", "a in (2,3)", "a notin (1,2)"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in [",", "a,", "=1", "a=b=c", "a in (1", "a near (1)", "a b", "!a=1"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_selector_matches_if_each_condition_does_and_an_empty_one_is_refused(
            conditions in prop::collection::vec(("[abc]", 0..7_usize, "[12]?", "[12]"), 1..4),
        ) {
            let labels = json!({"a": "1", "b": ""});
            let condition = |(key, form, first, second): (String, usize, String, String)| {
                let is = |value: &str| labels[&key].as_str() == Some(value);
                match form {
                    0 => (format!("{key}={first}"), is(&first)),
                    1 => (format!("{key} == {first}"), is(&first)),
                    2 => (format!("{key}!={first}"), !is(&first)),
                    3 => (format!("{key} in ({first}, {second})"), is(&first) || is(&second)),
                    4 => (format!("{key} notin ({first},{second})"), !is(&first) && !is(&second)),
                    5 => (format!("!{key}"), key == "c"),
                    _ => (format!(" {key}"), key != "c"),
                }
            };
            let (texts, holds): (Vec<_>, Vec<_>) = conditions.into_iter().map(condition).unzip();
            let text = texts.join(",");
            let matches = Selector::parse(&text).unwrap().matches(&labels);
            prop_assert_eq!(matches, !holds.contains(&false));
            for damaged in [format!("{text},"), format!("é{text}")] {
                prop_assert!(Selector::parse(&damaged).is_err());
            }
        }
    }
}
