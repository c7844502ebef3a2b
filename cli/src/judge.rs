//! Takes one resource through the policies, in the order of admission, for `apply`, `explain`,
//! `test` and `create`. It may use `world`, `input` and `output`.

pub mod counts;
pub mod excuses;
pub mod inputs;
pub mod manifest;
mod subject;

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use anyhow::Result;
use policy_model::{
    Action, Attempt, Candidate, Config, Evaluation, Generated, Gvk, Gvr, ObjectRef, Operation,
    Outcome, Policy, PolicySet, Request, Rounds, Rule, Sequence, Trace, Verdict,
};
use rayon::prelude::*;
use serde_json::Value;

pub use self::subject::Subject;
use crate::{
    output::Progress,
    world::sources::{Sources, World},
};

/// What the policies made of one subject.
pub struct Judgement<'s> {
    pub subject: ObjectRef,
    pub results: Vec<RuleResult<'s>>,
    /// Empty unless it was traced.
    pub attempts: Vec<Attempt>,
}

pub struct RuleResult<'s> {
    pub policy: &'s Policy,
    pub rule: &'s Rule,
    pub verdict: Verdict,
    pub message: Cow<'s, str>,
    pub enforced: bool,
    pub properties: BTreeMap<String, String>,
    pub effect: Effect,
}

/// What a rule would write.
pub enum Effect {
    None,
    /// The subject after this rule's policy and those before it.
    Mutated(Arc<Value>),
    /// The subject with its images verified.
    Pinned(Arc<Value>),
    Generated(Vec<Generated>),
    /// Another object, before and after this rule.
    Target {
        before: Value,
        after: Value,
    },
}

impl Effect {
    /// As the rule leaves them.
    pub fn objects(&self) -> Vec<&Value> {
        match self {
            Self::None => Vec::new(),
            Self::Mutated(object) | Self::Pinned(object) => vec![object],
            Self::Generated(all) => all.iter().map(|it| &it.object).collect(),
            Self::Target { after, .. } => vec![after],
        }
    }
}

/// What a failure of an Audit rule counts as.
#[derive(Clone, Copy, PartialEq)]
pub enum Audit {
    Fails,
    Warns,
}

impl<'s> RuleResult<'s> {
    fn new(outcome: Outcome<'s>, effect: Effect) -> Self {
        Self {
            policy: outcome.policy,
            rule: outcome.rule,
            verdict: outcome.verdict,
            message: outcome.message,
            enforced: outcome.enforced,
            properties: outcome.properties,
            effect,
        }
    }

    /// As in Kyverno, what would be deleted passes, and what would be kept fails.
    fn of_deletion(candidate: &Candidate<'s>, outcome: Option<Outcome<'s>>) -> Self {
        match outcome {
            Some(outcome) if outcome.verdict == Verdict::Pass => {
                Self { message: "resource matched".into(), ..Self::new(outcome, Effect::None) }
            }
            Some(outcome)
                if outcome.verdict == Verdict::Error || !outcome.exceptions.is_empty() =>
            {
                Self::new(outcome, Effect::None)
            }
            _ => Self {
                policy: candidate.policy,
                rule: candidate.rule,
                verdict: Verdict::Fail,
                message: "resource did not match".into(),
                enforced: false,
                properties: BTreeMap::new(),
                effect: Effect::None,
            },
        }
    }

    pub fn is_scored(&self) -> bool {
        self.policy.annotation("policies.kyverno.io/scored") != Some("false")
    }

    /// The result as a report spells it, in which some failures are only `warn`.
    pub fn status(&self, audit: Audit) -> &'static str {
        let is_audit =
            matches!(self.rule.action(), Action::Validate | Action::VerifyImages) && !self.enforced;
        match self.verdict {
            Verdict::Fail if !self.is_scored() || (audit == Audit::Warns && is_audit) => "warn",
            verdict => verdict.as_str(),
        }
    }
}

pub struct Judge<'s> {
    pub set: &'s PolicySet,
    pub world: &'s World,
    /// In place of the operation that the values give.
    pub operation: Option<Operation>,
    pub traced: bool,
}

