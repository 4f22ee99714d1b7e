//! Which control loops are in a step that should long have ended.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The steps that are under way, shared by its clones. A loop that waits for work is in none.
#[derive(Clone, Debug)]
pub struct Liveness {
    limit: Duration,
    steps: Arc<Mutex<Steps>>,
}

#[derive(Debug, Default)]
struct Steps {
    begun: u64,
    running: HashMap<u64, (&'static str, Instant, Duration)>,
}

struct Running<'a>(&'a Liveness, u64);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.steps.lock().running.remove(&self.1);
    }
}

impl Default for Liveness {
    fn default() -> Self {
        Self::new(Self::USUAL_LIMIT)
    }
}

impl Liveness {
    /// Far more than a step takes whose every request times out.
    pub const USUAL_LIMIT: Duration = Duration::from_mins(15);

    /// A step counts as stuck after `limit`.
    pub fn new(limit: Duration) -> Self {
        Self { limit, steps: Arc::default() }
    }

    /// The same, for a loop whose steps may take this many times as long.
    pub fn slower(&self, times: u32) -> Self {
        Self { limit: self.limit.saturating_mul(times), steps: Arc::clone(&self.steps) }
    }

    /// Runs one step of the loop `name`.
    pub async fn step<T>(&self, name: &'static str, work: impl Future<Output = T>) -> T {
        let _running = {
            let mut steps = self.steps.lock();
            steps.begun += 1;
            let id = steps.begun;
            steps.running.insert(id, (name, Instant::now(), self.limit));
            Running(self, id)
        };
        work.await
    }

    /// The names of the loops that are stuck, sorted.
    pub fn stuck(&self) -> Vec<&'static str> {
        let steps = self.steps.lock();
        let late = steps.running.values().filter(|(_, began, limit)| began.elapsed() > *limit);
        late.map(|(name, ..)| *name).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_step_is_stuck_from_its_limit_until_it_ends_or_is_dropped() {
        let (liveness, minutes) = (Liveness::new(Duration::from_mins(2)), Duration::from_mins);
        let slower = liveness.slower(2);
        let look = async {
            let mut seen = Vec::new();
            for pause in [1, 2, 2, 2, 2] {
                sleep(minutes(pause)).await;
                seen.push(liveness.stuck().join(" "));
            }
            seen
        };
        let hangs = timeout(minutes(8), slower.step("b", std::future::pending::<()>()));
        let (seen, ..) = tokio::join!(look, liveness.step("a", sleep(minutes(6))), hangs);
        assert_eq!(seen, ["", "a", "a b", "b", ""]);
    }
}
