//! Walks a program over borrowed values.

mod loops;

use std::cell::OnceCell;

use super::{
    Host, Program, Variables,
    library::Arguments,
    node::{Access, Call, Entry, Node},
    values::no_overload,
};
use crate::{
    budget::Budget,
    error::Error,
    value::{Map, Special, Val},
};

/// What Kubernetes grants one expression.
const EXPRESSION_COST: u64 = 1_000_000;

type Outcome<'a> = Result<Val<'a>, Error>;

/// What programs are evaluated against. It keeps each variable's value once that was read.
pub struct Activation<'a> {
    variables: &'a Variables,
    values: Vec<OnceCell<Outcome<'a>>>,
    root: Val<'a>,
    host: &'a dyn Host,
    budget: &'a Budget,
}

impl<'a> Activation<'a> {
    /// The fields of `root` are the names that the environment declared.
    pub fn new(
        variables: &'a Variables,
        root: Val<'a>,
        host: &'a dyn Host,
        budget: &'a Budget,
    ) -> Self {
        Self { variables, values: vec![OnceCell::new(); variables.0.len()], root, host, budget }
    }

    /// Gives a variable its value, so that its expression is not evaluated.
    pub fn preset(&mut self, name: &str, value: &Val<'a>) {
        let variables = self.variables.0.iter().zip(&mut self.values);
        for (_, cell) in variables.filter(|((own, _), _)| own == name) {
            *cell = OnceCell::from(Ok(value.clone()));
        }
    }

    /// Evaluates a program that was compiled with these variables.
    pub fn eval(&self, program: &'a Program) -> Result<Val<'a>, Error> {
        self.budget.part(EXPRESSION_COST, |budget| {
            Evaluator { activation: self, budget }.eval(&program.root, None)
        })
    }

    /// Each variable's name, with its value if it has been read.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Option<&Outcome<'a>>)> {
        self.variables.0.iter().zip(&self.values).map(|((name, _), value)| (&**name, value.get()))
    }

    fn variable(&self, index: usize) -> Outcome<'a> {
        let found = self.values.get(index).zip(self.variables.0.get(index));
        let (value, (_, program)) = found.ok_or_else(|| Error::invalid("no such variable"))?;
        value.get_or_init(|| self.eval(program)).clone()
    }
}

/// A local variable, linked to those around it. Its error counts only if it is read.
struct Local<'l, 'a> {
    value: Outcome<'a>,
    outer: Locals<'l, 'a>,
}

type Locals<'l, 'a> = Option<&'l Local<'l, 'a>>;

/// A value that may be optional. Chains such as `a.?b.c.orValue(d)` pass these and allocate nothing.
enum Maybe<'a> {
    Plain(Val<'a>),
    Optional(Option<Val<'a>>),
}

impl<'a> From<Val<'a>> for Maybe<'a> {
    #[inline]
    fn from(value: Val<'a>) -> Self {
        match value.special() {
            Some(Special::Optional(inner)) => Self::Optional(inner.clone()),
            _ => Self::Plain(value),
        }
    }
}

impl<'a> Maybe<'a> {
    #[inline]
    fn into_val(self) -> Val<'a> {
        match self {
            Self::Plain(value) => value,
            Self::Optional(value) => Val::optional(value),
        }
    }
}

struct Evaluator<'e, 'a> {
    activation: &'e Activation<'a>,
    budget: &'e Budget,
}

/// How the last field or index of a chain is read.
#[derive(Clone, Copy, PartialEq)]
enum LastStep {
    AsWritten,
    /// As if it were written with `?`.
    Optional,
}

/// Folds the operands of `&&`, `||`, `all` or `exists`: a deciding value outweighs any error.
fn decide<'a>(decided_by: bool, operands: impl Iterator<Item = Outcome<'a>>) -> Outcome<'a> {
    let mut failure = None;
    for operand in operands {
        match operand {
            Ok(Val::Bool(value)) if value == decided_by => return operand,
            Ok(Val::Bool(_)) => {}
            Err(Error::CostLimit) => return operand,
            other => _ = failure.get_or_insert_with(|| other.err().unwrap_or_else(no_overload)),
        }
    }
    failure.map_or(Ok(Val::Bool(!decided_by)), Err)
}

