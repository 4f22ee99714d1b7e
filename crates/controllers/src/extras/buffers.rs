//! Works out the pods of each CapacityBuffer.
//!
//! Its source is read by name now and then, which costs far less than a watch of every workload.

use std::collections::BTreeMap;

use cloud_provider::convert::InvalidField;
use karpenter_types::CapacityBuffer;
use kube::core::DynamicObject;
use kube::{Api, ResourceExt};
use planner::{BufferProblem, BufferSource, PodGroup};
use serde_json::Value;

use super::{Extra, parsed};
use crate::context::Context;
use crate::index::Key;

/// What is known of each buffer.
pub(crate) type Buffers = BTreeMap<Key, Resolved>;

#[derive(Clone)]
pub(crate) struct Resolved {
    pub pods: Result<PodGroup, BufferProblem>,
    /// Those of the buffer and of its source.
    pub generations: [Option<i64>; 2],
}

/// The pods of `buffer`. `find` gives the object of a kind and name in its namespace.
pub fn buffer_pods(
    buffer: &CapacityBuffer,
    find: impl FnOnce(BufferSource) -> Option<Value>,
) -> Result<PodGroup, BufferProblem> {
    let source = BufferSource::of(&buffer.spec)?;
    let object = find(source).ok_or_else(|| source.missing())?;
    let template = object.get("template").unwrap_or(&object["spec"]["template"]);
    let replicas = parsed(&object["spec"]["replicas"]);
    Ok(source.pods(buffer, &parsed(template).unwrap_or_default(), replicas)?)
}

pub(crate) async fn run(context: &Context) {
    if !context.settings.features.gates.capacity_buffer {
        return;
    }
    loop {
        _ = tokio::time::timeout(context.settings.replan, context.buffers_changed.notified()).await;
        context.supervision.step("buffers", refresh(context)).await;
    }
}

/// For start-up, when a node that only keeps room must not be taken for an empty one.
pub(crate) async fn until_known(context: &Context) {
    while !refresh(context).await {
        tokio::time::sleep(context.settings.retry).await;
    }
}

/// Says whether every source could be read. One that cannot is taken to be as it was.
pub(crate) async fn refresh(context: &Context) -> bool {
    let listed = context.extras.lock().buffers.entries.clone();
    let (before, mut after, mut is_whole) = (context.buffers.lock().clone(), Buffers::new(), true);
    for (key, buffer) in listed {
        match resolve(context, &buffer).await {
            Ok(resolved) => _ = after.insert(key, resolved),
            Err(error) => {
                tracing::warn!(buffer = %key.full_name(), %error, "cannot read a buffer's source yet");
                after.extend(before.get(&key).cloned().map(|it| (key, it)));
                is_whole = false;
            }
        }
    }
    let versions = |all: &Buffers| {
        all.iter().map(|(key, it)| (key.clone(), it.generations)).collect::<Vec<_>>()
    };
    if versions(&before) != versions(&after) {
        context.batch.notify_one();
    }
    *context.buffers.lock() = after;
    is_whole
}

async fn resolve(context: &Context, buffer: &CapacityBuffer) -> kube::Result<Resolved> {
    let named =
        BufferSource::of(&buffer.spec).ok().and_then(|it| Some((Extra::named(it.kind)?, it.name)));
    let mut source: Option<DynamicObject> = None;
    if let Some((kind, name)) = named {
        let namespace = buffer.namespace().unwrap_or_default();
        let api = Api::namespaced_with(context.client.clone(), &namespace, &kind.resource());
        source = match api.get_opt(name).await {
            Err(kube::Error::Api(status)) if status.code == 403 => {
                let pods = Err(InvalidField::new("spec", status.message).into());
                return Ok(Resolved { pods, generations: [buffer.metadata.generation, None] });
            }
            found => found?,
        };
    }
    Ok(Resolved {
        generations: [
            buffer.metadata.generation,
            source.as_ref().and_then(|it| it.metadata.generation),
        ],
        pods: buffer_pods(buffer, |_| Some(source?.data)),
    })
}
