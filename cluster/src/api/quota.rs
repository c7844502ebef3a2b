//! Bounds how many of a guest's objects a controller follows, since a guest can make any number.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use super::error::Error;

/// About what a controller keeps for one object, besides its name and UID.
const FOR_EACH: usize = 512;
/// What each watch may hold in any case, so that no kind can crowd out a small one.
const OWN_SHARE: usize = 64 << 10;

/// The bytes for all watches on one guest.
pub struct Quota {
    limit: usize,
    used: AtomicUsize,
}

/// One watch's part, until it is dropped. The default has no limit.
#[derive(Default)]
pub struct Share {
    quota: Option<Arc<Quota>>,
    bytes: usize,
}

impl Quota {
    /// `None` for a limit of 0.
    pub fn new(limit: usize) -> Option<Arc<Self>> {
        (limit > 0).then(|| Arc::new(Self { limit, used: 0.into() }))
    }

    /// As large, and unused.
    pub(super) fn twin(&self) -> Option<Arc<Self>> {
        Self::new(self.limit)
    }
}

impl Share {
    pub(super) fn of(quota: Option<Arc<Quota>>) -> Self {
        Self { quota, bytes: 0 }
    }

    /// Counts an object whose name and UID have this many bytes, if there is room.
    pub fn add(&mut self, text: usize) -> Result<(), Error> {
        let Some(quota) = &self.quota else { return Ok(()) };
        let weight = text + FOR_EACH;
        let limit = if self.bytes + weight <= OWN_SHARE { usize::MAX } else { quota.limit };
        let grown = |used: usize| Some(used + weight).filter(|it| *it <= limit);
        let full = |_| Error::TooMany(limit);
        quota.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grown).map_err(full)?;
        self.bytes += weight;
        Ok(())
    }

    pub(super) fn remove(&mut self, text: usize) {
        self.release(text + FOR_EACH);
    }

    fn release(&mut self, bytes: usize) {
        if let Some(quota) = &self.quota {
            quota.used.fetch_sub(bytes, Ordering::Relaxed);
            self.bytes -= bytes;
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.release(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watches_share_the_limit_but_each_has_room_for_a_few() {
        let quota = Quota::new(1000 * FOR_EACH);
        let fill = |share: &mut Share| (0..).take_while(|_| share.add(0).is_ok()).count();
        let [mut large, mut small] = [(); 2].map(|()| Share::of(quota.clone()));
        assert_eq!(fill(&mut large), 1000);
        assert_eq!(fill(&mut small), OWN_SHARE / FOR_EACH);
        drop(large);
        assert_eq!(fill(&mut small), 1000 - OWN_SHARE / FOR_EACH);
    }
}
