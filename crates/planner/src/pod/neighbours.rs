//! A pod's rules about other pods: affinity, anti-affinity and topology spread.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cloud_provider::convert::InvalidField;
use k8s_openapi::api::core::v1::{
    PodAffinityTerm, PodSpec, TopologySpreadConstraint, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use scheduling_requirements::{Labels, Operator, Requirement, Requirements, SmolStr, labels};

use super::affinity::{PREFERRED, REQUIRED, expression, nothing};

/// Every namespace has its name under this label.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Picks pods by namespace and labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodSelector {
    /// Namespaces by name.
    pub namespaces: Vec<SmolStr>,
    /// More namespaces, by their labels.
    pub namespace_labels: Option<Requirements>,
    /// The pods in those.
    pub labels: Requirements,
}

/// Some pods, and what it means to be near them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTerm {
    /// The pods.
    pub selector: PodSelector,
    /// Nodes with the same value of this label are one domain.
    pub topology_key: SmolStr,
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    /// What is counted, and in which domains.
    pub term: PodTerm,
    /// How far a domain may be ahead of the emptiest.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest counts as holding none.
    pub min_domains: u32,
    /// `DoNotSchedule` rather than `ScheduleAnyway`.
    pub is_hard: bool,
    /// Whether only the nodes that match the pod's node affinity count.
    pub honours_affinity: bool,
    /// Whether only the nodes whose taints the pod tolerates count.
    pub honours_taints: bool,
}

impl PodSelector {
    pub(crate) fn selects(
        &self,
        namespace: &SmolStr,
        labels: &Labels,
        namespaces: &BTreeMap<SmolStr, Labels>,
    ) -> bool {
        let by_labels = |wanted: &Requirements| {
            let mut labels = namespaces.get(namespace).cloned().unwrap_or_default();
            labels.insert(NAMESPACE_NAME.into(), namespace.clone());
            wanted.matches(&labels)
        };
        self.labels.matches(labels)
            && (self.namespaces.contains(namespace)
                || self.namespace_labels.as_ref().is_some_and(by_labels))
    }
}

/// The pod whose rules are read.
pub(super) struct Owner<'a> {
    pub namespace: &'a str,
    pub labels: &'a Labels,
    pub spec: &'a PodSpec,
}

/// The required terms, and the preferred ones from the heaviest.
type Terms = (Vec<PodTerm>, Vec<PodTerm>);

