//! Takes results out of an EphemeralReport. They were written at admission, and admitted does not mean stored.

use cluster::{object, reports};
use policy_model::ObjectRef;
use serde_json::Value;

/// How many seconds a result may wait for its request to be stored. Admission itself takes at most 30.
pub const GRACE: i64 = 35;

/// The resource that an EphemeralReport is about. It has no UID if only mutation saw it created.
pub fn resource(ephemeral: &Value) -> ObjectRef {
    let owner = |field| object::text(ephemeral, &format!("/spec/owner/{field}")).to_owned();
    let namespace = object::namespace(ephemeral).into();
    ObjectRef {
        api_version: owner("apiVersion"),
        kind: owner("kind"),
        namespace,
        name: owner("name"),
        uid: owner("uid"),
    }
}

/// When a result was found, in seconds since the epoch.
pub fn time(result: &Value) -> i64 {
    result.pointer("/timestamp/seconds").and_then(Value::as_i64).unwrap_or_default()
}

/// The result as a report holds it, if `stored` shows that its request went through.
pub fn confirm(result: &Value, about: &ObjectRef, stored: &Value) -> Option<Value> {
    let same_object = match about.uid.as_str() {
        // A create that failed because the name was taken says nothing about the object that has it.
        "" => {
            object::text(stored, "/metadata/creationTimestamp")
                .parse::<jiff::Timestamp>()
                .ok()?
                .as_second()
                >= time(result) - GRACE
        }
        uid => uid == object::uid(stored),
    };
    let mut result = result.clone();
    let replaces =
        result.get_mut("properties").and_then(|all| all.as_object_mut()?.remove(reports::REPLACES));
    (same_object && replaces.is_none_or(|version| version != object::version(stored)))
        .then_some(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_that_was_not_stored_yields_no_result() {
        let stored = json!({"metadata": {"uid": "u", "resourceVersion": "7", "creationTimestamp": "1970-01-01T00:10:00Z"}});
        let confirmed = |uid: &str, replaces: &str, time: i64| {
            let result = json!({"properties": {reports::REPLACES: replaces}, "timestamp": {"seconds": time}});
            confirm(&result, &ObjectRef { uid: uid.into(), ..ObjectRef::default() }, &stored)
        };
        assert_eq!(confirmed("u", "6", 900).unwrap()["properties"], json!({}));
        assert!(confirmed("", "", 600).is_some());
        assert_eq!(
            [confirmed("u", "7", 900), confirmed("other", "", 900), confirmed("", "", 900)],
            [None, None, None]
        );
    }
}
