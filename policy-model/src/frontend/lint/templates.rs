//! `{{ }}` variables, bare JMESPath, and conditions.

use expr::{Defect, Flaw, Query, Record, Shape, Template, did_you_mean};
use serde_json::Value;

use super::walk::{Walk, text};
use crate::language::{
    compiler::Compiler,
    conditions::{Conditions, operator::Operator},
    warning::Code,
};

impl Walk<'_> {
    /// The shape of a string with variables. One that does not compile is the compiler's to report.
    pub fn template(&mut self, source: &str) -> Shape {
        if !source.contains("{{") {
            return Shape::Text;
        }
        let Ok(template) = Template::compile(source) else { return Shape::Any };
        let mut flaws = Vec::new();
        let shape = template.check(&self.scope, &mut flaws);
        // Every request has the same fields, so without a default another is always an error.
        let request = self.scope.field("request").unwrap_or_default();
        let references = if flaws.is_empty() { Vec::new() } else { template.references() };
        let lacking = references.iter().filter(|it| !it.guarded).find_map(|it| match &*it.path {
            [root, name, ..] if root == "request" => request.field(name).err(),
            _ => None,
        });
        self.flaws(source, flaws, lacking.map(|it| it.message));
        shape
    }

    /// The shape of a bare expression over `input`, or else over the variables.
    pub fn query(&mut self, source: &Value, input: Option<&Shape>) -> Shape {
        let source = source.as_str().unwrap_or_default();
        Query::compile(source).map(|it| self.compiled_query(&it, input)).unwrap_or_default()
    }

    pub fn compiled_query(&mut self, query: &Query, input: Option<&Shape>) -> Shape {
        let mut flaws = Vec::new();
        let shape = query.check(&self.scope, input, &mut flaws);
        self.flaws(query.source(), flaws, None);
        shape
    }

    fn flaws(&mut self, source: &str, flaws: Vec<Flaw>, fatal: Option<String>) {
        let forgives = self.forgives;
        for flaw in flaws {
            let errs = matches!(flaw.defect, Defect::UnknownFunction | Defect::WrongArguments)
                || fatal.as_ref() == Some(&flaw.message);
            let (at, errs) = (flaw.at, errs && !flaw.is_conditional);
            self.flag(flaw).at(source, at).always_errs = errs && !forgives;
        }
    }

    /// Every variable in a value, whose shape it gives.
    pub fn templates(&mut self, value: &Value) -> Shape {
        match value {
            Value::String(source) => return self.template(source),
            Value::Array(_) => {
                let mut elements = Vec::new();
                self.items(value, |w, item| elements.push(w.templates(item)));
                return Shape::list(Shape::one_of(elements));
            }
            _ => self.fields(value, |w, key, inner| {
                w.in_key(|w| w.template(key));
                w.templates(inner);
            }),
        }
        Shape::of(value)
    }

    /// The same for the fields of a map, but for some that are checked apart.
    pub fn templates_but(&mut self, holder: &Value, apart: &[&str]) {
        self.fields(holder, |w, key, value| {
            if !apart.contains(&key) {
                w.templates(value);
            }
        });
    }

    pub fn message(&mut self, holder: &Value) {
        self.scoped(|w| {
            w.forgives = true;
            w.field(holder, "message", Self::templates);
        });
    }

    /// The conditions in a field. `code` says what it means if they never hold.
    pub fn conditions(&mut self, holder: &Value, key: &str, code: Code) {
        self.field(holder, key, |w, source| w.condition_lists(source, code));
    }

    pub fn condition_lists(&mut self, source: &Value, code: Code) {
        let before = self.found.len();
        self.items(source, Self::condition);
        self.each(source, "any", Self::condition);
        self.each(source, "all", Self::condition);
        let compiled = Conditions::compile(&mut Compiler::default(), "", Some(source));
        if compiled.is_ok_and(|it| it.never_hold()) {
            let message = "these conditions compare constants, and never hold";
            match self.found.iter_mut().skip(before).find(|it| it.code == Code::NoEffect) {
                Some(cause) => (cause.code, cause.message) = (code, message.into()),
                None => _ = self.report(code, message).on_key(),
            }
        }
    }

    fn condition(&mut self, condition: &Value) {
        self.field(condition, "key", Self::templates);
        let key = text(condition, "key");
        if ["request.", "element."].iter().any(|it| key.starts_with(it)) && !key.contains("{{") {
            self.at("key", |w| {
                w.report(Code::NoEffect, "this is a constant, and reads nothing")
                    .help("a variable is written inside {{ }}".to_owned());
            });
        }
        self.field(condition, "value", Self::templates);
        self.message(condition);
        self.field(condition, "operator", |w, operator| {
            let Some(name) = operator.as_str().filter(|it| Operator::parse(it).is_none()) else {
                return;
            };
            w.report(Code::UnknownOperator, format!("there is no operator `{name}`"))
                .help(did_you_mean(name, Operator::NAMES))
                .can_be_silenced = false;
        });
    }
}
