//! When a node should go so that no period is begun in vain, and whether that lowers the invoice.

use std::collections::BTreeMap;
use std::time::Duration;

use cloud_provider::Tariff;
use jiff::Timestamp;
use karpenter_types::DisruptionReason;

use super::fleet::{Fleet, after};

/// Old and new nodes are both paid for a while. That must be made good within this time, since
/// nobody knows how long a workload stays as it is.
const PAYBACK: Duration = Duration::from_hours(24);

/// Nodes that are to go, split by whether their time has come.
#[derive(Default)]
pub(super) struct Queue {
    /// The most urgent first.
    pub due: Vec<usize>,
    /// Each with the end of its paid time.
    pub waiting: Vec<(usize, Timestamp)>,
    /// When the next of those is due.
    pub next: Option<Timestamp>,
}

/// How long it takes to be rid of a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    Removal,
    Drain,
    Replacement,
}

impl Fleet<'_> {
    /// The first end of a paid period that `node` could be gone by.
    fn deadline(&self, node: usize, effort: Effort) -> Option<Timestamp> {
        let least =
            if effort == Effort::Replacement { self.policy.move_time / 2 } else { Duration::ZERO };
        Some(self.policy.tariff?.paid_until(self.node(node).billed_since, after(self.now, least)))
    }

    /// Budgets let only a few nodes go at once, so the first of many must start early for the last
    /// to be gone in time.
    pub(super) fn queue(&self, nodes: &[usize], effort: Effort) -> Queue {
        let (reason, each, first) = match effort {
            Effort::Removal => (DisruptionReason::Empty, self.policy.move_time / 3, 0),
            Effort::Drain | Effort::Replacement => {
                (DisruptionReason::Underutilized, self.policy.move_time, 1)
            }
        };
        let (mut queue, mut pools) = (Queue::default(), BTreeMap::<_, Vec<_>>::new());
        for &node in nodes {
            match self.deadline(node, effort).zip(self.pool_of(node)) {
                Some((deadline, pool)) => pools.entry(pool).or_default().push((node, deadline)),
                None => queue.due.push(node),
            }
        }
        for (pool, mut members) in pools {
            members.sort_by_key(|(_, deadline)| *deadline);
            let (mut rounds, mut gone, mut due, mut next) = (first, 0, 0, None);
            while gone < members.len() {
                let round = gone..gone.saturating_add(self.ceiling(pool, reason, gone).max(1));
                let lead = self.policy.billing_margin.saturating_add(each.saturating_mul(rounds));
                for (turn, (_, deadline)) in members.iter().enumerate().take(round.end).skip(gone) {
                    let start = deadline.checked_sub(lead).unwrap_or(Timestamp::MIN);
                    if start <= self.now {
                        (due, next) = (turn + 1, None);
                    } else {
                        next = Some(start.min(next.unwrap_or(start)));
                    }
                }
                (rounds, gone) = (rounds + 1, round.end);
            }
            queue.waiting.extend(members.split_off(due));
            queue.due.extend(members.iter().map(|(node, _)| node));
            queue.next = queue.next.into_iter().chain(next).min();
        }
        queue
    }

    /// The price of `node` for a comparison with a new one. A node that nears its monthly cap is
    /// cheap for the rest of the month, while a new one starts to count again. The gain of the later
    /// months can still be had by moving when they begin.
    pub(super) fn effective_price(&self, node: usize) -> f64 {
        let (node, now) = (self.node(node), self.now);
        let price = node.price.map_or(0.0, |price| price.amount().as_f64());
        let Some(tariff) = self.policy.tariff else { return price };
        let end = Tariff::month_end(after(now, tariff.period));
        let from = tariff.paid_until(node.billed_since, now).min(after(now, tariff.period));
        let (old, new) =
            (tariff.charged(node.billed_since, from, end), tariff.charged(from, from, end));
        // One period less is only rounding.
        if old + 1 >= new && old > 0 {
            price
        } else {
            price * f64::from(old) / f64::from(new.max(1))
        }
    }

    /// Whether new nodes at `price`, bought now, soon cost less than `nodes` would from the end of
    /// their paid time. Those whose turn is later are taken to keep their replacements waiting only
    /// if the first of them needs all.
    pub(super) fn pays_back(&self, nodes: &[usize], price: f64) -> bool {
        let Some(period) = self.policy.tariff.map(|tariff| tariff.period) else { return true };
        let spared = nodes.iter().map(|&node| {
            let paid =
                self.deadline(node, Effort::Replacement).map(|end| end.duration_since(self.now));
            let paid = paid.unwrap_or_default().unsigned_abs().min(period);
            self.effective_price(node) * PAYBACK.saturating_sub(paid).as_secs_f64()
        });
        spared.sum::<f64>() > price * PAYBACK.as_secs_f64()
    }
}
