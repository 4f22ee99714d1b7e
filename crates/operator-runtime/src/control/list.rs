use futures::FutureExt;
use futures::future::BoxFuture;
use kube::api::ListParams;
use kube::core::{ApiResource, ObjectList};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use super::{Raw, Unreadable};

/// The objects in one answer of the API server. kube holds an answer three times over while it
/// reads it, and a pod can have 30 kB.
pub const PAGE_SIZE: u32 = 100;

/// What `keep` makes of each object of a kind. No more than a page of whole objects is held, but a
/// list by field comes in one piece, as only then is it cheap for the API server.
pub async fn list<K, T>(
    client: &Client,
    params: ListParams,
    mut keep: impl FnMut(Result<K, Box<Unreadable>>) -> Option<T>,
) -> kube::Result<Vec<T>>
where
    K: Resource<DynamicType = ()> + DeserializeOwned,
{
    let api = Api::all_with(client.clone(), &ApiResource::erase::<K>(&()));
    list_raw(&api, params, |object| keep(object.read())).await
}

/// The same for a kind or a namespace that is chosen at run time.
pub async fn list_raw<T>(
    api: &Api<Raw>,
    mut params: ListParams,
    mut keep: impl FnMut(Raw) -> Option<T>,
) -> kube::Result<Vec<T>> {
    let mut kept = Vec::new();
    params.limit = params.field_selector.is_none().then_some(PAGE_SIZE);
    loop {
        let page = page(api, &params).await?;
        kept.extend(page.items.into_iter().filter_map(&mut keep));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(kept);
        }
    }
}

fn page<'a>(
    api: &'a Api<Raw>,
    params: &'a ListParams,
) -> BoxFuture<'a, kube::Result<ObjectList<Raw>>> {
    api.list(params).boxed()
}
