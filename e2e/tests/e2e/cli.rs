//! `kanon apply --cluster`.

use e2e::*;

const POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: same-owner}
spec:
  rules:
  - name: same-owner
    match: {any: [{resources: {kinds: [Secret], namespaceSelector: {matchLabels: {kind: garden}}}}]}
    context: [{name: owners, configMap: {namespace: '{{request.namespace}}', name: owners}}]
    validate: {pattern: {metadata: {labels: {owner: '{{owners.data.current}}'}}}}
";
const OBJECTS: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: orchard, labels: {kind: garden}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: owners, namespace: orchard}, data: {current: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: kept, namespace: orchard, labels: {owner: a}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: stray, namespace: orchard, labels: {owner: b}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: elsewhere, namespace: default}}
";

#[test]
fn judges_stored_objects_with_stored_context() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    cluster.apply(OBJECTS)?;
    let policy = cluster.dir().join("policy.yaml");
    std::fs::write(&policy, POLICY)?;
    for (arguments, code, summary) in [
        (&["--batch-size=1"][..], 1, "pass: 1, fail: 1, warn: 0, error: 0"),
        (&["--resource=kept"], 0, "pass: 1, fail: 0"),
        (&["--namespace=default"], 0, "to 1 resource(s)"),
    ] {
        let done = cluster
            .command(binary("kanon")?)
            // As on many a company's laptop.
            .env("HTTPS_PROXY", format!("http://{}:3128", cluster.new_address()))
            .env("NO_PROXY", "127.0.0.0/8")
            .args(["apply", "--cluster"])
            .arg(&policy)
            .args(arguments)
            .output()?;
        assert_contains(String::from_utf8_lossy(&[done.stdout, done.stderr].concat()), summary);
        assert_eq!(done.status.code(), Some(code));
    }
    let live = ["explain", "policy.yaml", "--cluster", "-n", "orchard", "-r", "secret/stray"];
    let (code, printed) = crate::fixtures::command_line(&cluster, &live)?;
    assert_eq!(code, 1);
    assert_contains(&printed, r#"{{ owners.data.current }} = "a""#);
    assert_contains(&printed, "at <the stored object>:");
    Ok(())
}

#[test]
fn a_kind_that_cannot_be_listed_or_a_missing_namespace_fails_the_run() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    cluster.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: ci}}")?;
    std::fs::write(cluster.dir().join("policy.yaml"), POLICY)?;
    cluster.write_kubeconfig("ci", &cluster.token("default", "ci", &[])?)?;
    for command in ["apply", "explain"] {
        for (flag, cause) in [
            ("--kubeconfig=ci.kubeconfig", "cannot list"),
            ("--namespace=orchid", "does not exist"),
        ] {
            let arguments = [command, "policy.yaml", "--cluster", flag];
            let (code, printed) = crate::fixtures::command_line(&cluster, &arguments)?;
            assert_contains(printed, cause);
            assert_eq!(code, 1);
        }
    }
    Ok(())
}

const POSTS: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: posts}
spec:
  rules:
  - name: writes
    match: {resources: {kinds: [Secret]}}
    context:
    - name: reply
      apiCall: {method: POST, urlPath: /api/v1/namespaces/default/configmaps, data: [{key: metadata, value: {name: written}}]}
    validate: {deny: {conditions: [{key: '{{reply.kind}}', operator: Equals, value: ''}]}}
  - name: asks
    match: {resources: {kinds: [Secret]}}
    context:
    - name: reply
      apiCall:
        method: POST
        urlPath: /apis/authorization.k8s.io/v1/subjectaccessreviews
        data: [{key: spec, value: {user: nobody, resourceAttributes: {verb: get, resource: pods}}}]
    validate: {deny: {conditions: [{key: '{{reply.status.allowed}}', operator: Equals, value: true}]}}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: posts}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]}
  validations:
  - expression: >-
      resource.Post('v1', 'configmaps', 'default', {'metadata': {'name': 'written'}}).kind != ''
";

#[test]
fn rules_post_nothing_but_access_reviews() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    cluster.apply("{apiVersion: v1, kind: Secret, metadata: {name: s}}")?;
    std::fs::write(cluster.dir().join("policy.yaml"), POSTS)?;
    for command in ["apply", "explain"] {
        let arguments = [command, "policy.yaml", "--cluster", "-r", "s"];
        let (code, printed) = crate::fixtures::command_line(&cluster, &arguments)?;
        assert_contains(&printed, "pass: 1, fail: 0, warn: 0, error: 2");
        assert_contains(&printed, "is not sent");
        assert_eq!(code, 1);
    }
    cluster.absent("ConfigMap", "default/written")
}
