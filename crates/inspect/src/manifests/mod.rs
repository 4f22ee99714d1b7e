//! The objects in a set of manifests that matter for planning.

mod object;
mod workload;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use cloud_provider::convert::InvalidField;
use karpenter_types::NodePool;
use nodeclass_types::HCloudNodeClass;
use planner::{PodGroup, PodShape};

pub(crate) use self::object::Place;
use self::object::{Id, Object};
use crate::InputError;

/// Several times the most that Kubernetes supports in one cluster.
const MAX_PODS: u64 = 1_000_000;

#[derive(Default)]
pub(crate) struct Manifests {
    pub pools: Vec<(Place, NodePool)>,
    pub classes: Vec<(Place, HCloudNodeClass)>,
    pub daemon_sets: Vec<Arc<PodShape>>,
    pub workloads: Vec<PodGroup>,
    /// The kinds that were passed over although they bear on the answer.
    pub uncounted: BTreeSet<String>,
}

impl Manifests {
    /// As with `kubectl apply`, a later copy of an object replaces an earlier one.
    pub(crate) fn load(files: &[PathBuf]) -> Result<Self, InputError> {
        let mut objects = Vec::new();
        for file in files {
            object::read_all(file, &mut objects)?;
        }
        let last: HashMap<Id, usize> =
            objects.iter().map(|object| object.id.clone()).zip(0..).collect();

        let mut manifests = Self::default();
        let mut pods = 0;
        for (position, object) in objects.iter().enumerate() {
            // An export holds a Deployment, its ReplicaSets and their Pods, which are the same pods.
            let is_covered = object
                .owners()
                .any(|owner| last.contains_key(&owner) && workload::is_counted(&owner));
            let is_replaced = object.is_named && last.get(&object.id) != Some(&position);
            if is_covered || is_replaced {
                continue;
            }
            let counted = manifests.workloads.len();
            manifests.add(object)?;
            pods += manifests.workloads[counted..]
                .iter()
                .map(|group| u64::from(group.count))
                .sum::<u64>();
            if pods > MAX_PODS {
                return Err(InputError::new(
                    &object.place,
                    format_args!("this makes more than {MAX_PODS} pods: plan fewer at a time"),
                ));
            }
        }
        Ok(manifests)
    }

    fn add(&mut self, object: &Object) -> Result<(), InputError> {
        let place = object.place.clone();
        match (object.id.group.as_str(), object.id.kind.as_str()) {
            (karpenter_types::names::GROUP, "NodePool") => {
                self.pools.push((place, object.parse()?));
            }
            (nodeclass_types::names::GROUP, nodeclass_types::names::KIND) => {
                self.classes.push((place, object.parse()?));
            }
            ("apps", "DaemonSet") => {
                self.daemon_sets.extend(workload::pods_of(object)?.map(|group| group.shape));
            }
            _ if workload::is_counted(&object.id) => {
                self.workloads.extend(workload::pods_of(object)?);
            }
            ("batch", "CronJob") | ("", "Node" | "ReplicationController" | "LimitRange") => {
                self.uncounted.insert(object.id.kind.clone());
            }
            _ => {}
        }
        Ok(())
    }
}

impl Place {
    pub(crate) fn invalid(&self, error: &InvalidField) -> InputError {
        InputError::new(self, error)
    }
}
