//! Turns documents into policies, exceptions and resources.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use policy_model::{
    Cluster, Exception, Gvk, NoLookups, ObjectRef, Policy, PolicyKind, PolicySet, Standing,
};
use serde_json::Value;

use crate::{
    input::{
        clusters,
        document::Document,
        manifests::{self, flatten_lists},
        origin::Origin,
    },
    output::{note, to_yaml, warn},
};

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
        let (bindings, documents): (Vec<_>, Vec<_>) =
            flatten_lists(documents).into_iter().partition(|it| is_binding(&it.value));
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
            } else if claims_to_be_policy(&value) {
                let fault = manifests::fault(&value);
                let fault = fault.unwrap_or_else(|| format!("{} is unknown", Gvk::of(&value)));
                bail!("{origin}: not a supported kind of policy: {fault}");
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

    /// Adds those that a cluster stores, as its controllers compile them.
    pub fn add_stored(&mut self, stored: impl IntoIterator<Item = Value>) -> Result<()> {
        for mut value in stored {
            let reference = ObjectRef::of(&value);
            let compiled = match is_exception(&value) {
                true => Exception::compile(&value).map(|it| self.exceptions.push(it.into())),
                false => Policy::compile_stored(&value).map(|it| _ = self.push(it)),
            };
            if let Err(invalid) = compiled {
                warn(format_args!("{reference} does not compile, and has no effect: {invalid}"));
                continue;
            }
            if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
                metadata.remove("managedFields");
            }
            let origin = Origin::whole(reference.to_string().into(), to_yaml(&value)?);
            self.documents.push((reference, Document { value, origin }));
        }
        Ok(())
    }

    /// Makes tenants' exceptions of those outside the configured namespace, and warns of each that
    /// has no effect. It comes after the last [`Self::add`].
    pub fn confine_exceptions(&mut self, configured: &str) -> Result<()> {
        let documents = || self.documents.iter().filter(|(_, it)| is_exception(&it.value));
        let compiled = documents().map(|(reference, Document { value, origin })| {
            let exception = Exception::compile_under(value, configured);
            exception.map(Arc::new).with_context(|| format!("{origin}: {reference} is invalid"))
        });
        self.exceptions = compiled.collect::<Result<_>>()?;
        if self.exceptions.is_empty() {
            return Ok(());
        }
        let set = PolicySet::new(self.policies.clone(), &self.exceptions);
        for (exception, (_, document)) in self.exceptions.iter().zip(documents()) {
            warn_if_idle(&document.origin, &set.standing(exception));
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

    /// With the exceptions that count in a cluster. Rules that do not apply there stay in the set,
    /// so that they can be named; see [`Policy::applies`].
    pub fn to_set(&self, cluster: &Cluster) -> PolicySet {
        PolicySet::new(self.policies.clone(), &self.exceptions_in(cluster))
    }

    pub fn exceptions_in(&self, cluster: &Cluster) -> Vec<Arc<Exception>> {
        self.exceptions.iter().filter(|it| it.counts_in(cluster)).cloned().collect()
    }

    /// A line for each policy and exception that does not hold in a cluster, or only in part.
    pub fn left_out(&self, cluster: &Cluster) -> impl Iterator<Item = String> {
        let policies =
            self.policies.iter().map(|it| (it.reference(), clusters::absence(it, cluster)));
        let exceptions = self.exceptions.iter();
        let exceptions =
            exceptions.map(|it| (it.reference(), clusters::absence_of_exception(it, cluster)));
        policies
            .chain(exceptions)
            .filter_map(|(name, absence)| Some(format!("{name} {}", absence?)))
    }
}

/// An exception for a policy that is not at hand is no fault.
pub fn warn_if_idle(origin: &Origin, standing: &Standing) {
    if !standing.is_in_effect() && *standing != Standing::NoPolicy {
        warn(format_args!("{origin}: the exception has no effect: {standing}"));
    }
}

pub fn is_exception(document: &Value) -> bool {
    PolicyKind::of(PolicyKind::EXCEPTIONS, document).is_some()
}

pub fn is_binding(document: &Value) -> bool {
    let kind = Gvk::of(document).kind;
    PolicyKind::NATIVE.iter().any(|native| kind.strip_suffix("Binding") == Some(native.kind))
}

/// Every kind of policy and exception.
pub fn kinds() -> impl Iterator<Item = &'static PolicyKind> {
    PolicyKind::ALL.iter().chain(PolicyKind::NATIVE).chain(PolicyKind::EXCEPTIONS)
}

/// Passing over such a document would pass resources that it might deny.
pub fn claims_to_be_policy(document: &Value) -> bool {
    let text = |name| {
        let text = manifests::field(document, name).and_then(Value::as_str);
        text.unwrap_or_default().trim().to_lowercase()
    };
    let Gvk { group, kind, .. } = Gvk::new(&text("apiVersion"), &text("kind"));
    let is_near = || expr::nearest(&kind, kinds().map(|it| it.kind)).is_some();
    let is_known = kinds().any(|it| it.kind.eq_ignore_ascii_case(&kind));
    match group.as_str() {
        "admissionregistration.k8s.io" => kind.contains("policy") || kind.is_empty(),
        "cli.kyverno.io" | "chainsaw.kyverno.io" => false,
        group if group.contains("kyverno") => kind.contains("pol") || kind.is_empty() || is_near(),
        "" => is_known,
        // Other projects have kinds of these names, but not with such a spec.
        _ => {
            let marks = ["/spec/rules/0/match", "/spec/matchConstraints"];
            is_known && marks.iter().any(|pointer| document.pointer(pointer).is_some())
        }
    }
}

/// The Kubernetes objects among `documents`. Anything else in a named file is an error.
pub fn resources(documents: Vec<Document>) -> Result<Vec<Value>> {
    Ok(located_resources(documents)?.into_iter().map(|it| it.value).collect())
}

/// The same, each with where it is written.
pub fn located_resources(documents: Vec<Document>) -> Result<Vec<Document>> {
    let mut objects = Vec::new();
    for Document { value, origin } in flatten_lists(documents) {
        match manifests::kind_fault(&value) {
            None => objects.push(Document { value, origin }),
            Some(fault) => {
                let is_other = origin.was_found() && !manifests::resembles_manifest(&value);
                ensure!(is_other, "{origin}: not a Kubernetes object: {fault}");
                note(format_args!("{origin}: skipped, since it is no manifest"));
            }
        }
    }
    Ok(objects)
}
