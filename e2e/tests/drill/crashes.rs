//! Processes die, or are replaced.

use std::time::Duration;

use Component::Webhook;
use e2e::*;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::stage::Stage;

const KILLS_EACH: usize = 50;

/// `KANON_DRILL_SEED` picks the moments.
#[test]
fn slow_each_binary_is_killed_at_random_moments() -> Result<()> {
    let seed = std::env::var("KANON_DRILL_SEED").map_or(Ok(1), |seed| seed.parse())?;
    let mut random = StdRng::seed_from_u64(seed);
    let mut victims = Component::ALL.repeat(KILLS_EACH);
    victims.shuffle(&mut random);
    let mut stage = Stage::start([1; 4])?;
    for victim in victims {
        std::thread::sleep(Duration::from_millis(random.random_range(0..600)));
        stage.kanon.check_alive()?;
        // As in a restarted container the name stays, so it leads at once and the next kill hits work.
        let launch = stage.kanon.replica(victim)?.launch.clone();
        stage.kanon.kill(victim);
        let replica = stage.kanon.spawn(launch)?;
        if victim == Webhook && random.random_bool(0.7) {
            replica.wait_ready()?;
        }
    }
    stage.kanon.await_ready()?;
    stage.finish()
}

#[test]
fn a_rolling_restart_fails_no_good_request() -> Result<()> {
    let mut stage = Stage::start([2, 1, 1, 1])?;
    for _ in 0..4 {
        let launch = stage.launch(Webhook)?;
        stage.kanon.spawn(launch)?.wait_ready()?;
        assert!(stage.kanon.take(Webhook).unwrap().stop()?.success());
        stage.load.await_progress()?;
    }
    stage.load.check_no_failure()?;
    stage.finish()
}
