//! Follows shapes through an expression, and finds what can never work.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    functions::{functions, takes_regex},
    syntax::{Call, Comparator, Filled, Node, Over, Projection, hole_index},
};
use crate::{
    flaw::{Defect, Flaw, MOST_FLAWS, did_you_mean, find_words},
    format::go_regex,
    shape::{Record, Shape},
};

/// What a node reads: a value, or with `None` the variables.
type Input<'i> = Option<&'i Shape>;

pub(super) struct ShapeCheck<'c> {
    /// The text in which flaws are placed.
    source: &'c str,
    variables: &'c dyn Record,
    pub flaws: Vec<Flaw>,
    /// How often each name has been read. Nodes have no offsets, so a flaw is placed by that.
    seen: HashMap<&'c str, usize>,
    /// The name that was read last, which stands for a step that has none.
    last: &'c str,
}

impl<'c> ShapeCheck<'c> {
    pub fn new(source: &'c str, variables: &'c dyn Record) -> Self {
        Self { source, variables, flaws: Vec::new(), seen: HashMap::new(), last: "@" }
    }

    fn see(&mut self, name: &'c str) {
        self.last = name;
        *self.seen.entry(name).or_default() += 1;
    }

    fn flag(&mut self, word: &str, flaw: Flaw) -> Shape {
        let count = self.seen.get(word).copied().unwrap_or(1);
        let quotes: Vec<_> = self.source.match_indices('\'').map(|(at, _)| at).collect();
        let is_code = |at: &usize| quotes.partition_point(|quote| quote < at) % 2 == 0;
        let at = find_words(self.source, word).filter(is_code).take(count).last().unwrap_or(0);
        self.flaws.push(Flaw { at, ..flaw });
        Shape::Any
    }

    pub fn walk(&mut self, node: &'c Node, input: Input<'_>) -> Shape {
        if self.flaws.len() >= MOST_FLAWS {
            return Shape::Any;
        }
        let current = || input.cloned().unwrap_or_default();
        match node {
            Node::Current => current(),
            Node::Field(name) => self.field(name, input),
            Node::Literal(value) => Shape::of(value),
            Node::Filled(Filled::Text, _) => Shape::Text,
            Node::Filled(..) | Node::Deferred(_) => Shape::Any,
            Node::Index(_) => self.element(&current()),
            Node::Slice(_) => Shape::list(self.element(&current())),
            Node::Path(steps) => self.chain(steps, input),
            Node::Pipe(pair) => self.chain([&pair.0, &pair.1], input),
            Node::Or(pair) | Node::And(pair) => {
                let left = self.walk(&pair.0, input);
                let before = self.flaws.len();
                let right = self.walk(&pair.1, input);
                self.flaws.iter_mut().skip(before).for_each(|it| it.is_conditional = true);
                Shape::one_of([left, right])
            }
            Node::Not(inner) => {
                self.walk(inner, input);
                Shape::Bool
            }
            Node::Compare(comparator, pair) => self.compare(*comparator, pair, input),
            Node::Project(projection) => self.project(projection, input),
            Node::List(items) => {
                Shape::list(Shape::one_of(items.iter().map(|it| self.walk(it, input))))
            }
            Node::Hash(entries) => {
                entries.iter().for_each(|(_, value)| _ = self.walk(value, input));
                Shape::map(Shape::Any)
            }
            Node::Call(call) => self.call(call, input),
        }
    }

    fn chain(&mut self, steps: impl IntoIterator<Item = &'c Node>, input: Input<'_>) -> Shape {
        let last =
            steps.into_iter().fold(input.cloned(), |it, step| Some(self.walk(step, it.as_ref())));
        last.unwrap_or_default()
    }

    fn field(&mut self, name: &'c str, input: Input<'_>) -> Shape {
        // As fields that nothing has, these are common spellings of null.
        if matches!(name, "" | "null") {
            return Shape::Nothing;
        }
        self.see(name);
        let found = match input {
            Some(shape) => shape.field(name),
            None => self.variables.field(name).ok_or_else(|| {
                let message = format!("`{name}` is not built in, and no context entry defines it");
                let help = did_you_mean(name, self.variables.names());
                Flaw { help, ..Flaw::new(Defect::UnknownVariable, message) }
            }),
        };
        found.unwrap_or_else(|mut flaw| {
            let is_list = input.is_some_and(|it| it.element().is_some());
            flaw.help = match name {
                "true" | "false" => Some(format!("write the value in backticks: `{name}`")),
                _ if is_list => Some(format!("read it from each element, as in `[].{name}`")),
                _ if flaw.help.is_none() && self.source.contains(&format!("\"{name}\"")) => {
                    Some(format!("double quotes name a field; a string is written '{name}'"))
                }
                _ => flaw.help,
            };
            self.flag(name, flaw)
        })
    }

    fn mistyped(&mut self, shape: &Shape, wanted: &str) -> Shape {
        let message = format!("`{}` gives {}, and not {wanted}", self.last, shape.describe());
        self.flag(self.last, Flaw::new(Defect::WrongType, message))
    }

