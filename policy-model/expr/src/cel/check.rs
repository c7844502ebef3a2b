//! Resolves names and checks types, turning syntax into a program.

mod calls;
mod macros;
mod strict;

use serde_json::Value;

use super::{
    Env, Expect, Facts, Program,
    node::{Access, Entry, Node},
    parser::{self, Expr, Kind},
    types::{Inference, OnSuccess, Type},
    values::TYPE_NAMES,
};
use crate::{
    flaw::{Defect, did_you_mean},
    syntax::{MAX_DEPTH, Reference, SyntaxError},
};

type Checked<T = (Node, Type)> = Result<T, Box<SyntaxError>>;

const PATCH_FIELDS: [&str; 4] = ["op", "path", "from", "value"];

pub(super) fn program(
    env: &Env,
    source: &str,
    expr: &Expr<'_>,
    expect: Expect,
) -> Result<Program, SyntaxError> {
    let mut checker = Checker {
        env,
        source,
        locals: Vec::new(),
        types: Inference::default(),
        facts: Facts::default(),
        formats: false,
    };
    let (root, result) = checker.check(expr).map_err(|error| *error)?;
    let Checker { types, mut facts, .. } = checker;
    let result = types.finish(&result);
    let wanted = match expect {
        Expect::Any => None,
        Expect::Bool => Some("bool"),
        Expect::String => Some("string"),
        Expect::List => Some("list"),
        Expect::Map => Some("map"),
    };
    if let Some(wanted) =
        wanted.filter(|wanted| matches!(&result, Type::Named(name, _) if name != wanted))
    {
        let message = format!("output is expected to be of type {wanted}, not {result}");
        let error = SyntaxError::new(message, source, 0);
        return Err(SyntaxError { defect: Defect::WrongType, ..error });
    }
    facts.height += expr.height;
    if facts.height > 2 * MAX_DEPTH {
        let message = format!(
            "with its variables, the expression is more than {} levels deep",
            2 * MAX_DEPTH
        );
        return Err(SyntaxError::new(message, source, 0));
    }
    facts.references.sort_by(|a, b| (&a.path, a.guarded).cmp(&(&b.path, b.guarded)));
    facts.references.dedup();
    facts.images.sort_unstable();
    facts.images.dedup();
    Ok(Program { source: source.into(), root, result, facts })
}

struct Checker<'c> {
    env: &'c Env,
    source: &'c str,
    locals: Vec<(&'c str, Type)>,
    types: Inference,
    facts: Facts,
    /// Whether the arguments of `format` are being checked, which may always mix types.
    formats: bool,
}

fn constant(value: impl Into<Value>, kind: &'static str) -> (Node, Type) {
    (Node::Constant(value.into()), Type::plain(kind))
}

fn classed(mut error: Box<SyntaxError>, defect: Defect, help: Option<String>) -> Box<SyntaxError> {
    (error.defect, error.help) = (defect, help);
    error
}

fn as_constant(node: &Node) -> Option<&Value> {
    if let Node::Constant(value) = node { Some(value) } else { None }
}

/// Whether the node reads a root through constant keys alone.
fn is_chain(node: &Node) -> bool {
    match node {
        Node::Root(_) => true,
        Node::Access(access) => {
            as_constant(&access.key).is_some_and(Value::is_string) && is_chain(&access.operand)
        }
        _ => false,
    }
}

impl<'c> Checker<'c> {
    fn error(&self, at: usize, message: impl Into<String>) -> Box<SyntaxError> {
        SyntaxError::new(message, self.source, at).into()
    }

    /// A fault of naming or typing.
    fn refuse(&self, at: usize, message: String) -> Checked {
        if self.env.unchecked {
            Ok((Node::Fault(message.into()), Type::Dyn))
        } else {
            Err(self.error(at, message))
        }
    }

    fn undeclared(&self, at: usize, name: &str) -> Checked {
        self.refuse(
            at,
            format!("undeclared reference to '{name}' (in container '{}')", self.env.container),
        )
    }

    fn unknown_name(&self, at: usize, name: &str) -> Checked {
        let roots = self.env.roots.iter().map(|it| it.0.as_str());
        let locals = self.locals.iter().map(|it| it.0);
        let help = match self.env.variables.0.iter().any(|it| it.0 == name) {
            true => Some(format!("did you mean `variables.{name}`?")),
            false => did_you_mean(name, roots.chain(locals).chain(["variables", "authorizer"])),
        };
        self.undeclared(at, name).map_err(|error| classed(error, Defect::UnknownVariable, help))
    }

    fn require(&mut self, at: usize, found: &Type, wanted: &Type) -> Checked<()> {
        if self.env.unchecked
            || self.types.attempt(OnSuccess::Keep, |types| types.unify(found, wanted)).is_some()
        {
            return Ok(());
        }
        let message = format!("expected type '{wanted}' but found '{}'", self.types.resolve(found));
        Err(classed(self.error(at, message), Defect::WrongType, None))
    }

