//! The rules of a ClusterPolicy or Policy, and the other kinds that use `match` and conditions.

use std::collections::BTreeMap;

use expr::Shape;
use serde_json::Value;

use super::{
    containers, context,
    kinds::Matched,
    matching::{filters, names_only},
    mutations::Occasion,
    patches,
    patterns::{Use, demands},
    walk::{Walk, stated, text},
};
use crate::language::warning::Code;

impl Walk<'_> {
    pub fn rules(&mut self, spec: &Value) {
        let unnamed = containers::unnamed(spec);
        self.each(spec, "rules", |w, rule| w.scoped(|w| w.rule(rule, &unnamed)));
    }

    /// A cleanup policy, whose object is also `target`, or an exception.
    pub fn matched_conditions(&mut self, spec: &Value, has_target: bool) {
        let matched = self.matched(spec);
        let object = self.shape_of(&matched);
        self.declare_built_in(spec, &object);
        if has_target {
            self.declare("target", object);
        }
        // An exception's conditions may read the context of the rule that it meets.
        self.scope.is_open = !has_target;
        self.context(spec);
        self.conditions(spec, "conditions", Code::NeverMatches);
    }

    /// `unnamed` are the lists of containers that no rule of the policy names.
    fn rule(&mut self, rule: &Value, unnamed: &[&str]) {
        let matched = self.matched(rule);
        let object = self.shape_of(&matched);
        self.of_elements.clear();
        self.declare_built_in(rule, &object);
        self.context(rule);
        self.scoped(|w| {
            // There, a key that the trigger lacks makes a condition false.
            w.forgives = stated(rule, "generate").is_some();
            w.conditions(rule, "preconditions", Code::NeverMatches);
        });
        self.operations_in_preconditions(rule);
        self.field(rule, "reportProperties", Self::templates);
        self.field(rule, "validate", |w, validate| w.validate(validate, &object));
        self.cel_rule(rule, &object);
        self.field(rule, "mutate", |w, mutate| w.mutate(rule, mutate, &matched));
        self.field(rule, "generate", Self::generate);
        self.field(rule, "imageExtractors", |w, by_kind| w.extractors(by_kind, &matched));
        self.each(rule, "verifyImages", Self::verify_images);
        if stated(rule, "validate").is_some() {
            self.missed_containers(rule, &matched, unnamed);
        }
    }

    fn validate(&mut self, validate: &Value, object: &Shape) {
        self.check(validate, object);
        self.field(validate, "manifests", Self::templates);
        self.field(validate, "assert", |w, tree| w.assertion(tree, &context::request(object)));
        self.field(validate, "podSecurity", |w, standard| {
            if text(standard, "level") == "privileged" {
                w.at("level", |w| _ = w.report(Code::NeverFails, "this level allows everything"));
            }
        });
        let mut declared = BTreeMap::<_, Vec<_>>::new();
        for (name, shape) in self.of_elements.drain(..) {
            declared.entry(name).or_default().push(shape);
        }
        self.scoped(|w| {
            declared.into_iter().for_each(|(name, shapes)| w.declare(&name, Shape::one_of(shapes)));
            w.message(validate);
        });
    }

    /// `subject` is what its patterns describe.
    fn check(&mut self, check: &Value, subject: &Shape) {
        let pattern = |w: &mut Self, pattern: &Value| {
            w.described(pattern, subject, Use::Pattern);
            let (strict, lax): (Vec<_>, Vec<_>) =
                subject.choices().iter().partition(|it| demands(pattern, it));
            // A field that every kind lacks is an error of its own.
            if let (Some(Shape::Record(kind)), [_, ..]) = (lax.first(), strict.as_slice()) {
                let message = format!(
                    "every {} passes, since it has none of the fields that are checked",
                    kind.name()
                );
                w.report(Code::NeverFails, message).on_key();
            } else if !demands(pattern, &Shape::Any) {
                w.report(Code::NeverFails, "this pattern demands nothing, so every object passes")
                    .on_key()
                    .help("(key) is only a condition for its siblings, and =(key): \"*\" takes anything".to_owned());
            }
        };
        self.field(check, "pattern", pattern);
        self.each(check, "anyPattern", pattern);
        self.field(check, "deny", |w, deny| w.conditions(deny, "conditions", Code::NeverFails));
        self.foreach(check, |w, entry, element| {
            let is_scoped = entry.get("elementScope").and_then(Value::as_bool);
            let is_scoped = is_scoped.unwrap_or(element.may_be(Shape::has_keys));
            w.check(entry, if is_scoped { element } else { subject });
        });
    }

    fn mutate(&mut self, rule: &Value, mutate: &Value, matched: &Matched) {
        let mut targets = Matched::default();
        // The patch may read the context of each target.
        self.each(mutate, "targets", |w, target| {
            let kinds = w.typed(target);
            w.templates_but(target, &["context", "preconditions"]);
            w.selectors(target);
            w.at("kind", |w| w.look_up_kinds("get", &kinds));
            let object = w.shape_of(&kinds);
            w.declare("target", object);
            w.context(target);
            w.conditions(target, "preconditions", Code::NeverMatches);
            targets.add(kinds);
        });
        let has_targets = stated(mutate, "targets").is_some();
        let object = self.shape_of(if has_targets { &targets } else { matched });
        if has_targets {
            self.declare("target", object.clone());
        }
        let is_guarded = |holder: &Value| stated(holder, "preconditions").is_some();
        let listed = mutate.get("targets").and_then(Value::as_array).into_iter().flatten();
        let root: &[_] = if has_targets { &["target"] } else { &["request", "object"] };
        let runs_again = !is_guarded(rule) && !listed.into_iter().any(is_guarded);
        self.patch(mutate, &object, Some(root).filter(|_| runs_again));
        if has_targets {
            return;
        }
        let narrowing =
            rule.get("match").into_iter().filter(|it| !filters(it).all(|it| names_only(it, &[])));
        let gates = ["exclude", "preconditions"].into_iter().filter_map(|key| stated(rule, key));
        let occasion =
            Occasion::new(text(rule, "name"), matched, &narrowing.chain(gates).collect::<Vec<_>>());
        self.field(mutate, "patchStrategicMerge", |w, patch| w.assigns(patch, "", &occasion));
        self.field(mutate, "patchesJson6902", |w, source| {
            w.operations_assign(
                &patches::operations(source.as_str().unwrap_or_default()),
                &occasion,
            );
        });
    }

    /// `root` is how a variable reads the object, if no precondition keeps the patch from running again.
    fn patch(&mut self, holder: &Value, object: &Shape, root: Option<&[&str]>) {
        let element = self.keys.iter().any(|key| key == "foreach").then_some(&["element"][..]);
        self.field(holder, "patchStrategicMerge", |w, patch| {
            w.described(patch, object, Use::Patch);
            root.into_iter().for_each(|root| w.self_references(patch, root, element));
        });
        self.field(holder, "patchesJson6902", |w, source| {
            w.json_patch(source, object);
            if let Some(source) = source.as_str().filter(|_| root.is_some()) {
                w.repeated_operations(&patches::operations(source), source);
            }
        });
        self.foreach(holder, |w, entry, _| {
            // A filter in the list is a condition too.
            let is_guarded =
                stated(entry, "preconditions").is_some() || text(entry, "list").contains("[?");
            w.patch(entry, object, root.filter(|_| !is_guarded));
        });
    }

    fn generate(&mut self, recipe: &Value) {
        self.templates_but(recipe, &["data", "foreach", "list", "context", "preconditions"]);
        let kinds = self.typed(recipe);
        self.field(recipe, "data", |w, data| {
            let object = w.shape_of(&kinds);
            w.described(data, &object, Use::Data);
        });
        if stated(recipe, "clone").is_some() {
            self.at("clone", |w| w.look_up_kinds("get", &kinds));
        }
        self.field(recipe, "cloneList", |w, list| {
            w.each(list, "kinds", |w, kind| {
                let kinds = w.kind(kind);
                w.look_up_kinds("list", &kinds);
            });
            w.selectors(list);
        });
        self.foreach(recipe, |w, entry, _| w.generate(entry));
    }

    fn verify_images(&mut self, entry: &Value) {
        self.templates_but(entry, &["attestations", "validate"]);
        self.scoped(|w| {
            // These also read the fields of a predicate, and attestations by name.
            w.scope.is_open = true;
            w.each(entry, "attestations", |w, attestation| {
                w.templates_but(attestation, &["conditions"]);
                w.each(attestation, "conditions", |w, it| w.condition_lists(it, Code::NoEffect));
            });
            w.field(entry, "validate", |w, validate| {
                w.message(validate);
                w.field(validate, "deny", |w, deny| {
                    w.conditions(deny, "conditions", Code::NeverFails)
                });
            });
        });
    }
}
