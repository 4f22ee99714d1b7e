//! Keeps a hundred claims that would all be refused from costing a hundred requests.
//!
//! Orders that are alike share a lane. Until one has just been accepted they go one at a time, and
//! a refusal stands for all of them during a pause that grows. No lane waits for another.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cloud_provider::ProviderError;
use parking_lot::Mutex;
use pricing_cache::{Pauses, Refusals};
use scheduling_requirements::SmolStr;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

/// How long an accepted order vouches for others like it.
const PROOF_HOLDS: Duration = Duration::from_secs(20);
/// The orders of one lane in flight, and so the most that are refused when its luck ends.
const WIDTH: usize = 10;
/// A server that fails to start is billed for an hour, so the pause after each grows to that.
const AFTER_FAILED_START: Pauses =
    Pauses { first: Duration::from_secs(5), longest: Duration::from_hours(1) };
const STARTS_BEFORE_MOVING_ON: u32 = 3;
const MEMORY: Duration = Duration::from_mins(10);

/// What makes orders alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LaneKey {
    /// Its UID and generation. An edit may be the fix.
    pub class: (String, i64),
    pub pool: Option<String>,
    pub server_type: SmolStr,
}

pub(crate) struct Lanes {
    open: Mutex<HashMap<LaneKey, Arc<Lane>>>,
    /// By lane, or under `None` for the whole project.
    refusals: Refusals<Option<LaneKey>, ProviderError>,
    /// With the location of the server.
    failed_starts: Refusals<LaneKey, (SmolStr, ProviderError)>,
    /// The types whose last accepted order then failed for stock.
    late_shortages: Refusals<SmolStr>,
}

struct Lane {
    width: Arc<Semaphore>,
    single_file: Arc<tokio::sync::Mutex<()>>,
    accepted: Mutex<Option<Instant>>,
    /// Whether its stock is in doubt until a server has started.
    is_on_trial: AtomicBool,
}

impl Lane {
    fn is_proven(&self) -> bool {
        self.accepted.lock().is_some_and(|at| at.elapsed() < PROOF_HOLDS)
    }
}

/// The right to place one claim's order.
pub(super) struct Turn<'a> {
    lanes: &'a Lanes,
    key: LaneKey,
    lane: Arc<Lane>,
    permit: Option<OwnedSemaphorePermit>,
    alone: Option<OwnedMutexGuard<()>>,
}

impl Lanes {
    pub(crate) fn new() -> Self {
        Self {
            open: Mutex::default(),
            refusals: Refusals::new(MEMORY),
            failed_starts: Refusals::new(AFTER_FAILED_START.longest),
            late_shortages: Refusals::new(AFTER_FAILED_START.longest),
        }
    }

    /// Waits for a turn. The error is the refusal that such an order has just met.
    pub(super) async fn turn(&self, key: LaneKey) -> Result<Turn<'_>, ProviderError> {
        let lane = self.lane(&key);
        let permit = Arc::clone(&lane.width).acquire_owned().await.ok();
        let first_in_line = Arc::clone(&lane.single_file).lock_owned().await;
        // The order before it may have proven the lane meanwhile.
        let alone = (!lane.is_proven()).then_some(first_in_line);

        let now = Instant::now();
        let scopes = [None, Some(key.clone())];
        let mut refusals = scopes.iter().filter_map(|scope| self.refusals.get(scope, now));
        if let Some(refusal) = refusals.find(|refusal| refusal.is_paused) {
            return Err(refusal.cause);
        }
        match self.failed_starts.get(&key, now) {
            Some(failure) if failure.is_paused => Err(failure.cause.1),
            _ => Ok(Turn { lanes: self, key, lane, permit, alone }),
        }
    }

    fn lane(&self, key: &LaneKey) -> Arc<Lane> {
        let mut open = self.open.lock();
        open.retain(|_, lane| Arc::strong_count(lane) > 1 || lane.is_proven());
        let new = || {
            Arc::new(Lane {
                width: Semaphore::new(WIDTH).into(),
                single_file: Arc::default(),
                accepted: Mutex::default(),
                is_on_trial: AtomicBool::new(false),
            })
        };
        Arc::clone(open.entry(key.clone()).or_insert_with(new))
    }

    /// Where the last server of this lane failed to start, unless one has started since.
    pub(super) fn suspect(&self, key: &LaneKey) -> Option<SmolStr> {
        self.failed_starts.get(key, Instant::now()).map(|failure| failure.cause.0)
    }

    pub(super) fn failed_for_stock(&self, key: &LaneKey) {
        *self.lane(key).accepted.lock() = None;
        self.late_shortages.record(key.server_type.clone(), (), AFTER_FAILED_START, Instant::now());
    }

    /// Says whether to try another type: this one keeps failing, and no other of its class does.
    /// If the class is at fault, each type that was tried would be billed in vain.
    pub(super) fn failed_to_start(
        &self,
        key: &LaneKey,
        location: &str,
        error: ProviderError,
    ) -> bool {
        let now = Instant::now();
        *self.lane(key).accepted.lock() = None;
        self.failed_starts.record(key.clone(), (location.into(), error), AFTER_FAILED_START, now);
        let mut failing = self.failed_starts.all(now);
        failing.retain(|(other, _)| other.class == key.class);
        failing.iter().all(|(other, _)| other.server_type == key.server_type)
            && failing.iter().any(|(_, failure)| failure.times >= STARTS_BEFORE_MOVING_ON)
    }
}

impl Turn<'_> {
    /// Lets the others follow, as far as that is safe: an accepted order can still fail, and is
    /// billed then. After such a failure they wait until this server runs. With stock that
    /// `was_in_doubt`, no more than the lane's width are started until one runs.
    pub(super) fn accepted(&mut self, was_in_doubt: bool) {
        let Self { lanes, key, lane, .. } = &*self;
        lanes.refusals.forget(&Some(key.clone()));
        lanes.refusals.forget(&None);
        let has_failed_late = lanes.late_shortages.get(&key.server_type, Instant::now()).is_some();
        if has_failed_late || lanes.suspect(key).is_some() {
            return;
        }
        *lane.accepted.lock() = Some(Instant::now());
        if !(lane.is_on_trial.fetch_or(was_in_doubt, Relaxed) || was_in_doubt) {
            self.permit = None;
        }
        self.alone = None;
    }

    pub(super) fn started(self) {
        self.lane.is_on_trial.store(false, Relaxed);
        // Otherwise it was ordered along with those that failed, and proves nothing.
        if self.alone.is_some() {
            self.lanes.failed_starts.forget(&self.key);
            self.lanes.late_shortages.forget(&self.key.server_type);
            *self.lane.accepted.lock() = Some(Instant::now());
        }
    }

    /// Makes the next order go alone.
    pub(super) fn doubt(&self) {
        *self.lane.accepted.lock() = None;
    }

    pub(super) fn pause_lane(&self, error: ProviderError, pauses: Pauses) {
        self.lanes.refusals.record(Some(self.key.clone()), error, pauses, Instant::now());
    }

    pub(super) fn pause_project(&self, error: ProviderError, pauses: Pauses) {
        self.lanes.refusals.record(None, error, pauses, Instant::now());
    }
}
