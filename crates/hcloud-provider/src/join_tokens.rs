//! Gives a claim a bootstrap token of its own, and takes it back.
//!
//! The operator may create and delete these Secrets but not read or list them. So each is recorded
//! on its claim before any server gets it, and after a restart a new order needs a new token. The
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
use operator_runtime::control::{OrGone, patch};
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
        let (token, secret) = self.create(group, Some(claim)).await?;
        let entry = format!("{}/{}", token.id(), secret.uid().unwrap_or_default());
        let is_conflict =
            |it: &kube::Error| matches!(it, kube::Error::Api(status) if status.is_conflict());
        let record = (|| self.record(claim, &entry))
            .retry(ConstantBuilder::new().with_delay(Duration::ZERO));
        if let Err(error) = record.when(is_conflict).await {
            // If this fails too, nobody knows the token, and it goes with the claim.
            _ = self.delete(&entry).await;
            return Err(error.into());
        }
        let issued =
            Issued { token: token.clone(), group: group.into(), reusable_until: after(REUSE) };
        self.recent.lock().insert(uid, issued);
        Ok(token)
    }

    /// Asks the API server whether it would store a token, and returns one that it has not. A yes
    /// holds until a real token is refused.
    pub(crate) async fn try_out(&self, group: &str) -> Result<BootstrapToken, Error> {
        if self.allowed.lock().contains(group) {
            return random_token();
        }
        let (token, _) = self.create(group, None).await?;
        self.allowed.lock().insert(group.to_owned());
        Ok(token)
    }

    /// Deletes every token that is recorded on `claim`.
    pub(crate) async fn revoke(&self, claim: &NodeClaim) -> Result<(), Error> {
        self.recent.lock().remove(&claim.uid().unwrap_or_default());
        let Some(entries) = claim.annotations().get(JOIN_TOKENS) else { return Ok(()) };
        for entry in entries.split(',') {
            self.delete(entry).await?;
        }
        Ok(())
    }

    /// Like [`revoke`](Self::revoke), for a claim that stays.
    pub(crate) async fn retire(&self, claim: &mut NodeClaim) -> Result<(), Error> {
        if claim.annotations().contains_key(JOIN_TOKENS) {
            self.revoke(claim).await?;
            let changes = Patch::Merge(json!({"metadata": {"annotations": {JOIN_TOKENS: null}}}));
            *claim =
                self.claims.patch(&claim.name_any(), &PatchParams::default(), &changes).await?;
        }
        Ok(())
    }

    /// Without an owner it is a dry run.
    async fn create(
        &self,
        group: &str,
        owner: Option<&NodeClaim>,
    ) -> Result<(BootstrapToken, Secret), Error> {
        let token = random_token()?;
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
            Ok(created) => Ok((token, created)),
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

    async fn record(&self, claim: &NodeClaim, entry: &str) -> kube::Result<NodeClaim> {
        let current = self.claims.get(&claim.name_any()).await?;
        let earlier = current.annotations().get(JOIN_TOKENS);
        let all = earlier.map_or_else(|| entry.to_owned(), |earlier| format!("{earlier},{entry}"));
        patch(&self.claims, &current, json!({"metadata": {"annotations": {JOIN_TOKENS: all}}}))
            .await
    }

    /// The UID keeps an edited annotation from deleting anyone else's token.
    async fn delete(&self, entry: &str) -> kube::Result<()> {
        let is_id = |(id, _): &(&str, &str)| id.chars().all(|c| c.is_ascii_alphanumeric());
        let Some((id, uid)) = entry.split_once('/').filter(is_id) else { return Ok(()) };
        let same = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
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

fn random_token() -> Result<BootstrapToken, Error> {
    let mut random = [0; 16];
    getrandom::fill(&mut random)?;
    Ok(BootstrapToken::from_random(getrandom::u64()?, u128::from_le_bytes(random)))
}

fn secret_name(id: &str) -> String {
    format!("bootstrap-token-{id}")
}

fn after(length: Duration) -> Timestamp {
    Timestamp::now().checked_add(length).unwrap_or(Timestamp::MAX)
}
