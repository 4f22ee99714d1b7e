//! What a process's control loops and its surroundings tell each other.

use tokio_util::sync::CancellationToken;

use crate::metrics::Collectors;
use crate::{Leadership, Liveness, Readiness};

/// Handles that are shared by their clones. By default the process always leads and never stops.
#[derive(Clone, Debug, Default)]
pub struct Supervision {
    /// Behind `/readyz`.
    pub readiness: Readiness,
    /// Behind `/healthz`.
    pub liveness: Liveness,
    /// Behind part of `/metrics`.
    pub collectors: Collectors,
    /// Whether the loops may act.
    pub leadership: Leadership,
    /// Tells them to stop.
    pub shutdown: CancellationToken,
}

impl Supervision {
    /// Runs one step of the loop `name` once the process leads. Liveness fails if it hangs.
    pub async fn step<T>(&self, name: &'static str, work: impl Future<Output = T>) -> T {
        self.leadership.until_leading().await;
        self.liveness.step(name, work).await
    }

    /// The same, for a loop whose steps may take this many times as long.
    pub fn slower(&self, times: u32) -> Self {
        Self { liveness: self.liveness.slower(times), ..self.clone() }
    }
}
