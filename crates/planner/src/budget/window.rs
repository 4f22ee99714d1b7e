//! A recurring stretch of time: a cron schedule in UTC, and a length.

use std::cmp::Ordering;
use std::time::Duration;

use croner::parser::{CronParser, Seconds, Year};
use croner::{
    CivilDate, CivilDateTime, CivilTime, Cron, CronDateTime, CronError, Resolution, Weekday,
};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

#[derive(Clone, Debug)]
pub(super) struct Window {
    schedule: Box<Cron>,
    length: Duration,
}

impl Window {
    pub(super) fn new(schedule: &str, length: Duration) -> Option<Self> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let fields: Vec<_> = schedule.split_whitespace().map(with_stars_of_go).collect();
        // Sloppy ranges are Go's `0/10`.
        let schedule = parser.sloppy_ranges(true).build().parse(&fields.join(" ")).ok()?;
        Some(Self { schedule: Box::new(schedule), length })
    }

    pub(super) fn is_open(&self, now: Timestamp) -> bool {
        let last = self.schedule.find_previous_occurrence(&Utc(now), true);
        last.is_ok_and(|Utc(opened)| now.duration_since(opened).unsigned_abs() < self.length)
    }
}

/// A star in one of the two fields for days leaves the choice to the other. Go sees one in `*/1`
/// and anywhere in a list, and croner only in a leading `*`. Go also takes `?` in every field.
fn with_stars_of_go(field: &str) -> String {
    let field = field.replace('?', "*");
    let has_star = field.split(',').any(|part| matches!(part, "*" | "*/1"));
    if has_star && field != "*" { format!("*,{field}") } else { field }
}

/// croner supports only a newer jiff than k8s-openapi does.
#[derive(Clone)]
struct Utc(Timestamp);

impl CronDateTime for Utc {
    fn to_civil(&self) -> CivilDateTime {
        let at = Offset::UTC.to_datetime(self.0);
        let [month, day, hour, minute, second] =
            [at.month(), at.day(), at.hour(), at.minute(), at.second()]
                .map(|n| n.unsigned_abs().into());
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(at.year().into(), month, day),
            CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        let days = Offset::UTC.to_datetime(self.0).weekday().to_sunday_zero_offset();
        Weekday::from_days_from_sunday(days.unsigned_abs().into())
    }

    fn resolve_civil(&self, civil: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let resolve = || {
            let part = |number: u32| i8::try_from(number).ok();
            let year = civil.year().try_into().ok()?;
            let date =
                jiff::civil::Date::new(year, part(civil.month())?, part(civil.day())?).ok()?;
            let at = date.at(part(civil.hour())?, part(civil.minute())?, part(civil.second())?, 0);
            Offset::UTC.to_timestamp(at).ok()
        };
        resolve().map(|instant| Resolution::Single(Self(instant))).ok_or(CronError::InvalidDate)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_open_from_each_hit_until_its_length_has_passed() {
        // 2027-01-04 is a Monday.
        for (schedule, hours, now, expected) in [
            ("0 9 * * mon-fri", 8, "2027-01-04T08:59:59.5Z", false),
            ("0 9 * * mon-fri", 8, "2027-01-04T09:00:00Z", true),
            ("0 9 * * 1-5", 8, "2027-01-04T16:59:59.5Z", true),
            ("0 9 * * 1-5", 8, "2027-01-04T17:00:00Z", false),
            ("0 9 * * 1-5", 8, "2027-01-03T10:00:00Z", false),
            ("@daily", 1, "2027-01-04T00:30:00Z", true),
            ("0 0/12 * * *", 1, "2027-01-04T12:30:00Z", true),
            ("0 0 15 * 1", 1, "2027-01-04T00:30:00Z", true),
            ("0 0 */1 * 2", 1, "2027-01-04T00:30:00Z", false),
            ("0 0 15 * 2,*", 1, "2027-01-04T00:30:00Z", false),
            ("0 ? * ? *", 1, "2027-01-04T00:30:00Z", true),
            ("0 0 30 2 *", 1, "2027-01-04T00:30:00Z", false),
        ] {
            let window = Window::new(schedule, Duration::from_hours(hours)).unwrap();
            assert_eq!(window.is_open(now.parse().unwrap()), expected, "{schedule} at {now}");
        }
    }
}
