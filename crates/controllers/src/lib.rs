//! The control loops: they watch the cluster, ask the planner what to do, and carry it out through
//! any [`CloudProvider`].
//!
//! All lasting state is in Kubernetes objects, so the process can be killed at any point.
//!
//! ```no_run
//! # use std::sync::Arc;
//! # async fn example(provider: Arc<dyn cloud_provider::CloudProvider>) -> Result<(), Box<dyn std::error::Error>> {
//! use operator_runtime::{Readiness, control::Clients};
//!
//! let clients = Clients::infer("my-operator").await?;
//! let settings = controllers::Settings::default();
//! controllers::run(clients, provider, settings, &Readiness::default()).await;
//! # Ok(())
//! # }
//! ```

mod context;
mod emptiness;
mod index;
mod lifecycle;
mod objects;
mod pool_status;
mod provisioning;
mod settings;
mod telemetry;
mod termination;
mod view;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::CloudProvider;
use operator_runtime::Readiness;
use operator_runtime::control::{Clients, Retry};

pub use crate::settings::Settings;
use crate::watches::Watches;

/// The source named in events.
pub const COMPONENT: &str = "karpenter";

/// A pool's status is written at most this often during a scale-up.
const POOL_DEBOUNCE: Duration = Duration::from_millis(200);

/// Runs every control loop until the future is dropped, which is safe at any moment.
///
/// It adds its gates to `readiness` at once, and acts only when it has listed everything.
pub fn run(
    clients: Clients,
    provider: Arc<dyn CloudProvider>,
    settings: Settings,
    readiness: &Readiness,
) -> impl Future<Output = ()> + use<> {
    let (watches, queues) = Watches::new(readiness);
    let context = context::Context::new(clients.calls, provider, settings, &watches);
    async move {
        let context = &context;
        let retry =
            Retry { debounce: Duration::ZERO, first: settings.retry, longest: settings.retry_max };
        let loops = async {
            context.wait_until_listed().await;
            tracing::info!("listed the cluster; starting to act");
            tokio::join!(
                provisioning::run(context),
                emptiness::run(context),
                queues.claims.run(context.claims.clone(), retry, |claim| lifecycle::reconcile(
                    context, claim
                )),
                queues.nodes.run(context.nodes.clone(), retry, |node| termination::reconcile_node(
                    context, node
                )),
                queues.pools.run(
                    context.pools.clone(),
                    Retry { debounce: POOL_DEBOUNCE, ..retry },
                    |pool| { pool_status::reconcile(context, pool) }
                ),
            )
        };
        tokio::join!(watches.run(clients.watches, context), loops);
    }
}
