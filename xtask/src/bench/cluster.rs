//! What a running cluster ends up paying, beside what `plan` printed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use serde_json::{Value, json};
use testkit::{Operator, Sandbox, SandboxConfig, eventually};

use super::{header, manifests, plan, workload};

const BOOT_SPREAD: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_mins(5);

pub(super) async fn run(binary: &Path) -> Result<()> {
    header(&["Workload", "Plan, EUR/h", "Steered ×", "Seconds", "Not steered ×", "Seconds"]);
    for name in ["microservices", "microservices-cpx", "dedicated"] {
        let mut objects = workload(name)?;
        for pool in objects.iter_mut().filter(|object| object["kind"] == "NodePool") {
            // A server that was bought in vain stays, and counts.
            pool["spec"]["disruption"] = json!({"consolidateAfter": "Never"});
        }
        let planned = plan(binary, &objects, 1)?.0.hourly_cost;
        let mut cells = Vec::new();
        for steering in ["true", "false"] {
            let (cost, took) = Box::pin(scale_up(binary, &objects, steering)).await?;
            cells.push(format!("{:.3} | {}", cost / planned, took.as_secs()));
        }
        println!("| {name} | {planned:.4} | {} |", cells.join(" | "));
    }
    Ok(())
}

/// The hourly cost once every pod runs, and the time from the pool's creation until then.
async fn scale_up(binary: &Path, objects: &[Value], steering: &str) -> Result<(f64, Duration)> {
    let mut config = SandboxConfig::default();
    config.nodes.boot_spread = BOOT_SPREAD;
    let sandbox = Sandbox::start(config).await?;
    let operator = Operator::command(binary).env("STEERING", steering).start(&sandbox)?;
    operator.wait_ready().await?;

    // The pods first, so that they make one batch as they do for `plan`.
    let (pools, rest): (Vec<_>, Vec<_>) =
        objects.iter().partition(|object| object["kind"] == "NodePool");
    sandbox.apply(&manifests(rest)).await?;
    let pods: u64 = objects.iter().filter_map(|object| object["spec"]["replicas"].as_u64()).sum();
    let all_seen = format!("{{controller=\"provisioner\"}} {pods}\n");
    let sees_all = async || {
        ensure!(operator.metrics().await?.contains(&all_seen), "fewer");
        Ok(())
    };
    eventually("the operator sees every pod", PATIENCE, sees_all).await?;
    let started = Instant::now();
    sandbox.apply(&manifests(pools)).await?;
    until_none_is_pending(&sandbox).await?;
    Ok((
        sandbox.simulator().servers().iter().map(|server| server.hourly_price).sum(),
        started.elapsed(),
    ))
}

pub(super) async fn until_none_is_pending(sandbox: &Sandbox) -> Result<()> {
    let api = Api::<PartialObjectMeta<Pod>>::all(sandbox.client());
    let none_is_pending = async || {
        // Seldom, since the measurement shares its cores with the cluster.
        tokio::time::sleep(Duration::from_secs(2)).await;
        let pending =
            api.list(&ListParams::default().fields("status.phase=Pending").limit(1)).await?;
        ensure!(pending.items.is_empty(), "{:?} is pending", pending.items[0].metadata.name);
        Ok(())
    };
    eventually("every pod runs", PATIENCE, none_is_pending).await
}
