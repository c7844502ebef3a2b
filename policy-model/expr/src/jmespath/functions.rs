//! The function library: signatures, and the checks that every call passes.
//!
//! To add a function, add a row to the table `ALL` of the submodule that it fits, and a case to
//! `tests/expr/jmespath.rs`. If it is more than a pure function of its arguments, give the row its
//! [`Property`] list, by `.with(…)`. If its first argument is a regular expression, begin its name with `regex_`.
//! A result is charged to the budget after the call, so one that can be far larger than its arguments
//! must be charged before it is built, as `replace` does. `kanon jp function` lists the same tables.

mod arithmetic;
mod data;
mod standard;
mod text;
mod time;

use std::fmt::{self, Display};

use regex::Regex;

use crate::{budget::Budget, error::Error, format::go_regex, shape::Shape, value::Val};

type Outcome<'a> = Result<Val<'a>, Error>;
type Body = for<'a> fn(&Arguments<'_, 'a>) -> Outcome<'a>;

/// A function that expressions can call. It displays as its signature.
#[derive(Debug)]
pub struct Function {
    /// The name that it is called by.
    pub name: &'static str,
    /// What it does, in a sentence.
    pub note: &'static str,
    parameters: &'static [Type],
    returns: Type,
    body: Body,
    properties: &'static [Property],
}

/// What the rest of the engine must know of a function, beyond its signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Property {
    /// It reads the clock or draws random values.
    Unrepeatable,
    /// It reads the clock if the argument at this index is empty.
    DefaultsToNow(usize),
    /// It may block on DNS.
    ResolvesHosts,
    /// Its first argument is a pattern with `*` and `?`.
    TakesWildcards,
    /// Its result can hold a wildcard or other syntax that its arguments do not show, as decoded
    /// Base64 can. A change of case cannot.
    Decodes,
    /// Its later arguments only select from the first, so their text never reaches the result.
    /// Leaving it out is safe: they then count as part of the result.
    Selects,
    /// It reads fields that the expression does not name, so its result is recorded as read.
    ReadsFields,
}

/// Every function: JMESPath's own, then Kyverno's.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    [standard::ALL, arithmetic::ALL, data::ALL, text::ALL, time::ALL].into_iter().flatten()
}

/// Whether the first argument of a function with this name is a regular expression.
pub(super) fn takes_regex(name: &str) -> bool {
    name.starts_with("regex_")
}

const fn function(
    name: &'static str,
    parameters: &'static [Type],
    returns: Type,
    note: &'static str,
    body: Body,
) -> Function {
    Function { name, note, parameters, returns, body, properties: &[] }
}

#[derive(Clone, Copy, Debug)]
enum Type {
    Any,
    Bool,
    Number,
    Text,
    Array,
    Object,
    Numbers,
    Texts,
    Expression,
    OneOf(&'static [Type]),
    /// One or more arguments.
    Many(&'static Type),
}

impl Type {
    fn admits(self, value: &Val<'_>) -> bool {
        let all =
            |kind: Self| value.items().is_some_and(|mut all| all.all(|one| kind.admits(&one)));
        match self {
            Self::Any => true,
            Self::Bool => value.as_bool().is_some(),
            Self::Number => value.as_f64().is_some(),
            Self::Text => value.as_str().is_some(),
            Self::Array => value.is_list(),
            Self::Object => value.is_map(),
            Self::Numbers => all(Self::Number),
            Self::Texts => all(Self::Text),
            Self::Expression => false,
            Self::OneOf(kinds) => kinds.iter().any(|kind| kind.admits(value)),
            Self::Many(kind) => kind.admits(value),
        }
    }

    fn shape(self) -> Shape {
        match self {
            Self::Any | Self::Expression => Shape::Any,
            Self::Bool => Shape::Bool,
            Self::Number => Shape::Number,
            Self::Text => Shape::Text,
            Self::Array => Shape::list(Shape::Any),
            Self::Object => Shape::map(Shape::Any),
            Self::Numbers => Shape::list(Shape::Number),
            Self::Texts => Shape::list(Shape::Text),
            Self::OneOf(kinds) => Shape::one_of(kinds.iter().map(|kind| kind.shape())),
            Self::Many(kind) => kind.shape(),
        }
    }

    fn names(self) -> Vec<&'static str> {
        vec![match self {
            Self::Any => "any",
            Self::Bool => "bool",
            Self::Number => "number",
            Self::Text => "string",
            Self::Array => "array",
            Self::Object => "object",
            Self::Numbers => "array[number]",
            Self::Texts => "array[string]",
            Self::Expression => "expref",
            Self::OneOf(kinds) => return kinds.iter().flat_map(|kind| kind.names()).collect(),
            Self::Many(kind) => return kind.names(),
        }]
    }
}

impl Function {
    const fn with(self, properties: &'static [Property]) -> Self {
        Self { properties, ..self }
    }

