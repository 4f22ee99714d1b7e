//! Wires the parts together and runs them until a signal.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::anyhow;
use cloud_provider::CloudProvider;
use cluster_api_provider::ClusterApiProvider;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use hcloud_api::Fence;
use hcloud_provider::HcloudProvider;
use operator_runtime::control::Clients;
use operator_runtime::metrics::Metrics;
use operator_runtime::{Election, Server, Supervision, logging, shutdown_on_signal};

use crate::flags::{Cloud, Flags, Hetzner, Settings, USER_AGENT};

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
    let Settings { cloud, controllers, shadow, .. } = settings;
    let start: LocalBoxFuture<anyhow::Result<Started>> = match cloud {
        Cloud::Hetzner(hetzner) => {
            let Hetzner { token, token_file, token_poll, mut api, provider } = *hetzner;
            let leadership = supervision.leadership.clone();
            api.fence = Some(Fence::new(move || leadership.clone().until_lapsed()));
            let hcloud = hcloud_api::Client::new(token, api)
                .map_err(|error| anyhow!("HCLOUD_ENDPOINT: {error}"))?;
            if let Some(file) = token_file {
                tokio::spawn(file.follow(hcloud.clone(), token_poll));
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
            HcloudProvider::start(hcloud, clients.clone(), provider, supervision)
                .map(erase)
                .boxed_local()
        }
        Cloud::ClusterApi(config, kubeconfig) => {
            tracing::info!(version = VERSION, cluster = %config.cluster, "starting");
            let management = match kubeconfig {
                Some(path) => Clients::from_file(&path, USER_AGENT, supervision.leadership.clone())
                    .await
                    .map_err(|error| anyhow!("CLUSTER_API_KUBECONFIG: {error}"))?,
                None => clients.clone(),
            };
            ClusterApiProvider::start(management.calls, clients.clone(), config, supervision)
                .map(erase)
                .boxed_local()
        }
    };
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

/// A provider and its control loop.
type Started = (Arc<dyn CloudProvider>, LocalBoxFuture<'static, ()>);

fn erase(
    started: Result<
        (Arc<impl CloudProvider + 'static>, impl Future<Output = ()> + 'static),
        impl Into<anyhow::Error>,
    >,
) -> anyhow::Result<Started> {
    let (provider, upkeep) = started.map_err(Into::into)?;
    Ok((provider, upkeep.boxed_local()))
}
