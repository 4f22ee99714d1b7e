//! One polling loop for the actions of all callers.
//!
//! A create has three or four actions and takes up to a minute, so asking for each of them every few
//! seconds would cost more than everything else together. A round asks only for the last action of
//! each waiter and for as many others as its requests have room for, and rounds slow down.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use crate::{Action, ActionId, Client, Error, Priority, client::unless_gone, request::Request};

/// As many as Hetzner's own client asks for at once.
const ACTIONS_PER_REQUEST: usize = 25;
/// A new action may take a moment to show, so it counts as lost only after this many polls.
const MAX_MISSES: u32 = 5;

/// The pause grows to this many poll intervals.
const SLOWEST: u32 = 4;
/// Even when hurried, rounds are this many times faster than the poll interval at most.
const FASTEST: u32 = 10;

#[derive(Default)]
pub(crate) struct Poller(Mutex<State>, Notify);

#[derive(Default)]
struct State {
    waiters: Vec<Waiter>,
    /// Runs only while somebody waits.
    task: Option<JoinHandle<()>>,
}

struct Waiter {
    /// Each unfinished action, with the number of polls in a row that left it out.
    pending: Vec<(ActionId, u32)>,
    since: Instant,
    reply: oneshot::Sender<Result<(), Error>>,
}

/// What one poll learned of one action.
#[derive(Clone)]
enum Sighting {
    Running,
    Missing,
    Ended(Result<(), Error>),
}

/// An action that is absent here was not asked for, or its request failed for the moment.
type Sightings = BTreeMap<ActionId, Sighting>;

impl Client {
    /// Waits until all `actions` have succeeded, or one has failed.
    ///
    /// Concurrent callers share their polls. A poll that fails for the moment is simply repeated,
    /// so there is no limit on the wait: put a timeout around it. Dropping the future is safe.
    ///
    /// Only an error with [`Origin::Action`](crate::Origin::Action) says that an action failed.
    /// After any other, such as a revoked token, the outcome is unknown.
    pub async fn wait_for_actions(
        &self,
        actions: impl IntoIterator<Item = &Action>,
    ) -> Result<(), Error> {
        let mut pending = Vec::new();
        for action in actions {
            match action.outcome() {
                Some(outcome) => outcome?,
                None => pending.push((action.id, 0)),
            }
        }
        let Some(&(first, _)) = pending.first() else { return Ok(()) };
        let (reply, outcome) = oneshot::channel();
        {
            let mut state = self.0.poller.0.lock();
            state.waiters.push(Waiter { pending, since: Instant::now(), reply });
            if state.task.as_ref().is_none_or(JoinHandle::is_finished) {
                state.task =
                    Some(tokio::spawn(self.with_priority(Priority::Urgent).poll_while_awaited()));
            }
        }
        outcome.await.unwrap_or(Err(Error::ActionLost(first)))
    }

    /// Brings the next poll forward, for a caller that has other signs that an action has ended.
    pub fn poll_actions_soon(&self) {
        self.0.poller.1.notify_one();
    }

    async fn poll_while_awaited(self) {
        let (poller, interval) = (&self.0.poller, self.0.config.poll_interval);
        loop {
            let started = Instant::now();
            sleep(interval / FASTEST).await;
            // In steps, so that a new waiter does not inherit the long pause of an old one.
            let mut step = interval.saturating_sub(interval / FASTEST);
            while timeout(step, poller.1.notified()).await.is_err()
                && !poller.is_due(started, interval)
            {
                step = interval;
            }
            let Some(first) = poller.round_or_stop() else { return };
            let mut sightings = self.poll_all(&first).await;
            sightings.extend(self.poll_all(&poller.follow_ups(&sightings)).await);
            poller.deliver(&sightings);
        }
    }

    async fn poll_all(&self, ids: &[ActionId]) -> Sightings {
        let mut sightings = Sightings::new();
        for batch in ids.chunks(ACTIONS_PER_REQUEST) {
            sightings.extend(self.poll(batch).await);
        }
        sightings
    }

