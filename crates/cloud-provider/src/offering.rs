//! What can be bought, and for how much.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;

use scheduling_requirements::{Labels, Resources, SmolStr, Taint};

use crate::convert;

const NANOS_PER_UNIT: f64 = 1e9;

/// A net price for one hour, exact to a billionth of the account's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HourlyPrice(u64);

impl HourlyPrice {
    /// The price of this many billionths an hour.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// The nearest price to this many whole units an hour.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub fn from_f64(units: f64) -> Self {
        Self((units * NANOS_PER_UNIT).round() as u64)
    }

    /// Billionths an hour.
    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// Millionths an hour, rounded up.
    pub const fn micros(self) -> u64 {
        self.0.div_ceil(1000)
    }

    /// Whole currency units an hour, for display.
    #[expect(clippy::cast_precision_loss, reason = "exact up to nine million an hour")]
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / NANOS_PER_UNIT
    }
}

/// Text that is not a price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a number above 0 with a decimal point and no currency, such as 0.0473")]
pub struct InvalidPrice;

impl FromStr for HourlyPrice {
    type Err = InvalidPrice;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let units = text.trim().parse().ok().filter(|units: &f64| units.is_finite());
        units.map(Self::from_f64).filter(|price| price.0 > 0).ok_or(InvalidPrice)
    }
}

impl Add for HourlyPrice {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for HourlyPrice {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        prices.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for HourlyPrice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.4}", self.as_f64())
    }
}

/// One instance type in one location, as a given node class would launch it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offering {
    /// The cloud's name for the size.
    pub instance_type: SmolStr,
    /// The cloud's name for the place.
    pub location: SmolStr,
    /// The labels that its Node will end up with, whoever writes them, older spellings included.
    pub labels: Labels,
    /// The taints that its Node brings along.
    pub taints: Vec<Taint>,
    /// What the machine has.
    pub capacity: Resources,
    /// What pods may use of that.
    pub allocatable: Resources,
    /// Everything that the machine adds to the bill, or what an overlay says in place of that.
    pub price: HourlyPrice,
    /// The cloud's own price, if an overlay has changed it. A provider leaves this out.
    pub list_price: Option<HourlyPrice>,
    /// Whether an order would be served.
    pub stock: Stock,
}

/// What is known of an [`Offering`]'s stock, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stock {
    /// Nothing speaks against it.
    Available,
    /// It is said to be sold out, or was a while ago. Only an order can tell.
    Doubtful,
    /// It is not worth an order.
    SoldOut,
}

impl Offering {
    /// What the cloud charges for it.
    pub fn billed(&self) -> HourlyPrice {
        self.list_price.unwrap_or(self.price)
    }

    /// Whether a pool or claim with these taints and startup taints expects all that it brings along.
    pub fn suits(&self, expected: [&[karpenter_types::Taint]; 2]) -> bool {
        let expected = || expected.into_iter().flatten().map(convert::taint);
        self.taints.iter().all(|own| expected().any(|taint| taint == *own))
    }

    /// Whether it is worth an order.
    pub fn may_be_in_stock(&self) -> bool {
        self.stock != Stock::SoldOut
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn nine_decimals_are_read_exactly(nanos in 1..1_000_000_000_000_u64) {
            let text = format!(" {}.{:09}\n", nanos / 1_000_000_000, nanos % 1_000_000_000);
            prop_assert_eq!(text.parse::<HourlyPrice>(), Ok(HourlyPrice::from_nanos(nanos)));
        }

        #[test]
        fn a_printed_price_is_read_back_to_four_decimals(nanos in 100_000..1_000_000_000_000_u64) {
            let read: HourlyPrice = HourlyPrice::from_nanos(nanos).to_string().parse().unwrap();
            prop_assert!(read.nanos().abs_diff(nanos) <= 50_000);
        }

        #[test]
        fn what_is_no_finite_number_above_zero_is_refused(
            text in prop_oneof![
                "-[0-9]{1,30}",
                "0?[.]0{10}[0-9]{0,9}",
                "[0-9]{0,3}[,€٣][0-9]{0,3}",
                "[-+]?(inf|NaN|1e999)?",
            ],
        ) {
            prop_assert_eq!(text.parse::<HourlyPrice>(), Err(InvalidPrice));
        }
    }
}
