//! Which claims may have a server although their status names none.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use karpenter_types::NodeClaim;
use kube::ResourceExt;
use parking_lot::Mutex;
use pricing_cache::Cooldowns;

use crate::Config;

pub(crate) struct Orders {
    /// Those that were there before this process, so that another may have ordered for them.
    inherited: HashSet<String>,
    started: Instant,
    settles: Duration,
    /// Those for which an order was accepted, or may have been.
    placed: Mutex<HashSet<String>>,
    /// Those whose last order may yet produce a server.
    unanswered: Cooldowns<String>,
}

impl Orders {
    pub(crate) fn new(config: &Config, inherited: HashSet<String>) -> Self {
        Self {
            inherited,
            started: Instant::now(),
            settles: config.order_settles,
            placed: Mutex::default(),
            unanswered: Cooldowns::new(config.order_settles),
        }
    }

    pub(crate) fn may_have_server(&self, claim: &NodeClaim) -> bool {
        let name = claim.name_any();
        self.inherited.contains(&name) || self.placed.lock().contains(&name)
    }

    /// Whether finding no server for `claim` proves nothing yet.
    pub(crate) fn may_still_appear(&self, claim: &NodeClaim) -> bool {
        let name = claim.name_any();
        self.unanswered.is_active(&name, Instant::now())
            || (self.inherited.contains(&name) && self.started.elapsed() < self.settles)
    }

    pub(super) fn placed(&self, claim: &NodeClaim) {
        self.placed.lock().insert(claim.name_any());
    }

    pub(super) fn unanswered(&self, claim: &NodeClaim) {
        self.placed(claim);
        self.unanswered.start(claim.name_any(), Instant::now());
    }

    /// For a claim whose server is gone for good.
    pub(crate) fn forget(&self, claim: &NodeClaim) {
        self.placed.lock().remove(&claim.name_any());
    }
}
