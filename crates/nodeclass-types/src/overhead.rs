//! The share of a server's memory that its operating system never sees.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A percentage from 0 to 49.99 with at most two decimals, written as a string such as `"7.5"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct OverheadPercent {
    text: String,
    basis_points: u16,
}

/// Text that is not an [`OverheadPercent`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a percentage from 0 to 49.99 with at most two decimals, such as \"7.5\"")]
pub struct InvalidOverheadPercent(String);

impl OverheadPercent {
    /// The share in hundredths of a percent: 750 for `"7.5"`.
    pub fn basis_points(&self) -> u16 {
        self.basis_points
    }
}

impl TryFrom<String> for OverheadPercent {
    type Error = InvalidOverheadPercent;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (whole, decimals) = text.split_once('.').unwrap_or((&text, "0"));
        let well_formed = [whole, decimals].iter().all(|part| {
            matches!(part.len(), 1 | 2) && part.bytes().all(|byte| byte.is_ascii_digit())
        });
        match format!("{whole}{decimals:0<2}").parse() {
            Ok(basis_points @ ..5000) if well_formed => Ok(Self { text, basis_points }),
            _ => Err(InvalidOverheadPercent(text)),
        }
    }
}

impl From<OverheadPercent> for String {
    fn from(percent: OverheadPercent) -> Self {
        percent.text
    }
}

impl JsonSchema for OverheadPercent {
    fn schema_name() -> Cow<'static, str> {
        "OverheadPercent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": r"^[0-4]?[0-9](\.[0-9]{1,2})?$"})
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use regex::Regex;

    use super::*;

    fn basis_points(text: &str) -> Option<u16> {
        OverheadPercent::try_from(text.to_owned()).ok().map(|percent| percent.basis_points())
    }

    #[test]
    fn decimals_count_by_their_place() {
        for (text, expected) in
            [("0", 0), ("7", 700), ("7.5", 750), ("07.05", 705), ("49.99", 4999)]
        {
            assert_eq!(basis_points(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn text_outside_the_pattern_is_refused() {
        for text in ["", "50", "007", "7.", ".5", "1.234", "+7", "-1", "7%"] {
            assert_eq!(basis_points(text), None, "{text}");
        }
    }

    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let schema = OverheadPercent::json_schema(&mut SchemaGenerator::default());
        Regex::new(schema.as_value()["pattern"].as_str().unwrap()).unwrap()
    });

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn exactly_what_the_schema_admits_is_read_at_its_value(
            text in "[-+ ]?[0-9]{0,3}([.,é]{1,2}[0-9]{0,3})?|[0-9]{1,2}[.][0-9]{1,2}",
        ) {
            let read = basis_points(&text).map(|it| format!("{}.{:02}", it / 100, it % 100));
            let float = text.parse::<f64>().ok().filter(|_| PATTERN.is_match(&text));
            prop_assert_eq!(read, float.map(|it| format!("{it:.2}")));
        }
    }
}
