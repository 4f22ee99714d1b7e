//! What every plan has. In its JSON, fields may be added, but none is ever renamed or removed.

use indexmap::IndexMap;
use planner::{Placement, Snapshot};
use serde::Serialize;

use crate::Verdict;
use crate::servers::{Money, Server};
use crate::text::{Page, counted};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer<T> {
    pub currency: String,
    pub hourly_cost: Money,
    pub lower_bound: Money,
    /// Those to buy.
    pub nodes: Vec<Purchase>,
    pub unplaced: Vec<Unplaced>,
    #[serde(flatten)]
    pub more: T,
}

#[derive(Serialize)]
pub(super) struct Purchase {
    #[serde(flatten)]
    pub server: Server,
    pub pods: Vec<Pods>,
}

#[derive(Serialize)]
pub(super) struct Pods {
    pub namespace: String,
    pub workload: String,
    pub count: u32,
}

#[derive(Serialize)]
pub(super) struct Unplaced {
    #[serde(flatten)]
    pods: Pods,
    reason: String,
}

impl Pods {
    pub(super) fn of(snapshot: &Snapshot, placement: Placement) -> Self {
        let group = &snapshot.pending[placement.group];
        Self {
            namespace: group.pod.namespace.to_string(),
            workload: group.name.to_string(),
            count: placement.count,
        }
    }
}

impl Unplaced {
    pub(super) fn all(snapshot: &Snapshot, unplaced: &[planner::Unplaced]) -> Vec<Self> {
        unplaced
            .iter()
            .map(|it| Self { pods: Pods::of(snapshot, it.pods), reason: it.reason.to_string() })
            .collect()
    }
}

impl<T> Answer<T> {
    pub(super) fn verdict(&self) -> Verdict {
        if self.unplaced.is_empty() { Verdict::AllPlaced } else { Verdict::SomeUnplaced }
    }

    /// Pods that are left out for the same reason share an entry.
    pub(super) fn show_unplaced(&self, page: &mut Page) {
        let mut by_reason = IndexMap::<_, Vec<_>>::new();
        for Unplaced { pods, reason } in &self.unplaced {
            by_reason.entry(reason).or_default().push(pods);
        }
        let entry = |(reason, all): (_, Vec<&Pods>)| {
            let names = crate::text::some_of(
                all.iter().map(|it| format!("{}/{}", it.namespace, it.workload)),
            );
            format!(
                "{names} ({}): {reason}",
                counted(all.iter().map(|it| it.count as usize).sum(), "pod")
            )
        };
        page.list("Left pending", &by_reason.into_iter().map(entry).collect::<Vec<_>>());
    }
}
