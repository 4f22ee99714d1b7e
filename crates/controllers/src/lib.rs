#![doc = include_str!("../README.md")]

mod audit;
mod clearing;
mod closing;
mod context;
mod disruption;
mod eviction;
mod extras;
mod features;
mod index;
mod lifecycle;
mod lookups;
mod objects;
mod pause;
mod pod_budgets;
mod pool_status;
mod provisioning;
mod repair;
mod settings;
mod spending;
mod steering;
mod surge;
mod survey;
mod take_over;
mod telemetry;
mod termination;
mod view;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::CloudProvider;
use futures::FutureExt;
use kube::runtime::reflector::ObjectRef;
use operator_runtime::Supervision;
use operator_runtime::control::{Clients, Retry};
pub use planner::{
    ClusterLimits, DefaultSpreads, DisruptionPolicy, MinValuesPolicy, Policy, PreferencePolicy,
    RepairPolicy,
};

use crate::context::Context;
pub use crate::extras::buffers::buffer_pods;
pub use crate::extras::{Extra, service_selector, workload_selector};
pub use crate::features::{Features, Gates};
pub use crate::settings::Settings;
pub use crate::survey::{Listed, Survey, Surveyed};
pub use crate::telemetry::{FAMILIES, record_build};
pub use crate::view::Member;
use crate::watches::{Queues, Watches};

/// The source named in events.
pub const COMPONENT: &str = "karpenter";

/// A pool's status is written at most this often during a scale-up.
const POOL_DEBOUNCE: Duration = Duration::from_millis(200);

/// How long shutdown waits for the API server.
const LAST_WRITES: Duration = Duration::from_secs(10);

/// A launch waits for its machine to start, and any call to the cloud may wait for its turn.
const CLOUD_PATIENCE: u32 = 4;

/// Runs every control loop until shutdown, and then opens the nodes that it was holding. Dropping
/// the future is safe too: the next leader opens them.
///
/// It adds its readiness gates at once and keeps its watches warm. It acts only when it has listed
/// everything, and while the process leads.
pub fn run(
    clients: Clients,
    provider: Arc<dyn CloudProvider>,
    settings: &Settings,
    supervision: &Supervision,
) -> impl Future<Output = ()> + use<> {
    let (watches, queues) = Watches::new(&supervision.readiness);
    let context = Arc::new(Context::new(clients.calls, provider, settings, &watches, supervision));
    let observed = Arc::downgrade(&context);
    supervision.collectors.add(move |page| {
        observed.upgrade().inspect(|context| telemetry::collect(context, page));
    });
    // Boxed, or the loops would be compiled into each caller, with that one's optimisation.
    FutureExt::boxed_local(async move {
        let (context, Supervision { shutdown, leadership, .. }) = (&*context, &context.supervision);
        let follow = watches.run(clients.watches, context);
        let work = async { tokio::join!(follow, forget_old_nodes(context), act(context, queues)) };
        shutdown.run_until_cancelled(Box::pin(work)).await;
        if leadership.is_leading() {
            _ = tokio::time::timeout(LAST_WRITES, steering::lift_every_hold(context)).await;
        }
    })
}

async fn act(context: &Context, queues: Queues) {
    let Context { settings, supervision, .. } = context;
    let retry =
        Retry { debounce: Duration::ZERO, first: settings.retry, longest: settings.retry_max };
    context.wait_until_listed().await;
    context.readings.lock().listing_since = None;
    supervision.step("start-up", steering::start_afresh(context)).await;
    context.provider.until_caught_up().await;
    extras::buffers::refresh(context).await;
    tracing::info!("listed the cluster; starting to act");
    let patient = &supervision.slower(CLOUD_PATIENCE);
    tokio::join!(
        provisioning::run(context),
        steering::run(context),
        disruption::run(context),
        Box::pin(async {
            tokio::join!(
                clearing::run(context),
                surge::run(context),
                repair::run(context),
                extras::buffers::run(context)
            )
        }),
        audit::run(context, patient),
        telemetry::review_costs(context),
        queues.claims.run(context.claims.clone(), retry, |claim| {
            patient.step("claims", lifecycle::reconcile(context, claim))
        }),
        queues.nodes.run(context.nodes.clone(), retry, |node| {
            supervision.step("nodes", async {
                steering::hold_early(context, &node).await?;
                termination::reconcile_node(context, node).await
            })
        }),
        queues.pools.run(
            context.pools.clone(),
            Retry { debounce: POOL_DEBOUNCE, ..retry },
            |pool| { supervision.step("pools", pool_status::reconcile(context, pool)) }
        ),
    );
}

async fn forget_old_nodes(context: &Context) {
    context.wait_until_listed().await;
    loop {
        tokio::time::sleep(context.settings.audit).await;
        let exists = |name: &str| context.nodes.get(&ObjectRef::new(name)).is_some();
        context.index.lock().retain_nodes(exists);
    }
}
