//! Exact decimal prices.

use std::{fmt, str::FromStr};

use serde::Deserialize;

/// The API writes up to 16 decimals.
const DECIMALS: usize = 18;
const UNITS_PER_NANO: u128 = 1_000_000_000;
/// With more, [`Price::nanos`] would overflow.
const MAX_WHOLE_DIGITS: usize = 9;

/// An amount in the account's currency, exactly as the API wrote it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Price(u128);

/// A text that is not a price.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a price; write a decimal number such as \"0.0473\"")]
pub struct InvalidPrice(String);

impl Price {
    /// The price of so many billionths of the currency.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos as u128 * UNITS_PER_NANO)
    }

    /// The price in billionths of the currency, rounded to the nearest.
    pub fn nanos(self) -> u64 {
        u64::try_from((self.0 + UNITS_PER_NANO / 2) / UNITS_PER_NANO).unwrap_or(u64::MAX)
    }
}

impl FromStr for Price {
    type Err = InvalidPrice;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let fraction = fraction.trim_end_matches('0');
        let well_formed = (1..=MAX_WHOLE_DIGITS).contains(&whole.len())
            && fraction.len() <= DECIMALS
            && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        well_formed
            .then(|| format!("{whole}{fraction:0<DECIMALS$}").parse().ok())
            .flatten()
            .map(Self)
            .ok_or_else(|| InvalidPrice(text.chars().take(40).collect()))
    }
}

impl TryFrom<String> for Price {
    type Error = InvalidPrice;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = UNITS_PER_NANO * UNITS_PER_NANO;
        let text = format!("{}.{:0DECIMALS$}", self.0 / one, self.0 % one);
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn prices_are_exact() {
        for (text, shown, nanos) in [
            ("0.0473000000", "0.0473", 47_300_000),
            ("20.8131000000000001", "20.8131000000000001", 20_813_100_000),
            ("100", "100", 100_000_000_000),
            ("0.000", "0", 0),
            ("0.0000000005", "0.0000000005", 1),
            ("999999999.999999999", "999999999.999999999", 999_999_999_999_999_999),
        ] {
            let price: Price = text.parse().unwrap();
            assert_eq!((price.to_string().as_str(), price.nanos()), (shown, nanos));
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ".5", "-1", "+1", "1e3", "NaN", "1,5", "1.2.3", "1234567890", "0.+1"] {
            assert!(text.parse::<Price>().is_err(), "{text}");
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
        fn a_price_agrees_with_integer_arithmetic_and_prints_as_itself(
            whole in 0..1_000_000_000_u64,
            fraction in "[0-9]{1,18}",
            zeros in "0{0,9}",
        ) {
            let price: Price = format!("{whole}.{fraction}{zeros}").parse().unwrap();
            let tenths_of_nanos: u64 = format!("{fraction:0<10}")[..10].parse().unwrap();
            prop_assert_eq!(price.nanos(), whole * 1_000_000_000 + (tenths_of_nanos + 5) / 10);
            prop_assert_eq!(price.to_string().parse::<Price>(), Ok(price));
        }

        #[test]
        fn a_stray_character_or_too_many_digits_make_it_no_price(
            text in prop_oneof![
                "[0-9]{0,3}[.]?[0-9]{0,3}([-+,eé٣ ]|[.]0?[.])[0-9]{0,3}",
                "[1-9][0-9]{9,45}",
                "0[.][0-9]{18,45}[1-9]",
            ],
        ) {
            prop_assert!(text.parse::<Price>().is_err());
        }
    }
}
