use proptest::prelude::*;
use proptest::sample::select;
use scheduling_requirements::{InvalidResource, Quantity, Resources};

/// Each suffix with its worth in billionths.
const SUFFIXES: [(&str, u128); 11] = [
    ("n", 1),
    ("u", 1_000),
    ("m", 1_000_000),
    ("e-2", 10_000_000),
    ("", 1_000_000_000),
    ("k", 1_000_000_000_000),
    ("E3", 1_000_000_000_000),
    ("G", 1_000_000_000_000_000_000),
    ("Ki", 1_000_000_000 << 10),
    ("Mi", 1_000_000_000 << 20),
    ("Ti", 1_000_000_000 << 40),
];

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn parsing_agrees_with_integer_arithmetic(
        whole in 0..100_000_u128,
        fraction in 0..10_000_u128,
        (suffix, worth) in select(&SUFFIXES[..]),
    ) {
        let nanos = ((whole * 10_000 + fraction) * worth).div_ceil(10_000);
        let parsed = quantity(&format!("{whole}.{fraction:04}{suffix}"));
        prop_assert_eq!(parsed, quantity(&format!("{nanos}n")));
        prop_assert_eq!(u128::try_from(parsed.units()).unwrap(), nanos.div_ceil(1_000_000_000));
        prop_assert_eq!(quantity(&parsed.to_string()), parsed);
        prop_assert_eq!(quantity(&parsed.to_binary_string()), parsed);
    }

    #[test]
    fn whatever_parses_prints_as_the_same_amount(
        bytes in prop::collection::vec(select(&b"0123456789.+-eEimKG"[..]), 0..12),
    ) {
        if let Ok(parsed) = String::from_utf8(bytes).unwrap().parse::<Quantity>() {
            prop_assert_eq!(quantity(&parsed.to_string()), parsed);
        }
    }
}

#[test]
fn sums_are_exact() {
    assert_eq!(quantity("0.1") + quantity("0.2"), quantity("300m"));
    assert_eq!(quantity("1Gi") - quantity("512Mi") * 2, Quantity::ZERO);
}

#[test]
fn extremes_are_capped_or_rounded_up() {
    assert_eq!(quantity("1e2000000000").units(), i64::MAX);
    assert_eq!((quantity("8Ei") * u32::MAX + quantity("8Ei")).units(), i64::MAX);
    assert_eq!(quantity("1e-2000000000"), quantity("1n"));
    assert_eq!(quantity("0e2000000000"), Quantity::ZERO);
    assert_eq!(quantity("-.1m").millis(), -1);
    assert_eq!(quantity("1E"), quantity("1e18"));
}

#[test]
fn near_misses_are_refused() {
    for text in ["", ".", "Mi", "1K", "1mi", "1GB", "1 Gi", "1.2.3", "1,5", "1e", "--1", "1e1.5"] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
    assert!("1".repeat(129).parse::<Quantity>().is_err());
    assert_eq!(Resources::parse([("cpu", "-1")]), Err(InvalidResource::Negative("cpu".into())));
}

#[test]
fn a_missing_resource_counts_as_zero() {
    let room = Resources::parse([("cpu", "2048"), ("memory", "2Gi")]).unwrap();
    let wanted = Resources::parse([("memory", "3Gi"), ("example.com/gpu", "1")]).unwrap();
    assert_eq!(wanted.exceeding(&room), Some("example.com/gpu"));
    assert_eq!(room.minus(&wanted).to_string(), "cpu=2048, memory=0");
    assert_eq!(room.to_string(), "cpu=2048, memory=2Gi");
}
