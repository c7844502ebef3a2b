//! Kubernetes' own admission policies: those made from ours, and reports on them.

use e2e::*;

use crate::fixtures::*;

const POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-debug}
spec:
  rules:
    - name: no-debug
      match: {any: [resources: {kinds: [ConfigMap], operations: [CREATE, UPDATE]}]}
      exclude: {any: [resources: {namespaces: [lab]}]}
      validate:
        failureAction: Enforce
        message: No debugging here
        cel: {generate: true, expressions: [expression: \"!object.metadata.name.startsWith('debug')\"]}";

fn config_map(namespace: &str, name: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: {namespace}, name: {name}}}}}"
    )
}

#[test]
fn a_policy_is_handed_to_the_api_server_and_taken_back_without_a_gap() -> Result<()> {
    let kanon = Kanon::start(&format!(
        "{WEBHOOK_ONLY}\nfeatures: {{policyExceptions: {{enabled: true, namespace: '*'}}}}"
    ))?;
    kanon.create_namespace("lab")?;
    assert_eq!(
        kanon.apply_policy(POLICY)?["status"]["validatingadmissionpolicy"]["generated"],
        true
    );
    let denial = || kanon.refusal(config_map("default", "debug")).unwrap();
    eventually(|| {
        assert_contains(denial(), "No debugging here");
        let configuration = kanon
            .get("ValidatingWebhookConfiguration", "kyverno-resource-validating-webhook-cfg")?;
        configuration["webhooks"].is_null().then_some(()).context("the webhook is still called")
    })?;
    assert_contains(denial(), "ValidatingAdmissionPolicy 'cpol-no-debug'");
    kanon.create(config_map("lab", "debug"))?;

    // No native policy can express this exception.
    kanon.apply(
        "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: labelled}, spec: {
          exceptions: [{policyName: no-debug, ruleNames: ['*']}], match: {any: [resources: {selector: {matchLabels: {a: b}}}]}}}",
    )?;
    eventually(|| {
        denial().contains("validate.kyverno.svc-fail").then_some(()).context("still native")
    })?;
    eventually(|| {
        assert_contains(denial(), "No debugging here");
        kanon.absent("ValidatingAdmissionPolicy", "cpol-no-debug")?;
        let policy = kanon.get("ClusterPolicy", "no-debug")?;
        let message = text(&policy, "/status/validatingadmissionpolicy/message");
        ensure!(message.contains("it excludes by a selector"), "{message}");
        Ok(())
    })
}

#[test]
fn a_native_policy_is_reported_where_its_binding_reaches() -> Result<()> {
    let kanon = Kanon::start(
        "{backgroundController: {enabled: false}, cleanupController: {enabled: false}}",
    )?;
    let made = kanon.create(config_map("default", "debug"))?;
    kanon.apply(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
          metadata: {name: native, labels: {reports.kyverno.io/enabled: 'true'}}, spec: {validations: [expression: 'false'],
          matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}}}",
    )?;
    let report = text(&made, "/metadata/uid");
    let result = eventually(|| kanon.get("PolicyReport", report))?["results"][0].clone();
    assert_eq!([&result["source"], &result["result"]], ["ValidatingAdmissionPolicy", "fail"]);
    kanon.apply(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: some},
          spec: {policyName: native, validationActions: [Audit], matchResources: {objectSelector: {matchLabels: {a: b}}}}}",
    )?;
    eventually(|| kanon.absent("PolicyReport", report))
}

#[test]
fn a_native_policy_carries_its_cel_exceptions() -> Result<()> {
    let kanon = Kanon::start(&format!(
        "{WEBHOOK_ONLY}\nfeatures: {{policyExceptions: {{enabled: true, namespace: '*'}}}}"
    ))?;
    let exception = |name: &str, fields: &str| {
        format!("{{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {{name: {name}}},
            spec: {{policyRefs: [{{name: named, kind: ValidatingPolicy}}], {fields}}}}}")
    };
    kanon.apply(exception("values", "allowedValues: [b]"))?;
    kanon.apply(exception(
        "whole",
        "matchConditions: [{name: c, expression: \"object.metadata.name == 'c'\"}]",
    ))?;
    kanon.apply_policy(
        "{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: named}, spec: {
          autogen: {validatingAdmissionPolicy: {enabled: true}},
          matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
          validations: [expression: object.metadata.name in exceptions.allowedValues]}}",
    )?;
    eventually(|| {
        let denial = kanon.refusal(config_map("default", "a"))?;
        ensure!(denial.contains("ValidatingAdmissionPolicy 'vpol-named'"), "{denial}");
        Ok(())
    })?;
    kanon.create(config_map("default", "b"))?;
    kanon.create(config_map("default", "c")).map(drop)
}
