//! The commands, and what each of them answers with.

use serde::Serialize;

use crate::text::{Screen, Warnings};
use crate::{ClusterArgs, DoctorArgs, ExplainArgs, InputError, PlanArgs, PurgeArgs, TopArgs};

/// Everything that this crate offers on a command line.
#[derive(Clone, Debug, clap::Subcommand)]
pub enum Command {
    /// Show what would be bought for some manifests, or what would become of a cluster
    #[command(after_help = "\
Examples:
  karpenter-hetzner plan -f deploy/                  price a folder of manifests
  helm template ./shop | karpenter-hetzner plan -f -
  karpenter-hetzner plan -f deploy/ --sold-out cx,cax
  karpenter-hetzner plan --cluster                   what would be saved
  karpenter-hetzner plan --cluster -f nodepool.yaml  preview a change

Exits with 0 when every pod is placed, 1 when some are not, and 2 for bad input.")]
    Plan(PlanArgs),
    /// Say why a pod is pending, or why a node is kept
    #[command(after_help = "\
Examples:
  karpenter-hetzner explain pod web-5d9c7-x2x4k -n shop
  karpenter-hetzner explain node default-8kq2w")]
    Explain(ExplainArgs),
    /// List the nodes with their price, fill, paid time and what keeps them
    #[command(after_help = "\
Examples:
  karpenter-hetzner top
  karpenter-hetzner top --watch")]
    Top(TopArgs),
    /// Print a cluster's state without secrets, for plan, explain and top to replay
    #[command(after_help = "\
Examples:
  karpenter-hetzner snapshot >cluster.json
  karpenter-hetzner plan -f cluster.json")]
    Snapshot(ClusterArgs),
    /// Check the token, the cluster and the node classes, and say how to fix them
    #[command(after_help = "\
Example:
  HCLOUD_TOKEN_FILE=token.txt karpenter-hetzner doctor

Exits with 1 if a check fails.")]
    Doctor(DoctorArgs),
    /// List what a cluster has left in its Hetzner project, and delete it if confirmed
    #[command(after_help = "\
Examples:
  karpenter-hetzner purge --cluster-name staging
  karpenter-hetzner purge --cluster-name staging --confirm staging

Exits with 1 if something that was to be deleted is left.")]
    Purge(PurgeArgs),
}

impl Command {
    /// Runs it, with its text laid out for `screen`.
    pub fn run(self, screen: Screen) -> Result<Report, InputError> {
        match self {
            Self::Plan(args) => crate::plan(&PlanArgs { screen, ..args }),
            Self::Explain(args) => crate::explain(&args, screen),
            Self::Top(args) => crate::top(&args, screen),
            Self::Snapshot(args) => crate::save(&args),
            Self::Doctor(args) => crate::doctor(&args, screen),
            Self::Purge(args) => crate::purge(&args, screen),
        }
    }
}

/// How to print an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// For programs, with nothing left out
    Json,
}

impl Format {
    pub(crate) fn render(self, answer: &impl Serialize, text: impl FnOnce() -> String) -> String {
        match self {
            Self::Text => text(),
            // Plain structs with string keys cannot fail to serialise.
            Self::Json => serde_json::to_string_pretty(answer).unwrap_or_default() + "\n",
        }
    }
}

/// How a command has come out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A plan has a node for every pod.
    AllPlaced,
    /// Some pods would stay pending.
    SomeUnplaced,
    /// Any other command has nothing to complain of.
    Done,
    /// A check or a deletion has failed.
    Failed,
}

/// What a command has to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// How it has come out.
    pub verdict: Verdict,
    /// The answer, for standard output.
    pub output: String,
    /// What the user should know about it, a line each, for standard error.
    pub warnings: Vec<String>,
}

impl Report {
    pub(crate) fn new(verdict: Verdict, output: String, warnings: Warnings) -> Self {
        Self { verdict, output, warnings: warnings.into_lines() }
    }
}

/// Runs `work` on a thread of its own, so that the caller may be inside a runtime or outside.
pub(crate) fn block_on<T: Send>(
    work: impl AsyncFnOnce() -> Result<T, InputError> + Send,
) -> Result<T, InputError> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| InputError::new("cannot start", error))?.block_on(work())
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