impl<'a> Evaluator<'_, 'a> {
    fn eval(&self, node: &'a Node, locals: Locals<'_, 'a>) -> Outcome<'a> {
        if let Node::Constant(value) = node {
            return Ok(value.into());
        }
        self.budget.charge(1)?;
        match node {
            Node::Local(depth) => {
                let local = std::iter::successors(locals, |local| local.outer).nth(*depth);
                local.map_or_else(|| Err(no_overload()), |local| local.value.clone())
            }
            Node::Variable(index) => self.activation.variable(*index),
            Node::Access(access) => {
                self.access(access, LastStep::AsWritten, locals).map(Maybe::into_val)
            }
            Node::Has(access) => self.has(access, locals),
            Node::Logic { decided_by, operands } => {
                decide(*decided_by, operands.iter().map(|it| self.eval(it, locals)))
            }
            Node::Conditional(parts) => self.conditional(parts, locals),
            Node::Equal { wanted, pair } => self.equal(*wanted, pair, locals),
            Node::Fallback { unwraps, pair } => self.fallback(*unwraps, pair, locals),
            Node::List(entries) => {
                entries.iter().filter_map(|entry| self.entry(entry, locals).transpose()).collect()
            }
            Node::Map(entries) => self.map(entries, locals),
            Node::Bind(pair) => self
                .eval(&pair.1, Some(&Local { value: self.eval(&pair.0, locals), outer: locals })),
            Node::Then { wraps, pair } => self.then(*wraps, pair, locals),
            Node::Loop(repeated) => self.repeat(repeated, locals),
            Node::Call(call) => self.call(call, locals),
            leaf => self.leaf(leaf),
        }
    }

    fn leaf(&self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Root(name) => (self.activation.root.get(name)?)
                .ok_or_else(|| Error::invalid(format!("no such attribute(s): {name}"))),
            Node::Uint(value) => Ok(Val::Uint(*value)),
            Node::Bytes(bytes) => {
                self.budget.charge_text(bytes.len()).map(|()| Special::Bytes(bytes.to_vec()).into())
            }
            Node::Type(name) => Ok(Special::Type(name).into()),
            Node::Fault(message) => Err(Error::invalid(message)),
            _ => Err(no_overload()),
        }
    }

    fn truth(&self, node: &'a Node, locals: Locals<'_, 'a>) -> Result<bool, Error> {
        self.eval(node, locals)?.as_bool().ok_or_else(no_overload)
    }

    fn conditional(
        &self,
        [condition, then, otherwise]: &'a [Node; 3],
        locals: Locals<'_, 'a>,
    ) -> Outcome<'a> {
        self.eval(if self.truth(condition, locals)? { then } else { otherwise }, locals)
    }

    fn equal(
        &self,
        wanted: bool,
        (left, right): &'a (Node, Node),
        locals: Locals<'_, 'a>,
    ) -> Outcome<'a> {
        Ok((self.eval(left, locals)?.equals(&self.eval(right, locals)?, self.budget)? == wanted)
            .into())
    }

    fn maybe(&self, node: &'a Node, locals: Locals<'_, 'a>) -> Result<Maybe<'a>, Error> {
        self.chain(node, LastStep::AsWritten, locals)
    }

    fn chain(
        &self,
        node: &'a Node,
        last: LastStep,
        locals: Locals<'_, 'a>,
    ) -> Result<Maybe<'a>, Error> {
        match node {
            Node::Access(access) => {
                self.budget.charge(1).and_then(|()| self.access(access, last, locals))
            }
            _ => self.eval(node, locals).map(Maybe::from),
        }
    }

    fn access(
        &self,
        access: &'a Access,
        last: LastStep,
        locals: Locals<'_, 'a>,
    ) -> Result<Maybe<'a>, Error> {
        let (container, optional) = match self.maybe(&access.operand, locals)? {
            Maybe::Plain(value) => (value, last == LastStep::Optional || access.optional),
            Maybe::Optional(Some(value)) => (value, true),
            absent => return Ok(absent),
        };
        let key = self.eval(&access.key, locals)?;
        let name = key.as_str().unwrap_or_default();
        match look_up(&container, &key)?.inspect(|found| self.budget.note(name, found)) {
            found if optional => Ok(Maybe::Optional(found)),
            Some(found) => Ok(found.into()),
            None => Err(absent(&container, &key)),
        }
    }

    fn has(&self, access: &'a Access, locals: Locals<'_, 'a>) -> Outcome<'a> {
        Ok(match self.maybe(&access.operand, locals)? {
            Maybe::Plain(value) | Maybe::Optional(Some(value)) => {
                look_up(&value, &self.eval(&access.key, locals)?)?.is_some().into()
            }
            Maybe::Optional(None) => false.into(),
        })
    }

    /// As in Kyverno, `orValue` also takes a plain value. It stands in for the field that it
    /// follows; one that is absent earlier in the chain is an error, unless `?` allows for that.
    fn fallback(
        &self,
        unwraps: bool,
        (first, second): &'a (Node, Node),
        locals: Locals<'_, 'a>,
    ) -> Outcome<'a> {
        let last = if unwraps { LastStep::Optional } else { LastStep::AsWritten };
        match self.chain(first, last, locals)? {
            Maybe::Optional(Some(value)) | Maybe::Plain(value) if unwraps => Ok(value),
            Maybe::Optional(None) => self.eval(second, locals),
            other => Ok(other.into_val()),
        }
    }

    fn then(
        &self,
        wraps: bool,
        (first, body): &'a (Node, Node),
        locals: Locals<'_, 'a>,
    ) -> Outcome<'a> {
        let Maybe::Optional(value) = self.maybe(first, locals)? else { return Err(no_overload()) };
        let Some(value) = value else { return Ok(Val::optional(None)) };
        let result = self.eval(body, Some(&Local { value: Ok(value), outer: locals }))?;
        Ok(if wraps { Val::optional(Some(result)) } else { result })
    }

    fn entry(&self, entry: &'a Entry, locals: Locals<'_, 'a>) -> Result<Option<Val<'a>>, Error> {
        self.budget.charge(1)?;
        match self.maybe(&entry.value, locals)? {
            Maybe::Optional(value) if entry.optional => Ok(value),
            _ if entry.optional => {
                Err(Error::invalid("cannot initialize optional entry from non-optional value"))
            }
            value => Ok(Some(value.into_val())),
        }
    }

    fn map(&self, entries: &'a [(Node, Entry)], locals: Locals<'_, 'a>) -> Outcome<'a> {
        let mut built = Vec::with_capacity(entries.len());
        for (key, entry) in entries {
            let key = self.eval(key, locals)?;
            built.extend(self.entry(entry, locals)?.map(|value| (key, value)));
        }
        distinct_map(built)
    }

    fn call(&self, call: &'a Call, locals: Locals<'_, 'a>) -> Outcome<'a> {
        let mut values = <[Val<'a>; Arguments::MOST]>::default();
        for (value, argument) in values.iter_mut().zip(&call.arguments) {
            *value = self.eval(argument, locals)?;
        }
        let values = values.get(..call.arguments.len()).ok_or_else(no_overload)?;
        let overload = call
            .overloads
            .iter()
            .find(|overload| overload.admits(values))
            .ok_or_else(no_overload)?;
        Arguments {
            overload,
            values,
            regex: call.regex.as_ref(),
            host: self.activation.host,
            budget: self.budget,
        }
        .call()
    }
}

fn distinct_map<'a>(entries: Vec<(Val<'a>, Val<'a>)>) -> Outcome<'a> {
    if entries.iter().any(|(key, _)| !matches!(key.type_name(), "string" | "int" | "uint" | "bool"))
    {
        return Err(Error::invalid("unsupported key type"));
    }
    let count = entries.len();
    let map = Val::from(Map::from_iter(entries));
    if map.count() == Some(count) {
        Ok(map)
    } else {
        Err(Error::invalid("insert failed: repeated key"))
    }
}

/// The value under a key or at an index; `None` if there is none.
#[inline]
pub(super) fn look_up<'a>(container: &Val<'a>, key: &Val<'_>) -> Result<Option<Val<'a>>, Error> {
    if let Some(mut items) = container.items() {
        let index = key.as_integer().ok_or_else(|| {
            Error::invalid(format!("unsupported index type '{}' in list", key.type_name()))
        })?;
        return Ok(usize::try_from(index).ok().and_then(|index| items.nth(index)));
    }
    match (key.as_str(), container) {
        (Some(name), _) => container.get(name),
        (None, Val::Map(map)) => Ok(map.find(key).cloned()),
        (None, _) => Ok(None),
    }
}

fn absent(container: &Val<'_>, key: &Val<'_>) -> Error {
    let key = key.as_str().map_or_else(|| format!("{key:?}"), String::from);
    if container.is_list() {
        Error::invalid(format!("index out of bounds: {key}"))
    } else {
        Error::NoSuchKey(key)
    }
}
