use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;

/// Events beyond this many are dropped: they are a courtesy, and must never hold up real work.
const BACKLOG: usize = 512;
/// At most 50 a second, so that a large scale-up does not load the API server with them.
const PAUSE: Duration = Duration::from_millis(20);
const MAX_MESSAGE_BYTES: usize = 1024;

/// Something to tell the user about an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    type_: &'static str,
    reason: &'static str,
    message: String,
    repeat_after: Duration,
}

impl Event {
    /// An event of the type `Normal`.
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            type_: "Normal",
            reason,
            message: message.into(),
            repeat_after: Duration::from_mins(2),
        }
    }

    /// An event of the type `Warning`.
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { type_: "Warning", ..Self::normal(reason, message) }
    }

    /// Changes how long the same event on the same object is held back, from two minutes.
    pub fn repeat_after(self, repeat_after: Duration) -> Self {
        Self { repeat_after, ..self }
    }
}

/// Publishes events in the background, without repeats.
///
/// kube's recorder would merge a new message into an earlier event and keep the old text.
#[derive(Clone, Debug)]
pub struct Events {
    component: &'static str,
    outbox: mpsc::Sender<core::Event>,
    quiet_until: Arc<Mutex<HashMap<u64, Instant>>>,
}

impl Events {
    /// Publishes as `component`, from a task that ends with the last clone.
    pub fn start(client: Client, component: &'static str) -> Self {
        let (outbox, mut queued) = mpsc::channel::<core::Event>(BACKLOG);
        tokio::spawn(async move {
            while let Some(event) = queued.recv().await {
                // The events of cluster-scoped objects belong in `default`.
                let namespace = event.involved_object.namespace.as_deref().unwrap_or("default");
                let api = Api::namespaced(client.clone(), namespace);
                if let Err(error) = api.create(&PostParams::default(), &event).await {
                    tracing::warn!(reason = event.reason, %error, "cannot publish an event");
                }
                tokio::time::sleep(PAUSE).await;
            }
        });
        Self { component, outbox, quiet_until: Arc::default() }
    }

    /// Publishes nothing.
    pub fn discarded() -> Self {
        Self { component: "", outbox: mpsc::channel(1).0, quiet_until: Arc::default() }
    }

    /// Queues `event` about `object`. Returns false if it is a repeat, or the backlog is full.
    pub fn publish(&self, object: ObjectReference, mut event: Event) -> bool {
        let mut quiet_until = self.quiet_until.lock();
        let key = quiet_until.hasher().hash_one((&object.uid, &event));
        let now = Instant::now();
        if quiet_until.get(&key).is_some_and(|until| now < *until) {
            return false;
        }
        let Ok(slot) = self.outbox.try_reserve() else { return false };
        if quiet_until.len() == quiet_until.capacity() {
            quiet_until.retain(|_, until| now < *until);
        }
        quiet_until.insert(key, now + event.repeat_after);

        event.message.truncate(event.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let time = Some(Time(Timestamp::now()));
        let generate_name = object.name.as_ref().map(|name| format!("{name}-"));
        slot.send(core::Event {
            metadata: ObjectMeta { generate_name, ..ObjectMeta::default() },
            involved_object: object,
            type_: Some(event.type_.to_owned()),
            reason: Some(event.reason.to_owned()),
            message: Some(event.message),
            source: Some(EventSource { component: Some(self.component.to_owned()), host: None }),
            count: Some(1),
            first_timestamp: time.clone(),
            last_timestamp: time,
            ..core::Event::default()
        });
        true
    }
}
