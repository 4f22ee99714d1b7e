//! Sees every state of the Nodes and pods, and keeps the worst.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::{NodeClaim, conditions};
use kube::api::ListParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};

const REPLACES: &str = "karpenter.hetzner.cloud/replaces";

#[derive(Debug, Default)]
pub(crate) struct Worst {
    /// The most Nodes that were tainted at once, until their servers' deletion was asked for. A
    /// replacement that is taken back before it has a pod disrupts nothing.
    pub disrupted: usize,
    /// The fewest ready pods that the app `web` had.
    pub ready: usize,
    /// The pods that have been told to stop.
    pub stopped: BTreeSet<String>,
}

/// Watches while `work` runs.
pub(crate) fn during(
    client: Client,
    work: impl Future<Output = Result<()>>,
) -> impl Future<Output = Result<Worst>> {
    Box::pin(watch(client, work))
}

async fn watch(client: Client, work: impl Future<Output = Result<()>>) -> Result<Worst> {
    let (mut disrupted, mut ready, mut stopped) = (0, usize::MAX, BTreeSet::new());
    let nodes = async {
        let mut events = pin!(
            watcher(Api::<Node>::all(client.clone()), watcher::Config::default()).default_backoff()
        );
        let (claims, mut tainted) = (Api::<NodeClaim>::all(client.clone()), BTreeSet::new());
        while let Some(event) = events.next().await {
            let Ok(watcher::Event::Apply(node)) = event else { continue };
            let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
            if !taints.any(|taint| taint.key == "karpenter.sh/disrupted") {
                tainted.remove(&node.name_any());
            } else if tainted.insert(node.name_any()) {
                let mut counted = 0;
                for name in &tainted {
                    let claim = claims.get_opt(name).await.unwrap();
                    let status = claim.as_ref().and_then(|it| it.status.as_ref());
                    let is_there = status.is_some_and(|it| {
                        !conditions::is_true(&it.conditions, "InstanceTerminating")
                    });
                    let is_spare = claim.is_some_and(|it| it.annotations().contains_key(REPLACES))
                        && !has_pods(&client, name).await;
                    counted += usize::from((is_there || *name == node.name_any()) && !is_spare);
                }
                disrupted = disrupted.max(counted);
            }
        }
    };
    let pods = async {
        let mut events = pin!(
            watcher(Api::<Pod>::all(client.clone()), watcher::Config::default()).default_backoff()
        );
        let (mut all, mut is_listed) = (BTreeMap::new(), false);
        while let Some(event) = events.next().await {
            let (pod, exists) = match event {
                Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => (pod, true),
                Ok(watcher::Event::Delete(pod)) => (pod, false),
                other => {
                    is_listed = matches!(other, Ok(watcher::Event::InitDone));
                    continue;
                }
            };
            let stays = exists && pod.metadata.deletion_timestamp.is_none();
            let runs = pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Running");
            stopped.extend((!stays).then(|| pod.name_any()));
            all.insert(pod.uid(), stays && runs && pod.labels()["app"] == "web");
            if is_listed {
                ready = ready.min(all.values().filter(|is_ready| **is_ready).count());
            }
        }
    };
    tokio::select! {
        () = nodes => {}
        () = pods => {}
        done = work => done?,
    }
    Ok(Worst { disrupted, ready, stopped })
}

async fn has_pods(client: &Client, node: &str) -> bool {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    !Api::<Pod>::all(client.clone()).list(&on_node).await.unwrap().items.is_empty()
}
