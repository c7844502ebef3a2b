//! Shows and saves the objects that rules mutated or generated.

use std::{collections::BTreeMap, fs, io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use plan::RuleId;
use policy_model::{ObjectRef, Verdict};
use serde_json::Value;

use super::summary::path;
use crate::{
    input::origin::Origin,
    judge::{Effect, Judgement, RuleResult},
    output::to_yaml,
};

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Mutated,
    Target,
    Generated,
}

struct Written<'j> {
    result: &'j RuleResult<'j>,
    change: Change,
    object: &'j Value,
    /// What a generated object is a clone of.
    source: Option<&'j ObjectRef>,
}

/// What each policy wrote for one subject.
fn written<'j>(judgement: &'j Judgement<'_>) -> Vec<Written<'j>> {
    let mut all = Vec::new();
    for result in &judgement.results {
        let mut add = |change, object, source| all.push(Written { result, change, object, source });
        match (&result.effect, result.verdict) {
            (Effect::Mutated(object), Verdict::Pass | Verdict::Skip)
            | (Effect::Pinned(object), Verdict::Pass) => add(Change::Mutated, object, None),
            (Effect::Target { after, .. }, Verdict::Pass) => add(Change::Target, after, None),
            (Effect::Generated(objects), Verdict::Pass) => {
                objects
                    .iter()
                    .for_each(|it| add(Change::Generated, &it.object, it.source.as_ref()));
            }
            _ => {}
        }
    }
    all.dedup_by(|a, b| std::ptr::eq(a.object, b.object));
    all
}

/// The same, with only the last state of a mutated subject.
fn final_states<'j>(judgement: &'j Judgement<'_>) -> Vec<Written<'j>> {
    let mut all = written(judgement);
    let mutations = all.iter().filter(|it| it.change == Change::Mutated).count();
    all.split_off(mutations.saturating_sub(1))
}

pub fn narrate(judgements: &[Judgement<'_>], out: &mut dyn Write) -> Result<()> {
    for judgement in judgements {
        for Written { result, change, object, .. } in written(judgement) {
            let (what, closing) = match change {
                Change::Mutated => ("", "Mutation:\nMutation has been applied successfully."),
                Change::Target => {
                    ("patched targets:\n", "Mutation:\nMutation has been applied successfully.")
                }
                Change::Generated => ("", "Generate:\nGeneration completed successfully."),
            };
            let policy = result.policy.name();
            let subject = path(&judgement.subject);
            writeln!(
                out,
                "\npolicy {policy} applied to {subject}:\n{what}{}\n---\n\n{closing}",
                to_yaml(object)?
            )?;
        }
    }
    Ok(())
}

pub fn pipe(judgements: &[Judgement<'_>], out: &mut dyn Write) -> Result<()> {
    for written in judgements.iter().flat_map(final_states) {
        writeln!(out, "{}---", to_yaml(written.object)?)?;
    }
    Ok(())
}

/// Writes one file if `target` ends in `.yaml`, and else a folder of them.
pub fn save(judgements: &[Judgement<'_>], origins: &[Option<Origin>], target: &Path) -> Result<()> {
    let is_file =
        target.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    let mut files = BTreeMap::<_, String>::new();
    if let Some(stored) = target.canonicalize().ok().filter(|_| is_file) {
        for (judgement, origin) in judgements.iter().zip(origins) {
            let is_kept = written(judgement).iter().any(|it| it.change == Change::Mutated);
            let is_there = |it: &Origin| it.path().canonicalize().is_ok_and(|it| it == stored);
            ensure!(
                is_kept || !origin.as_ref().is_some_and(is_there),
                "--output would replace {}, and {} in it would be lost",
                target.display(),
                judgement.subject
            );
        }
    }
    if is_file {
        files.insert(target.to_owned(), String::new());
    }
    let all =
        judgements.iter().flat_map(|it| final_states(it).into_iter().map(|own| (&it.subject, own)));
    for (trigger, Written { result: RuleResult { policy, rule, .. }, change, object, source }) in
        all
    {
        let mut object = object.clone();
        let name = match change {
            Change::Generated => {
                let id = RuleId { policy: policy.reference().into(), rule: rule.name().into() };
                plan::add_labels(&mut object, &id, trigger, source);
                format!("{}-generated.yaml", policy.name())
            }
            Change::Mutated | Change::Target => {
                format!("{}-mutated.yaml", ObjectRef::of(&object).name)
            }
        };
        // A name comes from a resource, and must not lead out of the folder.
        let file =
            if is_file { target.to_owned() } else { target.join(name.replace(['/', '\\'], "_")) };
        files.entry(file).or_default().extend([to_yaml(&object)?, "---\n".to_owned()]);
    }
    for (file, text) in files {
        let folder = file.parent().unwrap_or(target);
        let saved = fs::create_dir_all(folder).and_then(|()| fs::write(&file, text));
        saved.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}
