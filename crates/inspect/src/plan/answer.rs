//! What every plan has. In its JSON, fields may be added, but none is ever renamed or removed.

use indexmap::IndexMap;
use planner::{Placement, PodGroup};
use serde::Serialize;

use super::notes::Notes;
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
    #[serde(skip_serializing_if = "Notes::is_empty")]
    pub notes: Notes,
    #[serde(flatten)]
    pub more: T,
}

#[derive(Serialize)]
pub(super) struct Purchase {
    #[serde(flatten)]
    pub server: Server,
    pub pods: Vec<Pods>,
    /// The room that it keeps, with each CapacityBuffer as the workload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<Pods>,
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
    pub(super) fn of(groups: &[PodGroup], placement: Placement) -> Self {
        let group = &groups[placement.group];
        Self {
            namespace: group.pod.namespace.to_string(),
            workload: group.name.to_string(),
            count: placement.count,
        }
    }
}

impl Unplaced {
    pub(super) fn all(groups: &[PodGroup], unplaced: &[planner::Unplaced]) -> Vec<Self> {
        unplaced
            .iter()
            .map(|it| Self { pods: Pods::of(groups, it.pods), reason: it.reason.to_string() })
            .collect()
    }
}

impl<T> Answer<T> {
    pub(super) fn verdict(&self) -> Verdict {
        if self.unplaced.is_empty() { Verdict::AllPlaced } else { Verdict::SomeUnplaced }
    }

    /// The notes, and the pods that are left out. Those with the same reason share an entry.
    pub(super) fn show_rest(&self, page: &mut Page) {
        self.notes.show(page);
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
