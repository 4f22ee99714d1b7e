//! What a pod's persistent volumes ask of its node.

use std::sync::Arc;

use cloud_provider::VolumeCounts;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, PodSpec};
use k8s_openapi::api::storage::v1::StorageClass;
use scheduling_requirements::{Labels, Requirement, Requirements, SmolStr};

use crate::Unplannable;
use crate::pod::{node_term, nothing};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// Looks up the storage objects of a cluster.
pub trait Storage {
    /// A PersistentVolumeClaim.
    fn claim(&self, namespace: &str, name: &str) -> Option<Arc<PersistentVolumeClaim>>;
    /// A PersistentVolume.
    fn volume(&self, name: &str) -> Option<Arc<PersistentVolume>>;
    /// A StorageClass.
    fn class(&self, name: &str) -> Option<Arc<StorageClass>>;
}

/// What all the volumes of one pod ask of its node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Volumes {
    /// For each volume that is bound to some places, the terms of which the node must match one.
    pub places: Vec<Vec<Requirements>>,
    /// How many there are for each CSI driver.
    pub counts: VolumeCounts,
    /// Why one of them cannot be had.
    pub problem: Option<Unplannable>,
}

/// Why a PersistentVolumeClaim keeps its pod off every node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum VolumeProblem {
    /// There is no such claim.
    #[error("does not exist")]
    Missing,
    /// It is being deleted.
    #[error("is being deleted")]
    Deleting,
    /// Its volume is gone or going.
    #[error("has lost its volume")]
    Lost,
    /// It must be bound before its pod can be scheduled.
    #[error("is not bound yet, and does not wait for a pod to be")]
    Unbound,
    /// Its class does not exist.
    #[error("needs the StorageClass {0}, which does not exist")]
    NoClass(String),
    /// Its class has only volumes that were made by hand.
    #[error("needs a volume of the StorageClass {0}, which a new node does not bring")]
    NoProvisioner(String),
}

/// The PersistentVolumeClaims that the pod `name` mounts, each once.
pub fn claim_names(name: &str, spec: &PodSpec) -> Vec<SmolStr> {
    let claims = spec.volumes.iter().flatten().filter_map(|volume| {
        let named =
            volume.persistent_volume_claim.as_ref().map(|source| source.claim_name.as_str().into());
        named
            .or_else(|| volume.ephemeral.as_ref().map(|_| format!("{name}-{}", volume.name).into()))
    });
    claims.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl Volumes {
    /// What the PersistentVolumeClaims `names` of `namespace` ask for together.
    pub fn resolve<'a>(
        storage: &impl Storage,
        namespace: &str,
        names: impl IntoIterator<Item = &'a SmolStr>,
    ) -> Self {
        let mut volumes = Self::default();
        for name in names {
            if let Err(problem) = volumes.add(storage, storage.claim(namespace, name).as_deref()) {
                volumes.problem.get_or_insert(Unplannable::Volume(name.clone(), problem));
            }
        }
        volumes
    }

    /// The terms of the first volume that a node with `labels` cannot reach.
    pub(crate) fn out_of_reach(&self, labels: &Labels) -> Option<&[Requirements]> {
        let mut places = self.places.iter().map(Vec::as_slice);
        places.find(|terms| !terms.iter().any(|term| term.matches(labels)))
    }

    fn add(
        &mut self,
        storage: &impl Storage,
        claim: Option<&PersistentVolumeClaim>,
    ) -> Result<(), VolumeProblem> {
        let claim = claim.ok_or(VolumeProblem::Missing)?;
        let spec = claim.spec.as_ref().ok_or(VolumeProblem::Unbound)?;
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let (driver, terms) = if let Some(name) = given(&spec.volume_name) {
            let volume =
                storage.volume(&name).filter(|volume| volume.metadata.deletion_timestamp.is_none());
            let volume = volume.ok_or(VolumeProblem::Lost)?;
            if !claim
                .metadata
                .annotations
                .as_ref()
                .is_some_and(|all| all.contains_key(BIND_COMPLETED))
            {
                return Err(VolumeProblem::Unbound);
            }
            bound(&volume)
        } else {
            let name = given(&spec.storage_class_name).ok_or(VolumeProblem::Unbound)?;
            unbound(&*storage.class(&name).ok_or(VolumeProblem::NoClass(name))?)?
        };
        if let Some(driver) = driver {
            *self.counts.entry(driver).or_default() += 1;
        }
        if !terms.is_empty() && !self.places.contains(&terms) {
            self.places.push(terms);
        }
        // Last, as a pod that runs keeps such a volume attached.
        claim.metadata.deletion_timestamp.as_ref().map_or(Ok(()), |_| Err(VolumeProblem::Deleting))
    }
}

/// A volume's CSI driver, and the terms that say where it can be used.
type Source = (Option<SmolStr>, Vec<Requirements>);

fn bound(volume: &PersistentVolume) -> Source {
    let Some(spec) = &volume.spec else { return Source::default() };
    let required = spec.node_affinity.iter().flat_map(|affinity| &affinity.required);
    let terms = required.flat_map(|required| &required.node_selector_terms);
    let terms = terms.map(|term| node_term("", term).unwrap_or_else(|_| nothing()));
    (spec.csi.as_ref().map(|csi| csi.driver.as_str().into()), terms.collect())
}

fn unbound(class: &StorageClass) -> Result<Source, VolumeProblem> {
    if class.volume_binding_mode.as_deref() != Some("WaitForFirstConsumer") {
        return Err(VolumeProblem::Unbound);
    }
    if class.provisioner == NO_PROVISIONER {
        return Err(VolumeProblem::NoProvisioner(class.metadata.name.clone().unwrap_or_default()));
    }
    let terms = class.allowed_topologies.iter().flatten().map(|term| {
        let expressions = term.match_label_expressions.iter().flatten();
        expressions.map(|each| (each.key.as_str(), Requirement::one_of(&each.values))).collect()
    });
    Ok((Some(class.provisioner.as_str().into()), terms.collect()))
}
