//! The one form that every kind of policy compiles to.

use std::{collections::BTreeMap, ops::BitOr, sync::Arc};

use expr::Template;

use crate::{
    Access, Invalid, KindSelector, Operation, Request, Schedule,
    conditions::Conditions,
    context::Binding,
    excerpt::Paths,
    generate::Generate,
    images::Extractors,
    matching::{Matcher, selects_request},
    mutate::{Mutate, MutateExisting},
    script::Script,
    validate::Validate,
    verify::Verify,
};

/// A matcher, lazy bindings, gates and an action.
#[derive(Debug)]
pub struct Rule {
    pub(crate) name: String,
    pub(crate) field: Arc<str>,
    pub(crate) autogen: bool,
    pub(crate) matcher: Matcher,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) preconditions: Conditions,
    /// Conditions that are part of matching, so that they leave no result if false.
    pub(crate) filter: Option<Script>,
    pub(crate) script: Option<Script>,
    pub(crate) body: Body,
    pub(crate) properties: BTreeMap<String, Template>,
    pub(crate) image_extractors: Extractors,
    pub(crate) needs: Needs,
    pub(crate) gate_needs: Needs,
    pub(crate) gate_paths: Paths,
    pub(crate) action_paths: Paths,
    pub(crate) interests: Vec<Interest>,
    pub(crate) accesses: Vec<Access>,
    /// What it clones.
    pub(crate) sources: Vec<Access>,
    pub(crate) skips_background_requests: bool,
    pub(crate) takes_requests: bool,
    pub(crate) for_payloads: bool,
    /// Why the rule as written does not compile, if this one stands in for it.
    pub(crate) fault: Option<Invalid>,
}

#[derive(Debug)]
pub(crate) enum Body {
    Validate(Validate),
    VerifyImages(Verify),
    Mutate(Mutate),
    MutateExisting(MutateExisting),
    Generate(Generate),
    Delete(Deletion),
}

/// What a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Validate,
    VerifyImages,
    Mutate,
    MutateExisting,
    Generate,
    Delete,
}

/// What a rule reads besides the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Who sent the request.
    pub user: bool,
    /// [`Lookups::roles`](crate::Lookups::roles).
    pub roles: bool,
    /// The operation, or another field that only an admission request has, in an expression.
    pub operation: bool,
    pub old_object: bool,
    /// [`Lookups::namespace`](crate::Lookups::namespace).
    pub namespace: bool,
    /// Any other look-up.
    pub outside: bool,
    /// A call to a service, as far as the text shows.
    pub service: bool,
    /// The time, or randomness.
    pub clock: bool,
}

impl Needs {
    /// Whether a stored object is not enough to evaluate the rule as admission did.
    pub fn request(self) -> bool {
        self.user || self.roles || self.operation || self.old_object
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            user: self.user || other.user,
            roles: self.roles || other.roles,
            operation: self.operation || other.operation,
            old_object: self.old_object || other.old_object,
            namespace: self.namespace || other.namespace,
            outside: self.outside || other.outside,
            service: self.service || other.service,
            clock: self.clock || other.clock,
        }
    }
}

/// Requests that a rule may match: what a webhook must be sent, and what a controller watches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Interest {
    pub kinds: KindSelector,
    /// Never empty: where the policy lists none, these are the action's defaults.
    pub operations: Vec<Operation>,
}

impl Interest {
    /// Whether a request is one of these.
    pub fn covers(&self, request: &Request) -> bool {
        self.operations.contains(&request.operation) && selects_request(&self.kinds, request)
    }
}

/// The life of the objects that a generate rule makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifecycle {
    pub synchronize: bool,
    /// Whether triggers from before the rule count.
    pub generate_existing: bool,
    /// Whether its objects stay when the rule or policy goes.
    pub orphan_on_policy_delete: bool,
    /// Whether its clones stay then in any case.
    pub orphans_clones: bool,
    pub server_side_apply: bool,
    /// Whether each request writes the objects that it made before, even if unsynchronized.
    pub reapplies: bool,
    /// Whether, if synchronized, it takes over an object that it did not make.
    pub takes_over: bool,
    /// A digest of what in the policy decides which objects a trigger gets. While it stays the
    /// same, no edit can have dropped one.
    pub shape: u64,
}

