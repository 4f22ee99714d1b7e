//! Whether what a class refers to exists.

use cloud_provider::ProviderError;
use hcloud_api::{Client, FirewallId, MAX_USER_DATA_BYTES, Network, NetworkId, SshKeyId, UserData};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use nodeclass_types::{HCloudNodeClassSpec, SecretKeyRef};

use super::{Finding, id, ids};
use crate::HcloudProvider;

pub(super) fn wrong(reason: &'static str, message: impl Into<String>) -> Finding {
    Finding::Wrong(ProviderError::new(reason, message))
}

pub(super) fn unchecked(reason: &'static str, error: impl std::fmt::Display) -> Finding {
    Finding::Unchecked(ProviderError::new(reason, error.to_string()))
}

pub(super) async fn network(
    hcloud: &Client,
    spec: &HCloudNodeClassSpec,
) -> Result<Network, Finding> {
    let network = hcloud.get_network(NetworkId(id(spec.network_id))).await;
    let message = format!("spec.networkID: the project has no network {}", spec.network_id);
    network
        .map_err(|error| unchecked("NetworkCheckFailed", error))?
        .ok_or(wrong("NetworkNotFound", message))
}

pub(super) async fn locations(
    provider: &HcloudProvider,
    spec: &HCloudNodeClassSpec,
    network: Option<&Network>,
) -> Result<(), Finding> {
    let prices =
        provider.prices().await.map_err(|error| unchecked("LocationCheckFailed", error))?;
    prices.check_locations(spec).map_err(|error| wrong("LocationNotFound", error.to_string()))?;
    let network =
        network.ok_or_else(|| unchecked("NetworkUnavailable", "the network is not known"))?;
    match spec.locations.iter().find(|location| prices.network_zone(location) != network.zone()) {
        Some(location) => Err(wrong(
            "NetworkZoneNotCovered",
            format!(
                "spec.locations: network {} has no subnet in the zone of {location}; remove it",
                network.id
            ),
        )),
        None => Ok(()),
    }
}

pub(super) async fn resources(hcloud: &Client, spec: &HCloudNodeClassSpec) -> Result<(), Finding> {
    for (key, value) in &spec.labels {
        hcloud_api::validate_label(key, value)
            .map_err(|error| wrong("InvalidLabel", format!("spec.labels: {error}")))?;
    }
    for id in ids(&spec.firewall_ids) {
        let found = hcloud
            .get_firewall(FirewallId(id))
            .await
            .map_err(|error| unchecked("FirewallCheckFailed", error))?;
        found.ok_or(wrong(
            "FirewallNotFound",
            format!("spec.firewallIDs: the project has no firewall {id}"),
        ))?;
    }
    for id in ids(&spec.ssh_key_ids) {
        let found = hcloud
            .get_ssh_key(SshKeyId(id))
            .await
            .map_err(|error| unchecked("SSHKeyCheckFailed", error))?;
        found.ok_or(wrong(
            "SSHKeyNotFound",
            format!("spec.sshKeyIDs: the project has no SSH key {id}"),
        ))?;
    }
    Ok(())
}

/// The class's user data as it is now. A Secret wins over the inline text.
pub(crate) async fn user_data(
    kube: &kube::Client,
    spec: &HCloudNodeClassSpec,
) -> Result<Option<UserData>, Finding> {
    let (field, text) = match (&spec.user_data_secret_ref, &spec.user_data) {
        (Some(reference), _) => ("userDataSecretRef", from_secret(kube, reference).await?),
        (None, Some(inline)) if !inline.expose().is_empty() => {
            ("userData", inline.expose().to_owned())
        }
        (None, _) => return Ok(None),
    };
    if text.len() > MAX_USER_DATA_BYTES {
        let error = hcloud_api::Error::UserDataTooLarge(text.len());
        return Err(wrong("UserDataInvalid", format!("spec.{field}: {error}")));
    }
    Ok(Some(UserData::new(text)))
}

async fn from_secret(kube: &kube::Client, reference: &SecretKeyRef) -> Result<String, Finding> {
    let SecretKeyRef { namespace, name, key } = reference;
    let problem = |reason, what: &str| {
        wrong(reason, format!("spec.userDataSecretRef: the Secret {namespace}/{name} {what}"))
    };
    // Both go into a URL.
    let is_name = |text: &str| {
        !text.is_empty()
            && !text.contains("..")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    if !is_name(namespace) || !is_name(name) {
        return Err(problem("UserDataSecretNotFound", "is not a valid namespace and name"));
    }
    let secret = Api::<Secret>::namespaced(kube.clone(), namespace).get_opt(name).await;
    let secret = secret.map_err(|error| unchecked("UserDataCheckFailed", error))?;
    let data = secret.ok_or_else(|| problem("UserDataSecretNotFound", "does not exist"))?.data;
    let value = data.and_then(|mut data| data.remove(key)).filter(|value| !value.0.is_empty());
    let value = value
        .ok_or_else(|| problem("UserDataKeyMissing", &format!("has nothing under {key:?}")))?;
    String::from_utf8(value.0).map_err(|_| {
        problem("UserDataInvalid", "does not hold text: store compressed data as base64")
    })
}
