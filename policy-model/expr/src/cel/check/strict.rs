//! What only the API server's checker demands.

use serde_json::Value;

use super::{Checked, Checker, as_constant};
use crate::{
    budget::Budget,
    cel::{Activation, Env, Expect, NoHost, kubernetes, node::Node, types::Type},
    value::Val,
};

impl Checker<'_> {
    /// Lets a typed object stand for a map whose values have the type of this field.
    pub(super) fn open_object(&self, at: usize, operand: &mut Type, field: &str) -> Checked<()> {
        match operand {
            Type::Named("optional_type", inner) => {
                inner.iter_mut().try_for_each(|it| self.open_object(at, it, field))
            }
            Type::Named(object, _) if self.env.is_kubernetes && kubernetes::is_object(object) => {
                let undefined = || self.error(at, format!("undefined field '{field}'"));
                let kind = kubernetes::field(object, field).ok_or_else(undefined)?;
                *operand = Type::map(Type::plain("string"), kind);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The members of a literal must have one type, of which `dyn` is one like any other.
    pub(super) fn require_alike(
        &self,
        places: impl Iterator<Item = usize>,
        types: &[Type],
    ) -> Checked<()> {
        if !self.env.is_kubernetes || self.formats {
            return Ok(());
        }
        let mut members = places.zip(types.iter().map(|it| self.types.finish(it)));
        let Some((_, first)) = members.next() else { return Ok(()) };
        members.find(|(_, kind)| *kind != first).map_or(Ok(()), |(at, kind)| {
            Err(self.error(at, format!("a literal mixes the types '{first}' and '{kind}'")))
        })
    }

    pub(super) fn require_strict_call(
        &self,
        at: usize,
        name: &str,
        arguments: &[(Node, Type)],
    ) -> Checked<()> {
        if !self.env.is_kubernetes {
            return Ok(());
        }
        let is_null = |kind: &Type| *kind == Type::plain("null_type");
        let is_never_null = |kind: &Type| {
            let plain = ["bool", "int", "uint", "double", "string", "bytes", "list", "map"];
            matches!(kind, Type::Named(name, _) if plain.contains(name))
        };
        let clash = |a, b| is_null(a) && is_never_null(b) || is_null(b) && is_never_null(a);
        let fault = match (name, arguments) {
            ("_==_" | "_!=_" | "_?_:_", [.., (_, a), (_, b)]) if clash(a, b) => {
                "null beside a type that is never null"
            }
            ("orValue", [(_, Type::Named("optional_type", inner)), (_, fallback)]) => {
                match inner.iter().any(|it| clash(it, fallback)) {
                    true => "null beside a type that is never null",
                    false => return Ok(()),
                }
            }
            ("orValue", _) => "orValue on a value that may not be an optional",
            ("duration" | "timestamp", [(text, _)]) if is_malformed(name, text) => {
                "a malformed duration or timestamp"
            }
            _ => return Ok(()),
        };
        Err(self.error(at, fault))
    }
}

/// Whether it is a constant that the function does not take.
fn is_malformed(function: &str, argument: &Node) -> bool {
    let Some(text @ Value::String(_)) = as_constant(argument) else { return false };
    let env = Env::default();
    let budget = Budget::default();
    env.compile(&format!("{function}({text})"), Expect::Any).is_ok_and(|program| {
        Activation::new(env.variables(), Val::Null, &NoHost, &budget).eval(&program).is_err()
    })
}
