//! What Hetzner is asked for.

use hcloud_api::{CreateServer, ImageId, ServerType};
use karpenter_types::NodeClaim;
use kube::ResourceExt;

use crate::class::Class;
use crate::ownership::Owner;

/// The order for a server of `class`, as yet without user data and a placement group.
pub(crate) fn request(
    owner: &Owner,
    class: &Class,
    claim: &NodeClaim,
    size: &ServerType,
    location: &str,
    image: ImageId,
) -> CreateServer {
    let mut labels = class.spec.labels.clone();
    labels.extend(owner.server_labels(claim));
    // A create cannot choose a subnet, so such a server is attached and started afterwards.
    let takes_any_subnet = class.subnet.is_none();
    CreateServer {
        labels,
        ssh_keys: class.ssh_keys.clone(),
        networks: class.network.filter(|_| takes_any_subnet).into_iter().collect(),
        firewalls: class.firewalls.clone(),
        enable_ipv4: class.spec.enable_public_ipv4,
        enable_ipv6: class.spec.enable_public_ipv6,
        start_after_create: takes_any_subnet,
        ..CreateServer::new(claim.name_any(), &size.name, location, image)
    }
}
