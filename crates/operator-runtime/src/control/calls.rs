//! Calls on one object. Their answers are read as [`Raw`] ones, as those of watches are.

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams};
use kube::core::{Request, request};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::{DeserializeOwned, Error};
use serde_json::Value;

use super::Raw;

/// The object `name` as of now.
pub async fn get<K: Resource + Clone + DeserializeOwned>(
    api: &Api<K>,
    name: &str,
) -> kube::Result<K> {
    typed(call(api, |route| route.get(name, &GetParams::default())).await?)
}

/// The same, or `None` if there is none.
pub async fn get_opt<K>(api: &Api<K>, name: &str) -> kube::Result<Option<K>>
where
    K: Resource + Clone + DeserializeOwned,
{
    match get(api, name).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        found => found.map(Some),
    }
}

/// Merges `changes`, a JSON object, into `seen`. It fails with a conflict if the object has changed
/// since, so a list in `changes` never undoes another writer's entry.
pub async fn patch<K>(api: &Api<K>, seen: &K, changes: Value) -> kube::Result<K>
where
    K: Resource + Clone + DeserializeOwned,
{
    let changes = checked(seen, changes);
    typed(
        call(api, |route| route.patch(&seen.name_any(), &PatchParams::default(), &changes)).await?,
    )
}

/// Like [`patch`], for the status subresource.
pub async fn patch_status<K>(api: &Api<K>, seen: &K, status: Value) -> kube::Result<K>
where
    K: Resource + Clone + DeserializeOwned,
{
    let (name, changes) = (seen.name_any(), checked(seen, serde_json::json!({ "status": status })));
    let request = |route: Request| {
        route.patch_subresource("status", &name, &PatchParams::default(), &changes)
    };
    typed(call(api, request).await?)
}

/// Creates `object`, or with `is_dry_run` only has it checked. A field that the API server does not
/// know is an error, where it would otherwise be dropped.
pub async fn create_strictly<K: Resource + Clone>(
    api: &Api<K>,
    object: &Value,
    is_dry_run: bool,
) -> kube::Result<Raw> {
    let dry_run = if is_dry_run { "&dryRun=All" } else { "" };
    let request =
        http::Request::post(format!("{}?fieldValidation=Strict{dry_run}", api.resource_url()))
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(object.to_string().into_bytes());
    call(api, |_| request.map_err(request::Error::BuildRequest)).await
}

/// Deletes the object `name`, or starts to.
pub async fn delete<K: Resource + Clone>(
    api: &Api<K>,
    name: &str,
    params: &DeleteParams,
) -> kube::Result<()> {
    call(api, |route| route.delete(name, params)).await.map(drop)
}

type Built = Result<http::Request<Vec<u8>>, request::Error>;

fn call<K: Resource + Clone>(
    api: &Api<K>,
    build: impl FnOnce(Request) -> Built,
) -> BoxFuture<'static, kube::Result<Raw>> {
    send(api.clone().into_client(), build(Request::new(api.resource_url())))
}

fn send(client: Client, request: Built) -> BoxFuture<'static, kube::Result<Raw>> {
    async move { client.request(request.map_err(kube::Error::BuildRequest)?).await }.boxed()
}

fn typed<K: DeserializeOwned>(answer: Raw) -> kube::Result<K> {
    answer.read().map_err(|it| {
        kube::Error::SerdeError(Error::custom(format_args!("{} is not valid", it.field)))
    })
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

/// The API server's own words, or else the root of the matter.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => return status.message.clone(),
        // It would quote what a credential plugin has printed.
        kube::Error::Auth(_) => return "its credentials do not work: try kubectl".to_owned(),
        _ => {}
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    format!("no answer from the API server: {}", causes.last().unwrap_or(error))
}
