use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Far beyond any useful pause, and far from overflowing an [`Instant`].
const YEAR: Duration = Duration::from_hours(365 * 24);

/// How long to leave something alone: `first` after one refusal, then doubling up to `longest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pauses {
    /// After the first refusal.
    pub first: Duration,
    /// The most.
    pub longest: Duration,
}

/// What is remembered of one key's refusals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal<V> {
    /// What was recorded with the last one.
    pub cause: V,
    /// How many there have been in a row.
    pub times: u32,
    /// Whether the pause after the last one still lasts.
    pub is_paused: bool,
}

/// What has been refused, such as the offerings that are sold out, and when to try each again.
#[derive(Debug)]
pub struct Refusals<K, V = ()> {
    memory: Duration,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

#[derive(Debug)]
struct Entry<V> {
    cause: V,
    times: u32,
    until: Instant,
}

impl<K: Clone + Eq + Hash, V: Clone> Refusals<K, V> {
    /// Remembers each refusal for `memory` after its pause has ended.
    pub fn new(memory: Duration) -> Self {
        Self { memory, entries: Mutex::default() }
    }

    /// Records a refusal. One within the pause is taken for part of the same burst, and only
    /// replaces the cause.
    pub fn record(&self, key: K, cause: V, pauses: Pauses, now: Instant) {
        let mut entries = self.entries.lock();
        entries.retain(|_, entry| self.remembers(entry, now));
        let (times, until) = match entries.get(&key) {
            Some(entry) if now < entry.until => (entry.times, entry.until),
            earlier => {
                let doublings = earlier.map_or(0, |entry| entry.times);
                let pause = pauses.first.saturating_mul(2_u32.saturating_pow(doublings));
                (doublings.saturating_add(1), now + pause.min(pauses.longest).min(YEAR))
            }
        };
        entries.insert(key, Entry { cause, times, until });
    }

    /// Forgets `key`, which has just been granted.
    pub fn forget(&self, key: &K) {
        self.entries.lock().remove(key);
    }

    /// What is remembered of `key` at `now`.
    pub fn get(&self, key: &K, now: Instant) -> Option<Refusal<V>> {
        self.show(self.entries.lock().get(key)?, now)
    }

    /// Everything that is remembered at `now`, in no particular order.
    pub fn all(&self, now: Instant) -> Vec<(K, Refusal<V>)> {
        let entries = self.entries.lock();
        entries.iter().filter_map(|(key, it)| Some((key.clone(), self.show(it, now)?))).collect()
    }

    fn show(&self, entry: &Entry<V>, now: Instant) -> Option<Refusal<V>> {
        self.remembers(entry, now).then(|| Refusal {
            cause: entry.cause.clone(),
            times: entry.times,
            is_paused: now < entry.until,
        })
    }

    fn remembers(&self, entry: &Entry<V>, now: Instant) -> bool {
        now < entry.until || now.duration_since(entry.until) < self.memory
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_once_for_each_burst_until_the_key_is_granted_or_forgotten() {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let pauses = Pauses { first: Duration::from_secs(10), longest: Duration::from_secs(25) };
        let refusals = Refusals::new(Duration::from_secs(100));
        let is_paused = |second| refusals.get(&"a", at(second)).map(|refusal| refusal.is_paused);
        for (refused, ends) in [(0, 10), (9, 10), (10, 30), (30, 55), (155, 165)] {
            refusals.record("a", (), pauses, at(refused));
            let seen = [ends - 1, ends, ends + 100].map(is_paused);
            assert_eq!(seen, [Some(true), Some(false), None], "refused at {refused}");
        }
        refusals.forget(&"a");
        assert_eq!(refusals.all(at(156)), []);
    }
}
