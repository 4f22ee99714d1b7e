//! Runs the planner off the thread that serves the watches and probes.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use planner::Snapshot;
use tokio::runtime::{Builder, Handle, Runtime};

/// Always the same thread, as the allocator keeps for each thread the most that it has ever used.
static PLANNING: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut runtime = Builder::new_current_thread();
    runtime.max_blocking_threads(1).thread_keep_alive(Duration::from_hours(1)).build()
});

pub(crate) async fn decide<T: Send + 'static>(
    snapshot: &Arc<Snapshot>,
    decision: impl FnOnce(&Snapshot) -> T + Send + 'static,
) -> T {
    let runtime = PLANNING.as_ref().map_or_else(|_| Handle::current(), |it| it.handle().clone());
    let snapshot = Arc::clone(snapshot);
    match runtime.spawn_blocking(move || decision(&snapshot)).await {
        Ok(decided) => decided,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}
