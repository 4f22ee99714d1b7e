//! What the PodDisruptionBudgets say of a pod.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use planner::Blocker;
use scheduling_requirements::{Labels, SmolStr};

use crate::index::{Key, PodEntry};

type Covering = Rc<[Arc<PodDisruptionBudget>]>;
/// Each under one label that it asks for, so that a pod is compared with few of them.
type ByLabel = HashMap<Option<(SmolStr, SmolStr)>, Vec<(Selector, Arc<PodDisruptionBudget>)>>;

/// All of them at one moment.
pub(crate) struct PodBudgets {
    by_namespace: HashMap<SmolStr, ByLabel>,
    /// By namespace and labels, which the replicas of a workload share.
    answers: RefCell<HashMap<(SmolStr, *const Labels), Covering>>,
}

impl PodBudgets {
    pub(crate) fn new(all: Vec<Arc<PodDisruptionBudget>>) -> Self {
        let mut by_namespace = HashMap::<SmolStr, ByLabel>::default();
        for budget in all {
            let selector = budget.spec.as_ref().and_then(|spec| spec.selector.clone());
            let label = selector.as_ref().and_then(|it| it.match_labels.as_ref()?.last_key_value());
            let label = label.map(|(key, value)| (key.into(), value.into()));
            if let Some(selector) = selector.and_then(|it| Selector::try_from(it).ok()) {
                let namespace = budget.namespace().unwrap_or_default().into();
                let budgets = by_namespace.entry(namespace).or_default();
                budgets.entry(label).or_default().push((selector, budget));
            }
        }
        Self { by_namespace, answers: RefCell::default() }
    }

    /// Whether no eviction of such a pod can ever succeed, so that a node for it would stay empty.
    pub(crate) fn forbid_for_good(&self, namespace: &SmolStr, labels: &Arc<Labels>) -> bool {
        let Some(covering) = self.covering(namespace, labels) else { return false };
        let is = |amount: &Option<IntOrString>, share: &str| {
            *amount == Some(IntOrString::String(share.to_owned()))
        };
        covering.len() > 1
            || covering.iter().flat_map(|budget| &budget.spec).any(|spec| {
                spec.max_unavailable == Some(IntOrString::Int(0))
                    || is(&spec.max_unavailable, "0%")
                    || is(&spec.min_available, "100%")
            })
    }

    /// What would refuse an eviction of the pod now or, if it `surges`, beside a ready successor.
    pub(crate) fn blocker(&self, key: &Key, pod: &PodEntry, surges: bool) -> Option<Blocker> {
        match &*self.covering(&key.namespace, &pod.labels)? {
            [] => None,
            _ if pod.details.phase == "Pending" => None,
            [budget] => {
                let policy = budget.spec.as_ref()?.unhealthy_pod_eviction_policy.as_deref();
                let allowed = budget.status.as_ref().map_or(0, |status| status.disruptions_allowed);
                let is_met = budget
                    .status
                    .as_ref()
                    .is_some_and(|it| it.current_healthy >= it.desired_healthy);
                let wants_any = budget.status.as_ref().is_some_and(|it| it.desired_healthy > 0);
                let may_go = allowed > 0
                    || (surges && is_met)
                    || (!pod.is_ready && (policy == Some("AlwaysAllow") || (is_met && wants_any)));
                (!may_go).then(|| Blocker::Budget {
                    pod: key.full_name(),
                    budget: budget.name_any().into(),
                })
            }
            _ => Some(Blocker::SeveralBudgets(key.full_name())),
        }
    }

    fn covering(&self, namespace: &SmolStr, labels: &Arc<Labels>) -> Option<Covering> {
        let budgets = self.by_namespace.get(namespace)?;
        let find = || {
            let own = labels.iter().map(|(key, value)| Some((key.clone(), value.clone())));
            let near = own.chain([None]).filter_map(|label| budgets.get(&label)).flatten();
            let labels =
                labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            let matching = near.filter(|(selector, _)| selector.matches(&labels));
            matching.map(|(_, budget)| Arc::clone(budget)).collect()
        };
        let key = (namespace.clone(), Arc::as_ptr(labels));
        Some(Rc::clone(self.answers.borrow_mut().entry(key).or_insert_with(find)))
    }
}

#[cfg(test)]
mod tests {
    use kube::runtime::watcher::Event;
    use serde_json::{Value, json};

    use super::*;
    use crate::index::Index;

    fn blocker(selectors: &[Value], status: &Value) -> Option<Blocker> {
        let budget = |selector| {
            let tight = json!({"disruptionsAllowed": 0, "currentHealthy": 2, "desiredHealthy": 2});
            let metadata = json!({"namespace": "shop", "name": "web"});
            let budget =
                json!({"metadata": metadata, "spec": {"selector": selector}, "status": tight});
            Arc::new(serde_json::from_value(budget).unwrap())
        };
        let labels = json!({"app": "web", "tier": "front"});
        let metadata = json!({"namespace": "shop", "name": "a", "uid": "1", "labels": labels});
        let pod = json!({"metadata": metadata, "spec": {"nodeName": "n"}, "status": status});
        let mut index = Index::new();
        index.apply_pod_event(Event::Apply(serde_json::from_value(pod).unwrap()));
        let (key, pod) = index.pods().next().unwrap();
        PodBudgets::new(selectors.iter().map(budget).collect()).blocker(key, pod, false)
    }

    #[test]
    fn a_budget_with_nothing_to_spare_holds_only_ready_pods_that_it_selects() {
        let ready =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let by_labels = json!({"matchLabels": {"app": "web", "tier": "front"}});
        let by_key = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
        let both = [by_labels, by_key];
        for selector in both.chunks(1) {
            assert!(matches!(blocker(selector, &ready), Some(Blocker::Budget { .. })));
            assert_eq!(blocker(selector, &json!({"phase": "Running"})), None);
        }
        assert_eq!(
            blocker(&[json!({"matchLabels": {"app": "db", "tier": "front"}})], &ready),
            None
        );
        assert!(matches!(blocker(&both, &ready), Some(Blocker::SeveralBudgets(_))));
        assert_eq!(blocker(&both, &json!({"phase": "Pending"})), None);
    }
}
