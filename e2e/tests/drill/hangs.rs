//! A service and the API server take look-ups, and never answer.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use e2e::*;

use crate::load::{KITES, kite};
use crate::proxy::Fault;
use crate::stage::{Stage, config_map, policy};

const TIMEOUT: Duration = Duration::from_secs(15);
/// More than may wait on look-ups at once.
const REQUESTS: usize = 160;

fn median_time(api: &Endpoint) -> Result<Duration> {
    let once = |_| {
        let start = Instant::now();
        api.exchange("POST", &format!("{KITES}?dryRun=All"), &kite("timed", true))?;
        Ok(start.elapsed())
    };
    let mut times = (0..21).map(once).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[10])
}

#[test]
fn the_answer_comes_before_the_deadline_and_others_keep_their_speed() -> Result<()> {
    let stage = Stage::start_with([1; 4], |launch| launch.flag("httpBlocklist", ""))?;
    let cluster: &Cluster = &stage.kanon;
    let silent = TcpListener::bind((cluster.new_address(), 0))?;
    let calls = [
        ("service", json!({"service": {"url": format!("http://{}/", silent.local_addr()?)}})),
        ("api", json!({"urlPath": "/api/v1/namespaces/shop/configmaps/held"})),
    ];
    for (name, call) in &calls {
        let condition = json!({"key": "{{ found }}", "operator": "Equals", "value": "x"});
        let validate =
            json!({"failureAction": "Enforce", "deny": {"conditions": {"all": [condition]}}});
        let mut policy = policy(
            name,
            json!({"context": [{"name": "found", "apiCall": call}], "validate": validate}),
        );
        policy["spec"]["webhookConfiguration"] = json!({"timeoutSeconds": TIMEOUT.as_secs(),
            "matchConditions": [{"name": "own", "expression": format!("request.name == '{name}'")}]});
        cluster.apply_policy(policy.to_string())?;
    }
    stage.inject(Fault::Hold("/configmaps/held"));
    let usual = median_time(cluster.api())?;

    std::thread::scope(|scope| {
        let ask = |name| {
            // All at once, their handshakes alone would use up the deadline's margin on two cores.
            std::thread::sleep(Duration::from_millis(25));
            scope.spawn(move || cluster.refusal(config_map(name)))
        };
        let asked: Vec<_> =
            calls.iter().cycle().take(REQUESTS).map(|(name, _)| ask(name)).collect();
        std::thread::sleep(Duration::from_secs(2));
        let meanwhile = median_time(cluster.api())?;
        assert!(asked.iter().all(|thread| !thread.is_finished()), "the look-ups did not hang");
        let allowed = usual * 3 + Duration::from_millis(30);
        assert!(meanwhile < allowed, "{meanwhile:?} in place of {usual:?}");
        for thread in asked {
            // Past the deadline the API server would have said "failed calling webhook".
            let words: Vec<_> =
                thread.join().unwrap()?.split_whitespace().map(String::from).collect();
            assert_contains(words.join(" "), "no answer came before the deadline");
        }
        anyhow::Ok(())
    })?;
    stage.load.check_no_failure()?;
    stage.finish()
}
