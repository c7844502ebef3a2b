//! Native twins of Enforce rules.

use std::time::Duration;

use Component::Webhook;
use e2e::*;

use crate::fixtures::{WEBHOOK_ONLY, pod};

const POLICIES: &str = "ValidatingAdmissionPolicy";
const BINDINGS: &str = "ValidatingAdmissionPolicyBinding";
const EXCEPTIONS: &str = "features: {policyExceptions: {enabled: true, namespace: kyverno}}";

/// Demands a label of Pods.
fn policy(name: &str, label: &str, annotations: Value) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    json!({
        "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy",
        "metadata": {"name": name, "annotations": annotations, "labels": {"reports.kyverno.io/enabled": "true"}},
        "spec": {
            "failurePolicy": "Ignore", "matchConstraints": {"resourceRules": [rule]},
            "autogen": {"podControllers": {"controllers": []}},
            "validations": [{"expression": format!("object.metadata.?labels.{label}.hasValue()")}],
        },
    })
}

fn asking(value: &str) -> Value {
    json!({"kanon.io/enforce-natively": value})
}

fn exception(namespace: &str, pod: &str, more: &str) -> String {
    format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {{name: {pod}, namespace: {namespace}}}, spec: {{{more}
          policyRefs: [{{name: team, kind: ValidatingPolicy}}], matchConditions: [{{name: it, expression: \"object.metadata.name == '{pod}'\"}}]}}}}"
    )
}

/// Who denies a Pod without labels, named as `namespace/name`. A twin is asked before the webhook.
fn denier(cluster: &Cluster, name: &str) -> Result<&'static str> {
    denier_as(cluster, name, &[])
}

fn denier_as(cluster: &Cluster, name: &str, user: &[(&str, &str)]) -> Result<&'static str> {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    let mut pod = pod(name, json!({}));
    pod["metadata"]["namespace"] = json!(namespace);
    let headers = [user, &[("content-type", "application/json")]].concat();
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let reply = cluster.api().send("POST", &path, &headers, pod.to_string())?;
    Ok(match reply.status {
        201 => "nobody",
        _ if reply.body.contains("ValidatingAdmissionPolicy 'kanon-") => "twin",
        _ if reply.body.contains("admission webhook") => "webhook",
        _ => bail!("{reply:?}"),
    })
}

fn soon(cluster: &Cluster, name: &str, expected: &str) -> Result<()> {
    eventually_within(Duration::from_secs(5), || {
        let found = denier(cluster, name)?;
        ensure!(found == expected, "{name} is denied by {found}, not {expected}");
        Ok(())
    })
}

fn await_status(
    cluster: &Cluster,
    kind: &str,
    name: &str,
    covered: bool,
    part: &str,
) -> Result<()> {
    eventually(|| {
        let rule = &cluster.get(kind, name)?["status"]["nativeTwins"][0];
        ensure!(rule["covered"] == covered && text(rule, "/message").contains(part), "{rule}");
        Ok(())
    })
}

fn await_none(cluster: &Cluster) -> Result<()> {
    eventually(|| {
        let left = [cluster.list(POLICIES, "")?, cluster.list(BINDINGS, "")?].concat();
        ensure!(left.is_empty(), "{} are left", left.len());
        Ok(())
    })
}

#[test]
fn follow_their_policy_its_exceptions_and_all_mutations() -> Result<()> {
    let kanon = Kanon::start(&format!("{WEBHOOK_ONLY}\n{EXCEPTIONS}"))?;
    let status = |covered, part| await_status(&kanon, "ValidatingPolicy", "team", covered, part);
    assert_contains(kanon.refusal(policy("team", "team", asking("yes")).to_string())?, "neither");
    let mut annotations = asking("true");
    annotations["kanon.io/tenant-exceptions"] = json!("allowed");
    let stored = kanon.apply_policy(policy("team", "team", annotations).to_string())?;
    assert_eq!(denier(&kanon, "web")?, "twin");
    let twin = kanon.get(POLICIES, text(&stored, "/status/nativeTwins/0/policies/0"))?;
    assert!(twin["metadata"]["labels"]["reports.kyverno.io/enabled"].is_null());

    kanon.apply(exception("kyverno", "web", ""))?;
    soon(&kanon, "web", "nobody")?;
    assert_eq!(denier(&kanon, "other")?, "twin");
    kanon.apply(exception("kyverno", "web", "expiresAt: '2999-01-01T00:00:00Z',"))?;
    soon(&kanon, "other", "webhook")?;
    status(false, "PolicyException kyverno/web expires")?;
    kanon.delete("policyexceptions.policies.kyverno.io", "kyverno/web")?;
    soon(&kanon, "web", "twin")?;

    kanon.create_namespace("shop")?;
    kanon.apply(exception("shop", "tenants-text", ""))?;
    soon(&kanon, "shop/tenants-text", "nobody")?;
    assert_eq!([denier(&kanon, "shop/web")?, denier(&kanon, "tenants-text")?], ["webhook", "twin"]);
    assert!(!json!(kanon.list(POLICIES, "")?).to_string().contains("tenants-text"));
    status(true, "shop")?;

    let mutation = |label: &str| {
        format!("{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: fill}}, spec: {{failurePolicy: Ignore, rules: [{{name: label,
            match: {{resources: {{kinds: [Pod], names: [filled]}}}}, mutate: {{patchStrategicMerge: {{metadata: {{labels: {{{label}: a}}}}}}}}}}]}}}}")
    };
    kanon.apply(mutation("team"))?;
    soon(&kanon, "web", "webhook")?;
    status(false, "Pod.metadata.labels.team, which ClusterPolicy fill/label writes")?;
    kanon.apply(mutation("other"))?;
    soon(&kanon, "web", "twin")?;

    // Ready promises that the last generation's twin is out of the way.
    let mut loose = policy("team", "team", asking("true"));
    loose["spec"]["validations"] = json!([{"expression": "object.metadata.name == 'web'"}]);
    kanon.apply_policy(loose.to_string())?;
    assert_eq!([denier(&kanon, "web")?, denier(&kanon, "other")?], ["nobody", "twin"]);
    loose["spec"]["validationActions"] = json!(["Audit"]);
    kanon.apply_object(&loose)?;
    soon(&kanon, "other", "nobody")?;
    status(false, "it denies nothing")?;

    kanon.apply_policy(policy("team", "team", asking("true")).to_string())?;
    kanon.delete("ValidatingPolicy", "team")?;
    soon(&kanon, "web", "nobody")?;
    await_none(&kanon)
}

