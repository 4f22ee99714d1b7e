//! Keeps requests within our part of the bucket that the whole project shares.

use std::{collections::BTreeSet, pin::pin, time::Duration};

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

/// Each 429 in a row doubles the pause, this many times at most.
const MOST_DOUBLINGS: u32 = 3;
/// After this many refill intervals a background request counts as normal, or it could starve.
const BACKGROUND_PATIENCE: u32 = 60;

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

/// Which requests go first when they are scarce.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Finishes what is being paid for already: deleting, or seeing an order through.
    Urgent,
    /// New work.
    #[default]
    Normal,
    /// Refreshes what is known, and can wait.
    Background,
}

impl Priority {
    /// Once only the reserve is left, one request is sent in this many refill intervals. Others may
    /// keep the bucket there for ever, so stopping is no option, but it must be able to recover.
    fn slowdown(self) -> u32 {
        match self {
            Self::Urgent | Self::Normal => 2,
            Self::Background => 10,
        }
    }
}

/// A local estimate of the API's bucket, corrected by every answer.
pub(crate) struct Limiter {
    refill: Duration,
    reserve_percent: u8,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    latest: Option<RateLimit>,
    /// `None` until the API has told us of a limit.
    estimate: Option<Estimate>,
    in_flight: u32,
    /// The answers of 429 since the last other one.
    refusals: u32,
    line: BTreeSet<Place>,
    arrivals: u64,
}

/// A priority, and the order of arrival within it.
type Place = (Priority, u64);

/// `left` requests are free. After those, the next is one pause after `since`.
struct Estimate {
    left: u32,
    since: Instant,
}

/// A place in the line, which is given up when this is dropped.
struct Ticket<'a>(&'a Limiter, Place);

/// Leave to send one request.
pub(crate) struct Permit<'a>(&'a Limiter);

impl Limiter {
    pub(crate) fn new(refill: Duration, reserve_percent: u8) -> Self {
        Self { refill, reserve_percent, state: Mutex::default(), changed: Notify::new() }
    }

    pub(crate) fn latest(&self) -> Option<RateLimit> {
        self.state.lock().latest
    }

