//! Text that is nearly right, against the grammars that Kubernetes gives.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::Config;
use regex::Regex;
use scheduling_requirements::{Quantity, keys};

const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?";
const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| whole(&format!(r"({DNS_LABEL}(\.{DNS_LABEL})*/)?{NAME}")));
static VALUE: LazyLock<Regex> = LazyLock::new(|| whole(&format!("({NAME})?")));
static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    whole(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?")
});

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^{pattern}$")).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 500, ..super::seeded() })]

    #[test]
    fn a_quantity_is_what_the_grammar_allows(
        text in "[-+]?[0-9]{0,3}[-+.,é٣ ]?[0-9]{0,3}([KMEk]i?|[numé]|[eE][-+]?[0-9]{0,9})?",
    ) {
        prop_assert_eq!(text.parse::<Quantity>().is_ok(), QUANTITY.is_match(text.trim()));
    }

    #[test]
    fn a_quantity_of_any_size_is_near_the_float_or_at_the_cap(
        text in r"[-+]?[0-9]{1,45}(\.[0-9]{0,45})?(e-?[0-9]{1,2})?",
    ) {
        let cap = 2_f64.powi(63);
        let expected = text.parse::<f64>().unwrap().clamp(-cap, cap);
        let error = (text.parse::<Quantity>().unwrap().as_f64() - expected).abs();
        prop_assert!(error <= 1.001e-9 + expected.abs() * 1e-12);
    }

    #[test]
    fn a_label_is_what_the_grammar_allows(
        text in "((a{251})?[a1][-._A]?[a1]{0,2}/)?(a{60})?[a1Z]{0,2}[-_./é ]?[a1Z]{0,2}",
    ) {
        let (prefix, name) = text.split_once('/').unwrap_or(("", &text));
        let is_key = KEY.is_match(&text) && prefix.len() <= 253 && name.len() <= 63;
        prop_assert_eq!(keys::validate_key(&text).is_ok(), is_key);
        let is_value = VALUE.is_match(&text) && text.len() <= 63;
        prop_assert_eq!(keys::validate_value(&text).is_ok(), is_value);
    }
}
