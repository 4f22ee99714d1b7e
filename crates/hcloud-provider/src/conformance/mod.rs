//! Compares a claim's server with its class, and completes what another program launched.

use std::time::Instant;

use cloud_provider::{Conformance, Marks};
use drift::{Drift, Fingerprint, HASH_VERSION, ImageUse, ObservedServer, WantedServer};
use hcloud_api::{Architecture, Server, ServerStatus};
use karpenter_types::names::condition::DRIFTED;
use karpenter_types::{NodeClaim, conditions};
use kube::ResourceExt;
use nodeclass_types::names::annotation::{NODECLASS_HASH, NODECLASS_HASH_VERSION};
use scheduling_requirements::keys;

use crate::class::Class;
use crate::ownership::{Owner, Standing, recorded_id};
use crate::{HcloudProvider, labels, telemetry};

pub(crate) fn of(provider: &HcloudProvider, claim: &NodeClaim) -> Conformance {
    let class = provider.usable_class(&claim.spec.node_class_ref.name).ok();
    let server = recorded_id(claim).and_then(|id| provider.inventory.get(id));
    let Some((class, server)) = class.zip(server) else { return Conformance::Unknown };
    let Some(drift) = compare(&class, claim, &server) else {
        return if is_settled(&server) { Conformance::Current } else { Conformance::Unknown };
    };
    let reason = drift.reason.as_str();
    let known = claim.status.as_ref().and_then(|it| conditions::find(&it.conditions, DRIFTED));
    if known.is_none_or(|known| known.reason != reason) {
        telemetry::DRIFTS.count(&[reason]);
    }
    Conformance::Drifted { reason, message: drift.to_string() }
}

/// Until then its network and firewalls may be on their way.
fn is_settled(server: &Server) -> bool {
    server.status == ServerStatus::Running && !server.locked
}

/// What a claim says that its class was like, if we wrote that.
pub(crate) fn recorded(claim: &impl ResourceExt) -> Option<Fingerprint> {
    claim.annotations().get(NODECLASS_HASH_VERSION).filter(|version| *version == HASH_VERSION)?;
    Fingerprint::parse(claim.annotations().get(NODECLASS_HASH)?)
}

pub(crate) fn image_of(claim: &NodeClaim) -> Option<u64> {
    claim.status.as_ref()?.image_id.as_ref()?.parse().ok()
}

fn compare(class: &Class, claim: &NodeClaim, server: &Server) -> Option<Drift> {
    let public = &server.public_net;
    let observed = || ObservedServer {
        networks: server.private_net.iter().map(|each| (each.network.0, each.ip)).collect(),
        is_public: public.ipv4.is_some() || public.ipv6.is_some(),
        firewalls: public.firewalls.iter().map(|firewall| firewall.id.0).collect(),
        server_type: server.server_type.name.clone(),
        location: server.location.name.clone(),
        labels: server.labels.clone(),
    };
    let of_class = recorded(claim)
        .and_then(|it| of_class(class, claim, &it, &server.server_type.architecture));
    of_class.or_else(|| is_settled(server).then(|| of_server(class, claim, &observed()))?)
}

pub(crate) fn of_class(
    class: &Class,
    claim: &NodeClaim,
    recorded: &Fingerprint,
    architecture: &Architecture,
) -> Option<Drift> {
    let wanted = class.image(architecture).filter(|_| class.spec.image_selector.is_pinned());
    let image = ImageUse {
        architecture: architecture.as_str(),
        launched: image_of(claim),
        pinned: wanted.map(|image| image.id.0),
    };
    drift::of_class(recorded, &class.fingerprint, image)
}

pub(crate) fn of_server(
    class: &Class,
    claim: &NodeClaim,
    observed: &ObservedServer,
) -> Option<Drift> {
    let mut labels: Vec<_> = class.spec.labels.clone().into_iter().collect();
    labels.retain(|(key, _)| !Owner::sets(key));
    let wanted = WantedServer {
        network: class.network.map(|id| id.0),
        subnet: class.subnet,
        firewalls: &class.firewalls.iter().map(|id| id.0).collect::<Vec<_>>(),
        server_type: claim.labels().get(keys::INSTANCE_TYPE).map(String::as_str),
        locations: &class.spec.locations,
        labels: &labels,
    };
    wanted.drift(observed)
}

pub(crate) async fn take_over(provider: &HcloudProvider, claim: &NodeClaim) -> Marks {
    let mut marks = Marks::default();
    if recorded(claim).is_none()
        && let Ok(class) = provider.usable_class(&claim.spec.node_class_ref.name)
        && !class.has_inherited_status(
            provider.found_images.lock().get(&class.name).map_or(&[], Vec::as_slice),
        )
    {
        marks.annotations = class.annotations();
    }
    let Some(server) = recorded_id(claim).and_then(|id| provider.inventory.get(id)) else {
        return marks;
    };
    marks.labels =
        labels::written(&server.server_type, &server.location.name, provider.zone_label());
    marks.labels.retain(|key, _| !claim.labels().contains_key(key.as_str()));
    if let Err(error) = stamp(provider, &server).await {
        tracing::warn!(server = server.name, %error, "cannot stamp a server as this cluster's yet");
    }
    marks
}

async fn stamp(provider: &HcloudProvider, listed: &Server) -> Result<(), hcloud_api::Error> {
    let lacks_stamp = |server: &Server| {
        matches!(provider.owner.standing(&server.labels), Standing::Unstamped | Standing::Namesake)
    };
    if !lacks_stamp(listed) || provider.stamped.is_active(&listed.id, Instant::now()) {
        return Ok(());
    }
    provider.stamped.start(listed.id, Instant::now());
    // The write replaces all labels, so they must be today's.
    let hcloud = &provider.hcloud;
    if let Some(server) = hcloud.get_server(listed.id).await?.filter(lacks_stamp) {
        let labels = provider.owner.stamped(&server.labels);
        provider.inventory.record(&hcloud.set_server_labels(server.id, &labels).await?);
        tracing::info!(server = server.name, id = %server.id, "stamped a server as this cluster's");
    }
    Ok(())
}

#[cfg(test)]
mod tests;
