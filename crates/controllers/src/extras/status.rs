//! Writes to each overlay and buffer what the last plan has made of it.

use std::collections::HashSet;

use karpenter_types::conditions::{self, Stamp, Status};
use karpenter_types::names::condition::VALIDATION_SUCCEEDED;
use karpenter_types::{CapacityBuffer, CapacityBufferStatus};
use kube::Api;
use kube::core::{DynamicObject, ObjectMeta};
use operator_runtime::control::{OrGone, patch_status};
use planner::{Plan, Snapshot};
use serde_json::{Value, json};

use super::Extra;
use super::buffers::Resolved;
use crate::context::Context;
use crate::index::Key;
use crate::objects;

const RESOLVED: &str = "ReadyForProvisioning";
const PROVISIONING: &str = "Provisioning";

pub(crate) async fn write(context: &Context, snapshot: &Snapshot, plan: &Plan) {
    let changes = [of_overlays(context, snapshot), of_buffers(context, snapshot, plan)];
    for (kind, changes) in [Extra::NodeOverlay, Extra::CapacityBuffer].into_iter().zip(changes) {
        for (metadata, status) in changes {
            let (client, resource) = (context.client.clone(), kind.resource());
            let api = match &metadata.namespace {
                Some(namespace) => Api::namespaced_with(client, namespace, &resource),
                None => Api::all_with(client, &resource),
            };
            let seen = DynamicObject { types: None, metadata, data: Value::Null };
            if let Err(error) = patch_status(&api, &seen, status).await.or_gone() {
                tracing::warn!(?kind, name = objects::name(&seen), %error, "cannot write a status yet");
            }
        }
    }
}

fn of_overlays(context: &Context, snapshot: &Snapshot) -> Vec<(ObjectMeta, Value)> {
    let extras = context.extras.lock();
    let changes = snapshot.overlays.iter().filter_map(|each| {
        let overlay =
            extras.overlays.entries.get(&Key { namespace: "".into(), name: each.name.clone() })?;
        let old = overlay.status.clone().unwrap_or_default().conditions;
        let (mut list, stamp) = (old.clone(), objects::stamp(overlay));
        let (status, reason, message) = match &each.outcome {
            Ok(0) => (
                Status::True,
                VALIDATION_SUCCEEDED,
                "it matches nothing that a pool offers".to_owned(),
            ),
            Ok(_) => (Status::True, VALIDATION_SUCCEEDED, String::new()),
            Err(problem) => (Status::False, problem.reason(), problem.to_string()),
        };
        conditions::set(&mut list, VALIDATION_SUCCEEDED, status, reason, &message, stamp);
        conditions::roll_up_ready(&mut list, &[VALIDATION_SUCCEEDED], stamp);
        (list != old).then(|| (overlay.metadata.clone(), json!({"conditions": list})))
    });
    changes.collect()
}

fn of_buffers(context: &Context, snapshot: &Snapshot, plan: &Plan) -> Vec<(ObjectMeta, Value)> {
    let key_of = |group: usize| {
        let pods = &snapshot.buffers[group];
        Key { namespace: pods.pod.namespace.clone(), name: pods.name.clone() }
    };
    let coming = plan
        .fits
        .iter()
        .filter(|fit| snapshot.nodes[fit.node].phase.is_coming())
        .map(|it| &it.spare);
    let waiting = plan.launches.iter().map(|it| &it.spare).chain(coming).flatten();
    let waiting: HashSet<_> = waiting.map(|pods| key_of(pods.group)).collect();

    let (extras, buffers) = (context.extras.lock(), context.buffers.lock());
    let changes = buffers.iter().filter_map(|(key, resolved)| {
        let buffer = extras.buffers.entries.get(key)?;
        // It may have changed while the plan was made.
        if let Ok(pods) = &resolved.pods {
            let mut planned = snapshot.buffers.iter().zip(0..);
            planned.find(|(it, group)| key_of(*group) == *key && it.count == pods.count)?;
        }
        let unplaced = plan.unbuffered.iter().find(|it| key_of(it.pods.group) == *key);
        let lack = (unplaced
            .map(|it| format!("{} of its pods have no room: {}", it.pods.count, it.reason)))
        .or_else(|| waiting.contains(key).then(|| "it waits for a new node".to_owned()));
        let new = buffer_status(buffer, resolved, lack);
        (Some(&new) != buffer.status.as_ref()).then(|| {
            let mut status = json!(new);
            for field in ["replicas", "podTemplateRef", "podTemplateGeneration"] {
                status[field] = status[field].take();
            }
            (buffer.metadata.clone(), status)
        })
    });
    changes.collect()
}

fn buffer_status(
    buffer: &CapacityBuffer,
    resolved: &Resolved,
    lack: Option<String>,
) -> CapacityBufferStatus {
    let mut list = buffer.status.clone().unwrap_or_default().conditions;
    let stamp = Stamp { generation: resolved.generations[0], ..objects::stamp(buffer) };
    let (reason, message) = match (&resolved.pods, lack) {
        (Err(_), _) => ("NotReadyForProvisioning", Some(String::new())),
        (Ok(pods), _) if pods.count == 0 => ("BufferEmpty", Some(String::new())),
        (_, Some(lack)) => ("RequiresNewCapacity", Some(lack)),
        (_, None) => ("FitsExistingCapacity", None),
    };
    let problem = resolved.pods.as_ref().err();
    let resolution =
        (problem.map_or("Resolved", |it| it.reason()), problem.map(ToString::to_string));
    for (type_, (reason, fault)) in [(RESOLVED, resolution), (PROVISIONING, (reason, message))] {
        let status = if fault.is_some() { Status::False } else { Status::True };
        conditions::set(&mut list, type_, status, reason, &fault.unwrap_or_default(), stamp);
    }
    let template = buffer.spec.pod_template_ref.clone().filter(|_| problem.is_none());
    CapacityBufferStatus {
        pod_template_generation: template.as_ref().and(resolved.generations[1]),
        pod_template_ref: template,
        replicas: resolved.pods.as_ref().ok().and_then(|pods| pods.count.try_into().ok()),
        provisioning_strategy: Some(buffer.spec.provisioning_strategy.clone()),
        conditions: list,
    }
}
