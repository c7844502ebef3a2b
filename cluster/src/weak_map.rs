//! Values that last for as long as anyone holds them.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError, Weak},
};

/// Gives everyone who asks for a key at the same time the same value.
pub struct WeakMap<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> WeakMap<K, V> {
    /// The value that someone holds.
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key)?.upgrade()
    }

    /// The value that someone holds, or else a new one.
    pub fn get_or(&self, key: K, new: impl FnOnce() -> V) -> Arc<V> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, value| value.strong_count() > 0);
            let value = Arc::new(new());
            all.insert(key, Arc::downgrade(&value));
            value
        })
    }
}
