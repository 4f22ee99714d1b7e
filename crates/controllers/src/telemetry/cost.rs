//! What the cluster costs, and what it could.

use std::time::Instant;

use cloud_provider::HourlyPrice;
use operator_runtime::metrics::Page;
use planner::CostReview;

use super::Readings;
use super::families::{COST, GAP, LOWER_BOUND, PREMIUM};
use crate::context::Context;
use crate::view::{self, View};

/// A review plans every pod afresh, so the pause after it is at least this many times as long.
const PAUSE_FACTOR: u32 = 200;
/// While the cluster seems unchanged, it is reviewed once in this many turns.
const IDLE_TURNS: u32 = 40;

pub(crate) async fn review_costs(context: &Context) {
    let (mut reviewed, mut idle_turns) = (None, 0);
    let mut review = async || {
        let (began, snapshot) = (Instant::now(), View::for_moving(context).await.snapshot);
        let outline = Some(snapshot.outline());
        idle_turns += 1;
        if outline != reviewed || idle_turns >= IDLE_TURNS {
            let review = view::decide(&snapshot, CostReview::new).await;
            (context.readings.lock().cost, reviewed, idle_turns) = (Some(review), outline, 0);
        }
        began.elapsed()
    };
    loop {
        let took = context.supervision.step("cost review", review()).await;
        tracing::debug!(duration = ?took, "reviewed the cost");
        tokio::time::sleep(context.settings.cost_review.max(took * PAUSE_FACTOR)).await;
    }
}

pub(super) fn collect(readings: &Readings, page: &mut Page) {
    if let Some(pools) = &readings.pools {
        let total: HourlyPrice = pools.values().map(|pool| pool.cost).sum();
        page.gauge(&COST).set(&[], total.as_f64());
    }
    let Some(review) = readings.cost else { return };
    page.gauge(&LOWER_BOUND).set(&[], review.lower_bound.as_f64());
    page.gauge(&PREMIUM).set(&[], review.stock_out_premium.as_f64());
    review.gap().inspect(|gap| page.gauge(&GAP).set(&[], *gap));
}
