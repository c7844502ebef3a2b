//! Holds each expectation against what the rules said.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use policy_model::{ListOrder, ObjectRef, PolicySet, Verdict};
use serde_json::Value;

use super::{Options, Ran, compare::Expected, coverage::Coverage};
use crate::{
    input::{clusters, origin::Origin},
    judge::{
        Audit, Effect, Judge, Judgement, RuleResult,
        manifest::{Expectation, Inputs, Manifest, is_named},
    },
};

/// One expectation for one resource.
pub struct Row {
    pub policy: String,
    pub rule: String,
    pub resource: String,
    pub passed: bool,
    pub reason: String,
    pub message: String,
    /// Of the resource, or else of the test.
    pub origin: Origin,
    /// It failed on nothing but the order of lists.
    misordered: bool,
}

pub fn run(manifest: &Manifest, origin: &Origin, options: &Options) -> Result<Ran> {
    let folder = origin.path().parent().unwrap_or(Path::new("."));
    let mut inputs = manifest.load(folder)?;
    inputs.policies.confine_exceptions(&options.exception_namespace)?;
    inputs.world.reads_registries = options.registry;
    let mut ran = run_on(&inputs, manifest, (folder, origin), options)?;
    if ran.rows.iter().any(|row| row.misordered) {
        // Expected objects are often Kyverno's output, so see whether its order explains them.
        inputs.world.list_order = ListOrder::Kyverno;
        let again = run_on(&inputs, manifest, (folder, origin), options)?.rows;
        if again.len() != ran.rows.len() {
            return Ok(ran);
        }
        for (row, other) in ran.rows.iter_mut().zip(again) {
            if row.misordered && other.passed && other.resource == row.resource {
                ran.warnings.push(format!(
                    "patchedResources has a list of {} in Kyverno's order; a cluster gets kubectl's:\n{}",
                    row.resource,
                    row.message.trim_end()
                ));
                *row = other;
            }
        }
    }
    Ok(ran)
}

fn run_on(
    inputs: &Inputs,
    manifest: &Manifest,
    (folder, origin): (&Path, &Origin),
    options: &Options,
) -> Result<Ran> {
    let strict = options.strict || manifest.is_exact();
    let traced = options.measures_coverage();
    let cluster = &inputs.world.values.cluster;
    let set = inputs.policies.to_set(cluster);
    let count = |count: usize, one: &str, many: &str| {
        format!("{count} {}", if count == 1 { one } else { many })
    };
    let mut applied = format!(
        "Applying {} to {} with {} ...",
        count(set.policies().len(), "policy", "policies"),
        count(inputs.subjects.len(), "resource", "resources"),
        count(inputs.policies.exceptions_in(cluster).len(), "exception", "exceptions"),
    );
    applied.extend(inputs.policies.left_out(cluster).map(|it| format!("\n  {it}")));
    let coverage = if traced { Coverage::of(&inputs.policies) } else { Coverage::default() };
    let mut ran = Ran { applied, rows: Vec::new(), warnings: Vec::new(), coverage };
    let mut by_operation = BTreeMap::new();
    for expected in &manifest.results {
        let judgements = match by_operation.entry(expected.operation) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            vacant => {
                let judge = Judge {
                    set: &set,
                    world: &inputs.world,
                    operation: expected.operation,
                    traced,
                };
                let judgements = inputs.subjects.iter().map(|subject| judge.judge(subject.clone()));
                vacant.or_insert(judgements.collect::<Result<Vec<_>>>()?)
            }
        };
        let patched = Expected::read(folder, &expected.patched_resources)?;
        let generated = Expected::read(
            folder,
            expected.generated_resource.iter().chain(&expected.generated_resources),
        )?;
        let named = set
            .rules()
            .filter(|it| expected.names_policy(it.policy) && expected.names_rule(it.rule));
        let absent = named.filter(|it| !it.policy.applies(it.rule, cluster));
        let absence = absent.filter_map(|it| clusters::absence(it.policy, cluster)).next();
        Check { expected, patched, generated, strict, origin, absence, ran: &mut ran }.run(
            inputs,
            &set,
            judgements,
            manifest.is_exact(),
        );
    }
    Ok(ran)
}

/// Whether an expectation was met.
#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Passed,
    Failed,
}

struct Check<'c> {
    expected: &'c Expectation,
    patched: Expected,
    generated: Expected,
    strict: bool,
    origin: &'c Origin,
    /// Why the rule does not apply in the test's cluster.
    absence: Option<String>,
    ran: &'c mut Ran,
}

