//! The CEL of any kind of policy. Its names and syntax are the compiler's to check.

use expr::{
    Shape,
    cel::{Checked, Origin, Read, ShapeCheck, spelt_out},
};
use serde_json::Value;

use super::{
    containers, context,
    kinds::Matched,
    mutations::Occasion,
    walk::{MOST_FINDINGS, Walk, stated, text, texts},
};
use crate::{
    action::generate::yaml_template::Marked,
    frontend::kinds::Form,
    language::warning::Code,
    resource::{kinds::KindSelector, object::items},
};

/// The shapes of what expressions read.
struct Subjects {
    object: Shape,
    /// The object in `request`, which is another where there are targets.
    trigger: Shape,
    params: Shape,
    /// Whether a mutation may meet an object that it has mutated.
    runs_again: bool,
}

fn selector(read: &Read) -> KindSelector {
    match read.origin {
        Origin::Literal => KindSelector::of(&read.api_version, &read.name),
        _ => KindSelector::of_resource(&read.api_version, &read.name),
    }
}

impl Walk<'_> {
    pub fn cel_policy(&mut self, spec: &Value, form: Form) {
        let is_for_payloads = spec.pointer("/evaluation/mode").is_some_and(|it| it == "JSON");
        let matched = self.field(spec, "matchConstraints", Self::constraints);
        let trigger = if is_for_payloads { Shape::Any } else { self.shape_of(&matched) };
        let targets = stated(spec, "targetMatchConstraints").map(|source| {
            let mut targets = self.at("targetMatchConstraints", |w| w.constraints(source));
            if stated(source, "expression").is_some() {
                targets.add(Matched::open());
            }
            self.shape_of(&targets)
        });
        // One variable may be read for the trigger and for a target.
        let object = Shape::one_of(targets.into_iter().chain([trigger.clone()]));
        let updates =
            |rule| texts(rule, "operations").iter().any(|it| matches!(*it, "UPDATE" | "*"));
        let runs_again = stated(spec, "matchConditions").is_none()
            && (items(spec, "/matchConstraints/resourceRules").iter().any(updates)
                || text(spec, "reinvocationPolicy") == "IfNeeded");
        let subjects = Subjects { object, trigger, params: self.params(spec), runs_again };
        self.expressions(&subjects, |w, check| {
            w.variables(spec, check, &subjects);
            w.search(spec, check, &subjects);
        });
        self.constants(spec, "matchConditions", false, Code::NeverMatches);
        self.constants(spec, "validations", true, Code::NeverFails);
        if form == Form::Validating && stated(spec, "validations").is_none() {
            self.report(Code::NeverFails, "the policy has no validations").on_key();
        }
        if stated(spec, "validations").is_some() && form != Form::ImageValidating {
            self.missed_containers(spec, &matched, &containers::unnamed(spec));
        }
        if stated(spec, "targetMatchConstraints").is_none() {
            self.mutations(spec, &matched, &subjects);
        }
    }

    /// The CEL of a ClusterPolicy's rule.
    pub fn cel_rule(&mut self, rule: &Value, object: &Shape) {
        let Some(cel) = rule.pointer("/validate/cel") else { return };
        let inside =
            |w: &mut Self, run: &mut dyn FnMut(&mut Self)| w.at("validate", |w| w.at("cel", run));
        let mut params = Shape::Any;
        inside(self, &mut |w| params = w.params(cel));
        let subjects =
            Subjects { object: object.clone(), trigger: object.clone(), params, runs_again: false };
        self.expressions(&subjects, |w, check| {
            inside(w, &mut |w| {
                w.variables(cel, check, &subjects);
                w.search(cel, check, &subjects);
                w.constants(cel, "expressions", true, Code::NeverFails);
            });
            w.field(rule, "celPreconditions", |w, list| w.search(list, check, &subjects));
        });
        self.constants(rule, "celPreconditions", false, Code::NeverMatches);
    }

    fn params(&mut self, holder: &Value) -> Shape {
        self.field(holder, "paramKind", |w, kind| {
            let kinds = w.typed(kind);
            w.shape_of(&kinds)
        })
    }

    fn expressions(
        &mut self,
        subjects: &Subjects,
        run: impl FnOnce(&mut Self, &mut ShapeCheck<'_>),
    ) {
        let catalog = self.catalog;
        let allowed = ["allowedImages", "allowedValues"].map(|it| (it, Shape::list(Shape::Text)));
        let roots = [
            ("object", subjects.object.clone()),
            ("oldObject", subjects.object.clone()),
            ("request", context::request(&subjects.trigger)),
            ("namespaceObject", catalog.core("Namespace")),
            ("cluster", context::cluster()),
            ("params", subjects.params.clone()),
            ("exceptions", Shape::record("exceptions", allowed)),
        ];
        let stored = |read: &Read| catalog.reply(&selector(read), read.origin == Origin::List);
        run(self, &mut ShapeCheck::new(&roots, &stored));
    }

    fn variables(&mut self, holder: &Value, check: &mut ShapeCheck<'_>, subjects: &Subjects) {
        self.each(holder, "variables", |w, variable| {
            let source = text(variable, "expression");
            let checked = check.check(source, Some(text(variable, "name")));
            w.at("expression", |w| w.expression(source, checked, subjects));
        });
    }

    /// Every expression beneath a value, but for the variables.
    fn search(&mut self, value: &Value, check: &mut ShapeCheck<'_>, subjects: &Subjects) {
        self.items(value, |w, item| w.search(item, check, subjects));
        self.fields(value, |w, key, inner| match (key, inner) {
            ("variables", _) => {}
            ("expression" | "messageExpression" | "valueExpression", Value::String(source)) => {
                let checked = check.check(source, None);
                let list = w.keys.iter().rev().nth(2).map_or("", String::as_str);
                let is_test =
                    matches!(list, "validations" | "expressions") || list.ends_with("onditions");
                if is_test && key == "expression" {
                    w.expect("this gives", &checked.shape, &Shape::Bool);
                }
                w.expression(source, checked, subjects);
            }
            ("template", _) if w.keys.iter().rev().nth(2).is_some_and(|it| it == "generate") => {
                let has_placeholders = text(inner, "interpolate") == "cel";
                let source = text(inner, "value");
                if let Ok(marked) = Marked::parse(source, has_placeholders) {
                    w.at("value", |w| w.yaml_template(source, &marked, check, subjects));
                }
            }
            _ => w.search(inner, check, subjects),
        });
    }

    fn yaml_template(
        &mut self,
        source: &str,
        marked: &Marked<'_>,
        check: &mut ShapeCheck<'_>,
        subjects: &Subjects,
    ) {
        for expression in marked.expressions.iter().flatten() {
            let before = self.found.len();
            if before >= MOST_FINDINGS {
                return;
            }
            self.expression(expression, check.check(expression, None), subjects);
            self.found.iter_mut().skip(before).for_each(|it| it.within(source, expression));
        }
        self.template_objects(source, marked);
    }

    fn expression(&mut self, source: &str, checked: Checked, subjects: &Subjects) {
        for flaw in checked.flaws {
            let at = flaw.at;
            self.flag(flaw).at(source, at);
        }
        for (pointer, at) in checked.pointers.iter().take(MOST_FINDINGS) {
            self.pointer(pointer, &subjects.object, source, *at);
        }
        for at in checked.growing.iter().take(1).filter(|_| subjects.runs_again) {
            self.grows().at(source, *at);
        }
        for read in checked.reads.iter().take(MOST_FINDINGS) {
            let before = self.found.len();
            match read.origin {
                Origin::Get => self.look_up("get", &selector(read)),
                Origin::List => self.look_up("list", &selector(read)),
                Origin::Literal => _ = self.selected(&selector(read), |_| Vec::new()),
            }
            self.found.iter_mut().skip(before).for_each(|it| _ = it.at(source, read.at));
        }
    }

    /// Warns of each expression in a list that is just this constant.
    fn constants(&mut self, holder: &Value, list: &str, constant: bool, code: Code) {
        self.each(holder, list, |w, entry| {
            if spelt_out(text(entry, "expression")) == constant {
                w.at("expression", |w| _ = w.report(code, format!("this is always {constant}")));
            }
        });
    }

    fn mutations(&mut self, spec: &Value, matched: &Matched, subjects: &Subjects) {
        let constraints = spec.get("matchConstraints").unwrap_or(&Value::Null);
        let rules = items(constraints, "/resourceRules").iter();
        let narrowing = ["excludeResourceRules", "namespaceSelector", "objectSelector"];
        let gates: Vec<_> = (narrowing.into_iter().filter_map(|key| stated(constraints, key)))
            .chain(rules.filter_map(|rule| stated(rule, "resourceNames")))
            .chain(stated(spec, "matchConditions"))
            .collect();
        let occasion = Occasion::new("", matched, &gates);
        self.each(spec, "mutations", |w, mutation| {
            w.fields(mutation, |w, _, patch| {
                let source = text(patch, "expression");
                w.at("expression", |w| match spelt_out(source) {
                    Value::Array(mut operations) => {
                        operations.truncate(MOST_FINDINGS);
                        w.operations_assign(&operations, &occasion);
                        w.patch_values(&operations, &subjects.object, source);
                        if subjects.runs_again {
                            w.repeated_operations(&operations, source);
                        }
                    }
                    configuration => w.assigns(&configuration, "", &occasion),
                });
            });
        });
    }
}
