//! Gathers what `spec.bootstrap` needs from the cluster, and has the join written.

use cloud_provider::convert;
use hcloud_api::UserData;
use k8s_openapi::api::core::v1::ConfigMap;
use karpenter_types::NodeClaim;
use kube::{Api, ResourceExt};
use node_bootstrap::{BootstrapToken, Cluster, Join, Network, Token};
use nodeclass_types::{Bootstrap, Distribution, HCloudNodeClassSpec, SecretKeyRef};

use super::secret::SecretField;
use super::{Class, Finding, unchecked, user_data, wrong};
use crate::HcloudProvider;
use crate::join_tokens::{self, TOKEN_UNAVAILABLE};

const CHECK_FAILED: &str = "BootstrapCheckFailed";
const SHARED_TOKEN: SecretField = SecretField {
    path: "spec.bootstrap.tokenSecretRef",
    not_found: TOKEN_UNAVAILABLE,
    key_missing: TOKEN_UNAVAILABLE,
    invalid: TOKEN_UNAVAILABLE,
    forbidden: TOKEN_UNAVAILABLE,
    unchecked: CHECK_FAILED,
};

/// What the server of `claim` is given.
pub(crate) async fn user_data_for(
    provider: &HcloudProvider,
    class: &Class,
    claim: &NodeClaim,
) -> Result<Option<UserData>, Finding> {
    let own = user_data::read(&provider.kube, &class.spec).await?;
    let Some(bootstrap) = &class.spec.bootstrap else { return Ok(own.map(UserData::new)) };
    let sources = Sources::read(provider, bootstrap).await?;
    let token = match own_token_group(bootstrap) {
        Some(group) => Some(provider.join_tokens.of(claim, &group).await.map_err(token_refused)?),
        None => None,
    };
    let taints = claim.spec.taints.iter().chain(&claim.spec.startup_taints).map(convert::taint);
    let range = class.spec.subnet.as_deref().unwrap_or(&class.network_ip_range);
    let join = Join {
        network: class.network.map(|id| Network { id: id.0, ip_range: range }),
        node_name: &claim.name_any(),
        taints: &taints.collect::<Vec<_>>(),
        ..sources.join(&class.spec, own.as_deref(), token.as_ref())
    };
    Ok(Some(UserData::new(join.render().map_err(|error| invalid(&error))?.expose())))
}

/// Writes a join for no server, with a token that is never stored.
pub(super) async fn check(
    provider: &HcloudProvider,
    spec: &HCloudNodeClassSpec,
    own: &Result<Option<String>, Finding>,
) -> Result<(), Finding> {
    let Some(bootstrap) = &spec.bootstrap else { return Ok(()) };
    let own = own.as_ref().map_err(|_| unchecked(CHECK_FAILED, "the user data is not known"))?;
    let sources = Sources::read(provider, bootstrap).await?;
    let token = match own_token_group(bootstrap) {
        Some(group) => Some(provider.join_tokens.try_out(&group).await.map_err(token_refused)?),
        None => None,
    };
    let has_network = spec.network_id.is_some() || spec.network_selector.is_some();
    // Each of these is as long as a real one can be, and hardly shorter when compressed.
    let join = Join {
        network: has_network.then_some(Network { id: u64::MAX, ip_range: "172.231.145.208/30" }),
        node_name: "q8zj3v-k1xw7m-5fhb2r-t9dy4n-c6gp0s-ea7lu2-oi4m9k-z3wq6x-b1vj8hf",
        ..sources.join(spec, own.as_deref(), token.as_ref())
    };
    join.render().map(drop).map_err(|error| invalid(&error))
}

fn own_token_group(bootstrap: &Bootstrap) -> Option<String> {
    BootstrapToken::group(bootstrap.distribution).filter(|_| bootstrap.token_secret_ref.is_none())
}

fn invalid(error: &node_bootstrap::Error) -> Finding {
    wrong("BootstrapInvalid", error.to_string())
}

fn token_refused(error: join_tokens::Error) -> Finding {
    match error {
        join_tokens::Error::Forbidden(_) => wrong(TOKEN_UNAVAILABLE, error.to_string()),
        other => unchecked(CHECK_FAILED, other),
    }
}

/// What is read afresh for each join.
struct Sources {
    cluster: Cluster,
    shared_token: Option<String>,
}

impl Sources {
    async fn read(provider: &HcloudProvider, bootstrap: &Bootstrap) -> Result<Self, Finding> {
        let kube = &provider.kube;
        let failed = |error| unchecked(CHECK_FAILED, error);
        let published = async |is_needed: bool, name, key| {
            if !is_needed {
                return Ok(None);
            }
            let found =
                Api::<ConfigMap>::namespaced(kube.clone(), "kube-public").get_opt(name).await;
            Ok(found.map_err(failed)?.and_then(|it| it.data?.remove(key)))
        };
        let shared_token = async {
            let Some(reference) = bootstrap.token_secret_ref.clone() else { return Ok(None) };
            let namespace = reference.namespace.or_else(|| provider.config.namespace.clone());
            let namespace = namespace.unwrap_or_else(|| kube.default_namespace().to_owned());
            let reference = SecretKeyRef { namespace, name: reference.name, key: reference.key };
            SHARED_TOKEN.read(kube, &reference).await.map(Some)
        };
        let is_kubeadm = bootstrap.distribution == Distribution::Kubeadm;
        let needs_ca =
            bootstrap.ca_hash.is_none() && (is_kubeadm || own_token_group(bootstrap).is_some());
        let (version, root_ca, cluster_info, shared_token) = tokio::try_join!(
            async { kube.apiserver_version().await.map_err(failed) },
            published(needs_ca, "kube-root-ca.crt", "ca.crt"),
            published(is_kubeadm, "cluster-info", "kubeconfig"),
            shared_token,
        )?;
        let cluster = Cluster { version: version.git_version, root_ca, cluster_info };
        Ok(Self { cluster, shared_token })
    }

    /// A join that lacks what is particular to a server.
    fn join<'a>(
        &'a self,
        class: &'a HCloudNodeClassSpec,
        user_data: Option<&'a str>,
        own_token: Option<&'a BootstrapToken>,
    ) -> Join<'a> {
        Join {
            class,
            user_data,
            cluster: &self.cluster,
            token: own_token.map(Token::Own).or(self.shared_token.as_deref().map(Token::Shared)),
            network: None,
            node_name: "",
            taints: &[],
        }
    }
}
