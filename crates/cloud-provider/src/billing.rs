//! What a cloud charges for, and when.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::HourlyPrice;

/// How a cloud turns a machine's lifetime into money.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tariff {
    /// The unit of time that is paid in full once it has begun. The first begins with the machine.
    pub period: Duration,
    /// The most periods that one machine pays in a calendar month, in UTC.
    pub monthly_cap: Option<u32>,
}

/// What one machine is charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bill {
    /// When its first period began.
    pub since: Timestamp,
    /// What it costs.
    pub price: Price,
}

/// What a machine that exists costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Price {
    /// This.
    Known(HourlyPrice),
    /// This is the list price, but the machine may have kept an older and lower one.
    AtMost(HourlyPrice),
}

impl Price {
    /// The amount, certain or not.
    pub fn amount(self) -> HourlyPrice {
        let (Self::Known(amount) | Self::AtMost(amount)) = self;
        amount
    }
}

impl Tariff {
    /// The first moment after `now` at which a machine that began at `since` is charged again.
    pub fn paid_until(self, since: Timestamp, now: Timestamp) -> Timestamp {
        let next = self.first_from(since, now.as_second() + 1);
        let (month_start, month_end) = month_of(self.start_of(since, next));
        let is_free = next >= self.first_from(since, month_start) + self.cap();
        self.start_of(since, if is_free { self.first_from(since, month_end) } else { next })
    }

    /// How many periods such a machine pays among those that begin from `from` until before `until`.
    pub fn charged(self, since: Timestamp, from: Timestamp, until: Timestamp) -> u32 {
        let index = |second| self.first_from(since, second);
        let (mut at, mut periods) = (from, 0);
        while at < until {
            let (month_start, month_end) = month_of(at);
            let end = index(month_end.min(until.as_second())).min(index(month_start) + self.cap());
            periods += (end - index(at.as_second())).max(0);
            at = Timestamp::from_second(month_end).unwrap_or(Timestamp::MAX);
        }
        periods.try_into().unwrap_or(u32::MAX)
    }

    /// When the month of `now` ends.
    pub fn month_end(now: Timestamp) -> Timestamp {
        Timestamp::from_second(month_of(now).1).unwrap_or(Timestamp::MAX)
    }

    fn cap(self) -> i64 {
        self.monthly_cap.unwrap_or(u32::MAX).into()
    }

    fn seconds(self) -> i64 {
        u32::try_from(self.period.as_secs()).unwrap_or(u32::MAX).max(1).into()
    }

    /// The number of the first period that begins at `second` or later.
    fn first_from(self, since: Timestamp, second: i64) -> i64 {
        (second.saturating_sub(since.as_second()).max(0) - 1).div_euclid(self.seconds()) + 1
    }

    fn start_of(self, since: Timestamp, period: i64) -> Timestamp {
        let second = since.as_second().saturating_add(period.saturating_mul(self.seconds()));
        Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
    }
}

/// The first second of the month of `time`, and that of the next.
fn month_of(time: Timestamp) -> (i64, i64) {
    let first = TimeZone::UTC.to_datetime(time).date().first_of_month();
    let second =
        |day: jiff::civil::Date| Some(TimeZone::UTC.to_timestamp(day.into()).ok()?.as_second());
    let next = first.checked_add(1.month()).ok().and_then(second);
    (second(first).unwrap_or(time.as_second()), next.unwrap_or(i64::MAX / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOURLY: Tariff = Tariff { period: Duration::from_hours(1), monthly_cap: Some(624) };

    fn at(time: &str) -> Timestamp {
        format!("2027-{time}:00Z").parse().unwrap()
    }

    #[test]
    fn a_machine_is_paid_to_the_end_of_its_hour_and_past_the_cap_to_the_next_month() {
        for (now, until, still_charged) in [
            ("01-01T00:30", "01-01T01:30", 624),
            ("01-01T01:29", "01-01T01:30", 623),
            ("01-26T23:00", "01-26T23:30", 1),
            ("01-26T23:31", "02-01T00:30", 0),
            ("02-01T00:30", "02-01T01:30", 624),
        ] {
            let (since, now) = (at("01-01T00:30"), at(now));
            assert_eq!(HOURLY.paid_until(since, now), at(until), "at {now}");
            assert_eq!(HOURLY.charged(since, now, Tariff::month_end(now)), still_charged, "{now}");
        }
        assert_eq!(HOURLY.charged(at("01-31T22:30"), at("01-31T00:00"), at("02-01T01:00")), 3);
    }
}
