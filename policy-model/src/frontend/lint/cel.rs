//! The CEL of any kind of policy. Its names and syntax are the compiler's to check.

use expr::{
    Shape,
    cel::{Checked, Read, ShapeCheck, spelt_out},
};
use serde_json::Value;

use super::{
    containers, context,
    kinds::Matched,
    mutations::Occasion,
    walk::{Walk, stated, text, texts},
};
use crate::{frontend::kinds::Form, language::warning::Code, resource::kinds::KindSelector};

/// The shapes of what expressions read.
struct Subjects {
    object: Shape,
    /// The object in `request`, which is another where there are targets.
    trigger: Shape,
    params: Shape,
}

fn selector(read: &Read) -> KindSelector {
    KindSelector::of_resource(&read.api_version, &read.resource)
}

impl Walk<'_> {
    pub fn cel_policy(&mut self, spec: &Value, form: Form) {
        let is_for_payloads = spec.pointer("/evaluation/mode").is_some_and(|it| it == "JSON");
        let mut matched = self.field(spec, "matchConstraints", Self::constraints);
        matched.is_open |= is_for_payloads;
        let trigger = self.shape_of(&matched);
        let targets = stated(spec, "targetMatchConstraints").map(|source| {
            let mut targets = self.at("targetMatchConstraints", |w| w.constraints(source));
            targets.is_open |= stated(source, "expression").is_some();
            self.shape_of(&targets)
        });
        // One variable may be read for the trigger and for a target.
        let object = Shape::one_of(targets.into_iter().chain([trigger.clone()]));
        let subjects = Subjects { object, trigger, params: self.params(spec) };
        self.expressions(&subjects, |w, check| {
            w.variables(spec, check, &subjects);
            w.search(spec, check, &subjects);
        });
        self.constants(spec, "matchConditions", false, Code::NeverMatches);
        self.constants(spec, "validations", true, Code::NeverFails);
        if form == Form::Validating && stated(spec, "validations").is_none() {
            self.report(Code::NeverFails, "the policy has no validations").on_key();
        }
        if stated(spec, "validations").is_some()
            && form != Form::ImageValidating
            && matched.all(|it| it.gvk.is_core("Pod"))
        {
            self.missed_containers(spec, &containers::missed(spec, spec));
        }
        if stated(spec, "targetMatchConstraints").is_none() {
            self.mutations(spec, &matched);
        }
    }

    /// The CEL of a ClusterPolicy's rule.
    pub fn cel_rule(&mut self, rule: &Value, object: &Shape) {
        let Some(cel) = rule.pointer("/validate/cel") else { return };
        let inside =
            |w: &mut Self, run: &mut dyn FnMut(&mut Self)| w.at("validate", |w| w.at("cel", run));
        let mut params = Shape::Any;
        inside(self, &mut |w| params = w.params(cel));
        let subjects = Subjects { object: object.clone(), trigger: object.clone(), params };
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
            ("params", subjects.params.clone()),
            ("exceptions", Shape::record("exceptions", allowed)),
        ];
        let stored = |read: &Read| catalog.reply(&selector(read), read.is_list);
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
                w.expression(source, check.check(source, None), subjects);
            }
            _ => w.search(inner, check, subjects),
        });
    }

    fn expression(&mut self, source: &str, checked: Checked, subjects: &Subjects) {
        for flaw in checked.flaws {
            let at = flaw.at;
            self.flag(flaw).at(source, at);
        }
        for (pointer, at) in checked.pointers {
            self.pointer(&pointer, &subjects.object, source, at);
        }
        for read in checked.reads {
            let before = self.found.len();
            self.look_up(if read.is_list { "list" } else { "get" }, &selector(&read));
            let rest = source.get(read.at..).unwrap_or_default();
            let at = read.at + expr::find_word(rest, &read.resource);
            self.found.iter_mut().skip(before).for_each(|it| _ = it.at(source, at));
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

    fn mutations(&mut self, spec: &Value, matched: &Matched) {
        let constraints = spec.get("matchConstraints").unwrap_or(&Value::Null);
        let rules =
            || constraints.get("resourceRules").and_then(Value::as_array).into_iter().flatten();
        let narrowing = ["excludeResourceRules", "namespaceSelector", "objectSelector"];
        let gates: Vec<_> = (narrowing.into_iter().filter_map(|key| stated(constraints, key)))
            .chain(rules().filter_map(|rule| stated(rule, "resourceNames")))
            .chain(stated(spec, "matchConditions"))
            .collect();
        let occasion = Occasion::new("", matched, &gates);
        let updates =
            |rule| texts(rule, "operations").iter().any(|it| matches!(*it, "UPDATE" | "*"));
        let runs_again = stated(spec, "matchConditions").is_none()
            && (rules().any(updates) || text(spec, "reinvocationPolicy") == "IfNeeded");
        self.each(spec, "mutations", |w, mutation| {
            w.fields(mutation, |w, _, patch| {
                let source = text(patch, "expression");
                w.at("expression", |w| match spelt_out(source) {
                    Value::Array(operations) => {
                        w.operations_assign(&operations, &occasion);
                        if runs_again {
                            w.repeated_operations(&operations, source);
                        }
                    }
                    configuration => w.assigns(&configuration, "", &occasion),
                });
            });
        });
    }
}
