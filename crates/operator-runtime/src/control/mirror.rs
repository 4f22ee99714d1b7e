use std::collections::HashMap;
use std::fmt::Debug;
use std::pin::pin;

use futures::StreamExt;
use kube::core::{ApiResource, ObjectMeta};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::{Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::watch::{Absence, Scope, follow};
use crate::Gate;

/// Keeps a copy of every object of a kind.
pub struct Mirror<K: Resource<DynamicType = ()> + Clone + 'static> {
    writer: Writer<K>,
    listed: Gate,
    trim: fn(&mut K),
    scope: Scope,
}

impl<K> Mirror<K>
where
    K: Resource<DynamicType = ()>,
    K: Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    /// A mirror that opens `listed` once it is complete, and keeps what `trim` leaves of an object.
    pub fn new(listed: Gate, trim: fn(&mut K)) -> Self {
        Self { writer: Writer::new(()), listed, trim, scope: Scope::default() }
    }

    /// Keeps only the objects in `scope`. One that leaves it counts as deleted.
    pub fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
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
        let (store, copies) = (self.store(), self.store());
        let last_known = move |metadata: &ObjectMeta| {
            let mut key = ObjectRef::new(metadata.name.as_ref()?);
            key.namespace.clone_from(&metadata.namespace);
            Some(K::clone(&*copies.get(&key)?))
        };
        let resource = ApiResource::erase::<K>(&());
        let mut events = pin!(follow(client, resource, self.scope, Absence::Awaited, last_known));
        while let Some(mut event) = events.next().await {
            let touched = match &mut event {
                Event::Apply(object) | Event::Delete(object) => {
                    (self.trim)(object);
                    vec![ObjectRef::from_obj(object)]
                }
                Event::InitApply(object) => {
                    (self.trim)(object);
                    Vec::new()
                }
                Event::InitDone => {
                    store.state().iter().map(|each| ObjectRef::from_obj(&**each)).collect()
                }
                Event::Init => Vec::new(),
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
                let new = store.get(&key);
                let [was, is] = [&old, &new].map(|it| it.as_ref().map(|it| it.resource_version()));
                if was != is {
                    changed(old.as_deref(), new.as_deref());
                }
            }
        }
    }
}
