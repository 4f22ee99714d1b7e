//! `cargo xtask chaos`: the real binary on a real control plane, under random changes and faults.

mod faults;
mod referee;
mod replicas;
mod workloads;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, stream};
use hcloud_sim::Effect;
use karpenter_types::NodeClaim;
use testkit::{Relay, Sandbox, SandboxConfig, eventually};
use tokio::time::sleep;

use self::faults::Fault;
use self::referee::Referee;
use self::replicas::Replicas;
use crate::sandbox_session::{self as session, Ending, OperatorArgs};

/// An eviction that is cut short blocks its PodDisruptionBudget for two minutes.
const PATIENCE: Duration = Duration::from_mins(4);
/// Longer than any pause between two steps of the operator's work, under its timings here.
const QUIET: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Decides the changes and the faults. Their timing against the operator still varies
    #[arg(long, value_name = "N")]
    seed: u32,
    /// Run this many seeds, counting up from that one
    #[arg(long, value_name = "N", default_value_t = 1)]
    runs: u32,
    /// How many seeds run at once
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// How often each kind of fault happens in a run
    #[arg(long, value_name = "N", default_value_t = 1)]
    rounds: usize,
    #[command(flatten)]
    operator: OperatorArgs,
}

/// What the parts of one run share.
struct Stage {
    sandbox: Sandbox,
    relay: Relay,
    began: Instant,
    journal: RefCell<Vec<String>>,
    /// The nodes that a fault has taken away, so that their pods are not the operator's doing.
    struck: RefCell<BTreeSet<String>>,
}

