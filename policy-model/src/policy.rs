//! A compiled policy of any kind.

use std::{collections::BTreeMap, fmt};

use serde_json::{Map, Value};

use crate::{
    Gvk, Rule,
    compile::{self, Use},
    document::{self, ObjectRef},
};

/// A kind of custom resource that this crate compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PolicyKind {
    pub group: &'static str,
    /// The version to watch and write.
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    /// Whether its rules delete on a schedule, which makes it the cleanup controller's.
    pub scheduled: bool,
}

impl PolicyKind {
    /// Every kind of policy.
    pub const ALL: &[Self] = &[
        Self::kyverno("v1", "ClusterPolicy", "clusterpolicies", false, false),
        Self::kyverno("v1", "Policy", "policies", true, false),
        Self::kyverno("v2", "ClusterCleanupPolicy", "clustercleanuppolicies", false, true),
        Self::kyverno("v2", "CleanupPolicy", "cleanuppolicies", true, true),
    ];

    /// Every kind of exception.
    pub const EXCEPTIONS: &[Self] =
        &[Self::kyverno("v2", "PolicyException", "policyexceptions", true, false)];

    const fn kyverno(
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
        namespaced: bool,
        scheduled: bool,
    ) -> Self {
        Self { group: "kyverno.io", version, kind, plural, namespaced, scheduled }
    }

    /// The kind of policy that an UpdateRequest of Kyverno's is for, by its `requestType`.
    pub fn of_update_request(request_type: &str, namespaced: bool) -> &'static str {
        match (request_type, namespaced) {
            ("cel-generate", false) => "GeneratingPolicy",
            ("cel-generate", true) => "NamespacedGeneratingPolicy",
            ("cel-mutate", false) => "MutatingPolicy",
            ("cel-mutate", true) => "NamespacedMutatingPolicy",
            (_, false) => "ClusterPolicy",
            (_, true) => "Policy",
        }
    }

    /// The kind among `kinds` that a document has.
    pub fn of(kinds: &'static [Self], document: &Value) -> Option<&'static Self> {
        let gvk = Gvk::of(document);
        kinds.iter().find(|kind| kind.group == gvk.group && kind.kind == gvk.kind)
    }
}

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
    pub timeout_seconds: Option<i32>,
    /// Names and CEL expressions, for the API server to evaluate. Any give the policy a webhook
    /// of its own.
    pub match_conditions: Vec<(String, String)>,
    /// Whether results that do not block reach the client as warnings.
    pub emit_warning: bool,
    /// Whether evaluation ends with the first rule that applies.
    pub first_rule_only: bool,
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
}
