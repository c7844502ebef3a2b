//! Rewrites a test's expected results, by what the policies really give before and after.

use anyhow::{Result, bail, ensure};
use policy_model::{ObjectRef, PolicyKind};
use serde_json::{Value, json};

use super::{conversion::Rule, values};
use crate::{
    input::origin::Place,
    judge::{
        Audit, Judgement, RuleResult,
        manifest::{Expectation, is_named},
    },
    output::{error, note, warn},
};

/// One entry of `results`.
pub struct Row<'r> {
    pub expected: &'r Expectation,
    pub written: &'r Value,
    pub place: Place<'r>,
    /// What the original policies make of each resource.
    pub before: &'r [Judgement<'r>],
    /// The same for the converted ones.
    pub after: &'r [Judgement<'r>],
    pub values: &'r Value,
}

/// What one converted policy is expected to give, and for which resources.
struct Claim<'r> {
    policy: ObjectRef,
    result: &'r str,
    objects: Vec<&'r ObjectRef>,
}

/// The entries that take the place of one.
#[derive(Default)]
pub struct Rewritten {
    pub rows: Vec<Value>,
    /// The converted policy does not meet an expectation that the original does.
    pub differs: bool,
}

impl<'r> Row<'r> {
    /// `rules` are those of the policy that it names.
    pub fn convert(&self, rules: &[&Rule]) -> Result<Rewritten> {
        let Expectation { policy, rule: name, .. } = self.expected;
        let rules: Vec<_> =
            rules.iter().filter(|it| name.is_empty() || it.is_named(name)).collect();
        ensure!(!rules.is_empty(), "{policy} has no rule {name}");
        let Some(first) = rules.iter().flat_map(|it| it.policies()).next() else {
            bail!("its rule is not converted");
        };
        let mut rewritten = Rewritten::default();
        let mut claims = Vec::new();
        let mut is_narrowed = false;
        for (before, after) in self.before.iter().zip(self.after) {
            if !self.names(&before.subject) {
                continue;
            }
            let is_reached = before.results.iter().any(|it| self.is_about(it));
            for rule in &rules {
                let mut own = before.results.iter().filter(|it| is_of(it, rule));
                let old = statuses(own.clone().filter(|it| self.is_about(it)));
                let new = results(rule, after);
                // Its rule was an autogen rule for another kind, or another of the policy's rules.
                if old.is_empty() && own.next().is_some() {
                    note(format_args!(
                        "{}: {} is left out, since {name} does not match it",
                        self.place, before.subject
                    ));
                    is_narrowed = true;
                    continue;
                }
                if old.is_empty() && new.is_empty() && (is_reached || !self.means(&before.subject))
                {
                    continue;
                }
                let Some(policy) = new.first().map(|it| it.0.clone()).or(rule.policies().next())
                else {
                    continue;
                };
                let new: Vec<_> =
                    new.into_iter().filter(|it| it.0 == policy).map(|it| it.1).collect();
                let result = self.expectation(&old, &new);
                if meets(&self.expected.result, &old) && !holds(result, &old, &new) {
                    rewritten.differs = true;
                    if !self.report(rule, &before.subject, &new) {
                        is_narrowed = true;
                        continue;
                    }
                } else if !meets(result, &new) {
                    warn(format_args!(
                        "{}: the original does not give {result} for {} either",
                        self.place, before.subject
                    ));
                }
                add(&mut claims, policy, result, &before.subject);
            }
        }
        rewritten.rows = match claims.as_slice() {
            [] if !is_narrowed => vec![self.renamed(&first, &self.expected.result)],
            [only] if !is_narrowed => vec![self.renamed(&only.policy, only.result)],
            _ => claims.iter().map(|it| self.narrowed(it)).collect(),
        };
        Ok(rewritten)
    }

    fn is_about(&self, result: &RuleResult) -> bool {
        self.expected.names_policy(result.policy) && self.expected.names_rule(result.rule)
    }

    fn names(&self, object: &ObjectRef) -> bool {
        let Expectation { resources, resource_specs, .. } = self.expected;
        resources.is_empty() && resource_specs.is_empty()
            || resources.iter().any(|name| is_named(object, name))
            || resource_specs.iter().any(|spec| spec.names(object))
    }

    /// Whether `kanon test` holds it against the row that no rule matches this object.
    fn means(&self, object: &ObjectRef) -> bool {
        let Expectation { resources, resource_specs, kind, .. } = self.expected;
        let is_its_kind = |it: &Judgement| it.subject.kind == *kind && self.names(&it.subject);
        !(resources.is_empty() && resource_specs.is_empty())
            && (object.kind == *kind || !self.before.iter().any(is_its_kind))
    }

