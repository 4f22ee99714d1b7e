//! From kube-scheduler's refusal of a pod to the order of its server.

use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};

use super::pods::workload;
use super::rig::Rig;
use crate::bench::cluster::until_none_is_pending;
use crate::bench::header;

pub(in crate::bench) async fn run(binary: &Path) -> Result<()> {
    let rig = Rig::start(binary).await?;
    header(&["Pods", "Last pod refused, s", "First order, s", "Last order, s", "Servers"]);
    for (run, pods) in [1, 1, 1, 100, 500].into_iter().enumerate() {
        // Past the batch that the last change has opened.
        tokio::time::sleep(Duration::from_secs(3)).await;
        let group = format!("run{run}");
        let refusals = tokio::spawn(refusals(rig.sandbox.client(), format!("{group}-0"), pods));
        rig.sandbox.apply(&workload(&group, 0, pods)?.to_string()).await?;
        let (first, last) = refusals.await?.context("the watch has ended")?;
        until_none_is_pending(&rig.sandbox).await?;
        let mut orders = rig.sandbox.simulator().exchanges();
        orders.retain(|it| it.method == "POST" && it.path == "/servers" && it.received > first);
        let times = || orders.iter().map(|order| order.received);
        let [last, earliest, latest] = [Some(last), times().min(), times().max()]
            .map(|at| (at.unwrap_or(first) - first).as_secs_f64());
        println!("| {pods} | {last:.2} | {earliest:.2} | {latest:.2} | {} |", orders.len());
    }
    Ok(())
}

/// When the first and the last of the pods of `app` were refused.
async fn refusals(client: Client, app: String, count: u32) -> Option<(Instant, Instant)> {
    let config = watcher::Config::default().labels(&format!("app={app}"));
    let mut pods = pin!(watcher(Api::<Pod>::all(client), config).applied_objects());
    let (mut refused, mut first) = (std::collections::HashSet::new(), None);
    while refused.len() < count as usize {
        let pod = pods.next().await?.ok()?;
        if pod.status.is_some_and(|status| status.conditions.is_some()) {
            first.get_or_insert_with(Instant::now);
            refused.insert(pod.metadata.name);
        }
    }
    Some((first?, Instant::now()))
}
