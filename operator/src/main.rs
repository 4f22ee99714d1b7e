//! Karpenter for Hetzner Cloud: turns pending pods into the cheapest servers that fit.

mod flags;
mod go_flags;
mod operate;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use inspect::{Provider, Screen, Verdict};

/// Karpenter for Hetzner Cloud. With no command, it runs the operator.
///
/// The operator takes its Hetzner token from HCLOUD_TOKEN or a file, and its cluster from KUBECONFIG
/// or the pod's service account.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "Options of the operator")]
    operator: flags::Flags,
}

#[derive(Parser)]
enum Command {
    #[command(flatten)]
    Inspect(Box<inspect::Command>),
    /// Print the CRDs, for `kubectl apply --server-side --force-conflicts -f -`
    Crds {
        /// Whose node class to include
        #[arg(long, env, value_enum, default_value_t)]
        cloud_provider: Provider,
    },
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(karpenter-hetzner completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

const EXAMPLES: &str = "\
Examples:
  karpenter-hetzner plan --cluster    see what the operator would save
  karpenter-hetzner plan -f deploy/   price manifests, with no cluster
  karpenter-hetzner doctor            check an installation";
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    // A command is parsed alone, so that a stray variable of the operator's cannot fail it.
    let first = std::env::args_os().nth(1).and_then(|word| word.into_string().ok());
    if first.is_some_and(|word| Command::has_subcommand(&word)) {
        return run(parse(
            go_flags::unset_blank_variables(Command::command()),
            std::env::args_os(),
        ));
    }
    let command = go_flags::accept(Cli::command());
    let words = std::env::args_os().map(|word| go_flags::with_two_dashes(&command, word));
    match operate::run(&parse::<Cli>(command.clone(), words).operator) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn parse<T: FromArgMatches>(command: clap::Command, words: impl Iterator<Item = OsString>) -> T {
    T::from_arg_matches(&command.get_matches_from(words)).unwrap_or_else(|error| error.exit())
}

fn run(command: Command) -> ExitCode {
    let (output, warnings, verdict) = match command {
        Command::Inspect(command) => match command.run(screen(&std::io::stdout())) {
            Ok(report) => (report.output.into_bytes(), report.warnings, report.verdict),
            Err(error) => {
                eprint!("{}", screen(&std::io::stderr()).remark("error: ", error));
                return ExitCode::from(BAD_INPUT);
            }
        },
        Command::Crds { cloud_provider } => {
            let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": cloud_provider.crds()});
            (format!("{list:#}\n").into_bytes(), Vec::new(), Verdict::Done)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Cli::command(),
                env!("CARGO_BIN_NAME"),
                &mut script,
            );
            (script, Vec::new(), Verdict::Done)
        }
    };
    // A reader such as `head` may stop early.
    if let Err(error) = std::io::stdout().write_all(&output)
        && error.kind() != ErrorKind::BrokenPipe
    {
        eprintln!("error: cannot write the output: {error}");
        return ExitCode::from(BAD_INPUT);
    }
    for warning in warnings {
        eprint!("{}", screen(&std::io::stderr()).remark("warning: ", warning));
    }
    match verdict {
        Verdict::AllPlaced | Verdict::Done => ExitCode::SUCCESS,
        Verdict::SomeUnplaced | Verdict::Failed => ExitCode::FAILURE,
    }
}

fn screen(out: &(impl AsFd + anstream::stream::RawStream)) -> Screen {
    Screen {
        width: terminal_size::terminal_size_of(out).map(|(width, _)| width.0.into()),
        has_colour: anstream::AutoStream::choice(out) != anstream::ColorChoice::Never,
    }
}