    /// A violation stays one, and so does what is none.
    fn expectation(&self, old: &[&str], new: &[&str]) -> &'r str {
        let expected = self.expected.result.as_str();
        let became = |result| meets(expected, old) && !new.is_empty() && meets(result, new);
        match expected {
            "skip" if became("pass") => "pass",
            "error" if became("fail") => "fail",
            // The failure of an unscored policy.
            "error" if became("warn") => "warn",
            _ => expected,
        }
    }

    /// Says that the converted policy gives another result, and returns whether the row stays.
    fn report(&self, rule: &Rule, object: &ObjectRef, new: &[&str]) -> bool {
        let stranded = values::stranded(self.values, rule);
        match &stranded {
            Some(path) => error(format_args!(
                "{}: {object} is left out: no variable of the converted policy takes the value {path}",
                self.place
            )),
            None => error(format_args!(
                "{}: {rule} gives {} for {object}, but converted it gives {}",
                self.place,
                self.expected.result,
                new.first().unwrap_or(&"no result"),
            )),
        }
        stranded.is_none()
    }

    fn renamed(&self, policy: &ObjectRef, result: &str) -> Value {
        let mut row = self.written.as_object().cloned().unwrap_or_default();
        row.retain(|key, _| !matches!(key.as_str(), "rule" | "status") && !key.ends_with("Policy"));
        let flag = match PolicyKind::NATIVE.iter().any(|it| it.kind == policy.kind) {
            true => "isValidatingAdmissionPolicy",
            false => "isValidatingPolicy",
        };
        row.insert("policy".into(), values::key(policy).into());
        row.insert(flag.into(), true.into());
        row.insert("result".into(), result.into());
        row.into()
    }

    /// A row for some of the resources. One whose name is ambiguous is named with its type.
    fn narrowed(&self, claim: &Claim) -> Value {
        let mut names = Vec::new();
        let mut specs = Vec::new();
        for object in &claim.objects {
            let is_clear = |name: &String| {
                let mut all = self.before.iter().map(|it| &it.subject);
                all.all(|it| !is_named(it, name) || claim.objects.contains(&it))
            };
            match [object.name.clone(), values::key(object)].into_iter().find(is_clear) {
                Some(name) if names.contains(&name) => {}
                Some(name) => names.push(name),
                None => {
                    let ObjectRef { kind, namespace, name, .. } = object;
                    let gvk = object.gvk();
                    specs.push(json!({
                        "group": gvk.group, "version": gvk.version, "kind": kind,
                        "namespace": namespace, "name": name,
                    }));
                }
            }
        }
        // A name that no resource has is a fault of the test, which must still show.
        let is_unknown = |name: &&String| !self.before.iter().any(|it| is_named(&it.subject, name));
        names.extend(self.expected.resources.iter().filter(is_unknown).cloned());
        let mut row = self.renamed(&claim.policy, claim.result);
        if let Some(row) = row.as_object_mut() {
            row.extend([
                ("resources".into(), names.into()),
                ("resourceSpecs".into(), specs.into()),
            ]);
            row.retain(|_, value| value.as_array().is_none_or(|it| !it.is_empty()));
        }
        row
    }
}

fn is_of(result: &RuleResult, rule: &Rule) -> bool {
    *result.policy.reference() == ObjectRef::of(&rule.policy.value)
        && rule.is_named(result.rule.name())
}

fn statuses<'j>(results: impl Iterator<Item = &'j RuleResult<'j>>) -> Vec<&'static str> {
    results.map(|it| it.status(Audit::Fails)).collect()
}

/// What the policies that a rule became give. Of two, the one that does not skip comes first.
fn results(rule: &Rule, after: &Judgement) -> Vec<(ObjectRef, &'static str)> {
    let own =
        after.results.iter().filter(|it| rule.policies().any(|own| own == *it.policy.reference()));
    let mut results: Vec<_> =
        own.map(|it| (it.policy.reference().clone(), it.status(Audit::Fails))).collect();
    results.sort_by_key(|(_, status)| *status == "skip");
    results
}

/// As `kanon test` sees it: what no rule matches is admitted.
fn meets(expected: &str, statuses: &[&str]) -> bool {
    statuses.iter().all(|it| *it == expected)
        && (!statuses.is_empty() || matches!(expected, "pass" | "skip"))
}

/// The same, but a pass that was tested must still be.
fn holds(expected: &str, old: &[&str], new: &[&str]) -> bool {
    meets(expected, new) && (expected == "skip" || old.is_empty() || !new.is_empty())
}

fn add<'r>(claims: &mut Vec<Claim<'r>>, policy: ObjectRef, result: &'r str, object: &'r ObjectRef) {
    match claims.iter_mut().find(|it| it.policy == policy && it.result == result) {
        Some(claim) => claim.objects.push(object),
        None => claims.push(Claim { policy, result, objects: vec![object] }),
    }
}
