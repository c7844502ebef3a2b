//! A policy that writes is checked for its controller's permissions, when admitted and afterwards.

use Component::{Background, Cleanup};
use e2e::*;

const NAMESPACES: &str = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}]}";

/// Waits for a policy's state, and returns its status.
fn await_state(kanon: &Kanon, kind: &str, name: &str, state: &str) -> Result<Value> {
    eventually(|| {
        let status = kanon.get(kind, name)?["status"].take();
        ensure!(status["policyStatus"] == state, "{status}");
        Ok(status)
    })
}

#[test]
fn a_refusal_names_all_that_is_missing_and_watch_alone_is_a_warning() -> Result<()> {
    let kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    let generating = format!(
        r#"
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {{name: tenant}}
spec:
  {NAMESPACES}
  evaluation: {{synchronize: {{enabled: true}}}}
  generate:
  - expression: generator.Apply(object.metadata.name, [resource.Get("v1", "secrets", "default", "pull")])
  - template:
      interpolate: cel
      value: "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: deployer, namespace: (( object.metadata.name ))}}}}""#
    );
    // The `view` role, which lets it read ServiceAccounts, is aggregated a moment after the start.
    eventually(|| {
        let refusal = kanon.refusal(&generating)?;
        assert_contains(
            &refusal,
            "permissions get,create,update,delete,list,watch for resource v1/Secret",
        );
        ensure!(
            refusal.contains("permissions create,update,delete for resource v1/ServiceAccount"),
            "{refusal}"
        );
        Ok(())
    })?;

    let verbs = ["get", "list", "create", "update", "delete"];
    let role = kanon.grant(Background, "", &["secrets", "serviceaccounts"], &verbs)?;
    let warned =
        kanon.kubectl_with_input(&["create", "--warnings-as-errors", "-f", "-"], &generating);
    assert_contains(
        format!("{:#}", warned.unwrap_err()),
        "lacks permissions watch for resource v1/Secret",
    );
    await_state(&kanon, "GeneratingPolicy", "tenant", "active")?;

    kanon.delete("ClusterRole", &role)?;
    let status = await_state(&kanon, "GeneratingPolicy", "tenant", "unschedulable")?;
    assert_contains(text(&status, "/message"), "for resource v1/ServiceAccount");
    kanon.grant(Background, "", &["secrets", "serviceaccounts"], &verbs)?;
    await_state(&kanon, "GeneratingPolicy", "tenant", "active").map(drop)
}

#[test]
fn a_grant_for_the_fixed_names_is_enough() -> Result<()> {
    let kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    let clone = |source: &str| {
        format!(
            "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {{name: {source}}}
spec:
  rules:
  - name: copy
    match: {{resources: {{kinds: [Namespace]}}}}
    generate: {{apiVersion: v1, kind: Secret, namespace: '{{{{ request.name }}}}', name: copy, clone: {{namespace: default, name: {source}}}}}"
        )
    };
    let mutating = |target: &str| {
        format!(
            r#"
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {{name: {target}}}
spec:
  {NAMESPACES}
  evaluation: {{mutateExisting: {{enabled: true}}}}
  targetMatchConstraints: {{expression: "resource.Get('v1', 'secrets', 'default', '{target}')"}}
  mutations: [{{patchType: ApplyConfiguration, applyConfiguration: {{expression: "Object{{metadata: Object.metadata{{labels: {{'seen': 'yes'}}}}}}"}}}}]"#
        )
    };
    kanon.create("{apiVersion: v1, kind: Secret, metadata: {name: pull}}")?;
    kanon.apply(
        "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: by-name, labels: {rbac.kyverno.io/aggregate-to-background-controller: 'true'}}
rules: [{apiGroups: [''], resources: [secrets], resourceNames: [pull, copy], verbs: [get, update]}]",
    )?;
    kanon.grant(Background, "", &["secrets"], &["create"])?;
    assert_contains(kanon.refusal(clone("other"))?, "get of other in namespace default");
    assert_contains(kanon.refusal(mutating("other"))?, "get,update of other in namespace default");
    kanon.apply_policy(clone("pull"))?;
    kanon.apply_policy(mutating("pull"))?;
    kanon.create_namespace("shop")?;
    eventually(|| {
        ensure!(kanon.get("Secret", "pull")?["metadata"]["labels"]["seen"] == "yes");
        kanon.get("Secret", "shop/copy").map(drop)
    })
}

#[test]
fn a_scheduled_policy_says_what_it_lacks_before_it_runs() -> Result<()> {
    let kanon = Kanon::start(
        "{backgroundController: {enabled: false}, reportsController: {enabled: false}}",
    )?;
    let deleting = "
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata: {name: old}
spec:
  schedule: '@yearly'
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets]}]}";
    let lack = "requires permissions list,delete for resource v1/Secret";
    let warned = kanon.kubectl_with_input(&["create", "--warnings-as-errors", "-f", "-"], deleting);
    assert_contains(format!("{:#}", warned.unwrap_err()), lack);
    let status = await_state(&kanon, "DeletingPolicy", "old", "unschedulable")?;
    assert_contains(text(&status, "/message"), lack);
    assert_eq!(status["conditionStatus"]["ready"], false);

    let role = kanon.grant(Cleanup, "", &["secrets"], &["list", "delete"])?;
    let status = await_state(&kanon, "DeletingPolicy", "old", "active")?;
    assert_eq!(status["conditionStatus"]["ready"], true);
    kanon.apply(
        "{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {name: old},
          spec: {schedule: '@yearly', match: {any: [resources: {kinds: [Secret]}]}}}",
    )?;
    kanon.delete("ClusterRole", &role)?;
    eventually(|| {
        let policy = kanon.get("ClusterCleanupPolicy", "old")?;
        let ready = &policy["status"]["conditions"][0];
        ensure!(ready["status"] == "False" && text(ready, "/message").contains(lack), "{ready}");
        Ok(())
    })?;

    // A run that may not list counts as an error, for the alert.
    kanon.patch("DeletingPolicy", "old", json!({"spec": {"schedule": "@every 1s"}}))?;
    eventually(|| {
        let metrics = kanon.replica(Cleanup)?.metrics()?;
        ensure!(metrics.contains("kyverno_cleanup_controller_errors_total{"), "{metrics}");
        let own =
            metrics.lines().find(|it| it.starts_with("kyverno_deleting_controller_errors_total{"));
        ensure!(own.is_some_and(|it| it.contains(r#"resource="secrets""#)), "{metrics}");
        Ok(())
    })
}
