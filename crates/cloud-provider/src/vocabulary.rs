//! How one cloud spells its labels.

use std::collections::BTreeMap;
use std::sync::Arc;

use karpenter_types::NodeClaim;
use karpenter_types::names::annotation::CAPACITY_OVERLAY_APPLIED;
use scheduling_requirements::{Requirements, Resources, SmolStr, WellKnownKeys, keys};

use crate::Offering;
use crate::convert::{self, InvalidField};

/// On a claim whose offering was chosen by an overlay's price: the instance type to try first.
pub const PREFERRED_TYPE: &str = "karpenter.hetzner.cloud/preferred-type";

/// A number of volumes for each of some CSI drivers.
pub type VolumeCounts = BTreeMap<SmolStr, u32>;

/// The label keys, zone names and drivers of one cloud, as data for code that knows no cloud.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vocabulary {
    /// The keys whose values follow from the offering.
    pub well_known: WellKnownKeys,
    /// Sets of zone names that stand for the same place.
    pub zone_spellings: Vec<Vec<SmolStr>>,
    /// How many volumes of the cloud's own CSI drivers a machine takes, until its Node says.
    pub volume_limits: VolumeCounts,
}

impl Vocabulary {
    /// A pool's or claim's requirements, made indifferent to the spelling of keys and zones.
    ///
    /// Not for a pod's: kube-scheduler takes those literally.
    pub fn resolve(&self, requirements: &Requirements) -> Requirements {
        let spellings = |zone: &str| {
            let names = self.zone_spellings.iter().find(|names| names.iter().any(|n| n == zone));
            names.cloned().unwrap_or_default()
        };
        (requirements.iter())
            .map(|(key, requirement)| match keys::canonical(key) {
                keys::ZONE => (keys::ZONE, requirement.with_synonyms(spellings)),
                key => (key, requirement.clone()),
            })
            .collect()
    }

    /// Whether the choice of offering decides the label `key`.
    pub fn describes_machine(&self, key: &str) -> bool {
        key != keys::NODE_POOL && self.well_known.contains(key)
    }

    /// The part of resolved requirements that an offering must meet.
    pub fn on_machine(&self, requirements: &Requirements) -> Requirements {
        let on_machine = requirements.iter().filter(|(key, _)| self.describes_machine(key));
        on_machine.map(|(key, requirement)| (key, requirement.clone())).collect()
    }

    /// The offerings that `claim` allows and that hold its requests, in the order in which to try
    /// them: the preferred type, then from the cheapest, the surest first among equals, and those
    /// that are sold out last.
    pub fn choices(
        &self,
        claim: &NodeClaim,
        offerings: &[Arc<Offering>],
    ) -> Result<Vec<Arc<Offering>>, InvalidField> {
        let listed = convert::requirements("spec.requirements", &claim.spec.requirements, self)?;
        let labels = scheduling_requirements::labels(claim.metadata.labels.iter().flatten());
        let labelled = self.resolve(&Requirements::from_labels(&labels));
        let wanted = self.on_machine(&listed.intersection(&labelled));
        let requests = convert::claim_requests(claim)?;

        let annotation = |key| claim.metadata.annotations.as_ref()?.get(key).map(String::as_str);
        // The provider does not know the resources that an overlay has promised.
        let is_overlaid = annotation(CAPACITY_OVERLAY_APPLIED).is_some();
        let holds = |room: &Resources| {
            requests.iter().all(|(name, amount)| {
                amount <= room.get(name) || (is_overlaid && !room.names(name))
            })
        };

        let mut choices = offerings.to_vec();
        choices.retain(|each| wanted.matches(&each.labels) && holds(&each.allocatable));
        choices.retain(|each| each.suits([&claim.spec.taints, &claim.spec.startup_taints]));
        choices.sort_by_key(|each| {
            let is_preferred = annotation(PREFERRED_TYPE) == Some(&each.instance_type);
            (!each.may_be_in_stock(), !is_preferred, each.price, each.stock)
        });
        Ok(choices)
    }
}
