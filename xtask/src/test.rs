//! `cargo xtask test`: every test, after fetching the programs that some of them need.

use std::{env, ffi::OsString, os::unix::process::CommandExt};

use anyhow::{Context, Result};
use testkit::binaries;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Passed on to `cargo test --workspace`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // Fetched once up front, a failure is one message rather than one for each test.
    binaries::locate(binaries::CONTROL_PLANE)?;
    binaries::helm()?;
    // clap swallows a leading `--`, which cargo needs to tell its arguments from the tests'.
    let separator = env::args_os().nth(2).filter(|first| first == "--");
    // Cargo takes this process's place, so signals and the exit status are its own.
    let error =
        crate::cargo().args(["test", "--workspace"]).args(separator).args(&args.arguments).exec();
    Err(error).context("cannot run cargo")
}
