//! While no replica answers, a tenant's policy holds up only what it matches in its own namespace.

use e2e::*;

use super::parsed;
use crate::fixtures::*;

/// Denies what is called `bad`, and labels the rest. `namespace` is empty for a ClusterPolicy.
fn policy(namespace: &str, kind: &str, failure: &str) -> String {
    let family = if namespace.is_empty() { "ClusterPolicy" } else { "Policy" };
    let matched =
        format!("match: {{any: [resources: {{kinds: [{kind}], operations: [CREATE, UPDATE]}}]}}");
    format!(
        "{{apiVersion: kyverno.io/v1, kind: {family}, metadata: {{name: {}, namespace: '{namespace}'}},
          spec: {{background: false, webhookConfiguration: {{failurePolicy: {failure}}}, rules: [
            {{name: v, {matched}, validate: {{failureAction: Enforce, message: not bad, pattern: {{metadata: {{name: '!bad'}}}}}}}},
            {{name: m, {matched}, mutate: {{patchStrategicMerge: {{metadata: {{labels: {{seen: 'yes'}}}}}}}}}}]}}}}",
        kind.to_lowercase()
    )
}

#[test]
fn a_tenants_policy_that_fails_closed_refuses_nothing_elsewhere() -> Result<()> {
    const NAMESPACES: [&str; 3] = ["default", "shop", "depot"];
    let mut kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    kanon.create_namespace("shop")?;
    kanon.create_namespace("depot")?;
    for namespace in NAMESPACES {
        let mut pod = pod("web", json!({}));
        pod["metadata"]["namespace"] = namespace.into();
        kanon.apply_object(&pod)?;
    }
    let matched = [("shop", "ConfigMap"), ("depot", "Secret"), ("", "LimitRange"), ("shop", "Pod")];
    for (namespace, kind) in matched {
        kanon.apply_policy(policy(namespace, kind, "Fail"))?;
    }
    kanon.apply_policy(policy("", "Pod", "Ignore"))?;
    kanon.apply_policy(
        "{apiVersion: policies.kyverno.io/v1, kind: NamespacedGeneratingPolicy, metadata: {name: roles, namespace: shop}, spec: {
          matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: [v1], resources: [clusterroles, namespaces], operations: [CREATE, UPDATE]}]},
          generate: [{expression: \"generator.Apply('shop', [])\"}]}}",
    )?;
    let post = |kanon: &Kanon, namespace, kind, name| {
        let object = format!(
            "{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}, namespace: {namespace}}}}}"
        );
        kanon.post(&parsed(&object), "dryRun=All").map(|reply| reply.body)
    };
    let cases = || {
        let kinds = ["ConfigMap", "Secret", "LimitRange"];
        let all = NAMESPACES.into_iter().flat_map(move |it| kinds.map(|kind| (it, kind)));
        all.map(|case| (case, matched.contains(&case) || matched.contains(&("", case.1))))
    };

    for ((namespace, kind), is_matched) in cases() {
        let denied = post(&kanon, namespace, kind, "bad")?.contains("not bad");
        let mutated = post(&kanon, namespace, kind, "good")?.contains(r#""seen":"yes""#);
        assert_eq!([denied, mutated], [is_matched; 2], "{kind} in {namespace}");
    }

    kanon.kill(Component::Webhook);
    for ((namespace, kind), is_matched) in cases() {
        let reply = post(&kanon, namespace, kind, "good")?;
        assert_eq!(reply.contains("failed calling webhook"), is_matched, "{kind} in {namespace}");
    }
    kanon.create(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: new}}",
    )?;
    for namespace in NAMESPACES {
        let labelled =
            kanon.patch("Namespace", namespace, json!({"metadata": {"labels": {"a": "b"}}}));
        assert_eq!(labelled.is_err(), namespace == "shop", "{labelled:?}");
        for subresource in ["resize", "ephemeralcontainers"] {
            let path = format!("/api/v1/namespaces/{namespace}/pods/web/{subresource}");
            let media = [("content-type", "application/merge-patch+json")];
            let reply = kanon.api().send("PATCH", &path, &media, "{}")?;
            assert_eq!(reply.status, if namespace == "shop" { 500 } else { 200 }, "{reply:?}");
        }
    }
    Ok(())
}
