//! A Machine that was made for a claim, in either API version.

use cloud_provider::ProviderError;
use jiff::Timestamp;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use scheduling_requirements::keys;
use serde_json::Value;

use crate::Management;
use crate::management::{Reference, is_paused, text};
use crate::names::{CLAIM, CLUSTER_UID, ORDER};
use crate::origin::Order;

/// The reasons with which the OpenStack and Hetzner providers say that they have given up.
const FATAL_REASONS: [&str; 5] = [
    "InstanceCreateFailed",
    "InstanceStateError",
    "InvalidMachineSpec",
    "ServerCreateFailedIrrecoverableError",
    "CreationFailedIrrecoverably",
];

/// A Machine that was made for a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Its name.
    pub name: String,
    /// The name of its claim.
    pub claim: String,
    /// What its Node must have in `spec.providerID`. It appears once the server runs.
    pub provider_id: Option<String>,
    /// Whether it is being deleted.
    pub is_deleting: bool,
    pub(crate) uid: String,
    pub(crate) cluster_uid: String,
    pub(crate) created: Timestamp,
    pub(crate) is_paused: bool,
    pub(crate) order: Option<Order>,
    pub(crate) infrastructure: Option<Reference>,
    pub(crate) failure: Option<String>,
}

impl Machine {
    pub(crate) fn read(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let owned = |value| text(value).to_owned();
        Self {
            name: owned(&metadata["name"]),
            claim: owned(&metadata["labels"][CLAIM]),
            provider_id: Some(owned(&spec["providerID"])).filter(|id| !id.is_empty()),
            is_deleting: metadata["deletionTimestamp"].is_string(),
            uid: owned(&metadata["uid"]),
            cluster_uid: owned(&metadata["labels"][CLUSTER_UID]),
            created: text(&metadata["creationTimestamp"]).parse().unwrap_or_default(),
            is_paused: is_paused(object),
            order: serde_json::from_str(text(&metadata["annotations"][ORDER])).ok(),
            infrastructure: Reference::read(&spec["infrastructureRef"]),
            failure: failure(object),
        }
    }

    /// The complaint about a Node with `node_id` that is this Machine's, but will never be matched with it.
    pub fn near_miss(&self, node_id: &str) -> Option<String> {
        let own = self.provider_id.as_deref()?;
        let [ours, theirs] = [own, node_id].map(|id| (id.split(':').next(), id.rsplit('/').next()));
        (own != node_id && ours == theirs).then(|| {
            format!(
                "the Machine {} has the provider id {own}, but its Node has {node_id}. On OpenStack, either set both \
                 identityRef.region in the template and OS_CCM_REGIONAL=true, or neither",
                self.name
            )
        })
    }

    pub(crate) fn check_unpaused(&self) -> Result<(), ProviderError> {
        let refusal =
            || ProviderError::new("MachinePaused", format!("the Machine {} is paused", self.name));
        if self.is_paused { Err(refusal()) } else { Ok(()) }
    }
}

/// Why a Machine or an infrastructure machine will never run.
pub(crate) fn failure(object: &Value) -> Option<String> {
    let status = &object["status"];
    let places = [status, &status["v1beta2"], &status["deprecated"]["v1beta1"]];
    let is_given_up = status["bootState"] == "ProvisioningFailed"
        || object["metadata"]["annotations"].get("cluster.x-k8s.io/remediate-machine").is_some();
    let in_words = |it: &Value, fields: [&str; 2]| {
        let words: Vec<_> = fields.iter().filter_map(|field| it[field].as_str()).collect();
        (!words.is_empty()).then(|| words.join(": "))
    };
    let mut conditions = places.iter().filter_map(|it| it["conditions"].as_array()).flatten();
    let fatal = conditions
        .find(|it| it["status"] == "False" && FATAL_REASONS.contains(&text(&it["reason"])));
    (places.iter().find_map(|it| in_words(it, ["failureReason", "failureMessage"])))
        .or_else(|| in_words(fatal?, ["reason", "message"]))
        .or_else(|| (status["phase"] == "Failed").then(|| "its phase is Failed".to_owned()))
        .or_else(|| is_given_up.then(|| "its provider has given up on it".to_owned()))
}

impl Management {
    /// The Machine of `claim`, as of now. It fails unless the Cluster is there and active.
    pub(crate) async fn machine_of(
        &self,
        claim: &NodeClaim,
    ) -> Result<Option<Machine>, ProviderError> {
        self.check_active().await?;
        let found = self.look_for(claim).await?;
        if found.is_none() {
            // `clusterctl move` may have begun meanwhile, and taken it away.
            self.check_active().await?;
        }
        Ok(found)
    }

    /// The same, without a look at the Cluster.
    pub(crate) async fn look_for(
        &self,
        claim: &NodeClaim,
    ) -> Result<Option<Machine>, ProviderError> {
        let name = claim.name_any();
        if keys::validate_value(&name).is_err() {
            return Ok(None);
        }
        let mut found = self.machines_with(&format!("{CLAIM}={name}")).await?;
        if found.len() > 1 {
            let names: Vec<_> = found.iter().map(|it| it.name.as_str()).collect();
            let message = format!(
                "the Machines {} all have the label {CLAIM}={name}: remove it from those that are not this claim's",
                names.join(", ")
            );
            return Err(ProviderError::new("SeveralMachines", message));
        }
        let recorded = claim.status.as_ref().and_then(|it| it.provider_id.as_ref());
        Ok(found
            .pop()
            .filter(|it| it.provider_id.as_ref().zip(recorded).is_none_or(|(a, b)| a == b)))
    }
}
