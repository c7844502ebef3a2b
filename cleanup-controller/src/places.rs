//! Spreads the runs in guests, which all fire on the same minute and each hold a page of objects.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

const PLACES: usize = 8;
/// A longer run goes on without its place, so that slow guests cannot take them all.
const LONGEST_STAY: Duration = Duration::from_secs(1);

pub struct Places(Semaphore);

impl Default for Places {
    fn default() -> Self {
        Self(Semaphore::new(PLACES))
    }
}

impl Places {
    pub async fn run<T>(&self, run: impl Future<Output = T>) -> T {
        let mut run = pin!(run);
        let place = self.0.acquire().await;
        let early = timeout(LONGEST_STAY, &mut run).await;
        drop(place);
        match early {
            Ok(result) => result,
            Err(_) => run.await,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn guests_that_hang_hold_another_up_only_for_a_moment() {
        let places = Places::default();
        let start = Instant::now();
        let hanging = join_all((0..2 * PLACES).map(|_| places.run(sleep(Duration::from_secs(60)))));
        let (_, began) = tokio::join!(hanging, places.run(async { start.elapsed() }));
        assert_eq!(began, 2 * LONGEST_STAY);
    }
}
