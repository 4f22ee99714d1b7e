//! Hands the API server of a finished test to the next, with its storage as it was at first.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::{api_server::ApiServer, storage::Contents};

/// What the API server keeps up by itself.
const ITS_OWN: &str = "leases/kube-system/apiserver-";
/// Its caches of schemas are not known to follow a change that is taken back.
const CRDS: &str = "apiextensions.k8s.io/";
/// For the last requests of a process that has been killed, and for the API server's caches.
const SETTLING: Duration = Duration::from_millis(200);

/// One is free while nothing else holds it.
static KEPT: Mutex<Vec<(Arc<ApiServer>, Arc<Contents>)>> = Mutex::new(Vec::new());

/// Keeps `server` for as long as the process lives, and remembers what it holds now.
pub(super) async fn keep(server: &Arc<ApiServer>) -> Result<()> {
    let contents = server.storage.contents().await?;
    KEPT.lock().push((Arc::clone(server), Arc::new(contents)));
    Ok(())
}

pub(super) async fn take() -> Result<Option<Arc<ApiServer>>> {
    let free = KEPT.lock().iter().find(|(server, _)| Arc::strong_count(server) == 1).cloned();
    let Some((server, original)) = free else { return Ok(None) };
    loop {
        let now = server.storage.contents().await?;
        let added =
            now.keys().filter(|path| !original.contains_key(*path)).map(|path| (path, None));
        let changed = original.iter().filter(|(path, was)| now.get(*path) != Some(was));
        let undo = added.chain(changed.map(|(path, was)| (path, Some(was))));
        let undo: Vec<_> = undo.filter(|(path, _)| !path.starts_with(ITS_OWN)).collect();
        if undo.is_empty() {
            return Ok(Some(server));
        }
        if undo.iter().any(|(path, _)| path.starts_with(CRDS)) {
            KEPT.lock().retain(|(other, _)| !Arc::ptr_eq(other, &server));
            return Ok(None);
        }
        server.storage.write(undo).await?;
        tokio::time::sleep(SETTLING).await;
    }
}
