//! `cargo xtask bench`: the tables of `docs/performance.md`, measured through the real binary.

mod cluster;
mod consolidation;
mod day;
mod decision;
mod files;
mod generate;
mod operator;
mod pass;
mod plans;
mod requests;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::objects::manifests;
use crate::sandbox_session as session;

const POD_AUTOSCALER: &str = "pod-autoscaler";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure
    #[arg(value_enum, default_values = ["plans", "scale"])]
    parts: Vec<Part>,
    /// Measure this binary instead of a release build
    #[arg(long, value_name = "PATH")]
    operator: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// The cost and time of `plan` on the workloads, beside Karpenter's (seconds)
    Plans,
    /// The time of `plan` on large generated workloads (a minute)
    Scale,
    /// The time and memory of the commands on dumps of large clusters (minutes)
    Files,
    /// What a sandbox ends up running, with and without steering (minutes)
    Cluster,
    /// The operator's time to plan one more pod in a large sandbox (minutes)
    Pass,
    /// The invoice, evictions and waiting of four simulated days (10 minutes with --release)
    Day,
    /// The time of one consolidation decision in a large cluster (a minute)
    Decision,
    /// What consolidation makes of a dear fleet in a sandbox (15 minutes)
    Consolidation,
    /// The requests that launching, keeping and deleting nodes cost at Hetzner (20 minutes)
    Requests,
    /// The operator's memory, CPU and requests to the API server, up to 200 nodes (20 minutes)
    Footprint,
    /// The same with 2,000 nodes and 50,000 pods (10 minutes, and 8 GB for the API server)
    Large,
    /// Its memory and its metric series while pods and nodes come and go (25 minutes)
    Churn,
    /// The time from a pending pod to the order of its server (a minute)
    Latency,
    /// The operator on Cluster API, up to 100 nodes (5 minutes)
    Machines,
    /// pod-autoscaler with up to 500 autoscalers. With --operator, it must lie beside that (a minute)
    Autoscalers,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let measure = async {
        let in_process =
            |part: &Part| matches!(part, Part::Day | Part::Decision | Part::Autoscalers);
        let binary = match &args.operator {
            Some(path) => std::path::absolute(path)?,
            None if args.parts.iter().all(in_process) => PathBuf::new(),
            None => session::build(true).await?,
        };
        for part in &args.parts {
            match part {
                Part::Plans => plans::against_karpenter(&binary)?,
                Part::Scale => plans::at_scale(&binary)?,
                Part::Files => files::run(&binary)?,
                Part::Cluster => cluster::run(&binary).await?,
                Part::Pass => pass::run(&binary).await?,
                Part::Day => interruptibly(day::run).await?,
                Part::Decision => interruptibly(decision::run).await?,
                Part::Consolidation => Box::pin(consolidation::run(&binary)).await?,
                Part::Footprint => Box::pin(operator::footprint(&binary)).await?,
                Part::Large => Box::pin(operator::large(&binary)).await?,
                Part::Churn => Box::pin(operator::churn(&binary)).await?,
                Part::Latency => Box::pin(operator::latency(&binary)).await?,
                Part::Machines => Box::pin(operator::machines(&binary)).await?,
                Part::Autoscalers => {
                    let program = match args.operator {
                        Some(_) => binary.with_file_name(POD_AUTOSCALER),
                        None => session::build_program(POD_AUTOSCALER, true).await?,
                    };
                    Box::pin(operator::autoscalers(&program)).await?;
                }
                Part::Requests => Box::pin(requests::run(&binary)).await?,
            }
            println!();
        }
        Ok(())
    };
    session::run_until_signal(measure).map(drop)
}

/// On a thread of its own, so that a signal is not kept waiting.
async fn interruptibly(work: fn() -> Result<()>) -> Result<()> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || done.send(work()));
    outcome.await?
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    hourly_cost: f64,
    lower_bound: f64,
    nodes: Vec<serde::de::IgnoredAny>,
}

fn workload(name: &str) -> Result<Vec<Value>> {
    let path = crate::workspace_root().join(format!("xtask/workloads/{name}.yaml"));
    Ok(serde_saphyr::from_multiple(&std::fs::read_to_string(path)?)?)
}

/// An empty cluster in which the pods of `objects` are pending.
fn snapshot(objects: &[Value]) -> Result<planner::Snapshot> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(manifests(objects).as_bytes())?;
    let args =
        inspect::PlanArgs { files: vec![file.path().into()], ..inspect::PlanArgs::default() };
    Ok(inspect::snapshot(&args)?)
}

/// Runs `plan`, and gives the least time of `runs` for the whole process.
fn plan(binary: &Path, objects: &[Value], runs: usize) -> Result<(Plan, Duration)> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(manifests(objects).as_bytes())?;
    let run = |_| {
        let started = Instant::now();
        let output =
            Command::new(binary).args(["plan", "-o", "json", "-f"]).arg(file.path()).output()?;
        let took = started.elapsed();
        ensure!(
            output.status.success(),
            "plan left pods out: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok((serde_json::from_slice(&output.stdout)?, took))
    };
    (0..runs)
        .map(run)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .min_by_key(|(_, took)| *took)
        .context("no run")
}

fn header(titles: &[&str]) {
    println!("| {} |\n| ---{} |", titles.join(" | "), " | --:".repeat(titles.len() - 1));
}
