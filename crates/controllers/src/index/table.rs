//! What is kept of the objects of one kind.

use std::collections::HashMap;

use kube::Resource;
use kube::runtime::watcher::Event;

use super::Key;

/// A relist replaces the entries only once it is complete.
pub(crate) struct Table<T> {
    pub entries: HashMap<Key, T>,
    relisted: HashMap<Key, T>,
    pub is_complete: bool,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), relisted: HashMap::new(), is_complete: false }
    }
}

impl<T: Clone> Table<T> {
    /// Returns the entry that a single change replaced, and its replacement.
    pub(crate) fn apply<K: Resource>(
        &mut self,
        event: Event<K>,
        convert: impl FnOnce(&K) -> Option<T>,
    ) -> (Option<T>, Option<T>) {
        match event {
            Event::Init => self.relisted.clear(),
            Event::InitApply(object) => {
                self.relisted.extend(convert(&object).map(|entry| (Key::of(&object), entry)));
            }
            Event::InitDone => {
                (self.entries, self.is_complete) = (std::mem::take(&mut self.relisted), true);
            }
            Event::Apply(object) => {
                let (old, new) = (self.entries.remove(&Key::of(&object)), convert(&object));
                self.entries.extend(new.clone().map(|entry| (Key::of(&object), entry)));
                return (old, new);
            }
            Event::Delete(object) => return (self.entries.remove(&Key::of(&object)), None),
        }
        (None, None)
    }
}
