//! The values of Secrets: where they lie, and a copy of a Secret without them.

use base64::{Engine, engine::general_purpose::STANDARD};
use expr::Val;
use serde_json::Value;

use crate::resource::document::text_at;

/// What stands in a message for text that may hold a value of a Secret.
pub const MASK: &str = "**REDACTED**";

/// Characters for private use, so that no part of it is a part of a real value.
const BLANK: &str = "\u{e000}\u{e001}";
/// Annotations in which tools keep a copy of the values.
const COPIES: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "openshift.io/token-secret.value",
    "cosign.sigstore.dev/message",
];

/// Whether a value lies at or beneath these fields of a Secret.
pub fn may_hold_values(path: &[impl AsRef<str>]) -> bool {
    match *path.iter().map(AsRef::as_ref).collect::<Vec<_>>() {
        [] | ["data" | "stringData", ..] | ["metadata"] | ["metadata", "annotations"] => true,
        ["metadata", "annotations", key, ..] => COPIES.contains(&key),
        _ => false,
    }
}

/// Whether it is a Secret or a list of them. A list is of one kind, so its first element tells.
pub fn holds_secrets<'a>(data: impl Into<Val<'a>>) -> bool {
    let data = data.into();
    let first = data.items().and_then(|mut items| items.next());
    let kind = first.as_ref().unwrap_or(&data).get("kind").ok().flatten().unwrap_or_default();
    matches!(kind.as_str(), Some("Secret" | "SecretList"))
}

/// The same data, with any Secrets blanked.
pub fn blanked(mut data: Value) -> Value {
    if holds_secrets(&data) {
        let is_list = text_at(&data, &["kind"]) == "SecretList";
        match if is_list { data.get_mut("items") } else { Some(&mut data) } {
            Some(Value::Array(secrets)) => secrets.iter_mut().for_each(blank),
            secret => secret.into_iter().for_each(blank),
        }
    }
    data
}

/// Replaces the values of one Secret, and keeps their keys.
pub fn blank(secret: &mut Value) {
    for (field, stand_in) in [("data", STANDARD.encode(BLANK)), ("stringData", BLANK.into())] {
        match secret.get_mut(field) {
            Some(Value::Object(map)) => map.values_mut().for_each(|it| *it = (&*stand_in).into()),
            Some(Value::Null) | None => {}
            Some(malformed) => *malformed = stand_in.into(),
        }
    }
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        let copies = annotations.iter_mut().filter(|(key, _)| COPIES.contains(&key.as_str()));
        copies.for_each(|(_, copy)| *copy = BLANK.into());
    }
}
