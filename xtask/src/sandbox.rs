//! `cargo xtask sandbox`: a cluster and a Hetzner project on loopback, until it is told to stop.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use testkit::{Operator, Sandbox, SandboxConfig, ZoneLabel, guard::TemporaryPath};

use crate::sandbox_session::{self as session, OperatorArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write `env` and `logs/`; other files there are left alone
    #[arg(long)]
    dir: PathBuf,
    /// Start everything but the operator
    #[arg(long, conflicts_with = "which-operator")]
    no_operator: bool,
    /// Sell what this saved answer of `GET /v1/server_types` lists
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// How long a running server takes to register its Node
    #[arg(long, value_name = "N", default_value = "2", value_parser = seconds)]
    boot_seconds: Duration,
    /// Each server takes up to this much longer, so that nodes join at different times
    #[arg(long, value_name = "N", default_value = "0", value_parser = seconds)]
    boot_spread_seconds: Duration,
    /// What a Node's zone is: `fsn1-dc14`, written by the cloud controller manager, or `fsn1`
    #[arg(long, value_name = "MODE", default_value = "datacenter")]
    zone_label: Zones,
    #[command(flatten)]
    operator: OperatorArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Zones {
    Datacenter,
    Location,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let dir = std::path::absolute(&args.dir)?;
    let config = config(args, &dir)?;
    let _lock = claim(&dir).with_context(|| format!("cannot use --dir {}", dir.display()))?;
    session::run_until_signal(serve(args, config, &dir))?;
    eprintln!("The sandbox has stopped.");
    Ok(())
}

async fn serve(args: &Args, config: SandboxConfig, dir: &Path) -> Result<()> {
    let binary = if args.no_operator { None } else { Some(args.operator.binary().await?) };
    let sandbox = Sandbox::start(config).await?;
    let operator = match binary {
        Some(binary) => Some(session::start_operator(binary, &sandbox).await?),
        None => None,
    };
    // Declared last so that it goes first: while the file exists, all is running.
    let env_file = write_env(dir, &sandbox, operator.as_ref())
        .with_context(|| format!("cannot write {}/env", dir.display()))?;
    eprintln!(
        "The sandbox is ready, with its logs in {}. Ctrl-C stops it. In another shell:\n  \
         set -a; . {}; set +a\n  \"$KUBECTL\" get nodes",
        dir.join("logs").display(),
        session::shell_word(env_file.path()),
    );
    Err(session::failure(&sandbox, operator.as_ref()).await)
}

fn config(args: &Args, dir: &Path) -> Result<SandboxConfig> {
    let mut config = SandboxConfig { log_dir: Some(dir.join("logs")), ..SandboxConfig::default() };
    config.nodes.boot_delay = args.boot_seconds;
    config.nodes.boot_spread = args.boot_spread_seconds;
    config.nodes.zone_label = match args.zone_label {
        Zones::Datacenter => ZoneLabel::Datacenter,
        Zones::Location => ZoneLabel::Location,
    };
    config.simulator.network_server_limit = session::network_server_limit()?;
    if let Some(path) = &args.catalog {
        let catalog = fs::read_to_string(path);
        let catalog = catalog.with_context(|| format!("cannot read --catalog {}", path.display()));
        config.simulator.catalog = Some(catalog?);
    }
    Ok(config)
}

/// Makes `dir` this sandbox's own for as long as the returned file is open.
fn claim(dir: &Path) -> Result<File> {
    fs::create_dir_all(dir)?;
    let lock = File::open(dir)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another sandbox is running there"),
        outcome => outcome?,
    }
    // Whoever waits for this file must not take an earlier sandbox's for ours.
    let env_file = dir.join("env");
    match fs::read_to_string(&env_file) {
        Ok(text) if text.lines().any(|line| line.starts_with("SIM_URL=")) => {
            fs::remove_file(env_file)?;
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        _ => bail!("it holds an `env` that no sandbox wrote; move that, or choose another folder"),
    }
    // The other logs are replaced as their programs start, but this time there may be no operator.
    let _ = fs::remove_file(dir.join("logs/operator.log"));
    Ok(lock)
}

fn write_env(dir: &Path, sandbox: &Sandbox, operator: Option<&Operator>) -> Result<TemporaryPath> {
    let mut variables = sandbox.env();
    if let Some(operator) = operator {
        variables.push(("OPERATOR_METRICS_URL", operator.metrics_url().to_owned()));
        variables.push(("OPERATOR_PROBE_URL", operator.probe_url().to_owned()));
    }
    let mut partial = tempfile::NamedTempFile::new_in(dir)?;
    for (name, value) in variables {
        writeln!(partial, "{name}={}", session::shell_word(value))?;
    }
    let env_file = TemporaryPath::new(dir.join("env"))?;
    partial.persist(env_file.path())?;
    Ok(env_file)
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.context("expected a number of seconds, 0 or more")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::Task;

    #[tokio::test]
    async fn env_describes_a_running_sandbox_and_goes_with_it() {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let line = ["xtask", "sandbox", "--no-operator", "--dir", dir.to_str().unwrap()];
        let Task::Sandbox(args) = Task::parse_from(line) else { panic!("another task") };

        let use_it = async {
            let read = async || Ok(fs::read_to_string(dir.join("env"))?);
            let env =
                testkit::eventually("env exists", Duration::from_mins(3), read).await.unwrap();
            let script = r#"set -a; . ./env; "$KUBECTL" get nodepools && curl -s "$SIM_URL/stats""#;
            let mut shell = tokio::process::Command::new("/bin/sh");
            shell.args(["-c", script]).current_dir(dir).env("HOME", dir).env("no_proxy", "*");
            (env, shell.output().await.unwrap())
        };
        let (env, output) = tokio::select! {
            outcome = serve(&args, config(&args, dir).unwrap(), dir) => panic!("{outcome:?}"),
            seen = use_it => seen,
        };

        let names: Vec<_> = env.lines().map(|line| line.split_once('=').unwrap().0).collect();
        assert_eq!(
            names.join(" "),
            "KUBECONFIG KUBECTL HCLOUD_ENDPOINT HCLOUD_TOKEN CLUSTER_NAME \
             LEADER_ELECTION_NAMESPACE SIM_URL"
        );
        assert_eq!(output.stdout, br#"{"requests":0,"created":0,"deleted":0}"#, "{output:?}");
        assert!(!dir.join("env").exists());
        assert!(dir.join("logs/kube-apiserver.log").exists());
    }

    #[test]
    fn a_reused_folder_loses_only_what_an_earlier_sandbox_wrote() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("env"), "SIM_URL=http://127.0.0.1:1\n").unwrap();
        fs::write(dir.path().join("notes"), "mine").unwrap();
        claim(dir.path()).unwrap();
        assert!(!dir.path().join("env").exists());
        assert!(dir.path().join("notes").exists());
    }

    #[test]
    fn someone_elses_env_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("env"), "PASSWORD=mine\n").unwrap();
        assert!(claim(dir.path()).unwrap_err().to_string().contains("no sandbox wrote"));
        assert!(dir.path().join("env").exists());
    }

    #[test]
    fn a_folder_serves_one_sandbox_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let _first = claim(dir.path()).unwrap();
        assert!(claim(dir.path()).unwrap_err().to_string().contains("another sandbox"));
    }
}