    pub(super) fn properties(&self) -> &'static [Property] {
        self.properties
    }

    pub(super) fn result(&self) -> Shape {
        self.returns.shape()
    }

    /// Whether it takes this many arguments.
    pub(super) fn takes(&self, count: usize) -> bool {
        count == self.parameters.len()
            || (count > self.parameters.len() && matches!(self.parameters, [.., Type::Many(_)]))
    }

    /// The type that an argument must have, if it never has that. `None` stands for an `&expression`.
    pub(super) fn refuses(&self, index: usize, argument: Option<&Shape>) -> Option<String> {
        let kind = self.parameters.get(index).or(self.parameters.last())?;
        let fits = match kind {
            Type::Expression => argument.is_none(),
            _ => argument.is_some_and(|it| it.overlaps(&kind.shape())),
        };
        (!fits).then(|| kind.names().join(" or "))
    }

    /// Checks the number and types of arguments. `deferred` is the place of an `&expression`.
    pub(super) fn check(&self, values: &[Val<'_>], deferred: Option<usize>) -> Result<(), Error> {
        let repeated = self.parameters.last().filter(|last| matches!(last, Type::Many(_)));
        if repeated.is_some() && values.len() < self.parameters.len() {
            return Err(Error::invalid("Invalid arity."));
        } else if repeated.is_none() && values.len() != self.parameters.len() {
            return Err(Error::invalid("incorrect number of args"));
        }
        let kinds = self.parameters.iter().chain(repeated.into_iter().cycle());
        for (index, (value, kind)) in values.iter().zip(kinds).enumerate() {
            let is_deferred = deferred == Some(index);
            if !if is_deferred { matches!(kind, Type::Expression) } else { kind.admits(value) } {
                let expected: Vec<_> =
                    kind.names().iter().map(|name| format!("{name:?}")).collect();
                let error =
                    if matches!(value, Val::Null) { Error::NullArgument } else { Error::Invalid };
                return Err(error(format!(
                    "Invalid type for: {}, expected: []jmespath.JpType{{{}}}",
                    describe(value),
                    expected.join(", ")
                )));
            }
        }
        Ok(())
    }
}

/// Names a value in an error. Text and collections stay out of it, since they may be a Secret's.
fn describe(value: &Val<'_>) -> String {
    match value {
        Val::Null => "<nil>".to_owned(),
        _ if value.as_str().is_some() => "a string".to_owned(),
        _ if value.is_list() => "an array".to_owned(),
        _ if value.is_map() => "an object".to_owned(),
        _ => format!("{value:?}"),
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters = self.parameters.iter().map(|kind| {
            kind.names().join("|") + if matches!(kind, Type::Many(_)) { "..." } else { "" }
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        write!(f, "{}({parameters}) {}", self.name, self.returns.names().join("|"))
    }
}

/// The checked arguments of one call.
pub(super) struct Arguments<'c, 'a> {
    pub(super) function: &'static Function,
    pub(super) values: &'c [Val<'a>],
    pub(super) regex: Option<&'c Regex>,
    pub(super) default_registry: &'c str,
    pub(super) budget: &'c Budget,
}

impl<'c, 'a> Arguments<'c, 'a> {
    pub(super) fn call(&self) -> Outcome<'a> {
        let charge = |value: &Val<'_>| match value.as_str() {
            Some(text) => self.budget.charge_text(text.len()),
            None => self.budget.charge_items(value.count().unwrap_or(0)),
        };
        self.values.iter().try_for_each(charge)?;
        let result = (self.function.body)(self)?;
        charge(&result)?;
        Ok(result)
    }

    fn at(&self, index: usize) -> &'c Val<'a> {
        self.values.get(index).unwrap_or(&Val::Null)
    }

    fn text(&self, index: usize) -> &'c str {
        self.at(index).as_str().unwrap_or_default()
    }

    fn number(&self, index: usize) -> f64 {
        self.at(index).as_f64().unwrap_or_default()
    }

    fn items(&self, index: usize) -> impl Iterator<Item = Val<'a>> + 'c {
        self.at(index).items().into_iter().flatten()
    }

    /// Runs `job` with the first argument as a regular expression.
    fn with_regex(&self, job: impl FnOnce(&Regex) -> Outcome<'a>) -> Outcome<'a> {
        match self.regex {
            Some(regex) => job(regex),
            None => job(&*go_regex::cached(self.text(0), self.budget)?),
        }
    }

    fn fail(&self, cause: impl Display) -> Error {
        Error::invalid(format!("JMESPath function '{}': {cause}", self.function.name))
    }
}
