//! `kanon explain`: what `apply` finds, step by step.

mod steps;

use std::{io::Write, path::Path, ptr};

use anyhow::{Result, ensure};
use clap::Args;
use expr::wildcard;
use policy_model::{
    Action, Attempt, Candidate, Cluster, Generated, ObjectRef, Verdict, field_keys,
};
use serde_json::Value;

use self::steps::Explanation;
use crate::{
    input::{clusters, load::Policies},
    judge::{
        Audit, Effect, Judge, Judgement, RuleResult, Subject,
        counts::{Counts, warn_if_idle},
        inputs::{self, Inputs},
    },
    output::{diff, paint, to_yaml},
};

/// Where the lines about a rule begin.
const MARGIN: usize = 8;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    inputs: inputs::Options,
    /// Shows only the rules whose POLICY/RULE has this text, with * and ? as wildcards
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    rule: String,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let Inputs { policies, set, world, subjects, unlisted, _cluster } =
        Inputs::load(&options.inputs, kubeconfig)?;
    let wanted = format!("*{}*", options.rule);
    let rules: Vec<_> = set.rules().collect();
    let is_shown = |rule: &Candidate<'_>| wildcard::matches(&wanted, &name(rule));
    ensure!(
        options.rule.is_empty() || rules.iter().any(is_shown),
        "no rule is named {}",
        options.rule
    );
    let judge = Judge { set: &set, world: &world, operation: None, traced: true };
    let mut judgements = Vec::new();
    for subject in subjects {
        let mut judgement = judge.judge(subject.clone())?;
        let mut page = Page { policies: &policies, subject: &subject, judgement: &judgement, out };
        page.heading()?;
        let mut object = &subject.object;
        let mut tried = Vec::new();
        for attempt in &judgement.attempts {
            let Some(rule) = rules.get(attempt.rule) else { continue };
            if is_shown(rule) {
                page.attempt(rule, attempt, object)?;
            }
            object = attempt.mutated.as_ref().unwrap_or(object);
            tried.push(rule);
        }
        for rule in rules.iter().filter(|it| !it.rule.is_autogen() && is_shown(it)) {
            if !tried.iter().any(|it| is_same_source(it, rule)) {
                page.untried(rule, &rules, &world.values.cluster)?;
            }
        }
        judgement.attempts = Vec::new();
        judgements.push(judgement);
    }
    warn_if_idle(&judgements);
    let counts = Counts::of(&judgements, Audit::Fails);
    writeln!(out, "{counts}")?;
    out.flush()?;
    unlisted.check()?;
    Ok(counts.has_faults().into())
}

fn name(Candidate { policy, rule, .. }: &Candidate<'_>) -> String {
    format!("{}/{}", policy.key(), rule.name()).trim_end_matches('/').into()
}

/// Whether two rules are one, or come from one by autogen.
fn is_same_source(a: &Candidate<'_>, b: &Candidate<'_>) -> bool {
    ptr::eq(a.policy, b.policy) && a.rule.field() == b.rule.field()
}

/// What is printed of one subject.
struct Page<'a, 's> {
    policies: &'a Policies,
    subject: &'a Subject,
    judgement: &'a Judgement<'s>,
    out: &'a mut dyn Write,
}

impl Page<'_, '_> {
    fn heading(&mut self) -> Result<()> {
        let Subject { reference, origin, request, .. } = self.subject;
        let asked = request.as_ref().map(|request| {
            let user = request.user_info.as_ref().map_or("nobody", |it| &it.username);
            format!(", {} by {user}", request.operation.as_str())
        });
        let place =
            origin.as_ref().map_or("in the cluster".into(), |it| it.find(&[], &[]).to_string());
        let name = reference.to_string();
        Ok(writeln!(self.out, "{}{}  ({place})\n", name.trim(), asked.unwrap_or_default())?)
    }

