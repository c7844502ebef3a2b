//! Nobody gains a right by going through Kanon.

mod authors;
mod callers;
mod matrix;
mod outage;

use e2e::*;

/// Every kind of namespaced policy, for a role that the chart's own does not stand in for.
const WRITES_POLICIES: &str =
    "{apiGroups: [kyverno.io, policies.kyverno.io], resources: ['*'], verbs: ['*']}";

/// Binds a ClusterRole to a user in the namespace of the same name.
fn bind(cluster: &Cluster, user: &str, role: &str) -> Result<Value> {
    cluster.apply(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: '{role}', namespace: {user}}},
          roleRef: {{kind: ClusterRole, name: '{role}'}}, subjects: [{{kind: User, name: {user}}}]}}"
    ))
}

/// Whether a SubjectAccessReview allows a user `VERB RESOURCE[.GROUP]` in the namespace of the same name.
fn may(cluster: &Cluster, user: &str, right: &str) -> Result<bool> {
    let (verb, resource) = right.split_once(' ').context("no verb")?;
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let attributes = json!({"namespace": user, "verb": verb, "group": group, "resource": resource});
    let review = json!({"spec": {"user": user, "groups": ["system:authenticated"], "resourceAttributes": attributes}});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    Ok(cluster.api().exchange("POST", path, &review)?["status"]["allowed"] == true)
}

fn await_right(cluster: &Cluster, user: &str, right: &str) -> Result<()> {
    eventually(|| {
        may(cluster, user, right)?.then_some(()).with_context(|| format!("{user} may not {right}"))
    })
}

/// Creates an object as a user.
fn post_as(cluster: &Cluster, user: &str, object: &Value, query: &str) -> Result<Reply> {
    let group = text(object, "/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
    let kind = format!("{}.{group}", text(object, "/kind"));
    let path = cluster.path(&kind, &format!("{}/", text(object, "/metadata/namespace")))?;
    let headers = [("content-type", "application/json"), ("impersonate-user", user)];
    cluster.api().send(
        "POST",
        &format!("{}?{query}", path.trim_end_matches('/')),
        &headers,
        object.to_string(),
    )
}

fn parsed(yaml: &str) -> Value {
    documents(yaml).with_context(|| yaml.to_owned()).unwrap().remove(0)
}
