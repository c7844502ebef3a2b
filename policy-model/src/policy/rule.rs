//! The one form that every kind of policy compiles to.

use std::{collections::BTreeMap, sync::Arc};

use expr::Template;
use internment::ArcIntern;

use crate::{
    action::{body::Body, delete::Deletion, generate::lifecycle::Lifecycle, mutate::Mutate},
    language::{
        access::Access, cel::RuleCel, conditions::Conditions, context::Binding, invalid::Invalid,
        matching::Matcher, needs::Needs, paths::Paths,
    },
    resource::{
        images::Extractors,
        interest::Interest,
        kinds::KindSelector,
        request::{Operation, Request},
        secret,
    },
    runtime::{rule_info::Action, subresources},
};

/// A matcher, lazy bindings, gates and an action.
#[derive(Debug)]
pub struct Rule {
    pub(crate) name: String,
    pub(crate) field: Arc<str>,
    pub(crate) autogen: bool,
    /// Most rules match what many others do, so equal matchers and interests are held once.
    pub(crate) matcher: ArcIntern<Matcher>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) preconditions: Conditions,
    /// Conditions that are part of matching, so that they leave no result if false.
    pub(crate) filter: Option<Box<RuleCel>>,
    pub(crate) cel: Option<Box<RuleCel>>,
    /// The message of the skip where the conditions of `cel` do not hold.
    pub(crate) unmet_message: &'static str,
    pub(crate) body: Body,
    pub(crate) properties: BTreeMap<String, Template>,
    pub(crate) image_extractors: Extractors,
    pub(crate) needs: Needs,
    pub(crate) gate_needs: Needs,
    pub(crate) gate_paths: Paths,
    pub(crate) action_paths: Paths,
    pub(crate) interests: ArcIntern<Vec<Interest>>,
    pub(crate) accesses: Vec<Access>,
    /// What it clones.
    pub(crate) sources: Vec<Access>,
    pub(crate) skips_background_requests: bool,
    pub(crate) takes_requests: bool,
    pub(crate) for_payloads: bool,
    /// See [`subresources::pod_operations`]. The API server does that for none of its own policies.
    pub(crate) follows_pods: bool,
    /// Why the rule as written does not compile, if this one stands in for it.
    pub(crate) fault: Option<Invalid>,
}

impl Rule {
    pub(crate) fn new(name: &str, matcher: Matcher, body: Body) -> Self {
        Self {
            name: name.into(),
            field: "spec".into(),
            autogen: false,
            matcher: matcher.into(),
            bindings: Vec::new(),
            preconditions: Conditions::default(),
            body,
            properties: BTreeMap::new(),
            image_extractors: Extractors::new(),
            needs: Needs::default(),
            gate_needs: Needs::default(),
            gate_paths: Paths::default(),
            action_paths: Paths::default(),
            interests: ArcIntern::default(),
            accesses: Vec::new(),
            sources: Vec::new(),
            skips_background_requests: true,
            takes_requests: true,
            for_payloads: false,
            follows_pods: true,
            filter: None,
            cel: None,
            unmet_message: "skip",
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

    /// Whether its text shows that it copies stored objects.
    pub fn clones(&self) -> bool {
        !self.sources.is_empty()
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

    /// Whether its expressions can read the values of the Secret that it is run on.
    pub(crate) fn reads_secret_values(&self) -> bool {
        let reaches = |path: &[String]| match path.split_first() {
            None => true,
            Some((name, rest)) => {
                matches!(name.as_str(), "object" | "oldObject") && secret::may_hold_values(rest)
            }
        };
        // In a delete rule the object is also `target`.
        self.action() == Action::Delete
            || self.gate_paths.iter().chain(self.action_paths.iter()).any(reaches)
    }

    /// Whether it writes other objects than the one that it matches, and so maybe elsewhere.
    pub(crate) fn has_targets(&self) -> bool {
        matches!(self.action(), Action::Generate | Action::MutateExisting)
    }

    /// The kinds that it matches and that do not exist. Lists of groups, versions and resources
    /// stand for all their combinations, so a resource is missing only if none of its is served.
    pub fn unserved(&self, is_served: &dyn Fn(&KindSelector) -> bool) -> Vec<&KindSelector> {
        self.matcher.unserved(is_served)
    }

    /// See [`subresources::pod_operations`].
    pub(crate) fn pod_operations(&self, request: &Request) -> impl Iterator<Item = Operation> {
        let interests = if self.follows_pods { &self.interests[..] } else { &[] };
        subresources::pod_operations(self.action(), interests, request)
    }
}
