//! Runs a property over seeds, and cuts a failing case down to what makes it fail.

use std::ops::Range;

use serde_json::Value;

use super::case::Case;

/// Fields without which an object is invalid. A list among them keeps at least one item.
const ESSENTIAL: &str = "containerPort containers effect image key matchExpressions maxSkew memory \
    name nodeSelectorTerms operator podAffinityTerm preference spec topologyKey values weight \
    whenUnsatisfiable";
const MOST_SHOWN: usize = 3;

/// What kind of failure it is, and the details.
pub(super) type Failure = (&'static str, String);

pub(super) fn assert_holds(
    seeds: Range<u64>,
    make: impl Fn(u64) -> Case,
    property: impl Fn(&Case) -> Result<(), Failure>,
) {
    let failures: Vec<_> =
        seeds.filter_map(|seed| Some((seed, property(&make(seed)).err()?.0))).collect();
    for &(seed, kind) in failures.iter().take(MOST_SHOWN) {
        let fails = |value: &Value| {
            let case = serde_json::from_value(value.clone());
            case.is_ok_and(|case| property(&case).is_err_and(|failure| failure.0 == kind))
        };
        let least = shrink(serde_json::to_value(make(seed)).unwrap(), fails);
        let details = property(&super::object(least.clone())).unwrap_err().1;
        println!("seed {seed}: {kind}: {details}\n{least}\n");
    }
    assert!(failures.is_empty(), "{} seeds fail: {failures:?}", failures.len());
}

fn shrink(mut value: Value, fails: impl Fn(&Value) -> bool) -> Value {
    loop {
        let (start, mut index) = (value.clone(), 0);
        loop {
            let mut smaller = value.clone();
            if !cut(&mut smaller, "", &mut { index }) {
                break;
            }
            if fails(&smaller) { value = smaller } else { index += 1 }
        }
        if value == start {
            return value;
        }
    }
}

/// Passes over `skip` of the possible cuts in the field `field`, and makes the next, if any.
fn cut(value: &mut Value, field: &str, skip: &mut usize) -> bool {
    let is_essential = |field: &str| ESSENTIAL.split(' ').any(|it| it == field);
    let mut choose = |count: usize| {
        let chosen = (*skip < count).then_some(*skip);
        *skip = skip.saturating_sub(count);
        chosen
    };
    match value {
        Value::Array(items) => {
            let count = if items.len() == 1 && is_essential(field) { 0 } else { items.len() };
            choose(count).map(|index| items.remove(index)).is_some()
                || items.iter_mut().any(|item| cut(item, "", skip))
        }
        Value::Object(fields) => {
            let keys: Vec<_> = fields.keys().filter(|key| !is_essential(key)).cloned().collect();
            choose(keys.len()).map(|index| fields.remove(&keys[index])).is_some()
                || fields.iter_mut().any(|(key, inner)| cut(inner, key, skip))
        }
        Value::Number(count) if field == "pending" => {
            let fewer = count.as_u64().and_then(|count| count.checked_sub(1));
            fewer.filter(|_| choose(1).is_some()).map(|fewer| *count = fewer.into()).is_some()
        }
        _ => false,
    }
}
