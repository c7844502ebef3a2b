//! Report results, and the EphemeralReports that carry those which a scan cannot recompute.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use policy_model::{Action, Candidate, ObjectRef, Operation, Outcome, Policy, Rule, Verdict};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::{
    Client, Context, Error, Resource,
    flags::Shared,
    metrics::Counter,
    object::{self, items, text},
};

static OFFERED: Counter = Counter::new("kyverno_breaker", "Intermediate reports offered");
static DROPPED: Counter = Counter::new("kyverno_breaker_drops", "Intermediate reports dropped");
const CIRCUIT: [(&str, &str); 1] = [("circuit_name", "admission reports")];

/// Resources whose results may wait in memory.
const MAX_WAITING: usize = 2000;

/// A property of a result in an EphemeralReport: the resourceVersion that the admitted update was to replace.
/// While the object still has it, the update has not been stored.
pub const REPLACES: &str = "kanon.io/replaces";

/// The resource of EphemeralReports, or of ClusterEphemeralReports.
pub fn ephemeral(namespaced: bool) -> Resource {
    let (kind, plural) = if namespaced {
        ("EphemeralReport", "ephemeralreports")
    } else {
        ("ClusterEphemeralReport", "clusterephemeralreports")
    };
    Resource::new("reports.kyverno.io/v1", kind, plural, namespaced)
}

/// Whether a rule's results belong in reports at all.
pub fn is_reported(flags: &Shared, policy: &Policy, rule: &Rule) -> bool {
    let name = match rule.action() {
        Action::Validate => "validate",
        Action::VerifyImages => "imageVerify",
        Action::Mutate => "mutate",
        Action::MutateExisting => "mutateExisting",
        Action::Generate => "generate",
        Action::Delete => return false,
    };
    flags.enable_reporting.iter().any(|on| on == name)
        && policy.label("reports.kyverno.io/disabled").is_none()
}

/// Whether the reports controller works a rule's results out itself, from stored objects.
pub fn is_scanned(Candidate { policy, rule, needs, .. }: &Candidate) -> bool {
    let settings = policy.settings();
    // Where no request is ever seen, a scan without a user is the best there is.
    let needs_request = (needs.user || needs.roles) && settings.admission;
    rule.is_auditable()
        && settings.background
        && !needs_request
        && rule.interests().iter().any(|interest| interest.operations.contains(&Operation::Create))
}

/// An outcome as reports hold it, unless `--allowedResults` leaves it out.
pub fn result(flags: &Shared, outcome: &Outcome) -> Option<Value> {
    let Outcome { policy, verdict, message, .. } = outcome;
    let scored = policy.annotation("policies.kyverno.io/scored") != Some("false");
    let verdict = if *verdict == Verdict::Fail && !scored { "warn" } else { verdict.as_str() };
    flags.allowed_results.iter().find(|allowed| *allowed == verdict)?;
    let mut properties = outcome.properties.clone();
    properties.insert(
        "process".into(),
        if policy.settings().background { "background scan" } else { "admission review" }.into(),
    );
    let severity = policy.annotation("policies.kyverno.io/severity");
    let optional = [
        ("rule", Some(outcome.reported_rule())),
        ("message", Some(message.as_ref())),
        ("category", policy.annotation("policies.kyverno.io/category")),
        (
            "severity",
            severity.filter(|level| ["critical", "high", "medium", "low", "info"].contains(level)),
        ),
    ];
    let mut result = json!({
        "source": policy.kind().source, "policy": policy.key(), "result": verdict, "scored": scored, "properties": properties,
        "timestamp": { "seconds": jiff::Timestamp::now().as_second(), "nanos": 0 },
    });
    let present = optional
        .into_iter()
        .filter_map(|(key, text)| Some((key.into(), text.filter(|t| !t.is_empty())?.into())));
    result.as_object_mut()?.extend(present);
    Some(result)
}

/// The policy and rule that a result is of. A report holds one result for each.
pub fn origin(result: &Value) -> (&str, &str) {
    (text(result, "/policy"), rule_or_source(text(result, "/source"), text(result, "/rule")))
}

/// The [`origin`] of a rule's results.
pub fn origin_of(Candidate { policy, rule, .. }: &Candidate) -> (String, String) {
    (policy.key(), rule_or_source(policy.kind().source, rule.name()).into())
}

/// Policies without named rules are told apart by their kind.
fn rule_or_source<'a>(source: &'a str, rule: &'a str) -> &'a str {
    if matches!(source, "" | "kyverno") { rule } else { source }
}

/// The number of results by outcome.
pub fn summary(results: &[Value]) -> Value {
    let count =
        |verdict| results.iter().filter(|result| text(result, "/result") == verdict).count();
    ["pass", "fail", "warn", "error", "skip"]
        .into_iter()
        .map(|verdict| (verdict, count(verdict)))
        .collect()
}

/// Writes EphemeralReports in the background, at most one for each resource.
#[derive(Clone)]
pub struct Reporter {
    flags: Arc<Shared>,
    waiting: Arc<(Mutex<HashMap<String, Draft>>, Notify)>,
}

struct Draft {
    resource: ObjectRef,
    results: Vec<Value>,
}

impl Draft {
    /// Takes over what an earlier draft says about other rules, unless it was about another object of this name.
    fn inherit(&mut self, uid: &str, results: &[Value]) {
        if self.resource.uid.is_empty() {
            self.resource.uid = uid.into();
        }
        if uid.is_empty() || uid == self.resource.uid {
            let other = |old: &&Value| self.results.iter().all(|new| origin(new) != origin(old));
            self.results.extend(results.iter().filter(other).cloned().collect::<Vec<_>>());
        }
    }
}

