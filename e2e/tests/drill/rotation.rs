//! The certificates change under load.

use std::time::Duration;

use Component::Webhook;
use e2e::*;

use crate::{stage::Stage, tls};

pub const AUTHORITY: &str = "kyverno/kyverno-svc.kyverno.svc.kyverno-tls-ca";
pub const SERVING: &str = "kyverno/kyverno-svc.kyverno.svc.kyverno-tls-pair";

/// Deletes these Secrets, and checks that each replica's certificate fits the bundle until there is
/// a new one, and for some time after. An API server keeps its connections open, so the load alone
/// would miss a bad certificate.
pub fn replace(
    kanon: &Kanon,
    deleted: &[&str],
    bundle: impl Fn() -> Result<Vec<u8>>,
    after: Duration,
) -> Result<()> {
    let shake_hands = || {
        for replica in kanon.replicas(Webhook) {
            let trusted = bundle()?;
            let tls = tls::connector(&trusted, "http/1.1")?;
            let shaken = block_on(tls::connect(&tls, replica.launch.webhook_address()));
            if shaken.is_err() && bundle()? == trusted {
                return shaken.map(drop);
            }
        }
        Ok(())
    };
    let served = || anyhow::Ok(kanon.find("Secret", SERVING)?.map(|it| it["data"].clone()));
    let before = served()?;
    deleted.iter().try_for_each(|secret| kanon.delete("Secret", secret))?;
    eventually(|| match shake_hands() {
        Ok(()) => served()?
            .filter(|now| Some(now) != before.as_ref())
            .map(|_| Ok(()))
            .context("not replaced"),
        failed => Ok(failed),
    })??;
    consistently(after, shake_hands)
}

#[test]
fn no_handshake_fails_and_a_supplied_secret_is_never_written() -> Result<()> {
    let mut stage = Stage::start([2, 1, 1, 1])?;
    let kanon = &stage.kanon;
    for deleted in [&[SERVING][..], &[AUTHORITY], &[AUTHORITY, SERVING]] {
        replace(kanon, deleted, || tls::bundle(kanon), Duration::from_secs(1))?;
    }

    // Without our label they count as supplied, even though their keys are not of the kind now asked for.
    for secret in [AUTHORITY, SERVING] {
        kanon.patch("Secret", secret, json!({"metadata": {"labels": null}}))?;
    }
    let mark = kanon.audit_mark()?;
    let launch = stage.launch(Webhook)?.flag("tlsKeyAlgorithm", "Ed25519");
    stage.kanon.spawn(launch)?.wait_ready()?;
    for _ in 0..2 {
        stage.kanon.take(Webhook).unwrap().stop()?;
    }
    stage.kanon.apply_policy(crate::stage::forbidding("led-anew"))?;
    for write in stage.kanon.writes_since(mark)? {
        let is_to_secret = write.is_by(Webhook) && write.resource == "secrets";
        assert!(!is_to_secret || write.name == "kanon-webhook-callers", "{write:?}");
    }
    stage.load.check_no_failure()?;
    stage.finish()
}
