//! Keeps requests within the bucket that the whole project shares.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// The rate-limit headers of one answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    /// The size of the bucket.
    pub limit: u32,
    /// The requests left in it, for all clients of the project together.
    pub remaining: u32,
    /// When it will be full again. Requests are granted long before that.
    pub reset: Option<Timestamp>,
}

impl RateLimit {
    fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let text = |name| headers.get(name)?.to_str().ok();
        Some(Self {
            limit: text("ratelimit-limit")?.parse().ok()?,
            remaining: text("ratelimit-remaining")?.parse().ok()?,
            reset: text("ratelimit-reset")
                .and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok()),
        })
    }
}

/// A local estimate of the API's bucket, corrected by every answer.
pub(crate) struct Limiter {
    refill: Duration,
    /// Callers wait here in order of arrival.
    queue: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    latest: Option<RateLimit>,
    /// `None` until the API has told us of a limit.
    estimate: Option<Estimate>,
    in_flight: u32,
}

/// `left` requests are free. After those, the next is one refill interval after `since`.
struct Estimate {
    left: u32,
    since: Instant,
}

/// Leave to send one request.
pub(crate) struct Permit<'a>(&'a Limiter);

impl Limiter {
    pub(crate) fn new(refill: Duration) -> Self {
        Self { refill, queue: tokio::sync::Mutex::default(), state: Mutex::default() }
    }

    pub(crate) fn latest(&self) -> Option<RateLimit> {
        self.state.lock().latest
    }

    pub(crate) async fn acquire(&self) -> Permit<'_> {
        let _first_in_line = self.queue.lock().await;
        while let Err(wait) = self.try_take() {
            sleep(wait).await;
        }
        Permit(self)
    }

    fn try_take(&self) -> Result<(), Duration> {
        let mut state = self.state.lock();
        match &mut state.estimate {
            None => {}
            Some(estimate) if estimate.left > 0 => estimate.left -= 1,
            Some(estimate) => {
                let wait = self.refill.saturating_sub(estimate.since.elapsed());
                if !wait.is_zero() {
                    return Err(wait);
                }
                // Other clients may have used what dripped in meanwhile. So send one request, and
                // let its answer tell how much is really there.
                estimate.since = Instant::now();
            }
        }
        state.in_flight += 1;
        Ok(())
    }
}

impl Permit<'_> {
    /// Corrects the estimate from the answer to this request.
    pub(crate) fn settle(self, status: StatusCode, headers: &HeaderMap) {
        let reported = RateLimit::from_headers(headers);
        let mut state = self.0.state.lock();
        state.latest = reported.or(state.latest);
        let left = match reported {
            _ if status == StatusCode::TOO_MANY_REQUESTS => 0,
            // Our other requests may not have been counted yet.
            Some(reported) => reported.remaining.saturating_sub(state.in_flight - 1),
            None => {
                if status.is_success() && state.latest.is_none() {
                    // This endpoint reports no bucket, so only success can end a slowdown.
                    state.estimate = None;
                }
                return;
            }
        };
        state.estimate = Some(Estimate { left, since: Instant::now() });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remaining(count: u32) -> HeaderMap {
        [("ratelimit-limit", 3600), ("ratelimit-remaining", count), ("ratelimit-reset", u32::MAX)]
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.into()))
            .collect()
    }

    /// The seconds, on the paused clock, at which four more requests are let through.
    async fn next_grants(limiter: &Limiter) -> Vec<u64> {
        let start = Instant::now();
        let mut seconds = Vec::new();
        for _ in 0..4 {
            drop(limiter.acquire().await);
            seconds.push(start.elapsed().as_secs());
        }
        seconds
    }

    #[tokio::test(start_paused = true)]
    async fn the_last_answer_sets_the_pace() {
        for (status, headers, grants) in [
            (StatusCode::OK, remaining(100), [0, 0, 0, 0]),
            (StatusCode::OK, remaining(2), [0, 0, 1, 2]),
            (StatusCode::OK, remaining(0), [1, 2, 3, 4]),
            (StatusCode::TOO_MANY_REQUESTS, remaining(100), [1, 2, 3, 4]),
            (StatusCode::TOO_MANY_REQUESTS, HeaderMap::new(), [1, 2, 3, 4]),
            (StatusCode::BAD_GATEWAY, HeaderMap::new(), [0, 0, 0, 0]),
        ] {
            let limiter = Limiter::new(Duration::from_secs(1));
            limiter.acquire().await.settle(status, &headers);
            assert_eq!(next_grants(&limiter).await, grants, "{status} {headers:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_good_answer_ends_the_slowdown() {
        for headers in [remaining(50), HeaderMap::new()] {
            let limiter = Limiter::new(Duration::from_secs(1));
            limiter.acquire().await.settle(StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new());
            limiter.acquire().await.settle(StatusCode::OK, &headers);
            assert_eq!(next_grants(&limiter).await, [0, 0, 0, 0]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn requests_in_flight_count_as_spent() {
        let limiter = Limiter::new(Duration::from_secs(1));
        let _in_flight = limiter.acquire().await;
        limiter.acquire().await.settle(StatusCode::OK, &remaining(2));
        assert_eq!(next_grants(&limiter).await, [0, 1, 2, 3]);
    }
}
