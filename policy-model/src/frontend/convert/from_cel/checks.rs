//! The expressions of one native policy.

use expr::cel::cannot_fail;
use serde_json::{Map, Value, json};

use super::{exceptions::Portable, is_qualified_name};
use crate::{
    frontend::{
        convert::{
            portable::{self, Scope, enclosed, reads},
            refusal::{Obstacle, Refusal},
        },
        export::{exceptions::Exceptions, pick, set_conditions},
    },
    policy::compiled::Policy,
    resource::{document::text_at, object},
};

const MOST_CONDITIONS: usize = 64;

/// A name and its expression.
pub(super) type Named = (String, String);

#[derive(Clone)]
pub(super) struct Checks {
    pub variables: Vec<Named>,
    /// The policy's own.
    pub conditions: Vec<Named>,
    /// Each holds where one exception does not.
    unexcepted: Vec<Named>,
    exceptions_may_fail: bool,
    pub validations: Vec<Validation>,
    annotations: Vec<Value>,
    pub assumption: Option<String>,
}

#[derive(Clone)]
pub(super) struct Validation {
    pub expression: String,
    message: String,
    message_expression: Option<String>,
    reason: Option<Value>,
}

impl Checks {
    pub fn read(policy: &Policy, source: &Value, portable: &Portable) -> Result<Self, Refusal> {
        let exceptions = Exceptions::of(policy, &portable.documents);
        let mut fields =
            pick(source, &["matchConditions", "variables", "validations", "auditAnnotations"]);
        exceptions.supply_allowances(&mut fields);
        let spec = Value::Object(fields);
        let mut scope = Scope::new();
        let mut variables = Vec::new();
        for variable in object::items(&spec, "/variables") {
            let name = text_at(variable, &["name"]);
            let mut written = object::items(source, "/variables").iter();
            let index = written.rposition(|it| text_at(it, &["name"]) == name).unwrap_or_default();
            let text = scope.variable(name, text_at(variable, &["expression"]));
            let field = format!("variables[{index}].expression");
            variables.push((name.to_owned(), text.map_err(|it| it.at(field))?));
        }
        let conditions = each(&spec, "matchConditions", |it| {
            let text = scope.predicate(text_at(it, &["expression"]));
            Ok((text_at(it, &["name"]).to_owned(), text.map_err(|it| it.at("expression"))?))
        })?;
        let validations = each(&spec, "validations", |it| Validation::read(it, &scope))?;
        let mut annotations = each(&spec, "auditAnnotations", |it| {
            let text = text_at(it, &["valueExpression"]);
            let value = scope.message(text).map_err(|it| it.at("valueExpression"))?;
            Ok(json!({"key": it.get("key"), "valueExpression": value}))
        })?;
        // There, an annotation that errs denies the request.
        let count = annotations.len();
        annotations.retain(|it| {
            let text = text_at(it, &["valueExpression"]);
            !policy.settings().fail_closed
                || !reads(text, "variables") && cannot_fail(text, &portable.present)
        });
        let assumption = (annotations.len() < count).then(|| {
            "audit annotations that may end in an error are left out, since one would deny".into()
        });
        if validations.is_empty() && annotations.is_empty() {
            return Err(Refusal::new(Obstacle::Feature, "no validation").at("validations"));
        }
        Ok(Self {
            variables,
            conditions,
            unexcepted: exceptions.conditions().collect(),
            exceptions_may_fail: portable.may_fail,
            validations,
            annotations,
            assumption,
        })
    }

    /// Adds a variable under a name that is still free, and gives the CEL that reads it.
    pub fn define(&mut self, name: &str, expression: String) -> String {
        let mut name = name.to_owned();
        while self.variables.iter().any(|it| it.0 == name) {
            name.push('_');
        }
        let chain = format!("variables.{name}");
        self.variables.push((name, expression));
        chain
    }

    pub fn scope(&self) -> Result<Scope, Refusal> {
        let mut scope = Scope::new();
        self.variables.iter().try_for_each(|(name, text)| scope.variable(name, text).map(drop))?;
        Ok(scope)
    }

