//! Waits by the wall clock.

use std::time::Duration;

use jiff::Timestamp;

/// Timers do not notice when the wall clock is set, so none runs for longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(300);

/// Returns once the time has come and never before; with `None`, never.
pub async fn until(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    while let Ok(remaining) = Duration::try_from(time.duration_since(Timestamp::now())) {
        tokio::time::sleep(remaining.min(LONGEST_SLEEP)).await;
    }
}
