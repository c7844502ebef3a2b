//! Follows shapes through the expressions of one rule, and finds what can never work.

mod literals;

pub use self::literals::spelt_out;
use super::{
    outline::Origin,
    parser::{self, Expr, Kind},
};
use crate::{
    flaw::{Defect, Flaw, MOST_FLAWS},
    shape::Shape,
};

/// The macros whose first arguments name the parts of their target.
pub(super) const LOOPS: [&str; 10] = [
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "filter",
    "map",
    "sortBy",
    "transformList",
    "transformMap",
    "transformMapEntry",
];
/// Methods that only strings have.
const OF_TEXT: [&str; 10] = [
    "contains",
    "endsWith",
    "lowerAscii",
    "matches",
    "replace",
    "split",
    "startsWith",
    "substring",
    "trim",
    "upperAscii",
];

/// Objects whose type an expression spells out.
pub struct Read {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// The plural name, or for a literal the kind.
    pub name: String,
    /// Where they come from.
    pub origin: Origin,
    /// The byte offset of that name.
    pub at: usize,
}

/// What one expression was found to hold.
#[derive(Default)]
pub struct Checked {
    /// What can never work.
    pub flaws: Vec<Flaw>,
    /// The shape of its value.
    pub shape: Shape,
    /// The byte offset of each string that it sets to more of itself.
    pub growing: Vec<usize>,
    /// The objects that it looks up or builds.
    pub reads: Vec<Read>,
    /// The constant `path` and `from` of each `JSONPatch`, with their byte offsets.
    pub pointers: Vec<(String, usize)>,
}

/// The names in scope, with their shapes.
pub struct ShapeCheck<'c> {
    /// Innermost last.
    names: Vec<(String, Shape)>,
    variables: Vec<(String, Shape)>,
    stored: &'c dyn Fn(&Read) -> Shape,
    found: Checked,
}

impl<'c> ShapeCheck<'c> {
    /// `stored` gives the shape of the objects that a call reads. Any other name may be anything.
    pub fn new(roots: &[(&str, Shape)], stored: &'c dyn Fn(&Read) -> Shape) -> Self {
        let names = roots.iter().map(|(name, shape)| ((*name).into(), shape.clone())).collect();
        Self { names, variables: Vec::new(), stored, found: Checked::default() }
    }

    /// Checks an expression. One that is `variables.NAME` for those that follow gives its name.
    pub fn check(&mut self, source: &str, variable: Option<&str>) -> Checked {
        let shape = parser::parse(source).map(|expr| self.walk(&expr)).unwrap_or_default();
        self.variables.extend(variable.map(|name| (name.into(), shape.clone())));
        Checked { shape, ..std::mem::take(&mut self.found) }
    }

    fn flag(&mut self, at: usize, flaw: Flaw) -> Shape {
        self.found.flaws.push(Flaw { at, ..flaw });
        Shape::Any
    }

    fn mistyped(&mut self, at: usize, message: String) -> Shape {
        self.flag(at, Flaw::new(Defect::WrongType, message))
    }

    fn walk(&mut self, expr: &Expr<'_>) -> Shape {
        match &expr.kind {
            _ if self.found.flaws.len() >= MOST_FLAWS => Shape::Any,
            Kind::Null => Shape::Nothing,
            Kind::Bool(_) => Shape::Bool,
            Kind::Int(_) | Kind::Uint(_) | Kind::Float(_) => Shape::Number,
            Kind::Text(_) => Shape::Text,
            Kind::Bytes(_) => Shape::Any,
            Kind::Name { name, .. } => find(&self.names, name),
            Kind::Select { operand, field, .. } => self.select(operand, field, expr.at),
            Kind::Index { pair, .. } => self.index(&pair.0, &pair.1),
            Kind::Call { target: Some(target), name, arguments } => {
                self.method(target, name, arguments, expr.at)
            }
            Kind::Call { target: None, name, arguments } => self.call(name, arguments, expr.at),
            Kind::List(entries) => {
                Shape::list(Shape::one_of(entries.iter().map(|it| self.walk(&it.value))))
            }
            Kind::Map(name, entries) => self.map(name.as_deref(), entries),
        }
    }

