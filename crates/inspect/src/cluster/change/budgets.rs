//! What PodDisruptionBudgets allow after a change.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::{Selector, SelectorExt};
use planner::PodGroup;
use serde_json::json;

use super::is_live;
use crate::InputError;
use crate::objects::{Kind, Object};

/// The labels of the live pods in each of `namespaces`, with how many have them.
type Census<'a> = HashMap<&'a str, BTreeMap<BTreeMap<String, String>, i64>>;

fn census<'a>(
    objects: &[Object],
    pending: &[PodGroup],
    namespaces: &HashSet<&'a str>,
) -> Result<Census<'a>, InputError> {
    let mut census = Census::new();
    let mut count = |namespace: &str, labels, more: i64| {
        if let Some(namespace) = namespaces.get(namespace) {
            *census.entry(namespace).or_default().entry(labels).or_default() += more;
        }
    };
    for object in objects
        .iter()
        .filter(|it| it.id.kind == Kind::Pod && namespaces.contains(&*it.id.namespace))
    {
        let pod: Pod = object.stored()?;
        let more = is_live(&pod).into();
        count(&object.id.namespace, pod.metadata.labels.unwrap_or_default(), more);
    }
    for group in pending {
        let labels =
            group.pod.labels.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        count(&group.pod.namespace, labels.collect(), group.count.into());
    }
    Ok(census)
}

/// Gives a budget whose spec or pods have changed the status that it gets once they are all ready.
pub(super) fn update_budgets(
    objects: &mut [Object],
    before: &[Object],
    pending: &[PodGroup],
    namespaces: &HashSet<&str>,
) -> Result<(), InputError> {
    let is_budget = |it: &Object| {
        it.id.kind == Kind::PodDisruptionBudget && namespaces.contains(&*it.id.namespace)
    };
    if !objects.iter().any(is_budget) {
        return Ok(());
    }
    let censuses = [census(before, &[], namespaces)?, census(objects, pending, namespaces)?];
    let originals: HashMap<_, _> =
        before.iter().filter(|it| is_budget(it)).map(|it| (&it.id, it)).collect();
    for object in objects.iter_mut().filter(|it| is_budget(it)) {
        let spec = object.stored::<PodDisruptionBudget>()?.spec.unwrap_or_default();
        let selector = spec.selector.clone().and_then(|it| Selector::try_from(it).ok());
        let [earlier, pods] = censuses.each_ref().map(|census| {
            let all = census.get(&*object.id.namespace).into_iter().flatten();
            all.filter(|(labels, _)| selector.as_ref().is_some_and(|it| it.matches(labels)))
                .map(|(_, count)| count)
                .sum::<i64>()
        });
        let is_same =
            |it: &&&Object| earlier == pods && it.value()["spec"] == object.value()["spec"];
        *object = originals.get(&object.id).filter(is_same).map_or_else(
            || {
                object
                    .edited(|it| it["status"] = json!({"disruptionsAllowed": allowed(&spec, pods)}))
            },
            |original| (*original).clone(),
        );
    }
    Ok(())
}

fn allowed(spec: &PodDisruptionBudgetSpec, pods: i64) -> i64 {
    let amount = |given: &IntOrString| match given {
        IntOrString::Int(count) => i64::from(*count),
        IntOrString::String(share) => {
            (i64::from(share.trim_end_matches('%').parse::<u8>().unwrap_or(0)) * pods + 99) / 100
        }
    };
    let spare = || pods - spec.min_available.as_ref().map_or(0, amount);
    spec.max_unavailable.as_ref().map_or_else(spare, amount).clamp(0, pods)
}
