//! The CEL side of a rule: its variables, match conditions, parameters and audit annotations.

pub(crate) mod compiler;
mod host;
pub(crate) mod params;
mod tracing;
mod variables;

use std::{
    borrow::Cow,
    marker::PhantomData,
    sync::{Arc, LazyLock},
};

use expr::{
    Budget, Error, Packed, Packer, Val,
    cel::{Activation, Program, Variables},
};
use serde_json::Value;

use self::{
    host::{Effects, Host},
    params::Params,
    variables::Root,
};
use crate::{
    language::{
        allowance::Allowance,
        scope::{Scope, redaction::common_words},
    },
    lookup::{eval_error::EvalError, privilege::Privilege},
    resource::secret::{MASK, blanked},
    runtime::registry::Registry,
};

const ROOTS: [&str; 7] =
    ["object", "oldObject", "request", "params", "namespaceObject", "exceptions", "cluster"];
static NO_PARAMS: [Value; 1] = [Value::Null];

#[derive(Debug, Default)]
pub(crate) struct RuleCel {
    variables: Variables,
    variable_fields: Vec<Arc<str>>,
    conditions: Vec<Predicate>,
    pub params: Option<Params>,
    annotations: Vec<(String, Program)>,
    privilege: Privilege,
}

/// An expression that is true or false.
#[derive(Debug)]
pub(crate) struct Predicate {
    field: Arc<str>,
    program: Program,
}

/// Names and functions that only some rules have.
pub(crate) trait Library {
    fn root(&self, name: &str) -> Option<&Value>;
    /// With the rule's credentials.
    fn registry(&self) -> &Registry<'_>;
    fn call(&self, function: &str, arguments: &[Value]) -> Result<Value, EvalError>;
}

/// A rule that has passed its gates.
pub(crate) struct ActiveRule<'a> {
    pub scope: Scope<'a>,
    /// The rule's CEL, if it has any.
    pub cel: Option<&'a RuleCel>,
    /// Those of the exceptions that apply, but only to some of what the rule checks.
    pub allowances: Vec<&'a Allowance>,
    /// Each set of parameters that the rule applies with.
    pub params: Cow<'static, [Value]>,
    pub library: Option<&'a dyn Library>,
}

impl<'a> ActiveRule<'a> {
    pub fn new(scope: Scope<'a>, cel: Option<&'a RuleCel>) -> Self {
        Self {
            scope,
            cel,
            allowances: Vec::new(),
            params: Cow::Borrowed(&NO_PARAMS),
            library: None,
        }
    }

    /// The same rule and allowances in another scope, without its parameters and library.
    pub fn in_scope<'b>(&'b self, scope: Scope<'b>) -> ActiveRule<'b> {
        ActiveRule { allowances: self.allowances.clone(), ..ActiveRule::new(scope, self.cel) }
    }

    /// The same, with more names and functions for its CEL.
    pub fn with<'b>(&'b self, library: &'b dyn Library) -> ActiveRule<'b> {
        ActiveRule {
            params: self.params.clone(),
            library: Some(library),
            ..self.in_scope(self.scope)
        }
    }

    /// The rule's CEL, which is empty if it has none.
    pub fn cel(&self) -> &'a RuleCel {
        static NONE: LazyLock<RuleCel> = LazyLock::new(RuleCel::default);
        self.cel.unwrap_or(&NONE)
    }
}

