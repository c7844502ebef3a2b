//! Checks operators and function calls against their overloads.

use std::sync::Arc;

use serde_json::Value;

use super::{Checked, Checker, as_constant, classed};
use crate::{
    cel::{
        kubernetes,
        library::{self, Overload, Property},
        node::{Call, Entry, Node},
        parser::{Expr, Kind},
        shapes::LOOPS,
        types::{Inference, OnSuccess, Type, listed},
    },
    flaw::{Defect, did_you_mean},
    format::go_regex,
    syntax::{Reference, SyntaxError},
};

/// The result's type, if the overload takes such arguments.
fn result_of(overload: &Overload, arguments: &[Type], types: &mut Inference) -> Option<Type> {
    let first = types.reserve();
    let instance = |kind: &Type| kind.substitute(&|letter| Type::Unknown(first + letter));
    for (parameter, argument) in overload.parameters.iter().zip(arguments) {
        let parameter = instance(parameter);
        if *argument == Type::Dyn {
            // Nothing is known of the parts of a `dyn` either.
            types.unify(&parameter, &parameter.substitute(&|_| Type::Dyn))?;
        } else {
            types.unify(&parameter, argument)?;
        }
    }
    (overload.parameters.len() == arguments.len())
        .then(|| types.resolve(&instance(&overload.result)))
}

/// How a call is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `size(text)`
    Global,
    /// `text.size()`
    Method,
}

