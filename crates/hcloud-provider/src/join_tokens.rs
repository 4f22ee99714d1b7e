//! Gives a claim a bootstrap token of its own, and takes it back.
//!
//! The operator may create and delete these Secrets but not read or list them. So each is recorded
//! on its claim before it is made, and after a restart a new order needs a new token. The
//! earlier one stays until the claim has joined, as a server may yet turn up with it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use karpenter_types::NodeClaim;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use node_bootstrap::BootstrapToken;
use nodeclass_types::names::annotation::JOIN_TOKENS;
use operator_runtime::control::{OrGone, get, patch};
use parking_lot::Mutex;
use serde_json::json;

use crate::Config;

pub(crate) const TOKEN_UNAVAILABLE: &str = "BootstrapTokenUnavailable";
/// How long a claim's further orders get the same token.
const REUSE: Duration = Duration::from_mins(10);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "spec.bootstrap: the operator may not create a token; set the Helm value \
         bootstrapTokens.enabled, or set tokenSecretRef ({0})"
    )]
    Forbidden(String),
    #[error("cannot store a join token: {0}")]
    Failed(String),
    #[error("cannot make or delete a join token: {0}")]
    Kube(#[from] Box<kube::Error>),
    #[error("cannot make a join token: {0}")]
    Random(#[from] getrandom::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Kube(error.into())
    }
}

pub(crate) struct JoinTokens {
    secrets: Api<Secret>,
    claims: Api<NodeClaim>,
    lifetime: Duration,
    /// By the UID of the claim.
    recent: Mutex<HashMap<String, Issued>>,
    /// The groups for which a dry run has passed.
    allowed: Mutex<HashSet<String>>,
}

struct Issued {
    token: BootstrapToken,
    group: String,
    reusable_until: Timestamp,
}

impl JoinTokens {
    pub(crate) fn new(kube: &kube::Client, config: &Config) -> Self {
        let to_join = config.start_timeout.saturating_add(config.registration_timeout);
        Self {
            secrets: Api::namespaced(kube.clone(), "kube-system"),
            claims: Api::all(kube.clone()),
            lifetime: REUSE.saturating_add(to_join),
            recent: Mutex::default(),
            allowed: Mutex::default(),
        }
    }

    /// A token in `group` that lasts for as long as a server ordered now may take to join.
    pub(crate) async fn of(&self, claim: &NodeClaim, group: &str) -> Result<BootstrapToken, Error> {
        let (uid, now) = (claim.uid().unwrap_or_default(), Timestamp::now());
        {
            let mut recent = self.recent.lock();
            recent.retain(|_, issued| now < issued.reusable_until);
            if let Some(issued) = recent.get(&uid).filter(|issued| issued.group == group) {
                return Ok(issued.token.clone());
            }
        }
        let is_conflict =
            |it: &kube::Error| matches!(it, kube::Error::Api(status) if status.is_conflict());
        let secret = random_secret()?;
        let record = (|| self.record(claim, secret))
            .retry(ConstantBuilder::new().with_delay(Duration::ZERO));
        let token = record.when(is_conflict).await?;
        self.create(&token, group, Some(claim)).await?;
        let issued =
            Issued { token: token.clone(), group: group.into(), reusable_until: after(REUSE) };
        self.recent.lock().insert(uid, issued);
        Ok(token)
    }

    /// Asks the API server whether it would store a token, and returns one that it has not. A yes
    /// holds until a real token is refused.
    pub(crate) async fn try_out(&self, group: &str) -> Result<BootstrapToken, Error> {
        let token = BootstrapToken::from_random(getrandom::u64()?, random_secret()?);
        if !self.allowed.lock().contains(group) {
            self.create(&token, group, None).await?;
            self.allowed.lock().insert(group.to_owned());
        }
        Ok(token)
    }

    /// Deletes every token that is recorded on `claim`.
    pub(crate) async fn revoke(&self, claim: &NodeClaim) -> Result<(), Error> {
        self.recent.lock().remove(&claim.uid().unwrap_or_default());
        let Some(entries) = claim.annotations().get(JOIN_TOKENS) else { return Ok(()) };
        for (entry, position) in entries.split(',').zip(0..) {
            self.delete(entry, token_of(claim, position, 0).id()).await?;
        }
        Ok(())
    }

    /// Like [`revoke`](Self::revoke), for a claim that stays. After a failure only the stored claim
    /// keeps the note, for the next try, as this copy is about to be passed on to its Node.
    pub(crate) async fn retire(&self, claim: &mut NodeClaim) -> Result<(), Error> {
        if claim.annotations().contains_key(JOIN_TOKENS) {
            let revoked = self.revoke(claim).await;
            claim.annotations_mut().remove(JOIN_TOKENS);
            revoked?;
            let changes = Patch::Merge(json!({"metadata": {"annotations": {JOIN_TOKENS: null}}}));
            *claim =
                self.claims.patch(&claim.name_any(), &PatchParams::default(), &changes).await?;
        }
        Ok(())
    }

