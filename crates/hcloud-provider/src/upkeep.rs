//! What is refreshed by the clock, so that no event in the cluster ever causes a request.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use cloud_provider::Change;
use hcloud_api::Priority;
use karpenter_types::NodeClaim;
use kube::api::ListParams;
use operator_runtime::control::{Unreadable, list};
use tokio::time::{sleep, timeout};

use crate::{HcloudProvider, sizes};

const CLAIMS_RETRY: Duration = Duration::from_secs(2);
/// Under a limit, nothing is bought before the servers have been counted.
const FIRST_LIST_RETRY: Duration = Duration::from_secs(15);

pub(crate) async fn run(provider: &HcloudProvider) {
    let HcloudProvider { config, supervision, .. } = provider;
    supervision.step("catching up", catch_up(provider)).await;
    let servers = async {
        loop {
            let longest =
                if provider.inventory.is_listed() { Duration::MAX } else { FIRST_LIST_RETRY };
            sleep(config.server_list.min(longest)).await;
            supervision.step("server list", list_servers(provider, Priority::Background)).await;
        }
    };
    let prices = async {
        loop {
            _ = timeout(config.server_list, provider.prices_outdated.notified()).await;
            // A failure is logged, and the last list goes on serving.
            _ = supervision.step("price list", provider.refreshed_prices()).await;
        }
    };
    tokio::join!(servers, prices, provider.groups.sweep_for_ever(provider), sizes::keep(provider));
}

/// A standby asks Hetzner nothing, and the last leader may have left orders unanswered.
async fn catch_up(provider: &HcloudProvider) {
    let servers = list_servers(provider, Priority::Normal);
    // Until then every class would seem to be missing.
    let classes = provider.wait_until_listed();
    let (claims, ..) = tokio::join!(claim_names(provider), servers, classes);
    provider.orders.inherit(claims);
    provider.has_caught_up.send_replace(true);
    provider.prices_outdated.notify_one();
}

async fn claim_names(provider: &HcloudProvider) -> HashSet<String> {
    let name = |claim: Result<NodeClaim, Box<Unreadable>>| {
        claim.map_or_else(|it| it.metadata.name, |it| it.metadata.name)
    };
    loop {
        match list(&provider.kube, ListParams::default(), name).await {
            Ok(names) => return names.into_iter().collect(),
            Err(error) => tracing::warn!(%error, "cannot list the NodeClaims yet"),
        }
        sleep(CLAIMS_RETRY).await;
    }
}

async fn list_servers(provider: &HcloudProvider, priority: Priority) {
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
