//! Every timeout and switch of the control loops.

use std::time::Duration;

use planner::{DisruptionPolicy, Policy, RepairPolicy};

use crate::Features;

/// Every timeout and switch of the control loops.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
pub struct Settings {
    /// Whether to remove and replace nodes when that lowers the invoice, and not as soon as possible.
    pub billing_aware: bool,
    /// Whether to guide kube-scheduler to the planned nodes, by holding them and nominating pods.
    pub steering: bool,
    /// Whether to delete machines of this cluster that have no claim.
    pub collects_orphans: bool,
    /// Whether to export the series of each pod, node, claim and pool.
    pub observes_objects: bool,
    /// How strictly to read the soft parts of pods and pools.
    pub policy: Policy,
    /// What is off unless it is asked for.
    pub features: Features,
    /// A batch of pods closes when no new one has come for this long.
    pub batch_idle: Duration,
    /// A batch closes after this long in any case.
    pub batch_max: Duration,
    /// How often pods that are still pending are planned again.
    pub replan: Duration,
    /// How long a batch tries offerings that are probably sold out before it settles for sure ones.
    pub stock_search: Duration,
    /// How often claims are compared with their machines, pools and classes. It costs no request.
    pub audit: Duration,
    /// How long a machine must have been seen without a claim before it is deleted.
    pub orphan_grace: Duration,
    /// The time in which at most three orphans, or a tenth of the fleet, are deleted.
    pub orphan_window: Duration,
    /// A claim is given up when its launch still fails this long after it was created.
    pub launch_timeout: Duration,
    /// A claim is given up when its Node has not joined this long after the launch.
    pub registration_timeout: Duration,
    /// A claim is given up when its Node has joined, and is still not usable after this long.
    pub initialization_timeout: Duration,
    /// The first pause of a pool whose nodes keep failing to start, which then doubles.
    pub start_pause: Duration,
    /// The times of repair, if its gate is on.
    pub repair: RepairPolicy,
    /// How long a pod waits for a ready successor, and how long it is left alone if none came.
    pub surge: Duration,
    /// The longest that a Ready node is kept closed while its pods are being steered.
    pub hold: Duration,
    /// The first pause in buying for a pod whose nodes have twice not taken it, which then doubles.
    pub bar: Duration,
    /// The times of voluntary disruption. Its tariff is the provider's, if `billing_aware`.
    pub disruption: DisruptionPolicy,
    /// For this long after a pool was taken over, the nodes that came with it keep their pods unless
    /// they drift or expire.
    pub takeover_grace: Duration,
    /// The least time between two comparisons of the fleet's cost with its lower bound.
    pub cost_review: Duration,
    /// How long the counters of a pool that has gone are still exported, so that their last step is seen.
    pub series_linger: Duration,
    /// A workload that has pods of two revisions counts as rolling out while its newest is this young.
    pub rollout: Duration,
    /// The least length of a drain, to catch pods that were being bound as it began.
    pub min_drain: Duration,
    /// How long past its grace period a pod that will not go is waited for.
    pub stuck_pod: Duration,
    /// How often moves and drains that are under way are looked at.
    pub poll: Duration,
    /// How often the cloud is asked whether a deleted machine has gone.
    pub delete_poll: Duration,
    /// The wait after a first failure, which then doubles.
    pub retry: Duration,
    /// The longest wait after a failure.
    pub retry_max: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            billing_aware: true,
            steering: true,
            collects_orphans: true,
            observes_objects: true,
            policy: Policy::default(),
            batch_idle: Duration::from_secs(1),
            batch_max: Duration::from_secs(10),
            replan: Duration::from_secs(10),
            stock_search: Duration::from_secs(5),
            audit: Duration::from_secs(30),
            orphan_grace: Duration::from_mins(30),
            orphan_window: Duration::from_hours(1),
            launch_timeout: Duration::from_mins(5),
            registration_timeout: Duration::from_mins(15),
            initialization_timeout: Duration::from_mins(30),
            features: Features::default(),
            start_pause: Duration::from_mins(15),
            repair: RepairPolicy::default(),
            surge: Duration::from_mins(5),
            hold: Duration::from_secs(30),
            bar: Duration::from_hours(1),
            disruption: DisruptionPolicy::default(),
            takeover_grace: Duration::from_hours(24),
            cost_review: Duration::from_secs(15),
            series_linger: Duration::from_mins(5),
            rollout: Duration::from_mins(10),
            min_drain: Duration::from_secs(5),
            stuck_pod: Duration::from_mins(1),
            poll: Duration::from_secs(1),
            delete_poll: Duration::from_secs(5),
            retry: Duration::from_secs(1),
            retry_max: Duration::from_mins(1),
        }
    }
}

impl Settings {
    /// The durations by name, to be set from a command line. Those of the batch and the
    /// take-over have their own flags instead.
    pub fn timings(&mut self) -> Vec<(&'static str, &mut Duration)> {
        vec![
            ("replan", &mut self.replan),
            ("stock-search", &mut self.stock_search),
            ("audit", &mut self.audit),
            ("orphan-grace", &mut self.orphan_grace),
            ("orphan-window", &mut self.orphan_window),
            ("launch", &mut self.launch_timeout),
            ("registration", &mut self.registration_timeout),
            ("initialization", &mut self.initialization_timeout),
            ("start-pause", &mut self.start_pause),
            ("repair", &mut self.repair.toleration),
            ("repair-reset", &mut self.repair.reset),
            ("repair-relapse", &mut self.repair.relapse),
            ("surge", &mut self.surge),
            ("hold", &mut self.hold),
            ("bar", &mut self.bar),
            ("empty-grace", &mut self.disruption.grace),
            ("disruption", &mut self.disruption.interval),
            ("billing-margin", &mut self.disruption.billing_margin),
            ("move-time", &mut self.disruption.move_time),
            ("move-settling", &mut self.disruption.settling),
            ("move-patience", &mut self.disruption.patience),
            ("move-pause", &mut self.disruption.pause),
            ("canary", &mut self.disruption.canary),
            ("rollout", &mut self.rollout),
            ("cost-review", &mut self.cost_review),
            ("series-linger", &mut self.series_linger),
            ("min-drain", &mut self.min_drain),
            ("stuck-pod", &mut self.stuck_pod),
            ("poll", &mut self.poll),
            ("delete-poll", &mut self.delete_poll),
            ("retry", &mut self.retry),
            ("retry-max", &mut self.retry_max),
        ]
    }
}
