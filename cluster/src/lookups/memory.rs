//! The memory for looked-up data, which the namespaces share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// Once the limit is reached, a namespace may still hold this much, so that another's large lists
/// cannot make its small look-ups fail. Together they may pass the limit by a quarter.
const OWN_SHARE: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error(
    "looked-up data may take at most {0} bytes at once; ask for less, or raise --maxLookupBytes"
)]
pub struct Full(usize);

pub struct Memory {
    limit: usize,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    total: usize,
    by_namespace: HashMap<Arc<str>, usize>,
}

/// Bytes that count as used until it is dropped.
pub struct Claim {
    memory: Arc<Memory>,
    namespace: Arc<str>,
    bytes: usize,
}

impl Memory {
    /// A limit of 0 is none.
    pub fn new(limit: usize) -> Arc<Self> {
        let limit = if limit == 0 { usize::MAX } else { limit };
        Arc::new(Self { limit, used: Mutex::default() })
    }

    /// An empty claim for a namespace, or for a GlobalContextEntry in its place.
    pub fn claim(self: &Arc<Self>, namespace: &str) -> Claim {
        Claim { memory: self.clone(), namespace: namespace.into(), bytes: 0 }
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Claim {
    /// Makes it this large, or leaves it as it is.
    pub fn resize(&mut self, bytes: usize) -> Result<(), Full> {
        let limit = self.memory.limit;
        let mut used = self.memory.used();
        let total = used.total - self.bytes + bytes;
        let own = used.by_namespace.get(&self.namespace).unwrap_or(&0) - self.bytes + bytes;
        let most = if own <= OWN_SHARE { limit.saturating_add(limit / 4) } else { limit };
        if bytes > self.bytes && total > most {
            return Err(Full(limit));
        }
        used.total = total;
        match own {
            0 => used.by_namespace.remove(&self.namespace),
            _ => used.by_namespace.insert(self.namespace.clone(), own),
        };
        self.bytes = bytes;
        Ok(())
    }

    /// Makes it at least this large.
    pub fn cover(&mut self, bytes: usize) -> Result<(), Full> {
        self.resize(bytes.max(self.bytes))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Shrinking cannot fail.
        _ = self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_namespace_cannot_take_what_the_small_look_ups_of_others_need() {
        let memory = Memory::new(10 << 20);
        let mut greedy = memory.claim("greedy");
        greedy.resize(10 << 20).unwrap();
        assert!(greedy.cover(11 << 20).is_err());
        assert!(memory.claim("greedy").resize(1).is_err());

        let mut modest = memory.claim("modest");
        modest.resize(OWN_SHARE).unwrap();
        assert!(modest.resize(OWN_SHARE + 1).is_err());
        drop(greedy);
        modest.resize(10 << 20).unwrap();
        drop(modest);
        let used = memory.used();
        assert_eq!((used.total, used.by_namespace.len()), (0, 0));
    }
}
