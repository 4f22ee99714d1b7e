use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Keys that are remembered for a fixed time, such as the orders that went unanswered.
#[derive(Debug)]
pub struct Cooldowns<K> {
    length: Duration,
    started: Mutex<HashMap<K, Instant>>,
}

impl<K: Eq + Hash> Cooldowns<K> {
    /// Remembers each key for `length`.
    pub fn new(length: Duration) -> Self {
        Self { length, started: Mutex::default() }
    }

    /// Remembers `key` from `now`.
    pub fn start(&self, key: K, now: Instant) {
        let mut started = self.started.lock();
        started.retain(|_, since| now.duration_since(*since) < self.length);
        started.insert(key, now);
    }

    /// Whether `key` is still remembered at `now`.
    pub fn is_active(&self, key: &K, now: Instant) -> bool {
        self.started.lock().get(key).is_some_and(|since| now.duration_since(*since) < self.length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_forgotten_after_its_time() {
        let (cooldowns, start) = (Cooldowns::new(Duration::from_secs(5)), Instant::now());
        cooldowns.start("a", start);
        assert!(cooldowns.is_active(&"a", start + Duration::from_secs(4)));
        assert!(!cooldowns.is_active(&"a", start + Duration::from_secs(5)));
        assert!(!cooldowns.is_active(&"b", start));
    }
}