    fn check(&mut self, expr: &'c Expr<'c>) -> Checked {
        let mut checked = match &expr.kind {
            Kind::Name { name, .. } => {
                self.name(expr).map_or_else(|| self.unknown_name(expr.at, name), Ok)
            }
            Kind::Select { operand, field, optional } => match self.name(expr) {
                Some(named) => Ok(named),
                None => self.select(expr.at, operand, field, *optional),
            },
            Kind::Index { pair, optional } => self.index(expr.at, &pair.0, &pair.1, *optional),
            Kind::Call { target, name, arguments } => {
                self.call(expr.at, target.as_deref(), name, arguments)
            }
            Kind::List(entries) => self.list(entries),
            Kind::Map(name, entries) => self.map(expr.at, name.as_deref(), entries),
            literal => Ok(Self::literal(literal)),
        };
        if let Ok((_, kind)) = &mut checked {
            *kind = if self.env.unchecked { Type::Dyn } else { self.types.resolve(kind) };
        }
        checked
    }

    fn check_bool(&mut self, expr: &'c Expr<'c>) -> Checked<Node> {
        let (node, kind) = self.check(expr)?;
        self.require(expr.at, &kind, &Type::BOOL).and(Ok(node))
    }

    fn literal(kind: &Kind<'_>) -> (Node, Type) {
        match kind {
            Kind::Bool(value) => constant(*value, "bool"),
            Kind::Int(value) => constant(*value, "int"),
            Kind::Float(value) => constant(*value, "double"),
            Kind::Text(text) => constant(text.as_str(), "string"),
            Kind::Uint(value) => (Node::Uint(*value), Type::plain("uint")),
            Kind::Bytes(bytes) => (Node::Bytes(bytes.as_slice().into()), Type::plain("bytes")),
            _ => constant(Value::Null, "null_type"),
        }
    }

    /// The dotted name that `expr` spells, unless it starts with a local variable.
    fn global_name(&self, expr: &Expr<'_>) -> Option<(String, bool)> {
        let (parts, absolute) = expr.qualified_name()?;
        let is_local = !absolute && self.locals.iter().any(|(name, _)| parts.first() == Some(name));
        (!is_local).then(|| (parts.join("."), absolute))
    }

    /// What the whole of `expr` names, if anything.
    fn name(&mut self, expr: &Expr<'_>) -> Option<(Node, Type)> {
        let Some((name, absolute)) = self.global_name(expr) else {
            let Kind::Name { name, .. } = expr.kind else { return None };
            let mut locals = self.locals.iter().rev().enumerate();
            return locals
                .find(|(_, local)| local.0 == name)
                .map(|(at, local)| (Node::Local(at), local.1.clone()));
        };
        let container = if absolute { "" } else { &self.env.container };
        let enclosing = container.rmatch_indices('.').map(|(end, _)| container.split_at(end).0);
        let prefixed =
            [container].into_iter().chain(enclosing).map(|prefix| format!("{prefix}.{name}"));
        let declared = |full: String| self.env.roots.iter().find(|(root, _)| *root == full);
        if let Some((root, kind)) = prefixed.chain([name.clone()]).find_map(declared) {
            self.facts.references.push(Reference { path: vec![root.clone()], guarded: false });
            return Some((Node::Root(root.as_str().into()), kind.clone()));
        } else if name == "authorizer" || name == "authorizer.requestResource" {
            return Some(self.authorizer(name != "authorizer"));
        }
        let (_, public) = TYPE_NAMES.iter().find(|(_, public)| *public == name)?;
        Some((Node::Type(public), Type::plain("type")))
    }

    fn is_variables(&self, expr: &Expr<'_>) -> bool {
        self.global_name(expr).is_some_and(|(name, _)| name == "variables")
            && !self.env.roots.iter().any(|(root, _)| root == "variables")
    }

    fn variable(&mut self, at: usize, name: &str, optional: bool) -> Checked {
        let mut variables = self.env.variables.0.iter().enumerate();
        let Some((index, (_, program))) = variables.rfind(|(_, (own, _))| own == name) else {
            let help = did_you_mean(name, self.env.variables.0.iter().map(|it| it.0.as_str()));
            let refused = self.refuse(at, format!("undefined field '{name}'"));
            return refused.map_err(|error| classed(error, Defect::UnknownVariable, help));
        };
        self.facts.references.extend(program.references());
        self.facts.clock |= program.facts.clock;
        self.facts.host |= program.facts.host;
        self.facts.service |= program.facts.service;
        self.facts.images.extend_from_slice(program.images());
        self.facts.height = self.facts.height.max(program.facts.height);
        let variable = (Node::Variable(index), program.result.clone());
        if optional {
            self.apply(at, "optional.of", calls::Style::Global, vec![variable])
        } else {
            Ok(variable)
        }
    }

    fn select(&mut self, at: usize, operand: &'c Expr<'c>, field: &str, optional: bool) -> Checked {
        if self.is_variables(operand) {
            return self.variable(at, field, optional);
        }
        let mut operand = self.check(operand)?;
        self.open_object(at, &mut operand.1, field)?;
        self.access(at, operand, constant(field, "string"), optional)
    }

