//! What is refreshed by the clock, so that no event in the cluster ever causes a request.

use std::time::Instant;

use cloud_provider::Change;
use hcloud_api::Priority;
use tokio::time::{sleep, timeout};

use crate::{HcloudProvider, sizes};

pub(crate) async fn run(provider: &HcloudProvider) {
    let config = &provider.config;
    let servers = async {
        loop {
            sleep(config.server_list).await;
            list_servers(provider, Priority::Background).await;
        }
    };
    let prices = async {
        loop {
            _ = timeout(config.server_list, provider.prices_outdated.notified()).await;
            // A failure is logged, and the last list goes on serving.
            _ = provider.refreshed_prices().await;
        }
    };
    tokio::join!(servers, prices, provider.groups.sweep_for_ever(provider), sizes::keep(provider));
}

pub(crate) async fn list_servers(provider: &HcloudProvider, priority: Priority) {
    let (began, hcloud) = (Instant::now(), provider.hcloud.with_priority(priority));
    let listed = async { hcloud.list_servers(&provider.owner.selector()?).await };
    match listed.await {
        Ok(servers) => {
            provider.inventory.replace(servers, began);
            provider.announce(Change::Machines);
        }
        Err(error) => tracing::warn!(%error, "cannot list the servers"),
    }
}
