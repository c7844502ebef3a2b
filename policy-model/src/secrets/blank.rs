//! Secrets without their values, and look-ups that give no others.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{
    ApiCall, Given, KindSelector, LookupError, Lookups, Policy, Right, Roles, Rule, Served,
    UserInfo,
    document::text_at,
    image_call::{ImageCall, ImageFault},
};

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
pub fn holds_secrets(data: &Value) -> bool {
    let object = data.get(0).unwrap_or(data);
    matches!(text_at(object, &["kind"]), "Secret" | "SecretList")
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

/// Whether `key` names a projection of a GlobalContextEntry that holds Secrets.
pub fn projects_secrets(lookups: &dyn Lookups, key: &str) -> bool {
    let mut entries = key.match_indices('.').filter_map(|(at, _)| key.get(..at));
    entries.any(|entry| lookups.global_context(entry).is_ok_and(|data| holds_secrets(&data)))
}

/// Reads again, and blanks what it reads. It repeats no POST and no call to a service.
pub struct Blanking<'a>(pub &'a dyn Lookups);

fn withheld<T>() -> Result<T, LookupError> {
    Err(LookupError::Failed("it is not asked again".into()))
}

impl Lookups for Blanking<'_> {
    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        self.0.namespace(name)
    }

    fn roles(&self, user: &UserInfo) -> Result<Roles, LookupError> {
        self.0.roles(user)
    }

    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        self.0.served(kinds)
    }

    fn get(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        Ok(self.0.get(kind, namespace, name)?.map(blanked))
    }

    fn list(
        &self,
        kind: &Served,
        namespace: &str,
        labels: &str,
    ) -> Result<Vec<Value>, LookupError> {
        Ok(self.0.list(kind, namespace, labels)?.into_iter().map(blanked).collect())
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Arc<Value>, LookupError> {
        self.0.config_map(namespace, name)
    }

    fn api_call(&self, call: &ApiCall<'_>) -> Result<Value, LookupError> {
        if call.body.is_some() { withheld() } else { self.0.api_call(call).map(blanked) }
    }

    fn lacking(
        &self,
        user: &UserInfo,
        namespace: &str,
        rights: &[Right],
    ) -> Result<Vec<Right>, LookupError> {
        self.0.lacking(user, namespace, rights)
    }

    fn service_call(&self, _: &crate::ServiceCall<'_>) -> Result<Value, LookupError> {
        withheld()
    }

    fn global_context(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        match self.0.global_context(name)? {
            _ if projects_secrets(self.0, name) => withheld(),
            data if holds_secrets(&data) => Ok(blanked(Value::clone(&data)).into()),
            data => Ok(data),
        }
    }

    fn image(&self, call: &ImageCall) -> Result<Value, ImageFault> {
        self.0.image(call)
    }

    fn given(&self, policy: &Policy, rule: &Rule) -> Option<&Given> {
        self.0.given(policy, rule)
    }
}
