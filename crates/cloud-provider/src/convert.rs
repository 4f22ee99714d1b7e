//! Between the fields of Kubernetes resources and the values that scheduling works with.

use std::fmt::Display;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use karpenter_types::{NodeClaim, NodeRequirement, Operator as Listed, ResourceList, TaintEffect};
use scheduling_requirements::{
    Effect, Operator, Requirement, Requirements, Resources, Taint, resources,
};

use crate::Vocabulary;

/// A field whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidField {
    /// Its path in the object.
    pub field: String,
    /// What is wrong, and the fix.
    pub problem: String,
}

impl InvalidField {
    /// The error that `field` has this `problem`.
    pub fn new(field: impl Display, problem: impl Display) -> Self {
        Self { field: field.to_string(), problem: problem.to_string() }
    }
}

/// The resolved requirements of a pool or claim, listed at `field`.
pub fn requirements(
    field: &str,
    listed: &[NodeRequirement],
    vocabulary: &Vocabulary,
) -> Result<Requirements, InvalidField> {
    let mut all = Requirements::default();
    for (index, entry) in listed.iter().enumerate() {
        let requirement = Requirement::new(operator(entry.operator), &entry.values)
            .map_err(|error| InvalidField::new(format_args!("{field}[{index}]"), error))?
            .with_min_values(entry.min_values);
        // Each entry on its own: `In [nbg1]` and `In [nbg1-dc3]` only meet once both are resolved.
        let entry = Requirements::from_iter([(entry.key.as_str(), requirement)]);
        all = all.intersection(&vocabulary.resolve(&entry));
    }
    Ok(all)
}

/// `requirements` as a claim lists them.
pub fn listed_requirements(requirements: &Requirements) -> Vec<NodeRequirement> {
    let entries = requirements.iter().flat_map(|(key, requirement)| {
        requirement.expressions().into_iter().map(move |(operator, values)| NodeRequirement {
            key: key.to_owned(),
            operator: listed_operator(operator),
            values: values.into_iter().map(Into::into).collect(),
            min_values: requirement.min_values(),
        })
    });
    entries.collect()
}

/// The amounts of the resource list at `field`.
pub fn resources<'a>(
    field: impl Display,
    list: impl IntoIterator<Item = (&'a String, &'a Quantity)>,
) -> Result<Resources, InvalidField> {
    Resources::parse(list.into_iter().map(|(name, amount)| (name.as_str(), amount.0.as_str())))
        .map_err(|error| InvalidField::new(field, error))
}

/// `amounts` as a Kubernetes resource list.
pub fn resource_list(amounts: &Resources) -> ResourceList {
    let entry =
        |(name, amount): (&str, _)| (name.to_owned(), Quantity(resources::format(name, amount)));
    amounts.iter().map(entry).collect()
}

/// What the machine of `claim` must have room for.
pub fn claim_requests(claim: &NodeClaim) -> Result<Resources, InvalidField> {
    resources("spec.resources.requests", &claim.spec.resources.requests)
}

/// A taint of a pool or claim.
pub fn taint(taint: &karpenter_types::Taint) -> Taint {
    let effect = match taint.effect {
        TaintEffect::NoSchedule => Effect::NoSchedule,
        TaintEffect::PreferNoSchedule => Effect::PreferNoSchedule,
        TaintEffect::NoExecute => Effect::NoExecute,
    };
    let value = taint.value.as_deref().unwrap_or_default().into();
    Taint { key: taint.key.as_str().into(), value, effect }
}

/// The taints of a Node. A cordon counts as its taint at once, as it does for kube-scheduler.
pub fn node_taints(node: &k8s_openapi::api::core::v1::Node) -> Vec<Taint> {
    let Some(spec) = &node.spec else { return Vec::new() };
    let listed = spec.taints.iter().flatten().map(|taint| Taint {
        key: taint.key.as_str().into(),
        value: taint.value.as_deref().unwrap_or_default().into(),
        effect: taint.effect.parse().unwrap_or(Effect::NoSchedule),
    });
    let cordon = Taint::new("node.kubernetes.io/unschedulable", Effect::NoSchedule);
    listed.chain((spec.unschedulable == Some(true)).then_some(cordon)).collect()
}

fn operator(listed: Listed) -> Operator {
    match listed {
        Listed::In => Operator::In,
        Listed::NotIn => Operator::NotIn,
        Listed::Exists => Operator::Exists,
        Listed::DoesNotExist => Operator::DoesNotExist,
        Listed::Gt => Operator::Gt,
        Listed::Gte => Operator::Gte,
        Listed::Lt => Operator::Lt,
        Listed::Lte => Operator::Lte,
    }
}

fn listed_operator(operator: Operator) -> Listed {
    match operator {
        Operator::In => Listed::In,
        Operator::NotIn => Listed::NotIn,
        Operator::Exists => Listed::Exists,
        Operator::DoesNotExist => Listed::DoesNotExist,
        Operator::Gt => Listed::Gt,
        Operator::Gte => Listed::Gte,
        Operator::Lt => Listed::Lt,
        Operator::Lte => Listed::Lte,
    }
}