    async fn poll(&self, ids: &[ActionId]) -> Sightings {
        let actions = match self.fetch_known(ids).await {
            Ok(actions) => actions,
            Err(error) if error.is_transient() || matches!(error, Error::Decode(_)) => {
                tracing::warn!(%error, "cannot poll actions; will try again");
                return Sightings::new();
            }
            Err(error) => {
                return ids.iter().map(|&id| (id, Sighting::Ended(Err(error.clone())))).collect();
            }
        };
        let mut sightings: Sightings = ids.iter().map(|&id| (id, Sighting::Missing)).collect();
        for action in actions {
            let ended = action.outcome().map(|outcome| outcome.map_err(Error::from));
            sightings.insert(action.id, ended.map_or(Sighting::Running, Sighting::Ended));
        }
        sightings
    }

    /// The API may answer 404 for a whole batch when it does not know one id. Halving the batch
    /// finds that id, so that it holds up no other.
    async fn fetch_known(&self, ids: &[ActionId]) -> Result<Vec<Action>, Error> {
        let mut actions = Vec::new();
        let mut batches = vec![ids];
        while let Some(batch) = batches.pop() {
            let request = Request::get("/actions").query_each("id", batch);
            match unless_gone(self.send(&request).await)? {
                Some(answer) => actions.extend(answer.actions("actions")?),
                None if batch.len() > 1 => batches.extend(batch.chunks(batch.len().div_ceil(2))),
                None => {}
            }
        }
        Ok(actions)
    }
}

impl Poller {
    /// Whether the pause that began at `started` is as long as the youngest waiter was old then.
    fn is_due(&self, started: Instant, interval: Duration) -> bool {
        let youngest = self.0.lock().waiters.iter().map(|waiter| waiter.since).max();
        let age = youngest.map_or_default(|since| started.duration_since(since));
        // Half an interval of slack, as the pause is only looked at once an interval.
        started.elapsed() + interval / 2 >= age.min(interval.saturating_mul(SLOWEST))
    }

    /// The actions not yet asked for, of the waiters whose last action no longer runs.
    fn follow_ups(&self, sightings: &Sightings) -> Vec<ActionId> {
        let is_over = |waiter: &&Waiter| {
            waiter
                .ids()
                .next_back()
                .is_some_and(|id| !matches!(sightings.get(&id), None | Some(Sighting::Running)))
        };
        let state = self.0.lock();
        let ids = state.waiters.iter().filter(is_over).flat_map(Waiter::ids);
        ids.filter(|id| !sightings.contains_key(id)).collect()
    }

    /// The ids to poll next. With none, the task is marked as ended under the same lock, so that
    /// the next waiter starts a new one.
    fn round_or_stop(&self) -> Option<Vec<ActionId>> {
        let mut state = self.0.lock();
        state.waiters.retain(|waiter| !waiter.reply.is_closed());
        if state.waiters.is_empty() {
            state.task = None;
            return None;
        }
        let mut ids: Vec<_> = state.waiters.iter().filter_map(|it| it.ids().next_back()).collect();
        let room = ids.len().next_multiple_of(ACTIONS_PER_REQUEST) - ids.len();
        let earlier = state.waiters.iter().flat_map(|it| it.ids().take(it.pending.len() - 1));
        ids.extend(earlier.take(room));
        Some(ids)
    }

    fn deliver(&self, sightings: &Sightings) {
        let mut state = self.0.lock();
        for mut waiter in std::mem::take(&mut state.waiters) {
            match waiter.update(sightings) {
                Ok(()) if !waiter.pending.is_empty() => state.waiters.push(waiter),
                // The caller may have given up meanwhile.
                outcome => drop(waiter.reply.send(outcome)),
            }
        }
    }
}

impl Waiter {
    fn ids(&self) -> impl DoubleEndedIterator<Item = ActionId> {
        self.pending.iter().map(|&(id, _)| id)
    }

    /// Drops the actions that succeeded. Of several failures it reports the first in the caller's
    /// order, since later steps are often only canceled because of it.
    fn update(&mut self, sightings: &Sightings) -> Result<(), Error> {
        for (id, misses) in std::mem::take(&mut self.pending) {
            match sightings.get(&id) {
                Some(Sighting::Ended(outcome)) => outcome.clone()?,
                Some(Sighting::Missing) if misses + 1 >= MAX_MISSES => {
                    return Err(Error::ActionLost(id));
                }
                Some(Sighting::Missing) => self.pending.push((id, misses + 1)),
                Some(Sighting::Running) => self.pending.push((id, 0)),
                None => self.pending.push((id, misses)),
            }
        }
        Ok(())
    }
}
