//! One run of one policy over live objects.

use std::collections::BTreeSet;
use std::time::Duration;

use cluster::{Catalog, Context, Event, Policies, Resource, Scope, object};
use futures::StreamExt;
use plan::Key;
use policy_model::{Evaluation, KindSelector, ObjectRef, Policy, Request, Rule, Verdict};

use crate::exceptions::Exceptions;
use crate::metrics::{Counters, DELETED, ERRORS};

const ACTION: &str = "Resource Cleaned Up";
/// For all look-ups about one object.
const LOOKUP_TIME: Duration = Duration::from_secs(60);
/// Errors past this many in one run are only counted, so that a large kind cannot flood the Events.
const ANNOUNCED_ERRORS: usize = 10;
const LONGEST_ERROR: usize = 1000;

pub struct Run<'a> {
    context: &'a Context,
    policies: &'a Policies,
    spare_managed: bool,
    key: Key,
    exceptions: Exceptions,
    first_error: Option<String>,
    errors: usize,
}

impl<'a> Run<'a> {
    pub fn new(context: &'a Context, policies: &'a Policies, spare_managed: bool) -> Self {
        Self {
            context,
            policies,
            spare_managed,
            key: Key::default(),
            exceptions: Exceptions::default(),
            first_error: None,
            errors: 0,
        }
    }

    /// Deletes what the policy selects, and returns what went wrong. No error stops the run.
    pub async fn carry_out(mut self, policy: &Policy) -> Option<String> {
        if self.spare_managed {
            let path = Resource::secrets().path(&self.context.namespace, Key::SECRET);
            match self.context.home.client.find(&path).await {
                Ok(secret) => {
                    let key = secret.as_ref().and_then(Key::read).unwrap_or_default();
                    self.key =
                        self.context.cluster.guest().map_or(key.clone(), |it| key.for_guest(it));
                }
                // All that has the label is spared then.
                Err(error) => self.fail(
                    policy,
                    None,
                    format!("failed to read the Secret {}: {error}", Key::SECRET),
                ),
            }
        }
        let catalog = self.context.discovery.current();
        let deletable = |kinds: &_| {
            deletable(&catalog, kinds, Scope::of(policy.namespace().unwrap_or_default()))
        };
        for rule in policy.rules() {
            for kinds in rule.unserved(&|kinds| !deletable(kinds).is_empty()) {
                let message =
                    format!("the cluster serves no {kinds} that this policy could delete");
                self.fail(policy, None, message);
            }
            let mut swept = BTreeSet::new();
            for interest in rule.interests() {
                for resource in deletable(&interest.kinds) {
                    if swept.insert(resource) {
                        self.sweep(policy, rule, resource).await;
                    }
                }
            }
        }
        let first: String = self.first_error?.chars().take(LONGEST_ERROR).collect();
        Some(if self.errors == 1 {
            first
        } else {
            format!("{first} (and {} more)", self.errors - 1)
        })
    }

    async fn sweep(&mut self, policy: &Policy, rule: &Rule, resource: &Resource) {
        let propagation = rule.deletion().and_then(|deletion| deletion.propagation.as_deref());
        let count = |counters: &Counters, namespace: &str| {
            counters.add(policy, resource, namespace, propagation)
        };
        let mut objects = self
            .context
            .client
            .query(resource)
            .namespace(policy.namespace().unwrap_or_default())
            .list();
        while let Some(object) = objects.next().await {
            let request = match object {
                Ok(object) => Request::for_stored(&resource.into(), object),
                Err(error) => {
                    count(&ERRORS, policy.namespace().unwrap_or_default());
                    return self.fail(policy, None, format!("failed to list {resource}: {error}"));
                }
            };
            let object = &request.object;
            let target = ObjectRef::of(&request.object);
            let deleted = match self.is_due(rule, &request).await {
                Ok(false) => continue,
                Ok(true) => match self
                    .context
                    .client
                    .delete(&resource.path(&target.namespace, &target.name), object, propagation)
                    .await
                {
                    // It changed after it was judged, so it waits for the next run.
                    Err(error) if error.code() == 409 => continue,
                    result => result.map_err(|error| error.to_string()),
                },
                Err(error) => Err(error),
            };
            count(if deleted.is_ok() { &DELETED } else { &ERRORS }, &target.namespace);
            let name = format!("{}/{}/{}", target.kind, target.namespace, target.name);
            match deleted {
                Ok(()) => self.succeed(
                    policy,
                    target,
                    format!("successfully cleaned up the target resource {name}"),
                ),
                Err(error) => self.fail(
                    policy,
                    Some(target),
                    format!("failed to clean up the target resource {name}: {error}"),
                ),
            }
        }
    }

