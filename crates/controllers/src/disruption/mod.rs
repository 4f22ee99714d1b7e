//! Carries out what the planner's [`Disruptor`] decides, after a fresh look wherever a step could
//! hurt. A step that fails is simply decided again.

mod marks;
mod moves;
mod replacements;
mod report;
mod shedding;

use std::time::Instant;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use planner::{Decision, DisruptionPolicy, Disruptor};

pub(crate) use self::marks::AVOID;
use self::moves::{Mover, Outcome};
use self::report::Reasons;
use crate::context::{Context, Result};
use crate::objects::deleted;
use crate::telemetry::Move;
use crate::view::{self, View};
use crate::{extras, provisioning, telemetry};

const CONCURRENT_NODES: usize = 8;
const IDLE_POLLS: u32 = 5;

pub(crate) async fn run(context: &Context) {
    extras::buffers::until_known(context).await;
    let settings = &context.settings;
    let tariff = || context.provider.tariff().filter(|_| settings.billing_aware);
    let start = |tariff| {
        let policy = DisruptionPolicy { tariff, ..settings.disruption };
        (Disruptor::new(policy, Timestamp::now()), tariff)
    };
    let (mut disruptor, mut assumed) = start(tariff());
    let mut reasons = Reasons::default();
    loop {
        let is_busy =
            disruptor.is_busy() || context.claims.find(|claim| deleted(claim).is_some()).is_some();
        tokio::time::sleep(settings.poll * if is_busy { 1 } else { IDLE_POLLS }).await;
        if assumed != tariff() && !disruptor.is_busy() {
            (disruptor, assumed) = start(tariff());
        }
        if let Err(error) = context
            .supervision
            .step("disruption", pass(context, &mut disruptor, &mut reasons))
            .await
        {
            tracing::warn!(%error, "cannot go on with disruption yet");
        }
    }
}

async fn pass(context: &Context, disruptor: &mut Disruptor, reasons: &mut Reasons) -> Result<()> {
    let (started, view) = (Instant::now(), View::for_moving(context).await);
    let mut next = disruptor.clone();
    let advance = move |snapshot: &_| (next.advance(snapshot, Timestamp::now()), next);
    let (decision, next) = view::decide(&view.snapshot, advance).await;
    if decision.has_searched {
        telemetry::searched(started.elapsed());
    }
    let buying = if decision.launch.is_empty() { None } else { Some(context.buying.lock().await) };
    // Provisioning may have taken the place under a limit that this decision counts on.
    if buying.is_some() && !provisioning::knows_every_claim(context, &view).await? {
        return Ok(());
    }
    *disruptor = next;

    let Decision { reopen, close, evict, remove, .. } = &decision;
    let mover = Mover { context, view: &view };
    each(disruptor, &view, reopen, async |(node, why)| {
        (*node, mover.reopen(*node, why.as_ref()).await)
    })
    .await;
    let staying = each(disruptor, &view, close, async |start| {
        (start.node, mover.close(start, Move::of(&decision, start)).await)
    })
    .await;
    // A write that has merely failed is repeated, so the replacement will still be needed.
    let created = replacements::create(context, &view, &decision, &staying).await;
    drop(buying);

    marks::update(context, &view, &decision.avoid).await;
    each(disruptor, &view, evict, async |(node, pods)| (*node, mover.evict(*node, pods).await))
        .await;
    let remove: Vec<_> =
        remove.iter().filter(|(node, _)| !staying.contains(node)).copied().collect();
    each(disruptor, &view, &remove, async |&(node, reason)| {
        (node, mover.remove(node, reason).await)
    })
    .await;
    replacements::settle(context, &view, &decision).await;
    report::publish(context, &view, &decision, reasons);
    replacements::until_seen(context, &created).await;
    shedding::delete(context, &view, &decision.shed).await
}

/// Takes a step for each of `items`, tells `disruptor` how it went, and returns the nodes whose
/// move it has called off.
async fn each<'a, T>(
    disruptor: &mut Disruptor,
    view: &View,
    items: &'a [T],
    step: impl AsyncFn(&'a T) -> (usize, Result<Outcome>),
) -> Vec<usize> {
    let steps = stream::iter(items).map(|item| step(item)).buffer_unordered(CONCURRENT_NODES);
    let mut called_off = Vec::new();
    for (node, outcome) in steps.collect::<Vec<_>>().await {
        let name = &view.snapshot.nodes[node].name;
        match outcome {
            Ok(Outcome::Done) => {}
            Ok(Outcome::Refused(why)) => disruptor.refused(name, &why),
            Ok(Outcome::CalledOff(failure)) => {
                disruptor.object(name, &failure);
                called_off.push(node);
            }
            Err(error) => {
                tracing::warn!(nodeclaim = %name, %error, "cannot take the next step of a move yet");
                disruptor.refused(name, &error.to_string());
            }
        }
    }
    called_off
}
