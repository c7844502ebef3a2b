//! Assertions about a system that takes its time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Repeats a check until it succeeds, for at most a minute.
pub fn eventually<T>(check: impl FnMut() -> Result<T>) -> Result<T> {
    eventually_within(Duration::from_secs(60), check)
}

/// Repeats a check until it succeeds, and returns its last error if the time runs out.
pub fn eventually_within<T>(limit: Duration, mut check: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match check() {
            Err(_) if start.elapsed() < limit => sleep(pause(start)),
            result => return result.with_context(|| format!("still failing after {limit:?}")),
        }
    }
}

/// Repeats a check for some time, and fails as soon as it does.
pub fn consistently<T>(duration: Duration, mut check: impl FnMut() -> Result<T>) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < duration {
        check().with_context(|| format!("failed after {:?}", start.elapsed()))?;
        sleep(pause(start));
    }
    check().map(drop)
}

fn pause(start: Instant) -> Duration {
    (start.elapsed() / 5).clamp(Duration::from_millis(20), Duration::from_millis(250))
}

/// Panics unless the text contains the part.
#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