impl Owner<'_> {
    pub(super) fn affinity(&self) -> Result<Terms, InvalidField> {
        let Some(rules) = self.spec.affinity.as_ref().and_then(|all| all.pod_affinity.as_ref())
        else {
            return Ok(Terms::default());
        };
        let required = rules.required_during_scheduling_ignored_during_execution.as_deref();
        self.terms(
            "podAffinity",
            required,
            rules.preferred_during_scheduling_ignored_during_execution.as_deref(),
        )
    }

    pub(super) fn anti_affinity(&self) -> Result<Terms, InvalidField> {
        let Some(rules) =
            self.spec.affinity.as_ref().and_then(|all| all.pod_anti_affinity.as_ref())
        else {
            return Ok(Terms::default());
        };
        let required = rules.required_during_scheduling_ignored_during_execution.as_deref();
        self.terms(
            "podAntiAffinity",
            required,
            rules.preferred_during_scheduling_ignored_during_execution.as_deref(),
        )
    }

    pub(super) fn spreads(&self) -> Result<Vec<Spread>, InvalidField> {
        let listed = self.spec.topology_spread_constraints.iter().flatten().enumerate();
        listed
            .map(|(index, each)| self.spread(&format!("topologySpreadConstraints[{index}]"), each))
            .collect()
    }

    fn terms(
        &self,
        kind: &str,
        required: Option<&[PodAffinityTerm]>,
        preferred: Option<&[WeightedPodAffinityTerm]>,
    ) -> Result<Terms, InvalidField> {
        let required = (required.into_iter().flatten().enumerate())
            .map(|(index, term)| self.term(&format!("affinity.{kind}.{REQUIRED}[{index}]"), term));
        let mut preferred: Vec<_> = preferred.into_iter().flatten().enumerate().collect();
        preferred.sort_by_key(|(_, term)| Reverse(term.weight));
        let preferred = preferred.into_iter().map(|(index, term)| {
            self.term(
                &format!("affinity.{kind}.{PREFERRED}[{index}].podAffinityTerm"),
                &term.pod_affinity_term,
            )
        });
        Ok((required.collect::<Result<_, _>>()?, preferred.collect::<Result<_, _>>()?))
    }

    fn term(&self, field: &str, term: &PodAffinityTerm) -> Result<PodTerm, InvalidField> {
        let mut labels = selector(field, term.label_selector.as_ref())?;
        self.narrow(&mut labels, Operator::In, term.match_label_keys.as_deref());
        self.narrow(&mut labels, Operator::NotIn, term.mismatch_label_keys.as_deref());
        let mut namespaces: Vec<SmolStr> =
            term.namespaces.iter().flatten().map(Into::into).collect();
        let namespace_labels = term
            .namespace_selector
            .as_ref()
            .map(|listed| selector(field, Some(listed)))
            .transpose()?;
        if namespaces.is_empty() && namespace_labels.is_none() {
            namespaces.push(self.namespace.into());
        }
        let selector = PodSelector { namespaces, namespace_labels, labels };
        Ok(PodTerm { selector, topology_key: topology_key(field, &term.topology_key)? })
    }

    pub(super) fn spread(
        &self,
        field: &str,
        listed: &TopologySpreadConstraint,
    ) -> Result<Spread, InvalidField> {
        let mut labels = selector(field, listed.label_selector.as_ref())?;
        self.narrow(&mut labels, Operator::In, listed.match_label_keys.as_deref());
        // Unlike in an affinity term, kube-scheduler counts no pod for an empty selector here.
        if labels == Requirements::default() {
            labels = nothing();
        }
        let selector =
            PodSelector { namespaces: vec![self.namespace.into()], namespace_labels: None, labels };
        let positive = |name, number: i32| {
            let valid = u32::try_from(number).ok().filter(|number| *number > 0);
            valid.ok_or_else(|| {
                InvalidField::new(format_args!("{field}.{name}"), "it must be 1 or more")
            })
        };
        let is_first = |name, value: Option<&str>, [first, second]: [&str; 2], default| match value
        {
            None => Ok(default),
            Some(value) if value == first || value == second => Ok(value == first),
            Some(_) => Err(InvalidField::new(
                format_args!("{field}.{name}"),
                format_args!("use {first} or {second}"),
            )),
        };
        let (modes, policies) = (["DoNotSchedule", "ScheduleAnyway"], ["Honor", "Ignore"]);
        Ok(Spread {
            term: PodTerm { selector, topology_key: topology_key(field, &listed.topology_key)? },
            max_skew: positive("maxSkew", listed.max_skew)?,
            min_domains: positive("minDomains", listed.min_domains.unwrap_or(1))?,
            is_hard: is_first("whenUnsatisfiable", Some(&listed.when_unsatisfiable), modes, true)?,
            honours_affinity: is_first(
                "nodeAffinityPolicy",
                listed.node_affinity_policy.as_deref(),
                policies,
                true,
            )?,
            honours_taints: is_first(
                "nodeTaintsPolicy",
                listed.node_taints_policy.as_deref(),
                policies,
                false,
            )?,
        })
    }

    /// Adds the pod's own value for each of `keys` that it has. Admission may have done so already.
    fn narrow(&self, selector: &mut Requirements, operator: Operator, keys: Option<&[String]>) {
        for key in keys.unwrap_or_default() {
            if let Some(Ok(own)) =
                self.labels.get(key.as_str()).map(|value| Requirement::new(operator, [value]))
            {
                selector.add(key, own);
            }
        }
    }
}

pub(super) fn selector(
    field: &str,
    listed: Option<&LabelSelector>,
) -> Result<Requirements, InvalidField> {
    let Some(listed) = listed else { return Ok(nothing()) };
    let mut selector = Requirements::from_labels(&labels(listed.match_labels.iter().flatten()));
    for each in listed.match_expressions.iter().flatten() {
        selector.add(&each.key, expression(field, &each.operator, each.values.as_deref())?);
    }
    Ok(selector)
}

fn topology_key(field: &str, key: &str) -> Result<SmolStr, InvalidField> {
    let missing = || InvalidField::new(format_args!("{field}.topologyKey"), "it is missing");
    (!key.is_empty()).then(|| key.into()).ok_or_else(missing)
}
