//! Selectors and tolerations.

use k8s_openapi::api::core::v1::{Node, NodeSelector, NodeSelectorRequirement, Pod, Taint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::objects::{Labels, labels, list, name, spec, taints};

/// Whether a label's `value`, or its absence, meets one expression.
pub(super) fn meets(value: Option<&str>, operator: &str, values: &[String]) -> bool {
    let is_listed = value.is_some_and(|value| values.iter().any(|it| it == value));
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match operator {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        "Gte" => numbers().is_some_and(|(value, bound)| value >= bound),
        "Lte" => numbers().is_some_and(|(value, bound)| value <= bound),
        _ => false,
    }
}

pub(super) fn value<'a>(labels: &'a Labels, key: &str) -> Option<&'a str> {
    labels.get(key).map(String::as_str)
}

fn has_all(labels: &Labels, wanted: Option<&Labels>) -> bool {
    wanted.into_iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
}

pub(super) fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    has_all(labels, selector.match_labels.as_ref())
        && (list(selector.match_expressions.as_ref()).iter())
            .all(|it| meets(value(labels, &it.key), &it.operator, list(it.values.as_ref())))
}

pub(super) fn selects_node(selector: &NodeSelector, node: &Node) -> bool {
    let holds =
        |value, it: &NodeSelectorRequirement| meets(value, &it.operator, list(it.values.as_ref()));
    selector.node_selector_terms.iter().any(|term| {
        let on_labels = list(term.match_expressions.as_ref());
        let on_fields = list(term.match_fields.as_ref());
        on_labels.len() + on_fields.len() > 0
            && on_labels.iter().all(|it| holds(value(labels(node), &it.key), it))
            && on_fields.iter().all(|it| holds((it.key == "metadata.name").then(|| name(node)), it))
    })
}

/// Whether `node` meets the `nodeSelector` and the required node affinity of `pod`.
pub(super) fn wants(pod: &Pod, node: &Node) -> bool {
    let affinity = spec(pod).affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
    let required =
        affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
    has_all(labels(node), spec(pod).node_selector.as_ref())
        && required.is_none_or(|selector| selects_node(selector, node))
}

pub(super) fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    list(spec(pod).tolerations.as_ref()).iter().any(|it| {
        let (key, effect) = (text(&it.key), text(&it.effect));
        (key.is_empty() || key == taint.key)
            && (effect.is_empty() || effect == taint.effect)
            && (text(&it.operator) == "Exists" || text(&it.value) == text(&taint.value))
    })
}

/// The first taint of `node` that keeps `pod` off it.
pub(super) fn blocking_taint<'a>(pod: &Pod, node: &'a Node) -> Option<&'a Taint> {
    taints(node).iter().find(|taint| taint.effect != "PreferNoSchedule" && !tolerates(pod, taint))
}