#[test]
fn leave_out_what_the_installation_does() -> Result<()> {
    let kanon =
        Kanon::start(&format!("{WEBHOOK_ONLY}\nfeatures: {{enforceNatively: {{enabled: true}}}}"))?;
    for namespace in ["lab", "ci-1", "plain"] {
        kanon.create_namespace(namespace)?;
    }
    kanon.kubectl(&[
        "create",
        "clusterrolebinding",
        "all",
        "--clusterrole=cluster-admin",
        "--group=system:authenticated",
    ])?;
    kanon.apply_policy(policy("team", "team", json!({})).to_string())?;
    assert_eq!(denier(&kanon, "lab/web")?, "twin");
    assert_eq!(denier(&kanon, "kube-public/web")?, "nobody");
    let node = [("impersonate-user", "a"), ("impersonate-group", "system:nodes")];
    assert_eq!(denier_as(&kanon, "web", &node)?, "nobody");

    let selector =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["lab"]});
    let settings = json!({
        "resourceFilters": "[Pod,ci-*,*] [Pod/*,plain,a.b*] [Secret,*,*] [apps/*/*,*,*]",
        "excludeUsernames": "robot:*,!robot:'odd\"",
        "webhooks": json!({"namespaceSelector": {"matchExpressions": [selector]}}).to_string(),
        "matchConditions": json!([{"name": "a", "expression": "object.metadata.name != 'spared'"}]).to_string(),
    });
    kanon.patch("ConfigMap", "kyverno/kyverno", json!({"data": settings}))?;
    for name in ["lab/web", "ci-1/web", "plain/a.b1", "spared"] {
        soon(&kanon, name, "nobody")?;
    }
    for name in ["plain/axb1", "kube-public/web", "a.b1"] {
        assert_eq!(denier(&kanon, name)?, "twin", "{name}");
    }
    assert_eq!(denier(&kanon, "kyverno/web")?, "webhook");
    assert_eq!(denier_as(&kanon, "web", &[("impersonate-user", "robot:a")])?, "nobody");
    assert_eq!(denier_as(&kanon, "web", &[("impersonate-user", "robot:'odd\"")])?, "twin");

    kanon.patch(
        "ConfigMap",
        "kyverno/kyverno",
        json!({"data": {"excludeClusterRoles": "view"}}),
    )?;
    soon(&kanon, "web", "webhook")?;
    await_status(&kanon, "ValidatingPolicy", "team", false, "cannot see roles")?;
    kanon.patch("ConfigMap", "kyverno/kyverno", json!({"data": {"excludeClusterRoles": null}}))?;
    soon(&kanon, "web", "twin")?;

    kanon.apply_object(&policy("team", "team", asking("false")))?;
    soon(&kanon, "web", "webhook")?;
    eventually(|| {
        ensure!(kanon.get("ValidatingPolicy", "team")?["status"].get("nativeTwins").is_none());
        Ok(())
    })?;
    let mut tenants = policy("own", "own", asking("true"));
    tenants["kind"] = json!("NamespacedValidatingPolicy");
    kanon.apply_policy(tenants.to_string())?;
    await_status(&kanon, "NamespacedValidatingPolicy", "own", false, "namespaced policy")?;
    await_none(&kanon)
}

