//! Runs CustomPodAutoscalers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use operator_runtime::control::Clients;
use operator_runtime::logging::{self, Level};
use operator_runtime::metrics::Metrics;
use operator_runtime::{Election, LeaseSettings, Server, Supervision, shutdown_on_signal};
use pod_autoscaler::{COMPONENT, FAMILIES, Settings};

const USER_AGENT: &str = concat!("pod-autoscaler/", env!("CARGO_PKG_VERSION"));

/// Runs CustomPodAutoscalers, in the cluster of KUBECONFIG or of the pod's service account.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// The only namespace to serve. Empty for all
    #[arg(long, env, value_name = "NAME", default_value = "", hide_default_value = true)]
    watch_namespace: String,
    /// Where the Lease is [default: the namespace of the service account or kubeconfig]
    #[arg(long, env, value_name = "NAME")]
    leader_election_namespace: Option<String>,
    /// How soon what is refused is tried again, and the least life of a Pod that has ended
    #[arg(long, env, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    retry_seconds: u16,
    /// The address of the two ports
    #[arg(long, env, value_name = "IP", default_value_t = Ipv4Addr::UNSPECIFIED.into())]
    bind_address: IpAddr,
    /// The port of /metrics
    #[arg(long, env, value_name = "PORT", default_value_t = 8000)]
    metrics_port: u16,
    /// The port of /healthz and /readyz
    #[arg(long, env, value_name = "PORT", default_value_t = 8081)]
    health_probe_port: u16,
    /// debug, info or error
    #[arg(long, env, value_name = "LEVEL", default_value_t)]
    log_level: Level,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match Box::pin(serve(Flags::parse())).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(flags: Flags) -> anyhow::Result<()> {
    logging::init(flags.log_level)?;
    let mut supervision = Supervision { shutdown: shutdown_on_signal(), ..Supervision::default() };
    let lease = LeaseSettings {
        namespace: flags.leader_election_namespace,
        ..LeaseSettings::new(COMPONENT)
    };
    let mut election = Election::new(lease, &mut supervision);
    let clients = Clients::infer(USER_AGENT, supervision.leadership.clone()).await?;
    let settings = Settings {
        namespace: Some(flags.watch_namespace.trim().to_owned()).filter(|name| !name.is_empty()),
        retry: Duration::from_secs(flags.retry_seconds.into()),
        ..Settings::default()
    };
    let work = pod_autoscaler::run(clients.clone(), settings, &supervision);

    let [metrics, probes] = [flags.metrics_port, flags.health_probe_port]
        .map(|port| SocketAddr::new(flags.bind_address, port));
    tokio::spawn(
        Server::bind(metrics, probes)
            .await?
            .serve(Metrics::install(&[FAMILIES])?, supervision.clone()),
    );
    let outcome = tokio::select! {
        _ = supervision.shutdown.run_until_cancelled(work) => Ok(()),
        deposed = election.run(clients.watches.clone(), &supervision.readiness) => Err(deposed.into()),
    };
    election.resign(clients.watches).await;
    outcome
}