    fn field(&mut self, shape: &Shape, name: &str, at: usize) -> Shape {
        match shape.field(name) {
            Ok(shape) => shape,
            // Kubernetes spells a field that is no CEL name with `__`.
            Err(_) if name.contains("__") => Shape::Any,
            Err(flaw) => self.flag(at, flaw),
        }
    }

    fn select(&mut self, operand: &Expr<'_>, field: &str, at: usize) -> Shape {
        if matches!(operand.kind, Kind::Name { name: "variables", .. }) {
            return find(&self.variables, field);
        }
        let shape = self.walk(operand);
        self.field(&shape, field, at)
    }

    fn index(&mut self, operand: &Expr<'_>, key: &Expr<'_>) -> Shape {
        if let Kind::Text(field) = &key.kind {
            return self.select(operand, field, key.at);
        }
        let shape = self.walk(operand);
        let part = match self.walk(key) {
            Shape::Number => shape.element(),
            _ => Some(Shape::one_of(shape.element().into_iter().chain(shape.value()))),
        };
        part.unwrap_or_else(|| {
            self.mistyped(key.at, format!("{} is indexed like a list", shape.describe()))
        })
    }

    fn require_bool(&mut self, shape: &Shape, at: usize) {
        if !shape.overlaps(&Shape::Bool) {
            self.mistyped(at, format!("{} stands for a boolean", shape.describe()));
        }
    }

