//! What recent orders have shown about each offering.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cloud_provider::{Offering, ProviderError};
use pricing_cache::Cooldowns;
use scheduling_requirements::SmolStr;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// How long the answer to one order is taken to hold for others of the same offering.
const ANSWER_HOLDS: Duration = Duration::from_secs(20);

/// A server type and a location.
type Key = (SmolStr, SmolStr);
type LastAnswer = Option<(Instant, Result<(), ProviderError>)>;

pub(crate) struct Stock {
    sold_out: Cooldowns<Key>,
    answers: parking_lot::Mutex<HashMap<Key, Arc<Mutex<LastAnswer>>>>,
}

/// The right to place one order. Without a recent answer to go by, only one is handed out at a
/// time, so that a hundred claims for a sold-out type cost one refusal.
pub(super) struct Turn(Option<OwnedMutexGuard<LastAnswer>>);

fn key(offering: &Offering) -> Key {
    (offering.instance_type.clone(), offering.location.clone())
}

impl Stock {
    pub(crate) fn new(sold_out_for: Duration) -> Self {
        Self { sold_out: Cooldowns::new(sold_out_for), answers: parking_lot::Mutex::default() }
    }

    pub(crate) fn is_sold_out(&self, offering: &Offering) -> bool {
        self.sold_out.is_active(&key(offering), Instant::now())
    }

    pub(super) fn mark_sold_out(&self, offering: &Offering, error: &hcloud_api::Error) {
        tracing::info!(server_type = %offering.instance_type, location = %offering.location, %error, "sold out");
        self.sold_out.start(key(offering), Instant::now());
    }

    /// `None` if `offering` is sold out, and the refusal if the project's last order of it met one.
    pub(super) async fn turn(&self, offering: &Offering) -> Result<Option<Turn>, ProviderError> {
        let answer = Arc::clone(self.answers.lock().entry(key(offering)).or_default());
        let answer = answer.lock_owned().await;
        match &*answer {
            _ if self.is_sold_out(offering) => Ok(None),
            Some((at, outcome)) if at.elapsed() < ANSWER_HOLDS => {
                outcome.clone().map(|()| Some(Turn(None)))
            }
            _ => Ok(Some(Turn(Some(answer)))),
        }
    }
}

impl Turn {
    pub(super) fn accepted(&mut self) {
        self.record(Ok(()));
    }

    pub(super) fn refused(&mut self, error: ProviderError) -> ProviderError {
        self.record(Err(error.clone()));
        error
    }

    fn record(&mut self, outcome: Result<(), ProviderError>) {
        if let Some(mut answer) = self.0.take() {
            *answer = Some((Instant::now(), outcome));
        }
    }
}