    fn title(&mut self, rule: &Candidate<'_>, status: &str, enforced: Option<bool>) -> Result<()> {
        let action = match (rule.rule.action(), enforced) {
            (Action::Validate | Action::VerifyImages, Some(true)) => "enforce",
            (Action::Validate | Action::VerifyImages, Some(false)) => "audit",
            (Action::Validate, None) => "validate",
            (Action::VerifyImages, None) => "verify images",
            (Action::Mutate, _) => "mutate",
            (Action::MutateExisting, _) => "mutate existing",
            (Action::Generate, _) => "generate",
            (Action::Delete, _) => "delete",
        };
        let origin = self.policies.origin(rule.policy.reference());
        let place = origin.map(|it| format!(", {}", it.find(&field_keys(rule.rule.field()), &[])));
        let word = paint(&format!("{:<5}", status.to_uppercase()), status);
        Ok(writeln!(self.out, "  {word} {}  ({action}{})", name(rule), place.unwrap_or_default())?)
    }

    fn lines(&mut self, text: &str) -> Result<()> {
        Ok(text.lines().try_for_each(|line| writeln!(self.out, "{:MARGIN$}{line}", ""))?)
    }

    /// `mutated` is the object after the mutate rules so far.
    fn attempt(&mut self, rule: &Candidate<'_>, attempt: &Attempt, mutated: &Value) -> Result<()> {
        let all = self.judgement.results.iter();
        let results: Vec<_> = all.filter(|it| ptr::eq(it.rule, rule.rule)).collect();
        let first = results.first();
        self.title(
            rule,
            first.map_or("none", |it| it.status(Audit::Fails)),
            first.map(|it| it.enforced),
        )?;
        let explanation =
            Explanation { policies: self.policies, subject: self.subject, rule, attempt };
        self.lines(
            &explanation.text(results.iter().map(|it| it.verdict).find(|it| *it != Verdict::Pass)),
        )?;
        if let Some(after) = &attempt.mutated {
            self.lines(&diff([&attempt.object, after], ["before", "after"]))?;
        }
        if results.is_empty() {
            self.lines(if attempt.matched {
                "=> there is nothing to check"
            } else {
                "=> it does not match"
            })?;
        }
        for (position, result) in results.iter().enumerate() {
            if position > 0 {
                self.title(rule, result.status(Audit::Fails), None)?;
            }
            self.result(result, mutated)?;
        }
        Ok(writeln!(self.out)?)
    }

    fn result(&mut self, result: &RuleResult<'_>, mutated: &Value) -> Result<()> {
        match &result.effect {
            Effect::Pinned(pinned) => self.lines(&diff([mutated, pinned], ["before", "after"]))?,
            Effect::Target { before, after } => {
                let name = ObjectRef::of(before).to_string();
                self.lines(&format!(
                    "target {name}\n{}",
                    diff([before, after], ["before", "after"])
                ))?;
            }
            Effect::Generated(objects) => {
                for Generated { object, .. } in objects {
                    self.lines(
                        &to_yaml(object)?.lines().map(|it| format!("+ {it}\n")).collect::<String>(),
                    )?;
                }
            }
            Effect::None | Effect::Mutated(_) => {}
        }
        let said =
            if result.message.is_empty() { result.status(Audit::Fails) } else { &result.message };
        self.lines(&format!("=> {said}"))
    }

    fn untried(
        &mut self,
        rule: &Candidate<'_>,
        all: &[Candidate<'_>],
        cluster: &Cluster,
    ) -> Result<()> {
        self.title(rule, "none", None)?;
        if !rule.policy.applies(rule.rule, cluster) {
            let absence = clusters::absence(rule.policy, cluster).unwrap_or_default();
            self.lines(&format!("=> not tried: the policy {absence}"))?;
            return Ok(writeln!(self.out)?);
        }
        let interests = rule.rule.interests().iter().map(|interest| {
            let operations: Vec<_> = interest.operations.iter().map(|it| it.as_str()).collect();
            format!("{} ({})", interest.kinds, operations.join(", "))
        });
        let mut reach = interests.collect::<Vec<_>>().join(", ");
        if reach.is_empty() {
            reach = "JSON payloads".into();
        }
        if all.iter().any(|it| it.rule.is_autogen() && is_same_source(it, rule)) {
            reach += " and their controllers";
        }
        if let Some(namespace) = rule.policy.namespace() {
            reach += &format!(", in the namespace {namespace}");
        }
        if rule.policy.settings().first_rule_only {
            reach += ", unless an earlier rule has applied";
        }
        if !rule.rule.takes_requests() {
            reach += ", and only once they are stored";
        }
        self.lines(&format!("=> not tried: it is for {reach}"))?;
        Ok(writeln!(self.out)?)
    }
}