impl RuleCel {
    /// Evaluates expressions over `object`, or over the request's if there is none.
    pub fn run<'p, T>(
        &self,
        active: &ActiveRule<'_>,
        object: Option<&Value>,
        params: &Value,
        run: impl FnOnce(&Evaluator<'_, 'p>) -> T,
    ) -> T {
        self.run_for_effects(active, object, params, run).0
    }

    /// The same, and also what the expressions generated and read.
    pub fn run_for_effects<'p, T>(
        &self,
        active: &ActiveRule<'_>,
        object: Option<&Value>,
        params: &Value,
        run: impl FnOnce(&Evaluator<'_, 'p>) -> T,
    ) -> (T, Effects) {
        let root = Root::new(active, object, params);
        let host = Host::new(active, self.privilege);
        let mut activation =
            Activation::new(&self.variables, Val::Object(&root), &host, active.scope.budget());
        let given = active.scope.view.rule.given;
        let stand_ins = given.and_then(|it| it.variables.get("variables")?.as_object());
        for (name, value) in stand_ins.into_iter().flatten() {
            activation.preset(name, &value.into());
        }
        let cel =
            Evaluator { activation, cel: self, active, object, params, programs: PhantomData };
        let result = run(&cel);
        if active.scope.view.trace.is_some() {
            cel.note_variables();
        }
        (result, host.effects.take())
    }

    /// The parameters for which the conditions hold: a single null for a rule that takes none.
    pub fn open(&self, active: &ActiveRule<'_>) -> Result<Cow<'static, [Value]>, EvalError> {
        let holds = |params: &Value| self.all_hold(&self.conditions, active, None, params);
        let Some(params) = &self.params else {
            return Ok(Cow::Borrowed(if holds(&Value::Null)? { &NO_PARAMS } else { &[] }));
        };
        let found = params.find(active.scope.view)?.into_iter();
        found
            .filter_map(|params| holds(&params).map(|holds| holds.then_some(params)).transpose())
            .collect()
    }

    /// Whether a condition reads one of these names.
    pub fn gate_reads(&self, names: &[&str]) -> bool {
        let mut references = self.conditions.iter().flat_map(|it| it.program.references());
        references.any(|it| it.path.first().is_some_and(|root| names.contains(&root.as_str())))
    }

    /// One condition that is false outweighs another that fails.
    pub fn all_hold(
        &self,
        conditions: &[Predicate],
        active: &ActiveRule<'_>,
        object: Option<&Value>,
        params: &Value,
    ) -> Result<bool, EvalError> {
        if conditions.is_empty() {
            return Ok(true);
        }
        self.run(active, object, params, |cel| {
            let mut result = Ok(true);
            for condition in conditions {
                match cel.holds(condition) {
                    Ok(true) => {}
                    Ok(false) => return Ok(false),
                    Err(cause) => result = result.and(Err(cause)),
                }
            }
            result
        })
    }

    /// The audit annotations that have a value. One that fails must not change the verdict.
    pub fn annotations(&self, active: &ActiveRule<'_>) -> Vec<(String, String)> {
        let Some(params) = active.params.first().filter(|_| !self.annotations.is_empty()) else {
            return Vec::new();
        };
        self.run(active, None, params, |cel| {
            self.annotations
                .iter()
                .filter_map(|(key, program)| Some((key.clone(), cel.message(program)?)))
                .collect()
        })
    }
}

/// Evaluates programs that live for `'p`, over data that lives for `'a`.
pub(crate) struct Evaluator<'a, 'p> {
    activation: Activation<'a>,
    cel: &'a RuleCel,
    active: &'a ActiveRule<'a>,
    object: Option<&'a Value>,
    params: &'a Value,
    programs: PhantomData<&'a &'p Program>,
}

impl<'p> Evaluator<'_, 'p> {
    pub fn holds(&self, predicate: &'p Predicate) -> Result<bool, EvalError> {
        let result = self.truth(&predicate.program);
        if self.active.scope.view.trace.is_some() {
            self.note_predicate(predicate, &result);
        }
        result
    }

    pub fn truth(&self, program: &'p Program) -> Result<bool, EvalError> {
        let value = self.activation.eval(program).map_err(|error| self.failed(program, &error))?;
        value.as_bool().ok_or_else(|| {
            format!("expression '{}' must evaluate to a boolean", program.source().trim()).into()
        })
    }

    pub fn json(&self, program: &'p Program) -> Result<Value, EvalError> {
        self.activation
            .eval(program)
            .and_then(|value| Ok(value.to_json()?.into_owned()))
            .map_err(|error| self.failed(program, &error))
    }

    /// The same for a value that may hold many looked-up objects.
    pub fn packed(&self, program: &'p Program) -> Result<Packed, EvalError> {
        self.activation
            .eval(program)
            .and_then(|value| value.to_packed(&mut Packer::default(), &Budget::default()))
            .map_err(|error| self.failed(program, &error))
    }

    /// The text of a message, with a mask for the words that depend on a value of a Secret. `None`
    /// unless it gives a string that says something.
    pub fn message(&self, program: &'p Program) -> Option<String> {
        let text = self.text(program)?;
        let secrets = &self.active.scope.view.env.secrets;
        if !secrets.is_exposed() {
            return Some(text);
        }
        let object = self.object.cloned().map(blanked);
        let params = blanked(self.params.clone());
        let redacted = self.active.scope.with_blank_secrets(|scope| {
            // A library holds the images of the real object, so it is left out if that is a Secret.
            let library = self.active.library.filter(|_| !secrets.in_request);
            let active = ActiveRule { library, ..self.active.in_scope(*scope) };
            self.cel.run(&active, object.as_ref(), &params, |cel| cel.text(program))
        });
        Some(redacted.map_or_else(|| MASK.into(), |redacted| common_words(&text, &redacted)))
    }

    fn text(&self, program: &'p Program) -> Option<String> {
        Some(self.activation.eval(program).ok()?.as_str()?.trim().to_owned())
            .filter(|text| !text.is_empty())
    }

    fn failed(&self, program: &Program, error: &Error) -> EvalError {
        let step = format!("expression '{}' resulted in error", program.source().trim());
        let secrets = &self.active.scope.view.env.secrets;
        secrets.mark_safe(|| step.clone());
        secrets.mark_error_safe(program.source(), error);
        format!("{step}: {error}").into()
    }
}
