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

type Fetched<List> = (Option<Instant>, Arc<List>);

/// Keeps the last list of a [`PriceSource`]. Concurrent callers share one fetch.
pub struct PriceCache<S: PriceSource> {
    source: S,
    max_age: Duration,
    retry_after: Duration,
    /// With when it was fetched, unless it has been expired.
    list: parking_lot::Mutex<Option<Fetched<S::List>>>,
    /// Held during a fetch.
    last_failure: Mutex<Option<(Instant, S::Error)>>,
}

impl<S: PriceSource> PriceCache<S> {
    /// Refreshes a list that is older than `max_age`, and after a failure waits for `retry_after`.
    pub fn new(source: S, max_age: Duration, retry_after: Duration) -> Self {
        Self {
            source,
            max_age,
            retry_after,
            list: parking_lot::Mutex::new(None),
            last_failure: Mutex::new(None),
        }
    }

    /// The last list, however old, for a caller that must not wait for a refresh.
    pub fn latest(&self) -> Option<Arc<S::List>> {
        Some(Arc::clone(&self.list.lock().as_ref()?.1))
    }

    /// Makes the next [`get`](Self::get) refresh the list, which has turned out to be wrong.
    pub fn expire(&self) {
        self.list.lock().iter_mut().for_each(|(at, _)| *at = None);
    }

    /// The best list there is. It fails only if there has never been one, and only the caller who
    /// starts a refresh waits for it if there is an older list.
    pub async fn get(
        &self,
        clock: impl Fn() -> Instant,
    ) -> Result<(Arc<S::List>, Freshness), S::Error> {
        let held = || {
            let (at, list) = self.list.lock().clone()?;
            Some((
                list,
                if at.is_some_and(|at| clock().duration_since(at) < self.max_age) {
                    Freshness::Cached
                } else {
                    Freshness::Stale
                },
            ))
        };
        let mut last_failure = match (held(), self.last_failure.try_lock()) {
            (Some(served @ (_, Freshness::Cached)), _) | (Some(served), None) => return Ok(served),
            (_, Some(guard)) => guard,
            (None, None) => self.last_failure.lock().await,
        };
        let error = match (held(), &*last_failure) {
            (Some(served @ (_, Freshness::Cached)), _) => return Ok(served),
            (_, Some((at, error))) if clock().duration_since(*at) < self.retry_after => {
                error.clone()
            }
            _ => match self.source.fetch().await.map(Arc::new) {
                Ok(list) => {
                    *self.list.lock() = Some((Some(clock()), Arc::clone(&list)));
                    return Ok((list, Freshness::Fetched));
                }
                // Counted from now, as the failure may have been a long timeout.
                Err(error) => last_failure.insert((clock(), error)).1.clone(),
            },
        };
        held().ok_or(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scripted(parking_lot::Mutex<std::vec::IntoIter<Result<u32, &'static str>>>);

    impl PriceSource for Scripted {
        type List = u32;
        type Error = &'static str;

        fn fetch(&self) -> impl Future<Output = Result<u32, &'static str>> {
            std::future::ready(self.0.lock().next().expect("one fetch too many"))
        }
    }

    #[tokio::test]
    async fn the_pause_after_a_failure_starts_when_the_fetch_ends() {
        let cache = PriceCache::new(
            Scripted(vec![Err("slow")].into_iter().into()),
            Duration::MAX,
            Duration::from_secs(10),
        );
        let (start, is_fetched) = (Instant::now(), || cache.source.0.lock().len() == 0);
        let clock = || start + Duration::from_secs(if is_fetched() { 30 } else { 0 });
        assert_eq!([cache.get(clock).await, cache.get(clock).await], [Err("slow"), Err("slow")]);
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
            let served = cache.get(|| start + Duration::from_secs(second)).await;
            assert_eq!(served.map(|(list, freshness)| (*list, freshness)), expected, "at {second}");
        }
    }
}
