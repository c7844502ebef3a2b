//! A compiled policy of any kind.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde_json::{Map, Value};

use crate::{
    Author, PolicyKind, Rule,
    author::Declared,
    compile::{self, Use},
    document::{self, ObjectRef},
};

/// Why a policy or exception is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct Invalid {
    /// The field, as `spec.rules[0].validate.pattern`.
    pub path: String,
    pub cause: String,
}

impl Invalid {
    pub(crate) fn new(path: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { path: path.to_string(), cause: cause.to_string() }
    }
}

/// What holds for all rules of a policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Whether its rules run at admission.
    pub admission: bool,
    /// Whether stored objects are scanned.
    pub background: bool,
    /// The failure policy is Fail.
    pub fail_closed: bool,
    /// Whether it is admitted, with a warning, before its controller may carry it out.
    pub awaits_permissions: bool,
    pub timeout_seconds: Option<i32>,
    /// Whether it needs a webhook of its own. A CEL policy also gets one if the API server accepts
    /// its `match_conditions`.
    pub own_webhook: bool,
    /// Whether a request in another version of a resource is left out, and not converted.
    pub exact_versions: bool,
    pub namespace_selector: Option<api::LabelSelector>,
    pub object_selector: Option<api::LabelSelector>,
    /// Names and CEL expressions with which the API server can spare the webhook a call. The rules
    /// check them too.
    pub match_conditions: Vec<(String, String)>,
    /// Whether its mutations run once more if a later webhook changes the object.
    pub reinvoked: bool,
    /// Whether results that do not block reach the client as warnings.
    pub emit_warning: bool,
    /// Whether evaluation ends with the first rule that applies.
    pub first_rule_only: bool,
}

impl Settings {
    /// The webhook that a `kyverno.io` policy asks for.
    pub fn placement(&self) -> api::Placement {
        match (self.own_webhook, self.fail_closed) {
            (true, _) => api::Placement::Own,
            (false, true) => api::Placement::Fail,
            (false, false) => api::Placement::Ignore,
        }
    }
}

/// A policy, compiled once and then only read.
#[derive(Debug)]
pub struct Policy {
    pub(crate) kind: &'static PolicyKind,
    pub(crate) reference: ObjectRef,
    pub(crate) generation: i64,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<Rule>,
    pub(crate) conditions: Vec<Arc<str>>,
    pub(crate) declared: Declared,
    pub(crate) author: Option<Box<Author>>,
    /// The registries that its text names, if it is cluster-wide.
    pub(crate) registries: Arc<[String]>,
    pub(crate) fault: Option<Invalid>,
}

/// A policy with what compiling it brought to light.
pub(crate) struct Compiled {
    pub policy: Policy,
    pub uses: Vec<Use>,
    pub warnings: Vec<String>,
}

impl Policy {
    /// Compiles a document of any kind in [`PolicyKind::ALL`]. One that is about to be stored, or
    /// that comes from a file, goes through [`review`](crate::review) instead.
    pub fn compile(document: &Value) -> Result<Self, Invalid> {
        Ok(compile::policy(document)?.policy)
    }

    /// The same for a policy that is stored and so cannot be refused. A rule that does not compile
    /// errs for the requests that it matches, its siblings go on, and [`Self::fault`] says why.
    pub fn compile_stored(document: &Value) -> Result<Self, Invalid> {
        compile::stored::policy(document)
    }

    /// The first reason why it compiled only in part.
    pub fn fault(&self) -> Option<&Invalid> {
        self.fault.as_ref()
    }

    /// Compiles a document of a kind in [`PolicyKind::NATIVE`], with those of `bindings` that name it.
    pub fn compile_native(document: &Value, bindings: &[&Value]) -> Result<Self, Invalid> {
        compile::native(document, bindings)
    }

    /// The fields of `status` that follow from the document alone, such as the autogen rules.
    pub fn derived_status(document: &Value) -> Map<String, Value> {
        compile::derived_status(document)
    }

    pub(crate) fn without_rules(kind: &'static PolicyKind, document: &Value) -> Self {
        let strings = |map: Option<&Map<String, Value>>| {
            map.into_iter()
                .flatten()
                // kubectl's copy of the whole policy would only double its size.
                .filter(|(key, _)| *key != "kubectl.kubernetes.io/last-applied-configuration")
                .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
                .collect()
        };
        let mut reference = ObjectRef::of(document);
        if !kind.namespaced {
            reference.namespace.clear();
        } else if reference.namespace.is_empty() {
            reference.namespace = "default".into();
        }
        let generation =
            document::at(document, &["metadata", "generation"]).and_then(Value::as_i64);
        Self {
            kind,
            reference,
            generation: generation.unwrap_or_default(),
            labels: strings(document::labels(document)),
            annotations: strings(document::annotations(document)),
            settings: Settings::default(),
            rules: Vec::new(),
            conditions: Vec::new(),
            declared: Declared::default(),
            author: crate::object::annotation(document, Author::ANNOTATION)
                .filter(|_| kind.namespaced)
                .map(|record| Author::read(record).into()),
            registries: Arc::default(),
            fault: None,
        }
    }

    /// Its kind.
    pub fn kind(&self) -> &'static PolicyKind {
        self.kind
    }

    /// Its kind, namespace, name and UID.
    pub fn reference(&self) -> &ObjectRef {
        &self.reference
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.reference.name
    }

    /// The only namespace that it applies to, if it is namespaced.
    pub fn namespace(&self) -> Option<&str> {
        self.kind.namespaced.then_some(&self.reference.namespace)
    }

    /// `None` if it is cluster-wide, or was stored before authors were checked.
    pub fn author(&self) -> Option<&Author> {
        self.author.as_deref()
    }

    /// `name` or `namespace/name`, as reports and exceptions name it.
    pub fn key(&self) -> String {
        match self.namespace() {
            Some(namespace) => format!("{namespace}/{}", self.name()),
            None => self.name().to_owned(),
        }
    }

    /// Its `metadata.generation`.
    pub fn generation(&self) -> i64 {
        self.generation
    }

    /// One of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// One of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// What holds for all its rules.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its rules in order, those from autogen last.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The field of each precondition, deny condition, match condition and CEL validation.
    pub fn conditions(&self) -> &[Arc<str>] {
        &self.conditions
    }
}
