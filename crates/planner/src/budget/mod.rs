//! How many of a pool's nodes may be disrupted at once.

mod window;

use jiff::Timestamp;
use karpenter_types::DisruptionReason;

use self::window::Window;
use crate::{Node, Phase, Pool};

/// One entry of a pool's `disruption.budgets`.
#[derive(Clone, Debug)]
pub struct Budget {
    share: Share,
    /// When it applies, if not always.
    window: Option<Window>,
}

#[derive(Clone, Copy, Debug)]
enum Share {
    Nodes(usize),
    Percent(usize),
}

impl Budget {
    /// What `budget` means for the removal of empty nodes, if anything.
    ///
    /// One that cannot be read allows nothing, as it may have been meant to forbid.
    pub fn for_empty_nodes(budget: &karpenter_types::Budget) -> Option<Self> {
        let Some(readable) = Self::read(budget) else {
            return Some(Self { share: Share::Nodes(0), window: None });
        };
        let reasons = budget.reasons.as_deref().unwrap_or_default();
        (reasons.is_empty() || reasons.contains(&DisruptionReason::Empty)).then_some(readable)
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
        Some(Self { share, window })
    }
}

/// How many more nodes of `pool` may start to go at the time `now`.
pub(crate) fn allowance(pool: &Pool, nodes: &[Node], now: Timestamp) -> usize {
    let count = |phases: &[Phase]| {
        let members = nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
        members.filter(|node| phases.contains(&node.phase)).count()
    };
    let disrupted = count(&[Phase::NotReady, Phase::Draining]);
    let total = disrupted + count(&[Phase::Running]);
    let allowed = (pool.budgets.iter())
        .filter(|budget| budget.window.as_ref().is_none_or(|window| window.is_open(now)))
        .map(|budget| match budget.share {
            Share::Nodes(nodes) => nodes,
            Share::Percent(percent) => total.saturating_mul(percent).div_ceil(100),
        });
    allowed.min().unwrap_or(usize::MAX).saturating_sub(disrupted)
}