impl Reporter {
    /// Starts the writer. While `limit` EphemeralReports are stored, it makes no new one.
    pub fn start(context: &Context, limit: usize) -> Self {
        let reporter = Self { flags: context.flags.clone(), waiting: Arc::default() };
        // Its own rate limit, so that a flood of reports cannot hold up look-ups.
        let client = context
            .client
            .paced(context.flags.client_rate_limit_qps, context.flags.client_rate_limit_burst);
        let (waiting, mut writer) =
            (reporter.waiting.clone(), Writer { client, limit, stored: None });
        tokio::spawn(async move {
            loop {
                waiting.1.notified().await;
                // Lets the mutating and validating calls of one request arrive, and the object be stored.
                sleep(Duration::from_millis(200)).await;
                let drafts =
                    std::mem::take(&mut *waiting.0.lock().unwrap_or_else(PoisonError::into_inner));
                for (name, draft) in drafts {
                    if let Err(error) = writer.write(&name, draft).await {
                        DROPPED.add(&CIRCUIT);
                        tracing::debug!(%error, "cannot write an EphemeralReport");
                    }
                }
            }
        });
        reporter
    }

    /// Queues results for a resource's report. The resource needs a name, but no UID yet.
    ///
    /// For an update that is only being admitted, `replaces` is the resourceVersion before it; else it is empty.
    pub fn report<'a>(
        &self,
        resource: ObjectRef,
        replaces: &str,
        outcomes: impl IntoIterator<Item = &'a Outcome<'a>>,
    ) {
        let reported = outcomes
            .into_iter()
            .filter(|outcome| is_reported(&self.flags, outcome.policy, outcome.rule));
        let mut results: Vec<_> =
            reported.filter_map(|outcome| result(&self.flags, outcome)).collect();
        if results.is_empty() || resource.name.is_empty() {
            return;
        }
        for properties in
            results.iter_mut().filter_map(|result| result.get_mut("properties")?.as_object_mut())
        {
            properties.extend((!replaces.is_empty()).then(|| (REPLACES.into(), replaces.into())));
        }
        OFFERED.add(&CIRCUIT);
        let name = format!(
            "{:016x}",
            object::digest(format!(
                "{}/{}/{}/{}",
                resource.gvk().group,
                resource.kind,
                resource.namespace,
                resource.name
            ))
        );
        let mut draft = Draft { resource, results };
        let mut waiting = self.waiting.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(earlier) = waiting.remove(&name) {
            draft.inherit(&earlier.resource.uid, &earlier.results);
        }
        if waiting.len() >= MAX_WAITING {
            return DROPPED.add(&CIRCUIT);
        }
        waiting.insert(name, draft);
        self.waiting.1.notify_one();
    }
}

struct Writer {
    client: Client,
    limit: usize,
    /// How many are stored at most, and when they were last counted.
    stored: Option<(usize, Instant)>,
}

impl Writer {
    async fn write(&mut self, name: &str, mut draft: Draft) -> Result<(), Error> {
        let namespace = draft.resource.namespace.clone();
        let kind = ephemeral(!namespace.is_empty());
        let mut attempts = 0..5;
        loop {
            let written = match self.client.find(&kind.path(&namespace, name)).await {
                Ok(Some(old)) => {
                    draft.inherit(text(&old, "/spec/owner/uid"), items(&old, "/spec/results"));
                    self.client
                        .replace(
                            &kind.path(&namespace, name),
                            &body(&kind, name, object::version(&old), &draft),
                        )
                        .await
                }
                Ok(None) => {
                    self.reserve().await?;
                    self.client
                        .create(&kind.path(&namespace, ""), &body(&kind, name, "", &draft))
                        .await
                }
                Err(error) => Err(error),
            };
            match written {
                Err(error)
                    if (error.code() == 409 || error.is_gone()) && attempts.next().is_some() => {}
                other => return other.map(drop),
            }
        }
    }

    async fn reserve(&mut self) -> Result<(), Error> {
        let fresh = |(stored, counted): &(usize, Instant)| {
            counted.elapsed().as_secs() < if *stored < self.limit { 30 } else { 2 }
        };
        let (stored, counted) = match self.stored.filter(fresh) {
            Some(known) => known,
            None => (self.count(true).await? + self.count(false).await?, Instant::now()),
        };
        self.stored = Some((stored + 1, counted));
        if stored >= self.limit {
            Err(Error::transport("too many EphemeralReports are stored"))
        } else {
            Ok(())
        }
    }

    async fn count(&self, namespaced: bool) -> Result<usize, Error> {
        let page =
            self.client.get(&format!("{}?limit=1", ephemeral(namespaced).path("", ""))).await?;
        let more = page
            .pointer("/metadata/remainingItemCount")
            .and_then(Value::as_u64)
            .unwrap_or_default();
        Ok(items(&page, "/items").len() + usize::try_from(more).unwrap_or_default())
    }
}

/// It has no owner reference: the garbage collector would delete it before its resource is stored.
fn body(kind: &Resource, name: &str, version: &str, Draft { resource, results }: &Draft) -> Value {
    let gvk = resource.gvk();
    json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {
            "name": name,
            "resourceVersion": version,
            "labels": {
                "app.kubernetes.io/managed-by": "kyverno",
                "audit.kyverno.io/source": "admission",
                "audit.kyverno.io/resource.uid": resource.uid,
                "audit.kyverno.io/resource.version": gvk.version,
                "audit.kyverno.io/resource.kind": gvk.kind,
            },
            "annotations": {
                "audit.kyverno.io/resource.name": resource.name,
                "audit.kyverno.io/resource.namespace": resource.namespace,
            },
        },
        "spec": {
            "owner": { "apiVersion": resource.api_version, "kind": resource.kind, "name": resource.name, "uid": resource.uid },
            "summary": summary(results),
            "results": results,
        },
    })
}
