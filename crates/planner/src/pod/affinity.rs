//! Which nodes a pod may run on.

use std::cmp::Reverse;

use cloud_provider::convert::InvalidField;
use k8s_openapi::api::core::v1::{NodeAffinity, NodeSelectorTerm, PodSpec};
use scheduling_requirements::{Operator, Requirement, Requirements, Toleration, labels};

/// The one field that `matchFields` can name. A [`Node`](crate::Node) carries it as a label, under
/// a key that no real label can have.
pub const NODE_NAME_FIELD: &str = ".metadata.name";

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn required(spec: &PodSpec) -> Result<Vec<Requirements>, InvalidField> {
    let selector = Requirements::from_labels(&labels(spec.node_selector.iter().flatten()));
    let required = node_affinity(spec)
        .and_then(|affinity| affinity.required_during_scheduling_ignored_during_execution.as_ref());
    let Some(required) = required else { return Ok(vec![selector]) };
    (required.node_selector_terms.iter().enumerate())
        .map(|(index, term)| {
            let field = format!("affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[{index}]");
            Ok(node_term(&field, term)?.intersection(&selector))
        })
        .collect()
}

pub(super) fn preferred(spec: &PodSpec) -> Result<Vec<Requirements>, InvalidField> {
    let listed = node_affinity(spec).and_then(|affinity| {
        affinity.preferred_during_scheduling_ignored_during_execution.as_ref()
    });
    let mut terms: Vec<_> = listed.into_iter().flatten().enumerate().collect();
    terms.sort_by_key(|(_, term)| Reverse(term.weight));
    (terms.into_iter())
        .map(|(index, term)| {
            let field = format!("affinity.nodeAffinity.{PREFERRED}[{index}].preference");
            node_term(&field, &term.preference)
        })
        .collect()
}

pub(super) fn tolerations(spec: &PodSpec) -> Result<Vec<Toleration>, InvalidField> {
    let mut tolerations = Vec::new();
    for (index, listed) in spec.tolerations.iter().flatten().enumerate() {
        let value = match given(listed.operator.as_ref()) {
            Some("Exists") => None,
            None | Some("Equal") => Some(listed.value.as_deref().unwrap_or_default().into()),
            // Numeric comparisons are behind a feature gate. Leaving one out can only rule out
            // more nodes than kube-scheduler does.
            Some("Gt" | "Lt") => continue,
            Some(other) => {
                let problem = format!("{other:?} is not an operator: use Equal or Exists");
                return Err(InvalidField::new(
                    format_args!("tolerations[{index}].operator"),
                    problem,
                ));
            }
        };
        let effect =
            (given(listed.effect.as_ref()).map(str::parse).transpose()).map_err(|error| {
                InvalidField::new(format_args!("tolerations[{index}].effect"), error)
            })?;
        tolerations.push(Toleration {
            key: given(listed.key.as_ref()).map(Into::into),
            value,
            effect,
        });
    }
    Ok(tolerations)
}

fn node_affinity(spec: &PodSpec) -> Option<&NodeAffinity> {
    spec.affinity.as_ref()?.node_affinity.as_ref()
}

pub(crate) fn node_term(
    field: &str,
    term: &NodeSelectorTerm,
) -> Result<Requirements, InvalidField> {
    let on_labels = term.match_expressions.iter().flatten().map(|each| (each.key.as_str(), each));
    let on_fields = term.match_fields.iter().flatten().map(|each| (NODE_NAME_FIELD, each));
    let requirements: Requirements = (on_labels.chain(on_fields))
        .map(|(key, each)| Ok((key, expression(field, &each.operator, each.values.as_deref())?)))
        .collect::<Result<_, InvalidField>>()?;
    // For kube-scheduler an empty term matches no node.
    Ok(if requirements == Requirements::default() { nothing() } else { requirements })
}

/// Requirements that no labels meet.
pub(crate) fn nothing() -> Requirements {
    Requirements::from_iter([(NODE_NAME_FIELD, Requirement::one_of([""; 0]))])
}

pub(super) fn expression(
    field: &str,
    operator: &str,
    values: Option<&[String]>,
) -> Result<Requirement, InvalidField> {
    match operator.parse() {
        Ok(Operator::Gte | Operator::Lte) => {
            Err(InvalidField::new(field, format_args!("a pod cannot use {operator}: use Gt or Lt")))
        }
        parsed => (parsed
            .and_then(|operator| Requirement::new(operator, values.unwrap_or_default())))
        .map_err(|error| InvalidField::new(field, error)),
    }
}

fn given(text: Option<&String>) -> Option<&str> {
    text.map(String::as_str).filter(|text| !text.is_empty())
}
