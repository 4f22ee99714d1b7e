//! How long the operator takes to plan one more pod in a large cluster, snapshot included.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::{Operator, Sandbox, SandboxConfig, eventually};

use super::cluster::until_none_is_pending;
use super::{header, manifests, workload};
use crate::objects::{apart, deployment};

const NODES: u32 = 1_000;
const PODS_PER_NODE: u32 = 20;
/// Nodes are added in steps, so that their kubelets keep up on a small machine.
const NODES_AT_ONCE: u32 = 100;
const SAMPLES: u32 = 7;
const PATIENCE: Duration = Duration::from_mins(10);

pub(super) async fn run(binary: &Path) -> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.network_server_limit = 0;
    let sandbox = Sandbox::start(config).await?;
    let operator = Operator::command(binary).start(&sandbox)?;
    operator.wait_ready().await?;
    let mut setup = workload("small-shop")?;
    setup.retain(|object| object["kind"] == "NodePool" || object["kind"] == "HCloudNodeClass");
    sandbox.apply(&manifests(&setup)).await?;
    for first in (0..NODES).step_by(NODES_AT_ONCE as usize) {
        fill_nodes(&sandbox, first..first + NODES_AT_ONCE).await?;
    }

    let mut millis = Vec::new();
    for sample in 0..SAMPLES {
        // It fits on no node, and has a rule that makes every running pod matter.
        let name = format!("extra-{sample}");
        sandbox.apply(&deployment(&name, 1, 1900, 512, apart(&name)).to_string()).await?;
        until_none_is_pending(&sandbox).await?;
        let logs = operator.logs();
        let line = logs
            .lines()
            .rfind(|line| line.contains("planned new nodes"))
            .context("nothing was planned")?;
        millis.push(
            serde_json::from_str::<Value>(line)?["milliseconds"]
                .as_f64()
                .context("no time was logged")?,
        );
    }
    millis.sort_by(f64::total_cmp);
    header(&["Nodes", "Running pods", "Least ms", "Median ms", "Most ms"]);
    let [least, median, most] = [0, millis.len() / 2, millis.len() - 1].map(|index| millis[index]);
    println!("| {NODES} | {} | {least:.1} | {median:.1} | {most:.1} |", NODES * PODS_PER_NODE);
    Ok(())
}

/// Has the operator launch a node for each number, and puts pods of a shape of its own on each.
async fn fill_nodes(sandbox: &Sandbox, numbers: std::ops::Range<u32>) -> Result<()> {
    let claim = |number| {
        json!({
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodeClaim",
            "metadata": {"name": format!("node-{number}")},
            "spec": {
                "nodeClassRef": {"group": "karpenter.hetzner.cloud", "kind": "HCloudNodeClass", "name": "default"},
                "requirements": [{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["cx23"]}],
            },
        })
    };
    sandbox.apply(&manifests(&numbers.clone().map(claim).collect::<Vec<_>>())).await?;
    let kubectl = async |arguments: &[&str]| sandbox.control_plane().kubectl(arguments).await;
    let have_joined = async || {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let nodes = kubectl(&["get", "nodes", "-l", "karpenter.sh/initialized", "-o", "name"])
            .await?
            .lines()
            .count();
        ensure!(nodes == numbers.end as usize, "{nodes} nodes");
        Ok(())
    };
    eventually("the nodes have joined", PATIENCE, have_joined).await?;

    let pods = |number: u32| {
        let pinned = json!({"nodeName": format!("node-{number}")});
        deployment(
            &format!("app-{number}"),
            PODS_PER_NODE,
            50 + number % 40,
            64 + number / 40,
            pinned,
        )
    };
    sandbox.apply(&manifests(&numbers.clone().map(pods).collect::<Vec<_>>())).await?;
    let last = format!("deployment/app-{}", numbers.end - 1);
    kubectl(&["wait", "--for=condition=Available", "--timeout=10m", &last]).await?;
    until_none_is_pending(sandbox).await
}
