//! Selectors, amounts and annotations against naive models.

use std::collections::BTreeMap;

use planner::{MonthlyCost, PodShape, Reservation};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use scheduling_requirements::Labels;
use serde_json::{Value, json};

type Pairs = BTreeMap<&'static str, &'static str>;
/// A key, an operator and its values.
type Expression = (&'static str, &'static str, Vec<&'static str>);

const KEYS: [&str; 3] = ["a", "b", "c"];
const VALUES: [&str; 4] = ["", "1", "02", "x"];
/// Only a selector of nodes may use the last two.
const OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn pairs(most: usize) -> impl Strategy<Value = Pairs> {
    btree_map(select(&KEYS[..]), select(&VALUES[..]), 0..=most)
}

fn expressions(operators: usize) -> impl Strategy<Value = Vec<Expression>> {
    let parts = (select(&KEYS[..]), 0..operators, vec(select(&VALUES[..]), 1..3), 1..3_usize);
    let expression = parts.prop_map(|(key, operator, values, bound)| match OPERATORS[operator] {
        name @ ("In" | "NotIn") => (key, name, values),
        name @ ("Gt" | "Lt") => (key, name, vec![VALUES[bound]]),
        name => (key, name, Vec::new()),
    });
    vec(expression, 0..3)
}

fn holds((key, operator, values): &Expression, labels: &Pairs) -> bool {
    let label = labels.get(key);
    let number = |text: &&str| text.parse::<i64>().ok();
    let numbers = label.and_then(number).zip(values.first().and_then(number));
    match *operator {
        "In" => label.is_some_and(|it| values.contains(it)),
        "NotIn" => label.is_none_or(|it| !values.contains(it)),
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        "Gt" => numbers.is_some_and(|(label, bound)| label > bound),
        _ => numbers.is_some_and(|(label, bound)| label < bound),
    }
}

fn has_all(wanted: &Pairs, labels: &Pairs) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

fn written(expressions: &[Expression]) -> Value {
    let all = expressions
        .iter()
        .map(|(key, operator, values)| json!({"key": key, "operator": operator, "values": values}));
    json!({"matchExpressions": all.collect::<Value>()})
}

fn labels(pairs: &Pairs) -> Labels {
    pairs.iter().map(|(&key, &value)| (key.into(), value.into())).collect()
}

fn shape(own: &Pairs, mut spec: Value) -> PodShape {
    spec["containers"] = json!([{"name": "main"}]);
    PodShape::new("default", &labels(own), &serde_json::from_value(spec).unwrap(), None).unwrap()
}

proptest! {
    #![proptest_config(Config {
        cases: 500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_node_suits_if_it_has_the_selector_and_meets_one_term_that_is_not_empty(
        selector in pairs(1),
        terms in vec(expressions(6), 1..3),
        node in pairs(3),
    ) {
        let listed: Value = terms.iter().map(|term| written(term)).collect();
        let affinity = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}});
        let pod = shape(&Pairs::new(), json!({"nodeSelector": selector, "affinity": affinity}));
        let expected = has_all(&selector, &node)
            && terms.iter().any(|term| !term.is_empty() && term.iter().all(|it| holds(it, &node)));
        prop_assert_eq!(pod.required.iter().any(|it| it.matches(&labels(&node))), expected);
    }

    #[test]
    fn a_pod_is_selected_if_it_meets_every_part_of_the_term(
        (wanted, rules) in (pairs(1), expressions(4)),
        (own, other) in (pairs(2), pairs(3)),
    ) {
        let mut selector = written(&rules);
        selector["matchLabels"] = json!(wanted);
        let term = json!({
            "topologyKey": "zone",
            "labelSelector": selector,
            "matchLabelKeys": ["a"],
            "mismatchLabelKeys": ["b"],
        });
        let pod = shape(&own, json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}));
        let expected = has_all(&wanted, &other)
            && rules.iter().all(|it| holds(it, &other))
            && own.get("a").is_none_or(|it| other.get("a") == Some(it))
            && own.get("b").is_none_or(|it| other.get("b") != Some(it));
        prop_assert_eq!(pod.repels[0].selector.labels.matches(&labels(&other)), expected);
    }

    #[test]
    fn a_reservation_prints_as_it_was_stored_and_a_damaged_one_is_refused(
        (id, count) in any::<(u64, u32)>(),
        place in any::<prop::sample::Index>(),
        stray in "[-=,g é٣]|9{17}",
    ) {
        let mut text = format!("{id:016x}={count}");
        let read: Reservation = text.parse().unwrap();
        prop_assert_eq!((read.count, read.to_string()), (count, text.clone()));
        text.insert_str(place.index(text.len() + 1), &stray);
        prop_assert!(text.parse::<Reservation>().is_err());
    }

    #[test]
    fn a_monthly_cost_is_the_number_that_was_written_or_is_refused(
        text in "[-+]?[0-9]{0,8}([.][-+é]?[0-9]{0,3})?|[0-9]{9,25}",
    ) {
        let decimals = text.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let float = text.parse::<f64>().ok().filter(|it| (0.01..=1e6).contains(it));
        let expected = float.filter(|_| decimals <= 2).map(|it| format!("{it:.2}"));
        prop_assert_eq!(text.parse::<MonthlyCost>().ok().map(|it| it.to_string()), expected);
    }
}

#[test]
fn a_sign_after_the_point_makes_no_monthly_cost() {
    assert!(".+5".parse::<MonthlyCost>().is_err());
}
