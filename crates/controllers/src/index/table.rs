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
    /// The entries from before and after the relist under way that the other side lacks.
    pub(crate) fn unmatched(&self, is_same: fn(&T, &T) -> bool) -> impl Iterator<Item = &T> {
        let sides = [(&self.entries, &self.relisted), (&self.relisted, &self.entries)];
        sides.into_iter().flat_map(move |(one, other)| {
            let lacks =
                move |(key, it): &(&Key, &T)| other.get(*key).is_none_or(|twin| !is_same(it, twin));
            one.iter().filter(lacks).map(|(_, entry)| entry)
        })
    }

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
