//! The requests that the operator makes of Hetzner, with every timing at its default.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::{Operator, Sandbox, SandboxConfig, eventually};

use super::cluster::until_none_is_pending;
use super::{header, manifests};
use crate::objects::{class, deployment, pool};

const PATIENCE: Duration = Duration::from_mins(10);
/// A whole number of every refresh but that of the prices.
const WINDOW: Duration = Duration::from_mins(15);
const CHURN_EVERY: Duration = Duration::from_secs(2);

pub(super) async fn run(binary: &Path) -> Result<()> {
    header(&["Nodes", "Launch, a node", "Deletion, a node", "An hour, with pod churn"]);
    for (nodes, is_watched) in [(1, false), (30, false), (100, true)] {
        let mut config = SandboxConfig::default();
        config.simulator.create_time = Duration::from_secs(10);
        config.simulator.delete_time = Duration::from_secs(3);
        config.nodes.boot_delay = Duration::from_secs(10);
        let sandbox = Sandbox::start(config).await?;
        let operator = Operator::command(binary).start(&sandbox)?;
        operator.wait_ready().await?;
        let kubectl = async |line: &str| {
            sandbox.control_plane().kubectl(&line.split(' ').collect::<Vec<_>>()).await
        };
        sandbox
            .apply(&manifests(&[
                class(&json!({"firewallIDs": [1], "sshKeyIDs": [1]})),
                pool("default", &["cx23"]),
            ]))
            .await?;
        kubectl("wait --for=condition=Ready nodepool/default").await?;
        // Past the look for empty placement groups at start-up.
        tokio::time::sleep(Duration::from_secs(15)).await;

        let mut counted = sandbox.simulator().stats().requests;
        let mut spent = || {
            let total = sandbox.simulator().stats().requests;
            u32::try_from(total - std::mem::replace(&mut counted, total)).map(f64::from)
        };
        sandbox.apply(&deployment("web", nodes, 1500, 200, json!({})).to_string()).await?;
        until_servers(&sandbox, nodes).await?;
        until_none_is_pending(&sandbox).await?;
        let launch = spent()? / f64::from(nodes);

        let mut hourly = String::new();
        if is_watched {
            sandbox.apply(&deployment("job", 1, 10, 200, json!({})).to_string()).await?;
            let started = Instant::now();
            while started.elapsed() < WINDOW {
                kubectl("delete pods -l app=job --wait=false").await?;
                tokio::time::sleep(CHURN_EVERY).await;
            }
            hourly = format!("{:.0}", spent()? * 3600.0 / WINDOW.as_secs_f64());
        }

        kubectl("delete deployments,nodepools --all").await?;
        kubectl("wait --for=delete nodeclaims --all --timeout=10m").await?;
        until_servers(&sandbox, 0).await?;
        println!("| {nodes} | {launch:.1} | {:.1} | {hourly} |", spent()? / f64::from(nodes));
    }
    Ok(())
}

async fn until_servers(sandbox: &Sandbox, count: u32) -> Result<()> {
    let has_them = async || {
        let servers = sandbox.simulator().servers().len();
        ensure!(servers == count as usize, "{servers}");
        Ok(())
    };
    eventually("there are as many servers as pods", PATIENCE, has_them).await
}
