//! Restarts a claim's server by force.

use cloud_provider::ProviderError;
use hcloud_api::{Priority, ServerStatus};
use karpenter_types::NodeClaim;

use crate::ownership::Standing;
use crate::{HcloudProvider, delete, failure};

const REASON: &str = "ResetFailed";

/// Its action is not waited for, as only the Node can show that it has helped.
pub(crate) async fn reset(
    provider: &HcloudProvider,
    claim: &NodeClaim,
) -> Result<(), ProviderError> {
    let server = delete::server_of(provider, claim).await?;
    let server = server.filter(|it| provider.owner.standing(&it.labels) != Standing::Foreign);
    let server = server.ok_or_else(|| {
        ProviderError::new(REASON, "the server is gone, or lacks the labels of this cluster")
    })?;
    let hcloud = provider.hcloud.with_priority(Priority::Urgent);
    let action = if server.status == ServerStatus::Off {
        hcloud.power_on(server.id).await
    } else {
        hcloud.reset(server.id).await
    };
    action.map(drop).map_err(|error| failure::describe(&error, REASON))
}
