//! Walks a compiled expression over borrowed values.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    functions::{Arguments, Property, takes_regex},
    syntax::{Call, Comparator, Filled, Node, Over, Projection, hole_index},
};
use crate::{
    budget::Budget,
    error::Error,
    format::{image, quoting::Marks},
    value::{Map, Val},
};

/// Why a node has no value. Absent keys are common and mostly absorbed, so they allocate nothing.
enum Stop<'a> {
    Absent(Val<'a>),
    Failed(Box<Error>),
}

impl From<Error> for Stop<'_> {
    fn from(error: Error) -> Self {
        Self::Failed(Box::new(error))
    }
}

type Outcome<'a, T = Val<'a>> = Result<T, Stop<'a>>;

/// The text of a nested variable.
pub(crate) struct Filling {
    pub text: String,
    /// The value was a string, and not one that is written as JSON.
    pub was_text: bool,
    /// Empty unless it may come from the request.
    pub chosen: Marks,
}

pub(super) struct Evaluator<'e, 'a> {
    pub(super) root: &'e Val<'a>,
    pub(super) fillings: &'e [Filling],
    pub(super) quoting: Option<Marks>,
    pub(super) budget: &'e Budget,
}

impl Val<'_> {
    /// Whether JMESPath takes it for true.
    pub fn is_truthy(&self) -> bool {
        match self {
            Val::Null => false,
            Val::Bool(value) => *value,
            other => other.as_str().map(str::len).or_else(|| other.count()) != Some(0),
        }
    }
}

impl Node {
    /// Evaluates a part of an expression that has no holes.
    pub fn eval<'a>(&'a self, input: &Val<'a>, budget: &Budget) -> Result<Val<'a>, Error> {
        Evaluator { root: input, fillings: &[], quoting: None, budget }.run(self)
    }
}

