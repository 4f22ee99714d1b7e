use std::fmt::Debug;

use kube::api::{Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Merges `changes`, a JSON object, into `seen`. It fails with a conflict if the object has changed
/// since, so a list in `changes` never undoes another writer's entry.
pub async fn patch<K>(api: &Api<K>, seen: &K, changes: Value) -> kube::Result<K>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    api.patch(&seen.name_any(), &PatchParams::default(), &checked(seen, changes)).await
}

/// Like [`patch`], for the status subresource.
pub async fn patch_status<K>(api: &Api<K>, seen: &K, status: Value) -> kube::Result<K>
where
    K: Resource + DeserializeOwned,
{
    let changes = serde_json::json!({ "status": status });
    api.patch_status(&seen.name_any(), &PatchParams::default(), &checked(seen, changes)).await
}

fn checked(seen: &impl Resource, mut changes: Value) -> Patch<Value> {
    changes["metadata"]["resourceVersion"] = seen.resource_version().into();
    Patch::Merge(changes)
}

/// For writes whose purpose is served if the object no longer exists.
pub trait OrGone {
    /// Success, also when the answer was "not found".
    fn or_gone(self) -> kube::Result<()>;
}

impl<T> OrGone for kube::Result<T> {
    fn or_gone(self) -> kube::Result<()> {
        match self {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            other => other.map(drop),
        }
    }
}