    fn call(&mut self, name: &str, arguments: &[Expr<'_>], at: usize) -> Shape {
        let shapes: Vec<_> = arguments.iter().map(|it| self.walk(it)).collect();
        match (name, shapes.as_slice()) {
            ("dyn", [only]) => only.clone(),
            ("_?_:_", [test, branches @ ..]) => {
                self.require_bool(test, at);
                Shape::one_of(branches.iter().cloned())
            }
            ("_&&_" | "_||_" | "!_", _) => {
                shapes
                    .iter()
                    .zip(arguments)
                    .for_each(|(shape, it)| self.require_bool(shape, it.at));
                Shape::Bool
            }
            ("_+_", [a, b]) if !a.overlaps(b) => {
                self.mistyped(at, format!("{} is added to {}", b.describe(), a.describe()))
            }
            ("_+_", [a, b]) => match a.element().zip(b.element()) {
                _ if matches!((a, b), (Shape::Text, Shape::Text)) => Shape::Text,
                Some((a, b)) if shapes.iter().all(|it| !matches!(it, Shape::Any)) => {
                    Shape::list(Shape::one_of([a, b]))
                }
                _ => Shape::Any,
            },
            ("_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_", [a, b]) => {
                // `it == ''` is a harmless guard against what is unset.
                let is_blank =
                    |it: &Expr<'_>| matches!(&it.kind, Kind::Text(text) if text.is_empty());
                if !a.overlaps(b) && !arguments.iter().any(is_blank) {
                    let [a, b] = [a, b].map(Shape::describe);
                    self.mistyped(at, format!("{a} is compared with {b}"));
                }
                Shape::Bool
            }
            ("@in", [_, holder]) => {
                if let Some(Expr { kind: Kind::Text(field), at, .. }) = arguments.first()
                    && holder.element().is_none()
                {
                    self.field(holder, field, *at);
                }
                Shape::Bool
            }
            ("has", _) => Shape::Bool,
            ("size", _) => Shape::Number,
            ("string", _) => Shape::Text,
            _ => Shape::Any,
        }
    }

    fn method(
        &mut self,
        target: &Expr<'_>,
        name: &str,
        arguments: &[Expr<'_>],
        at: usize,
    ) -> Shape {
        let space = if let Kind::Name { name, .. } = target.kind { name } else { "" };
        let receiver = self.walk(target);
        match (space, name, arguments) {
            ("cel", "bind", [local, value, body]) => {
                let shape = self.walk(value);
                return self.with([(local, shape)], [body]);
            }
            (_, "optMap" | "optFlatMap", [local, body]) => {
                return self.with([(local, receiver)], [body]);
            }
            (_, _, [_, _, ..]) if LOOPS.contains(&name) => {
                return self.repeat(receiver, name, arguments, at);
            }
            _ => {}
        }
        let shapes: Vec<_> = arguments.iter().map(|it| self.walk(it)).collect();
        match (space, name) {
            ("resource", "Get" | "get") => self.read(arguments, Origin::Get),
            ("resource", "List" | "list") => self.read(arguments, Origin::List),
            (_, "orValue" | "or") => Shape::one_of(shapes.into_iter().chain([receiver])),
            (_, "value" | "distinct" | "reverse" | "slice") => receiver,
            (_, "size") if !receiver.may_be(|it| !matches!(it, Shape::Bool | Shape::Number)) => {
                self.mistyped(at, format!("{} has no size", receiver.describe()))
            }
            (_, "size") => Shape::Number,
            _ if OF_TEXT.contains(&name) && !receiver.overlaps(&Shape::Text) => {
                self.mistyped(at, format!("`{name}` is for strings, not {}", receiver.describe()))
            }
            _ => Shape::Any,
        }
    }

    /// The shape of the last body.
    fn with<'e>(
        &mut self,
        locals: impl IntoIterator<Item = (&'e Expr<'e>, Shape)>,
        bodies: impl IntoIterator<Item = &'e Expr<'e>>,
    ) -> Shape {
        let outer = self.names.len();
        for (local, shape) in locals {
            if let Kind::Name { name, .. } = local.kind {
                self.names.push((name.into(), shape));
            }
        }
        let last = bodies.into_iter().fold(Shape::Any, |_, body| self.walk(body));
        self.names.truncate(outer);
        last
    }

    fn repeat(&mut self, range: Shape, name: &str, arguments: &[Expr<'_>], at: usize) -> Shape {
        let [element, value] = [range.element(), range.value()];
        if element.is_none() && value.is_none() {
            self.mistyped(at, format!("`{name}` is for lists and maps, not {}", range.describe()));
        }
        let is_paired = name.starts_with("transform") || (name != "map" && arguments.len() == 3);
        let locals = match is_paired {
            true => vec![Shape::Any, Shape::one_of(element.into_iter().chain(value))],
            false => vec![Shape::one_of(element.into_iter().chain(value.map(|_| Shape::Text)))],
        };
        let bodies = arguments.iter().skip(locals.len());
        let body = self.with(arguments.iter().zip(locals), bodies);
        match name {
            "filter" | "sortBy" if range.value().is_none() => range,
            "map" | "transformList" => Shape::list(body),
            _ => Shape::Any,
        }
    }

    fn read(&mut self, arguments: &[Expr<'_>], origin: Origin) -> Shape {
        match arguments {
            [version, resource, ..] => self.typed(version, resource, origin),
            _ => Shape::Any,
        }
    }

    fn typed(&mut self, version: &Expr<'_>, name: &Expr<'_>, origin: Origin) -> Shape {
        let (Kind::Text(api_version), Kind::Text(text)) = (&version.kind, &name.kind) else {
            return Shape::Any;
        };
        let read =
            Read { api_version: api_version.clone(), name: text.clone(), origin, at: name.at };
        let shape = (self.stored)(&read);
        self.found.reads.push(read);
        shape
    }
}

fn find(names: &[(String, Shape)], name: &str) -> Shape {
    names.iter().rfind(|(own, _)| own == name).map(|(_, it)| it.clone()).unwrap_or_default()
}
