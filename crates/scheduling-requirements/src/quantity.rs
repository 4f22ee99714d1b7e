//! Exact amounts in Kubernetes' notation.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
/// Kubernetes caps a quantity at the largest 64-bit integer.
const MAX_NANOS: i128 = i64::MAX as i128 * NANOS_PER_UNIT;
/// Far above any real spelling; keeps the error message short too.
const MAX_TEXT_LENGTH: usize = 128;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount of a resource, such as `250m` or `1.5Gi`.
///
/// As in Kubernetes, it is exact to a billionth, finer input is rounded away from zero, and the
/// magnitude stops at `i64::MAX`. Arithmetic saturates there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    nanos: i128,
}

/// Text that is not a [`Quantity`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a quantity: write a number with an optional suffix, such as 250m, 2 or 512Mi"
)]
pub struct InvalidQuantity(String);

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self { nanos: 0 };

    /// Whole cores, bytes or pieces.
    pub const fn from_units(units: i64) -> Self {
        Self { nanos: units as i128 * NANOS_PER_UNIT }
    }

    /// Thousandths, such as millicores.
    pub const fn from_millis(millis: i64) -> Self {
        Self { nanos: millis as i128 * NANOS_PER_MILLI }
    }

    /// Multiples of 2²⁰.
    pub const fn from_mebibytes(mebibytes: i64) -> Self {
        Self::from_units(mebibytes.saturating_mul(1 << 20))
    }

    /// Whole units, rounded away from zero as kube-scheduler does.
    pub fn units(self) -> i64 {
        self.count(NANOS_PER_UNIT)
    }

    /// Thousandths, rounded away from zero as kube-scheduler does.
    pub fn millis(self) -> i64 {
        self.count(NANOS_PER_MILLI)
    }

    /// In cores, bytes or pieces, as near as a float comes.
    #[expect(clippy::cast_precision_loss, reason = "it is for display")]
    pub fn as_f64(self) -> f64 {
        self.nanos as f64 / NANOS_PER_UNIT as f64
    }

    /// The text with the largest binary suffix that is exact, as suits bytes: `1536Mi`.
    pub fn to_binary_string(self) -> String {
        let exact = BINARY_SUFFIXES.iter().zip(1..7).rev().find_map(|(suffix, power)| {
            let step = NANOS_PER_UNIT << (10 * power);
            (self.nanos != 0 && self.nanos % step == 0)
                .then(|| format!("{}{suffix}", self.nanos / step))
        });
        exact.unwrap_or_else(|| self.to_string())
    }

    fn count(self, step: i128) -> i64 {
        let magnitude = (self.nanos.abs() + step - 1) / step;
        i64::try_from(magnitude).unwrap_or(i64::MAX) * if self.nanos < 0 { -1 } else { 1 }
    }

    fn capped(nanos: i128) -> Self {
        Self { nanos: nanos.clamp(-MAX_NANOS, MAX_NANOS) }
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let number_length =
            unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(number_length);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let mut digits: Vec<u32> =
            whole.chars().chain(fraction.chars()).map(|c| c.to_digit(10)).collect::<Option<_>>()?;
        if digits.is_empty() {
            return None;
        }

        let mut exponent = 9 - i64::try_from(fraction.len()).ok()?;
        match BINARY_SUFFIXES.iter().position(|binary| *binary == suffix) {
            Some(index) => (0..=index).for_each(|_| multiply_by_1024(&mut digits)),
            None => exponent += i64::from(decimal_exponent(suffix)?),
        }
        let nanos = scale_rounding_up(&digits, exponent);
        Some(Self::capped(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

fn decimal_exponent(suffix: &str) -> Option<i32> {
    let suffixes = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    match suffixes.iter().zip((-9..).step_by(3)).find(|(known, _)| **known == suffix) {
        Some((_, exponent)) => Some(exponent),
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok(),
    }
}

// Done on digits because `0.000000000000000000000000000001Ei` is exact but overflows any integer.
fn multiply_by_1024(digits: &mut Vec<u32>) {
    digits.splice(0..0, [0; 4]);
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        let product = *digit * 1024 + carry;
        (*digit, carry) = (product % 10, product / 10);
    }
}

fn scale_rounding_up(digits: &[u32], exponent: i64) -> i128 {
    let dropped = usize::try_from(-exponent).unwrap_or(0).min(digits.len());
    let (kept, remainder) = digits.split_at(digits.len() - dropped);
    let value = kept
        .iter()
        .fold(0_i128, |value, digit| value.saturating_mul(10).saturating_add((*digit).into()));
    let factor = 10_i128.saturating_pow(u32::try_from(exponent).unwrap_or(0));
    value.saturating_mul(factor).saturating_add(remainder.iter().any(|digit| *digit != 0).into())
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Some(text.trim())
            .filter(|text| text.len() <= MAX_TEXT_LENGTH)
            .and_then(Self::parse)
            .ok_or_else(|| InvalidQuantity(text.chars().take(MAX_TEXT_LENGTH).collect()))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (step, suffix) = [(NANOS_PER_UNIT, ""), (NANOS_PER_MILLI, "m"), (1_000, "u")]
            .into_iter()
            .find(|(step, _)| self.nanos % step == 0)
            .unwrap_or((1, "n"));
        write!(f, "{}{suffix}", self.nanos / step)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::capped(self.nanos + other.nanos)
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::capped(self.nanos - other.nanos)
    }
}

impl Mul<u32> for Quantity {
    type Output = Self;

    fn mul(self, times: u32) -> Self {
        Self::capped(self.nanos.saturating_mul(times.into()))
    }
}
