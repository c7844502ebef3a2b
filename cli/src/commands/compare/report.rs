//! What `compare` prints and saves.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufWriter, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use policy_model::{Action, Exposure, MASK, Policy, Request, Rule, UserInfo, Verdict, document};
use serde::Serialize;
use serde_json::{Value, json};

use super::side::{Compared, Judged, Side, is_compared};
use crate::output::to_yaml;

const SIDES: [&str; 2] = ["OLD", "NEW"];

/// What the tried requests came to.
#[derive(Default)]
pub struct Tally {
    pub given: usize,
    pub derived: usize,
    /// As OLD judged them.
    denied: usize,
    flagged: usize,
    mutated: usize,
    /// The verdicts that each side's rules gave.
    verdicts: BTreeMap<(&'static str, String), BTreeSet<&'static str>>,
    /// How many requests met each look-up without a source.
    unavailable: BTreeMap<&'static str, usize>,
}

impl Tally {
    pub fn add(&mut self, compared: &Compared<'_>) {
        let judgement = &compared.sides[0].judgement;
        self.denied += usize::from(judgement.denied);
        self.flagged += usize::from(judgement.flagged);
        self.mutated += usize::from(judgement.mutated.is_some());
        for (side, judged) in SIDES.into_iter().zip(&compared.sides) {
            for outcome in &judged.outcomes {
                let rule = (side, name(outcome.policy, outcome.rule));
                self.verdicts.entry(rule).or_default().insert(outcome.verdict.as_str());
            }
        }
        compared.unavailable.iter().for_each(|it| *self.unavailable.entry(it).or_default() += 1);
    }

    /// What the search did not see of a rule.
    fn gap(&self, side: &'static str, policy: &Policy, rule: &Rule) -> Option<&'static str> {
        let verdicts = self.verdicts.get(&(side, name(policy, rule)));
        let gave = |verdict: Verdict| verdicts.is_some_and(|it| it.contains(verdict.as_str()));
        match (gave(Verdict::Pass), gave(Verdict::Fail), gave(Verdict::Error)) {
            _ if !is_compared(rule.action()) || !rule.takes_requests() => {
                Some("does not act at admission, and is not compared")
            }
            (false, false, false) => Some("was reached by no request"),
            (false, false, true) => Some("gave only errors"),
            (true, false, _) if rule.action() != Action::Mutate => {
                Some("was violated by no request")
            }
            (false, true, _) => Some("was passed by no request"),
            _ => None,
        }
    }
}

/// A rule that autogen has made counts as the one that it was made from.
fn name(policy: &Policy, rule: &Rule) -> String {
    let written = policy.rules().iter().find(|it| it.field() == rule.field() && !it.is_autogen());
    match written.unwrap_or(rule).name() {
        "" => policy.key(),
        rule => format!("{}/{rule}", policy.key()),
    }
}

pub fn agreement(tally: &Tally, sides: [&Side; 2], out: &mut dyn Write) -> Result<()> {
    let Tally { given, derived, denied, flagged, mutated, .. } = tally;
    writeln!(
        out,
        "No difference in {} requests: {given} given and {derived} derived.",
        given + derived
    )?;
    writeln!(out, "Both sides denied {denied}, flagged {flagged} and mutated {mutated}.")?;
    let mut gaps = BTreeSet::new();
    for (position, (side, Side { set, .. })) in SIDES.into_iter().zip(sides).enumerate() {
        for rule in set.rules() {
            let gap = tally.gap(side, rule.policy, rule.rule);
            gaps.extend(
                gap.map(|gap| {
                    (position, format!("{side}: {} {gap}.", name(rule.policy, rule.rule)))
                }),
            );
        }
    }
    gaps.iter().try_for_each(|(_, gap)| writeln!(out, "{gap}"))?;
    for (what, count) in &tally.unavailable {
        writeln!(
            out,
            "For {count} requests, {what} could not be looked up, so what follows from it is not compared."
        )?;
    }
    Ok(writeln!(out, "This is a search, and no proof that the two are the same.")?)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Difference<'d> {
    request: Shown<'d>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace_object: Option<&'d Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stored: &'d [Value],
    old: Results<'d>,
    new: Results<'d>,
}

/// A request, less what its objects tell.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'d> {
    operation: &'static str,
    resource: String,
    name: &'d str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'d str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    user_info: &'d Option<UserInfo>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    roles: &'d [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    cluster_roles: &'d [String],
    #[serde(skip_serializing_if = "Value::is_null")]
    object: &'d Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    old_object: &'d Value,
}

#[derive(Serialize)]
struct Results<'d> {
    allowed: bool,
    flagged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Value>,
    results: Vec<RuleResult<'d>>,
}

#[derive(Serialize)]
struct RuleResult<'d> {
    policy: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    rule: &'d str,
    result: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    message: &'d str,
}