    /// Without an owner it is a dry run.
    async fn create(
        &self,
        token: &BootstrapToken,
        group: &str,
        owner: Option<&NodeClaim>,
    ) -> Result<(), Error> {
        let fields = [
            ("description", "Joins one node of Karpenter's"),
            ("token-id", token.id()),
            ("token-secret", token.expose_secret()),
            ("expiration", &format!("{:.0}", after(self.lifetime))),
            ("usage-bootstrap-authentication", "true"),
            ("usage-bootstrap-signing", "true"),
            ("auth-extra-groups", group),
        ];
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(secret_name(token.id())),
                owner_references: owner.and_then(|claim| claim.owner_ref(&())).map(|it| vec![it]),
                ..ObjectMeta::default()
            },
            type_: Some("bootstrap.kubernetes.io/token".into()),
            string_data: Some(fields.iter().map(|(k, v)| ((*k).into(), (*v).into())).collect()),
            ..Secret::default()
        };
        let params = PostParams { dry_run: owner.is_none(), ..PostParams::default() };
        match self.secrets.create(&params, &secret).await {
            Ok(_) => Ok(()),
            Err(kube::Error::Api(status)) => {
                self.allowed.lock().remove(group);
                // An admission policy's message may quote the object, whose data is in base64.
                let secret = token.expose_secret();
                let encoded = json!(ByteString(secret.into()));
                let spellings = [secret, encoded.as_str().unwrap_or(secret)];
                let message = spellings
                    .iter()
                    .fold(status.message, |text, it| text.replace(it, "[redacted]"));
                let is_refusal = [400, 403, 422].contains(&status.code);
                Err(if is_refusal { Error::Forbidden(message) } else { Error::Failed(message) })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Notes the next token of `claim` on it.
    async fn record(&self, claim: &NodeClaim, secret: u128) -> kube::Result<BootstrapToken> {
        let current = get(&self.claims, &claim.name_any()).await?;
        let earlier =
            current.annotations().get(JOIN_TOKENS).into_iter().flat_map(|it| it.split(','));
        let token = token_of(claim, earlier.clone().count() as u64, secret);
        let all = earlier.chain([token.id()]).collect::<Vec<_>>().join(",");
        patch(&self.claims, &current, json!({"metadata": {"annotations": {JOIN_TOKENS: all}}}))
            .await?;
        Ok(token)
    }

    /// An edited annotation must not delete anyone else's token. So an entry counts only if it is the
    /// id that is `due` at its position, or comes with the UID of its Secret.
    async fn delete(&self, entry: &str, due: &str) -> kube::Result<()> {
        let (id, uid) = match entry.split_once('/') {
            Some((id, uid)) if id.chars().all(|c| c.is_ascii_alphanumeric()) => {
                (id, Some(uid.to_owned()))
            }
            None if entry == due => (entry, None),
            _ => return Ok(()),
        };
        let same = Preconditions { uid, resource_version: None };
        match self
            .secrets
            .delete(&secret_name(id), &DeleteParams::default().preconditions(same))
            .await
        {
            Err(kube::Error::Api(status)) if status.is_conflict() => Ok(()),
            outcome => outcome.or_gone(),
        }
    }
}

/// Its id follows from the claim's UID, which nobody can choose.
fn token_of(claim: &NodeClaim, position: u64, secret: u128) -> BootstrapToken {
    let digits =
        claim.metadata.uid.iter().flat_map(|uid| uid.chars()).filter_map(|it| it.to_digit(16));
    let uid = digits.fold(0, |number: u64, digit| number << 4 | u64::from(digit));
    BootstrapToken::from_random(uid.wrapping_add(position), secret)
}

fn random_secret() -> Result<u128, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map(|()| u128::from_le_bytes(bytes))
}

fn secret_name(id: &str) -> String {
    format!("bootstrap-token-{id}")
}

fn after(length: Duration) -> Timestamp {
    Timestamp::now().checked_add(length).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::Arc;

    use kube::client::Body;

    use super::*;

    #[tokio::test]
    async fn only_a_claims_own_ids_and_those_with_a_uid_are_deleted() {
        let deleted = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&deleted);
        let serve = move |request: http::Request<Body>| {
            record.lock().extend(request.uri().path().rsplit('-').next().map(str::to_owned));
            let answer = http::Response::new(Body::from(br#"{"kind": "Status"}"#.to_vec()));
            std::future::ready(Ok::<_, Infallible>(answer))
        };
        let kube = kube::Client::new(tower::service_fn(serve), "default");
        let class = json!({"group": "a", "kind": "b", "name": "c"});
        // The ids are stored, so they must follow from this UID in every release.
        let entries = "100000,200000,others,oldone/7,100000";
        let metadata = json!({"uid": "ffffffff-ffff-ffff-0000-000000000001", "annotations": {JOIN_TOKENS: entries}});
        let claim =
            json!({"metadata": metadata, "spec": {"nodeClassRef": class, "requirements": []}});
        let tokens = JoinTokens::new(&kube, &Config::new("test".parse().unwrap()));
        tokens.revoke(&serde_json::from_value(claim.clone()).unwrap()).await.unwrap();
        assert_eq!(*deleted.lock(), ["100000", "200000", "oldone"]);

        // The stand-in cannot answer the claim's patch.
        let mut claim: NodeClaim = serde_json::from_value(claim).unwrap();
        assert!(tokens.retire(&mut claim).await.is_err());
        assert!(claim.annotations().is_empty());
    }
}
