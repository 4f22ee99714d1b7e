use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use scheduling_requirements::{
    Labels, Mismatch, Operator, Requirement, Requirements, WellKnownKeys, keys,
};

/// The values that expressions name.
const NAMED: [&str; 7] = ["", "a", "b", "0", "1", "2", "3"];

#[derive(Clone, Debug)]
struct Expression(Operator, Vec<&'static str>);

impl Expression {
    /// Kubernetes' definition of each operator, read literally.
    fn holds(&self, label: Option<&str>) -> bool {
        let listed = label.is_some_and(|label| self.1.contains(&label));
        let compare = |test: fn(&i64, &i64) -> bool| {
            let number = label.and_then(|label| label.parse().ok());
            number.is_some_and(|number| test(&number, &self.1[0].parse().unwrap()))
        };
        match self.0 {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
            Operator::Gt => compare(i64::gt),
            Operator::Gte => compare(i64::ge),
            Operator::Lt => compare(i64::lt),
            Operator::Lte => compare(i64::le),
        }
    }

    fn requirement(&self) -> Requirement {
        Requirement::new(self.0, &self.1).unwrap()
    }
}

/// Every state of a label that the expressions can tell apart.
fn states() -> impl Iterator<Item = Option<&'static str>> {
    NAMED.into_iter().chain(["other", "4", "99"]).map(Some).chain([None])
}

fn expression() -> impl Strategy<Value = Expression> {
    (select(&Operator::ALL[..]), subsequence(&NAMED[..], 0..4), select(&NAMED[3..])).prop_map(
        |(operator, values, number)| match operator {
            Operator::In | Operator::NotIn => Expression(operator, values),
            Operator::Exists | Operator::DoesNotExist => Expression(operator, Vec::new()),
            _ => Expression(operator, vec![number]),
        },
    )
}

fn expressions() -> impl Strategy<Value = Vec<Expression>> {
    prop::collection::vec(expression(), 1..5)
}

fn keyed() -> impl Strategy<Value = Vec<(&'static str, Expression)>> {
    prop::collection::vec((select(&["team", keys::ZONE][..]), expression()), 0..4)
}

fn intersect(parts: impl IntoIterator<Item = Requirement>) -> Requirement {
    parts.into_iter().reduce(|all, next| all.intersection(&next)).unwrap()
}

fn collect(keyed: &[(&'static str, Expression)]) -> Requirements {
    keyed.iter().map(|(key, each)| (*key, each.requirement())).collect()
}

fn labels(pairs: &[(&str, Option<&str>)]) -> Labels {
    pairs.iter().filter_map(|(key, value)| Some(((*key).into(), (*value)?.into()))).collect()
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn an_intersection_allows_what_every_part_allows(parts in expressions()) {
        let all = intersect(parts.iter().map(Expression::requirement));
        let holds = |state| parts.iter().all(|part| part.holds(state));
        for state in states() {
            prop_assert_eq!(all.allows(state), holds(state), "{:?}", state);
        }
        prop_assert_eq!(all.is_satisfiable(), states().any(holds));
        match all.some_value() {
            Some(value) => prop_assert!(parts.iter().all(|part| part.holds(Some(&value)))),
            None => prop_assert!(!states().flatten().any(|value| holds(Some(value)))),
        }
    }

    #[test]
    fn a_requirement_survives_being_written_out(parts in expressions()) {
        let all = intersect(parts.iter().map(Expression::requirement));
        let written = all.expressions().into_iter();
        let read = intersect(written.map(|(op, values)| Requirement::new(op, values).unwrap()));
        prop_assert_eq!(read, all);
    }

    #[test]
    fn labels_match_when_every_expression_holds(wanted in keyed()) {
        for (team, zone) in states().flat_map(|team| states().map(move |zone| (team, zone))) {
            let holds = |(key, each): &(&str, Expression)| {
                each.holds(if *key == "team" { team } else { zone })
            };
            let node = labels(&[("team", team), (keys::ZONE, zone)]);
            prop_assert_eq!(collect(&wanted).matches(&node), wanted.iter().all(holds));
        }
    }

    #[test]
    fn a_new_node_admits_what_some_labelling_satisfies(pool in keyed(), pod in keyed()) {
        let on = |side: &[(&str, Expression)], key| side.iter().any(|(each, _)| *each == key);
        let possible = |key| {
            let both = || pool.iter().chain(&pod).filter(move |(each, _)| *each == key);
            let holds = |state| both().all(|(_, each)| each.holds(state));
            match (on(&pod, key), on(&pool, key)) {
                (false, _) => true,
                (true, true) => states().any(holds),
                (true, false) => key == keys::ZONE || holds(None),
            }
        };
        let admitted = collect(&pool).admit(&collect(&pod), &WellKnownKeys::default());
        prop_assert_eq!(admitted.is_ok(), possible("team") && possible(keys::ZONE));
    }
}

#[test]
fn disjoint_values_are_not_mistaken_for_absence() {
    let neither = Requirement::one_of(["a"]).intersection(&Requirement::one_of(["b"]));
    assert!(!neither.is_satisfiable());
}

#[test]
fn a_bound_takes_one_integer_and_cannot_overflow() {
    for values in [&[][..], &["1", "2"], &["1.5"], &["99999999999999999999"]] {
        assert!(Requirement::new(Operator::Gt, values).is_err(), "{values:?}");
    }
    assert!(!Requirement::new(Operator::Gt, [i64::MAX.to_string()]).unwrap().is_satisfiable());
    assert!(!Requirement::new(Operator::Lt, [i64::MIN.to_string()]).unwrap().is_satisfiable());
}

#[test]
fn an_older_key_narrows_the_one_that_replaced_it() {
    let both = Requirements::from_iter([
        (keys::BETA_ZONE, Requirement::one_of(["a", "b"])),
        (keys::ZONE, Requirement::one_of(["b", "c"])),
    ]);
    assert_eq!(both.with_canonical_keys().to_string(), "topology.kubernetes.io/zone In [b]");
}

#[test]
fn min_values_keeps_the_larger_demand_and_counts_allowed_values_once() {
    let needing = |count| Requirement::one_of(["a", "b", "c"]).with_min_values(Some(count));
    let wanted = Requirements::from_iter([("type", needing(3)), ("type", needing(1))]);
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|value| labels(&[("type", Some(value))]));
    assert_eq!(wanted.check_min_values(&[&a, &b, &c]), Ok(()));
    assert_eq!(wanted.check_min_values(&[&a, &a, &b, &d]).unwrap_err().found, 2);
}

#[test]
fn synonyms_widen_what_is_allowed_and_what_is_excluded() {
    let synonyms = |value: &str| (value == "nbg1").then(|| "nbg1-dc3".into());
    let zone = |operator| Requirement::new(operator, ["nbg1"]).unwrap().with_synonyms(synonyms);
    assert!(zone(Operator::In).allows(Some("nbg1-dc3")));
    assert!(!zone(Operator::NotIn).allows(Some("nbg1-dc3")));
}

#[test]
fn a_misspelt_key_is_refused_with_a_hint() {
    let pod = Requirements::from_labels(&labels(&[("kubernetes.io/arhc", Some("amd64"))]));
    let refusal = Requirements::default().admit(&pod, &WellKnownKeys::default()).unwrap_err();
    let hint = Some(keys::ARCH.into());
    assert_eq!(refusal, Mismatch::Undefined { key: "kubernetes.io/arhc".into(), similar: hint });
}
