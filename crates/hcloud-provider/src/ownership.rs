//! The labels that make a server ours. Nothing without them is ever adopted or deleted.

use std::fmt;
use std::str::FromStr;

use hcloud_api::{Labels, Server, ServerId};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use scheduling_requirements::keys;

const MANAGED_BY: (&str, &str) = ("karpenter.sh/managed-by", "karpenter");
const CLUSTER: &str = "karpenter.sh/cluster";
const NODE_CLAIM: &str = "karpenter.sh/nodeclaim";
/// Tells apart two clusters that have the same name.
const CLUSTER_UID: &str = "karpenter.hetzner.cloud/cluster-uid";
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

    /// Enough for a server that a claim names by its id. The UID is not compared, since it changes
    /// when a cluster is restored from a backup.
    pub(crate) fn manages(&self, server: &Server) -> bool {
        label(server, MANAGED_BY.0) == Some(MANAGED_BY.1)
            && label(server, CLUSTER) == Some(&self.cluster.0)
    }

    /// What a server that was found only by its name must show.
    pub(crate) fn ordered_for(&self, claim: &NodeClaim, server: &Server) -> bool {
        self.manages(server)
            && label(server, NODE_CLAIM) == claim.metadata.name.as_deref()
            && label(server, CLUSTER_UID).is_none_or(|uid| uid == self.uid)
    }
}

pub(crate) fn pool_of(claim: &NodeClaim) -> Option<&str> {
    claim.labels().get(keys::NODE_POOL).map(String::as_str)
}

fn label<'a>(server: &'a Server, key: &str) -> Option<&'a str> {
    server.labels.get(key).map(String::as_str)
}

pub(crate) fn provider_id(server: ServerId) -> String {
    format!("{PROVIDER_ID_PREFIX}{server}")
}

/// `None` for a dedicated machine or another cloud's.
pub(crate) fn server_id(provider_id: &str) -> Option<ServerId> {
    provider_id.strip_prefix(PROVIDER_ID_PREFIX)?.parse().ok()
}
