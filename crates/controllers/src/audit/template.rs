//! The hash of a pool's template, on the pool and on its claims.

use std::time::Duration;

use cloud_provider::{Annotations, convert};
use drift::{Fingerprint, HASH_VERSION, Inherited, PoolSettings};
use karpenter_types::names::annotation::{NODEPOOL_HASH, NODEPOOL_HASH_VERSION};
use karpenter_types::names::condition::DRIFTED;
use karpenter_types::{GoDuration, NodeClaim, NodePool, Taint, conditions};
use kube::{Resource, ResourceExt};
use operator_runtime::control::patch;
use planner::Pool;
use scheduling_requirements::Requirements;
use serde_json::json;

use crate::context::{Context, Result};
use crate::objects::{annotation, claim_conditions};
use crate::{features, take_over};

/// On a pool: the hash that another program had left on it, as `version:hash`.
const INHERITED_HASH: &str = "karpenter.hetzner.cloud/inherited-hash";
/// The hash of a claim that is known to be out of date, but not in what.
const OUTDATED: &str = "outdated";

/// What a pool's claims are compared with.
pub(crate) struct Template {
    pub fingerprint: Fingerprint,
    /// `None` if the pool is invalid.
    pub requirements: Option<Requirements>,
    pub consolidate_after: Option<Duration>,
    inherited_hash: Option<String>,
}

pub(crate) fn fingerprint(pool: &NodePool) -> Fingerprint {
    let (metadata, spec) = (&pool.spec.template.metadata, &pool.spec.template.spec);
    // Spelt out here, because the text goes into a stored hash.
    let texts = |taints: &[Taint]| {
        let taints = taints.iter().map(convert::taint);
        taints.map(|it| format!("{}={}:{}", it.key, it.value, it.effect.as_str())).collect()
    };
    let settings = PoolSettings {
        labels: metadata.labels.clone(),
        annotations: metadata.annotations.clone(),
        taints: texts(&spec.taints),
        startup_taints: texts(&spec.startup_taints),
        class: spec.node_class_ref.name.clone(),
        expire_after: spec.expire_after.duration(),
        termination_grace_period: spec.termination_grace_period.as_ref().map(GoDuration::duration),
    };
    settings.fingerprint()
}

pub(crate) fn annotations(hash: &impl ToString) -> Annotations {
    let version = (NODEPOOL_HASH_VERSION.to_owned(), HASH_VERSION.to_owned());
    [(NODEPOOL_HASH.to_owned(), hash.to_string()), version].into()
}

/// The hash on a pool or a claim, if we wrote it.
pub(super) fn own_hash(object: &impl Resource) -> Option<&str> {
    annotation(object, NODEPOOL_HASH)
        .filter(|_| annotation(object, NODEPOOL_HASH_VERSION) == Some(HASH_VERSION))
}

/// The hash on a pool or a claim, if another program wrote it.
pub(crate) fn foreign_hash(object: &impl Resource) -> Option<String> {
    let version = annotation(object, NODEPOOL_HASH_VERSION).filter(|it| *it != HASH_VERSION)?;
    Some(format!("{version}:{}", annotation(object, NODEPOOL_HASH)?))
}

impl Template {
    /// Writes the hash to `pool` first. Karpenter then stamps every claim anew if it takes the
    /// cluster back, which keeps a rollback from replacing nodes.
    pub(super) async fn stamped(context: &Context, pool: &NodePool) -> Result<Self> {
        let template = Self::of(context, pool);
        let mut wanted = annotations(&template.fingerprint);
        wanted
            .extend(template.inherited_hash.clone().map(|hash| (INHERITED_HASH.to_owned(), hash)));
        wanted.insert(features::RECORD.to_owned(), context.settings.features.record());
        wanted.extend(take_over::mark(context, pool));
        if wanted.iter().any(|(key, value)| pool.annotations().get(key) != Some(value)) {
            patch(&context.api(), pool, json!({"metadata": {"annotations": wanted}})).await?;
        }
        Ok(template)
    }

    pub(crate) fn of(context: &Context, pool: &NodePool) -> Self {
        let saved = annotation(pool, INHERITED_HASH).map(str::to_owned);
        let converted =
            Pool::new(pool, context.provider.class_kind(), &context.provider.vocabulary());
        Self {
            fingerprint: fingerprint(pool),
            requirements: converted.ok().map(|it| it.requirements),
            consolidate_after: pool.spec.disruption.consolidate_after.duration(),
            inherited_hash: foreign_hash(pool).or(saved),
        }
    }

    /// The annotations for a claim that another program launched.
    pub(crate) fn missing_on(&self, claim: &NodeClaim) -> Annotations {
        if own_hash(claim).is_some() {
            return Annotations::new();
        }
        let claim_hash = foreign_hash(claim);
        let inherited = Inherited {
            claim_hash: claim_hash.as_deref(),
            pool_hash: self.inherited_hash.as_deref(),
            drifted_for: conditions::find(claim_conditions(claim), DRIFTED).map(|it| &*it.reason),
        };
        let mut missing = if inherited.was_drifted() {
            annotations(&OUTDATED)
        } else {
            annotations(&self.fingerprint)
        };
        missing.extend(claim_hash.map(|_| (take_over::INHERITED.to_owned(), "true".to_owned())));
        missing
    }
}
