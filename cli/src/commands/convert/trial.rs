//! Runs a test's resources through the old policies and the new.

use anyhow::Result;
use policy_model::{Action, ObjectRef, Operation, PolicySet, Verdict};
use serde_json::Value;

use super::values;
use crate::{
    input::{document::Document, load::Policies, origin::Origin},
    judge::{Judge, Judgement, manifest::Inputs},
};

/// The policies that change a resource before it is validated, with the exceptions that name them.
pub fn mutating(all: &Policies) -> Vec<&Value> {
    let mutates =
        |rule: &policy_model::Rule| matches!(rule.action(), Action::Mutate | Action::VerifyImages);
    let policies = all.policies.iter().filter(|it| it.rules().iter().any(mutates));
    let set = PolicySet::new(policies.cloned().collect(), &[]);
    let exceptions = all.exceptions.iter().filter(|it| set.standing(it).is_in_effect());
    let kept: Vec<_> = set
        .policies()
        .iter()
        .map(|it| it.reference())
        .chain(exceptions.map(|it| it.reference()))
        .collect();
    all.documents.iter().filter(|(it, _)| kept.contains(&it)).map(|(_, it)| &it.value).collect()
}

pub fn compile<'v>(documents: impl Iterator<Item = &'v Value>) -> Result<Policies> {
    let documents = documents.map(|value| {
        let name = format!("the converted {}", ObjectRef::of(value));
        Document { value: value.clone(), origin: Origin::whole(name.into(), String::new()) }
    });
    let mut policies = Policies::default();
    policies.add(documents.collect())?;
    Ok(policies)
}

pub fn judge<'s>(
    inputs: &'s Inputs,
    set: &'s PolicySet,
    operation: Option<Operation>,
) -> Result<Vec<Judgement<'s>>> {
    let judge = Judge { set, world: &inputs.world, operation, traced: false };
    inputs.subjects.iter().map(|subject| judge.judge(subject.clone())).collect()
}

/// Gives the inputs these values, and returns them. A value is often JSON in a string, as in
/// `count: "0"`, which conditions take for a number and CEL does not. Such a value is decoded if
/// that ends an error.
pub fn give(inputs: &mut Inputs, mut values: Value, origin: &Origin) -> Result<Value> {
    let mut errors_with = |values: &Value| -> Result<usize> {
        inputs.world.values = Document { value: values.clone(), origin: origin.clone() }.parse()?;
        let set = inputs.policies.to_set(&inputs.world.values.cluster);
        let results = judge(inputs, &set, None)?.into_iter().flat_map(|it| it.results);
        Ok(results.filter(|it| it.verdict == Verdict::Error).count())
    };
    for path in values::variables(&values) {
        let decoded = values::decoded(values.clone(), &path);
        if decoded != values && errors_with(&decoded)? < errors_with(&values)? {
            values = decoded;
        }
    }
    errors_with(&values).map(|_| values)
}
