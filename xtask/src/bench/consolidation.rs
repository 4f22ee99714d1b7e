//! What consolidation makes of a dear fleet, and of one that has lost most of its pods.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::{Operator, Sandbox, SandboxConfig};

use super::cluster::until_none_is_pending;
use super::day::replicas;
use super::{header, manifests, plan, workload};

/// A fleet has settled when no server has come or gone for this long.
const SETTLED: Duration = Duration::from_secs(90);
const PATIENCE: Duration = Duration::from_mins(30);
const EVICTIONS: &str = "karpenter_pods_eviction_requests_total{code=\"200\"} ";

pub(super) async fn run(binary: &Path) -> Result<()> {
    let all = workload("microservices")?;
    let (mut dear, mut few) = (all.clone(), all.clone());
    for pool in dear.iter_mut().filter(|object| object["kind"] == "NodePool") {
        let only = json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["ccx53"]});
        pool["spec"]["template"]["spec"]["requirements"]
            .as_array_mut()
            .context("no requirements")?
            .push(only);
    }
    for object in &mut few {
        if let Some(count) = object["spec"]["replicas"].as_u64() {
            object["spec"]["replicas"] = json!(replicas(count.try_into()?, 0.3));
        }
    }

    let sandbox = Sandbox::start(SandboxConfig::default()).await?;
    let operator = Operator::command(binary).start(&sandbox)?;
    operator.wait_ready().await?;
    header(&[
        "Change",
        "Pods",
        "EUR/h",
        "× a fresh plan",
        "Evictions a pod",
        "Servers bought",
        "Seconds to the last change",
    ]);
    let (mut evicted, mut bought) = (0.0, 0);
    for (change, objects) in [("Only ccx53", dear), ("Every type", all), ("70 % fewer pods", few)] {
        let pods: f64 =
            objects.iter().filter_map(|it: &Value| it["spec"]["replicas"].as_f64()).sum();
        let planned = plan(binary, &objects, 1)?.0.hourly_cost;
        sandbox.apply(&manifests(&objects)).await?;
        let took = settle(&sandbox).await?;
        until_none_is_pending(&sandbox).await?;
        let cost: f64 =
            sandbox.simulator().servers().iter().map(|server| server.hourly_price).sum();
        let metrics = operator.metrics().await?;
        let evictions = metrics
            .lines()
            .find_map(|line| line.strip_prefix(EVICTIONS)?.parse().ok())
            .unwrap_or(0.0);
        let created = sandbox.simulator().stats().created;
        println!(
            "| {change} | {pods} | {cost:.4} | {:.3} | {:.2} | {} | {} |",
            cost / planned,
            (evictions - evicted) / pods,
            created - bought,
            took.as_secs()
        );
        (evicted, bought) = (evictions, created);
    }
    Ok(())
}

/// Returns the time until the last change.
async fn settle(sandbox: &Sandbox) -> Result<Duration> {
    let started = Instant::now();
    let (mut seen, mut changed) = (None, started);
    while changed.elapsed() < SETTLED {
        ensure!(started.elapsed() < PATIENCE, "the fleet does not settle");
        tokio::time::sleep(Duration::from_secs(1)).await;
        let stats = sandbox.simulator().stats();
        if seen.replace((stats.created, stats.deleted)) != seen {
            changed = Instant::now();
        }
    }
    Ok(changed - started)
}