    fn index(
        &mut self,
        at: usize,
        operand: &'c Expr<'c>,
        key: &'c Expr<'c>,
        optional: bool,
    ) -> Checked {
        if let Kind::Text(field) = &key.kind
            && !self.env.is_kubernetes
        {
            return self.select(at, operand, field, optional);
        }
        let operand = self.check(operand)?;
        let key = self.check(key)?;
        self.access(at, operand, key, optional)
    }

    fn access(
        &mut self,
        at: usize,
        operand: (Node, Type),
        key: (Node, Type),
        optional: bool,
    ) -> Checked {
        let (container, wrapped) = match &operand.1 {
            Type::Named("optional_type", inner) => (inner.first().unwrap_or(&Type::Dyn), true),
            plain => (plain, optional),
        };
        let (wanted, result) = match container {
            Type::Named(name @ ("list" | "map"), parts) => (
                if *name == "map" { parts.first().cloned() } else { Some(Type::INT) },
                parts.last().cloned(),
            ),
            Type::Named(..) => {
                return self
                    .refuse(at, format!("type '{container}' does not support field selection"))
                    .map_err(|error| classed(error, Defect::WrongType, None));
            }
            _ => (None, None),
        };
        self.require(at, &key.1, &wanted.unwrap_or(Type::Dyn))?;
        if let Some(Value::String(field)) = as_constant(&key.0).filter(|_| is_chain(&operand.0))
            && let Some(reference) = self.facts.references.last_mut()
        {
            reference.path.push(field.clone());
            reference.guarded |= optional;
        }
        let result = result.unwrap_or(Type::Dyn);
        let node = Node::Access(Box::new(Access { operand: operand.0, key: key.0, optional }));
        Ok((node, if wrapped { Type::optional(result) } else { result }))
    }

    /// The type inside an optional.
    fn unwrapped(&mut self, at: usize, kind: &Type) -> Checked<Type> {
        if *kind == Type::Dyn {
            return Ok(Type::Dyn);
        }
        let inner = self.types.fresh();
        self.require(at, kind, &Type::optional(inner.clone()))?;
        Ok(self.types.resolve(&inner))
    }

    fn entry(&mut self, entry: &'c parser::Entry<'c>) -> Checked<(Entry, Type)> {
        let (value, kind) = self.check(&entry.value)?;
        let kind = if entry.optional { self.unwrapped(entry.value.at, &kind)? } else { kind };
        Ok((Entry { value, optional: entry.optional }, kind))
    }

    fn list(&mut self, entries: &'c [parser::Entry<'c>]) -> Checked {
        let mut nodes = Vec::new();
        let mut types = Vec::new();
        for entry in entries {
            let (node, kind) = self.entry(entry)?;
            nodes.push(node);
            types.push(kind);
        }
        self.require_alike(entries.iter().map(|it| it.value.at), &types)?;
        let constants: Option<Value> = nodes.iter().map(Entry::constant).collect();
        Ok((
            constants.map_or(Node::List(nodes), Node::Constant),
            Type::list(self.types.join(types)),
        ))
    }

    fn map(
        &mut self,
        at: usize,
        object: Option<&str>,
        entries: &'c [(Expr<'c>, parser::Entry<'c>)],
    ) -> Checked {
        if let Some(name) = object.filter(|name| {
            self.env.is_kubernetes
                || !matches!(name.split('.').next(), Some("Object" | "JSONPatch"))
        }) {
            let root = name.split('.').next().unwrap_or(name);
            let help = did_you_mean(root, ["Object", "JSONPatch"]);
            let refused = self.undeclared(at, name);
            return refused.map_err(|error| classed(error, Defect::UnknownVariable, help));
        }
        let mut nodes = Vec::new();
        let mut keys = Vec::new();
        let mut values = Vec::new();
        for (key, entry) in entries {
            if let (Some("JSONPatch"), Kind::Text(field)) = (object, &key.kind)
                && !PATCH_FIELDS.contains(&field.as_str())
            {
                let help = did_you_mean(field, PATCH_FIELDS);
                let refused = self.refuse(key.at, format!("undefined field '{field}'"));
                return refused.map_err(|error| classed(error, Defect::UnknownField, help));
            }
            let key = self.check(key)?;
            let value = self.entry(entry)?;
            nodes.push((key.0, value.0));
            keys.push(key.1);
            values.push(value.1);
        }
        self.require_alike(entries.iter().map(|it| it.0.at), &keys)?;
        self.require_alike(entries.iter().map(|it| it.1.value.at), &values)?;
        let constants = nodes
            .iter()
            .map(|(key, entry)| Some((as_constant(key)?.as_str()?.to_owned(), entry.constant()?)));
        let constants = constants
            .collect::<Option<serde_json::Map<_, _>>>()
            .filter(|map| map.len() == nodes.len());
        let value = if object.is_some() { Type::Dyn } else { self.types.join(values) };
        Ok((
            constants.map_or(Node::Map(nodes), |map| Node::Constant(map.into())),
            Type::map(self.types.join(keys), value),
        ))
    }
}

impl Entry {
    fn constant(&self) -> Option<Value> {
        as_constant(&self.value).filter(|_| !self.optional).cloned()
    }
}
