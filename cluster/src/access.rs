//! Asks the API server what a user may do.

use serde_json::{Value, json};

use crate::{Client, Error, Resource};

/// Something that a user may or may not do.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    /// Such as `create`.
    pub verb: &'a str,
    /// The resource or subresource.
    pub resource: &'a Resource,
    /// Empty for every namespace.
    pub namespace: &'a str,
    /// Empty for every object.
    pub name: &'a str,
}

impl Client {
    /// Whether `user` has this access; with no user, whether this client has.
    pub async fn allows(&self, user: Option<&str>, access: Access<'_>) -> Result<bool, Error> {
        let Access { verb, resource, namespace, name } = access;
        let (plural, subresource) =
            resource.plural.split_once('/').unwrap_or((&resource.plural, ""));
        let attributes = json!({
            "verb": verb, "group": resource.group, "version": resource.version, "resource": plural,
            "subresource": subresource, "namespace": if resource.namespaced { namespace } else { "" }, "name": name,
        });
        let (path, spec) = match user {
            Some(user) => (
                "subjectaccessreviews",
                json!({ "resourceAttributes": attributes, "user": user, "groups": groups(user) }),
            ),
            None => ("selfsubjectaccessreviews", json!({ "resourceAttributes": attributes })),
        };
        let review = self
            .create(&format!("/apis/authorization.k8s.io/v1/{path}"), &json!({ "spec": spec }))
            .await?;
        Ok(review.pointer("/status/allowed") == Some(&Value::Bool(true)))
    }
}

/// The groups that authentication would add: a review does not infer them from the name.
fn groups(user: &str) -> Vec<String> {
    let mut groups = vec!["system:authenticated".to_owned()];
    if let Some((namespace, _)) =
        user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'))
    {
        groups.extend([
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ]);
    }
    groups
}