impl<'a> Evaluator<'_, 'a> {
    pub(super) fn run(&self, node: &'a Node) -> Result<Val<'a>, Error> {
        self.eval(node, self.root).map_err(|stop| match stop {
            Stop::Absent(key) => Error::NotFound(key.as_str().unwrap_or_default().to_owned()),
            Stop::Failed(error) => *error,
        })
    }

    fn eval(&self, node: &'a Node, input: &Val<'a>) -> Outcome<'a> {
        self.budget.charge(1)?;
        match node {
            Node::Current => Ok(input.clone()),
            Node::Field(name) => self.field(input, Val::Str(name)),
            Node::Literal(value) => Ok(value.into()),
            Node::Filled(kind, text) => self.filled(*kind, text, input),
            Node::Index(index) => Ok(element(input, *index).unwrap_or_default()),
            Node::Slice(bounds) => slice(input, *bounds),
            Node::Path(steps) => self.path(steps, input),
            Node::Pipe(pair) => self.or_null(&pair.1, &self.or_null(&pair.0, input)?),
            Node::Or(pair) => match self.or_null(&pair.0, input)? {
                left if left.is_truthy() => Ok(left),
                _ => self.or_null(&pair.1, input),
            },
            Node::And(pair) => match self.or_null(&pair.0, input)? {
                left if left.is_truthy() => self.eval(&pair.1, input),
                left => Ok(left),
            },
            Node::Not(inner) => self.or_null(inner, input).map(|value| (!value.is_truthy()).into()),
            Node::Compare(comparator, pair) => self.compare(*comparator, pair, input),
            Node::Project(projection) => self.project(projection, input),
            Node::List(_) | Node::Hash(_) if input.is_null() => Ok(Val::Null),
            Node::List(items) => items.iter().map(|item| self.or_null(item, input)).collect(),
            Node::Hash(entries) => self.hash(entries, input),
            Node::Call(call) => self.call(call, input),
            Node::Deferred(_) => Err(Error::invalid("only a function can take &expression").into()),
        }
    }

    #[inline]
    fn or_null(&self, node: &'a Node, input: &Val<'a>) -> Outcome<'a> {
        match self.eval(node, input) {
            Err(Stop::Absent(_)) => Ok(Val::Null),
            other => other,
        }
    }

    fn path(&self, steps: &'a [Node], input: &Val<'a>) -> Outcome<'a> {
        let mut value = input.clone();
        for step in steps {
            value = self.eval(step, &value)?;
        }
        Ok(value)
    }

    #[inline]
    fn field(&self, input: &Val<'a>, name: Val<'a>) -> Outcome<'a> {
        let text = name.as_str().unwrap_or_default();
        match input.get(text)?.inspect(|value| self.budget.note(text, value)) {
            Some(value) => Ok(value),
            None if input.is_map() => Err(Stop::Absent(name)),
            None => Ok(Val::Null),
        }
    }

    /// `text` with what `write` makes of each hole's filling, given the text before the hole.
    fn fill(
        &self,
        text: &str,
        write: impl for<'f> Fn(&str, &'f Filling) -> Result<Cow<'f, str>, Error>,
    ) -> Result<String, Error> {
        let mut filled = String::new();
        for c in text.chars() {
            match hole_index(c).and_then(|index| self.fillings.get(index)) {
                Some(filling) => {
                    self.budget.charge_text(filled.len() + filling.text.len())?;
                    let written = write(&filled, filling)?;
                    filled.push_str(&written);
                }
                None => filled.push(c),
            }
        }
        Ok(filled)
    }

    fn filled(&self, kind: Filled, text: &str, input: &Val<'a>) -> Outcome<'a> {
        let plain = || self.fill(text, |_, filling| Ok(filling.text.as_str().into()));
        match kind {
            Filled::Field => self.field(input, plain()?.into()),
            Filled::Text => Ok(plain()?.into()),
            Filled::Json => Ok(json_literal(&self.fill(text, in_json)?)?.into()),
        }
    }

    /// A function's pattern, in which request text matches only itself. A regular expression that
    /// is nothing but a variable stays one, since the policy can mean nothing else.
    fn pattern(&self, call: &Call, node: &'a Node, input: &Val<'a>) -> Outcome<'a> {
        let is_regex = takes_regex(&call.name);
        Ok(match node {
            Node::Filled(Filled::Text, text) if !is_regex => {
                self.fill(text, |_, it| it.chosen.quote(&it.text).map(Cow::from))?.into()
            }
            Node::Filled(Filled::Text, text) if text.chars().count() > 1 => self
                .fill(text, |_, it| match it.chosen {
                    Marks::NONE => Ok(it.text.as_str().into()),
                    _ => Ok(regex::escape(&it.text).into()),
                })?
                .into(),
            _ if is_regex || matches!(node, Node::Literal(_)) => self.or_null(node, input)?,
            _ => self.quoting.unwrap_or_default().quote_in(&self.or_null(node, input)?)?,
        })
    }

    fn compare(
        &self,
        comparator: Comparator,
        pair: &'a (Node, Node),
        input: &Val<'a>,
    ) -> Outcome<'a> {
        let left = self.or_null(&pair.0, input)?;
        let right = self.or_null(&pair.1, input)?;
        Ok(match comparator {
            Comparator::Equal => left.equals(&right, self.budget)?.into(),
            Comparator::NotEqual => (!left.equals(&right, self.budget)?).into(),
            _ => left.compare_numbers(&right).map_or(Val::Null, |o| comparator.accepts(o).into()),
        })
    }

    fn hash(&self, entries: &'a [(Node, Node)], input: &Val<'a>) -> Outcome<'a> {
        let entries = entries
            .iter()
            .map(|(key, value)| Ok((self.eval(key, input)?, self.or_null(value, input)?)));
        entries.collect::<Outcome<'a, Map<'a>>>().map(Val::from)
    }

    fn project(&self, projection: &'a Projection, input: &Val<'a>) -> Outcome<'a> {
        let Projection { source, over, each } = projection;
        let source = match self.or_null(source, input) {
            // Policies rely on `keys(absent)[?…]` being null. An error in one element of an inner
            // projection must not make all the others vanish.
            Err(Stop::Failed(error))
                if error.is_null_argument()
                    && !matches!(over, Over::Items)
                    && !source.calls_for_each_element() =>
            {
                Val::Null
            }
            other => other?,
        };
        let mut results = Vec::new();
        let mut visit = |item: Val<'a>| -> Outcome<'a, ()> {
            match self.or_null(each, &item)? {
                Val::Null => {}
                result => results.push(result),
            }
            Ok(())
        };
        match (over, source.items()) {
            (Over::Values, _) if source.is_map() => {
                for (key, value) in source.entries()? {
                    self.budget.note(key.as_str().unwrap_or_default(), &value);
                    visit(value)?;
                }
            }
            (Over::Values, _) | (_, None) => return Ok(Val::Null),
            (Over::Items, Some(mut items)) => items.try_for_each(visit)?,
            (Over::Flattened, Some(items)) => {
                self.budget.charge_items(items.len())?;
                for item in items {
                    match item.items() {
                        Some(mut inner) => inner.try_for_each(&mut visit)?,
                        None => visit(item.clone())?,
                    }
                }
            }
            (Over::Filtered(test), Some(items)) => {
                for item in items {
                    if self.or_null(test, &item)?.is_truthy() {
                        visit(item)?;
                    }
                }
            }
        }
        Ok(results.into())
    }

    fn call(&self, call: &'a Call, input: &Val<'a>) -> Outcome<'a> {
        let mut few = <[Val<'a>; 4]>::default();
        let mut many = Vec::new();
        let values = match few.get_mut(..call.arguments.len()) {
            Some(values) => values,
            None => {
                many.resize(call.arguments.len(), Val::Null);
                &mut many
            }
        };
        let mut deferred = None;
        for (index, (value, argument)) in values.iter_mut().zip(&call.arguments).enumerate() {
            match argument {
                Node::Deferred(node) if deferred.is_none() => deferred = Some((index, &**node)),
                _ if index == 0 && self.quoting.is_some() && call.takes_pattern() => {
                    *value = self.pattern(call, argument, input)?
                }
                _ => *value = self.or_null(argument, input)?,
            }
        }
        let function = call
            .function
            .ok_or_else(|| Error::invalid(format!("unknown function: {}", call.name)))?;
        function.check(values, deferred.map(|(index, _)| index))?;
        // A function gets an `&expression` as its results for the elements of the list argument.
        if let Some((index, node)) = deferred {
            let items = values.iter().find_map(Val::items).into_iter().flatten();
            let results = items.map(|item| self.or_null(node, &item)).collect::<Outcome<'a>>()?;
            values.get_mut(index).into_iter().for_each(|value| *value = results.clone());
        }
        let default_registry = match self.root {
            Val::Object(root) => root.default_registry(),
            _ => image::DEFAULT_REGISTRY,
        };
        let regex = call.regex.as_ref();
        let result =
            Arguments { function, values, regex, default_registry, budget: self.budget }.call()?;
        if self.budget.is_recording() && call.has(Property::ReadsFields) {
            self.budget.note(function.name, &result);
        }
        Ok(result)
    }
}

