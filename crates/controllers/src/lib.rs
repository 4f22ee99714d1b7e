//! The control loops: they watch the cluster, ask the planner what to do, and carry it out through
//! any [`CloudProvider`].
//!
//! All lasting state is in Kubernetes objects, so the process can be killed at any point.
//!
//! ```no_run
//! # use std::sync::Arc;
//! # async fn example(provider: Arc<dyn cloud_provider::CloudProvider>) -> Result<(), Box<dyn std::error::Error>> {
//! use operator_runtime::{Readiness, control::Clients, shutdown_on_signal};
//!
//! let clients = Clients::infer("my-operator").await?;
//! let settings = controllers::Settings::default();
//! controllers::run(clients, provider, &settings, &Readiness::default(), shutdown_on_signal()).await;
//! # Ok(())
//! # }
//! ```

mod audit;
mod closing;
mod context;
mod disruption;
mod eviction;
mod index;
mod lifecycle;
mod lookups;
mod objects;
mod pod_budgets;
mod pool_status;
mod provisioning;
mod settings;
mod steering;
mod telemetry;
mod termination;
mod view;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::CloudProvider;
use operator_runtime::control::{Clients, Retry};
use operator_runtime::{CancellationToken, Readiness};
pub use planner::{DisruptionPolicy, MinValuesPolicy, Policy, PreferencePolicy};

pub use crate::settings::Settings;
use crate::watches::Watches;

/// The source named in events.
pub const COMPONENT: &str = "karpenter";

/// A pool's status is written at most this often during a scale-up.
const POOL_DEBOUNCE: Duration = Duration::from_millis(200);

/// How long shutdown waits for the API server.
const LAST_WRITES: Duration = Duration::from_secs(10);

/// Runs every control loop until `shutdown`, and then opens the nodes that it was holding. Dropping
/// the future is safe too: the next start opens them.
///
/// It adds its gates to `readiness` at once, and acts only when it has listed everything.
pub fn run(
    clients: Clients,
    provider: Arc<dyn CloudProvider>,
    settings: &Settings,
    readiness: &Readiness,
    shutdown: CancellationToken,
) -> impl Future<Output = ()> + use<> {
    let (watches, queues) = Watches::new(readiness);
    let context = context::Context::new(clients.calls, provider, settings, &watches);
    async move {
        let (context, settings) = (&context, &context.settings);
        let retry =
            Retry { debounce: Duration::ZERO, first: settings.retry, longest: settings.retry_max };
        let loops = async {
            context.wait_until_listed().await;
            tracing::info!("listed the cluster; starting to act");
            steering::start_afresh(context).await;
            tokio::join!(
                provisioning::run(context),
                steering::run(context),
                disruption::run(context),
                audit::run(context),
                queues.claims.run(context.claims.clone(), retry, |claim| lifecycle::reconcile(
                    context, claim
                )),
                queues.nodes.run(context.nodes.clone(), retry, |node| async {
                    steering::hold_early(context, &node).await?;
                    termination::reconcile_node(context, node).await
                }),
                queues.pools.run(
                    context.pools.clone(),
                    Retry { debounce: POOL_DEBOUNCE, ..retry },
                    |pool| { pool_status::reconcile(context, pool) }
                ),
            )
        };
        let work = async { tokio::join!(watches.run(clients.watches, context), loops) };
        shutdown.run_until_cancelled(Box::pin(work)).await;
        _ = tokio::time::timeout(LAST_WRITES, steering::lift_every_hold(context)).await;
    }
}
