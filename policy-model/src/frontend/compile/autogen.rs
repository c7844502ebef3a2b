//! Derives rules for Pod controllers from rules for Pods.

use serde_json::{Value, json};

use super::cel::autogen::move_expressions;
use crate::resource::{images::pod_template, kinds::KindSelector};

/// Names the controllers to derive rules for, or `none`.
pub(crate) const ANNOTATION: &str = "pod-policies.kyverno.io/autogen-controllers";

const CRON_JOB: &str = "batch/v1/CronJob";
const CONTROLLERS: [&str; 6] = [
    "apps/v1/DaemonSet",
    "apps/v1/Deployment",
    "batch/v1/Job",
    "apps/v1/ReplicaSet",
    "v1/ReplicationController",
    "apps/v1/StatefulSet",
];

/// What the patterns of an action or a `foreach` entry describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Patterns {
    OfPod,
    OfElement,
}

/// Controllers that keep their Pod template in the same place.
struct Family<'a> {
    prefix: &'static str,
    kinds: Vec<&'a str>,
    template: &'static [&'static str],
}

/// The derived rules as JSON, each with the position of its source.
pub(super) fn rules(rules: &[api::Rule], annotation: Option<&str>) -> Vec<(usize, Value)> {
    let sources = || rules.iter().enumerate().filter(|(_, it)| !it.name.starts_with("autogen-"));
    let named: Vec<&str> = annotation.unwrap_or("all").split(',').map(str::trim).collect();
    if named.contains(&"none") || !are_portable(rules) {
        return Vec::new();
    }
    let wanted = |kind: &&str| {
        named.iter().any(|name| *name == "all" || kind.rsplit('/').next() == Some(name))
    };
    let family = |prefix, kinds: &[&'static str], example| Family {
        prefix,
        kinds: kinds.iter().copied().filter(wanted).collect(),
        template: pod_template(example).unwrap_or_default(),
    };
    let mut controllers = family("autogen-", &CONTROLLERS, "Job");
    controllers.kinds.extend(named.iter().filter(|name| is_custom_controller(name)));
    let families = [controllers, family("autogen-cronjob-", &[CRON_JOB], "CronJob")];
    sources()
        .filter(|(_, rule)| is_for_pods(rule))
        .flat_map(|(position, rule)| {
            families
                .iter()
                .filter(|family| !family.kinds.is_empty())
                .map(move |family| (position, family.derive(rule)))
        })
        .collect()
}

/// A kind such as `Rollout` or `apps.kruise.io/v1beta1/StatefulSet`, which is taken to have its Pod
/// template at `spec.template`.
fn is_custom_controller(name: &str) -> bool {
    KindSelector::parse(name).is_some_and(|it| {
        it.kind.starts_with(char::is_uppercase)
            && it.subresource.is_empty()
            && pod_template(&it.kind).is_none_or(|path| name.contains('/') && path.len() == 2)
    })
}

/// Lets a derived rule also match `batch/v1beta1`, which manifests in files still use.
pub(super) fn match_old_cron_jobs(rule: &mut api::Rule) {
    for clause in [&mut rule.r#match].into_iter().chain(&mut rule.exclude) {
        let filters = clause.any.iter_mut().chain(&mut clause.all).map(|it| &mut it.resources);
        let descriptions = filters.chain([&mut clause.resources]).flatten();
        for kind in descriptions.flat_map(|it| &mut it.kinds).filter(|kind| *kind == CRON_JOB) {
            "batch/*/CronJob".clone_into(kind);
        }
    }
}

pub(super) fn are_portable(rules: &[api::Rule]) -> bool {
    rules.iter().all(|rule| rule.name.starts_with("autogen-") || is_portable(rule))
}

