//! Finds out, at little cost, whether offerings that are probably sold out can be had after all.
//!
//! They are often the cheapest by far. One claim goes ahead for each, and the pool's other claims
//! follow when that one is accepted. A refusal takes a second or two, so a search that has gone on
//! for too long ends with what is sure to be in stock.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use cloud_provider::{Offering, Stock};
use planner::{Launch, Plan, Snapshot};
use scheduling_requirements::SmolStr;
use tokio::time::Instant;

use crate::view::{self, View};

/// How long a scout is waited for. Twice this after the last one, the search is over.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

pub(super) struct Search {
    longest: Duration,
    began: Instant,
    /// By instance type and location.
    scouts: HashMap<(SmolStr, SmolStr), Instant>,
}

impl Search {
    pub(super) fn new(longest: Duration) -> Self {
        Self { longest, began: Instant::now(), scouts: HashMap::new() }
    }

    /// Cuts `plan` down to the launches to make now, and says whether others wait for a scout.
    pub(super) async fn narrow(&mut self, view: &View, plan: &mut Plan) -> bool {
        if !plan.launches.iter().any(Launch::is_doubtful) {
            return false;
        }
        self.scouts.retain(|_, sent| sent.elapsed() < PATIENCE * 2);
        if self.scouts.is_empty() {
            self.began = Instant::now();
        }
        let offerings = view.snapshot.pools.iter().flat_map(|pool| &pool.offerings);
        let mut awaited: HashSet<_> =
            offerings.filter(|it| it.stock == Stock::Doubtful).map(|it| place(it)).collect();
        awaited
            .retain(|place| self.scouts.get(place).is_some_and(|sent| sent.elapsed() < PATIENCE));

        // Not before the last scout is back, as its pods belong in the same packing.
        let is_over = self.began.elapsed() > self.longest;
        if is_over && awaited.is_empty() {
            let sure =
                view::decide(&view.snapshot, |all| planner::provision(&without_doubts(all))).await;
            if !sure.launches.is_empty() {
                *plan = sure;
                return false;
            }
        }
        let (planned, sends_more) = (plan.launches.len(), !is_over || awaited.is_empty());
        // A refusal changes how all pods of the pool are best packed.
        let pools: HashSet<_> =
            plan.launches.iter().filter(|it| it.is_doubtful()).map(|it| it.pool).collect();
        plan.launches.retain(|launch| {
            !pools.contains(&launch.pool)
                || (sends_more && launch.is_doubtful() && awaited.insert(place(&launch.offering)))
        });
        plan.launches.len() < planned
    }

    /// Notes the scouts among launches whose claims have been created.
    pub(super) fn sent(&mut self, launches: &[Launch]) {
        let scouts = launches.iter().filter(|launch| launch.is_doubtful());
        self.scouts.extend(scouts.map(|launch| (place(&launch.offering), Instant::now())));
    }
}

fn place(offering: &Offering) -> (SmolStr, SmolStr) {
    (offering.instance_type.clone(), offering.location.clone())
}

fn without_doubts(snapshot: &Snapshot) -> Snapshot {
    let mut snapshot = snapshot.clone();
    snapshot.rule_out_doubtful_stock();
    snapshot
}
