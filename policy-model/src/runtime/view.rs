//! One rule's view of one state of the request's object, and its limits.

use std::cell::{Cell, OnceCell};

use expr::{Budget, Val};
use serde_json::{Value, json};

use crate::{
    lookup::eval_error::EvalError,
    resource::{
        document,
        images::pod_template,
        request::{Operation, Request, UserInfo},
    },
    runtime::{
        environment::Environment,
        rule_info::RuleInfo,
        subresources,
        trace::{Nested, Step, Trace},
    },
};

/// Values are cut to this many characters.
const LONGEST_VALUE: usize = 160;

/// One rule's view of one state of the request's object.
pub(crate) struct View<'a> {
    pub env: &'a Environment<'a>,
    pub rule: RuleInfo<'a>,
    /// Null on DELETE.
    pub object: &'a Value,
    /// The old object is being judged as if somebody else were creating it.
    pub replayed: bool,
    /// The request changes a Pod's spec, and its operation reads as CREATE.
    pub as_created: bool,
    pub meter: &'a Meter,
    pub trace: Option<&'a Trace>,
    /// The `images` variable, once it has been read.
    pub images: OnceCell<Result<Value, EvalError>>,
    envelope: OnceCell<Value>,
    /// The `request` variable with the given values merged in, once it has been read.
    pub with_given: OnceCell<Value>,
}

/// What one rule has used of its limits.
#[derive(Default)]
pub(crate) struct Meter {
    pub budget: Budget,
    pub context_bytes: Cell<usize>,
    pub lookup_failed: Cell<bool>,
    /// An image whose data was asked for is absent, closed or malformed.
    pub image_denied: Cell<bool>,
    /// A condition held only because request text was read as a pattern.
    pub held_as_pattern: Cell<bool>,
    pub read_object: Cell<bool>,
    pub read_user: Cell<bool>,
}

impl Meter {
    /// Whether something other than the object's content has got in the rule's way.
    pub fn is_impaired(&self) -> bool {
        self.lookup_failed.get() || self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.budget.charge(1).is_err()
    }
}

impl<'a> View<'a> {
    pub fn new(
        env: &'a Environment<'a>,
        rule: RuleInfo<'a>,
        object: &'a Value,
        meter: &'a Meter,
    ) -> Self {
        Self {
            env,
            rule,
            object,
            replayed: false,
            as_created: false,
            meter,
            trace: None,

            images: OnceCell::new(),
            envelope: OnceCell::new(),
            with_given: OnceCell::new(),
        }
    }

    /// The same rule's view of another state of the object.
    pub fn of<'b>(&'b self, object: &'b Value) -> View<'b> {
        let view = View::new(self.env, self.rule, object, self.meter);
        View { as_created: self.as_created, trace: self.trace, ..view }
    }

    /// The same view, with other limits.
    pub fn metered<'b>(&'b self, meter: &'b Meter) -> View<'b> {
        View { meter, ..self.of(self.object) }
    }

    pub fn replay(&self) -> View<'_> {
        View { replayed: true, ..self.of(self.request().old_object.get()).traced(None) }
    }

    pub fn traced(self, trace: Option<&'a Trace>) -> Self {
        Self { trace, ..self }
    }

    pub fn request(&self) -> &'a Request {
        self.env.request
    }

    pub fn operation(&self) -> Operation {
        if self.replayed || self.as_created { Operation::Create } else { self.request().operation }
    }

    pub fn user(&self) -> Option<&'a UserInfo> {
        self.meter.read_user.set(true);
        self.request().user_info.as_ref().filter(|_| !self.replayed)
    }

    /// The object, or on DELETE the one that is going.
    pub fn subject(&self) -> &'a Value {
        if self.object.is_null() { self.request().old_object.get() } else { self.object }
    }

    /// The fields of `request` that are seldom read.
    pub fn envelope(&self) -> &Value {
        self.envelope.get_or_init(|| {
                let request = self.request();
                let mut fields = json!({
                    "uid": request.uid,
                    "kind": request.kind,
                    "resource": request.resource,
                    "requestKind": request.request_kind,
                    "requestResource": request.request_resource,
                    "subResource": Some(&request.sub_resource).filter(|name| !name.is_empty()),
                    "requestSubResource": Some(&request.request_sub_resource).filter(|name| !name.is_empty()),
                    "userInfo": request.user_info,
                    "dryRun": request.dry_run,
                    "options": request.options,
                });
                if let Some(fields) = fields.as_object_mut() {
                    fields.retain(|_, value| !value.is_null());
                }
                fields
            })
    }

    /// The path to the object's Pod template. A custom controller has one if autogen names it.
    pub fn pod_template(&self) -> Option<&'static [&'static str]> {
        let custom = || pod_template("Deployment").filter(|_| self.rule.autogen);
        pod_template(&self.request().kind.kind).or_else(custom)
    }

    /// The Pod that the controller at hand would make, if the rule was derived from one for Pods.
    pub fn templated_pod(&self) -> Option<Value> {
        let path = self.pod_template().filter(|_| self.rule.autogen)?;
        let mut pod = document::at(self.subject(), path)?.clone();
        let own = |field| document::metadata(self.subject(), field);
        let metadata = json!({ "name": own("name"), "namespace": own("namespace") });
        document::overlay(
            &mut pod,
            &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata }),
        );
        Some(pod)
    }

    /// The operations on the Pod itself that the request stands for, if it is for a subresource.
    pub fn pod_operations(&self) -> impl Iterator<Item = Operation> {
        let interests = if self.rule.follows_pods { self.rule.interests } else { &[] };
        subresources::pod_operations(self.rule.action, interests, self.request())
    }

    /// Whether the rule judges Pods and meets this request only because it changes one's spec.
    pub fn reaches_by_subresource(&self) -> bool {
        self.pod_operations().next().is_some()
    }

    #[inline]
    pub fn note(&self, step: impl FnOnce() -> Step) {
        if let Some(trace) = self.trace {
            trace.push(step());
        }
    }

    /// Notes a step, and whatever else is noted as beneath it until the result is dropped.
    #[inline]
    pub fn nest(&self, step: impl FnOnce() -> Step) -> Option<Nested<'_>> {
        Some(self.trace?.nest(step()))
    }

    /// A value as JSON, cut short. Secrets are masked first, since half of one would not be.
    pub fn show(&self, value: &Val<'_>) -> String {
        let mut text = value.to_json().map_or_else(|_| "(not JSON)".into(), |it| it.to_string());
        self.trace.into_iter().for_each(|trace| trace.secrets.hide(&mut text));
        if let Some((end, _)) = text.char_indices().nth(LONGEST_VALUE) {
            text.replace_range(end.., "…");
        }
        text
    }
}
