//! How many of a pool's nodes may be disrupted at once.

#[cfg(test)]
mod tests;
mod window;

use jiff::Timestamp;
use karpenter_types::DisruptionReason;

use self::window::Window;
use crate::Pool;

/// One entry of a pool's `disruption.budgets`.
#[derive(Clone, Debug)]
pub struct Budget {
    share: Share,
    /// What it limits. None means everything.
    reasons: Vec<DisruptionReason>,
    /// When it applies, if not always.
    window: Option<Window>,
}

#[derive(Clone, Copy, Debug)]
enum Share {
    Nodes(usize),
    Percent(usize),
}

impl Budget {
    /// Allows no disruption.
    pub const NOTHING: Self = Self { share: Share::Nodes(0), reasons: Vec::new(), window: None };

    /// One that cannot be read allows nothing for any reason, as it may have been meant to forbid.
    pub fn new(budget: &karpenter_types::Budget) -> Self {
        Self::read(budget).unwrap_or(Self::NOTHING)
    }

    /// Whether it allows no disruption at any time of day.
    pub(crate) fn never_allows(&self) -> bool {
        self.window.is_none() && matches!(self.share, Share::Nodes(0) | Share::Percent(0))
    }

    fn read(budget: &karpenter_types::Budget) -> Option<Self> {
        let share = match budget.nodes.strip_suffix('%') {
            Some(percent) => Share::Percent(percent.parse().ok()?),
            None => Share::Nodes(budget.nodes.parse().ok()?),
        };
        let window = match (&budget.schedule, &budget.duration) {
            (Some(schedule), Some(length)) => Some(Window::new(schedule, length.duration())?),
            (None, None) => None,
            _ => return None,
        };
        Some(Self { share, reasons: budget.reasons.clone().unwrap_or_default(), window })
    }
}

/// The budgets of one pool that apply to one reason at one time.
pub(crate) struct Ceiling(Vec<Share>);

impl Ceiling {
    pub(crate) fn new(pool: &Pool, reason: DisruptionReason, now: Timestamp) -> Self {
        let applying = (pool.budgets.iter())
            .filter(|budget| budget.reasons.is_empty() || budget.reasons.contains(&reason))
            .filter(|budget| budget.window.as_ref().is_none_or(|window| window.is_open(now)));
        Self(applying.map(|budget| budget.share).collect())
    }

    /// How many of `total` nodes may be disrupted at once.
    pub(crate) fn of(&self, total: usize) -> usize {
        let allowed = self.0.iter().map(|share| match *share {
            Share::Nodes(nodes) => nodes,
            Share::Percent(percent) => total.saturating_mul(percent).div_ceil(100),
        });
        allowed.min().unwrap_or(usize::MAX)
    }
}
