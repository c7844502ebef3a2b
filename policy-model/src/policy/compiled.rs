//! A compiled policy of any kind.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    language::{access::Declared, invalid::Invalid},
    lookup::{author::Author, principal::Principal},
    policy::{kind::PolicyKind, rule::Rule, settings::Settings},
    resource::{cluster::Clusters, document::ObjectRef},
    runtime::rule_info::AbsentUser,
};

/// The annotation by which a policy asks for native twins, or for none.
const ENFORCE_NATIVELY: &str = "kanon.io/enforce-natively";

/// A policy, compiled once and then only read.
#[derive(Debug)]
pub struct Policy {
    pub(crate) kind: &'static PolicyKind,
    pub(crate) principal: Principal,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) clusters: Clusters,
    /// Whether it applies at home alone, whatever `clusters` says.
    pub(crate) stays_home: bool,
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<Rule>,
    pub(crate) conditions: Vec<Arc<str>>,
    pub(crate) declared: Declared,
    pub(crate) namespaces_read: Box<[String]>,
    pub(crate) named_in_exceptions: NamedBy,
    pub(crate) absent_user: AbsentUser,
    pub(crate) fault: Option<Invalid>,
}

/// How an exception names a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NamedBy {
    /// In `exceptions`, by patterns for its key and its rules' names.
    KeyAndRules,
    /// In `policyRefs`, by its kind and name.
    KindAndName,
}

impl Policy {
    /// The first reason why it compiled only in part.
    pub fn fault(&self) -> Option<&Invalid> {
        self.fault.as_ref()
    }

    /// Its kind.
    pub fn kind(&self) -> &'static PolicyKind {
        self.kind
    }

    /// Its kind, namespace, name and UID.
    pub fn reference(&self) -> &ObjectRef {
        &self.principal.reference
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.principal.reference.name
    }

    /// The only namespace that it applies to, if it is namespaced.
    pub fn namespace(&self) -> Option<&str> {
        self.principal.namespace()
    }

    /// The namespaces that its look-ups and clones name outright.
    pub fn namespaces_read(&self) -> &[String] {
        &self.namespaces_read
    }

    /// `None` if it is cluster-wide, or was stored before authors were checked.
    pub fn author(&self) -> Option<&Author> {
        self.principal.author.as_deref()
    }

    /// `name` or `namespace/name`, as reports and exceptions name it.
    pub fn key(&self) -> String {
        self.principal.key()
    }

    /// Its `metadata.generation`.
    pub fn generation(&self) -> i64 {
        self.principal.generation
    }

    /// One of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// One of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Whether its Enforce rules are to have native twins. `by_default` is the installation's setting.
    pub fn asks_for_twins(&self, by_default: bool) -> bool {
        match self.annotation(ENFORCE_NATIVELY) {
            Some(stated) => stated == "true",
            None => by_default && self.rules.iter().any(Rule::may_enforce),
        }
    }

    pub(crate) fn check_enforce_natively(&self) -> Result<(), Invalid> {
        match self.annotation(ENFORCE_NATIVELY) {
            None | Some("true" | "false") => Ok(()),
            Some(other) => Err(Invalid::new(
                format_args!("metadata.annotations[{ENFORCE_NATIVELY}]"),
                format_args!("{other:?} is neither \"true\" nor \"false\""),
            )),
        }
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
