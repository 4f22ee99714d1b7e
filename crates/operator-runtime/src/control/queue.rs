use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::channel::mpsc;
use futures::{FutureExt, StreamExt};
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Resource, ResourceExt};

use crate::Backoff;

/// Time for a watch to deliver the write that won.
const AFTER_CONFLICT: Duration = Duration::from_millis(200);

/// A namespace, unless the kind has none, and a name.
type Key = (Option<String>, String);

/// The objects of one kind that need a look.
pub struct Queue {
    names: mpsc::UnboundedReceiver<Key>,
    trigger: Trigger,
}

/// Puts objects on a [`Queue`].
#[derive(Clone, Debug)]
pub struct Trigger {
    names: mpsc::UnboundedSender<Key>,
    is_running: Arc<AtomicBool>,
}

/// How a [`Queue`] paces its work.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// How long to gather triggers for one object before looking at it.
    pub debounce: Duration,
    /// The wait after a first failure, which then doubles.
    pub first: Duration,
    /// The longest wait after a failure.
    pub longest: Duration,
}

impl Trigger {
    /// Asks for a look at the cluster-scoped object `name`, soon.
    pub fn push(&self, name: &str) {
        self.push_in(None, name);
    }

    /// The same for an object that may have a namespace.
    pub fn push_in(&self, namespace: Option<String>, name: &str) {
        // Names would pile up on a standby.
        if self.is_running.load(Ordering::SeqCst) {
            // The queue ends only at shutdown.
            _ = self.names.unbounded_send((namespace, name.to_owned()));
        }
    }
}

impl Queue {
    /// An empty queue, and the way to fill it.
    pub fn new() -> (Trigger, Self) {
        let (sender, names) = mpsc::unbounded();
        let trigger = Trigger { names: sender, is_running: Arc::default() };
        (trigger.clone(), Self { names, trigger })
    }

    /// Runs `reconcile` on each object in `store`, and then for ever on each that is triggered: many
    /// objects at once, but never one object twice at once. It answers when to look again.
    pub async fn run<K, F, E>(self, store: Store<K>, retry: Retry, reconcile: impl Fn(Arc<K>) -> F)
    where
        K: Resource<DynamicType = ()> + Clone + 'static,
        F: Future<Output = Result<Option<Duration>, E>> + Send,
        E: std::error::Error + 'static,
    {
        self.trigger.is_running.store(true, Ordering::SeqCst);
        store
            .state()
            .iter()
            .for_each(|object| self.trigger.push_in(object.namespace(), &object.name_any()));
        let backoff = &Backoff::new(retry.first, retry.longest);
        let attempt = |object: Arc<K>, _| {
            let key = (object.namespace(), object.name_any());
            let outcome = reconcile(object).map(move |outcome| match outcome {
                Ok(again) => {
                    backoff.succeeded(&key);
                    again
                }
                Err(error) if is_conflict(&error) => Some(AFTER_CONFLICT),
                Err(error) => {
                    tracing::error!(kind = %K::kind(&()), namespace = key.0, name = key.1, %error, "will try again");
                    Some(backoff.failed(&key))
                }
            });
            let action =
                |again: Option<_>| again.map_or_else(Action::await_change, Action::requeue);
            Box::pin(outcome.map(action).map(Ok::<_, Infallible>))
        };
        let requests = self.names.map(|(namespace, name)| {
            let mut request = ObjectRef::<K>::new(&name);
            request.namespace = namespace;
            Ok::<_, Infallible>(request)
        });
        let config = Config::default().debounce(retry.debounce);
        let never = |_, error: &Infallible, _| match *error {};
        let results = kube::runtime::applier(attempt, never, Arc::new(()), store, requests, config);
        // What is left to fail is the look-up of an object that has gone meanwhile.
        results.for_each(async |_| {}).await;
    }
}

fn is_conflict(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .filter_map(|error| error.downcast_ref())
        .any(|error| matches!(error, kube::Error::Api(status) if status.is_conflict()))
}
