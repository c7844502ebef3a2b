//! Holds each look-up and write of a rule to its author's rights, once its variables are filled in.

use serde_json::Value;

use super::{
    Author, Right, Unfit,
    declared::{generating, to_write},
};
use crate::{
    Action, Candidate, Evaluation, Gvk, KindSelector, Served, document::text_at, scope::View,
    stored,
};

/// A rule at work, whose policy has an author. Others have no such limits.
struct Confined<'a> {
    evaluation: &'a Evaluation<'a>,
    author: &'a Author,
    namespace: &'a str,
}

impl<'a> Confined<'a> {
    fn new(evaluation: &'a Evaluation<'a>, candidate: &Candidate<'a>) -> Option<Self> {
        let (author, namespace) = candidate.policy.author().zip(candidate.policy.namespace())?;
        Some(Self { evaluation, author, namespace })
    }

    fn ask(&self, rights: Vec<Right>) -> Result<(), Unfit> {
        self.author.require(self.namespace, rights, self.evaluation.lookups)
    }

    /// The right that `make` gives for the resource of the request.
    fn ask_for_subject(&self, make: impl Fn(&Served, &str) -> Right) -> Result<(), Unfit> {
        let request = self.evaluation.request;
        let gvk = request.resource_kind().clone();
        let subresource = request.sub_resource.clone();
        let plural = request.resource.resource.clone();
        let mut kind = Served { gvk, plural, subresource, ..Served::default() };
        let holds = |kind: &Served| self.author.holds(&make(kind, &request.name));
        // A rule for Pods meets these by itself.
        let is_implied = matches!(&*kind.subresource, "ephemeralcontainers" | "resize");
        if holds(&kind) || is_implied && holds(&kind.parent()) {
            return Ok(());
        }
        // The plural of a stored object's request may be a guess.
        let served = super::served(self.evaluation.lookups, &KindSelector::from(&kind.gvk));
        kind.plural = served.into_iter().next().map_or(kind.plural, |it| it.plural);
        self.ask(vec![make(&kind, &request.name)])
    }
}

impl Evaluation<'_> {
    /// Whether the rule may meet this request: its kind may have come after the policy did. One
    /// that could deny it passes it by, since even an error would.
    pub(crate) fn is_for_author(&self, candidate: &Candidate<'_>) -> Result<bool, String> {
        let Some(confined) = Confined::new(self, candidate) else { return Ok(true) };
        let (policy, rule) = (candidate.policy, candidate.rule);
        let asked = confined.ask_for_subject(|kind, name| match rule.action() {
            Action::Delete => Right::on("delete", kind, name),
            _ => policy.right_to_meet(rule, kind, name),
        });
        let judges =
            matches!(rule.action(), Action::Validate | Action::VerifyImages | Action::Mutate);
        match asked {
            Ok(()) => Ok(true),
            Err(Unfit::Lacks { .. }) if judges => Ok(false),
            Err(unfit) => Err(self.lookup_failed(unfit.to_string())),
        }
    }

    /// Whether a background rule may have the request denied, when it cannot be handed over.
    pub fn may_deny(&self, candidate: &Candidate<'_>) -> bool {
        Confined::new(self, candidate).is_none_or(|it| it.ask_for_subject(to_write).is_ok())
    }
}

impl View<'_> {
    fn require(&self, rights: impl FnOnce() -> Result<Vec<Right>, String>) -> Result<(), String> {
        let Some(confined) = Confined::new(self.evaluation, self.candidate) else { return Ok(()) };
        // The right may be granted later, so nothing is concluded from its absence.
        confined.ask(rights()?).map_err(|unfit| self.evaluation.lookup_failed(unfit.to_string()))
    }

    pub(crate) fn check_right(&self, right: impl FnOnce() -> Right) -> Result<(), String> {
        self.require(|| Ok(vec![right()]))
    }

    /// A GET, or with a body a POST.
    pub(crate) fn check_call(&self, path: &str, body: Option<&Value>) -> Result<(), String> {
        self.require(|| {
            let right = Right::of_call(path, body.is_some());
            let right = right.ok_or_else(|| format!("{path:?} names no resource"))?;
            let mut rights = Vec::new();
            if let Some(body) = body {
                let kinds =
                    KindSelector::of_resource(&format!("{}/*", right.group), &right.resource);
                let kind = stored::resolve_one(self, &kinds, true)?;
                rights = Right::of_content(&kind.gvk, &Value::Null, body, || Ok(kind.clone()))?;
            }
            rights.push(right);
            Ok(rights)
        })
    }

    /// A SubjectAccessReview with this spec.
    pub(crate) fn check_review(&self, spec: &Value) -> Result<(), String> {
        let asked = text_at(spec, &["resourceAttributes", "namespace"]);
        self.check_right(|| {
            Right::to_review(self.candidate.policy.namespace().filter(|it| *it == asked))
        })
    }

    pub(crate) fn check_generated(
        &self,
        kind: &Served,
        name: &str,
        object: &Value,
    ) -> Result<(), String> {
        self.require(|| {
            let mut rights =
                Right::of_content(&kind.gvk, &Value::Null, object, || Ok(kind.clone()))?;
            let verbs = generating(self.candidate.rule).iter();
            rights.extend(
                verbs.map(|&it| Right::on(it, kind, if it == "create" { "" } else { name })),
            );
            Ok(rights)
        })
    }

    /// What a mutation has put into an object.
    pub(crate) fn check_mutated(&self, before: &Value, after: &Value) -> Result<(), String> {
        self.require(|| {
            let gvk = Gvk::of(before);
            let kind = || stored::resolve_one(self, &KindSelector::from(&gvk), true);
            Right::of_content(&gvk, before, after, kind)
        })
    }
}
