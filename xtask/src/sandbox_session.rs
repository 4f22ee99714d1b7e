//! What `sandbox`, `demo` and `bench` share: the operator's binary, and stopping on a signal.

use std::{env, ffi::OsStr, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use testkit::{Operator, Sandbox, guard::Guardian};
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
};

const OPERATOR: &str = "karpenter-hetzner";

/// Which operator to run.
#[derive(clap::Args)]
#[group(id = "which-operator", multiple = false)]
pub(crate) struct OperatorArgs {
    /// Build the operator with optimisations
    #[arg(long)]
    release: bool,
    /// Run this binary instead of building the operator
    #[arg(long, value_name = "PATH")]
    operator: Option<PathBuf>,
}

impl OperatorArgs {
    /// Returns the binary, building it first unless one was given.
    pub(crate) async fn binary(&self) -> Result<PathBuf> {
        let Some(path) = &self.operator else { return build(self.release).await };
        ensure!(path.is_file(), "--operator {}: there is no such file", path.display());
        Ok(std::path::absolute(path)?)
    }
}

pub(crate) async fn build(release: bool) -> Result<PathBuf> {
    build_program(OPERATOR, release).await
}

pub(crate) async fn build_program(name: &str, release: bool) -> Result<PathBuf> {
    let guardian = Guardian::start()?;
    let mut cargo = crate::cargo();
    guardian.adopt(&mut cargo);
    // Without `--package`, features resolve as they did for xtask, so dependencies are built once.
    cargo.args(["build", "--bin", name, "--message-format=json-render-diagnostics"]);
    cargo.args(release.then_some("--release")).stdout(Stdio::piped());
    let build = Command::from(cargo).spawn().context("cannot run cargo")?;
    let output = build.wait_with_output().await?;
    ensure!(output.status.success(), "the operator does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo did not say where the operator's binary is")
}

/// The size of the simulated network, which the operator is told too.
pub(crate) fn network_server_limit() -> Result<usize> {
    let Ok(text) = env::var("NETWORK_SERVER_LIMIT") else {
        return Ok(hcloud_sim::Config::default().network_server_limit);
    };
    text.parse().ok().with_context(|| {
        format!("NETWORK_SERVER_LIMIT is {text:?}: give a whole number, or 0 for no limit")
    })
}

/// Starts the operator and waits until it is ready.
///
/// The user's variables reach it, so that `LOG_LEVEL=debug` works, except those that could point
/// it away from the sandbox.
pub(crate) async fn start_operator(binary: PathBuf, sandbox: &Sandbox) -> Result<Operator> {
    let fixed = sandbox.env();
    let command = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| !fixed.iter().any(|(it, _)| it == name) && !leads_outside(name))
        .fold(Operator::command(binary), |command, (name, value)| command.env(name, value));
    let operator = command.start(sandbox)?;
    operator.wait_ready().await?;
    Ok(operator)
}

fn leads_outside(variable: &str) -> bool {
    variable == "BIND_ADDRESS"
        || variable.starts_with("KUBERNETES_")
        || variable.starts_with("KUBE_RS_")
        || variable.to_ascii_uppercase().ends_with("_PROXY")
}

/// How a session ended, if not with an error.
pub(crate) enum Ending {
    Finished,
    Signalled,
}

/// Runs `session` until it ends or SIGINT or SIGTERM arrives. Either way it is then dropped, which
/// stops everything that it started.
pub(crate) fn run_until_signal(session: impl Future<Output = Result<()>>) -> Result<Ending> {
    let runtime = tokio::runtime::Runtime::new()?;
    let ending = runtime.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            biased;
            _ = interrupt.recv() => Ok(Ending::Signalled),
            _ = terminate.recv() => Ok(Ending::Signalled),
            outcome = session => outcome.map(|()| Ending::Finished),
        }
    });
    // A download may still be blocking a thread. Its guardian ends it when this process exits.
    runtime.shutdown_background();
    ending
}

/// Resolves when a part of the sandbox or its operator stops.
pub(crate) async fn failure(sandbox: &Sandbox, operator: Option<&Operator>) -> anyhow::Error {
    let Some(operator) = operator else { return sandbox.failure().await };
    tokio::select! {
        biased;
        error = sandbox.failure() => error,
        error = operator.failure() => error,
    }
}

/// `text` as a shell reads it back unchanged. Ordinary paths, URLs and tokens need no quotes.
pub(crate) fn shell_word(text: impl AsRef<OsStr>) -> String {
    let text = text.as_ref().to_string_lossy();
    if text.chars().all(|it| it.is_alphanumeric() || "/._-:+@%,=".contains(it)) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_what_was_quoted() {
        assert_eq!(shell_word("http://127.0.0.1:80/v1"), "http://127.0.0.1:80/v1");
        let awkward = "/tmp/it's a $(folder)";
        let script = format!("printf %s {}", shell_word(awkward));
        let output = std::process::Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
        assert_eq!(output.stdout, awkward.as_bytes());
    }
}
