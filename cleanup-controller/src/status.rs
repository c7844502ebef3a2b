//! Says in each policy's status whether it can be carried out, without waiting for its next run.

use std::time::Duration;

use cluster::permissions::{Checker, Stage};
use cluster::{Context, Error, Policies, Stored, object};
use jiff::Timestamp;
use policy_model::{Necessity, StatusShape};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::roles::{LEAST_GAP, SETTLE};

/// Roles and RoleBindings are not watched, so a change of one shows within this time.
const REVIEW: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 32_000;

pub async fn keep(context: Context, mut policies: Policies, mut roles: watch::Receiver<()>) {
    let mut catalog = context.discovery.subscribe();
    loop {
        let snapshot = policies.borrow_and_update().clone();
        let mut checker = Checker::own(&context.client, &context.discovery);
        let mut wait = REVIEW;
        for stored in &snapshot.stored {
            if let Err(error) = update(&context, &mut checker, stored).await
                && !error.is_gone()
            {
                tracing::warn!(policy = stored.reference.name, %error, "cannot update a status");
                wait = LEAST_GAP;
            }
        }
        let surroundings = async {
            sleep(LEAST_GAP).await;
            tokio::select! {
                Ok(()) = roles.changed() => {}
                Ok(()) = catalog.changed() => {}
                () = sleep(wait - LEAST_GAP) => {}
            }
        };
        tokio::select! {
            Ok(()) = policies.changed() => {}
            () = surroundings => {}
        }
        sleep(SETTLE).await;
    }
}

async fn update(
    context: &Context,
    checker: &mut Checker<'_>,
    stored: &Stored,
) -> Result<(), Error> {
    let lacking = match &stored.compiled {
        Ok(policy) => {
            let lacking = checker.lacking(policy, Stage::Stored).await?.into_iter();
            lacking
                .filter(|it| it.necessity > Necessity::Optional)
                .map(|it| it.to_string())
                .chain(policy.fault().map(|it| format!("it does not compile: {it}")))
                .collect()
        }
        Err(invalid) => vec![format!("it does not compile: {invalid}")],
    };
    let document = stored.document();
    let status = render(stored, &document, &lacking);
    let is_stored =
        |(field, value)| document.get("status").and_then(|it| it.get(field)) == Some(value);
    if status.as_object().into_iter().flatten().all(is_stored) {
        return Ok(());
    }
    let patch = json!({"metadata": {"uid": stored.reference.uid}, "status": status});
    context.client.merge(&format!("{}/status", stored.path()), &patch).await.map(drop)
}

/// The fields that say it, which differ between the two API groups.
fn render(stored: &Stored, document: &Value, lacking: &[String]) -> Value {
    let (mut message, [state, status, reason]) = match lacking {
        [] => ("Ready".to_owned(), ["active", "True", "Succeeded"]),
        _ => (lacking.join("; "), ["unschedulable", "False", "Failed"]),
    };
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    if stored.kind.status == StatusShape::ConditionStatus {
        return json!({
            "policyStatus": state, "message": message, "observedGeneration": stored.generation,
            "conditionStatus": { "ready": lacking.is_empty() },
        });
    }
    let (ours, mut conditions): (Vec<_>, Vec<_>) =
        object::conditions(document).cloned().partition(|it| object::text(it, "/type") == "Ready");
    let since = (ours.iter().find(|it| object::text(it, "/status") == status))
        .and_then(|it| it.get("lastTransitionTime").cloned())
        .unwrap_or_else(|| format!("{:.0}", Timestamp::now()).into());
    conditions.push(json!({
        "type": "Ready", "status": status, "reason": reason, "message": message,
        "lastTransitionTime": since, "observedGeneration": stored.generation,
    }));
    json!({ "conditions": conditions })
}
