//! Durations in Go's notation, limited to whole hours, minutes and seconds as in the schemas.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A duration such as `1h30m`.
///
/// It keeps its spelling, because a claim's spec is immutable and must be written back unchanged.
/// So `60m` and `1h` are not equal; compare [`GoDuration::duration`] for that.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GoDuration {
    text: String,
    duration: Duration,
}

/// Text that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration: write whole numbers with the units h, m and s, such as 1h30m")]
pub struct InvalidDuration(String);

impl GoDuration {
    /// What longer durations count as: Go's limit of about 292 years. The schemas set no limit, and
    /// this one can be added to the present without overflow.
    pub const MAX: Duration = Duration::from_secs(i64::MAX.unsigned_abs() / 1_000_000_000);

    /// A duration written in seconds, such as `90s`.
    pub fn from_secs(seconds: u64) -> Self {
        Self::of(seconds, 's', 1)
    }

    /// A duration written in hours, such as `720h`.
    pub fn from_hours(hours: u64) -> Self {
        Self::of(hours, 'h', 3600)
    }

    fn of(count: u64, unit: char, unit_seconds: u64) -> Self {
        Self::new(format!("{count}{unit}"), count.saturating_mul(unit_seconds))
    }

    fn new(text: String, seconds: u64) -> Self {
        Self { text, duration: Duration::from_secs(seconds).min(Self::MAX) }
    }

    /// The length of time, at most [`GoDuration::MAX`].
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

fn total_seconds(text: &str) -> Option<u64> {
    let mut total = None;
    for term in text.split_inclusive(['h', 'm', 's']) {
        let (digits, unit_seconds) = [('h', 3600), ('m', 60), ('s', 1)]
            .into_iter()
            .find_map(|(unit, seconds)| Some((term.strip_suffix(unit)?, seconds)))?;
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        // Only overflow is left to fail on.
        let count = digits.parse().unwrap_or(u64::MAX);
        total = Some(count.saturating_mul(unit_seconds).saturating_add(total.unwrap_or(0)));
    }
    total
}

impl TryFrom<String> for GoDuration {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match total_seconds(&text) {
            Some(seconds) => Ok(Self::new(text, seconds)),
            None => Err(InvalidDuration(text)),
        }
    }
}

impl FromStr for GoDuration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl From<GoDuration> for String {
    fn from(duration: GoDuration) -> Self {
        duration.text
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^([0-9]+(s|m|h))+$"})
    }
}

/// A [`GoDuration`], or the word `Never`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DurationOrNever {
    /// It happens once this time has passed.
    After(GoDuration),
    /// It does not happen.
    Never,
}

impl DurationOrNever {
    /// The length of time, or `None` for `Never`.
    pub fn duration(&self) -> Option<Duration> {
        match self {
            Self::After(duration) => Some(duration.duration()),
            Self::Never => None,
        }
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        match self {
            Self::After(duration) => duration.as_str(),
            Self::Never => "Never",
        }
    }
}

impl TryFrom<String> for DurationOrNever {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text == Self::Never.as_str() {
            Ok(Self::Never)
        } else {
            text.try_into().map(Self::After)
        }
    }
}

impl FromStr for DurationOrNever {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl From<DurationOrNever> for String {
    fn from(duration: DurationOrNever) -> Self {
        duration.as_str().to_owned()
    }
}

impl fmt::Display for DurationOrNever {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl JsonSchema for DurationOrNever {
    fn schema_name() -> Cow<'static, str> {
        "DurationOrNever".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^(([0-9]+(s|m|h))+|Never)$"})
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
    fn terms_add_up_in_any_order_and_keep_their_spelling() {
        for (text, seconds) in
            [("0s", 0), ("1h30m0s", 5400), ("30s1h", 3630), ("1m1m", 120), ("007m", 420)]
        {
            let parsed: GoDuration = text.parse().unwrap();
            assert_eq!((parsed.duration().as_secs(), parsed.as_str()), (seconds, text));
        }
    }

    #[test]
    fn huge_durations_are_capped_at_a_length_that_fits_a_timestamp() {
        for text in ["2562048h", "18446744073709551615s1s", "99999999999999999999999999h"] {
            assert_eq!(text.parse::<GoDuration>().unwrap().duration(), GoDuration::MAX);
        }
        assert_eq!(GoDuration::from_hours(u64::MAX).duration(), GoDuration::MAX);
        assert!(jiff::Timestamp::now().checked_add(GoDuration::MAX).is_ok());
    }

    #[test]
    fn text_outside_the_pattern_is_refused() {
        for text in ["", "5", "h", "1h5", "1d", "1.5h", "10ms", "-1s", "+1s", " 1s", "1é", "Never"]
        {
            assert_eq!(text.parse::<GoDuration>(), Err(InvalidDuration(text.to_owned())));
        }
    }

    #[test]
    fn never_has_no_length() {
        assert_eq!("Never".parse::<DurationOrNever>().unwrap().duration(), None);
        assert_eq!(
            "2m".parse::<DurationOrNever>().unwrap().duration(),
            Some(Duration::from_mins(2))
        );
        assert!("never".parse::<DurationOrNever>().is_err());
    }

    static DURATION: LazyLock<Regex> = LazyLock::new(pattern::<GoDuration>);
    static OR_NEVER: LazyLock<Regex> = LazyLock::new(pattern::<DurationOrNever>);

    fn pattern<T: JsonSchema>() -> Regex {
        let schema = T::json_schema(&mut SchemaGenerator::default());
        Regex::new(schema.as_value()["pattern"].as_str().unwrap()).unwrap()
    }

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_duration_is_the_sum_of_its_terms_up_to_the_cap(
            terms in prop::collection::vec((any::<u128>(), 58..128_u32, 0..3_usize), 1..4),
        ) {
            let (mut text, mut seconds) = (Vec::new(), 0_u128);
            for (bits, shift, unit) in terms {
                text.push(format!("{}{}", bits >> shift, ["h", "m", "s"][unit]));
                seconds += (bits >> shift) * [3600_u128, 60, 1][unit];
            }
            let parsed: GoDuration = text.concat().parse().unwrap();
            prop_assert_eq!(u128::from(parsed.duration().as_secs()), seconds.min(9_223_372_036));
            prop_assert_eq!(parsed.to_string(), text.concat());
        }

        #[test]
        fn exactly_what_the_schemas_admit_is_read(
            text in "([0-9]{1,2}[hms]){0,2}([-+. é٣0hmsd]|Never)?([0-9]{1,25}[hms])?",
        ) {
            prop_assert_eq!(text.parse::<GoDuration>().is_ok(), DURATION.is_match(&text));
            let printed = text.parse::<DurationOrNever>().ok().map(|it| it.to_string());
            prop_assert_eq!(printed, OR_NEVER.is_match(&text).then_some(text));
        }
    }
}
