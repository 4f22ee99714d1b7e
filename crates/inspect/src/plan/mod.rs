//! The `plan` command: what would be bought for some manifests in an empty cluster.

mod json;
mod snapshot;
mod text;

use std::path::PathBuf;

use hcloud_provider::ZoneLabel;
use planner::{ASSUMED_MEMORY, MinValuesPolicy, Plan, PreferencePolicy, Snapshot};

use crate::InputError;
use crate::input::printable;
use crate::manifests::Manifests;

/// What one of Hetzner's private networks holds.
const NETWORK_SERVERS: usize = 100;
/// How many workloads a warning names.
const NAMED: usize = 5;

/// The arguments of `plan`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PlanArgs {
    /// Manifests with NodePools, HCloudNodeClasses and workloads; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., required = true)]
    pub files: Vec<PathBuf>,
    /// A saved answer of GET /v1/server_types, instead of the built-in price list
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
    /// What Nodes get as their zone: datacenter (nbg1-dc3) or location (nbg1)
    #[arg(long, value_name = "MODE", default_value = "datacenter")]
    pub zone_label: ZoneLabel,
    /// Buy no more servers than this, as a quota or a full network would force
    #[arg(long, value_name = "N")]
    pub max_servers: Option<u32>,
    /// Respect pods' preferred affinity and ScheduleAnyway spreads, or Ignore them
    #[arg(long, value_name = "POLICY", default_value = "Respect")]
    pub preference_policy: PreferencePolicy,
    /// Whether a pool's minValues is Strict or BestEffort
    #[arg(long, value_name = "POLICY", default_value = "Strict")]
    pub min_values_policy: MinValuesPolicy,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

/// How to print a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A summary for people
    #[default]
    Text,
    /// Every node with its pods
    Json,
}

/// Whether a plan covers everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every pod has a node.
    AllPlaced,
    /// Some pods would stay pending.
    SomeUnplaced,
}

/// What `plan` has to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Whether the plan covers everything.
    pub verdict: Verdict,
    /// The plan, for standard output.
    pub output: String,
    /// What the user should know about it, a line each, for standard error.
    pub warnings: Vec<String>,
}

/// Plans offline. It reads the given files and contacts nothing.
pub fn plan(args: &PlanArgs) -> Result<Report, InputError> {
    let manifests = Manifests::load(&args.files)?;
    let mut warnings = Vec::new();
    if !manifests.uncounted.is_empty() {
        let kinds: Vec<_> = manifests.uncounted.iter().map(String::as_str).collect();
        warnings.push(format!("these kinds are not taken into account: {}", kinds.join(", ")));
    }
    let snapshot = snapshot::build(args, manifests, &mut warnings)?;
    let plan = planner::provision(&snapshot);
    warnings.extend(assumed_memory(&snapshot));
    if args.max_servers.is_none() && plan.launches.len() > NETWORK_SERVERS {
        warnings.push(format!(
            "a private network holds {NETWORK_SERVERS} servers, and this plan has {}: see what fits with --max-servers",
            plan.launches.len()
        ));
    }
    Ok(Report {
        verdict: if plan.unplaced.is_empty() { Verdict::AllPlaced } else { Verdict::SomeUnplaced },
        output: render(args, &snapshot, &plan),
        warnings: warnings.iter().map(|warning| printable(warning).to_string()).collect(),
    })
}

/// The empty cluster with pending pods that [`plan`] would plan for.
pub fn snapshot(args: &PlanArgs) -> Result<Snapshot, InputError> {
    snapshot::build(args, Manifests::load(&args.files)?, &mut Vec::new())
}

fn render(args: &PlanArgs, snapshot: &Snapshot, plan: &Plan) -> String {
    match args.output {
        Format::Json => json::render(snapshot, plan),
        Format::Text => text::render(snapshot, plan, args.catalog.as_deref()),
    }
}

fn assumed_memory(snapshot: &Snapshot) -> Option<String> {
    let lacking: Vec<_> =
        snapshot.pending.iter().filter(|group| group.pod.shape.lacks_memory_request()).collect();
    let mut names: Vec<_> = lacking
        .iter()
        .take(NAMED)
        .map(|group| format!("{}/{}", group.pod.namespace, group.name))
        .collect();
    if lacking.len() > NAMED {
        names.push(format!("{} more", lacking.len() - NAMED));
    }
    let daemons =
        snapshot.daemon_sets.iter().filter(|daemon| daemon.shape.lacks_memory_request()).count();
    if daemons > 0 {
        names.push(format!("{daemons} of the DaemonSets"));
    }
    let assumed = ASSUMED_MEMORY.to_binary_string();
    (!names.is_empty())
        .then(|| format!("a pod with no memory request counts as {assumed}: {}", names.join(", ")))
}