/// Names, labels and annotations of Pods say nothing about their controllers, and a JSON patch
/// cannot be moved. One such rule turns autogen off for the whole policy.
fn is_portable(rule: &api::Rule) -> bool {
    let patches = |patch: &Option<String>| patch.as_ref().is_some_and(|patch| !patch.is_empty());
    let plain = |it: &api::ResourceDescription| {
        it.name.as_deref().is_none_or(str::is_empty)
            && it.names.is_empty()
            && it.selector.is_none()
            && it.annotations.is_empty()
            && (it.kinds.len() < 2 || !it.kinds.iter().any(|kind| is_pod(kind)))
    };
    rule.generate.is_none()
        && rule.mutate.as_ref().is_none_or(|it| {
            !patches(&it.patches_json6902)
                && !it.foreach.iter().any(|each| patches(&each.patches_json6902))
        })
        && descriptions(&rule.r#match).chain(rule.exclude.iter().flat_map(descriptions)).all(plain)
}

fn is_for_pods(rule: &api::Rule) -> bool {
    let kinds = |clause| descriptions(clause).flat_map(|it| &it.kinds);
    let mut excluded = rule.exclude.iter().flat_map(kinds).peekable();
    kinds(&rule.r#match).any(|kind| is_pod(kind))
        && (excluded.peek().is_none() || excluded.any(|kind| is_pod(kind)))
        && rule.mutate.as_ref().is_none_or(|mutate| mutate.targets.is_empty())
        && rule.validate.as_ref().is_none_or(|validate| validate.manifests.is_none())
}

fn descriptions(clause: &api::MatchResources) -> impl Iterator<Item = &api::ResourceDescription> {
    clause
        .any
        .iter()
        .chain(&clause.all)
        .map(|filter| &filter.resources)
        .chain([&clause.resources])
        .flatten()
}

pub(in crate::frontend) fn is_pod(kind: &str) -> bool {
    KindSelector::parse(kind).is_some_and(|it| {
        it.kind == "Pod" && it.subresource.is_empty() && matches!(&*it.group, "" | "*")
    })
}

impl Family<'_> {
    fn derive(&self, source: &api::Rule) -> Value {
        let name = format!("{}{}", self.prefix, source.name).chars().take(63).collect();
        let mut rule = json!(api::Rule { name, ..source.clone() });
        for (field, value) in rule.as_object_mut().into_iter().flatten() {
            match field.as_str() {
                "match" | "exclude" => self.replace_kinds(value),
                "validate" | "mutate" => self.move_shapes(value, Patterns::OfPod),
                _ => {}
            }
        }
        for pointer in ["/validate/cel", "/celPreconditions"] {
            if let Some(cel) = rule.pointer_mut(pointer) {
                move_expressions(cel, &["object", "oldObject"], self.template);
            }
        }
        move_variables(&mut rule, self.template);
        rule
    }

    fn replace_kinds(&self, clause: &mut Value) {
        match clause {
            Value::Array(filters) => {
                filters.iter_mut().for_each(|filter| self.replace_kinds(filter))
            }
            Value::Object(fields) => fields.iter_mut().for_each(|(field, value)| match value {
                Value::Array(kinds) if field == "kinds" => {
                    if kinds.iter().filter_map(Value::as_str).any(is_pod) {
                        *value = json!(self.kinds);
                    }
                }
                _ => self.replace_kinds(value),
            }),
            _ => {}
        }
    }

    /// Moves what describes a whole Pod down to the template. In a `foreach`, a pattern describes
    /// an element instead, unless `elementScope` says otherwise.
    fn move_shapes(&self, action: &mut Value, patterns: Patterns) {
        let wrap = |shape: &mut Value| {
            *shape =
                self.template.iter().rev().fold(shape.take(), |inner, key| json!({ *key: inner }))
        };
        for (field, value) in action.as_object_mut().into_iter().flatten() {
            match (field.as_str(), value) {
                ("patchStrategicMerge", shape) => wrap(shape),
                ("pattern", shape) if patterns == Patterns::OfPod => wrap(shape),
                ("assert", Value::Object(trees)) => {
                    trees
                        .iter_mut()
                        .filter(|(key, _)| matches!(key.as_str(), "object" | "oldObject"))
                        .for_each(|(_, tree)| wrap(tree));
                }
                ("anyPattern", Value::Array(shapes)) if patterns == Patterns::OfPod => {
                    shapes.iter_mut().for_each(wrap)
                }
                ("foreach", Value::Array(entries)) => entries.iter_mut().for_each(|entry| {
                    let is_unscoped = entry.get("elementScope") == Some(&Value::Bool(false));
                    self.move_shapes(
                        entry,
                        if is_unscoped { patterns } else { Patterns::OfElement },
                    );
                }),
                _ => {}
            }
        }
    }
}

/// Rewrites every variable beneath `value` for the Pod template.
pub(in crate::frontend) fn move_variables(value: &mut Value, template: &[&str]) {
    let moved = |text: &str| {
        move_to_template(text, &["request.object", "request.oldObject"], template, &["namespace"])
    };
    match value {
        Value::String(text) => *text = moved(text),
        Value::Array(items) => items.iter_mut().for_each(|item| move_variables(item, template)),
        Value::Object(map) => {
            map.values_mut().for_each(|value| move_variables(value, template));
            *map =
                std::mem::take(map).into_iter().map(|(key, value)| (moved(&key), value)).collect();
        }
        _ => {}
    }
}

/// Makes each `spec` and `metadata` of the `objects` that of their Pod template. The `kept` fields
/// of `metadata` stay the controller's, since a template has none.
pub(in crate::frontend) fn move_to_template(
    text: &str,
    objects: &[&str],
    template: &[&str],
    kept: &[&str],
) -> String {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    // The field that `rest` starts by selecting, also as CEL's `.?field`, and what follows it.
    fn selected(rest: &str) -> Option<(&str, &str)> {
        let rest = rest.strip_prefix('.')?.trim_start_matches('?');
        rest.split_at_checked(
            rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()),
        )
    }
    let moves = |rest: &str| match selected(rest) {
        Some(("metadata", after)) => {
            selected(after).is_none_or(|(field, _)| !kept.contains(&field))
        }
        field => field.is_some_and(|(field, _)| field == "spec"),
    };
    objects.iter().fold(text.to_owned(), |text, object| {
        let mut moved = String::new();
        let mut copied = 0;
        for (start, _) in text.match_indices(object) {
            let before = text.get(..start).unwrap_or_default();
            let rest = text.get(start + object.len()..).unwrap_or_default();
            let whole_name = !before.ends_with(|c| is_name(c) || c == '.');
            if whole_name && moves(rest) {
                moved.extend([
                    text.get(copied..start).unwrap_or_default(),
                    object,
                    ".",
                    &template.join("."),
                ]);
                copied = start + object.len();
            }
        }
        moved + text.get(copied..).unwrap_or_default()
    })
}
