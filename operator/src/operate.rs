//! Wires the parts together and runs them until a signal.

use std::net::SocketAddr;

use anyhow::anyhow;
use hcloud_provider::HcloudProvider;
use operator_runtime::control::Clients;
use operator_runtime::{Metrics, Readiness, Server, logging, shutdown_on_signal};

use crate::flags::{Flags, Settings, USER_AGENT};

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
    let shutdown = shutdown_on_signal();
    let metrics = Metrics::install(hcloud_provider::HISTOGRAM_BUCKETS)?;
    metrics::gauge!("karpenter_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    let address = |port| SocketAddr::new(flags.bind_address, port);
    let server = Server::bind(address(flags.metrics_port), address(flags.health_probe_port)).await;
    let server = server.map_err(|error| anyhow!("{:#}", anyhow::Error::from(error)))?;
    let readiness = Readiness::default();
    let started = readiness.gate("start-up");

    let start = async {
        let hcloud = hcloud_api::Client::new(settings.token, settings.api)
            .map_err(|error| anyhow!("HCLOUD_ENDPOINT: {error}"))?;
        let clients = Clients::infer(USER_AGENT).await?;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), cluster = %settings.provider.cluster_name, "starting");
        let (provider, classes) =
            HcloudProvider::start(hcloud, clients.clone(), settings.provider, &readiness).await?;
        let mut classes = Box::pin(classes);
        // Until they are listed, every class would seem to be missing.
        tokio::select! {
            () = provider.wait_until_listed() => {}
            () = &mut classes => {}
        }
        anyhow::Ok((clients, provider, classes))
    };
    let operate = async {
        let Some((clients, provider, classes)) =
            shutdown.run_until_cancelled(Box::pin(start)).await.transpose()?
        else {
            return Ok(());
        };
        let controllers = controllers::run(
            clients,
            provider,
            &settings.controllers,
            &readiness,
            shutdown.clone(),
        );
        started.open();
        tokio::select! {
            () = Box::pin(controllers) => Ok(()),
            () = classes => Err(anyhow!("the provider's control loop ended")),
        }
    };
    tokio::spawn(server.serve(metrics, readiness.clone(), shutdown.clone()));
    operate.await
}
