//! How a workload's template and its running pods follow each other.

use serde_json::{Value, json};

use crate::objects::{Object, TEMPLATE_HASH};

/// What a workload's pods have beyond its template, as its further pods will.
pub(super) struct Additions {
    hash: Value,
    /// Those that webhooks have injected.
    containers: [Vec<Value>; 2],
}

impl Additions {
    const LISTS: [&str; 2] = ["containers", "initContainers"];

    pub(super) fn new(workload: &Object, pod: &Object) -> Self {
        let (workload, pod) = (workload.value(), pod.value());
        let containers = Self::LISTS.map(|list| {
            lacking(
                &workload["spec"]["template"]["spec"][list],
                pod["spec"][list].as_array().into_iter().flatten(),
            )
        });
        Self { hash: pod["metadata"]["labels"][TEMPLATE_HASH].clone(), containers }
    }

    pub(super) fn put_into(&self, workload: &Object) -> Object {
        workload.edited(|workload| {
            if let Some(Value::Object(labels)) =
                workload.pointer_mut("/spec/template/metadata/labels")
            {
                labels.extend(
                    self.hash.is_string().then(|| (TEMPLATE_HASH.to_owned(), self.hash.clone())),
                );
            }
            let Some(Value::Object(spec)) = workload.pointer_mut("/spec/template/spec") else {
                return;
            };
            for (list, containers) in Self::LISTS.into_iter().zip(&self.containers) {
                let own = spec.entry(list).or_insert(json!([]));
                let more = lacking(own, containers);
                if let Value::Array(own) = own {
                    own.extend(more);
                }
            }
        })
    }
}

/// Those of `containers` that have no namesake in `list`.
fn lacking<'a>(list: &Value, containers: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let is_listed =
        |it: &Value| list.as_array().into_iter().flatten().any(|own| own["name"] == it["name"]);
    containers.into_iter().filter(|it| !is_listed(it)).cloned().collect()
}

pub(super) fn template_metadata(workload: &Object) -> Value {
    workload
        .value()
        .pointer(workload.id.kind.template())
        .map_or_default(|it| it["metadata"].clone())
}

/// A rollout that changes nothing about placement is taken to leave each pod's successor where it is.
pub(super) fn relabelled(pod: &Object, [old, new]: &[Value; 2]) -> Object {
    pod.edited(|pod| {
        for field in ["labels", "annotations"].into_iter().filter(|it| old[it] != new[it]) {
            let entries =
                |metadata: &Value| metadata[field].as_object().cloned().unwrap_or_default();
            let mut own = entries(&pod["metadata"]);
            own.retain(|key, _| old[field].get(key).is_none());
            own.extend(entries(new));
            pod["metadata"][field] = own.into();
        }
    })
}
