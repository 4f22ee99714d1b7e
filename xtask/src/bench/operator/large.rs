//! 2,000 nodes and 50,000 pods. Two cores cannot run that many kubelets, so one real node is copied
//! in etcd, and the API server runs alone.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::storage::v1::CSINode;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::pods::{PODS_A_NODE, images};
use super::rig::Rig;

const NODES: u32 = 2_000;

pub(in crate::bench) async fn run(binary: &Path) -> Result<()> {
    let mut rig = Rig::start(binary).await?;
    rig.deploy("app", 1).await?;
    rig.operator.terminate().await?;
    rig.sandbox.stand_still().await;
    multiply(&rig).await?;

    Rig::print_header();
    rig.start_again().await?;
    let state = format!("A start into {NODES} nodes and {} pods", NODES * PODS_A_NODE);
    rig.measure(&state, rig.operator.wait_ready()).await?;
    rig.measure("Until it has stopped writing", rig.until_silent()).await?;
    rig.measure_for("Nothing changing", Duration::from_mins(1)).await?;
    let relist = async {
        // The watches cannot resume from before this write, once the API server has forgotten it.
        rig.kubectl(&["create", "configmap", "newer"]).await?;
        rig.sandbox.control_plane().restart_api_server().await?;
        rig.until_silent().await?;
        rig.until_silent().await
    };
    rig.measure("The API server restarts", relist).await
}

/// Each node gets a server, and pods of a workload and a size of their own.
async fn multiply(rig: &Rig) -> Result<()> {
    let sandbox = &rig.sandbox;
    let mut node = json!(sandbox.list::<Node>().await?.first());
    node["status"]["images"] = images();
    let claim = sandbox.list::<NodeClaim>().await?.pop().context("there is no claim")?;
    let pods = sandbox.list::<Pod>().await?.into_iter().map(|pod| ("pods/default", json!(pod)));
    let csi_node = json!(sandbox.list::<CSINode>().await?.first());
    let originals =
        [("minions", node), ("karpenter.sh/nodeclaims", json!(claim)), ("csinodes", csi_node)];
    let originals: Vec<_> =
        originals.into_iter().chain(pods).map(|(folder, it)| Original::new(folder, it)).collect();
    let mut exchanges = sandbox.simulator().exchanges().into_iter();
    let order =
        exchanges.find(|it| it.method == "POST" && it.path == "/servers").and_then(|it| it.request);
    let order = order.context("there was no order")?.to_string();
    let (name, id) =
        (claim.name_any(), claim.status.and_then(|it| it.provider_id).unwrap_or_default());

    let copy = async |number: u32| {
        let new_name = format!("default-{number}");
        let order = serde_json::from_str(&order.replace(&name, &new_name))?;
        let server = sandbox.hcloud(Method::POST, "/servers", order).await?;
        let changes = [
            (&*name, new_name),
            (&*id, format!("hcloud://{}", server["server"]["id"])),
            ("app-0", format!("app-{number}")),
            ("\"64Mi\"", format!("\"{}Ki\"", 65_536 + number * 100)),
            (Original::UID, format!("{number:08}")),
        ];
        let rewrite = |text: &String| {
            changes.iter().fold(text.clone(), |text, (old, new)| text.replace(old, new))
        };
        sandbox
            .control_plane()
            .store(originals.iter().map(|it| (rewrite(&it.path), rewrite(&it.json))))
            .await
    };
    stream::iter(1..NODES).map(copy).buffer_unordered(4).try_collect().await
}

/// An object to be copied.
struct Original {
    path: String,
    json: String,
}

impl Original {
    /// Stands for the part of its UID that differs between the copies.
    const UID: &str = "=UID=";

    fn new(folder: &str, mut object: Value) -> Self {
        let metadata = &mut object["metadata"];
        let rest =
            metadata["uid"].as_str().and_then(|uid| uid.split_once('-')).unwrap_or_default().1;
        (metadata["uid"], metadata["resourceVersion"]) =
            (json!(format!("{}-{rest}", Self::UID)), Value::Null);
        let path = format!("{folder}/{}", metadata["name"].as_str().unwrap_or_default());
        Self { path, json: object.to_string() }
    }
}
