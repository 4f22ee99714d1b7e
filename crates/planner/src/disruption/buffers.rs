//! Puts the buffers' imaginary pods on nodes, so that moves take their room along.

use std::borrow::Cow;
use std::sync::Arc;

use cloud_provider::Quota;
use scheduling_requirements::Resources;

use super::{Mobility, pods};
use crate::provision::{Purpose, as_asked};
use crate::{Plan, PodGroup, Resident, Role, Snapshot};

impl Snapshot {
    /// With its buffers as placeholders on the nodes that have room for them, after the residents.
    pub fn with_placeholders(&self) -> Cow<'_, Self> {
        if self.buffers.is_empty() {
            return Cow::Borrowed(self);
        }
        let real = self.pending.len();
        let mut probe = Self { quotas: vec![Quota::on_cluster(0)], ..self.clone() };
        probe.pending.append(&mut probe.buffers);
        let seats = |plan: &Plan| -> u64 {
            let pods = plan.fits.iter().flat_map(|fit| &fit.pods);
            pods.filter(|it| it.group >= real).map(|it| u64::from(it.count)).sum()
        };
        let mut plan = as_asked(&probe, Purpose::Pending, &[]);

        // An empty node is not kept for room that the others have.
        let mut has_choice = false;
        for fit in plan.fits.iter().filter(|fit| fit.pods.iter().all(|it| it.group >= real)) {
            let node = &self.nodes[fit.node];
            has_choice |= node.pool.is_some() && pods::is_empty(node);
        }
        if has_choice {
            for node in &mut probe.nodes {
                let pool = self.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
                let may_go = pool.is_some_and(|pool| pool.consolidate_after.is_some());
                if may_go && !node.phase.is_coming() && pods::is_empty(node) {
                    node.allocatable = Resources::default();
                }
            }
            let tighter = as_asked(&probe, Purpose::Pending, &[]);
            plan = if seats(&tighter) >= seats(&plan) { tighter } else { plan };
        }

        let mut seated = Self { buffers: Vec::new(), ..self.clone() };
        for fit in &plan.fits {
            for pods in fit.pods.iter().filter(|it| it.group >= real) {
                let each = placeholder(&probe.pending[pods.group]);
                seated.nodes[fit.node].residents.extend(vec![each; pods.count as usize]);
            }
        }
        Cow::Owned(seated)
    }
}

pub(super) fn placeholder(buffer: &PodGroup) -> Resident {
    let mobility = Mobility { name: buffer.name.clone(), is_ready: true, ..Mobility::default() };
    Resident {
        pod: buffer.pod.clone(),
        role: Role::Placeholder,
        is_terminating: false,
        mobility: Some(Arc::new(mobility)),
    }
}
