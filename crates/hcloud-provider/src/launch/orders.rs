//! Which claims may have a server although their status names none.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cloud_provider::Annotations;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use parking_lot::Mutex;
use pricing_cache::Cooldowns;

use crate::Config;
use crate::class::Class;

pub(crate) struct Orders {
    /// Those that were there when this process began to lead, so that another may have ordered for
    /// them, and when that was.
    inherited: OnceLock<(HashSet<String>, Instant)>,
    settles: Duration,
    /// Those for which an order was accepted, or may have been, with the class that it was for.
    placed: Mutex<HashMap<String, Annotations>>,
    /// Those whose last order may yet produce a server.
    unanswered: Cooldowns<String>,
}

impl Orders {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            inherited: OnceLock::new(),
            settles: config.order_settles,
            placed: Mutex::default(),
            unanswered: Cooldowns::new(config.order_settles),
        }
    }

    pub(crate) fn inherit(&self, claims: HashSet<String>) {
        self.inherited.get_or_init(|| (claims, Instant::now()));
    }

    /// Until the claims have been listed, each counts as just inherited.
    fn inherited_since(&self, name: &str) -> Option<Instant> {
        let Some((claims, since)) = self.inherited.get() else { return Some(Instant::now()) };
        claims.contains(name).then_some(*since)
    }

    pub(crate) fn may_have_server(&self, claim: &NodeClaim) -> bool {
        let name = claim.name_any();
        self.inherited_since(&name).is_some() || self.placed.lock().contains_key(&name)
    }

    /// Whether finding no server for `claim` proves nothing yet.
    pub(crate) fn may_still_appear(&self, claim: &NodeClaim) -> bool {
        let name = claim.name_any();
        self.unanswered.is_active(&name, Instant::now())
            || self.inherited_since(&name).is_some_and(|since| since.elapsed() < self.settles)
    }

    /// What the class of `claim` was like at its last order, if that was one of this process.
    pub(super) fn class_of(&self, claim: &NodeClaim) -> Annotations {
        self.placed.lock().get(&claim.name_any()).cloned().unwrap_or_default()
    }

    pub(super) fn placed(&self, claim: &NodeClaim, class: &Class) {
        self.placed.lock().insert(claim.name_any(), class.annotations());
    }

    pub(super) fn name_is_taken(&self, claim: &NodeClaim) {
        self.placed.lock().entry(claim.name_any()).or_default();
    }

    pub(super) fn unanswered(&self, claim: &NodeClaim, class: &Class) {
        self.placed(claim, class);
        self.unanswered.start(claim.name_any(), Instant::now());
    }

    /// For a claim whose server is gone for good.
    pub(crate) fn forget(&self, claim: &NodeClaim) {
        self.placed.lock().remove(&claim.name_any());
    }
}
