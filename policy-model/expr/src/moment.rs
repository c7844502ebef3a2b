//! The time and the randomness that expressions see.

use std::{cell::RefCell, ops::Range};

use jiff::Timestamp;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::{Deserialize, Serialize};

thread_local! {
    static REPLAY: RefCell<Option<(Timestamp, StdRng)>> = const { RefCell::new(None) };
}

/// A time and a seed, with which an evaluation gives the same values whenever it is repeated.
/// Whoever knows the seed can work out a random password.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    time: Timestamp,
    seed: [u8; 32],
}

impl Moment {
    /// The present time, with a new seed.
    pub fn now() -> Self {
        Self { time: Timestamp::now(), seed: rand::random() }
    }

    /// The present time, with values that anyone can foresee.
    pub fn foreseeable() -> Self {
        Self { time: Timestamp::now(), seed: [0; 32] }
    }

    /// Evaluates on this thread as at this moment.
    pub fn replay<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        struct Restore(Option<(Timestamp, StdRng)>);
        impl Drop for Restore {
            fn drop(&mut self) {
                REPLAY.set(self.0.take());
            }
        }
        let _outer = Restore(REPLAY.replace(Some((self.time, StdRng::from_seed(self.seed)))));
        evaluate()
    }
}

pub(crate) fn now() -> Timestamp {
    REPLAY.with_borrow(|replay| replay.as_ref().map_or_else(Timestamp::now, |(time, _)| *time))
}

pub(crate) fn random(range: Range<usize>) -> usize {
    REPLAY.with_borrow_mut(|replay| match replay {
        Some((_, random)) => random.random_range(range),
        None => rand::random_range(range),
    })
}
