//! The objects in a set of manifests that matter for planning.

mod object;
mod storage;
mod workload;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use cloud_provider::convert::InvalidField;
use k8s_openapi::api::core::v1::Namespace;
use karpenter_types::NodePool;
use nodeclass_types::HCloudNodeClass;
use planner::{Pod, PodGroup};
use scheduling_requirements::{Labels, SmolStr, labels};

pub(crate) use self::object::Place;
use self::object::{Id, Object};
use self::storage::FileStorage;
use crate::InputError;

/// Several times the most that Kubernetes supports in one cluster.
const MAX_PODS: u64 = 1_000_000;

#[derive(Default)]
pub(crate) struct Manifests {
    pub pools: Vec<(Place, NodePool)>,
    pub classes: Vec<(Place, HCloudNodeClass)>,
    pub namespaces: BTreeMap<SmolStr, Labels>,
    pub daemon_sets: Vec<Pod>,
    pub workloads: Vec<PodGroup>,
    /// The kinds that were passed over although they bear on the answer.
    pub uncounted: BTreeSet<String>,
    pods: u64,
}

impl Manifests {
    /// As with `kubectl apply`, a later copy of an object replaces an earlier one.
    pub(crate) fn load(files: &[PathBuf]) -> Result<Self, InputError> {
        let mut objects = Vec::new();
        for file in files {
            object::read_all(file, &mut objects)?;
        }
        if objects.is_empty() {
            let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
            return Err(InputError::new(
                names.join(", "),
                "there is no object in it: did the export fail?",
            ));
        }
        let mut storage = FileStorage::default();
        objects.iter().try_for_each(|object| storage.add(object))?;
        let last: HashMap<Id, usize> =
            objects.iter().map(|object| object.id.clone()).zip(0..).collect();

        let mut manifests = Self::default();
        for (position, object) in objects.iter().enumerate() {
            // An export holds a Deployment, its ReplicaSets and their Pods, which are the same pods.
            let is_covered = object
                .owners()
                .any(|owner| last.contains_key(&owner) && workload::is_counted(&owner));
            let is_replaced = object.is_named && last.get(&object.id) != Some(&position);
            if !is_covered && !is_replaced {
                manifests.add(object, &storage)?;
            }
        }
        Ok(manifests)
    }

    fn add(&mut self, object: &Object, storage: &FileStorage) -> Result<(), InputError> {
        let place = object.place.clone();
        match (object.id.group.as_str(), object.id.kind.as_str()) {
            (karpenter_types::names::GROUP, "NodePool") => {
                self.pools.push((place, object.parse()?));
            }
            (nodeclass_types::names::GROUP, nodeclass_types::names::KIND) => {
                self.classes.push((place, object.parse()?));
            }
            ("", "Namespace") => {
                let listed = object.parse::<Namespace>()?.metadata.labels;
                self.namespaces
                    .insert(object.id.name.as_str().into(), labels(listed.iter().flatten()));
            }
            ("apps", "DaemonSet") => self.daemon_sets.push(workload::read(object)?.pod),
            _ if workload::is_counted(&object.id) => {
                let workload = workload::read(object)?;
                self.pods += u64::from(workload.count);
                if self.pods > MAX_PODS {
                    let problem =
                        format_args!("this makes more than {MAX_PODS} pods: plan fewer at a time");
                    return Err(InputError::new(place, problem));
                }
                self.workloads
                    .extend(workload.groups(storage).into_iter().filter(|group| group.count > 0));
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
