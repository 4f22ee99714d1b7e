//! Finds out, at little cost, whether offerings that are probably sold out can be had after all.
//!
//! They are often the cheapest by far. One claim goes ahead for each, and the plan's other claims
//! for it follow when that one is accepted. A refusal takes a second or two, so a search that has
//! gone on for too long ends with what is sure to be in stock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::Stock;
use planner::{Launch, Plan, Snapshot};
use scheduling_requirements::SmolStr;
use tokio::time::Instant;

use crate::view::{self, View};

/// How long a scout is given before another is sent, and after the last one the search is over.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

pub(super) struct Search {
    longest: Duration,
    began: Instant,
    /// By instance type and location.
    scouts: HashMap<(SmolStr, SmolStr), Instant>,
}

fn is_doubtful(launch: &Launch) -> bool {
    let mut equals = launch.alternatives.iter().filter(|it| it.price <= launch.offering.price);
    launch.offering.stock == Stock::Doubtful && equals.all(|it| it.stock != Stock::Available)
}

impl Search {
    pub(super) fn new(longest: Duration) -> Self {
        Self { longest, began: Instant::now(), scouts: HashMap::new() }
    }

    /// Cuts `plan` down to the launches to make now, and says whether others wait for a scout.
    pub(super) async fn narrow(&mut self, view: &View, plan: &mut Plan) -> bool {
        if !plan.launches.iter().any(is_doubtful) {
            return false;
        }
        self.scouts.retain(|_, sent| sent.elapsed() < PATIENCE);
        if self.scouts.is_empty() {
            self.began = Instant::now();
        } else if self.began.elapsed() > self.longest {
            let sure =
                view::decide(&view.snapshot, |all| planner::provision(&without_doubts(all))).await;
            if !sure.launches.is_empty() {
                *plan = sure;
                return false;
            }
        }
        let planned = plan.launches.len();
        let mut sent = Vec::new();
        plan.launches.retain(|launch| {
            let place = place(launch);
            let is_scout =
                is_doubtful(launch) && !self.scouts.contains_key(&place) && !sent.contains(&place);
            sent.extend(is_scout.then_some(place));
            is_scout || !is_doubtful(launch)
        });
        plan.launches.len() < planned
    }

    /// Notes the scouts among launches whose claims have been created.
    pub(super) fn sent(&mut self, launches: &[Launch]) {
        let scouts = launches.iter().filter(|launch| is_doubtful(launch));
        self.scouts.extend(scouts.map(|launch| (place(launch), Instant::now())));
    }
}

fn place(launch: &Launch) -> (SmolStr, SmolStr) {
    (launch.offering.instance_type.clone(), launch.offering.location.clone())
}

fn without_doubts(snapshot: &Snapshot) -> Snapshot {
    let mut snapshot = snapshot.clone();
    let offerings = snapshot.pools.iter_mut().flat_map(|pool| &mut pool.offerings);
    for offering in offerings.filter(|offering| offering.stock == Stock::Doubtful) {
        Arc::make_mut(offering).stock = Stock::SoldOut;
    }
    snapshot
}
