//! Checks who writes a namespaced policy, and records them on it.

use cluster::object;
use policy_model::{Author, Policy, Request};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Admission, Answer};

impl Admission {
    pub(super) async fn author(&self, request: &Request, deadline: Instant) -> Answer {
        let document = &request.object;
        let previous = request.old_object.get();
        if request.namespace.is_empty() || document.is_null() {
            return Answer::default();
        }
        let user = request.user_info.clone().unwrap_or_default();
        let is_generated = user.username == self.flags.background_service_account_name;
        if is_generated && previous.is_null() {
            return annotate(document, Some(&json!(Author::unlimited(&user)).to_string()));
        }
        // A tenant's policy gains no right by being patched by a cluster-wide one.
        if is_generated || !Author::is_replaced(document, previous) {
            return annotate(document, object::annotation(previous, Author::ANNOTATION));
        }
        let lookups = self.session(request, deadline);
        // The validating round refuses one that does not compile, with the reason.
        let check = || Some(Author::of(&user, &Policy::compile(document).ok()?, &lookups));
        match self
            .blocking
            .run(&request.namespace, deadline, check)
            .await
            .unwrap_or(Ok(Author::default()))
        {
            Ok(author) => annotate(document, Some(&json!(author).to_string())),
            Err(unfit) => Answer::deny(unfit),
        }
    }
}

/// Puts this record on the policy, whatever its sender wrote there.
fn annotate(document: &Value, record: Option<&str>) -> Answer {
    if object::annotation(document, Author::ANNOTATION) == record {
        return Answer::default();
    }
    let mut annotations =
        policy_model::document::annotations(document).cloned().unwrap_or_default();
    match record {
        Some(record) => annotations.insert(Author::ANNOTATION.into(), record.into()),
        None => annotations.remove(Author::ANNOTATION),
    };
    let patch = json!([{ "op": "add", "path": "/metadata/annotations", "value": annotations }]);
    Answer { patch: Some(patch.to_string()), ..Answer::default() }
}
