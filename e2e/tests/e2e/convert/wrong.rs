//! The test of the library would also pass if it could not see a difference. This shows that it can.

use e2e::*;
use policy_model::{Operation, Request};

use super::large;
use super::native::{Case, judge};
use super::server::Server;

const ORIGINAL: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-forbidden}
spec:
  background: false
  rules:
  - name: by-label
    match: {any: [{resources: {kinds: [Pod, Namespace], operations: [CREATE, UPDATE, DELETE], selector: {matchLabels: {forbidden: 'yes'}}}}]}
    validate: {failureAction: Enforce, allowExistingViolations: false, deny: {}}
  - name: by-subresource
    match: {any: [{resources: {kinds: [Pod/exec, Deployment/scale], names: [forbidden]}}]}
    validate: {failureAction: Enforce, allowExistingViolations: false, deny: {}}
";

#[test]
fn the_api_server_tells_a_wrong_conversion_from_a_right_one() -> Result<()> {
    let mut requests = Vec::new();
    for (name, label) in [("forbidden", "yes"), ("allowed", "no")] {
        let metadata =
            json!({"name": name, "labels": {"forbidden": label}, "finalizers": ["example.com/a"]});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        for object in [pod, namespace] {
            let create = Request::create(object.clone());
            let update = Request {
                operation: Operation::Update,
                old_object: object.into(),
                ..create.clone()
            };
            let delete =
                Request { operation: Operation::Delete, object: Value::Null, ..update.clone() };
            requests.extend([create, update, delete]);
        }
        let scale = json!({"metadata": {"name": name}, "spec": {"replicas": 2}});
        for mut request in [
            json!({
                "operation": "CONNECT", "subResource": "exec", "object": {"command": ["sh"]},
                "kind": {"version": "v1", "kind": "PodExecOptions"}, "resource": {"version": "v1", "resource": "pods"},
            }),
            json!({
                "operation": "UPDATE", "subResource": "scale", "object": scale, "oldObject": scale,
                "kind": {"group": "autoscaling", "version": "v1", "kind": "Scale"},
                "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
            }),
        ] {
            request["name"] = name.into();
            requests.push(serde_json::from_str(&request.to_string())?);
        }
    }
    requests.extend(large::requests());
    requests.push(Request::create(
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "empty"}}),
    ));

    let original = documents(ORIGINAL)?.remove(0);
    let case = |expression: &str| {
        let version = "admissionregistration.k8s.io/v1";
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
        let binding = json!({"policyName": "a", "validationActions": ["Deny"]});
        let native = vec![
            json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "a"}, "spec": spec}),
            json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "a"}, "spec": binding}),
        ];
        Case {
            name: expression.into(),
            original: original.clone(),
            native,
            requests: requests.clone(),
        }
    };
    let costly = "request.name == 'large' ? object.spec.containers.all(a, object.spec.containers.all(b, \
        a.env.all(c, b.env.all(d, c.value == d.value)))) : request.name != 'forbidden'";
    let cases = ["request.name != 'forbidden'", "true", costly].map(case);
    let tallies = judge(&Server::start()?, &cases)?;
    let counts =
        tallies.iter().map(|it| [it.admitted, it.denied, it.invalid.len(), it.faults.len()]);
    let details: Vec<_> =
        tallies.iter().take(1).map(|it| (&it.invalid, &it.unsent, &it.faults)).collect();
    assert_eq!(
        Vec::from_iter(counts),
        [[10, 8, 1, 0], [18, 0, 1, 8], [8, 10, 1, 2]],
        "{details:?}"
    );
    assert_contains(&tallies[2].faults[0], "cost limit exceeded");
    Ok(())
}
