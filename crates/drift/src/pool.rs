//! The part of a pool's template that a node cannot take up once it runs.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{CHANGED, Drift, Fingerprint, Reason};

/// What a pool gives each of its nodes. Requirements are checked against a node's labels instead,
/// so that widening them drifts nothing.
#[derive(Clone, Debug, Default)]
pub struct PoolSettings {
    /// The template's labels.
    pub labels: BTreeMap<String, String>,
    /// The template's annotations.
    pub annotations: BTreeMap<String, String>,
    /// Each as `key=value:effect`.
    pub taints: Vec<String>,
    /// The same.
    pub startup_taints: Vec<String>,
    /// The name of the node class.
    pub class: String,
    /// `None` is never.
    pub expire_after: Option<Duration>,
    /// `None` is unlimited.
    pub termination_grace_period: Option<Duration>,
}

impl PoolSettings {
    /// What to record on a claim.
    pub fn fingerprint(&self) -> Fingerprint {
        let entry = |(key, value): (&String, &String)| format!("{key}={value}");
        let nanos = |length: Option<Duration>| length.map(|length| length.as_nanos());
        Fingerprint::default()
            .with("metadata.labels", self.labels.iter().map(entry))
            .with("metadata.annotations", self.annotations.iter().map(entry))
            .with("spec.taints", &self.taints)
            .with("spec.startupTaints", &self.startup_taints)
            .with("spec.nodeClassRef", [&self.class])
            .with("spec.expireAfter", nanos(self.expire_after))
            .with("spec.terminationGracePeriod", nanos(self.termination_grace_period))
    }
}

/// Compares the hash that is `recorded` on a claim with its pool's.
pub fn of_pool(recorded: &str, current: &Fingerprint) -> Option<Drift> {
    let Some(recorded) = Fingerprint::parse(recorded) else {
        return Some(Reason::NodePool.at("spec.template", CHANGED));
    };
    let field = recorded.differences(current).next()?;
    Some(Reason::NodePool.at(format_args!("spec.template.{field}"), CHANGED))
}

/// A claim whose pool hash was written by another program. Each hash is `version:hash`.
#[derive(Clone, Copy, Debug)]
pub struct Inherited<'a> {
    /// What that program left on the claim.
    pub claim_hash: Option<&'a str>,
    /// What it left on the pool.
    pub pool_hash: Option<&'a str>,
    /// The reason of the claim's `Drifted` condition.
    pub drifted_for: Option<&'a str>,
}

impl Inherited<'_> {
    /// Whether it was behind its pool already. If not, it counts as launched from today's template.
    pub fn was_drifted(self) -> bool {
        let [claim, pool] = [self.claim_hash, self.pool_hash].map(|hash| hash?.split_once(':'));
        claim.zip(pool).is_some_and(|(claim, pool)| claim.0 == pool.0 && claim.1 != pool.1)
            || self.drifted_for == Some(Reason::NodePool.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool() -> PoolSettings {
        PoolSettings {
            labels: [("a".into(), "1".into())].into(),
            annotations: [("b".into(), "2".into())].into(),
            taints: vec!["c=3:NoSchedule".into(), "d:NoExecute".into()],
            startup_taints: vec!["e:NoSchedule".into()],
            class: "default".into(),
            expire_after: Some(Duration::from_hours(720)),
            termination_grace_period: Some(Duration::from_mins(5)),
        }
    }

    /// Claims carry this. A release that computes anything else replaces every node.
    const STORED: &str = "metadata.annotations=8d6e966e463444e9,metadata.labels=523a4ed8f2555d91,\
        spec.expireAfter=bd80e6d61e647134,spec.nodeClassRef=3214a48d5aff0165,\
        spec.startupTaints=3fe05567afab7a57,spec.taints=8dfec262488585dd,\
        spec.terminationGracePeriod=8cfef97336502529";

    #[test]
    fn a_stored_hash_still_matches_and_each_change_is_named() {
        assert_eq!(pool().fingerprint().to_string(), STORED);
        let changes: [(fn(&mut PoolSettings), _); 8] = [
            (|pool| pool.taints.reverse(), None),
            (|pool| pool.labels.clear(), Some("metadata.labels")),
            (|pool| pool.annotations.clear(), Some("metadata.annotations")),
            (|pool| pool.taints.truncate(1), Some("spec.taints")),
            (|pool| pool.startup_taints.clear(), Some("spec.startupTaints")),
            (|pool| pool.class.push('2'), Some("spec.nodeClassRef")),
            (|pool| pool.expire_after = None, Some("spec.expireAfter")),
            (|pool| pool.termination_grace_period = None, Some("spec.terminationGracePeriod")),
        ];
        for (change, field) in changes {
            let mut pool = pool();
            change(&mut pool);
            let found = of_pool(STORED, &pool.fingerprint()).map(|drift| drift.field);
            assert_eq!(found, field.map(|field| format!("spec.template.{field}")));
        }
    }

    #[test]
    fn an_inherited_claim_stays_drifted_only_if_it_was() {
        for (claim_hash, pool_hash, drifted_for, expected) in [
            (Some("v3:1"), Some("v3:1"), None, false),
            (Some("v3:1"), Some("v3:2"), None, true),
            (Some("v2:1"), Some("v3:2"), None, false),
            (None, None, Some("ImageDrift"), false),
            (None, None, Some("NodePoolDrifted"), true),
        ] {
            let claim = Inherited { claim_hash, pool_hash, drifted_for };
            assert_eq!(claim.was_drifted(), expected, "{claim:?}");
        }
    }
}