    /// The fields of the native spec.
    pub fn render(mut self) -> Result<Map<String, Value>, Refusal> {
        let conditions = self.match_conditions();
        let mut texts: Vec<_> =
            self.annotations.iter().map(|it| text_at(it, &["valueExpression"])).collect();
        for validation in &self.validations {
            texts.push(&validation.expression);
            texts.extend(validation.message_expression.as_deref());
        }
        let scope = self.scope()?;
        texts.iter().try_for_each(|text| scope.compile(text).map(drop))?;
        let variables = read_by(&texts, &self.variables).into_iter();
        let lists = [
            (
                "variables",
                variables.map(|(name, it)| json!({"name": name, "expression": it})).collect(),
            ),
            ("validations", self.validations.iter().map(Validation::render).collect()),
            ("auditAnnotations", self.annotations.clone()),
        ];
        let mut spec = Map::new();
        let named = |(name, text): Named| match is_qualified_name(&name) && name.len() < 60 {
            true => (name, text),
            false => ("condition".into(), text),
        };
        set_conditions(&mut spec, conditions.into_iter().map(named));
        let filled = lists.into_iter().filter(|it| !it.1.is_empty());
        spec.extend(filled.map(|(field, list)| (field.into(), list.into())));
        Ok(spec)
    }

    /// The conditions, if the API server can match by them. Otherwise each validation gets them.
    fn match_conditions(&mut self) -> Vec<Named> {
        let mut all = std::mem::take(&mut self.conditions);
        let mut unexcepted = std::mem::take(&mut self.unexcepted);
        if !self.exceptions_may_fail {
            all.append(&mut unexcepted);
            let are_portable = all.iter().all(|it| portable::check_condition(&it.1).is_ok());
            if are_portable && all.len() <= MOST_CONDITIONS {
                return all;
            }
        }
        let applies = all_of(&all).map(|it| self.define("applies", it));
        let unexcepted = all_of(&unexcepted).map(|it| self.define("unexcepted", it));
        for Validation { expression, .. } in &mut self.validations {
            if let Some(applies) = &applies {
                *expression = format!("{applies} ? {} : true", enclosed(expression));
            }
            // Beside a validation that holds, an error in an exception does not count.
            if let Some(unexcepted) = &unexcepted {
                *expression = format!("!{unexcepted} || {}", enclosed(expression));
            }
        }
        Vec::new()
    }
}

impl Validation {
    fn read(source: &Value, scope: &Scope) -> Result<Self, Refusal> {
        let stated = |field| Some(text_at(source, &[field]).trim()).filter(|it| !it.is_empty());
        let text = text_at(source, &["expression"]);
        let computed = stated("messageExpression").map(|it| scope.message(it)).transpose();
        Ok(Self {
            expression: scope.predicate(text).map_err(|it| it.at("expression"))?,
            message: stated("message").map_or_else(|| failed(text), String::from),
            message_expression: computed.map_err(|it| it.at("messageExpression"))?,
            reason: source.get("reason").cloned(),
        })
    }

    fn render(&self) -> Value {
        // The API server takes no line break in a message.
        let lines: Vec<_> = self.message.split(['\n', '\r']).map(str::trim).collect();
        let is_default = self.message == failed(&self.expression);
        let fields = [
            ("expression", Some(json!(self.expression))),
            ("message", (!is_default).then(|| lines.join(" ").into())),
            ("messageExpression", self.message_expression.as_deref().map(Value::from)),
            ("reason", self.reason.clone()),
        ];
        fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect()
    }
}

fn failed(expression: &str) -> String {
    format!("failed expression: {}", expression.trim())
}

fn each<T>(
    spec: &Value,
    field: &str,
    read: impl Fn(&Value) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    let items = spec.get(field).and_then(Value::as_array).into_iter().flatten().enumerate();
    items
        .map(|(index, it)| read(it).map_err(|it| it.at(format_args!("{field}[{index}]"))))
        .collect()
}

/// As among match conditions, one that is false outweighs another's error.
pub(super) fn all_of(conditions: &[Named]) -> Option<String> {
    let all: Vec<_> = conditions.iter().map(|it| enclosed(&it.1)).collect();
    (!all.is_empty()).then(|| all.join(" && "))
}

/// The variables that these expressions read, themselves or through others.
pub(super) fn read_by<'v>(texts: &[&str], variables: &'v [Named]) -> Vec<&'v Named> {
    let mut read: Vec<&Named> = Vec::new();
    for variable in variables.iter().rev() {
        let name = &variable.0;
        let mut readers = texts.iter().copied().chain(read.iter().map(|it| it.1.as_str()));
        let is_reader = |text: &str| {
            text.contains(name)
                && (reads(text, &format!("variables.{name}"))
                    || text.contains(&format!("variables.?{name}")))
        };
        if readers.any(is_reader) {
            read.push(variable);
        }
    }
    read.reverse();
    read
}
