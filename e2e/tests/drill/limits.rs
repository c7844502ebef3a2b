//! Each limit on a policy or a request refuses soon, and within the chart's memory.

use std::io::Write;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use e2e::*;

use crate::stage::{Stage, config_map, policy};

/// A debug build is some ten times slower than a release.
const SOON: Duration = Duration::from_secs(8);

fn refuses(cause: &str, attempt: impl FnOnce() -> Result<String>) -> Result<()> {
    let start = Instant::now();
    assert_contains(attempt()?.split_whitespace().collect::<Vec<_>>().join(" "), cause);
    ensure!(start.elapsed() < SOON, "{cause:?} took {:?}", start.elapsed());
    Ok(())
}

fn reading(mut entry: Value) -> Value {
    entry["name"] = "found".into();
    let condition = json!({"key": "{{ length(found) }}", "operator": "Equals", "value": 0});
    json!({"context": [entry], "validate": {"failureAction": "Enforce", "deny": {"conditions": {"all": [condition]}}}})
}

fn querying(path: String) -> Value {
    reading(json!({"variable": {"jmesPath": path}}))
}

fn scripted(expression: &str) -> Value {
    json!({"validate": {"failureAction": "Enforce", "cel": {"expressions": [{"expression": expression}]}}})
}

fn endless_service(cluster: &Cluster) -> Result<String> {
    let listener = TcpListener::bind((cluster.new_address(), 0))?;
    let url = format!("http://{}/", listener.local_addr()?);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = std::io::Read::read(&mut stream, &mut [0; 8192]);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n\"");
            while stream.write_all(&[b'x'; 8192]).is_ok() {}
        }
    });
    Ok(url)
}

#[test]
fn every_limit_refuses_soon() -> Result<()> {
    let stage = Stage::start_with([1; 4], |launch| launch.flag("httpBlocklist", ""))?;
    let kanon = &stage.kanon;
    let server = &kanon.replica(Component::Webhook)?.server;
    for (cause, body) in
        [("8388608 bytes", " ".repeat(9 << 20)), ("512 levels", "[".repeat(100_000))]
    {
        refuses(cause, || Ok(server.send("POST", "/validate/fail", &[], body)?.body))?;
    }
    let nested = |levels| format!("{}true{}", "(".repeat(levels), ")".repeat(levels));
    for (rule, cause) in [
        (scripted(&nested(40_000)), "250 levels"),
        (querying(nested(40_000)), "250 levels"),
        (scripted(&nested(60_000)), "longer than 100000 bytes"),
    ] {
        refuses(cause, || kanon.refusal(policy("deep", rule).to_string()))?;
    }

    let grown = |times| format!("'a'{}", " | replace_all(@, 'a', 'aaaaaaaaaa')".repeat(times));
    let doubled = (0..40).fold("'a'".to_owned(), |inner, _| format!("cel.bind(s, {inner}, s + s)"));
    let loops = "cel.bind(n, lists.range(9999), n.all(a, n.all(b, n.all(c, true))))";
    for (name, rule, cause) in [
        ("loops", scripted(loops), "cost limit"),
        ("doubles", scripted(&format!("{doubled} != ''")), "cost limit"),
        ("grows", querying(grown(30)), "cost limit"),
        (
            "branches",
            querying(format!("'a' | {} to_string(@)", "[@, @] | ".repeat(60))),
            "cost limit",
        ),
        ("context", querying(format!("{} | [@, @, @]", grown(6))), "context size limit"),
        (
            "reply",
            reading(json!({"apiCall": {"service": {"url": endless_service(kanon)?}}})),
            "response length",
        ),
    ] {
        kanon.apply_policy(policy(name, rule).to_string())?;
        refuses(cause, || kanon.refusal(config_map(name))).context(name)?;
    }
    stage.check_memory()?;
    stage.load.check_no_failure()?;
    stage.finish()
}
