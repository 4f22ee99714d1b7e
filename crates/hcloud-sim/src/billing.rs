//! What the project's servers have cost.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::Serialize;

/// The net cost of every server so far, deleted ones included.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Invoice {
    /// The account's currency.
    pub currency: String,
    /// The sum of the lines.
    pub total: f64,
    /// One for each server, in order of id.
    pub lines: Vec<InvoiceLine>,
}

/// The cost of one server with its IPv4 address.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InvoiceLine {
    /// The server's id.
    pub id: u64,
    /// The server's name.
    pub name: String,
    /// The name of its type.
    pub server_type: String,
    /// Started hours.
    pub hours: u32,
    /// Their price, after the monthly caps.
    pub cost: f64,
}

/// A net price for each started hour, and its cap for a calendar month.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// For each started hour.
    pub hourly: f64,
    /// The most in one month.
    pub monthly: f64,
}

pub(crate) const IPV4_RATE: Rate = Rate { hourly: 0.0008, monthly: 0.5 };

/// The started hours and their cost. An hour belongs to the month, in UTC, in which it starts.
pub fn charge(rates: &[Rate], from: Timestamp, until: Timestamp) -> (u32, f64) {
    let starts = std::iter::successors(Some(from), |start| {
        start.checked_add(SignedDuration::from_hours(1)).ok().filter(|&next| next < until)
    });
    let mut hours_by_month = BTreeMap::<_, u32>::new();
    for start in starts {
        *hours_by_month
            .entry(TimeZone::UTC.to_datetime(start).date().first_of_month())
            .or_default() += 1;
    }
    let costs = hours_by_month.values().flat_map(|&hours| {
        rates.iter().map(move |rate| (f64::from(hours) * rate.hourly).min(rate.monthly))
    });
    (hours_by_month.values().sum(), sum(costs))
}

/// Adds amounts, and rounds off the binary noise so that the result prints as a price.
pub(crate) fn sum(amounts: impl IntoIterator<Item = f64>) -> f64 {
    (amounts.into_iter().fold(0.0, |total, amount| total + amount) * 1e9).round() / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn started_hours_are_billed_up_to_each_months_cap() {
        let rate = Rate { hourly: 0.01, monthly: 6.24 };
        for (until, expected) in [
            ("01-01T00:30:00", (1, 0.01)),
            ("01-01T01:30:00", (1, 0.01)),
            ("01-01T01:30:01", (2, 0.02)),
            ("01-31T23:00:00", (743, 6.24)),
            ("02-01T02:00:00", (746, 6.26)),
        ] {
            let from = "2027-01-01T00:30:00Z".parse().unwrap();
            assert_eq!(charge(&[rate], from, format!("2027-{until}Z").parse().unwrap()), expected);
        }
    }
}