#[test]
fn are_repaired_spare_the_objects_of_others_and_go_with_the_release() -> Result<()> {
    let mut kanon = Kanon::on(Cluster::start()?);
    let port = format!("--set=admissionController.service.port={}", kanon.service_port());
    let release = ["kanon", "--namespace", NAMESPACE];
    kanon.helm(
        &[&["install"], &release[..], &["deploy/helm/kanon", "--create-namespace", &port]].concat(),
    )?;
    kanon.run(Webhook)?;
    let stored = kanon.apply_policy(policy("team", "team", asking("true")).to_string())?;
    let name = text(&stored, "/status/nativeTwins/0/policies/0");
    let specs = |kanon: &Kanon| -> Result<_> {
        Ok([kanon.get(POLICIES, name)?["spec"].take(), kanon.get(BINDINGS, name)?["spec"].take()])
    };
    let before = specs(&kanon)?;
    let repaired = |kanon: &Kanon| {
        eventually_within(Duration::from_secs(5), || {
            ensure!(specs(kanon)? == before);
            Ok(())
        })
    };
    kanon.patch(POLICIES, name, json!({"spec": {"validations": [{"expression": "true"}]}}))?;
    repaired(&kanon)?;
    kanon.patch(
        BINDINGS,
        name,
        json!({"metadata": {"labels": null}, "spec": {"validationActions": ["Warn"]}}),
    )?;
    repaired(&kanon)?;
    kanon.delete(BINDINGS, name)?;
    repaired(&kanon)?;

    // The manual's command removes them, and somebody takes the name and makes a copy.
    kanon.stop(Webhook)?;
    let twin = kanon.get(POLICIES, name)?;
    let manual = read(project("docs/native-twins.md"))?;
    let command =
        manual.lines().find_map(|it| it.strip_prefix("kubectl delete ")).context("no command")?;
    kanon.kubectl(&["delete"].into_iter().chain(command.split(' ')).collect::<Vec<_>>())?;
    await_none(&kanon)?;
    let copy = json!({"name": "copy", "labels": twin["metadata"]["labels"], "annotations": twin["metadata"]["annotations"]});
    for metadata in [json!({"name": name}), copy] {
        kanon.apply_object(&json!({"apiVersion": twin["apiVersion"], "kind": POLICIES, "metadata": metadata, "spec": twin["spec"]}))?;
    }
    kanon.run(Webhook)?;
    await_status(&kanon, "ValidatingPolicy", "team", false, "is not ours")?;
    kanon.absent(BINDINGS, name)?;
    assert!(kanon.get(POLICIES, name)?["metadata"]["labels"].is_null());
    kanon.delete(POLICIES, name)?;
    await_status(&kanon, "ValidatingPolicy", "team", true, "")?;
    kanon.delete(POLICIES, "copy")?;

    // A leader that wants no twin still removes those of the last.
    kanon.stop(Webhook)?;
    kanon.delete("ValidatingPolicy", "team")?;
    kanon.run(Webhook)?;
    await_none(&kanon)?;

    kanon.apply_policy(policy("team", "team", asking("true")).to_string())?;
    kanon.kill(Webhook);
    assert_eq!(denier(&kanon, "web")?, "twin");
    kanon.helm(&[&["uninstall"], &release[..]].concat())?;
    await_none(&kanon)
}