fn results<'d>(judged: &'d Judged<'_>, request: &Request) -> Results<'d> {
    let results = judged.outcomes.iter().map(|it| RuleResult {
        policy: it.policy.key(),
        rule: it.rule.name(),
        result: it.verdict.as_str(),
        message: if it.verdict == Verdict::Pass { "" } else { it.message.trim() },
    });
    let patch = |mutated| {
        let mut patch = json!(json_patch::diff(&request.object, mutated));
        let operations = patch.as_array_mut().filter(|_| judged.exposure == Exposure::Secrets);
        let values = operations.into_iter().flatten().filter_map(|it| it.get_mut("value"));
        values.for_each(|value| *value = MASK.into());
        patch
    };
    Results {
        allowed: !judged.judgement.denied,
        flagged: judged.judgement.flagged,
        patch: judged.judgement.mutated.as_ref().map(patch),
        results: results.collect(),
    }
}

fn summary(judged: &Judged<'_>) -> String {
    let judgement = &judged.judgement;
    let verb = match judgement.denied {
        true => "denies",
        false if judgement.mutated.is_some() => "mutates",
        false => "admits",
    };
    format!("{verb}{}", if judgement.flagged { " and flags" } else { "" })
}

/// One YAML document.
pub fn difference(compared: &Compared<'_>, tally: &Tally, out: &mut dyn Write) -> Result<()> {
    let Compared { trial, sides: [old, new], unavailable } = compared;
    let request = &trial.request;
    match [summary(old), summary(new)] {
        [old, new] if old == new => {
            writeln!(out, "# OLD and NEW mutate this request differently.")?
        }
        [old, new] => writeln!(out, "# OLD {old} this request, and NEW {new} it.")?,
    }
    writeln!(
        out,
        "# It is the smallest difference found in {} requests.",
        tally.given + tally.derived
    )?;
    for what in unavailable {
        writeln!(out, "# Since {what} could not be looked up, a cluster may judge otherwise.")?;
    }
    // Every namespace has a name, and a label with it.
    let says_more = |it: &&Value| {
        document::labels(it).is_some_and(|it| it.len() > 1)
            || it.get("metadata").and_then(Value::as_object).is_some_and(|it| it.len() > 2)
            || it.as_object().is_some_and(|it| it.len() > 3)
    };
    let resource = format!("{}/{}", request.resource.resource, request.sub_resource);
    let difference = Difference {
        request: Shown {
            operation: request.operation.as_str(),
            resource: resource.trim_end_matches('/').into(),
            name: &request.name,
            namespace: request.home_namespace(),
            dry_run: request.dry_run,
            user_info: &request.user_info,
            roles: &trial.roles.roles,
            cluster_roles: &trial.roles.cluster_roles,
            object: &request.object,
            old_object: request.old_object.get(),
        },
        namespace_object: trial.namespace.as_ref().filter(says_more),
        stored: &trial.stored,
        old: results(old, request),
        new: results(new, request),
    };
    Ok(out.write_all(to_yaml(&difference)?.as_bytes())?)
}

/// It replaces only inputs that were saved before, so that a slip costs no policy.
pub fn create(path: &Path) -> Result<BufWriter<File>> {
    const START: &[u8] = br#"{"clusterRoles":"#;
    let name = path.display();
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(START.len() as u64).read_to_end(&mut start)?;
    }
    ensure!(start.is_empty() || start == START, "{name} holds something else than saved inputs");
    Ok(BufWriter::new(File::create(path).with_context(|| format!("cannot write {name}"))?))
}

/// One line of JSON.
pub fn save(compared: &Compared<'_>, file: &mut impl Write) -> Result<()> {
    let Compared { trial, sides: [old, _], .. } = compared;
    let line = json!({
        "request": trial.request,
        "namespaceLabels": trial.namespace.as_ref().and_then(document::labels),
        "namespaceObject": trial.namespace,
        "roles": trial.roles.roles,
        "clusterRoles": trial.roles.cluster_roles,
        "stored": trial.stored,
        "old": results(old, &trial.request),
    });
    Ok(writeln!(file, "{line}")?)
}