    fn element(&mut self, list: &Shape) -> Shape {
        list.element().unwrap_or_else(|| self.mistyped(list, "a list"))
    }

    fn compare(&mut self, how: Comparator, pair: &'c (Node, Node), input: Input<'_>) -> Shape {
        let sides = [self.walk(&pair.0, input), self.walk(&pair.1, input)];
        let [left, right] = &sides;
        let is_order = !matches!(how, Comparator::Equal | Comparator::NotEqual);
        let unordered = sides.iter().find(|side| is_order && !side.overlaps(&Shape::Number));
        if let Some(side) = unordered {
            let message =
                format!("only numbers are ordered, so {} always gives null", side.describe());
            let help = side.overlaps(&Shape::Text).then(|| "convert it with `to_number`".into());
            self.flag(self.last, Flaw { help, ..Flaw::new(Defect::WrongType, message) });
        } else if !left.overlaps(right) {
            let [left, right] = [left, right].map(Shape::describe);
            let message =
                format!("{left} is compared with {right}, so the result is always the same");
            self.flag(self.last, Flaw::new(Defect::WrongType, message));
        }
        Shape::Bool
    }

    fn project(&mut self, projection: &'c Projection, input: Input<'_>) -> Shape {
        let source = self.walk(&projection.source, input);
        let each = match &projection.over {
            Over::Values => source.value().unwrap_or_else(|| self.mistyped(&source, "an object")),
            Over::Flattened => match self.element(&source) {
                Shape::Any => Shape::Any,
                mixed => Shape::one_of(
                    mixed.choices().iter().map(|it| it.element().unwrap_or_else(|| it.clone())),
                ),
            },
            Over::Items | Over::Filtered(_) => self.element(&source),
        };
        if let Over::Filtered(test) = &projection.over {
            self.walk(test, Some(&each));
        }
        Shape::list(self.walk(&projection.each, Some(&each)))
    }

    fn call(&mut self, call: &'c Call, input: Input<'_>) -> Shape {
        let Call { name, arguments, .. } = call;
        let shapes: Vec<_> = arguments.iter().map(|it| self.walk(it, input)).collect();
        let list = shapes.iter().find(|it| !matches!(it, Shape::Any));
        let element = list.and_then(Shape::element).unwrap_or_default();
        let deferred = arguments.iter().find_map(|it| match it {
            Node::Deferred(inner) => Some(inner),
            _ => None,
        });
        let mapped = deferred.map(|inner| self.walk(inner, Some(&element)));
        self.see(name);
        let Some(function) = call.function else {
            if name.chars().any(|c| hole_index(c).is_some()) {
                return Shape::Any;
            }
            let flaw = Flaw::new(Defect::UnknownFunction, format!("there is no function `{name}`"));
            return self.flag(
                name,
                Flaw { help: did_you_mean(name, functions().map(|it| it.name)), ..flaw },
            );
        };
        if let Some(flaw) = misfit(call, &shapes) {
            return self.flag(name, Flaw { help: Some(format!("it is `{function}`")), ..flaw });
        }
        let first = shapes.first().cloned().unwrap_or_default();
        match function.name {
            "not_null" => Shape::one_of(shapes),
            "reverse" | "sort" | "sort_by" => first,
            "max" | "min" | "max_by" | "min_by" => element,
            "map" => Shape::list(mapped.unwrap_or_default()),
            "values" => Shape::list(first.value().unwrap_or_default()),
            _ => function.result(),
        }
    }
}

/// Why the function refuses these arguments.
fn misfit(call: &Call, shapes: &[Shape]) -> Option<Flaw> {
    let Call { name, arguments, function, .. } = call;
    let function = function.as_ref()?;
    // The text of a nested variable may be any number of arguments.
    if arguments.iter().any(|it| matches!(it, Node::Filled(Filled::Field, _))) {
        return None;
    }
    if !function.takes(arguments.len()) {
        let message = format!("`{name}` is called with {} argument(s)", arguments.len());
        return Some(Flaw::new(Defect::WrongArguments, message));
    }
    if let Some(Node::Literal(Value::String(pattern))) = arguments.first()
        && takes_regex(name)
        && call.regex.is_none()
    {
        let cause = go_regex::compile(pattern).err()?.to_string();
        let cause = cause.lines().last().unwrap_or_default();
        let message = format!("`{name}` is handed no regular expression: {cause}");
        return Some(Flaw::new(Defect::WrongArguments, message));
    }
    arguments.iter().zip(shapes).enumerate().find_map(|(index, (argument, shape))| {
        let is_deferred = matches!(argument, Node::Deferred(_));
        let wanted = function.refuses(index, Some(shape).filter(|_| !is_deferred))?;
        // Only a schema tells the type of anything but a constant, and a schema can change.
        let is_constant = is_deferred || matches!(argument, Node::Literal(_)) || wanted == "expref";
        let defect = if is_constant { Defect::WrongArguments } else { Defect::WrongType };
        let found = if is_deferred { "an `&expression`".into() } else { shape.describe() };
        let message =
            format!("argument {} of `{name}` must be {wanted}, and is {found}", index + 1);
        Some(Flaw::new(defect, message))
    })
}
