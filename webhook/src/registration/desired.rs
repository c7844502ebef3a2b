//! What the webhook configurations should hold. Every default is spelled out, so that stored ones compare equal.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use cluster::{Catalog, GlobalContext, Resource, WebhookSettings, object};
use policy_model::{Action, KindSelector, Operation, Policy, PolicyKind, Rule, api::LabelSelector};
use serde_json::{Value, json};

use super::rules::Rules;
use crate::{
    flags::{self, Flags},
    route::{Phase, Route},
};

const NOT_BOOTSTRAP: &str = "!(request.resource.group == '' && request.resource.resource == 'nodes') && \
    !(request.resource.group == 'certificates.k8s.io' && request.resource.resource == 'certificatesigningrequests')";

/// One webhook configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    pub phase: Phase,
    pub name: &'static str,
    pub webhooks: Vec<Value>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// The resource of one phase's configurations.
pub fn resource(phase: Phase) -> Resource {
    let kind = if phase == Phase::Mutate {
        "MutatingWebhookConfiguration"
    } else {
        "ValidatingWebhookConfiguration"
    };
    Resource::new(
        "admissionregistration.k8s.io/v1",
        kind,
        &format!("{}s", kind.to_lowercase()),
        false,
    )
}

/// What the configurations follow from, besides the policies.
pub struct Plan<'a> {
    pub flags: &'a Flags,
    pub namespace: &'a str,
    pub settings: &'a WebhookSettings,
    pub catalog: &'a Catalog,
    /// PEM.
    pub bundle: &'a str,
}

/// What the policies of one route have in common.
#[derive(Default)]
struct Draft<'a> {
    rules: Rules,
    timeout: Option<i32>,
    /// The policy whose own webhook it is.
    owner: Option<&'a Policy>,
    names: BTreeSet<&'a str>,
}

