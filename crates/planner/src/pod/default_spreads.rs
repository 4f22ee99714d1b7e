//! The spread constraints that kube-scheduler is configured to give to pods that have none.

use std::sync::Arc;

use cloud_provider::convert::InvalidField;
use k8s_openapi::api::core::v1::{PodSpec, TopologySpreadConstraint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use scheduling_requirements::{Labels, Requirements, keys};

use super::neighbours::{Owner, selector};
use crate::{Pod, PodSelector, PodShape, Spread};

const FIELD: &str = "podTopologySpread.defaultConstraints";

/// The `defaultConstraints` of kube-scheduler's plugin PodTopologySpread.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DefaultSpreads {
    listed: Vec<TopologySpreadConstraint>,
    /// The same, still without their pods.
    spreads: Vec<Spread>,
}

impl DefaultSpreads {
    /// Checks them as kube-scheduler does.
    pub fn new(listed: Vec<TopologySpreadConstraint>) -> Result<Self, InvalidField> {
        let owner = Owner { namespace: "", labels: &Labels::new(), spec: &PodSpec::default() };
        let check = |(index, each): (usize, &TopologySpreadConstraint)| {
            let field = format!("{FIELD}[{index}]");
            if each.label_selector.is_some() || each.match_label_keys.is_some() {
                let problem = "remove labelSelector and matchLabelKeys, as each pod's Services and controller select";
                return Err(InvalidField::new(field, problem));
            }
            let is_alike = |it: &TopologySpreadConstraint| {
                (&it.topology_key, &it.when_unsatisfiable)
                    == (&each.topology_key, &each.when_unsatisfiable)
            };
            if listed[..index].iter().any(is_alike) {
                return Err(InvalidField::new(
                    field,
                    "it repeats a topologyKey and whenUnsatisfiable: keep one",
                ));
            }
            let spread = owner.spread(&field, each)?;
            keys::validate_key(&each.topology_key)
                .map_err(|error| InvalidField::new(format_args!("{field}.topologyKey"), error))?;
            Ok(spread)
        };
        let spreads = listed.iter().enumerate().map(check).collect::<Result<_, _>>()?;
        Ok(Self { listed, spreads })
    }

    /// As they were given.
    pub fn listed(&self) -> &[TopologySpreadConstraint] {
        &self.listed
    }

    /// The shape of `pod` with these, if they apply. `services` are the selectors of those in its
    /// namespace, and `controller` that of its ReplicaSet, StatefulSet or ReplicationController.
    pub fn apply<'a>(
        &self,
        pod: &Pod,
        services: impl Iterator<Item = &'a Labels>,
        controller: Option<&LabelSelector>,
    ) -> Option<Arc<PodShape>> {
        if self.spreads.is_empty() || !pod.shape.spreads.is_empty() {
            return None;
        }
        let own =
            services.filter(|it| it.iter().all(|(key, value)| pod.labels.get(key) == Some(value)));
        let of_controller =
            controller.and_then(|it| selector("", Some(it)).ok()).unwrap_or_default();
        let labels =
            own.fold(of_controller, |all, it| all.intersection(&Requirements::from_labels(it)));
        labels.iter().next()?;
        let selector =
            PodSelector { namespaces: vec![pod.namespace.clone()], namespace_labels: None, labels };
        let mut spreads = self.spreads.clone();
        for spread in &mut spreads {
            spread.term.selector = selector.clone();
        }
        Some(Arc::new(PodShape { spreads, ..PodShape::clone(&pod.shape) }))
    }
}
