//! Reads a cluster's objects, and keeps up with their changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use controllers::Features;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use kube::api::{ApiResource, GroupVersionKind};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use operator_runtime::control::{PAGE_SIZE, Raw};

use crate::InputError;
use crate::objects::{Id, Kind, Object, shareable};

/// What the operator itself watches.
pub(crate) const WATCHED: [Kind; 12] = [
    Kind::HCloudNodeClass,
    Kind::NodePool,
    Kind::NodeClaim,
    Kind::Node,
    Kind::Namespace,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::CSINode,
    Kind::PersistentVolumeClaim,
    Kind::PodDisruptionBudget,
    Kind::Pod,
    Kind::DaemonSet,
];
/// What only a preview of a change reads. It is done without where it may not be read.
pub(crate) const FOR_CHANGES: [Kind; 5] =
    [Kind::LimitRange, Kind::RuntimeClass, Kind::HorizontalPodAutoscaler, Kind::Job, Kind::CronJob];
/// What only some features read. It is done without too, unless the cluster's operator reads it.
pub(crate) const FOR_FEATURES: [Kind; 8] = [
    Kind::NodeOverlay,
    Kind::CapacityBuffer,
    Kind::Service,
    Kind::PodTemplate,
    Kind::ReplicationController,
    Kind::Deployment,
    Kind::ReplicaSet,
    Kind::StatefulSet,
];

/// Whether a plan with `features` reads `kind`, which is one of [`FOR_FEATURES`].
pub(crate) fn is_read_for(features: &Features, kind: Kind) -> bool {
    let is_source = kind.has_template() && kind != Kind::ReplicationController;
    (is_source && features.gates.capacity_buffer)
        || kind.extra().is_some_and(|it| features.watched().contains(&it))
}

type Change = (Kind, watcher::Result<Event<Raw>>);

pub(crate) struct Watcher {
    changes: LocalBoxStream<'static, Change>,
    objects: BTreeMap<Id, Object>,
    relisted: HashMap<Kind, Vec<Object>>,
    unlisted: BTreeSet<Kind>,
    /// Why each kind that is behind is so.
    failures: BTreeMap<Kind, String>,
    /// The same for those that may not be read, and are done without.
    denied: BTreeMap<Kind, String>,
    source: Arc<str>,
}

impl Watcher {
    pub(crate) fn new(client: &Client, kinds: &[Kind]) -> Self {
        let watch = |&kind: &Kind| {
            let (group, version) = kind.api_version().rsplit_once('/').unwrap_or(("", "v1"));
            let guess =
                || ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &kind.to_string()));
            let resource = kind.extra().map_or_else(guess, controllers::Extra::resource);
            let events = watcher::watcher(
                Api::all_with(client.clone(), &resource),
                watcher::Config::default().page_size(PAGE_SIZE),
            );
            events.default_backoff().map(move |event| (kind, event)).boxed_local()
        };
        Self {
            changes: stream::select_all(kinds.iter().map(watch)).boxed_local(),
            objects: BTreeMap::new(),
            relisted: HashMap::new(),
            unlisted: kinds.iter().copied().collect(),
            failures: BTreeMap::new(),
            denied: BTreeMap::new(),
            source: "the cluster".into(),
        }
    }

    /// A kind that the cluster does not know counts as having no objects. After an error it can be called again.
    pub(crate) async fn until_listed(&mut self) -> Result<(), InputError> {
        while !self.unlisted.is_empty() {
            let Some((kind, event)) = self.changes.next().await else { break };
            self.apply(kind, event);
            if let Some(why) = self.failures.get(&kind).filter(|_| self.unlisted.contains(&kind)) {
                return Err(unlisted(kind, why));
            }
        }
        let features = crate::features::recorded(self.objects.values()).unwrap_or_default();
        let needed = self
            .denied
            .iter()
            .find(|(kind, _)| FOR_FEATURES.contains(kind) && is_read_for(&features, **kind));
        needed.map_or(Ok(()), |(kind, why)| Err(unlisted(*kind, why)))
    }

    pub(crate) async fn follow_for(&mut self, time: Duration) {
        let follow = async {
            while let Some((kind, event)) = self.changes.next().await {
                self.apply(kind, event);
            }
        };
        _ = tokio::time::timeout(time, follow).await;
    }

    pub(crate) fn objects(&self) -> Vec<Object> {
        // A Deployment keeps ten old ReplicaSets.
        let is_idle = |it: &&Object| {
            it.id.kind == Kind::ReplicaSet
                && !it.owners.is_empty()
                && it.json().contains("\"replicas\":0,")
        };
        self.objects.values().filter(|it| !is_idle(it)).cloned().collect()
    }

    /// Why the objects may be out of date.
    pub(crate) fn failure(&self) -> Option<String> {
        self.failures
            .first_key_value()
            .map(|(kind, why)| format!("cannot watch the {kind} objects: {why}"))
    }

    fn apply(&mut self, kind: Kind, event: watcher::Result<Event<Raw>>) {
        let read = |listed: Raw| {
            let mut value = listed.json();
            shareable(kind, &mut value);
            Object::new(kind, &value, Arc::clone(&self.source))
        };
        // A list that is tried again begins with this, which is no sign of success.
        if !matches!(event, Ok(Event::Init)) {
            self.failures.remove(&kind);
        }
        match event {
            Ok(Event::Init) => _ = self.relisted.remove(&kind),
            Ok(Event::InitApply(listed)) => {
                self.relisted.entry(kind).or_default().push(read(listed));
            }
            Ok(Event::Apply(listed)) => {
                let object = read(listed);
                self.objects.insert(object.id.clone(), object);
            }
            Ok(Event::Delete(listed)) => _ = self.objects.remove(&read(listed).id),
            Ok(Event::InitDone) => {
                self.denied.remove(&kind);
                self.replace(kind);
            }
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if status.code == 404 || (status.code == 403 && !WATCHED.contains(&kind)) =>
            {
                self.denied.extend((status.code == 403).then_some((kind, status.message)));
                self.replace(kind);
            }
            Err(
                watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error),
            ) => {
                self.failures.insert(kind, super::describe(&error));
            }
            // The watch goes on by itself, or fails in one of the ways above.
            Err(_) => {}
        }
    }

    fn replace(&mut self, kind: Kind) {
        self.unlisted.remove(&kind);
        self.objects.retain(|id, _| id.kind != kind);
        let listed = self.relisted.remove(&kind).unwrap_or_default();
        self.objects.extend(listed.into_iter().map(|object| (object.id.clone(), object)));
    }
}

fn unlisted(kind: Kind, why: &str) -> InputError {
    InputError::new(format_args!("cannot list the cluster's {kind} objects"), why)
}
