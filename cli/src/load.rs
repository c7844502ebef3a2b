//! Turns documents into policies, exceptions and resources.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use policy_model::{Exception, Gvk, NoLookups, ObjectRef, Policy, PolicyKind, PolicySet};
use serde_json::Value;

use crate::{files::Document, origin::Origin, terminal::warn};

/// Policies and exceptions, checked as the webhook checks them.
#[derive(Default)]
pub struct Policies {
    pub policies: Vec<Arc<Policy>>,
    pub exceptions: Vec<Arc<Exception>>,
    /// Of both, each with what it names.
    pub documents: Vec<(ObjectRef, Document)>,
}

impl Policies {
    /// Compiles the policies and exceptions among `documents`.
    pub fn add(&mut self, documents: Vec<Document>) -> Result<()> {
        let is_binding = |document: &Document| {
            PolicyKind::NATIVE.iter().any(|native| {
                Gvk::of(&document.value).kind.strip_suffix("Binding") == Some(native.kind)
            })
        };
        let (bindings, documents): (Vec<_>, Vec<_>) =
            unlist(documents).into_iter().partition(is_binding);
        let bindings: Vec<_> = bindings.iter().map(|binding| &binding.value).collect();
        for Document { value, origin } in documents {
            let context = || format!("{origin}: {} is invalid", ObjectRef::of(&value));
            let reference = if is_exception(&value) {
                let exception = Arc::new(Exception::compile(&value).with_context(context)?);
                self.exceptions.push(exception.clone());
                exception.reference().clone()
            } else if PolicyKind::of(PolicyKind::ALL, &value).is_some() {
                let reviewed =
                    policy_model::review(&value, None, &NoLookups).with_context(context)?;
                reviewed.warnings.iter().for_each(|text| warn(format_args!("{origin}: {text}")));
                self.push(reviewed.policy)
            } else if PolicyKind::of(PolicyKind::NATIVE, &value).is_some() {
                self.push(Policy::compile_native(&value, &bindings).with_context(context)?)
            } else if claims_to_be_policy(&Gvk::of(&value)) {
                bail!("{origin}: {} is not a supported kind of policy", Gvk::of(&value));
            } else {
                if !origin.was_found() {
                    warn(format_args!("{origin}: not a policy, so it is left out"));
                }
                continue;
            };
            self.documents.push((reference, Document { value, origin }));
        }
        Ok(())
    }

    fn push(&mut self, policy: Policy) -> ObjectRef {
        let reference = policy.reference().clone();
        self.policies.push(policy.into());
        reference
    }

    /// Where a policy or exception is written.
    pub fn origin(&self, reference: &ObjectRef) -> Option<&Origin> {
        self.documents.iter().find(|(it, _)| it == reference).map(|(_, it)| &it.origin)
    }

    pub fn to_set(&self) -> PolicySet {
        PolicySet::new(self.policies.clone(), &self.exceptions)
    }
}

pub fn is_exception(document: &Value) -> bool {
    PolicyKind::of(PolicyKind::EXCEPTIONS, document).is_some()
}

/// Passing over such a document would pass resources that it might deny.
fn claims_to_be_policy(gvk: &Gvk) -> bool {
    match gvk.group.as_str() {
        "admissionregistration.k8s.io" => gvk.kind.contains("Policy"),
        "cli.kyverno.io" => false,
        "" => PolicyKind::ALL.iter().any(|known| known.kind == gvk.kind),
        group => group.ends_with("kyverno.io") && gvk.kind.to_lowercase().contains("pol"),
    }
}

/// Replaces each list with its items.
pub fn unlist(documents: Vec<Document>) -> Vec<Document> {
    let mut flat = Vec::with_capacity(documents.len());
    for Document { mut value, origin } in documents {
        let list = Gvk::of(&value);
        let (Some(kind), Some(Value::Array(items))) =
            (list.kind.strip_suffix("List"), value.get_mut("items"))
        else {
            flat.push(Document { value, origin });
            continue;
        };
        let items = items.drain(..).enumerate().map(|(index, mut value)| {
            // The API server leaves these out of a typed list's items.
            if let Some(item) = value.as_object_mut().filter(|_| !kind.is_empty()) {
                item.entry("apiVersion").or_insert(list.api_version().into());
                item.entry("kind").or_insert(kind.into());
            }
            Document { value, origin: origin.of_item(index) }
        });
        flat.extend(unlist(items.collect()));
    }
    flat
}

/// The Kubernetes objects among `documents`. Anything else in a named file is an error.
pub fn resources(documents: Vec<Document>) -> Result<Vec<Value>> {
    Ok(resource_documents(documents)?.into_iter().map(|it| it.value).collect())
}

/// The same, with their origins.
pub fn resource_documents(documents: Vec<Document>) -> Result<Vec<Document>> {
    let mut objects = Vec::new();
    for Document { value, origin } in unlist(documents) {
        let kind = value.get("kind").and_then(Value::as_str).unwrap_or_default();
        let fault = match kind {
            "" => "it has no `kind`".to_owned(),
            // No rule would match it, and so it would seem to be in order.
            _ if kind.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-') => {
                format!("{kind:?} cannot be a kind")
            }
            _ => {
                objects.push(Document { value, origin });
                continue;
            }
        };
        ensure!(origin.was_found(), "{origin}: not a Kubernetes object: {fault}");
        warn(format_args!("{origin}: left out, since {fault}"));
    }
    Ok(objects)
}
