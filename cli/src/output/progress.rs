//! Shows how far a long run has come.

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::Instant,
};

/// A count on standard error, if that is a terminal and the work takes a while.
pub struct Progress {
    what: &'static str,
    /// 0 if it is not known.
    total: usize,
    done: AtomicUsize,
    started: Option<Instant>,
    /// When the count was last shown, in tenths of a second; 0 for never.
    shown: AtomicU64,
}

impl Progress {
    pub fn new(what: &'static str, total: usize) -> Self {
        let started = io::stderr().is_terminal().then(Instant::now);
        Self { what, total, done: 0.into(), started, shown: 0.into() }
    }

    pub fn advance(&self) {
        let Some(started) = self.started else { return };
        let done = self.done.fetch_add(1, Relaxed) + 1;
        let tenths = (started.elapsed().as_millis() / 100) as u64;
        if tenths >= 5 && self.shown.fetch_max(tenths, Relaxed) < tenths {
            let total = if self.total == 0 { String::new() } else { format!(" of {}", self.total) };
            let _ = write!(io::stderr(), "\r{done}{total} {}", self.what);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown.load(Relaxed) > 0 {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
