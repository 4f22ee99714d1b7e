//! From an empty cluster to 200 nodes, and back.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use testkit::eventually;

use super::pods::{PODS_A_NODE, images};
use super::rig::{PATIENCE, Rig};

const NODES: u32 = 200;
const PAUSED: &str = "karpenter.hetzner.cloud/paused";

pub(in crate::bench) async fn run(binary: &Path) -> Result<()> {
    let mut rig = Rig::start(binary).await?;
    Rig::print_header();
    rig.measure_for("One pool and no nodes", Duration::from_mins(1)).await?;
    let state = format!("{} pods wait, and then get their nodes at once", NODES * PODS_A_NODE);
    rig.measure(&state, scale_up(&rig)).await?;

    let (api, images) =
        (Api::<Node>::all(rig.sandbox.client()), json!({"status": {"images": images()}}));
    for node in rig.sandbox.list::<Node>().await? {
        api.patch_status(&node.name_any(), &PatchParams::default(), &Patch::Merge(&images)).await?;
    }
    rig.until_silent().await?;
    let servers = || rig.sandbox.simulator().servers().len();
    rig.measure_for(&format!("{} nodes, nothing changing", servers()), Duration::from_mins(3))
        .await?;

    rig.operator.terminate().await?;
    rig.start_again().await?;
    rig.measure_for("A restart into that cluster", Duration::from_secs(100)).await?;
    rig.measure_drain().await
}

/// In one batch, which takes the most memory.
async fn scale_up(rig: &Rig) -> Result<()> {
    rig.kubectl(&["annotate", "nodepool", "default", &format!("{PAUSED}=true")]).await?;
    let all_seen = format!("{{controller=\"provisioner\"}} {}\n", NODES * PODS_A_NODE);
    let sees_all = async || {
        tokio::time::sleep(Duration::from_secs(10)).await;
        ensure!(rig.operator.metrics().await?.contains(&all_seen), "fewer");
        Ok(())
    };
    let open = async {
        eventually("the operator sees every pod", PATIENCE, sees_all).await?;
        rig.kubectl(&["annotate", "nodepool", "default", &format!("{PAUSED}-")]).await
    };
    tokio::try_join!(rig.deploy("app", NODES), open).map(drop)
}
