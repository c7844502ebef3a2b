//! Keeps the values of Secrets out of messages, which reach Events, reports and logs.

use std::{borrow::Cow, cell::RefCell, collections::BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{Outcome, Request, document::text_at};

/// Masking anything shorter would garble ordinary words, and so give the value away.
const SHORTEST: usize = 6;
const MASK: &str = "**REDACTED**";

/// The values of the Secrets that an evaluation has read, both encoded and plain.
#[derive(Clone, Default)]
pub struct Secrets(RefCell<BTreeSet<String>>);

impl Secrets {
    /// Those in the request itself.
    pub(crate) fn of(request: &Request) -> Self {
        let secrets = Self::default();
        if request.kind.is_core("Secret") {
            secrets.note_data(&request.object);
            secrets.note_data(request.old_object.get());
        }
        secrets
    }

    /// Notes what a look-up returned, if it is a Secret or a list of them.
    pub(crate) fn note(&self, found: &Value) {
        match text_at(found, &["kind"]) {
            "Secret" => self.note_data(found),
            "SecretList" => {
                let items = found.get("items").and_then(Value::as_array);
                items.into_iter().flatten().for_each(|secret| self.note_data(secret));
            }
            _ => {}
        }
    }

    fn note_data(&self, secret: &Value) {
        let data = secret.get("data").and_then(Value::as_object).into_iter().flatten();
        for encoded in data.filter_map(|(_, value)| value.as_str()) {
            let plain = STANDARD.decode(encoded).ok().and_then(|it| String::from_utf8(it).ok());
            let plain = plain.as_deref().map(str::trim);
            // As a message has it that quotes it.
            let quoted = plain.map(|plain| Value::from(plain).to_string());
            let forms = [Some(encoded), plain, quoted.as_deref().map(|it| it.trim_matches('"'))];
            let forms = forms.into_iter().flatten();
            self.0.borrow_mut().extend(forms.filter(|it| it.len() >= SHORTEST).map(String::from));
        }
    }

    /// Masks them in what a rule said. Text that is borrowed is the policy's own.
    pub(crate) fn mask(&self, outcome: &mut Outcome<'_>) {
        let message =
            if let Cow::Owned(message) = &mut outcome.message { Some(message) } else { None };
        message.into_iter().chain(outcome.properties.values_mut()).for_each(|text| self.hide(text));
    }

    /// Masks them in any text, such as an API server's complaint about what a rule rendered.
    pub fn hide(&self, text: &mut String) {
        // In reverse, a value comes before any that it begins with.
        for value in self.0.borrow().iter().rev() {
            if text.contains(value) {
                *text = text.replace(value, MASK);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use crate::*;

    struct Vault;

    impl Lookups for Vault {
        fn api_call(&self, _: &ApiCall<'_>) -> Result<serde_json::Value, LookupError> {
            Ok(json!({"kind": "SecretList", "items": [{"data": {"key": "c3dvcmRmaXNo"}}]}))
        }
    }

    #[test]
    fn no_value_of_a_secret_reaches_a_message() {
        let message = "{{ request.object.data.key }} {{ base64_decode(request.object.data.key) }} {{ all.items[0].data.key }}";
        let policy = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": {"rules": [{
            "name": "r", "match": {"resources": {"kinds": ["Secret"]}},
            "context": [{"name": "all", "apiCall": {"urlPath": "/api/v1/secrets"}}],
            "validate": {"message": message, "deny": {}},
        }]}});
        let set = PolicySet::new(vec![Arc::new(Policy::compile(&policy).unwrap())], &[]);
        let request = Request::create(
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVudGVyMg=="}}),
        );
        let outcomes = Evaluation::new(&request, &Vault, &Config::default())
            .validate(&set.select(Action::Validate, &request));
        assert_eq!(outcomes[0].message, "**REDACTED** **REDACTED** **REDACTED**");
    }
}
