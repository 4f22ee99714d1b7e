//! Waiting for a state instead of sleeping.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);

/// Calls `check` until it returns `Ok`, and returns that value.
///
/// An `Err` from `check` means "not yet" and should say what was seen instead: when `timeout`
/// passes, the last one becomes part of the error.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let servers = ["a", "b"];
/// let outcome = testkit::eventually("no server is left", std::time::Duration::ZERO, async || {
///     anyhow::ensure!(servers.is_empty(), "servers: {servers:?}");
///     Ok(())
/// });
/// assert_eq!(
///     outcome.await.unwrap_err().to_string(),
///     r#"timed out after 0ns waiting until no server is left; last seen: servers: ["a", "b"]"#
/// );
/// # }
/// ```
pub async fn eventually<T>(
    description: &str,
    timeout: Duration,
    mut check: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let mut last_seen = anyhow!("nothing, as the first check never finished");
    let mut began = Instant::now();
    while let Ok(outcome) = tokio::time::timeout_at(deadline, check()).await {
        match outcome {
            Ok(value) => return Ok(value),
            Err(state) => last_seen = state,
        }
        if Instant::now() >= deadline {
            break;
        }
        // A check that runs kubectl would otherwise take a core from what it waits for.
        sleep((began.elapsed() * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        began = Instant::now();
    }
    Err(anyhow!(
        "timed out after {timeout:?} waiting until {description}; last seen: {last_seen:#}"
    ))
}