/// Kyverno meets a fault here while compiling, where no operator can absorb it.
fn json_literal(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text)
        .map_err(|error| Error::Lookup(format!("invalid JSON literal: {error}")))
}

/// A filling cannot end the JSON string that it stands in. Elsewhere, request text is one value.
fn in_json<'f>(before: &str, filling: &'f Filling) -> Result<Cow<'f, str>, Error> {
    let mut in_string = false;
    let mut chars = before.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => in_string = !in_string,
            '\\' => _ = chars.next(),
            _ => {}
        }
    }
    if in_string {
        let string = Value::from(filling.text.as_str()).to_string();
        return Ok(string.get(1..string.len() - 1).unwrap_or_default().to_owned().into());
    }
    if !before.is_empty() && !filling.chosen.is_empty() {
        json_literal(&filling.text)?;
    }
    Ok(filling.text.as_str().into())
}

fn element<'a>(input: &Val<'a>, index: i64) -> Option<Val<'a>> {
    let mut items = input.items()?;
    let index = if index < 0 { index + items.len() as i64 } else { index };
    items.nth(index.try_into().ok()?)
}

fn slice<'a>(input: &Val<'a>, [start, stop, step]: [Option<i64>; 3]) -> Outcome<'a> {
    let Some(items) = input.items() else { return Ok(Val::Null) };
    let length = items.len() as i64;
    let step = step.unwrap_or(1);
    let (first, last) = if step < 0 { (length - 1, -1) } else { (0, length) };
    let bound = |index: i64| {
        (if index < 0 { index + length } else { index }).clamp(first.min(last), first.max(last))
    };
    let start = start.map_or(first, bound);
    let stop = stop.map_or(last, bound);
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    let count = |distance: i64| usize::try_from(distance).unwrap_or(0);
    Ok(match step {
        0 => return Err(Error::invalid("Invalid slice, step cannot be 0").into()),
        1.. => items.take(count(stop)).skip(count(start)).step_by(stride).collect(),
        _ => items.take(count(start + 1)).skip(count(stop + 1)).rev().step_by(stride).collect(),
    })
}
