//! Warns as Kubernetes' type checker does, and in its words, of CEL that selects a field which a
//! matched kind lacks. It serves the policies that may become native ones; `lint` serves all.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use expr::{Defect, Flaw, Shape, cel::ShapeCheck};
use serde_json::Value;

use super::written_rules;
use crate::{
    frontend::export::Export,
    lookup::lookups::Lookups,
    policy::{compiled::Policy, rule::Rule},
    resource::{document::at, kinds::Gvk, openapi::OpenApi},
};

/// Kubernetes checks no more kinds for one policy either.
const MOST_KINDS: usize = 10;
const MOST_WARNINGS: usize = 10;

/// An expression of a rule.
struct Source<'a> {
    field: String,
    text: &'a str,
    variable: Option<&'a str>,
}

pub(super) fn check(policy: &Policy, document: &Value, lookups: &dyn Lookups) -> Vec<String> {
    // The API server holds a native policy to each of its kinds. Any other may tell kinds apart.
    let is_native = Export::requested(document).is_some();
    let mut schemas: BTreeMap<String, Option<Arc<OpenApi>>> = BTreeMap::new();
    let mut warnings = Vec::new();
    for (position, (field, rule)) in written_rules(policy).enumerate() {
        let sources = match document.pointer(&format!("/spec/rules/{position}")) {
            Some(rule) => sources(rule, &field, &["celPreconditions"], &["validate", "cel"]),
            None if !is_native => continue,
            None => sources(
                at(document, &["spec"]).unwrap_or(document),
                &field,
                &["matchConditions"],
                &[],
            ),
        };
        if sources.is_empty() {
            continue;
        }
        let kinds = kinds(rule, lookups);
        let mut lacking: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for gvk in &kinds {
            let schema = schemas
                .entry(gvk.api_version())
                .or_insert_with_key(|it| lookups.open_api(it).ok().map(Arc::new));
            let Some(shape) = schema.as_ref().and_then(|it| it.kind(gvk)) else { continue };
            let roots = [("object", shape.clone()), ("oldObject", shape)];
            let mut check = ShapeCheck::new(&roots, &|_| Shape::Any);
            for (index, source) in sources.iter().enumerate() {
                let flaws = check.check(source.text, source.variable).flaws.into_iter();
                for undefined in flaws.filter(|it| it.defect == Defect::UnknownField) {
                    lacking
                        .entry((index, undefined.at))
                        .or_default()
                        .push(describe(source, gvk, &undefined));
                }
            }
        }
        warnings.extend(lacking.into_values().flat_map(|mut said| {
            said.truncate(if is_native {
                MOST_KINDS
            } else {
                usize::from(said.len() == kinds.len())
            });
            said
        }));
    }
    warnings.truncate(MOST_WARNINGS);
    warnings
}

/// The kinds of the objects that the rule gets; none if they are too many to say.
fn kinds(rule: &Rule, lookups: &dyn Lookups) -> BTreeSet<Gvk> {
    if rule.interests().iter().any(|it| it.kinds.is_wildcard()) {
        return BTreeSet::new();
    }
    let served =
        rule.interests().iter().flat_map(|it| lookups.served(&it.kinds).unwrap_or_default());
    let kinds: BTreeSet<_> = served.map(|it| it.subresource_kind.unwrap_or(it.gvk)).collect();
    if kinds.len() > MOST_KINDS { BTreeSet::new() } else { kinds }
}

/// The expressions of a rule, each variable before those that may read it.
fn sources<'a>(rule: &'a Value, field: &str, gate: &[&str], cel: &[&str]) -> Vec<Source<'a>> {
    let lists = ["variables", "expressions", "validations"].map(|list| [cel, &[list]].concat());
    let mut found = Vec::new();
    for path in lists.iter().map(Vec::as_slice).chain([gate]) {
        let entries = at(rule, path).and_then(Value::as_array).into_iter().flatten();
        for (index, entry) in entries.enumerate() {
            let text = |key| entry.get(key).and_then(Value::as_str);
            found.extend(["expression", "messageExpression"].into_iter().filter_map(|key| {
                Some(Source {
                    field: format!("{field}.{}[{index}].{key}", path.join(".")),
                    text: text(key)?,
                    variable: text("name").filter(|_| path.last() == Some(&"variables")),
                })
            }));
        }
    }
    found
}

/// In the form of Kubernetes' type checker, on one line since it travels in a header.
fn describe(source: &Source<'_>, gvk: &Gvk, undefined: &Flaw) -> String {
    let Gvk { group, version, kind } = gvk;
    let (before, after) = source.text.split_at_checked(undefined.at).unwrap_or_default();
    let name = after.split(|c: char| !c.is_alphanumeric() && c != '_').find(|it| !it.is_empty());
    // Kubernetes points at the `has(` around a selection.
    let around = before.trim_end_matches(|c: char| c.is_alphanumeric() || "_.".contains(c));
    let before = if around.ends_with("has(") { around.trim_end_matches('(') } else { before };
    let row = before.matches('\n').count();
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count();
    let line = source.text.lines().nth(row).unwrap_or_default().replace(char::is_control, " ");
    format!(
        "{}:{group}/{version}, Kind={kind}: ERROR: <input>:{}:{}: undefined field '{}'; | {line}; | {}^;",
        source.field,
        row + 1,
        column + 1,
        name.unwrap_or_default(),
        ".".repeat(column),
    )
}
