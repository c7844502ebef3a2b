//! A stored exception.

use std::sync::Arc;

use policy_model::{Exception, Invalid, ObjectRef, PolicyKind, object};
use serde_json::{Value, json};

use crate::api::Resource;

/// One stored exception, whether it counts or not.
#[derive(Debug)]
pub struct StoredException {
    kind: &'static PolicyKind,
    /// Its name and UID.
    pub reference: ObjectRef,
    /// Whether it is outside the configured namespace.
    pub is_tenants: bool,
    /// The exception, or why it does not compile.
    pub compiled: Result<Arc<Exception>, Invalid>,
    /// Changes with whatever the compiler reads.
    pub digest: u64,
    pub(super) version: u64,
    outline: Box<str>,
}

impl StoredException {
    /// `old` is the last version of it, which is compiled again only if `digest` differs.
    pub(crate) fn new(
        kind: &'static PolicyKind,
        document: &Value,
        digest: u64,
        configured: &str,
        old: Option<&Self>,
    ) -> Self {
        let reference = ObjectRef::of(document);
        let compiled = match old.filter(|old| old.digest == digest) {
            Some(old) => old.compiled.clone(),
            None => Exception::compile_under(document, configured).map(Arc::new).inspect_err(|error| {
                tracing::error!(exception = object::key(document), %error, "an exception does not compile and has no effect");
            }),
        };
        let is_tenants = Exception::is_tenants(&reference.namespace, configured);
        let outline = json!({
            "apiVersion": reference.api_version,
            "kind": reference.kind,
            "metadata": {
                "namespace": reference.namespace, "name": reference.name,
                "generation": object::generation(document), "resourceVersion": object::version(document),
            },
            "spec": document.get("spec").filter(|_| !is_tenants),
            "status": document.get("status"),
        });
        let version = plan::version(document);
        Self {
            kind,
            reference,
            is_tenants,
            compiled,
            digest,
            version,
            outline: outline.to_string().into(),
        }
    }

    /// Its identity, version and status as last seen, and its spec unless it is a tenant's.
    pub fn outline(&self) -> Value {
        object::parse(self.outline.as_bytes()).unwrap_or_default()
    }

    /// The exception, if it compiles and has not expired.
    pub(crate) fn live(&self) -> Option<&Arc<Exception>> {
        self.compiled.as_ref().ok().filter(|exception| !exception.is_expired())
    }

    /// Its URL path.
    pub fn path(&self) -> String {
        Resource::from(self.kind).path(&self.reference.namespace, &self.reference.name)
    }
}
