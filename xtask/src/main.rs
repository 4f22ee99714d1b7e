//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod chaos;
mod codegen;
mod demo;
mod demo_report;
mod layers;
mod objects;
mod sandbox;
mod sandbox_session;
mod test;
mod vendor;

// The manifest says why it is there.
use jsonschema as _;

use std::{
    env,
    path::PathBuf,
    process::{Command, ExitCode},
};

use clap::Parser;

/// Development tasks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Watch the operator buy servers for an example shop and give them back, all on this machine
    Demo(demo::Args),
    /// Run a real control plane, a simulated Hetzner project and the operator, until Ctrl-C
    Sandbox(sandbox::Args),
    /// Run every test, fetching the control plane's programs first
    Test(test::Args),
    /// Measure what plans cost, how fast they are made, and how well a cluster follows them
    Bench(bench::Args),
    /// Run the operator under random workload changes and faults, and check what it does
    Chaos(chaos::Args),
    /// Generate the CRDs and the API reference from the Rust types
    Codegen(codegen::Args),
    /// Fetch the CRDs of Karpenter and check that ours equal them
    VendorCoreCrds(vendor::Args),
    /// Check that no crate depends on one that it must not know
    CheckLayers,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Demo(args) => demo::run(&args),
        Task::Sandbox(args) => sandbox::run(&args),
        Task::Test(args) => test::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Chaos(args) => chaos::run(&args),
        Task::Codegen(args) => codegen::run(args),
        Task::VendorCoreCrds(args) => vendor::run(args),
        Task::CheckLayers => layers::run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The folder that holds the workspace's `Cargo.toml`.
pub(crate) fn workspace_root() -> PathBuf {
    let mut folder = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    folder.pop();
    folder
}

/// The cargo that started this program, set up as if the user had run it in the workspace.
pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace_root());
    // `cargo run` describes xtask's package in these. Build scripts that watch them, such as
    // ring's, would see a change and rebuild everything above them.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}
