//! Karpenter for Hetzner Cloud: turns pending pods into the cheapest servers that fit.

mod flags;
mod operate;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use inspect::{PlanArgs, Verdict};

/// Karpenter for Hetzner Cloud. With no command, it runs the operator.
///
/// The operator takes its Hetzner token from HCLOUD_TOKEN, and its cluster from KUBECONFIG or the
/// pod's service account.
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
}

const SOME_UNPLACED: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    // A command is parsed alone, so that a stray variable of the operator's cannot fail it.
    let first = std::env::args_os().nth(1).and_then(|word| word.into_string().ok());
    if first.is_some_and(|word| Command::has_subcommand(&word)) {
        let Command::Plan(args) = Command::parse();
        return plan(&args);
    }
    match operate::run(&Cli::parse().operator) {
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
    // A reader such as `head` may stop early.
    if let Err(error) = std::io::stdout().write_all(report.output.as_bytes())
        && error.kind() != ErrorKind::BrokenPipe
    {
        eprintln!("error: cannot write the plan: {error}");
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
