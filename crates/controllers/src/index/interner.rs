//! Lets equal values share one allocation.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

pub(super) struct Interner<T>(HashSet<Arc<T>>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub(super) fn intern(&mut self, value: T) -> Arc<T> {
        if let Some(shared) = self.0.get(&value) {
            return Arc::clone(shared);
        }
        // Sweeping only when full, and then leaving as much room again, costs a constant per call.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|shared| Arc::strong_count(shared) > 1);
            self.0.reserve(self.0.len());
        }
        let shared = Arc::new(value);
        self.0.insert(Arc::clone(&shared));
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_use_stay_shared_and_the_rest_are_let_go() {
        let mut interner = Interner::default();
        let kept = interner.intern(0);
        (1..10_000).for_each(|value| drop(interner.intern(value)));
        assert!(Arc::ptr_eq(&kept, &interner.intern(0)));
        assert!(interner.0.len() < 100);
    }
}
