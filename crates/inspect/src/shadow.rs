//! Shadow mode: what the operator would do to a cluster that something else runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use controllers::Settings;
use futures::future::LocalBoxFuture;
use hcloud_provider::{PriceList, ZoneLabel};
use karpenter_types::DisruptionReason;
use operator_runtime::Supervision;

use crate::InputError;
use crate::cluster::{FOR_FEATURES, Fleet, WATCHED, Watcher, is_read_for};
use crate::plan::Outlook;
use crate::servers::total_cost;
use crate::text::{Warnings, some_of};

/// A look plans the whole cluster several times, so the pause after it is at least this many times as long.
const PAUSE_FACTOR: u32 = 20;
const PRICES_MAX_AGE: Duration = Duration::from_hours(1);

operator_runtime::families! {
    COST: Gauge "karpenter_shadow_hourly_cost" ["fleet"]
        "In shadow mode, what all nodes cost an hour: running, planned, and the lower_bound";
    REMOVALS: Gauge "karpenter_shadow_node_removals" ["reason"] "The nodes that the operator would remove";
    LAUNCHES: Gauge "karpenter_shadow_node_launches" [] "The servers that it would buy and keep";
    MOVED: Gauge "karpenter_shadow_pods_moved" [] "The pods that would move";
    UNPLACED: Gauge "karpenter_shadow_pods_unplaced" [] "The pending pods that it has no node for";
    LOOKED: Gauge "karpenter_shadow_last_success_timestamp_seconds" [] "When these were last worked out";
}

/// Reports by log and metric every `interval`, for ever, and opens the gate `shadow` after the first time.
/// It only reads, and fails only if there are no prices to begin with.
pub fn shadow<'a>(
    client: kube::Client,
    hcloud: hcloud_api::Client,
    settings: (Duration, &'a Settings),
    supervision: &'a Supervision,
) -> LocalBoxFuture<'a, InputError> {
    Box::pin(report_for_ever(client, hcloud, settings, supervision))
}

async fn report_for_ever(
    client: kube::Client,
    hcloud: hcloud_api::Client,
    (interval, settings): (Duration, &Settings),
    supervision: &Supervision,
) -> InputError {
    let gate = supervision.readiness.gate("shadow");
    let mut prices = match PriceList::fetch(&hcloud).await {
        Ok(prices) => (Arc::new(prices), Instant::now()),
        Err(error) => return InputError::new("cannot read Hetzner's prices", error),
    };
    let more = FOR_FEATURES.into_iter().filter(|kind| is_read_for(&settings.features, *kind));
    let kinds: Vec<_> = WATCHED.into_iter().chain(more).collect();
    let (mut watcher, mut last) = (Watcher::new(&client, &kinds), String::new());
    while let Err(error) = watcher.until_listed().await {
        tracing::error!(%error, "will try again");
        watcher.follow_for(interval).await;
    }
    loop {
        let began = Instant::now();
        if prices.1.elapsed() > PRICES_MAX_AGE
            && let Ok(fresh) = PriceList::fetch(&hcloud).await
        {
            prices = (Arc::new(fresh), Instant::now());
        }
        match supervision.step("shadow", Box::pin(look(&watcher, &prices.0, settings))).await {
            Ok(outlook) => {
                report(&outlook, &mut last);
                gate.open();
            }
            Err(error) => tracing::error!(%error, "cannot say what would be done"),
        }
        watcher.follow_for(interval.max(began.elapsed() * PAUSE_FACTOR)).await;
    }
}

async fn look(
    watcher: &Watcher,
    prices: &Arc<PriceList>,
    settings: &Settings,
) -> Result<Outlook, InputError> {
    watcher.failure().map_or(Ok(()), |why| Err(InputError::new("the cluster", why)))?;
    let fleet = Fleet::new(
        &watcher.objects(),
        (prices, ZoneLabel::default(), settings.policy, &settings.features),
        None,
        &mut Warnings::default(),
    )
    .await?;
    let outlook = tokio::task::spawn_blocking(|| Outlook::new(fleet)).await;
    outlook.map_err(|error| InputError::new("cannot plan", error))
}

/// The log has an entry only when the answer differs from the `last`.
fn report(outlook: &Outlook, last: &mut String) {
    let number = |count: usize| f64::from(u32::try_from(count).unwrap_or(u32::MAX));
    let [running, planned, bound] =
        [total_cost(&outlook.today), total_cost(&outlook.afterwards), outlook.lower_bound]
            .map(|it| it.0);
    for (fleet, cost) in [("running", running), ("planned", planned), ("lower_bound", bound)] {
        COST.set(&[fleet], cost.as_f64());
    }
    for reason in DisruptionReason::ALL {
        let nodes = outlook.removed().filter(|(_, own)| *own == reason).count();
        REMOVALS.set(&[&reason.as_str().to_lowercase()], number(nodes));
    }
    let (launches, pods_moved, pods_unplaced) =
        (outlook.bought().len(), outlook.pods_moved(), outlook.forecast.unplaced.len());
    for (family, count) in [(LAUNCHES, launches), (MOVED, pods_moved), (UNPLACED, pods_unplaced)] {
        family.set(&[], number(count));
    }
    LOOKED.set(&[], jiff::Timestamp::now().as_duration().as_secs_f64());

    let remove = some_of(
        outlook
            .removed()
            .map(|(it, reason)| format!("{} ({})", outlook.fleet.name(it), reason.as_str())),
    );
    let new = &outlook.afterwards[outlook.afterwards.len() - launches..];
    let buy = some_of(new.iter().filter_map(|server| server.instance_type.as_ref()));
    let answer = format!("{running} {planned} {remove} {buy} {pods_unplaced}");
    if std::mem::replace(last, answer.clone()) != answer {
        let hourly_saving = format!("{:.4}", running.as_f64() - planned.as_f64());
        tracing::info!(hourly_cost = %running, planned_hourly_cost = %planned, hourly_saving, remove, buy, pods_moved, pods_unplaced, "would do this, but is in shadow mode");
    }
}
