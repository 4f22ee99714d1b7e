//! What a set of manifests asks for.

mod admission;
mod schema;
mod storage;
mod workload;

use std::collections::{BTreeMap, HashMap};

use cluster_api_provider::ClusterAPINodeClass;
use indexmap::IndexMap;
use k8s_openapi::api::core::v1::{Namespace, Node};
use karpenter_types::{CapacityBuffer, NodeOverlay, NodePool};
use nodeclass_types::HCloudNodeClass;
use planner::{DefaultSpreads, Phase, Pod, PodGroup, Resident, Role};
use scheduling_requirements::{Labels, Resources, SmolStr, keys, labels};

pub use self::schema::validate;
use self::storage::FileStorage;
use self::workload::{Reader, Workload};
use crate::InputError;
use crate::objects::{Id, Kind, Object};
use crate::text::Warnings;

/// Several times the most that Kubernetes supports in one cluster.
const MAX_PODS: u64 = 1_000_000;

#[derive(Default)]
pub(crate) struct Manifests {
    pub pools: Vec<(Object, NodePool)>,
    pub classes: Vec<(Object, HCloudNodeClass)>,
    pub overlays: Vec<(Object, NodeOverlay)>,
    pub buffers: Vec<(Object, CapacityBuffer)>,
    pub namespaces: BTreeMap<SmolStr, Labels>,
    pub daemon_sets: IndexMap<Id, Pod>,
    /// With the pods that run on them.
    pub nodes: IndexMap<SmolStr, planner::Node>,
    workloads: Vec<Workload>,
    /// The position of each workload that has a name.
    positions: HashMap<Id, usize>,
    /// The least and the most pods that autoscalers allow their targets.
    ranges: HashMap<Id, [u32; 2]>,
    /// What the DaemonSets requested before.
    daemons_before: HashMap<Id, Resources>,
    /// The selectors of each namespace's Services.
    services: HashMap<SmolStr, Vec<Labels>>,
    /// What a buffer may refer to, by its kind, namespace and name.
    sources: HashMap<Id, Object>,
    storage: FileStorage,
    reader: Reader,
}

impl Manifests {
    /// As with `kubectl apply`, a later copy of an object replaces an earlier one. Of `existing`,
    /// only what the pods of `objects` depend on is read.
    pub(crate) fn new(
        objects: &[Object],
        existing: &[Object],
        warnings: &mut Warnings,
    ) -> Result<Self, InputError> {
        let last: HashMap<&Id, usize> = objects.iter().map(|object| &object.id).zip(0..).collect();
        let current = objects.iter().zip(0..).filter(|(it, n)| !it.is_named || last[&it.id] == *n);
        let (makers, others): (Vec<_>, Vec<_>) =
            current.map(|(it, _)| it).partition(|it| it.id.kind.makes_pods());
        let mut manifests = Self::default();
        manifests.storage.is_complete = !existing.is_empty();
        for object in existing.iter().filter(|object| !last.contains_key(&object.id)) {
            manifests.add_context(object, &mut Warnings::default())?;
        }
        others.iter().try_for_each(|object| manifests.add(object, warnings))?;

        // An export holds a Deployment, its ReplicaSets and their Pods, which are the same pods.
        let owner_of = |object: &Object| {
            let owners = object.owners.iter().filter(|owner| owner.kind.makes_pods());
            owners
                .filter_map(|owner| last.get(owner))
                .map(|&position| &objects[position])
                .next_back()
        };
        let (owned, free): (Vec<_>, Vec<_>) =
            makers.into_iter().partition(|it| owner_of(it).is_some());
        let sources =
            objects.iter().filter(|it| it.id.kind.has_template() && it.id.kind.extra().is_some());
        manifests.sources = sources
            .filter(|_| !manifests.buffers.is_empty())
            .map(|it| (it.id.clone(), it.clone()))
            .collect();
        let mut pods = 0;
        for object in free {
            pods += u64::from(manifests.add_workload(object, warnings)?);
            if pods > MAX_PODS {
                return Err(object.error(format_args!(
                    "this makes more than {MAX_PODS} pods: plan fewer at a time"
                )));
            }
        }
        for object in owned.into_iter().filter(|it| it.id.kind == Kind::Pod) {
            let top = owner_of(object).map(|owner| owner_of(owner).unwrap_or(owner));
            manifests.add_replica(object, top.map(|top| &top.id), warnings)?;
        }
        Ok(manifests)
    }

    /// The pods that need a node.
    pub(crate) fn pending(&self) -> Vec<PodGroup> {
        self.workloads.iter().flat_map(|workload| workload.groups(&self.storage)).collect()
    }

