//! Moves without downtime.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};
use testkit::SandboxConfig;

use crate::cluster::{Cluster, MOVES, class, deployment, only, pool};
use crate::termination::BUDGET;
use crate::topology::with_volume;

const SURGE: &str = "karpenter.hetzner.cloud/surge";
const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}";

/// Fails as soon as the Service has no ready endpoint.
async fn outage(client: Client) -> Result<()> {
    let api = Api::<EndpointSlice>::default_namespaced(client);
    let own = watcher::Config::default().labels("kubernetes.io/service-name=web");
    let mut slices = Box::pin(watcher(api, own).default_backoff().touched_objects());
    while let Some(slice) = slices.next().await {
        let slice = serde_json::json!(slice?);
        let mut endpoints = slice["endpoints"].as_array().into_iter().flatten();
        if !endpoints.any(|it| it["conditions"]["ready"] == true) {
            bail!("no endpoint is ready: {slice}");
        }
    }
    bail!("the watch ended")
}

async fn dear_node(timings: &str, workloads: &[&str], pods: usize) -> Result<Cluster> {
    let cluster = Cluster::with(
        SandboxConfig::default(),
        &format!("{MOVES},{timings}"),
        &[("SURGE", "true")],
    )
    .await?;
    cluster.apply(workloads).await?;
    cluster.until_pending(pods).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cpx22")), SERVICE]).await?;
    cluster.until_running(pods).await?;
    cluster.kubectl(&format!("annotate deployments,statefulsets --all {SURGE}=true")).await?;
    cluster
        .until_shown(
            "get endpointslices -l kubernetes.io/service-name=web -o jsonpath={..ready}",
            "true",
        )
        .await?;
    Ok(cluster)
}

#[tokio::test]
async fn a_single_replica_has_a_ready_endpoint_at_every_moment_of_a_move_a_restart_and_a_deletion()
-> Result<()> {
    let recreated = deployment("old", 1, "100m", "")
        .replace("replicas: 1", "replicas: 1, strategy: {type: Recreate}");
    let stateful = deployment("db", 1, "100m", "").replace("Deployment", "StatefulSet");
    let at_least_one = BUDGET.replace("maxUnavailable: 0", "minAvailable: 1");
    let writer = with_volume("files", "100m", &[("kubernetes.io/os", "linux")]);
    let web = deployment("web", 1, "1", "");
    let mut cluster =
        dear_node("", &[&web, &recreated, &stateful, &writer, &at_least_one], 4).await?;
    cluster.until_event("SurgeDeclined", "PersistentVolumeClaim files").await?;
    cluster.until_event("SurgeDeclined", "Recreate").await?;
    cluster.until_event("SurgeDeclined", "StatefulSet").await?;
    let (node, pod) = (
        cluster.names("nodes").await?.remove(0),
        cluster.names("pods -l app=web").await?.remove(0),
    );
    cluster
        .until_told(&format!("explain pod {pod}"), "must be Ready, before it is evicted")
        .await?;
    let spec = "get deployment web -o jsonpath={.metadata.generation}:{.spec}";
    let before = cluster.kubectl(spec).await?;

    cluster.sandbox.configure_nodes(|nodes| nodes.pod_start = Duration::from_secs(5));
    let watch = tokio::spawn(outage(cluster.sandbox.client()));
    cluster.apply(&[&pool("default", "", &only("cpx22, cx23"))]).await?;
    cluster.until_event("SurgeStarted", "").await?;
    cluster.restart().await?;
    cluster.until_equal(|| cluster.types(), ["cx23"]).await?;
    cluster.until_running(4).await?;
    assert!(!cluster.names("nodes").await?.contains(&node) && cluster.turnover() == (2, 1));

    cluster.sandbox.configure_nodes(|nodes| nodes.pod_start = Duration::from_secs(1));
    cluster.kubectl("delete nodeclaims --all --wait=false").await?;
    cluster.until_equal(|| cluster.turnover().1, 2).await?;
    cluster.until_running(4).await?;
    assert!(!watch.is_finished(), "{:?}", watch.await);
    assert_eq!(cluster.kubectl(spec).await?, before);

    // With two replicas, and no budget to keep one of them.
    cluster.kubectl("scale deployment web --replicas=2").await?;
    cluster.until_running(5).await?;
    let deleted = cluster.turnover().1 + cluster.servers().len() as u64;
    cluster.kubectl("delete pdb,nodeclaims --all --wait=false").await?;
    cluster.until_equal(|| cluster.turnover().1 >= deleted, true).await?;
    cluster.until_running(5).await?;
    assert!(!watch.is_finished(), "{:?}", watch.await);

    // The watch does notice an ordinary eviction.
    cluster.kubectl(&format!("annotate deployment web {SURGE}-")).await?;
    cluster.kubectl("delete nodeclaims --all --wait=false").await?;
    assert!(watch.await?.unwrap_err().to_string().contains("no endpoint is ready"));
    Ok(())
}

#[tokio::test]
async fn a_successor_that_does_not_get_ready_is_taken_back_and_the_node_stays() -> Result<()> {
    let cluster = dear_node("surge=5s,move-pause=1h", &[&deployment("web", 1, "1", "")], 1).await?;
    let state = "get pods -o jsonpath={..metadata.name},{..labels},{..ownerReferences}";
    let before = cluster.kubectl(state).await?;
    cluster.sandbox.configure_nodes(|nodes| nodes.pod_start = Duration::from_hours(1));
    let watch = tokio::spawn(outage(cluster.sandbox.client()));
    cluster.apply(&[&pool("default", "", &only("cpx22, cx23"))]).await?;
    cluster.until_event("SurgeRolledBack", "not Ready within 5s").await?;
    cluster.until_event("DisruptionCalledOff", "did not become Ready in time").await?;
    cluster.until_equal(|| cluster.types(), ["cpx22"]).await?;
    cluster.until_running(1).await?;
    assert_eq!(cluster.kubectl(state).await?, before);
    assert!(!watch.is_finished(), "{:?}", watch.await);

    // On a node that cannot stay, a late successor keeps its head start. None is asked for just after a failure.
    tokio::time::sleep(Duration::from_secs(5)).await;
    cluster.kubectl("delete nodeclaims --all --wait=false").await?;
    cluster.until_event("Evicted", "its successor is late").await?;
    Ok(())
}
