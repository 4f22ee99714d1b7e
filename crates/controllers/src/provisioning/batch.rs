//! The window in which pods are gathered, so that they can be packed together.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

/// Returns when nothing has arrived for `idle`, or else after `max`.
pub(super) async fn wait_until_closed(arrivals: &Notify, idle: Duration, max: Duration) {
    let until_idle = async { while timeout(idle, arrivals.notified()).await.is_ok() {} };
    _ = timeout(max, until_idle).await;
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_arrival_extends_the_batch_up_to_its_maximum() {
        for (pods, expected_millis) in [(0, 1000), (3, 3100), (100, 10_000)] {
            let (arrivals, started) = (Notify::new(), Instant::now());
            let arrive = async {
                for _ in 0..pods {
                    sleep(Duration::from_millis(700)).await;
                    arrivals.notify_one();
                }
            };
            let close = async {
                wait_until_closed(&arrivals, Duration::from_secs(1), Duration::from_secs(10)).await;
                started.elapsed()
            };
            assert_eq!(tokio::join!(arrive, close).1.as_millis(), expected_millis);
        }
    }
}