    /// The pods of each buffer, whose source must be among these manifests.
    pub(crate) fn buffer_pods(&self) -> Result<Vec<PodGroup>, InputError> {
        let pods = |(object, buffer): &(Object, CapacityBuffer)| {
            let pods = controllers::buffer_pods(buffer, |source| {
                let kind = Kind::of(
                    if source.kind == "PodTemplate" { "v1" } else { "apps/v1" },
                    source.kind,
                )
                .ok()??;
                Some(
                    self.sources
                        .get(&Id { kind, name: source.name.into(), ..object.id.clone() })?
                        .value(),
                )
            });
            pods.map_err(|problem| object.error(problem))
        };
        self.buffers.iter().map(pods).collect()
    }

    /// Gives the pods that have no spread constraints the default ones.
    pub(crate) fn spread_by_default(&mut self, spreads: &DefaultSpreads) {
        for workload in &mut self.workloads {
            let services = self.services.get(&workload.pod.namespace).into_iter().flatten();
            if let Some(shape) = spreads.apply(&workload.pod, services, workload.selector.as_ref())
            {
                workload.pod.shape = shape;
            }
        }
    }

    /// Each DaemonSet that requests more than before, with its pod and with how much more.
    pub(crate) fn daemon_growth(&self) -> impl Iterator<Item = (&Id, &Pod, Resources)> {
        self.daemon_sets.iter().filter_map(|(id, pod)| {
            let growth = pod
                .shape
                .requests
                .minus(self.daemons_before.get(id).unwrap_or(&Resources::default()));
            (!growth.fits_in(&Resources::default())).then_some((id, pod, growth))
        })
    }

    /// Takes into account that the workload `new` exists, as `old` if that could be read, with these
    /// live `pods`. Returns how many of them stay, from the first.
    pub(crate) fn revise(&mut self, new: &Object, old: Option<&Object>, pods: &[&Object]) -> usize {
        let old = old.and_then(|it| self.reader.read(it, &mut Warnings::default()).ok());
        let Some(workload) = self.positions.get(&new.id).map(|&it| &mut self.workloads[it]) else {
            self.daemons_before.extend(old.map(|it| (it.id, it.pod.shape.requests.clone())));
            return pods.len();
        };
        let running = u32::try_from(pods.len()).ok().filter(|count| *count > 0);
        let Some(count) = old.as_ref().map(|old| old.count).or(running) else { return 0 };
        let range = self.ranges.get(&new.id).filter(|_| workload.count > 0 && count > 0);
        if range.is_some() || !workload.has_count {
            workload.count = within(range, count);
        }
        if new.rolls_out() && !old.is_some_and(|old| workload.is_placed_like(&old)) {
            return 0;
        }
        if workload.count == count {
            workload.count = 0;
            return pods.len();
        }
        workload.running =
            pods.iter().take(workload.count as usize).map(|it| it.id.name.clone()).collect();
        workload.running.len()
    }

    /// Checks the objects of our own kinds against their CRDs.
    pub(crate) fn validate(&self) -> Result<(), InputError> {
        let gated = self.overlays.iter().map(|it| &it.0).chain(self.buffers.iter().map(|it| &it.0));
        let mut objects = self
            .classes
            .iter()
            .map(|it| &it.0)
            .chain(self.pools.iter().map(|it| &it.0))
            .chain(gated);
        objects.try_for_each(|object| {
            validate(&object.value()).map_err(|error| object.invalid(&error))
        })
    }

    fn add(&mut self, object: &Object, warnings: &mut Warnings) -> Result<(), InputError> {
        let name = object.id.name.clone();
        match object.id.kind {
            Kind::NodePool => self.pools.push((object.clone(), object.parse(warnings)?)),
            Kind::HCloudNodeClass => self.classes.push((object.clone(), object.parse(warnings)?)),
            Kind::NodeOverlay => self.overlays.push((object.clone(), object.parse(warnings)?)),
            Kind::CapacityBuffer => {
                let mut buffer: CapacityBuffer = object.parse(warnings)?;
                buffer.metadata.namespace = Some(object.id.namespace.to_string());
                self.buffers.push((object.clone(), buffer));
            }
            Kind::ClusterAPINodeClass => _ = object.parse::<ClusterAPINodeClass>(warnings)?,
            Kind::PodTemplate => _ = self.reader.read(object, warnings)?,
            Kind::Namespace => {
                let listed = object.parse::<Namespace>(warnings)?.metadata.labels;
                self.namespaces.insert(name, labels(listed.iter().flatten()));
            }
            Kind::Node => _ = self.nodes.insert(name, node(object, &object.parse(warnings)?)?),
            _ => {}
        }
        self.add_context(object, warnings)
    }

