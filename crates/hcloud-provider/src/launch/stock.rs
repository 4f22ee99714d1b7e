//! What recent orders have shown about each offering.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cloud_provider::{Offering, ProviderError};
use operator_runtime::Backoff;
use pricing_cache::Cooldowns;
use scheduling_requirements::SmolStr;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// How long the answer to one order is taken to hold for others like it.
const ANSWER_HOLDS: Duration = Duration::from_secs(20);
/// The same for an answer that says "try again".
const BLIP_HOLDS: Duration = Duration::from_secs(2);
/// A server that fails to start is billed for an hour, so the pause after each grows to that.
const PAUSES_AFTER_FAILED_START: [Duration; 2] = [Duration::from_secs(5), Duration::from_hours(1)];

/// A server type and a location.
type Place = (SmolStr, SmolStr);
/// Those, a node class and its generation: orders that are alike. An edit may be the fix.
type Order = (Place, SmolStr, Option<i64>);

pub(crate) struct Stock {
    sold_out: Cooldowns<Place>,
    answers: parking_lot::Mutex<HashMap<Order, Arc<Mutex<Answer>>>>,
    pauses: Backoff<Order>,
}

#[derive(Default)]
struct Answer {
    holds_until: Option<Instant>,
    refusal: Option<ProviderError>,
    /// Whether the last server failed to start, so that the next must start before others follow.
    on_probation: bool,
}

/// The right to place one order. Without a recent answer to go by, only one is handed out at a
/// time, so that a hundred claims that would all be refused cost one request.
pub(super) struct Turn<'a> {
    stock: &'a Stock,
    order: Order,
    answer: Arc<Mutex<Answer>>,
    exclusive: Option<OwnedMutexGuard<Answer>>,
}

fn place(offering: &Offering) -> Place {
    (offering.instance_type.clone(), offering.location.clone())
}

impl Answer {
    fn holds(&self) -> bool {
        self.holds_until.is_some_and(|until| Instant::now() < until)
    }
}

impl Stock {
    pub(crate) fn new(sold_out_for: Duration) -> Self {
        let [first, longest] = PAUSES_AFTER_FAILED_START;
        Self {
            sold_out: Cooldowns::new(sold_out_for),
            answers: parking_lot::Mutex::default(),
            pauses: Backoff::new(first, longest),
        }
    }

    pub(crate) fn is_sold_out(&self, offering: &Offering) -> bool {
        self.sold_out.is_active(&place(offering), Instant::now())
    }

    pub(super) fn mark_sold_out(&self, offering: &Offering, error: &hcloud_api::Error) {
        tracing::info!(server_type = %offering.instance_type, location = %offering.location, %error, "sold out");
        self.sold_out.start(place(offering), Instant::now());
    }

    /// `None` if `offering` is sold out, and the refusal if the last such order has just met one.
    pub(super) async fn turn(
        &self,
        offering: &Offering,
        class: &str,
        generation: Option<i64>,
    ) -> Result<Option<Turn<'_>>, ProviderError> {
        let order = (place(offering), SmolStr::from(class), generation);
        let answer = Arc::clone(self.answers.lock().entry(order.clone()).or_default());
        let last = Arc::clone(&answer).lock_owned().await;
        if self.is_sold_out(offering) {
            return Ok(None);
        }
        match last.refusal.as_ref().filter(|_| last.holds()) {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(Some(Turn {
                stock: self,
                order,
                answer,
                exclusive: Some(last).filter(|last| !last.holds()),
            })),
        }
    }
}

impl Turn<'_> {
    pub(super) fn accepted(&mut self) {
        if let Some(mut answer) = self.exclusive.take_if(|answer| !answer.on_probation) {
            *answer =
                Answer { holds_until: Some(Instant::now() + ANSWER_HOLDS), ..Answer::default() };
        }
    }

    pub(super) fn refused(&mut self, error: ProviderError, may_pass: bool) -> ProviderError {
        if let Some(mut answer) = self.exclusive.take() {
            answer.holds_until =
                Some(Instant::now() + if may_pass { BLIP_HOLDS } else { ANSWER_HOLDS });
            answer.refusal = Some(error.clone());
        }
        error
    }

    pub(super) fn started(mut self) {
        self.stock.pauses.succeeded(&self.order);
        self.exclusive.iter_mut().for_each(|answer| answer.on_probation = false);
        self.accepted();
    }

    pub(super) async fn failed_to_start(self, error: &ProviderError) {
        let mut answer = match self.exclusive {
            Some(answer) => answer,
            None => self.answer.lock_owned().await,
        };
        // The servers of one batch fail together, and count once.
        if !(answer.on_probation && answer.holds()) {
            let holds_until = Some(Instant::now() + self.stock.pauses.failed(&self.order));
            *answer = Answer { holds_until, refusal: Some(error.clone()), on_probation: true };
        }
    }
}