impl Lifecycle {
    /// Whether a clone, or else an object made from data, goes when the rule or policy does.
    pub fn deletes_with_rule(self, clone: bool) -> bool {
        self.synchronize && !self.orphan_on_policy_delete && !(clone && self.orphans_clones)
    }
}

/// When and how a delete rule deletes.
#[derive(Clone, Debug, PartialEq)]
pub struct Deletion {
    pub schedule: Schedule,
    /// `Foreground`, `Background` or `Orphan`.
    pub propagation: Option<String>,
}

impl Rule {
    pub(crate) fn new(name: &str, matcher: Matcher, body: Body) -> Self {
        Self {
            name: name.into(),
            field: "spec".into(),
            autogen: false,
            matcher,
            bindings: Vec::new(),
            preconditions: Conditions::default(),
            body,
            properties: BTreeMap::new(),
            image_extractors: Extractors::new(),
            needs: Needs::default(),
            gate_needs: Needs::default(),
            gate_paths: Paths::default(),
            action_paths: Paths::default(),
            interests: Vec::new(),
            accesses: Vec::new(),
            sources: Vec::new(),
            skips_background_requests: true,
            takes_requests: true,
            for_payloads: false,
            filter: None,
            script: None,
            fault: None,
        }
    }

    /// Unique within its policy; empty for a policy kind that has no named rules.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it, or the rule that it was derived from, is written: `spec.rules[0]` or `spec`.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// Whether it was derived from a Pod rule, for Pod controllers.
    pub fn is_autogen(&self) -> bool {
        self.autogen
    }

    /// What it does.
    pub fn action(&self) -> Action {
        match self.body {
            Body::Validate(_) => Action::Validate,
            Body::VerifyImages(_) => Action::VerifyImages,
            Body::Mutate(_) => Action::Mutate,
            Body::MutateExisting(_) => Action::MutateExisting,
            Body::Generate(_) => Action::Generate,
            Body::Delete(_) => Action::Delete,
        }
    }

    /// What it reads besides the object.
    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// What it reads to decide whether it applies.
    pub fn gate_needs(&self) -> Needs {
        self.gate_needs
    }

    /// The requests that it may match. `Pod` includes `Pod/ephemeralcontainers`.
    pub fn interests(&self) -> &[Interest] {
        &self.interests
    }

    /// What it generates, or lists as its targets, as far as that is known without a trigger.
    /// [`Self::reach`] has all that it reads and writes.
    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    /// Whether it leaves alone what the background controller writes.
    pub fn skips_background_requests(&self) -> bool {
        self.skips_background_requests
    }

    /// False for a background rule that only ever runs for stored triggers.
    pub fn takes_requests(&self) -> bool {
        self.takes_requests
    }

    /// Whether [`Evaluation::audit`](crate::Evaluation::audit) can tell if an object complies with it.
    pub fn is_auditable(&self) -> bool {
        matches!(
            self.body,
            Body::Validate(_) | Body::VerifyImages(_) | Body::Mutate(Mutate::Steps(_))
        )
    }

    /// Whether a failure denies the request, namespace overrides aside.
    pub fn enforces(&self) -> bool {
        matches!(&self.body, Body::Validate(validate) if validate.failure_action.enforce)
            || self.enforces_images()
    }

    /// Whether a failure denies the request in any namespace.
    pub fn may_enforce(&self) -> bool {
        matches!(&self.body, Body::Validate(validate) if validate.failure_action.may_enforce())
            || self.enforces_images()
    }

    fn enforces_images(&self) -> bool {
        matches!(&self.body, Body::VerifyImages(verify) if verify.may_enforce())
    }

    pub(crate) fn checks_pod_security(&self) -> bool {
        matches!(&self.body, Body::Validate(validate) if validate.checks_pod_security())
    }

    /// For a generate rule.
    pub fn lifecycle(&self) -> Option<Lifecycle> {
        match &self.body {
            Body::Generate(generate) => Some(generate.lifecycle),
            _ => None,
        }
    }

    /// Whether a mutate-existing rule also runs for stored triggers when its policy changes.
    pub fn runs_on_policy_update(&self) -> bool {
        matches!(&self.body, Body::MutateExisting(mutate) if mutate.on_policy_update)
    }

    /// For a delete rule.
    pub fn deletion(&self) -> Option<&Deletion> {
        match &self.body {
            Body::Delete(deletion) => Some(deletion),
            _ => None,
        }
    }
}
