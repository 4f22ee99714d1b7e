//! Keeps a ready pod in each workload that has several.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::fleet::Fleet;
use super::pods::tenants;
use super::waves::Departure;
use super::{Mobility, WorkloadId};

/// For each workload, how many pods it has and how many of them are ready.
pub(super) struct Replicas(HashMap<WorkloadId, (usize, usize)>);

impl Replicas {
    pub(super) fn count(fleet: &Fleet) -> Self {
        let mut counts = HashMap::<_, (usize, usize)>::default();
        for (_, _, mobility) in fleet.snapshot.nodes.iter().flat_map(tenants) {
            if let Some(workload) = mobility.workload {
                let (all, ready) = counts.entry(workload).or_default();
                (*all, *ready) = (*all + 1, *ready + usize::from(mobility.is_ready));
            }
        }
        Self(counts)
    }

    pub(super) fn ready(&self, workload: WorkloadId) -> usize {
        self.0.get(&workload).map_or(0, |(_, ready)| *ready)
    }

    pub(super) fn has_several(&self, workload: WorkloadId) -> bool {
        self.0.get(&workload).is_some_and(|(all, _)| *all > 1)
    }

    pub(super) fn forget(&mut self, workload: WorkloadId) {
        self.0.remove(&workload);
    }

    /// Counts `pod` as no longer ready, unless it is the last ready one of several. Says whether it did.
    pub(super) fn give_up(&mut self, pod: &Mobility) -> bool {
        match pod.workload.filter(|_| pod.is_ready).and_then(|it| self.0.get_mut(&it)) {
            Some((all, ready)) if (*all > 1 || pod.unready_replica.is_some()) && *ready <= 1 => {
                return false;
            }
            Some((_, ready)) => *ready = ready.saturating_sub(1),
            None => {}
        }
        true
    }

    /// The first of `pods` that can go together and leave each workload of several a ready one.
    pub(super) fn spare<'a, 'b>(
        &self,
        pods: &[&'a Departure<'b>],
        disturbed: &BTreeSet<WorkloadId>,
        most: usize,
    ) -> Vec<&'a Departure<'b>> {
        let mut taken = HashMap::<_, usize>::default();
        let can_go = |pod: &&Departure| {
            let workload = pod.mobility.workload.filter(|_| pod.mobility.is_ready);
            workload.filter(|it| self.has_several(*it) || disturbed.contains(it)).is_none_or(
                |workload| {
                    let taken = taken.entry(workload).or_default();
                    *taken += 1;
                    *taken < self.ready(workload)
                },
            )
        };
        pods.iter().copied().filter(can_go).take(most).collect()
    }
}