impl<'c> Checker<'c> {
    pub(super) fn call(
        &mut self,
        at: usize,
        target: Option<&'c Expr<'c>>,
        name: &str,
        arguments: &'c [Expr<'c>],
    ) -> Checked {
        let qualified = self.qualified(target, name);
        let (target, name) = qualified.as_deref().map_or((target, name), |name| (None, name));
        if self.env.is_kubernetes && kubernetes::lacks_macro(name) {
            return self.unknown_function(at, name);
        }
        if let Some(expanded) = self.expand(at, target, name, arguments) {
            return expanded;
        }
        let mut checked = Vec::new();
        let formatted = self.formats;
        self.formats |= name == "format";
        for argument in target.into_iter().chain(arguments) {
            let argument = self.check(argument);
            checked.push(argument.map_err(|error| self.blame(error, at, target, name, arguments))?);
        }
        self.formats = formatted;
        self.require_strict_call(at, name, &checked)?;
        let style = if target.is_some() { Style::Method } else { Style::Global };
        self.operate(at, name, style, checked)
    }

    fn nearest_function(&self, name: &str) -> Option<String> {
        let custom = self.env.functions.iter().map(|it| it.name);
        let macros = LOOPS.into_iter().chain(["has", "cel.bind", "optMap", "optFlatMap"]);
        did_you_mean(name, library::names().chain(custom).chain(macros))
    }

    /// A misspelt macro, or function in a namespace, first shows as a name that is not declared.
    fn blame(
        &self,
        error: Box<SyntaxError>,
        at: usize,
        target: Option<&Expr<'_>>,
        name: &str,
        arguments: &[Expr<'_>],
    ) -> Box<SyntaxError> {
        let position = |at: usize| self.error(at, "").position;
        let is_undeclared = |expr: &&Expr<'_>| {
            error.defect == Defect::UnknownVariable
                && matches!(expr.kind, Kind::Name { .. })
                && position(expr.at) == error.position
        };
        let space = target.filter(is_undeclared).and_then(|it| self.global_name(it));
        if let Some(help) = space.and_then(|it| self.nearest_function(&format!("{}.{name}", it.0)))
        {
            return classed(error, Defect::UnknownFunction, Some(help));
        }
        if arguments.first().filter(is_undeclared).is_none() || self.overloads(name).count() > 0 {
            return error;
        }
        if LOOPS.contains(&name) {
            let help = format!("`{name}` takes a name and an expression: `list.{name}(it, …)`");
            return classed(error, Defect::WrongArguments, Some(help));
        }
        self.unknown_function(at, name).err().unwrap_or(error)
    }

    fn unknown_function(&self, at: usize, name: &str) -> Checked {
        let refused = self.undeclared(at, name);
        refused
            .map_err(|error| classed(error, Defect::UnknownFunction, self.nearest_function(name)))
    }

    /// The name of a function in a namespace, such as `math.abs`, if that is what is called.
    fn qualified(&self, target: Option<&Expr<'_>>, name: &str) -> Option<String> {
        let qualified = format!("{}.{name}", self.global_name(target?)?.0);
        (qualified == "cel.bind" || self.overloads(&qualified).next().is_some())
            .then_some(qualified)
    }

    fn overloads<'s>(&'s self, name: &'s str) -> impl Iterator<Item = &'s Arc<Overload>> {
        let custom = self.env.functions.iter().filter(move |overload| overload.name == name);
        let known = library::overloads(name).iter().chain(custom);
        known.filter(|overload| self.env.namespaced || overload.quality != Property::NamespacedHost)
    }

    /// Operators that do not evaluate all their operands are nodes of their own.
    fn operate(
        &mut self,
        at: usize,
        name: &str,
        style: Style,
        mut arguments: Vec<(Node, Type)>,
    ) -> Checked {
        if let "_&&_" | "_||_" = name {
            if let Some((_, kind)) = arguments
                .iter()
                .find(|(_, kind)| matches!(kind, Type::Named(name, _) if *name != "bool"))
            {
                return Err(self.error(at, format!("expected type 'bool' but found '{kind}'")));
            }
            let operands = arguments.into_iter().map(|(node, _)| node).collect();
            return Ok((Node::Logic { decided_by: name == "_||_", operands }, Type::BOOL));
        }
        if matches!(name, "math.greatest" | "math.least") && arguments.len() > 1 {
            let (nodes, types): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
            let entries = nodes.into_iter().map(|value| Entry { value, optional: false });
            arguments = vec![(Node::List(entries.collect()), Type::list(self.types.join(types)))];
        }
        let (node, kind) = self.apply(at, name, style, arguments)?;
        let Node::Call(mut call) = node else { return Ok((node, kind)) };
        let mut operand = || call.arguments.pop().unwrap_or(Node::Constant(Value::Null));
        let mut pair = || {
            let second = operand();
            Box::new((operand(), second))
        };
        let node = match name {
            "_==_" | "_!=_" => Node::Equal { wanted: name == "_==_", pair: pair() },
            "or" | "orValue" => Node::Fallback { unwraps: name == "orValue", pair: pair() },
            "_?_:_" => {
                let (then, otherwise) = *pair();
                Node::Conditional(Box::new([operand(), then, otherwise]))
            }
            "dyn" => operand(),
            _ => Node::Call(call),
        };
        Ok((node, kind))
    }

    pub(super) fn apply(
        &mut self,
        at: usize,
        name: &str,
        style: Style,
        arguments: Vec<(Node, Type)>,
    ) -> Checked {
        let (arguments, types): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let is_there =
            |it: &&Arc<Overload>| !self.env.is_kubernetes || kubernetes::has_overload(it);
        let mut overloads: Vec<_> = self.overloads(name).filter(is_there).cloned().collect();
        if overloads.is_empty() {
            return self.unknown_function(at, name);
        }
        let mut results = Vec::new();
        overloads.retain(|overload| {
            let result =
                self.types.attempt(OnSuccess::Undo, |known| result_of(overload, &types, known));
            result
                .filter(|_| overload.is_method == (style == Style::Method))
                .map(|result| results.push(result))
                .is_some()
        });
        let result = match overloads.as_slice() {
            [] => {
                let refused = self.refuse(at, no_overload(name, style, &types));
                return refused.map_err(|error| classed(error, Defect::WrongArguments, None));
            }
            [only] => self.types.attempt(OnSuccess::Keep, |known| result_of(only, &types, known)),
            _ => results.into_iter().reduce(|a, b| if a == b { a } else { Type::Dyn }),
        };
        self.note_destination(name, &overloads, &arguments);
        let mut regex = None;
        for overload in &overloads {
            self.facts.clock |= overload.quality == Property::Unrepeatable;
            self.facts.host |= matches!(
                overload.quality,
                Property::Host | Property::NamespacedHost | Property::Service
            );
            if let (Property::Pattern, Some(Value::String(pattern))) =
                (overload.quality, arguments.get(1).and_then(as_constant))
            {
                regex = Some(go_regex::compile(pattern).map_err(|error| {
                    classed(self.error(at, error.to_string()), Defect::WrongArguments, None)
                })?);
            }
        }
        Ok((
            Node::Call(Box::new(Call { overloads, arguments, regex })),
            result.unwrap_or(Type::Dyn),
        ))
    }

    /// Notes where a call leads, as far as its constants tell.
    fn note_destination(&mut self, name: &str, overloads: &[Arc<Overload>], arguments: &[Node]) {
        let text = |at: usize| as_constant(arguments.get(at)?)?.as_str();
        self.facts.service |= overloads.iter().all(|it| it.quality == Property::Service)
            || name.starts_with("resource.") && text(1).is_some_and(|it| it.ends_with("/proxy"));
        if name.starts_with("image.") {
            self.facts.images.extend(text(0).map(String::from));
        }
    }

    /// `authorizer`, or its check that is already aimed at the request's resource.
    pub(super) fn authorizer(&mut self, of_request: bool) -> (Node, Type) {
        let read =
            |field: &str| Reference { path: vec!["request".into(), field.into()], guarded: false };
        self.facts.references.push(read("userInfo"));
        let (name, arguments) = match of_request {
            true => ("@requestResource", vec![(Node::Root("request".into()), Type::Dyn)]),
            false => ("@authorizer", Vec::new()),
        };
        self.apply(0, name, Style::Global, arguments)
            .unwrap_or_else(|error| (Node::Fault(error.message.into()), Type::Dyn))
    }
}

fn no_overload(name: &str, style: Style, types: &[Type]) -> String {
    let applied = match types.split_first() {
        Some((receiver, rest)) if style == Style::Method => {
            format!("{receiver}.({})", listed(rest))
        }
        _ => format!("({})", listed(types)),
    };
    format!("found no matching overload for '{name}' applied to '{applied}'")
}
