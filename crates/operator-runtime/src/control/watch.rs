use std::collections::HashMap;
use std::fmt::Debug;
use std::pin::pin;

use futures::{Stream, StreamExt};
use kube::core::{ApiResource, DeserializeGuard, DynamicObject};
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::Gate;

/// Every object of a kind, then every change, for ever. Failures are logged and retried.
pub fn watch<K>(client: Client) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    follow(Api::all(client), K::kind(&()).into_owned(), false)
}

/// The same for a kind that is chosen at run time. While the cluster does not know it, it counts
/// as having no objects.
pub fn watch_optional(
    client: Client,
    resource: &ApiResource,
) -> impl Stream<Item = Event<DynamicObject>> + Send + use<> {
    follow(Api::all_with(client, resource), resource.kind.clone(), true)
}

fn follow<K>(api: Api<K>, kind: String, is_optional: bool) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let events = watcher::watcher(api, watcher::Config::default());
    events.default_backoff().filter_map(move |event| {
        std::future::ready(match event {
            Ok(event) => Some(event),
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if status.code == 404 =>
            {
                tracing::error!(%kind, "the cluster does not know this kind: install its CRD");
                is_optional.then_some(Event::InitDone)
            }
            Err(error) => {
                tracing::warn!(%kind, %error, "a watch failed and will be restarted");
                None
            }
        })
    })
}

/// Keeps a copy of every object of a kind.
pub struct Mirror<K: Resource<DynamicType = ()> + Clone + 'static> {
    writer: Writer<K>,
    listed: Gate,
    trim: fn(&mut K),
}

impl<K> Mirror<K>
where
    K: Resource<DynamicType = ()>,
    K: Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    /// A mirror that opens `listed` once it is complete, and keeps what `trim` leaves of an object.
    pub fn new(listed: Gate, trim: fn(&mut K)) -> Self {
        Self { writer: Writer::new(()), listed, trim }
    }

    /// The copies.
    pub fn store(&self) -> Store<K> {
        self.writer.as_reader()
    }

    /// Puts in an object that did not come from a watch.
    pub fn insert(&mut self, object: K) {
        self.writer.apply_watcher_event(&Event::Apply(object));
    }

    /// Follows the cluster for ever. After each change to the store, `changed` gets the object as
    /// it was and as it is. An object that cannot be read is logged and passed over.
    pub async fn run(mut self, client: Client, changed: impl Fn(Option<&K>, Option<&K>)) {
        let store = self.store();
        let mut events = pin!(watch::<DeserializeGuard<K>>(client));
        while let Some(event) = events.next().await {
            let Some(event) = self.readable(event) else { continue };
            let touched = match &event {
                Event::Apply(object) | Event::Delete(object) => vec![ObjectRef::from_obj(object)],
                Event::InitDone => {
                    store.state().iter().map(|each| ObjectRef::from_obj(&**each)).collect()
                }
                Event::Init | Event::InitApply(_) => Vec::new(),
            };
            let mut before: HashMap<_, _> =
                touched.into_iter().map(|key| (key.clone(), store.get(&key))).collect();
            self.writer.apply_watcher_event(&event);
            if matches!(event, Event::InitDone) {
                for object in store.state() {
                    before.entry(ObjectRef::from_obj(&*object)).or_default();
                }
                self.listed.open();
            }
            for (key, old) in before {
                changed(old.as_deref(), store.get(&key).as_deref());
            }
        }
    }

    fn readable(&self, event: Event<DeserializeGuard<K>>) -> Option<Event<K>> {
        let read = |guard: DeserializeGuard<K>| {
            let name = guard.name_any();
            // The parser's message is left out, as it may quote a secret from the object.
            let log =
                |_: &_| tracing::error!(kind = %K::kind(&()), name, "cannot read this object");
            let mut object = guard.0.inspect_err(log).ok()?;
            object.meta_mut().managed_fields = None;
            (self.trim)(&mut object);
            Some(object)
        };
        Some(match event {
            Event::Init => Event::Init,
            Event::InitDone => Event::InitDone,
            Event::InitApply(guard) => Event::InitApply(read(guard)?),
            Event::Apply(guard) => Event::Apply(read(guard)?),
            Event::Delete(guard) => {
                let key = ObjectRef::new(&guard.name_any());
                let key = guard.namespace().map_or(key.clone(), |namespace| key.within(&namespace));
                Event::Delete(K::clone(&*self.store().get(&key)?))
            }
        })
    }
}