    /// What pods depend on.
    fn add_context(&mut self, object: &Object, warnings: &mut Warnings) -> Result<(), InputError> {
        if object.id.kind == Kind::HorizontalPodAutoscaler {
            self.ranges.extend(scaling_range(object)?);
        }
        if object.id.kind == Kind::Service {
            let of_namespace = self.services.entry(object.id.namespace.clone()).or_default();
            of_namespace.extend(controllers::service_selector(&object.value()));
        }
        self.storage.add(object, warnings)?;
        self.reader.admission.add(object, warnings)
    }

    /// Returns how many pods it adds.
    fn add_workload(
        &mut self,
        object: &Object,
        warnings: &mut Warnings,
    ) -> Result<u32, InputError> {
        let mut workload = self.reader.read(object, warnings)?;
        // Scaling to zero switches an autoscaler off.
        workload.count =
            within(self.ranges.get(&object.id).filter(|_| workload.count > 0), workload.count);
        let owner = |kind| object.owners.iter().find(|owner| owner.kind == kind);
        let daemon_set =
            owner(Kind::DaemonSet).or(Some(&object.id).filter(|it| it.kind == Kind::DaemonSet));
        if let Some(id) = daemon_set {
            self.settle(&workload, Role::Daemon);
            self.daemon_sets.entry(id.clone()).or_insert(workload.pod);
            return Ok(0);
        }
        // A static pod runs where its file is, or nowhere.
        if self.settle(&workload, Role::Workload) || owner(Kind::Node).is_some() {
            return Ok(0);
        }
        if object.id.kind == Kind::CronJob && workload.count > 0 {
            warnings.note(
                "counted one run of each CronJob, all at once",
                format!("{}/{}", object.id.namespace, object.id.name),
            );
        }
        let count = workload.count;
        self.positions.extend(object.is_named.then(|| (object.id.clone(), self.workloads.len())));
        self.workloads.push(workload);
        Ok(count)
    }

    /// A Pod whose workload is in the files matters only if its Node is too.
    fn add_replica(
        &mut self,
        object: &Object,
        owner: Option<&Id>,
        warnings: &mut Warnings,
    ) -> Result<(), InputError> {
        let Some(owner) = owner.filter(|_| !self.nodes.is_empty()) else { return Ok(()) };
        let replica = self.reader.read(object, warnings)?;
        let node = replica.node.as_ref().and_then(|name| self.nodes.get(name));
        if let Some(labels) = node.filter(|_| replica.count > 0).map(|node| node.labels.clone())
            && self
                .positions
                .get(owner)
                .is_none_or(|&it| self.workloads[it].adopt(&replica, &labels))
        {
            self.settle(
                &replica,
                if owner.kind == Kind::DaemonSet { Role::Daemon } else { Role::Workload },
            );
        }
        Ok(())
    }

    /// Puts a Pod on the Node that it is bound to, and says whether that is in the files.
    fn settle(&mut self, pod: &Workload, role: Role) -> bool {
        let Some(node) = pod.node.as_ref().and_then(|name| self.nodes.get_mut(name)) else {
            return false;
        };
        if pod.count > 0 {
            node.residents.push(Resident {
                pod: pod.pod.clone(),
                role,
                is_terminating: false,
                mobility: None,
            });
            for (driver, count) in pod.volumes(&self.storage, &pod.id.name).counts {
                *node.volumes.entry(driver).or_default() += count;
            }
        }
        true
    }
}

/// An autoscaler's target, and the least and the most pods that it allows.
pub(crate) fn scaling_range(object: &Object) -> Result<Option<(Id, [u32; 2])>, InputError> {
    let spec = &object.value()["spec"];
    let text = |field: &str| spec["scaleTargetRef"][field].as_str().unwrap_or_default();
    let Ok(Some(kind)) = Kind::of("apps/v1", text("kind")) else { return Ok(None) };
    let count = |field, default| {
        let count = spec.get(field).map_or(Some(default), |it| it.as_u64()?.try_into().ok());
        count.ok_or_else(|| object.error(format_args!("spec.{field}: write a whole number")))
    };
    let target = Id { kind, name: text("name").into(), ..object.id.clone() };
    Ok(Some((target, [count("minReplicas", 1)?, count("maxReplicas", u32::MAX)?])))
}

fn within(range: Option<&[u32; 2]>, count: u32) -> u32 {
    range.map_or(count, |[least, most]| count.min(*most).max(*least))
}

fn node(object: &Object, listed: &Node) -> Result<planner::Node, InputError> {
    let mut node = planner::Node::new(listed);
    if node.allocatable == Resources::default() {
        return Err(object.error("status.allocatable is missing, so its room is unknown"));
    }
    // One that is written by hand has no conditions.
    if listed.status.as_ref().is_some_and(|status| status.conditions.is_none()) {
        node.phase = Phase::Running;
    }
    node.pool = node.labels.get(keys::NODE_POOL).cloned();
    node.volume_limits = hcloud_provider::vocabulary().volume_limits;
    Ok(node)
}