    async fn is_due(&mut self, rule: &Rule, request: &Request) -> Result<bool, String> {
        let judged_under = self.policies.borrow().digest;
        if !self.selects(rule, request)? {
            return Ok(false);
        }
        let checked = self.exceptions.check(self.context, self.policies, request.home_namespace());
        checked.await.map_err(|doubt| doubt.to_string())?;
        let is_unchanged = self.policies.borrow().digest == judged_under;
        Ok(is_unchanged || self.selects(rule, request)?)
    }

    fn selects(&self, rule: &Rule, request: &Request) -> Result<bool, String> {
        let settings = self.context.settings.borrow().clone();
        let is_spared = self.spare_managed && is_managed(request, &self.key);
        if is_spared || object::is_going(&request.object) || settings.filters(request) {
            return Ok(false);
        }
        // A run can take hours, and an exception counts from when it is made.
        let set = self.policies.borrow().set.clone();
        let Some(rule) = set.rules().find(|it| std::ptr::eq(it.rule, rule)) else {
            return Ok(false);
        };
        let outcome = self.context.evaluate(&request.namespace, LOOKUP_TIME, |lookups| {
            Evaluation::new(request, lookups, &settings.engine).triggers(&rule)
        });
        match outcome {
            Some(outcome) if outcome.verdict == Verdict::Error => Err(outcome.message.into_owned()),
            outcome => Ok(outcome.is_some_and(|outcome| outcome.verdict == Verdict::Pass)),
        }
    }

    fn succeed(&self, policy: &Policy, target: ObjectRef, message: String) {
        tracing::info!(policy = policy.key(), "{message}");
        if self.context.settings.borrow().announces(ACTION) {
            let regarding = policy.reference().clone();
            let related = Some(target);
            self.context.events.emit(Event {
                regarding,
                related,
                warning: false,
                reason: "PolicyApplied",
                action: ACTION,
                message,
            });
        }
    }

    fn fail(&mut self, policy: &Policy, related: Option<ObjectRef>, message: String) {
        self.errors += 1;
        self.first_error.get_or_insert_with(|| message.clone());
        if self.errors <= ANNOUNCED_ERRORS {
            tracing::warn!(policy = policy.key(), "{message}");
            let regarding = policy.reference().clone();
            self.context.events.emit(Event {
                regarding,
                related,
                warning: true,
                reason: "PolicyError",
                action: "None",
                message,
            });
        }
    }
}

/// The resources that a kind stands for, each in its best matching version.
fn deletable<'a>(
    catalog: &'a Catalog,
    kinds: &KindSelector,
    policy_scope: Scope,
) -> Vec<&'a Resource> {
    let mut seen = BTreeSet::new();
    let usable = |it: &&Resource| {
        it.supports("list")
            && it.supports("delete")
            && (it.namespaced || policy_scope == Scope::Cluster)
    };
    catalog.select(kinds).filter(usable).filter(|it| seen.insert((&it.group, &it.plural))).collect()
}

/// Anybody can write the label, so it counts only on what Kanon may have made.
fn is_managed(request: &Request, key: &Key) -> bool {
    /// Of reports, webhook configurations and native policies, which have no seal.
    const GROUPS: [&str; 4] =
        ["wgpolicyk8s.io", "openreports.io", "reports.kyverno.io", "admissionregistration.k8s.io"];
    object::label(&request.object, "app.kubernetes.io/managed-by") == Some("kyverno")
        && (GROUPS.contains(&&*request.kind.group) || key.may_be_generated(&request.object))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_swept_once_and_a_namespaced_policy_never_reaches_a_cluster_scoped_one() {
        let served = |version, kind, plural, scope, verbs: &[&str]| Resource {
            verbs: verbs.iter().map(|verb| verb.to_string()).collect(),
            ..Resource::new(version, kind, plural, scope)
        };
        let catalog = Catalog::of([
            served("example.com/v2", "Widget", "widgets", Scope::Namespaced, &["list", "delete"]),
            served("example.com/v1", "Widget", "widgets", Scope::Namespaced, &["list", "delete"]),
            served("v1", "Namespace", "namespaces", Scope::Cluster, &["list", "delete"]),
            served("v1", "Binding", "bindings", Scope::Namespaced, &["create"]),
        ]);
        let found = |kinds, scope| {
            let kinds = KindSelector::parse(kinds).unwrap();
            deletable(&catalog, &kinds, scope).iter().map(|it| it.path("", "")).collect::<Vec<_>>()
        };
        assert_eq!(
            found("*", Scope::Cluster),
            ["/apis/example.com/v2/widgets", "/api/v1/namespaces"]
        );
        assert_eq!(found("*", Scope::Namespaced), ["/apis/example.com/v2/widgets"]);
        assert_eq!(
            found("example.com/v1/Widget", Scope::Namespaced),
            ["/apis/example.com/v1/widgets"]
        );
    }
}
