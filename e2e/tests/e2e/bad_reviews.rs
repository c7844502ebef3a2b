//! What is not a review gets a refusal, and harms nothing.

use std::time::{Duration, Instant};

use e2e::*;

use crate::fixtures::*;

#[test]
fn a_malformed_deep_or_large_review_is_refused_at_once_and_the_process_lives() -> Result<()> {
    let mut kanon = Kanon::start(WEBHOOK_ONLY)?;
    kanon.apply_policy(example("require-team"))?;
    kanon.apply_policy(example("safe-defaults"))?;
    let good = review(&pod("nobodys", json!({"hole": "HOLE"}))).to_string();
    let filled = |filling: String| good.replace(r#""HOLE""#, &filling).into_bytes();
    let nested = |depth| filled(format!("{}{}", "[".repeat(depth), "]".repeat(depth)));

    for path in ["/validate/fail", "/mutate/fail", "/policyvalidate"] {
        for (what, body, status) in [
            ("empty", Vec::new(), 400),
            ("not UTF-8", vec![0xff; 64], 400),
            ("cut short", good.as_bytes()[..good.len() / 2].to_vec(), 400),
            ("no request", br#"{"kind": "AdmissionReview"}"#.to_vec(), 400),
            ("mistyped", br#"{"request": {"operation": 7}}"#.to_vec(), 400),
            ("too deep", nested(600), 400),
            ("far too deep", nested(500_000), 400),
            ("too large", filled(format!("\"{}\"", "x".repeat(8 << 20))), 413),
        ] {
            let start = Instant::now();
            let server = &kanon.replica(Component::Webhook)?.server;
            let reply = server
                .send("POST", path, &[("content-type", "application/json")], body)
                .context(what)?;
            assert_eq!(reply.status, status, "{what} at {path}: {}", reply.body);
            assert!(start.elapsed() < Duration::from_secs(5), "{what} took {:?}", start.elapsed());
        }
    }

    // Just within the limit, it is judged.
    let server = &kanon.replica(Component::Webhook)?.server;
    let reply = server
        .send("POST", "/validate/fail", &[("content-type", "application/json")], nested(500))?
        .json()?;
    assert_eq!(reply["response"]["allowed"], false);
    kanon.check_alive()?;
    assert_enforces_teams(&kanon)
}
