//! Keeps the webhook configurations as the policies need them.

mod desired;
mod native;
mod rules;
mod writer;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use cluster::{Catalog, Context, Policies, Snapshot};
use futures::{FutureExt, StreamExt, stream};
use policy_model::Policy;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use self::{
    desired::Plan,
    native::{Exports, Natives},
    writer::Writer,
};
use crate::{certificates::Certificates, flags::Flags, route::Phase};

/// The API server reads its webhook configurations through a watch of its own, a moment after they are written.
const SETTLE: Duration = Duration::from_millis(100);
/// How long an authority stays trusted after it has left the Secrets, for replicas that are slow to reload.
const LINGER: Duration = Duration::from_secs(60);

/// What the API server has been told.
#[derive(Debug, Default)]
pub struct Registered {
    /// The digests of the policies that the configurations were made for.
    pub policies: HashSet<u64>,
    /// Those left out because the API server refuses their match conditions, with its reason.
    pub refused: HashMap<u64, String>,
    /// How it went for the policies that ask for a native one.
    pub exports: Exports,
    /// The kinds that were served then.
    pub catalog: Arc<Catalog>,
    /// The authorities that it trusts, each as PEM.
    pub trusted: Vec<String>,
    /// Why later changes could not be written.
    pub fault: Option<String>,
}

/// The latest [`Registered`]; `None` until this leader has tried once.
pub type Progress = watch::Receiver<Option<Registered>>;

/// The leader's part.
pub async fn maintain(
    context: &Context,
    flags: &Flags,
    mut policies: Policies,
    certificates: &Certificates,
    registered: watch::Sender<Option<Registered>>,
) {
    let (mut secrets, mut catalogs, mut settings) =
        (certificates.subscribe().await, context.discovery.subscribe(), context.settings.clone());
    let watches = [Phase::Mutate, Phase::Validate].map(|phase| {
        context
            .client
            .query(&desired::resource(phase))
            .labels("webhook.kyverno.io/managed-by=kyverno")
            .watch()
    });
    let mut stored = stream::select_all(watches);
    let (mut writer, mut natives) = (Writer::new(context), Natives::new(context, flags));
    let mut exported = natives.watch();
    let (mut authorities, mut verdicts) = (BTreeMap::new(), HashMap::new());
    loop {
        let (snapshot, catalog) =
            (policies.borrow_and_update().clone(), catalogs.borrow_and_update().clone());
        let current = settings.borrow_and_update().clone();
        let trusted = linger(&mut authorities, secrets.borrow_and_update().trusted());
        let mut wait = LINGER;
        if !trusted.is_empty() {
            let refused = refusals(context, flags, &snapshot, &mut verdicts).await;
            let offloaded = natives.plan(&snapshot, &catalog);
            let sound = snapshot.stored.iter().filter(|stored| {
                !refused.contains_key(&stored.digest) && !offloaded.contains(&stored.digest)
            });
            let sound: Vec<&Policy> =
                sound.filter_map(|stored| stored.compiled.as_deref().ok()).collect();
            let bundle = trusted.concat();
            let plan = Plan {
                flags,
                namespace: &context.namespace,
                settings: &current.webhooks,
                catalog: &catalog,
                bundle: &bundle,
            };
            let pass = writer.write(plan.configurations(&sound)).await;
            if pass.wrote {
                sleep(SETTLE).await;
            }
            let (exports, again) =
                if pass.fault.is_none() { natives.write().await } else { Default::default() };
            wait = pass.again.into_iter().chain(again).min().unwrap_or(wait);
            registered.send_modify(|registered| match pass.fault {
                Some(fault) => registered.get_or_insert_default().fault = Some(fault),
                None => {
                    let policies = snapshot.stored.iter().map(|stored| stored.digest).collect();
                    *registered = Some(Registered {
                        policies,
                        refused,
                        exports,
                        catalog,
                        trusted,
                        fault: None,
                    });
                }
            });
        }
        tokio::select! {
            Ok(()) = policies.changed() => {}
            Ok(()) = catalogs.changed() => {}
            Ok(()) = settings.changed() => {}
            Ok(()) = secrets.changed() => {}
            Some(change) = stored.next() => writer.observe(change),
            Some(change) = exported.next() => natives.observe(change),
            () = sleep(wait) => {}
        }
        while let Some(change) = stored.next().now_or_never().flatten() {
            writer.observe(change);
        }
    }
}

/// The current authorities, and those that were current a moment ago, which `known` holds with when they left.
fn linger(known: &mut BTreeMap<String, Option<Instant>>, current: Vec<String>) -> Vec<String> {
    known.retain(|pem, left| {
        current.contains(pem) || left.get_or_insert_with(Instant::now).elapsed() < LINGER
    });
    known.extend(current.into_iter().map(|pem| (pem, None)));
    known.keys().cloned().collect()
}

/// One bad condition would make the whole configuration invalid, so each policy's are tried alone first.
async fn refusals(
    context: &Context,
    flags: &Flags,
    snapshot: &Snapshot,
    verdicts: &mut HashMap<u64, Result<(), String>>,
) -> HashMap<u64, String> {
    let mut earlier = std::mem::take(verdicts);
    for stored in &snapshot.stored {
        let Ok(policy) = &stored.compiled else { continue };
        let verdict = match earlier.remove(&stored.digest) {
            Some(verdict) => verdict,
            None => check_conditions(context, flags, policy).await,
        };
        verdicts.insert(stored.digest, verdict);
    }
    verdicts
        .iter()
        .filter_map(|(digest, verdict)| Some((*digest, verdict.clone().err()?)))
        .collect()
}

/// Asks the API server, by a dry run, whether it accepts a policy's match conditions.
pub async fn check_conditions(
    context: &Context,
    flags: &Flags,
    policy: &Policy,
) -> Result<(), String> {
    let conditions = desired::own_conditions(policy);
    if conditions.is_empty() {
        return Ok(());
    }
    let service = json!({ "namespace": *context.namespace, "name": crate::flags::service(), "port": flags.service_port });
    let trial = json!({
        "metadata": { "generateName": "kyverno-trial-" },
        "webhooks": [{
            "name": "trial.kyverno.svc", "clientConfig": { "service": service }, "sideEffects": "None",
            "admissionReviewVersions": ["v1"], "matchConditions": conditions,
        }],
    });
    let path = format!("{}?dryRun=All", desired::resource(Phase::Validate).path("", ""));
    match context.client.create(&path, &trial).await {
        Err(error) if error.code() == 422 => {
            let text = error.to_string();
            Err(text
                .split_once(" is invalid: ")
                .map_or(&*text, |(_, cause)| cause)
                .replace("webhooks[0].", "spec.webhookConfiguration."))
        }
        // Any other failure says nothing about the conditions.
        _ => Ok(()),
    }
}
