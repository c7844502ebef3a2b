//! One set of policies, and how it judges a trial.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use anyhow::{Result, bail, ensure};
use expr::Moment;
use policy_model::{
    Action, Config, Exposure, Outcome, PolicyKind, PolicySet, Presence, Rounds, Sequence, Trace,
    Verdict, object,
};
use serde_json::Value;

use super::Options;
use super::lookups::{Outside, Surroundings};
use crate::{
    derive::{Feedback, RuleId, Source, Trial},
    input::{
        files,
        load::{self, Policies},
        manifests,
        remote::Remote,
    },
    output::warn,
};

pub struct Side {
    pub set: PolicySet,
    config: Config,
    policies: Policies,
    bindings: Vec<Value>,
}

/// What the requester and the reports see.
#[derive(PartialEq)]
pub struct Judgement {
    pub denied: bool,
    /// Whether an Audit rule reports it.
    pub flagged: bool,
    /// The object, if it is admitted and changed.
    pub mutated: Option<Value>,
}

pub struct Judged<'s> {
    pub judgement: Judgement,
    pub outcomes: Vec<Outcome<'s>>,
    /// Whether the mutations may hold values of Secrets.
    pub exposure: Exposure,
    /// A digest of the way through the rules.
    steps: u64,
}

/// A trial, as both sides judge it.
pub struct Compared<'s> {
    pub trial: Trial,
    pub sides: [Judged<'s>; 2],
    /// The look-ups that had no source.
    pub unavailable: BTreeSet<&'static str>,
}

impl Side {
    pub fn load(argument: &str, options: &Options, remote: &mut Remote) -> Result<Self> {
        let documents =
            manifests::flatten_lists(files::read_all(&remote.resolve(&[argument.to_owned()])?)?);
        let bindings: Vec<_> = documents
            .iter()
            .map(|it| &it.value)
            .filter(|it| load::is_binding(it))
            .cloned()
            .collect();
        let mut policies = Policies::default();
        policies.add(documents)?;
        ensure!(!policies.policies.is_empty(), "no policy in {argument}");
        policies.confine_exceptions(&options.exception_namespace)?;
        let mut origins = HashMap::new();
        for (reference, document) in &policies.documents {
            if let Some(first) = origins.insert(reference.to_string(), &document.origin) {
                bail!("{reference} is in {first} and in {}; a cluster keeps one", document.origin);
            }
            let is_bound =
                bindings.iter().any(|it| object::text(it, "/spec/policyName") == reference.name);
            if PolicyKind::of(PolicyKind::NATIVE, &document.value).is_some() && !is_bound {
                warn(format_args!(
                    "{}: no binding names {reference}; it is compared as if one enforced it, but has no effect in a cluster",
                    document.origin
                ));
            }
        }
        let cluster = options.as_guest.clone().unwrap_or_default();
        let set =
            PolicySet::as_in_cluster(policies.policies.clone(), &policies.exceptions_in(&cluster));
        let hint = "--as-guest compares in another cluster";
        policies.left_out(&cluster).for_each(|it| warn(format_args!("{argument}: {it}; {hint}")));
        if options.as_guest.is_none() && set.rules().any(|it| it.needs.cluster) {
            warn(format_args!("{argument}: `cluster` is home in every request; {hint}"));
        }
        Ok(Self { set, config: Config { cluster, ..Config::default() }, policies, bindings })
    }

    pub fn is_left_out(&self) -> bool {
        self.set.policies().iter().all(|it| it.presence(&self.config.cluster) == Presence::Absent)
    }

    pub fn sources(&self) -> Vec<Source<'_>> {
        let documents = self.policies.documents.iter().map(|(reference, document)| Source {
            document: &document.value,
            policy: self
                .policies
                .policies
                .iter()
                .find(|it| it.reference() == reference)
                .map(|it| &**it),
        });
        documents
            .chain(self.bindings.iter().map(|document| Source { document, policy: None }))
            .collect()
    }

    fn judge(&self, trial: &Trial, lookups: &Outside<'_>) -> Judged<'_> {
        let config = &self.config;
        let trace = Trace::default();
        let sequence = Sequence { trace: Some(&trace), ..Sequence::new(lookups, config) };
        let mut candidates = self.set.select_for(Rounds::Both, &trial.request);
        candidates
            .retain(|it| it.rule.takes_requests() && it.policy.applies(it.rule, &config.cluster));
        let decision = sequence.admit(Rounds::Both, &trial.request, &candidates);
        let admitted = decision.object.filter(|_| !decision.denied).map(|it| trial.kept(it));
        let judgement = Judgement {
            denied: decision.denied,
            flagged: decision.validations.iter().any(|it| !it.enforced && is_violation(it)),
            mutated: admitted.filter(|it| *it != trial.kept(trial.request.object.clone())),
        };
        let attempts = trace.into_attempts();
        let steps = attempts.iter().flat_map(|attempt| {
            attempt.steps.iter().map(|it| (attempt.rule, &it.field, &it.inside, it.holds))
        });
        let steps = digest(steps.collect::<BTreeSet<_>>());
        let mut outcomes = decision.mutations;
        outcomes.extend(decision.validations);
        Judged { judgement, outcomes, exposure: decision.exposure, steps }
    }
}

pub fn is_violation(outcome: &Outcome<'_>) -> bool {
    match outcome.verdict {
        Verdict::Fail => true,
        Verdict::Error => outcome.policy.settings().fail_closed,
        Verdict::Pass | Verdict::Skip => false,
    }
}

/// Whether rules of this action take part in admission.
pub fn is_compared(action: Action) -> bool {
    matches!(action, Action::Validate | Action::Mutate | Action::VerifyImages)
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl<'s> Compared<'s> {
    pub fn new(
        trial: Trial,
        sides: [&'s Side; 2],
        surroundings: &Surroundings<'_>,
        moment: &Moment,
    ) -> Self {
        // A mutation reads the definition of its object's kind.
        let mut rules = sides.iter().flat_map(|it| it.set.rules());
        let world = surroundings
            .world(&trial, rules.any(|it| it.needs.outside || it.rule.action() == Action::Mutate));
        let mut unavailable = BTreeSet::new();
        let sides = sides.map(|side| {
            let lookups = Outside::new(&trial, surroundings, &world, &side.set);
            let judged = moment.replay(|| side.judge(&trial, &lookups));
            unavailable.extend(lookups.unavailable.take());
            judged
        });
        Self { trial, sides, unavailable }
    }

    pub fn differs(&self) -> bool {
        self.sides[0].judgement != self.sides[1].judgement
    }

    pub fn feedback(&self) -> Feedback {
        let outcomes = || self.sides.iter().flat_map(|it| &it.outcomes);
        let judgements = self.sides.each_ref().map(|Judged { judgement, .. }| {
            let patch = judgement
                .mutated
                .as_ref()
                .map(|it| json_patch::diff(&self.trial.request.object, it));
            (judgement.denied, judgement.flagged, patch.map(|it| it.len()))
        });
        let verdicts = self.sides.each_ref().map(|side| {
            let verdicts = side
                .outcomes
                .iter()
                .map(|it| (it.policy.name(), it.rule.name(), it.verdict.as_str()));
            verdicts.collect::<Vec<_>>()
        });
        Feedback {
            judgement: digest(judgements),
            verdicts: digest((judgements, verdicts)),
            steps: digest(self.sides.each_ref().map(|it| it.steps)),
            violated: outcomes()
                .filter(|it| is_violation(it))
                .map(|it| RuleId::of(it.rule))
                .collect(),
            passes: outcomes().filter(|it| it.verdict == Verdict::Pass).count(),
        }
    }
}
