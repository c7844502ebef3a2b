//! What a rule said.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde_json::Value;

use crate::{Action, Exception, ObjectRef, Policy, Rule, Served};

/// A rule's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Pass,
    Fail,
    Error,
    Skip,
}

impl Verdict {
    /// As reports spell it: `pass`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
            Self::Skip => "skip",
        }
    }
}

/// The result of one rule on one object. A rule that does not match has none.
#[derive(Clone, Debug)]
pub struct Outcome<'a> {
    pub policy: &'a Policy,
    pub rule: &'a Rule,
    pub verdict: Verdict,
    pub message: Cow<'a, str>,
    /// Whether the rule's failure action here is Enforce.
    pub enforced: bool,
    /// The exceptions that made this a skip.
    pub exceptions: Vec<Arc<Exception>>,
    /// For reports: the rule's `reportProperties`, and what Pod Security and exceptions add.
    pub properties: BTreeMap<String, String>,
}

impl Outcome<'_> {
    /// The property that says why, where the message is the policy's own.
    pub const REASON: &'static str = "kanon.io/reason";

    /// The `rule` of its result in a report; empty if it has none.
    pub fn reported_rule(&self) -> &str {
        match self.rule.name() {
            "" if self.rule.action() == Action::Generate && self.exceptions.is_empty() => {
                self.policy.name()
            }
            "" if !self.exceptions.is_empty() => "exception",
            name => name,
        }
    }

    /// Whether this denies the request. `fail_closed` is the failure policy in force.
    pub fn blocks(&self, fail_closed: bool) -> bool {
        match self.verdict {
            Verdict::Fail => self.enforced,
            Verdict::Error => {
                fail_closed && (self.enforced || self.rule.action() == Action::Mutate)
            }
            Verdict::Pass | Verdict::Skip => false,
        }
    }
}

/// The result of all mutate rules, in order.
#[derive(Debug)]
pub struct Mutation<'a> {
    pub outcomes: Vec<Outcome<'a>>,
    /// `None` if no rule changed the object.
    pub object: Option<Value>,
}

impl Mutation<'_> {
    /// The JSON patch from `original` to the mutated object.
    pub fn patch(&self, original: &Value) -> json_patch::Patch {
        self.object.as_ref().map(|object| json_patch::diff(original, object)).unwrap_or_default()
    }
}

/// What a generate rule wants to exist for one trigger.
#[derive(Debug)]
pub struct Generation<'a> {
    /// `objects` is complete only if this is a pass.
    pub outcome: Outcome<'a>,
    pub objects: Vec<Generated>,
    /// Named clone sources that do not exist.
    pub missing_sources: Vec<ObjectRef>,
    /// Where the rule looked for sources, so that a controller can watch there. An empty name or
    /// namespace stands for any.
    pub sources: Vec<ObjectRef>,
    /// Whether a name among the objects or missing sources comes from a value of a Secret.
    pub has_secret_names: bool,
}

/// One object of a [`Generation`], without ownership labels.
#[derive(Clone, Debug)]
pub struct Generated {
    pub object: Value,
    /// What it is a clone of.
    pub source: Option<ObjectRef>,
}

/// The result of a mutate-existing rule on one target, or on none if it got no further.
#[derive(Debug)]
pub struct TargetMutation<'a> {
    pub outcome: Outcome<'a>,
    pub target: Option<Target>,
}

/// A stored object that a mutate-existing rule looked at.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: Served,
    pub object: Value,
    /// `None` if the rule changed nothing.
    pub mutated: Option<Value>,
}

/// An [`Outcome`] before it is tied to a rule.
#[derive(Debug)]
pub(crate) struct Finding<'a> {
    pub verdict: Verdict,
    pub message: Cow<'a, str>,
    /// Where the message goes on with a cause, which may quote whatever the rule has read.
    pub cause_at: Option<usize>,
    pub exceptions: Vec<Arc<Exception>>,
    pub properties: BTreeMap<String, String>,
}

impl<'a> Finding<'a> {
    pub fn new(verdict: Verdict, message: impl Into<Cow<'a, str>>) -> Self {
        Self {
            verdict,
            message: message.into(),
            cause_at: None,
            exceptions: Vec::new(),
            properties: BTreeMap::new(),
        }
    }

    pub fn pass(message: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Verdict::Pass, message)
    }

    pub fn fail(message: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Verdict::Fail, message)
    }

    pub fn skip(message: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Verdict::Skip, message)
    }

    pub fn error(step: &str, cause: impl std::fmt::Display) -> Self {
        Self::of_cause(Verdict::Error, cause.to_string()).after(step)
    }

    /// One whose whole message is a cause.
    pub fn of_cause(verdict: Verdict, cause: String) -> Self {
        Self { cause_at: Some(0), ..Self::new(verdict, cause) }
    }

    /// The same, introduced by words that quote no data.
    pub fn after(self, step: &str) -> Self {
        let message = format!("{step}: {}", self.message).into();
        Self { message, cause_at: self.cause_at.map(|at| at + step.len() + 2), ..self }
    }

    pub fn excepted(exceptions: Vec<Arc<Exception>>) -> Self {
        let keys: Vec<_> = exceptions.iter().map(|exception| exception.key()).collect();
        let names: Vec<_> = exceptions.iter().map(|it| it.reference().name.as_str()).collect();
        let mut properties: BTreeMap<_, _> =
            exceptions.iter().flat_map(|it| it.properties.clone()).collect();
        properties.insert("exceptions".into(), names.join(","));
        let (verdict, done) = match exceptions.iter().any(|exception| exception.passes) {
            true => (Verdict::Pass, "passed"),
            false => (Verdict::Skip, "skipped"),
        };
        let plural =
            if exceptions.iter().any(|exception| exception.names_rules()) { "s" } else { "" };
        let message =
            format!("rule is {done} due to policy exception{plural}: {}", keys.join(", "));
        Self { properties, exceptions, ..Self::new(verdict, message) }
    }
}
