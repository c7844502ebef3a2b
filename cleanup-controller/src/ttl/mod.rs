//! Watches the TTL label on every kind that this controller may delete.

mod expiry;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cluster::{Access, Context, Error, Resource, metrics};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::roles::{LEAST_GAP, SETTLE};

/// The kinds being watched, for the gauge.
pub struct Watched(watch::Sender<BTreeSet<Resource>>);

impl Watched {
    pub fn exported() -> Self {
        let (sender, watched) = watch::channel(BTreeSet::<Resource>::new());
        metrics::gauge(
            "kyverno_ttl_controller_info",
            "Kinds on which the TTL label is honoured",
            move |report| {
                watched.borrow().iter().for_each(|resource| report(1, &expiry::labels(resource)));
            },
        );
        Self(sender)
    }
}

/// Keeps one task for each such kind, as kinds and permissions come and go.
pub async fn keep(
    context: Context,
    interval: Duration,
    mut roles: watch::Receiver<()>,
    watched: Option<&Watched>,
) {
    let mut catalog = context.discovery.subscribe();
    let mut tasks = BTreeMap::new();
    loop {
        sleep(SETTLE).await;
        roles.mark_unchanged();
        let served = catalog.borrow_and_update().clone();
        tasks.retain(|resource, _| served.resources.contains(resource));
        let mut wait = interval;
        for resource in served
            .resources
            .iter()
            .filter(|resource| resource.preferred && !is_second_view(resource))
        {
            match may_expire(&context, resource).await {
                Ok(true) => {
                    let start = || {
                        context.tasks.scoped(
                            "the TTLs of a kind",
                            expiry::enforce(context.clone(), resource.clone()),
                        )
                    };
                    tasks.entry(resource.clone()).or_insert_with(start);
                }
                Ok(false) => drop(tasks.remove(resource)),
                Err(error) => {
                    tracing::warn!(%resource, %error, "cannot check the permission to delete; retrying");
                    wait = Duration::ZERO;
                    break;
                }
            }
        }
        watched.inspect(|it| _ = it.0.send_replace(tasks.keys().cloned().collect()));
        sleep(LEAST_GAP).await;
        tokio::select! {
            Ok(()) = roles.changed() => {}
            Ok(()) = catalog.changed() => {}
            () = sleep(wait) => {}
        }
    }
}

/// Events are served by two groups, and need deleting once.
fn is_second_view(resource: &Resource) -> bool {
    resource.group == "events.k8s.io"
}

/// `watch` is required although lists could do: granting `list` and `delete` for a policy's sake
/// must not also let anyone who can set a label delete that kind.
async fn may_expire(context: &Context, resource: &Resource) -> Result<bool, Error> {
    for verb in ["delete", "watch", "list"] {
        if !resource.supports(verb)
            || !context
                .client
                .allows(None, Access { verb, resource, namespace: "", name: "" })
                .await?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