impl<'s> Judge<'s> {
    /// On all cores.
    pub fn judge_all(&self, subjects: Vec<Subject>) -> Result<Vec<Judgement<'s>>> {
        let progress = Progress::new("resources", subjects.len());
        let judged = subjects.into_par_iter().map(|subject| self.judge(subject));
        judged.inspect(|_| progress.advance()).collect()
    }

    pub fn judge(
        &self,
        Subject { reference, mut object, request, .. }: Subject,
    ) -> Result<Judgement<'s>> {
        let sources = self.world.sources(self.set, &reference.name);
        // Values can give each policy an operation of its own.
        let operations = self.set.policies().iter().map(|policy| {
            self.world.values.amend(policy, &reference.name, &mut object);
            let given = self.world.values.operation(policy, &reference.name)?;
            Ok((
                &**policy,
                request.as_ref().map(|it| it.operation).or(self.operation).unwrap_or(given),
            ))
        });
        let operations = operations.collect::<Result<Vec<_>>>()?;
        let cluster = &self.world.values.cluster;
        let mut run = Run {
            request: match request {
                Some(saved) => self.saved_request(*saved),
                None => Request { payload: reference.kind.is_empty(), ..self.request(object) },
            },
            trace: self.traced.then(Trace::default),
            sources,
            // Without a cluster, only mocks answer a call to a service.
            config: Config {
                http_in_namespaced_policies: self.world.cluster.is_none(),
                cluster: cluster.clone(),
                ..Config::default()
            },
            results: Vec::new(),
        };
        let mut kinds: Vec<_> = operations.iter().map(|(_, operation)| *operation).collect();
        kinds.sort_unstable();
        kinds.dedup();
        for &operation in &kinds {
            run.set_operation(operation);
            let takes_part = |candidate: &Candidate| {
                let is_its_turn = |(policy, own): &(&Policy, Operation)| {
                    *own == operation && std::ptr::eq(*policy, candidate.policy)
                };
                candidate.rule.takes_requests()
                    && candidate.policy.applies(candidate.rule, cluster)
                    && (kinds.len() == 1 || operations.iter().any(is_its_turn))
            };
            let mut candidates = self.set.select_for(Rounds::Both, &run.request);
            candidates.retain(takes_part);
            run.admit(&candidates);
            let mut followers = self.set.select_followers(&run.request);
            followers.extend(self.set.select(Action::Delete, &run.request));
            followers.retain(takes_part);
            run.run_background_rules(&followers);
        }
        let attempts = run.trace.map(Trace::into_attempts).unwrap_or_default();
        Ok(Judgement { subject: reference, results: run.results, attempts })
    }

    fn saved_request(&self, mut request: Request) -> Request {
        if !request.sub_resource.is_empty() {
            // A review names only the parent's plural, and only a kind that a rule names matters.
            let Gvr { group, version, resource } = &request.resource;
            let named =
                self.set.rules().flat_map(|it| it.rule.interests()).map(|it| &it.kinds.kind);
            let mut kinds = named.chain([&request.kind.kind]).map(|kind| Gvk {
                group: group.clone(),
                version: version.clone(),
                kind: kind.clone(),
            });
            let describe = |gvk: &Gvk| self.world.store.kinds.describe(gvk.clone());
            request.parent_kind = kinds.find(|gvk| describe(gvk).plural == *resource);
        }
        request
    }

    fn request(&self, object: Value) -> Request {
        let mut request = Request::create(object);
        let served = (self.world.values.subresource(&request.kind))
            .unwrap_or_else(|| self.world.store.kinds.describe(request.kind.clone()));
        // An API server drops the namespace that a tool has given a cluster-scoped object.
        if !served.namespaced
            && served.subresource.is_empty()
            && !request.home_namespace().is_empty()
        {
            request.namespace.clear();
        }
        request.parent_kind = served.subresource_kind.map(|_| served.gvk.clone());
        request.resource =
            Gvr { group: served.gvk.group, version: served.gvk.version, resource: served.plural };
        request.sub_resource = served.subresource;
        request.user_info = self.world.user.as_ref().map(|user| user.user_info.clone());
        request
    }
}

struct Run<'s> {
    request: Request,
    sources: Sources<'s>,
    config: Config,
    trace: Option<Trace>,
    results: Vec<RuleResult<'s>>,
}

impl<'s> Run<'s> {
    /// There is only one state of the object, so an update changes nothing.
    fn set_operation(&mut self, operation: Operation) {
        let request = &mut self.request;
        if request.operation != operation {
            let object = request.subject().clone();
            let (new, old) = match operation {
                Operation::Create | Operation::Connect => (object, Value::Null),
                Operation::Update => (object.clone(), object),
                Operation::Delete => (Value::Null, object),
            };
            request.operation = operation;
            request.object = new;
            request.old_object = old.into();
        }
    }

    fn admit(&mut self, candidates: &[Candidate<'s>]) {
        let sequence = Sequence {
            trace: self.trace.as_ref(),
            keeps_versions: true,
            ..Sequence::new(&self.sources, &self.config)
        };
        let decision = sequence.admit(Rounds::Both, &self.request, candidates);
        if decision.object.is_some() {
            self.request = self.request.with_object(decision.object.as_ref()).into_owned();
        }
        let mutations = decision.mutations.into_iter().zip(decision.versions);
        self.results
            .extend(mutations.map(|(it, after)| RuleResult::new(it, Effect::Mutated(after))));
        let pinned = decision.object.filter(|_| decision.pinned).map(Arc::new);
        self.results.extend(decision.validations.into_iter().map(|outcome| {
            let pinned = pinned.clone().filter(|_| outcome.rule.action() == Action::VerifyImages);
            RuleResult::new(outcome, pinned.map_or(Effect::None, Effect::Pinned))
        }));
    }

    /// Runs what the background and cleanup controllers would.
    fn run_background_rules(&mut self, candidates: &[Candidate<'s>]) {
        let evaluation =
            Evaluation::new(&self.request, &self.sources, &self.config).traced(self.trace.as_ref());
        let result = RuleResult::new;
        for candidate in candidates {
            match candidate.rule.action() {
                Action::Generate => {
                    self.results.extend(evaluation.generate(candidate).map(|mut generation| {
                        if let Some(source) = generation.missing_sources.first() {
                            generation.outcome.verdict = Verdict::Error;
                            generation.outcome.message =
                                format!("source resource {source} not found").into();
                        }
                        result(generation.outcome, Effect::Generated(generation.objects))
                    }))
                }
                Action::MutateExisting => {
                    self.results.extend(evaluation.mutate_existing(candidate).into_iter().map(
                        |mutation| {
                            let target = mutation.target.map(|it| Effect::Target {
                                after: it.mutated.as_ref().unwrap_or(&it.object).unpack(),
                                before: it.object.unpack(),
                            });
                            result(mutation.outcome, target.unwrap_or(Effect::None))
                        },
                    ));
                }
                _ => self
                    .results
                    .push(RuleResult::of_deletion(candidate, evaluation.triggers(candidate))),
            }
        }
    }
}
