//! How the operator makes a server join the cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::UserData;

/// What the operator needs to know to write a server's user data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.server) || self.distribution in ['kubeadm', 'talos']",
    "message": "k3s and rke2 need server; add the URL that agents join",
}, {
    "rule": "!has(self.extraConfig) || self.distribution != 'talos'",
    "message": "talos takes no extraConfig; put it in the worker configuration",
}, {
    "rule": "!has(self.caHash) || self.distribution != 'talos'",
    "message": "talos takes no caHash, as its configuration holds the CA; remove it",
}]))]
pub struct Bootstrap {
    /// What the cluster was made with.
    pub distribution: Distribution,
    /// The URL that nodes join, such as `https://10.0.0.2:6443`. RKE2 listens for them on port 9345.
    /// When left out, kubeadm takes the one in `kube-public/cluster-info` and Talos the one in its
    /// configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(r"^https://"))]
    pub server: Option<String>,
    /// The Kubernetes release to install, such as `v1.34.3` or `v1.34.3+k3s1`. When left out, it is
    /// the control plane's. It may not be newer than that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), pattern(r"^v[0-9A-Za-z.+_-]+$"))]
    pub version: Option<String>,
    /// A join token for every node to share. When left out, each gets a short-lived one of its own,
    /// except with Talos, which keeps the one in its configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_secret_ref: Option<TokenSecretRef>,
    /// The hash by which a node recognises the cluster's CA: what follows `sha256:` in kubeadm's
    /// join command, or `K10` in a k3s or RKE2 token. When left out, it is worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^(sha256:)?[0-9a-f]{64}$"))]
    pub ca_hash: Option<String>,
    /// A YAML mapping to merge into the agent's `config.yaml`, or into kubeadm's JoinConfiguration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxLength" = 16384))]
    pub extra_config: Option<UserData>,
}

impl Bootstrap {
    /// The defaults of a distribution.
    pub fn new(distribution: Distribution) -> Self {
        Self {
            distribution,
            server: None,
            version: None,
            token_secret_ref: None,
            ca_hash: None,
            extra_config: None,
        }
    }
}

/// A way of installing Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    /// kubeadm.
    Kubeadm,
    /// k3s.
    K3s,
    /// RKE2.
    Rke2,
    /// Talos Linux.
    Talos,
}

impl Distribution {
    /// The spelling in a class.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kubeadm => "kubeadm",
            Self::K3s => "k3s",
            Self::Rke2 => "rke2",
            Self::Talos => "talos",
        }
    }
}

/// The entry of a Secret that holds a join token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenSecretRef {
    /// The namespace that the Secret is in. When left out, it is the operator's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The Secret's name.
    pub name: String,
    /// Which entry of the Secret to read.
    pub key: String,
}
