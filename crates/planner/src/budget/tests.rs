//! Amounts and schedules against a naive reading of Karpenter's rules.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::Offset;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Budget, Ceiling, Window};

const MONTHS: [&str; 13] =
    ["", "jan", "Feb", "MAR", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "Mon", "TUE", "wed", "thu", "fri", "sat"];
const SCANNED_MINUTES: i64 = 3 * 24 * 60;

/// A field of a schedule, and what Go's robfig/cron makes of it.
#[derive(Clone, Debug)]
struct Field {
    text: String,
    values: Vec<i8>,
    has_star: bool,
}

fn field(min: i8, max: i8, names: &'static [&'static str]) -> impl Strategy<Value = Field> {
    let part = (0..8_u8, min..=max, min..=max, 1..5_usize).prop_map(move |(form, a, b, step)| {
        let (low, high) = (a.min(b), a.max(b));
        let name = |number: i8| match names.get(usize::from(number.unsigned_abs())) {
            Some(&name) => name.to_owned(),
            None => format!("{number:02}"),
        };
        let (text, range, step) = match form {
            0 => ("*".to_owned(), min..=max, 1),
            1 => ("?".to_owned(), min..=max, 1),
            2 => (format!("*/{step}"), min..=max, step),
            3 => (low.to_string(), low..=low, 1),
            4 => (format!("{low}/{step}"), low..=max, step),
            5 => (format!("{low}-{high}"), low..=high, 1),
            6 => (format!("{low}-{high}/{step}"), low..=high, step),
            _ => (format!("{}-{}", name(low), name(high)), low..=high, 1),
        };
        Field { text, values: range.step_by(step).collect(), has_star: form < 3 && step == 1 }
    });
    prop::collection::vec(part, 1..3).prop_map(|parts| Field {
        text: joined(&parts, ","),
        has_star: parts.iter().any(|part| part.has_star),
        values: parts.into_iter().flat_map(|part| part.values).collect(),
    })
}

fn schedule() -> impl Strategy<Value = [Field; 5]> {
    let (minute, hour, day) = (field(0, 59, &[]), field(0, 23, &[]), field(1, 31, &[]));
    [minute, hour, day, field(1, 12, &MONTHS), field(0, 6, &WEEKDAYS)]
}

fn joined(fields: &[Field], separator: &str) -> String {
    fields.iter().map(|field| field.text.as_str()).collect::<Vec<_>>().join(separator)
}

fn is_hit([minute, hour, day, month, weekday]: &[Field; 5], second: i64) -> bool {
    let has = |field: &Field, value: i64| field.values.iter().any(|it| i64::from(*it) == value);
    if !has(minute, second / 60 % 60) || !has(hour, second / 3600 % 24) {
        return false;
    }
    let at = Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap());
    let by_date = day.values.contains(&at.day());
    let by_week = weekday.values.contains(&at.weekday().to_sunday_zero_offset());
    let is_day =
        if day.has_star || weekday.has_star { by_date && by_week } else { by_date || by_week };
    is_day && month.values.contains(&at.month())
}

fn allowed(nodes: String, total: usize) -> usize {
    let listed = karpenter_types::Budget { nodes, ..karpenter_types::Budget::default() };
    Ceiling(vec![Budget::new(&listed).share]).of(total)
}

proptest! {
    #![proptest_config(Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_window_opened_at_the_last_minute_that_its_schedule_names(
        fields in schedule(),
        now in 1_800_000_000..1_930_000_000_i64,
    ) {
        let (text, at) = (joined(&fields, " "), Timestamp::from_second(now).unwrap());
        let is_open = |seconds: i64| {
            Window::new(&text, Duration::from_secs(seconds.unsigned_abs())).unwrap().is_open(at)
        };
        let mut minutes = (0..=SCANNED_MINUTES).map(|back| (now / 60 - back) * 60);
        if let Some(opened) = minutes.find(|second| is_hit(&fields, *second)) {
            prop_assert!(is_open(now - opened + 1));
            prop_assert!(!is_open(now - opened));
        } else {
            prop_assert!(!is_open(SCANNED_MINUTES * 60));
        }
    }

    #[test]
    fn a_damaged_schedule_is_refused(
        fields in schedule(),
        place in any::<prop::sample::Index>(),
        stray in "é|٣|9{20}|--|//| 1 ",
    ) {
        let mut text = joined(&fields, " ");
        text.insert_str(place.index(text.len() + 1), &stray);
        prop_assert!(Window::new(&text, Duration::from_hours(1)).is_none());
    }

    #[test]
    fn an_amount_is_a_count_or_the_fewest_nodes_that_make_up_the_share(
        number in 0..=100_usize,
        total in 0..500_usize,
    ) {
        prop_assert_eq!(allowed(number.to_string(), total), number);
        let fewest = (0..=total).find(|nodes| nodes * 100 >= total * number);
        prop_assert_eq!(Some(allowed(format!("{number}%"), total)), fewest);
    }

    #[test]
    fn an_amount_that_cannot_be_read_allows_nothing(
        text in "([0-9]{0,2}[-. é٣%][0-9]{1,2}|[1-9][0-9]{20,30})?%?",
    ) {
        prop_assert_eq!(allowed(text, 100), 0);
    }
}
