//! The status of exceptions: whether each is in effect, and why not.

use std::time::Duration;

use cluster::{Context, Error, Policies, StoredException, object};
use policy_model::{PolicySet, Standing};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{BRIEF, REVIEW, state::condition};

/// The leader's part.
pub async fn maintain(context: &Context, mut policies: Policies) {
    loop {
        let snapshot = policies.borrow_and_update().clone();
        let mut next = REVIEW;
        for stored in &snapshot.exceptions {
            tokio::task::consume_budget().await;
            match update(context, stored, &snapshot.set).await {
                Ok(()) => {}
                Err(error) if error.is_gone() => {}
                // It was edited meanwhile.
                Err(error) if error.code() == 409 => next = BRIEF,
                Err(error) => {
                    tracing::warn!(exception = %stored.reference, %error, "cannot update a status");
                }
            }
        }
        // Our own writes come back by the watch in this time, and further changes gather.
        sleep(Duration::from_millis(200)).await;
        if let Ok(Err(_)) = timeout(next, policies.changed()).await {
            return;
        }
    }
}

async fn update(context: &Context, stored: &StoredException, set: &PolicySet) -> Result<(), Error> {
    let (standing, expiry) = match &stored.compiled {
        Ok(exception) => (set.standing(exception), exception.expiry()),
        Err(invalid) => (Standing::Invalid(invalid.clone()), None),
    };
    let seen = stored.outline();
    let message = standing.to_string();
    let mut in_effect = condition(&seen, "InEffect", standing.is_in_effect(), &message);
    if let Some(fields) = in_effect.as_object_mut() {
        fields.insert("reason".into(), standing.reason().into());
    }
    let expiry = Value::from(expiry.map(|time| format!("{time:.0}")));
    if object::conditions(&seen).eq([&in_effect])
        && *seen.pointer("/status/expiresAt").unwrap_or(&Value::Null) == expiry
    {
        return Ok(());
    }
    let patch = json!({
        "metadata": { "resourceVersion": object::version(&seen) },
        "status": { "conditions": [in_effect], "expiresAt": expiry },
    });
    context.client.merge(&format!("{}/status", stored.path()), &patch).await.map(drop)
}
