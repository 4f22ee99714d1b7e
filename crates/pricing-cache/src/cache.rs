use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::lock::Mutex;

/// Where prices come from.
pub trait PriceSource {
    /// A whole price list.
    type List;
    /// Why there is none. It is given to every caller until the next try.
    type Error: Clone;

    /// Gets the current list.
    fn fetch(&self) -> impl Future<Output = Result<Self::List, Self::Error>> + Send;
}

/// How a [`PriceCache`] came by the list that it served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// It was fetched for this call.
    Fetched,
    /// It is within its maximum age.
    Cached,
    /// It is older, and the source is failing.
    Stale,
}

/// Keeps the last list of a [`PriceSource`]. Concurrent callers share one fetch.
pub struct PriceCache<S: PriceSource> {
    source: S,
    max_age: Duration,
    retry_after: Duration,
    state: Mutex<State<S>>,
}

struct State<S: PriceSource> {
    list: Option<(Instant, Arc<S::List>)>,
    failure: Option<(Instant, S::Error)>,
}

impl<S: PriceSource> PriceCache<S> {
    /// Refreshes a list that is older than `max_age`, and after a failure waits for `retry_after`.
    pub fn new(source: S, max_age: Duration, retry_after: Duration) -> Self {
        Self {
            source,
            max_age,
            retry_after,
            state: Mutex::new(State { list: None, failure: None }),
        }
    }

    /// The best list there is at `now`. It fails only if there has never been one.
    pub async fn get(&self, now: Instant) -> Result<(Arc<S::List>, Freshness), S::Error> {
        let mut state = self.state.lock().await;
        let error = match (&state.list, &state.failure) {
            (Some((at, list)), _) if now.duration_since(*at) < self.max_age => {
                return Ok((Arc::clone(list), Freshness::Cached));
            }
            (_, Some((at, error))) if now.duration_since(*at) < self.retry_after => error.clone(),
            _ => match self.source.fetch().await.map(Arc::new) {
                Ok(list) => {
                    *state = State { list: Some((now, Arc::clone(&list))), failure: None };
                    return Ok((list, Freshness::Fetched));
                }
                Err(error) => state.failure.insert((now, error)).1.clone(),
            },
        };
        state.list.as_ref().map(|(_, list)| (Arc::clone(list), Freshness::Stale)).ok_or(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scripted(parking_lot::Mutex<std::vec::IntoIter<Result<u32, &'static str>>>);

    impl PriceSource for Scripted {
        type List = u32;
        type Error = &'static str;

        async fn fetch(&self) -> Result<u32, &'static str> {
            self.0.lock().next().expect("one fetch too many")
        }
    }

    #[tokio::test]
    async fn an_outage_is_bridged_with_the_last_list_and_not_hammered() {
        let answers = vec![Err("down"), Ok(1), Err("down again"), Ok(2)];
        let (max_age, retry_after) = (Duration::from_secs(100), Duration::from_secs(10));
        let cache = PriceCache::new(Scripted(answers.into_iter().into()), max_age, retry_after);
        let start = Instant::now();
        for (second, expected) in [
            (0, Err("down")),
            (9, Err("down")),
            (10, Ok((1, Freshness::Fetched))),
            (109, Ok((1, Freshness::Cached))),
            (110, Ok((1, Freshness::Stale))),
            (119, Ok((1, Freshness::Stale))),
            (120, Ok((2, Freshness::Fetched))),
        ] {
            let served = cache.get(start + Duration::from_secs(second)).await;
            assert_eq!(served.map(|(list, freshness)| (*list, freshness)), expected, "at {second}");
        }
    }
}