fn display(object: &ObjectRef) -> String {
    match object.kind.as_str() {
        "" => object.name.clone(),
        kind => format!("{}/{kind}/{}/{}", object.api_version, object.namespace, object.name),
    }
}

impl Check<'_> {
    fn run(
        mut self,
        inputs: &Inputs,
        set: &PolicySet,
        judgements: &[Judgement<'_>],
        is_exact: bool,
    ) {
        let expected = self.expected;
        let policies: Vec<_> =
            inputs.policies.policies.iter().filter(|it| self.expected.names_policy(it)).collect();
        if policies.is_empty() {
            return self.not_found(
                expected.resources.join(", "),
                format!("no policy is named {}", expected.policy),
            );
        }
        if !policies
            .iter()
            .flat_map(|policy| policy.rules())
            .any(|rule| self.expected.names_rule(rule))
        {
            self.ran.warnings.push(format!("{} has no rule {}", expected.policy, expected.rule));
        }
        let known: Vec<_> =
            judgements.iter().map(|it| &it.subject).chain(&inputs.targets).collect();
        let mut chosen = Vec::new();
        for name in &expected.resources {
            self.choose(
                name,
                known.iter().copied().filter(|it| is_named(it, name)).collect(),
                &mut chosen,
            );
        }
        for spec in &expected.resource_specs {
            self.choose(
                &spec.name,
                known.iter().copied().filter(|it| spec.names(it)).collect(),
                &mut chosen,
            );
        }
        let named_none = expected.resources.is_empty() && expected.resource_specs.is_empty();
        let misnamed = chosen.is_empty() && !named_none;
        if chosen.is_empty() {
            chosen = known;
        }
        let kind_is_known = chosen.iter().any(|object| object.kind == expected.kind);
        let mut reached = false;
        let mut written = Vec::new();
        for object in chosen {
            let results = self.results_for(object, judgements);
            let before = self.ran.rows.len();
            reached |= !results.is_empty();
            written.extend(results.iter().flat_map(|it| it.effect.objects()).map(ObjectRef::of));
            self.cover(inputs, set, object, judgements);
            results.iter().for_each(|result| self.result(object, result));
            if results.is_empty() {
                // Tests often name only one of several objects that share a name.
                let is_meant =
                    expected.kind.is_empty() || object.kind == expected.kind || !kind_is_known;
                self.excluded(object, !named_none && !misnamed && is_meant);
            }
            let subject = inputs.subjects.iter().find(|it| it.reference == *object);
            if let Some(origin) = subject.and_then(|it| it.origin.as_ref()) {
                self.ran.rows.iter_mut().skip(before).for_each(|row| row.origin = origin.clone());
            }
        }
        let absent = [&self.patched, &self.generated].map(|it| it.absent_from(&written)).concat();
        for object in absent.iter().filter(|_| is_exact && reached) {
            let message = "the rule did not write this object".into();
            self.row(display(object), Grade::Failed, "Resource diff".into(), message);
        }
        if misnamed && !reached {
            self.not_found(expected.resources.join(", "), "no resource has this name".into());
        } else if named_none && !reached {
            self.unreached("any resource");
        }
    }

    fn cover(
        &mut self,
        inputs: &Inputs,
        set: &PolicySet,
        object: &ObjectRef,
        judgements: &[Judgement<'_>],
    ) {
        if self.ran.coverage.is_empty() {
            return;
        }
        let named = set.rules().filter(|it| {
            self.expected.names_policy(it.policy) && self.expected.names_rule(it.rule)
        });
        let named: Vec<_> = named.collect();
        for judgement in judgements {
            if judgement.subject == *object
                || !self.results_for(object, std::slice::from_ref(judgement)).is_empty()
            {
                self.ran.coverage.note(&inputs.policies, set, &named, judgement);
            }
        }
    }

    fn choose<'o>(
        &mut self,
        name: &str,
        mut named: Vec<&'o ObjectRef>,
        chosen: &mut Vec<&'o ObjectRef>,
    ) {
        if named.is_empty()
            && (self.must_be_reached() || self.strict || self.expected.fail_on_missing_resources)
        {
            self.not_found(name.to_owned(), "no resource has this name".into());
        } else if named.is_empty() {
            self.ran.warnings.push(format!("no resource is named {name}"));
        }
        named.dedup();
        chosen.extend(named);
    }

    /// The results for an object, as a trigger or as a target.
    fn results_for<'j, 's>(
        &self,
        object: &ObjectRef,
        judgements: &'j [Judgement<'s>],
    ) -> Vec<&'j RuleResult<'s>> {
        let all =
            judgements.iter().flat_map(|it| it.results.iter().map(|result| (&it.subject, result)));
        all.filter(|(subject, result)| {
            self.expected.names_policy(result.policy)
                && self.expected.names_rule(result.rule)
                && (*subject == object || matches!(&result.effect, Effect::Target { after: target, .. } if ObjectRef::of(target) == *object))
        })
        .map(|(_, result)| result)
        .collect()
    }

    fn result(&mut self, object: &ObjectRef, result: &RuleResult<'_>) {
        let differences = |expected: &Expected, objects: &[Value]| -> Vec<_> {
            objects.iter().map(|actual| expected.difference(actual)).collect()
        };
        let mut differences = match &result.effect {
            _ if result.verdict == Verdict::Error => Vec::new(),
            Effect::None => Vec::new(),
            Effect::Pinned(_) if self.expected.patched_resources.is_none() => Vec::new(),
            // A file need not repeat an object that the rule leaves alone.
            Effect::Mutated(actual)
                if result.verdict == Verdict::Skip
                    && self.expected.result == "skip"
                    && self.patched.omits(&ObjectRef::of(actual).name) =>
            {
                Vec::new()
            }
            // Kyverno's tests often share one file among resources that it does not all name.
            Effect::Mutated(actual)
                if !self.strict
                    && self.expected.result != "fail"
                    && self.patched.omits(&ObjectRef::of(actual).name) =>
            {
                self.ran.warnings.push(format!(
                    "patchedResources has no {}, so it is not compared",
                    object.name
                ));
                Vec::new()
            }
            Effect::Mutated(actual) => differences(&self.patched, std::slice::from_ref(actual)),
            Effect::Pinned(actual) => differences(&self.patched, std::slice::from_ref(actual)),
            Effect::Target { after: actual, .. } => {
                differences(&self.patched, std::slice::from_ref(actual))
            }
            Effect::Generated(objects) if objects.is_empty() && result.verdict == Verdict::Pass => {
                vec![self.generated.absence()]
            }
            Effect::Generated(objects) => {
                objects.iter().map(|it| self.generated.difference(&it.object)).collect()
            }
        };
        if differences.is_empty() {
            differences.push(None);
        }
        let wanted = self.expected.result.as_str();
        let got = result.status(Audit::Fails);
        for difference in differences {
            let in_order = difference.as_ref().is_some_and(|it| it.in_order);
            let (passed, reason, message) = match difference {
                // For a rule that writes, `fail` expects another object than the file's.
                Some(difference) => (wanted == "fail", "Resource diff".into(), difference.text),
                None if wanted == got => (true, "Ok".into(), result.message.to_string()),
                None => (false, format!("Want {wanted}, got {got}"), result.message.to_string()),
            };
            let grade = if passed { Grade::Passed } else { Grade::Failed };
            self.row(display(object), grade, reason, message).misordered = in_order && !passed;
        }
    }

    fn excluded(&mut self, object: &ObjectRef, was_named: bool) {
        if was_named && self.must_be_reached() {
            return self.unreached(&display(object));
        }
        let absence = self.absence.as_ref().map(|it| format!("the policy {it}"));
        let message = absence.unwrap_or_else(|| "the rule does not match the resource".into());
        self.row(display(object), Grade::Passed, "Excluded".into(), message);
        if was_named {
            self.unreached(&display(object));
        }
    }

    /// What no rule matches is admitted, as it is after a `pass` or a `skip`.
    fn must_be_reached(&self) -> bool {
        match self.expected.result.as_str() {
            "skip" => false,
            "pass" => self.strict,
            _ => true,
        }
    }

    fn unreached(&mut self, resource: &str) {
        let Expectation { policy, rule, result, .. } = self.expected;
        let cause = match &self.absence {
            Some(absence) => format!("{policy} {absence}"),
            None => format!("{policy}/{rule} does not match {resource}"),
        };
        let message = format!("{cause}, so the expected {result} is not tested");
        if self.must_be_reached() {
            self.row(resource.to_owned(), Grade::Failed, "Excluded".into(), message);
        } else if result != "skip" {
            self.ran.warnings.push(message);
        }
    }

    fn not_found(&mut self, resource: String, message: String) {
        self.row(resource, Grade::Failed, "Not found".into(), message);
    }

    fn row(&mut self, resource: String, grade: Grade, reason: String, message: String) -> &mut Row {
        let policy = self.expected.policy.clone();
        let rule = self.expected.rule.clone();
        self.ran.rows.push_mut(Row {
            policy,
            rule,
            resource,
            passed: grade == Grade::Passed,
            reason,
            message,
            origin: self.origin.clone(),
            misordered: false,
        })
    }
}
