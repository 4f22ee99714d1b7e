//! Stops a pool from buying for a pod that its nodes keep turning away, say for a taint in the user
//! data. Each such node is billed for an hour, and would be replaced at once by another like it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use planner::{Phase, Plan, ShapeId};
use scheduling_requirements::SmolStr;

use crate::context::Context;
use crate::objects::after;
use crate::view::View;

/// The pause doubles this many times at most.
const MOST_DOUBLINGS: u32 = 4;

pub(super) struct Bars {
    first_pause: Duration,
    by_pool: HashMap<SmolStr, PoolRecord>,
}

#[derive(Default)]
struct PoolRecord {
    /// The generations of the pool and its class. An edit of either may be the fix.
    versions: [Option<i64>; 2],
    since: Timestamp,
    shapes: HashMap<ShapeId, Strikes>,
}

#[derive(Default)]
struct Strikes {
    count: u32,
    /// Nodes ordered before this belong to a wave that has been counted.
    last: Timestamp,
    barred_until: Timestamp,
}

impl Bars {
    pub(super) fn new(first_pause: Duration) -> Self {
        Self { first_pause, by_pool: HashMap::new() }
    }

    pub(super) fn apply(&mut self, context: &Context, view: &mut View) {
        let (now, pools) = (Timestamp::now(), &mut Arc::make_mut(&mut view.snapshot).pools);
        self.by_pool.retain(|name, _| pools.iter().any(|pool| pool.name == *name));
        for (pool, object) in pools.iter_mut().zip(&view.pools) {
            let class = context.provider.node_class(&object.spec.template.spec.node_class_ref.name);
            let versions = [object.metadata.generation, class.map(|class| class.generation)];
            let record = self
                .by_pool
                .entry(pool.name.clone())
                .or_insert_with(|| PoolRecord { versions, ..PoolRecord::default() });
            if record.versions != versions {
                *record = PoolRecord { versions, since: now, shapes: HashMap::new() };
            }
            record.shapes.retain(|_, strikes| now < after(strikes.barred_until, self.first_pause));
            pool.barred = record
                .shapes
                .iter()
                .filter(|(_, strikes)| now < strikes.barred_until)
                .map(|(shape, _)| *shape)
                .collect();
        }
    }

    /// Looks for nodes that stand empty while `plan` buys again for their pods. One wave of them is
    /// forgiven, as it may have taught us a type's real size. Says whether `plan` is now barred.
    pub(super) fn learn(&mut self, context: &Context, view: &View, plan: &Plan) -> bool {
        let snapshot = &view.snapshot;
        let wanted: HashSet<_> = (plan.launches.iter())
            .flat_map(|launch| {
                launch
                    .reservations
                    .iter()
                    .map(|each| (&snapshot.pools[launch.pool].name, each.shape))
            })
            .collect();
        let used: HashSet<_> = plan.fits.iter().map(|fit| fit.node).collect();
        // A node that someone has cordoned or drained has turned nobody away.
        let is_untried = |node: &Node| {
            node.spec.as_ref().is_none_or(|spec| spec.unschedulable != Some(true))
                && context.index.lock().last_pod_event(&node.name_any()).is_none()
        };
        let idle = (snapshot.nodes.iter().enumerate())
            .filter(|(position, node)| !used.contains(position) && !node.has_workload())
            .filter(|(_, node)| matches!(node.phase, Phase::Running | Phase::Starting))
            .filter(|(position, _)| {
                view.members[*position].node.as_deref().is_some_and(is_untried)
            });

        let (now, mut is_barred) = (Timestamp::now(), false);
        for (_, node) in idle {
            let Some((name, record)) =
                node.pool.as_ref().and_then(|name| Some((name, self.by_pool.get_mut(name)?)))
            else {
                continue;
            };
            for reservation in
                node.reservations.iter().filter(|each| wanted.contains(&(name, each.shape)))
            {
                let strikes = record.shapes.entry(reservation.shape).or_default();
                // A claim's time has whole seconds, and its successor is made within this one.
                if node.billed_since.as_second() < strikes.last.max(record.since).as_second() {
                    continue;
                }
                let pause = strikes
                    .count
                    .checked_sub(1)
                    .map(|doublings| self.first_pause * (1 << doublings.min(MOST_DOUBLINGS)));
                *strikes = Strikes {
                    count: strikes.count + 1,
                    last: now,
                    barred_until: after(now, pause.unwrap_or_default()),
                };
                if let Some(pause) = pause {
                    tracing::warn!(nodepool = %name, nodeclaim = %node.name, ?pause, "nodes do not take the pods that they were bought for");
                    is_barred = true;
                }
            }
        }
        is_barred
    }
}
