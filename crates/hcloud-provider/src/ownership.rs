//! The labels that make a server ours. Nothing without them is ever adopted or deleted.

use std::fmt;
use std::str::FromStr;

use cloud_provider::{HourlyPrice, Machine};
use hcloud_api::{InvalidLabel, LabelSelector, Labels, Server, ServerId};
use jiff::SignedDuration;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use scheduling_requirements::keys;

const MANAGED_BY: (&str, &str) = ("karpenter.sh/managed-by", "karpenter");
const CLUSTER: &str = "karpenter.sh/cluster";
pub(crate) const NODE_CLAIM: &str = "karpenter.sh/nodeclaim";
/// Tells apart two clusters that have the same name.
pub(crate) const CLUSTER_UID: &str = "karpenter.hetzner.cloud/cluster-uid";
/// How far the clocks of Hetzner and the API server may be apart.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);
const PROVIDER_ID_PREFIX: &str = "hcloud://";

/// The name under which a cluster's servers are labelled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterName(String);

/// Text that is not a [`ClusterName`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use 1 to 63 letters, digits, '.', '_' or '-', with a letter or digit at both ends")]
pub struct InvalidClusterName;

impl FromStr for ClusterName {
    type Err = InvalidClusterName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim();
        let is_valid = !name.is_empty() && hcloud_api::validate_label(CLUSTER, name).is_ok();
        if is_valid { Ok(Self(name.to_owned())) } else { Err(InvalidClusterName) }
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(crate) struct Owner {
    pub cluster: ClusterName,
    /// The UID of the namespace `kube-system`.
    pub uid: String,
}

impl Owner {
    /// For anything that we create on behalf of `claim`'s pool.
    pub(crate) fn pool_labels(&self, claim: &NodeClaim) -> Labels {
        let pool = pool_of(claim).map(|pool| (keys::NODE_POOL, pool));
        let labels = [MANAGED_BY, (CLUSTER, &self.cluster.0), (CLUSTER_UID, &self.uid)];
        labels
            .into_iter()
            .chain(pool)
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }

    pub(crate) fn server_labels(&self, claim: &NodeClaim) -> Labels {
        let mut labels = self.pool_labels(claim);
        labels.insert(NODE_CLAIM.to_owned(), claim.name_any());
        labels
    }

    /// Whether we set the label `key` of a server, whatever its class says.
    pub(crate) fn sets(key: &str) -> bool {
        [MANAGED_BY.0, CLUSTER, CLUSTER_UID, NODE_CLAIM, keys::NODE_POOL].contains(&key)
    }

    /// Never by UID, which would hide the servers that are yet to be stamped with it.
    pub(crate) fn selector(&self) -> Result<LabelSelector, InvalidLabel> {
        LabelSelector::new().equals(MANAGED_BY.0, MANAGED_BY.1)?.equals(CLUSTER, &self.cluster.0)
    }

    /// `labels` with our UID.
    pub(crate) fn stamped(&self, labels: &Labels) -> Labels {
        let mut labels = labels.clone();
        labels.insert(CLUSTER_UID.to_owned(), self.uid.clone());
        labels
    }

    pub(crate) fn standing(&self, labels: &Labels) -> Standing {
        let label = |key| labels.get(key).map(String::as_str);
        if label(MANAGED_BY.0) != Some(MANAGED_BY.1) || label(CLUSTER) != Some(&self.cluster.0) {
            return Standing::Foreign;
        }
        match label(CLUSTER_UID) {
            None => Standing::Unstamped,
            Some(uid) if uid == self.uid => Standing::Ours,
            Some(_) => Standing::Namesake,
        }
    }

    /// Whether a server that was found only by its name is that of `claim`. A Node in this cluster
    /// proves it even after a restore from a backup, which changes our UID and may drop the status.
    pub(crate) fn ordered_for(&self, claim: &NodeClaim, server: &Server, has_joined: bool) -> bool {
        let is_younger = |claim: jiff::Timestamp| claim.duration_since(server.created) < CLOCK_SKEW;
        server.labels.get(NODE_CLAIM) == claim.metadata.name.as_ref()
            && match self.standing(&server.labels) {
                Standing::Ours => true,
                Standing::Unstamped => {
                    has_joined || claim.creation_timestamp().is_some_and(|it| is_younger(it.0))
                }
                Standing::Namesake => has_joined,
                Standing::Foreign => false,
            }
    }

    pub(crate) fn machine(&self, server: &Server, price: Option<HourlyPrice>) -> Machine {
        Machine {
            provider_id: provider_id(server.id),
            name: server.name.clone(),
            claim: server.labels.get(NODE_CLAIM).cloned(),
            is_certainly_ours: self.standing(&server.labels) == Standing::Ours,
            price,
        }
    }
}

/// What the labels of a server or a placement group say of its owner. A server that a claim names
/// by its id is ours with any but [`Standing::Foreign`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Ours,
    /// Our cluster's name and no UID, as the Go provider leaves it.
    Unstamped,
    /// Our cluster's name and another UID.
    Namesake,
    Foreign,
}

impl Standing {
    pub(crate) fn may_be_ours(self) -> bool {
        matches!(self, Self::Ours | Self::Unstamped)
    }
}

pub(crate) fn pool_of(claim: &NodeClaim) -> Option<&str> {
    claim.labels().get(keys::NODE_POOL).map(String::as_str)
}

pub(crate) fn provider_id(server: ServerId) -> String {
    format!("{PROVIDER_ID_PREFIX}{server}")
}

/// The server that the status of `claim` names.
pub(crate) fn recorded_id(claim: &NodeClaim) -> Option<ServerId> {
    server_id(claim.status.as_ref()?.provider_id.as_deref()?)
}

/// `None` for a dedicated machine or another cloud's.
pub(crate) fn server_id(provider_id: &str) -> Option<ServerId> {
    provider_id.strip_prefix(PROVIDER_ID_PREFIX)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_provider_id_names_its_server_and_no_damaged_one_names_any(
            id in any::<u64>(),
            place in any::<prop::sample::Index>(),
            stray in "[-a-z/:. é٣]|9{21}",
        ) {
            let mut text = provider_id(ServerId(id));
            prop_assert_eq!(text.clone(), format!("hcloud://{id}"));
            prop_assert_eq!(server_id(&text), Some(ServerId(id)));
            text.insert_str(place.index(text.len() + 1), &stray);
            prop_assert_eq!(server_id(&text), None);
        }

        #[test]
        fn a_cluster_name_is_any_label_value_of_kubernetes_but_the_empty_one(
            text in " ?(a{60})?[a1Z]{0,2}[-_./,=é ]?[a1Z]{0,2}\n?",
        ) {
            let name = text.trim();
            let is_valid = !name.is_empty() && keys::validate_value(name).is_ok();
            let selector = text.parse::<ClusterName>().ok().map(|cluster| {
                Owner { cluster, uid: String::new() }.selector().unwrap().to_string()
            });
            let expected = format!("karpenter.sh/managed-by=karpenter,karpenter.sh/cluster={name}");
            prop_assert_eq!(selector, is_valid.then_some(expected));
        }
    }
}