    pub(crate) async fn acquire(&self, priority: Priority) -> Permit<'_> {
        if priority != Priority::Background {
            return self.wait_in_line(priority).await;
        }
        let patience = self.refill.saturating_mul(BACKGROUND_PATIENCE);
        match timeout(patience, self.wait_in_line(priority)).await {
            Ok(permit) => permit,
            Err(_) => self.wait_in_line(Priority::Normal).await,
        }
    }

    async fn wait_in_line(&self, priority: Priority) -> Permit<'_> {
        let ticket = {
            let mut state = self.state.lock();
            state.arrivals += 1;
            let place = (priority, state.arrivals);
            state.line.insert(place);
            Ticket(self, place)
        };
        loop {
            let changed = pin!(self.changed.notified());
            match self.try_take(ticket.1) {
                Ok(()) => return Permit(self),
                Err(wait) => _ = timeout(wait, changed).await,
            }
        }
    }

    fn try_take(&self, place: Place) -> Result<(), Duration> {
        let state = &mut *self.state.lock();
        if state.line.first() != Some(&place) {
            return Err(Duration::MAX);
        }
        match &mut state.estimate {
            None => {}
            Some(estimate) if estimate.left > 0 => estimate.left -= 1,
            Some(estimate) => {
                let slowdown = if self.reserve_percent == 0 { 1 } else { place.0.slowdown() };
                let doublings = state.refusals.saturating_sub(1).min(MOST_DOUBLINGS);
                let pause = self.refill.saturating_mul(slowdown << doublings);
                let wait = pause.saturating_sub(estimate.since.elapsed());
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
        let is_refused = status == StatusCode::TOO_MANY_REQUESTS;
        let mut state = self.0.state.lock();
        state.latest = reported.or(state.latest);
        state.refusals = if is_refused { state.refusals.saturating_add(1) } else { 0 };
        let left = match reported {
            _ if is_refused => 0,
            Some(RateLimit { limit, remaining, .. }) => {
                let reserve = limit.saturating_mul(self.0.reserve_percent.into()) / 100;
                // Our other requests may not have been counted yet.
                remaining.saturating_sub(reserve).saturating_sub(state.in_flight - 1)
            }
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

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.state.lock().line.remove(&self.1);
        self.0.changed.notify_waiters();
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight -= 1;
        self.0.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::Priority::{Background, Normal, Urgent};
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn remaining(count: u32) -> HeaderMap {
        [("ratelimit-limit", 3600), ("ratelimit-remaining", count), ("ratelimit-reset", u32::MAX)]
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.into()))
            .collect()
    }

    /// The second, on the paused clock, at which each of these simultaneous requests is let through.
    async fn grants(limiter: &Limiter, priorities: [Priority; 4]) -> Vec<u64> {
        let start = Instant::now();
        let waits = priorities.map(async |priority| {
            drop(limiter.acquire(priority).await);
            start.elapsed().as_secs()
        });
        futures::future::join_all(waits).await
    }

    #[tokio::test(start_paused = true)]
    async fn the_last_answer_and_the_reserve_set_the_pace() {
        for (reserve, status, headers, expected) in [
            (0, StatusCode::OK, remaining(100), [0, 0, 0, 0]),
            (0, StatusCode::OK, remaining(2), [0, 0, 1, 2]),
            (0, StatusCode::TOO_MANY_REQUESTS, remaining(100), [1, 2, 3, 4]),
            (0, StatusCode::TOO_MANY_REQUESTS, HeaderMap::new(), [1, 2, 3, 4]),
            (25, StatusCode::BAD_GATEWAY, HeaderMap::new(), [0, 0, 0, 0]),
            (25, StatusCode::OK, remaining(904), [0, 0, 0, 0]),
            (25, StatusCode::OK, remaining(902), [0, 0, 2, 4]),
            (25, StatusCode::OK, remaining(100), [2, 4, 6, 8]),
        ] {
            let limiter = Limiter::new(SECOND, reserve);
            limiter.acquire(Normal).await.settle(status, &headers);
            assert_eq!(grants(&limiter, [Normal; 4]).await, expected, "{status} {headers:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn scarce_requests_go_by_priority_and_a_canceled_one_holds_up_nobody() {
        let limiter = Limiter::new(SECOND, 25);
        limiter.acquire(Normal).await.settle(StatusCode::OK, &remaining(900));
        assert!(timeout(Duration::ZERO, limiter.acquire(Urgent)).await.is_err());
        assert_eq!(grants(&limiter, [Background, Normal, Urgent, Normal]).await, [16, 4, 2, 6]);
    }

    #[tokio::test(start_paused = true)]
    async fn steady_work_delays_a_background_request_by_a_minute_at_most() {
        let (limiter, start) = (Limiter::new(SECOND, 25), Instant::now());
        let work = async {
            for _ in 0..100 {
                limiter.acquire(Urgent).await.settle(StatusCode::OK, &remaining(900));
                tokio::time::sleep(5 * SECOND).await;
            }
        };
        tokio::select! { biased; () = work => {}, _ = limiter.acquire(Background) => {} }
        assert!((60..65).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
    }

    #[tokio::test(start_paused = true)]
    async fn refusals_in_a_row_slow_down_further_until_a_good_answer() {
        for headers in [remaining(50), HeaderMap::new()] {
            let limiter = Limiter::new(SECOND, 0);
            for _ in 0..9 {
                let permit = limiter.acquire(Normal).await;
                permit.settle(StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new());
            }
            assert_eq!(grants(&limiter, [Normal; 4]).await, [8, 16, 24, 32]);
            limiter.acquire(Normal).await.settle(StatusCode::OK, &headers);
            assert_eq!(grants(&limiter, [Normal; 4]).await, [0, 0, 0, 0]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn requests_in_flight_count_as_spent() {
        let limiter = Limiter::new(SECOND, 0);
        let _in_flight = limiter.acquire(Normal).await;
        limiter.acquire(Normal).await.settle(StatusCode::OK, &remaining(2));
        assert_eq!(grants(&limiter, [Normal; 4]).await, [0, 1, 2, 3]);
    }
}
