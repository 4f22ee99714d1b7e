use std::fmt::Debug;

use kube::Api;
use kube::api::ListParams;
use serde::de::DeserializeOwned;

use super::Guarded;

/// The objects in one answer of the API server. kube holds an answer three times over while it
/// reads it, and a pod can have 30 kB.
pub const PAGE_SIZE: u32 = 100;

/// What `keep` makes of each object as of now. No more than a page of whole objects is held.
pub async fn list<K, T>(
    api: &Api<Guarded<K>>,
    mut keep: impl FnMut(Guarded<K>) -> Option<T>,
) -> kube::Result<Vec<T>>
where
    K: Clone + Debug + DeserializeOwned,
{
    let (mut params, mut kept) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
    loop {
        let page = api.list(&params).await?;
        kept.extend(page.items.into_iter().filter_map(&mut keep));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(kept);
        }
    }
}
