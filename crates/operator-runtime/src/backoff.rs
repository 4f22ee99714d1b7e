//! Delays between retries, for each object separately.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem;
use std::time::Duration;

use parking_lot::Mutex;

/// How many other keys must fail before a key can be forgotten.
const GENERATION_SIZE: usize = 4096;

/// An exponential delay for each key, to be shared by a controller and its error policy.
///
/// An object that is deleted while failing never succeeds, so memory is bounded by forgetting keys
/// that thousands of others have failed after. A forgotten key starts again at the first delay.
#[derive(Debug)]
pub struct Backoff<K> {
    first: Duration,
    longest: Duration,
    delays: Mutex<Generations<K>>,
}

#[derive(Debug)]
struct Generations<K> {
    recent: HashMap<K, Duration>,
    older: HashMap<K, Duration>,
}

impl<K: Eq + Hash> Generations<K> {
    fn remove(&mut self, key: &K) -> Option<Duration> {
        self.recent.remove(key).or_else(|| self.older.remove(key))
    }
}

impl<K: Clone + Eq + Hash> Backoff<K> {
    /// Delays that start at `first` and double up to `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self {
            first,
            longest,
            delays: Mutex::new(Generations { recent: HashMap::new(), older: HashMap::new() }),
        }
    }

    /// Records a failure, and returns how long to wait before the next attempt.
    pub fn failed(&self, key: &K) -> Duration {
        let mut delays = self.delays.lock();
        let delay =
            delays.remove(key).map_or(self.first, |last| last.saturating_mul(2)).min(self.longest);
        if delays.recent.len() >= GENERATION_SIZE {
            delays.older = mem::take(&mut delays.recent);
        }
        delays.recent.insert(key.clone(), delay);
        delay
    }

    /// Forgets the key's failures.
    pub fn succeeded(&self, key: &K) {
        self.delays.lock().remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn each_key_doubles_up_to_the_limit_until_it_succeeds() {
        let backoff = Backoff::new(SECOND, 5 * SECOND);
        assert_eq!([(); 5].map(|()| backoff.failed(&"a").as_secs()), [1, 2, 4, 5, 5]);
        assert_eq!(backoff.failed(&"b"), SECOND);
        backoff.succeeded(&"a");
        assert_eq!([backoff.failed(&"a"), backoff.failed(&"b")], [SECOND, 2 * SECOND]);
    }

    #[test]
    fn keys_that_went_away_are_forgotten_and_one_that_keeps_failing_is_not() {
        let backoff = Backoff::new(SECOND, 2 * SECOND);
        backoff.failed(&0);
        for key in 1..10 * GENERATION_SIZE {
            backoff.failed(&key);
            if key % 1000 == 0 {
                assert_eq!(backoff.failed(&0), 2 * SECOND);
            }
        }
        assert_eq!(backoff.failed(&1), SECOND);
        let delays = backoff.delays.lock();
        assert!(delays.recent.len() + delays.older.len() <= 2 * GENERATION_SIZE);
    }
}
