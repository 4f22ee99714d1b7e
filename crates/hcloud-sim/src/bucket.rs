//! The project's request bucket.

use std::time::Duration;

use jiff::Timestamp;

use crate::project::later;

pub(crate) struct Bucket {
    size: u32,
    refill: Duration,
    /// Every request moves this one refill interval on.
    full_at: Timestamp,
}

impl Bucket {
    pub(crate) fn new(size: u32, refill: Duration) -> Self {
        Self { size, refill, full_at: Timestamp::UNIX_EPOCH }
    }

    /// Takes one request, if there is one.
    pub(crate) fn take(&mut self, now: Timestamp) -> bool {
        let granted = self.remaining(now) > 0;
        if granted {
            self.full_at = later(self.full_at.max(now), self.refill);
        }
        granted
    }

    pub(crate) fn set_remaining(&mut self, remaining: u32, now: Timestamp) {
        self.full_at = later(now, self.refill.saturating_mul(self.size.saturating_sub(remaining)));
    }

    pub(crate) fn headers(&self, now: Timestamp) -> [(&'static str, i64); 3] {
        [
            ("ratelimit-limit", self.size.into()),
            ("ratelimit-remaining", self.remaining(now).into()),
            ("ratelimit-reset", self.full_at.max(now).as_second()),
        ]
    }

    fn remaining(&self, now: Timestamp) -> u32 {
        let until_full = self.full_at.max(now).duration_since(now).unsigned_abs();
        let missing = until_full.as_nanos().div_ceil(self.refill.as_nanos().max(1));
        self.size.saturating_sub(missing.try_into().unwrap_or(u32::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_one_request_a_second() {
        let at = |millis| Timestamp::from_millisecond(millis).unwrap();
        let mut bucket = Bucket::new(2, Duration::from_secs(1));
        let granted =
            [0, 0, 0, 999, 1000, 1500, 60_000, 60_000, 60_000].map(|t| bucket.take(at(t)));
        assert_eq!(granted, [true, true, false, false, true, false, true, true, false]);
        assert_eq!(bucket.headers(at(61_000)).map(|(_, value)| value), [2, 1, 62]);
    }
}