impl Stage {
    fn note(&self, what: impl std::fmt::Display) {
        let (now, seconds) = (jiff::Timestamp::now(), self.began.elapsed().as_secs_f64());
        self.journal.borrow_mut().push(format!("{now:.3} {seconds:5.1} {what}\n"));
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let all = async {
        let binary = args.operator.binary().await?;
        let run = async |seed: u32| {
            let logs = tempfile::Builder::new().prefix(&format!("chaos-{seed}-")).tempdir()?;
            let outcome = Box::pin(run_seed(&binary, seed, args.rounds, logs.path())).await;
            match &outcome {
                Ok(summary) => println!("seed {seed} passed {summary}"),
                Err(error) => {
                    println!("seed {seed} FAILED: {error:#}\n  logs: {}", logs.keep().display());
                }
            }
            outcome
        };
        let seeds = stream::iter((args.seed..=u32::MAX).take(args.runs as usize));
        let outcomes: Vec<_> = seeds.map(run).buffer_unordered(args.jobs.get()).collect().await;
        let failed = outcomes.iter().filter(|it| it.is_err()).count();
        println!("{} passed, {failed} failed", outcomes.len() - failed);
        ensure!(failed == 0, "the operator has broken a rule");
        Ok(())
    };
    ensure!(matches!(session::run_until_signal(all)?, Ending::Finished), "interrupted");
    Ok(())
}

async fn run_seed(binary: &Path, seed: u32, rounds: usize, logs: &Path) -> Result<String> {
    let mut config = SandboxConfig { log_dir: Some(logs.into()), ..SandboxConfig::default() };
    config.simulator.record_exchanges = true;
    // The operator's refreshes are sped up as much.
    config.simulator.refill_interval = Duration::from_millis(50);
    config.nodes.boot_spread = Duration::from_secs(1);
    config.nodes.pod_termination = Duration::from_millis(300);
    let sandbox = Sandbox::start(config).await?;
    let relay = Relay::start(&sandbox, sandbox.control_plane().kubeconfig()).await?;
    let (journal, struck) = Default::default();
    let stage = &Stage { sandbox, relay, began: Instant::now(), journal, struck };
    let referee = Referee::new(stage).await?;
    workloads::install(&stage.sandbox).await?;
    let replicas = &Replicas::start(stage, binary)?;

    let play = async {
        storm(stage, replicas, &mut Rng::with_seed(seed.into()), rounds).await?;
        calm(stage).await?;
        referee.finish(&replicas.output().await?)
    };
    let outcome = tokio::select! {
        outcome = play => outcome,
        error = referee.until_broken() => Err(error),
        error = replicas.keep_running() => Err(error),
        error = stage.sandbox.failure() => Err(error),
    };
    if outcome.is_err() {
        stage.note("failed");
        std::fs::write(logs.join("journal.txt"), stage.journal.borrow().concat())?;
        let everything = ["get", "nodeclaims,nodes,nodepools,pods,events", "-A", "-o", "yaml"];
        let objects = stage.sandbox.control_plane().kubectl(&everything).await;
        std::fs::write(logs.join("objects.yaml"), objects.unwrap_or_default())?;
    }
    let (seconds, servers) =
        (stage.began.elapsed().as_secs(), stage.sandbox.simulator().stats().created);
    Ok(format!("in {seconds} s: {servers} servers, {}, {} processes", outcome?, replicas.started()))
}

/// Each kind of fault once a round, with a change to the workloads before each.
async fn storm(stage: &Stage, replicas: &Replicas<'_>, rng: &mut Rng, rounds: usize) -> Result<()> {
    for _ in 0..rounds {
        let mut faults = Fault::ALL;
        rng.shuffle(&mut faults);
        for fault in faults {
            // A generator of its own, as what a step draws depends on the state that it finds.
            workloads::change(stage, &mut rng.fork()).await?;
            sleep(Duration::from_millis(rng.u64(..1500))).await;
            fault.strike(stage, replicas, &mut rng.fork()).await?;
            sleep(Duration::from_millis(rng.u64(..1000))).await;
        }
    }
    Ok(())
}

async fn calm(stage: &Stage) -> Result<()> {
    let hetzner = stage.sandbox.simulator();
    faults::end(stage)?;
    // So that no run passes without an adoption, the last order loses its answer.
    hetzner.inject(hcloud_sim::Fault::always("POST", "/servers", Effect::LoseAnswer));
    workloads::settle(&stage.sandbox).await?;
    let is_ordered = async || {
        workloads::tidy(&stage.sandbox).await?;
        let last = hetzner.servers().into_iter().find(|it| it.name.starts_with(workloads::LAST));
        last.context("there is none")
    };
    let last = eventually("the last pod's server is ordered", PATIENCE, is_ordered).await?;
    hetzner.clear_faults();
    stage.note("the faults have stopped");
    let is_adopted = async || {
        workloads::tidy(&stage.sandbox).await?;
        let claims = stage.sandbox.list::<NodeClaim>().await?;
        let mut ids = claims.iter().filter_map(|it| it.status.as_ref()?.provider_id.as_ref());
        ensure!(ids.any(|it| *it == format!("hcloud://{}", last.id)), "no claim has it");
        Ok(())
    };
    eventually(&format!("{} is adopted", last.name), PATIENCE, is_adopted).await?;
    until_at_rest(stage, QUIET, |_| true).await?;

    stage.note("the workloads are deleted");
    workloads::delete(&stage.sandbox).await?;
    until_at_rest(stage, Duration::ZERO, |servers| servers == 0).await.context("with no pods")
}

async fn until_at_rest(stage: &Stage, time: Duration, is_right: fn(usize) -> bool) -> Result<()> {
    let mut since = None;
    let has_lasted = async || {
        let began = since.take().unwrap_or_else(Instant::now);
        workloads::tidy(&stage.sandbox).await?;
        let servers = stage.sandbox.check_at_rest().await?;
        ensure!(is_right(servers), "{servers} servers");
        since = Some(began);
        ensure!(began.elapsed() >= time, "it has only just come to rest");
        Ok(())
    };
    eventually("the cluster is at rest", PATIENCE, has_lasted).await
}
