//! Wires the parts together and runs them until a signal.

use std::net::SocketAddr;

use anyhow::anyhow;
use hcloud_api::Fence;
use hcloud_provider::HcloudProvider;
use operator_runtime::control::Clients;
use operator_runtime::metrics::Metrics;
use operator_runtime::{Election, Server, Supervision, logging, shutdown_on_signal};

use crate::flags::{Flags, Settings, USER_AGENT};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const START_UP: &str = "start-up";

pub(crate) fn run(flags: &Flags) -> anyhow::Result<()> {
    let settings = flags.settings()?;
    logging::init(flags.log_level)?;
    // The work is waiting on two APIs. Planning gets a thread of its own when it runs.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(flags, settings));
    runtime.shutdown_background();
    outcome
}

async fn serve(flags: &Flags, settings: Settings) -> anyhow::Result<()> {
    let (shutdown, liveness) = (shutdown_on_signal(), settings.liveness.clone());
    let mut supervision = Supervision { liveness, shutdown, ..Supervision::default() };
    let election = settings.lease.clone().map(|lease| Election::new(lease, &mut supervision));
    let metrics =
        Metrics::install(&[controllers::FAMILIES, hcloud_provider::FAMILIES, inspect::FAMILIES])?;
    controllers::record_build(VERSION, option_env!("GIT_COMMIT").unwrap_or_default());
    let address = |port| SocketAddr::new(flags.bind_address, port);
    let server = Server::bind(address(flags.metrics_port), address(flags.health_probe_port)).await;
    let server = server.map_err(|error| anyhow!("{:#}", anyhow::Error::from(error)))?;
    supervision.readiness.gate(START_UP);
    tokio::spawn(server.serve(metrics, supervision.clone()));

    let clients = Clients::infer(USER_AGENT, supervision.leadership.clone()).await?;
    let work = Box::pin(operate(clients.clone(), settings, &supervision));
    let Some(mut election) = election else { return work.await };
    let outcome = tokio::select! {
        outcome = work => outcome,
        deposed = election.run(clients.watches.clone(), &supervision.readiness) => Err(deposed.into()),
    };
    election.resign(clients.watches).await;
    outcome
}

async fn operate(
    clients: Clients,
    settings: Settings,
    supervision: &Supervision,
) -> anyhow::Result<()> {
    let Settings { token, token_file, mut api, provider, controllers, shadow, .. } = settings;
    let leadership = supervision.leadership.clone();
    api.fence = Some(Fence::new(move || leadership.clone().until_lapsed()));
    let hcloud =
        hcloud_api::Client::new(token, api).map_err(|error| anyhow!("HCLOUD_ENDPOINT: {error}"))?;
    if let Some((file, interval)) = token_file {
        tokio::spawn(file.follow(hcloud.clone(), interval));
    }
    tracing::info!(version = VERSION, cluster = %provider.cluster_name, "starting");
    if let Some(interval) = shadow {
        supervision.readiness.gate("shadow");
        supervision.readiness.gate(START_UP).open();
        let reports =
            inspect::shadow(clients.watches, hcloud, (interval, &controllers), supervision);
        let failure = supervision.shutdown.run_until_cancelled(reports).await;
        return failure.map_or(Ok(()), |error| Err(error.into()));
    }
    let start = Box::pin(HcloudProvider::start(hcloud, clients.clone(), provider, supervision));
    let Some((provider, upkeep)) =
        supervision.shutdown.run_until_cancelled(start).await.transpose()?
    else {
        return Ok(());
    };
    let controllers = controllers::run(clients, provider, &controllers, supervision);
    supervision.readiness.gate(START_UP).open();
    tokio::select! {
        () = controllers => Ok(()),
        () = upkeep => Err(anyhow!("the provider's control loop ended")),
    }
}
