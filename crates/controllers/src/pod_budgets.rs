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

/// All of them at one moment.
pub(crate) struct PodBudgets {
    by_namespace: HashMap<SmolStr, Vec<(Selector, Arc<PodDisruptionBudget>)>>,
    /// By namespace and labels, which the replicas of a workload share.
    answers: RefCell<HashMap<(SmolStr, *const Labels), Covering>>,
}

impl PodBudgets {
    pub(crate) fn new(all: Vec<Arc<PodDisruptionBudget>>) -> Self {
        let mut by_namespace = HashMap::<SmolStr, Vec<_>>::default();
        for budget in all {
            let selector = budget.spec.as_ref().and_then(|spec| spec.selector.clone());
            if let Some(selector) = selector.and_then(|it| Selector::try_from(it).ok()) {
                let namespace = budget.namespace().unwrap_or_default().into();
                by_namespace.entry(namespace).or_default().push((selector, budget));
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
            [budget] => {
                let policy = budget.spec.as_ref()?.unhealthy_pod_eviction_policy.as_deref();
                let allowed = budget.status.as_ref().map_or(0, |status| status.disruptions_allowed);
                let is_met = budget
                    .status
                    .as_ref()
                    .is_some_and(|it| it.current_healthy >= it.desired_healthy);
                let may_go = allowed > 0
                    || (surges && is_met)
                    || (policy == Some("AlwaysAllow") && !pod.is_ready);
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
            let labels =
                labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            let matching = budgets.iter().filter(|(selector, _)| selector.matches(&labels));
            matching.map(|(_, budget)| Arc::clone(budget)).collect()
        };
        let key = (namespace.clone(), Arc::as_ptr(labels));
        Some(Rc::clone(self.answers.borrow_mut().entry(key).or_insert_with(find)))
    }
}
