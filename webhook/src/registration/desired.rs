//! What the webhook configurations should hold. Every default is spelled out, so that stored ones compare equal.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use cluster::{Catalog, GlobalContext, Resource, WebhookSettings};
use policy_model::{Cluster, PolicyKind, Webhooks, document::overlay};
use serde_json::{Value, json};

use super::{layout::Member, moves::Moves};
use crate::{
    callers::Keys,
    configurations::{FOR_POLICIES, OF_GUEST, in_guest},
    flags::{self, Flags},
    route::{GUEST_PREFIX, Phase},
};

/// One webhook configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    pub phase: Phase,
    pub name: String,
    pub webhooks: Vec<Value>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// What the configurations follow from, besides the policies.
pub struct Plan<'a> {
    pub flags: &'a Flags,
    pub namespace: &'a str,
    pub settings: &'a WebhookSettings,
    pub catalog: &'a Catalog,
    /// PEM.
    pub bundle: &'a str,
    pub keys: &'a Keys,
    pub moves: &'a Moves,
    /// Whether one webhook is to serve every policy, since the API server has refused more.
    pub last_resort: bool,
    pub guest: Option<GuestPlan<'a>>,
    /// The namespaces that not everyone may create in a guest.
    pub reserved: &'a BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct GuestPlan<'a> {
    pub name: &'a str,
    /// The host and port at which it reaches the webhook.
    pub address: &'a str,
    /// Kanon's user name there.
    pub user: &'a str,
    pub has_ttls: bool,
}

impl Plan<'_> {
    pub fn configurations(&self, members: &[Member]) -> Vec<Configuration> {
        let Some(guest) = self.guest else { return self.at_home(members) };
        let mut validating = self.resource_webhooks(Phase::Validate, members);
        validating.extend(self.reserving_webhook());
        let webhooks = [
            validating,
            self.pod_webhooks(members),
            guest.has_ttls.then(|| self.ttl_webhook()).into_iter().collect(),
            self.resource_webhooks(Phase::Mutate, members),
        ];
        let named = OF_GUEST.into_iter().zip(webhooks).map(|((phase, suffix), webhooks)| {
            self.configuration(phase, &in_guest(guest.name, suffix), webhooks)
        });
        named.collect()
    }

    fn configuration(&self, phase: Phase, name: &str, mut webhooks: Vec<Value>) -> Configuration {
        webhooks.iter_mut().for_each(|it| _ = self.keys.sign(it));
        let at_home = ("webhook.kyverno.io/managed-by", "kyverno");
        let (key, value) = self.guest.map_or(at_home, |it| (Cluster::LABEL, it.name));
        let mut labels = self.settings.labels.clone();
        labels.insert(key.into(), value.into());
        let annotations = self.settings.annotations.clone();
        Configuration { phase, name: name.into(), webhooks, labels, annotations }
    }

    fn at_home(&self, members: &[Member]) -> Vec<Configuration> {
        let kinds = |all: &[PolicyKind], wanted: fn(&PolicyKind) -> bool| {
            all.iter().filter(|k| wanted(k)).map(Resource::from).collect()
        };
        let own = format!("{}.{}.svc", flags::service(), self.namespace);
        let cleanup = format!("kyverno-cleanup-controller.{}.svc", self.namespace);
        let guard = |name: &str, path, kinds: Vec<Resource>| self.guard(name, path, &kinds);
        let configuration = |phase, name, webhooks| self.configuration(phase, name, webhooks);
        let validating = [
            (
                "kyverno-resource-validating-webhook-cfg",
                self.resource_webhooks(Phase::Validate, members),
            ),
            ("kanon-pod-validating-webhook-cfg", self.pod_webhooks(members)),
            (
                FOR_POLICIES,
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
                    kinds(PolicyKind::EXCEPTIONS, |kind| kind.webhooks == Webhooks::Shared),
                ),
            ),
            (
                "kyverno-cel-exception-validating-webhook-cfg",
                guard(
                    &own,
                    "/celexception/validate",
                    kinds(PolicyKind::EXCEPTIONS, |kind| kind.webhooks != Webhooks::Shared),
                ),
            ),
            (
                "kyverno-global-context-validating-webhook-cfg",
                guard(&own, "/globalcontextvalidate", vec![GlobalContext::resource()]),
            ),
            ("kyverno-ttl-validating-webhook-cfg", vec![self.ttl_webhook()]),
        ];
        // The empty ones have no work here. Writing them clears what a Kyverno before us registered under those names.
        let mutating = [
            (
                "kyverno-resource-mutating-webhook-cfg",
                self.resource_webhooks(Phase::Mutate, members),
            ),
            ("kyverno-verify-mutating-webhook-cfg", Vec::new()),
        ];
        let validating = validating
            .into_iter()
            .map(|(name, webhooks)| configuration(Phase::Validate, name, webhooks));
        let mut authors = guard(
            "mutate-policy.kyverno.svc",
            "/policymutate",
            kinds(PolicyKind::ALL, |kind| kind.namespaced),
        );
        // Another webhook may change a policy after its author has been checked.
        authors.iter_mut().for_each(|it| overlay(it, &json!({ "reinvocationPolicy": "IfNeeded" })));
        std::iter::once(configuration(
            Phase::Mutate,
            "kyverno-policy-mutating-webhook-cfg",
            authors,
        ))
        .chain(validating)
        .chain(
            mutating
                .into_iter()
                .map(|(name, webhooks)| configuration(Phase::Mutate, name, webhooks)),
        )
        .collect()
    }

    pub(super) fn webhook(&self, name: &str, path: &str, rules: Vec<Value>, more: Value) -> Value {
        let (key, target) = match (self.guest, self.flags.server_ip.as_str()) {
            (Some(GuestPlan { name, address, .. }), _) => {
                ("url", format!("https://{address}{GUEST_PREFIX}{name}{path}").into())
            }
            (None, "") => (
                "service",
                json!({ "namespace": self.namespace, "name": flags::service(), "path": path, "port": self.flags.service_port }),
            ),
            (None, address) => ("url", format!("https://{address}{path}").into()),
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
}