impl Plan<'_> {
    pub fn configurations(&self, policies: &[&Policy]) -> Vec<Configuration> {
        let kinds = |all: &[PolicyKind], wanted: fn(&PolicyKind) -> bool| {
            all.iter().filter(|k| wanted(k)).map(Resource::from).collect()
        };
        let own = format!("{}.{}.svc", flags::service(), self.namespace);
        let cleanup = format!("kyverno-cleanup-controller.{}.svc", self.namespace);
        let guard = |name: &str, path, kinds: Vec<Resource>| self.guard(name, path, &kinds);
        let mut labels = self.settings.labels.clone();
        labels.insert("webhook.kyverno.io/managed-by".into(), "kyverno".into());
        let configuration = |phase, name, webhooks| Configuration {
            phase,
            name,
            webhooks,
            labels: labels.clone(),
            annotations: self.settings.annotations.clone(),
        };
        let validating = [
            (
                "kyverno-resource-validating-webhook-cfg",
                self.resource_webhooks(Phase::Validate, policies),
            ),
            (
                "kyverno-policy-validating-webhook-cfg",
                guard(
                    "validate-policy.kyverno.svc",
                    "/policyvalidate",
                    kinds(PolicyKind::ALL, |kind| !kind.scheduled),
                ),
            ),
            (
                "kyverno-cleanup-validating-webhook-cfg",
                guard(&cleanup, "/policyvalidate", kinds(PolicyKind::ALL, |kind| kind.scheduled)),
            ),
            (
                "kyverno-exception-validating-webhook-cfg",
                guard(
                    &own,
                    "/exceptionvalidate",
                    kinds(PolicyKind::EXCEPTIONS, |kind| kind.group == "kyverno.io"),
                ),
            ),
            (
                "kyverno-cel-exception-validating-webhook-cfg",
                guard(
                    &own,
                    "/celexception/validate",
                    kinds(PolicyKind::EXCEPTIONS, |kind| kind.group != "kyverno.io"),
                ),
            ),
            (
                "kyverno-global-context-validating-webhook-cfg",
                guard(&own, "/globalcontextvalidate", vec![GlobalContext::resource()]),
            ),
            ("kyverno-ttl-validating-webhook-cfg", Vec::new()),
        ];
        // The empty ones have no work here. Writing them clears what a Kyverno before us registered under those names.
        let mutating = [
            (
                "kyverno-resource-mutating-webhook-cfg",
                self.resource_webhooks(Phase::Mutate, policies),
            ),
            ("kyverno-policy-mutating-webhook-cfg", Vec::new()),
            ("kyverno-verify-mutating-webhook-cfg", Vec::new()),
        ];
        let validating = validating
            .into_iter()
            .map(|(name, webhooks)| configuration(Phase::Validate, name, webhooks));
        validating
            .chain(
                mutating
                    .into_iter()
                    .map(|(name, webhooks)| configuration(Phase::Mutate, name, webhooks)),
            )
            .collect()
    }

    fn webhook(&self, name: &str, path: &str, rules: Vec<Value>, more: Value) -> Value {
        let (key, target) = match self.flags.server_ip.as_str() {
            "" => (
                "service",
                json!({ "namespace": self.namespace, "name": flags::service(), "path": path, "port": self.flags.service_port }),
            ),
            address => ("url", format!("https://{address}{path}").into()),
        };
        let mut webhook = json!({
            "name": name,
            "clientConfig": { key: target, "caBundle": STANDARD.encode(self.bundle) },
            "rules": rules,
            "admissionReviewVersions": ["v1"],
            "matchPolicy": "Equivalent",
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "timeoutSeconds": self.flags.webhook_timeout,
            "namespaceSelector": {},
            "objectSelector": {},
        });
        if let (Some(webhook), Value::Object(more)) = (webhook.as_object_mut(), more) {
            webhook.extend(more.into_iter().filter(|(_, value)| !value.is_null()));
        }
        webhook
    }

    /// The webhook that admits some of our own kinds. Deletion is never asked about, so a policy can always be removed.
    fn guard(&self, name: &str, path: &str, kinds: &[Resource]) -> Vec<Value> {
        let rule = |kind: &Resource| {
            json!({
                "apiGroups": [kind.group], "apiVersions": [kind.version], "resources": [kind.plural],
                "operations": ["CREATE", "UPDATE"], "scope": "*",
            })
        };
        (!kinds.is_empty())
            .then(|| self.webhook(name, path, kinds.iter().map(rule).collect(), Value::Null))
            .into_iter()
            .collect()
    }

    fn drafts<'p>(&self, phase: Phase, policies: &[&'p Policy]) -> BTreeMap<Route, Draft<'p>> {
        let mut drafts: BTreeMap<Route, Draft> = BTreeMap::new();
        for &policy in policies.iter().filter(|policy| policy.settings().admission) {
            let confined = policy.namespace().is_some();
            let is_called =
                |rule: &&Rule| rule.takes_requests() && Phase::of(rule.action()).contains(&phase);
            for rule in policy.rules().iter().filter(is_called) {
                let route = Route::of(phase, policy, self.flags);
                let owner = route.policy.is_some().then_some(policy);
                let paired = route.is_paired();
                let draft = drafts.entry(route).or_default();
                draft.rules.cron_jobs_apart = paired;
                draft.owner = owner;
                draft.names.insert(policy.name());
                draft.timeout = draft.timeout.max(Some(
                    policy.settings().timeout_seconds.unwrap_or(self.flags.webhook_timeout),
                ));
                for interest in rule.interests() {
                    // A generate rule may be triggered by its policy's own Namespace.
                    let generates =
                        rule.action() == Action::Generate && !policy.kind().has_named_rules();
                    let operations =
                        if generates { &Operation::ALL[..] } else { &interest.operations };
                    draft.rules.add(
                        &interest.kinds,
                        operations,
                        confined && !generates,
                        self.catalog,
                    );
                }
                let protected =
                    self.flags.protect_managed_resources && rule.action() == Action::Generate;
                for access in rule.accesses().iter().filter(|_| protected) {
                    draft.rules.add(
                        &access.kinds,
                        &[Operation::Update, Operation::Delete],
                        confined,
                        self.catalog,
                    );
                }
            }
        }
        if !self.flags.auto_update_webhooks {
            let operations = if phase == Phase::Mutate {
                &[Operation::Create, Operation::Update][..]
            } else {
                &Operation::ALL
            };
            for closed in [false, !self.flags.force_failure_policy_ignore] {
                let draft = drafts.entry(Route::shared(phase, Some(closed))).or_default();
                draft.rules.add(&KindSelector::of("", "*/*"), operations, false, self.catalog);
            }
        }
        drafts
    }

    fn resource_webhooks(&self, phase: Phase, policies: &[&Policy]) -> Vec<Value> {
        let mut names = BTreeSet::new();
        let one = |(route, draft): (Route, Draft)| {
            let rules = Some(draft.rules.render()).filter(|rules| !rules.is_empty())?;
            // `a-b/c` and `a/b-c` would have one name, and a policy's name can be as long as a webhook's.
            let (mut name, path) = (route.name(), route.path(&draft.names));
            if name.len() > 253 || !names.insert(name.clone()) {
                let stem: String = name.chars().take(230).collect();
                name = format!(
                    "{}-{:016x}",
                    stem.trim_end_matches('.'),
                    object::digest(route.policy.as_deref().unwrap_or_default())
                );
            }
            let closed = route.fail_closed == Some(true);
            let own = draft.owner.map(Policy::settings);
            let more = json!({
                "failurePolicy": if closed { "Fail" } else { "Ignore" },
                "sideEffects": "NoneOnDryRun",
                "timeoutSeconds": draft.timeout.map(|seconds| seconds.clamp(1, 30)),
                "reinvocationPolicy": (phase == Phase::Mutate).then_some(if route.is_paired() { "Never" } else { "IfNeeded" }),
                "matchPolicy": own.is_some_and(|own| own.exact_versions).then_some("Exact"),
                "namespaceSelector": self.namespace_selector(draft.owner),
                "objectSelector": both(&self.settings.object_selector, own.and_then(|own| own.object_selector.as_ref())),
                "matchConditions": Some(self.conditions(draft.owner, closed)).filter(|all| !all.is_empty()),
            });
            Some(self.webhook(&name, &path, rules, more))
        };
        self.drafts(phase, policies).into_iter().filter_map(one).collect()
    }

    /// A tenant's condition that fails must not deny requests in other namespaces.
    fn namespace_selector(&self, owner: Option<&Policy>) -> Value {
        let own = owner.and_then(|policy| policy.settings().namespace_selector.as_ref());
        let mut selector = both(&self.settings.namespace_selector, own);
        if let Some(namespace) = owner.and_then(Policy::namespace) {
            selector
                .match_labels
                .get_or_insert_default()
                .insert("kubernetes.io/metadata.name".into(), namespace.into());
        }
        json!(selector)
    }

    fn conditions(&self, owner: Option<&Policy>, closed: bool) -> Vec<Value> {
        let mut all =
            owner.filter(|policy| !policy.settings().match_conditions.is_empty()).map_or_else(
                || self.settings.match_conditions.iter().map(|c| json!(c)).collect(),
                own_conditions,
            );
        if closed && self.flags.exclude_bootstrap_resources {
            all.push(json!({ "name": "kyverno-exclude-bootstrap-resources", "expression": NOT_BOOTSTRAP }));
        }
        all
    }
}

/// The operator's selector, narrowed by a policy's.
fn both(operators: &Option<LabelSelector>, own: Option<&LabelSelector>) -> LabelSelector {
    let mut selector = operators.clone().unwrap_or_default();
    for (key, value) in own.and_then(|own| own.match_labels.clone()).into_iter().flatten() {
        // Where both ask for one label, the operator's stands; the rule checks its own again.
        selector.match_labels.get_or_insert_default().entry(key).or_insert(value);
    }
    for requirement in own.and_then(|own| own.match_expressions.clone()).into_iter().flatten() {
        selector.match_expressions.get_or_insert_default().push(requirement);
    }
    selector
}

/// A policy's match conditions, as a webhook holds them.
pub fn own_conditions(policy: &Policy) -> Vec<Value> {
    policy
        .settings()
        .match_conditions
        .iter()
        .map(|(name, expression)| json!({ "name": name, "expression": expression }))
        .collect()
}
