//! The times that disruption goes by.

use std::time::Duration;

use cloud_provider::Tariff;

/// The times that disruption goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DisruptionPolicy {
    /// If set, nodes go when that lowers the invoice, and otherwise as soon as they can.
    pub tariff: Option<Tariff>,
    /// The least time for which a node must be quiet, even with a `consolidateAfter` of zero. The
    /// pods of a rollout are often replaced within that.
    pub grace: Duration,
    /// The least time between two searches that find no move.
    pub interval: Duration,
    /// How long before its paid time ends a node should be gone.
    pub billing_margin: Duration,
    /// How long a move usually takes, from the order of its replacement to the last eviction.
    pub move_time: Duration,
    /// How long a node is closed, and its replacement open, before the first eviction.
    pub settling: Duration,
    /// A move is given up when its replacement is not ready, or no pod has left, for this long.
    pub patience: Duration,
    /// The first pause after a move has failed or been undone, which then doubles.
    pub pause: Duration,
    /// How long an up-to-date node must have run before more than one drifted node goes at once.
    pub canary: Duration,
}

impl Default for DisruptionPolicy {
    fn default() -> Self {
        Self {
            tariff: None,
            grace: Duration::from_secs(15),
            interval: Duration::from_secs(10),
            billing_margin: Duration::from_mins(5),
            move_time: Duration::from_mins(3),
            settling: Duration::from_secs(5),
            patience: Duration::from_mins(10),
            pause: Duration::from_mins(5),
            canary: Duration::from_mins(1),
        }
    }
}
