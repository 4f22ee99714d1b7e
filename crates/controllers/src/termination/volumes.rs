//! The volumes that should leave a node before its machine is deleted. Deleting a machine in the
//! middle of a detach can strand the volume.

use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::{Api, ResourceExt};
use tokio::time::Instant;

use super::drain::is_drained;
use crate::context::{Context, Freshness, Result};
use crate::index::pod;
use crate::objects;

/// The last listing of attachments, as each one's node and volume. No list can be asked for by node,
/// so the nodes that are drained together share it.
#[derive(Default)]
pub(crate) struct Attachments(tokio::sync::Mutex<Option<(Instant, Vec<[String; 2]>)>>);

async fn attached(context: &Context, node: &Node) -> Result<Vec<String>> {
    let (asked, mut last) = (Instant::now(), context.attachments.0.lock().await);
    if last.as_ref().is_none_or(|(began, _)| *began + context.settings.poll < asked) {
        let pair = |VolumeAttachment { spec, .. }| {
            Some([spec.node_name, spec.source.persistent_volume_name?])
        };
        *last = Some((Instant::now(), context.list(pair).await?));
    }
    let own = last.iter().flat_map(|(_, all)| all).filter(|[name, _]| name == objects::name(node));
    Ok(own.map(|[_, volume]| volume.clone()).collect())
}

/// The PersistentVolumes attached to `node`, except those of pods that stay to the end.
pub(super) async fn awaited(context: &Context, node: &Node) -> Result<Vec<String>> {
    let mut volumes = attached(context, node).await?;
    if volumes.is_empty() {
        return Ok(volumes);
    }

    let pods = context.pods_on(node, Freshness::Cached).await?;
    let stuck_after = context.settings.stuck_pod;
    for pod in pods.iter().filter(|each| !is_drained(each, stuck_after) && !pod::has_finished(each))
    {
        let api = Api::<PersistentVolumeClaim>::namespaced(
            context.client.clone(),
            &pod.namespace().unwrap_or_default(),
        );
        for name in pod.spec.iter().flat_map(|spec| planner::claim_names(&pod.name_any(), spec)) {
            let bound = api.get_opt(&name).await?.and_then(|claim| claim.spec?.volume_name);
            volumes.retain(|volume| Some(volume) != bound.as_ref());
        }
    }
    volumes.sort();
    Ok(volumes)
}
