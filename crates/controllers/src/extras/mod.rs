//! The kinds that only some features read, each cut down to what those need.

pub(crate) mod buffers;
mod spreads;
pub(crate) mod status;

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use karpenter_types::{CapacityBuffer, NodeOverlay};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use operator_runtime::control::watch_optional;
use scheduling_requirements::Labels;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::spreads::Spreader;
use crate::context::Context;
use crate::index::{Key, Table};
use crate::surge;

/// A kind that only some [`Features`](crate::Features) read.
#[expect(missing_docs, reason = "each is named after its kind")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extra {
    NodeOverlay,
    CapacityBuffer,
    Service,
    PodTemplate,
    ReplicationController,
    ReplicaSet,
    StatefulSet,
    Deployment,
}

/// Each with its group, version and name.
const KINDS: [(Extra, [&str; 3]); 8] = [
    (Extra::NodeOverlay, ["karpenter.sh", "v1alpha1", "NodeOverlay"]),
    (Extra::CapacityBuffer, ["autoscaling.x-k8s.io", "v1beta1", "CapacityBuffer"]),
    (Extra::Service, ["", "v1", "Service"]),
    (Extra::PodTemplate, ["", "v1", "PodTemplate"]),
    (Extra::ReplicationController, ["", "v1", "ReplicationController"]),
    (Extra::ReplicaSet, ["apps", "v1", "ReplicaSet"]),
    (Extra::StatefulSet, ["apps", "v1", "StatefulSet"]),
    (Extra::Deployment, ["apps", "v1", "Deployment"]),
];

impl Extra {
    /// The one with this `kind`.
    pub fn named(kind: &str) -> Option<Self> {
        KINDS.iter().find(|(_, [.., name])| *name == kind).map(|(it, _)| *it)
    }

    /// Its place in the API.
    pub fn resource(self) -> ApiResource {
        let [group, version, kind] = KINDS[self as usize].1;
        let mut resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        // The guess would be "nodeoverlaies".
        resource.plural = format!("{}s", kind.to_lowercase());
        resource
    }
}

#[derive(Default)]
pub(crate) struct Extras {
    pub overlays: Table<NodeOverlay>,
    pub buffers: Table<CapacityBuffer>,
    /// Their selectors.
    services: Table<Labels>,
    workloads: HashMap<Extra, Table<Workload>>,
    listed: Vec<Extra>,
}

#[derive(Clone)]
pub(crate) struct Workload {
    selector: LabelSelector,
    pub replicas: i32,
    pub wants_surge: Option<bool>,
    pub is_recreated: bool,
    pub min_ready: Duration,
}

impl Extras {
    pub(crate) fn apply(&mut self, kind: Extra, event: Event<DynamicObject>) {
        if matches!(event, Event::InitDone) && !self.listed.contains(&kind) {
            self.listed.push(kind);
        }
        match kind {
            Extra::NodeOverlay => _ = self.overlays.apply(event, typed),
            Extra::CapacityBuffer => _ = self.buffers.apply(event, typed),
            Extra::Service => _ = self.services.apply(event, |it| service_selector(&it.data)),
            _ => {
                _ = self
                    .workloads
                    .entry(kind)
                    .or_default()
                    .apply(event, |it| Some(Workload::new(it)));
            }
        }
    }

    pub(crate) fn workload(&self, kind: Extra, key: &Key) -> Option<&Workload> {
        self.workloads.get(&kind)?.entries.get(key)
    }
}

/// The labels that a Service selects, if it selects any.
pub fn service_selector(service: &Value) -> Option<Labels> {
    let selector = service["spec"]["selector"].as_object()?.iter();
    selector.map(|(key, value)| Some((key.into(), value.as_str()?.into()))).collect()
}

/// What a Deployment, ReplicaSet, StatefulSet or ReplicationController selects.
pub fn workload_selector(workload: &Value) -> LabelSelector {
    let selector = &workload["spec"]["selector"];
    // A ReplicationController has plain labels.
    let is_plain = selector.as_object().is_some_and(|it| it.values().all(Value::is_string));
    parsed(&if is_plain { json!({"matchLabels": selector}) } else { selector.clone() })
        .unwrap_or_default()
}

impl Workload {
    fn new(object: &DynamicObject) -> Self {
        let spec = &object.data["spec"];
        Self {
            selector: workload_selector(&object.data),
            replicas: spec["replicas"].as_i64().map_or(1, |it| it.try_into().unwrap_or(i32::MAX)),
            wants_surge: surge::wish(object),
            is_recreated: spec["strategy"]["type"] == "Recreate",
            min_ready: Duration::from_secs(spec["minReadySeconds"].as_u64().unwrap_or(0)),
        }
    }
}

fn typed<K: kube::Resource + DeserializeOwned>(object: &DynamicObject) -> Option<K> {
    let mut typed: Option<K> = parsed(&json!(object));
    match &mut typed {
        Some(typed) => typed.meta_mut().managed_fields = None,
        None => {
            tracing::error!(name = object.name_any(), kind = ?object.types, "cannot read this object");
        }
    }
    typed
}

/// Through text, as the watches have the code for that already.
fn parsed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_str(&value.to_string()).ok()
}

/// Follows the kinds that the features need, and calls `listed` whenever one is complete.
pub(crate) async fn follow(client: Client, context: &Context, listed: impl Fn()) {
    let watches = context.settings.features.watched().into_iter().map(|kind| {
        watch_optional(client.clone(), &kind.resource()).map(move |event| (kind, event)).boxed()
    });
    let mut events = stream::select_all(watches);
    while let Some((kind, event)) = events.next().await {
        let is_complete = matches!(event, Event::InitDone);
        context.extras.lock().apply(kind, event);
        match kind {
            Extra::NodeOverlay => context.batch.notify_one(),
            Extra::CapacityBuffer => context.buffers_changed.notify_one(),
            _ => {}
        }
        if is_complete {
            listed();
        }
    }
}

pub(crate) fn are_listed(context: &Context) -> bool {
    context.extras.lock().listed.len() == context.settings.features.watched().len()
}
