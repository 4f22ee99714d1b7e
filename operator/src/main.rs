//! Karpenter for Hetzner Cloud: turns pending pods into the cheapest servers that fit.

mod flags;
mod go_flags;
mod operate;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use inspect::{PlanArgs, Verdict};

/// Karpenter for Hetzner Cloud. With no command, it runs the operator.
///
/// The operator takes its Hetzner token from HCLOUD_TOKEN or a file, and its cluster from KUBECONFIG
/// or the pod's service account.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    operator: flags::Flags,
}

#[derive(Parser)]
enum Command {
    /// Show which servers would be bought for some manifests. Needs no cluster and no token
    ///
    /// Exits with 0 when every pod is placed, 1 when some are not, and 2 for bad input.
    Plan(PlanArgs),
    /// Print the CRDs, for `kubectl apply --server-side --force-conflicts -f -`
    Crds,
}

const SOME_UNPLACED: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    // A command is parsed alone, so that a stray variable of the operator's cannot fail it.
    let first = std::env::args_os().nth(1).and_then(|word| word.into_string().ok());
    if first.is_some_and(|word| Command::has_subcommand(&word)) {
        return match Command::parse() {
            Command::Plan(args) => plan(&args),
            Command::Crds => crds(),
        };
    }
    let command = go_flags::accept(Cli::command());
    let words = std::env::args_os().map(|word| go_flags::with_two_dashes(&command, word));
    let cli = Cli::from_arg_matches(&command.clone().get_matches_from(words));
    match operate::run(&cli.unwrap_or_else(|error| error.exit()).operator) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn plan(args: &PlanArgs) -> ExitCode {
    let report = match inspect::plan(args) {
        Ok(report) => report,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::from(BAD_INPUT);
        }
    };
    if !print(&report.output) {
        return ExitCode::from(BAD_INPUT);
    }
    for warning in &report.warnings {
        eprintln!("warning: {warning}");
    }
    match report.verdict {
        Verdict::AllPlaced => ExitCode::SUCCESS,
        Verdict::SomeUnplaced => ExitCode::from(SOME_UNPLACED),
    }
}

fn crds() -> ExitCode {
    let list =
        serde_json::json!({"apiVersion": "v1", "kind": "List", "items": hcloud_provider::crds()});
    if print(&format!("{list:#}\n")) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Says whether that worked. A reader such as `head` may stop early.
fn print(text: &str) -> bool {
    let failure = std::io::stdout().write_all(text.as_bytes()).err();
    let failure = failure.filter(|error| error.kind() != ErrorKind::BrokenPipe);
    failure.inspect(|error| eprintln!("error: cannot write the output: {error}")).is_none()
}
