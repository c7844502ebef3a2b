//! The [`Gist`] of CEL.

use serde_json::Value;

use super::parser::{Expr, Kind, parse};
use crate::gist::Gist;

/// `None` if the text is not CEL.
pub fn gist(source: &str) -> Option<Gist> {
    parse(source).ok().as_ref().map(of)
}

fn of(expr: &Expr<'_>) -> Gist {
    match &expr.kind {
        Kind::Null | Kind::Bytes(_) => Gist::Constant(Value::Null),
        Kind::Bool(it) => Gist::Constant((*it).into()),
        Kind::Int(it) => Gist::Constant((*it).into()),
        Kind::Uint(it) => Gist::Constant((*it).into()),
        Kind::Float(it) => Gist::Constant((*it).into()),
        Kind::Text(it) => Gist::Constant(it.as_str().into()),
        Kind::Name { name, .. } => Gist::Name((*name).into()),
        Kind::Select { operand, field, .. } => of(operand).select(Gist::Constant((*field).into())),
        Kind::Index { pair, .. } => of(&pair.0).select(of(&pair.1)),
        Kind::Call { target, name, arguments } => {
            // `cel.bind` has a namespace, not a receiver.
            let target = target.as_deref().filter(|_| *name != "bind");
            Gist::Call((*name).into(), target.into_iter().chain(arguments).map(of).collect())
        }
        Kind::List(entries) => Gist::List(entries.iter().map(|it| of(&it.value)).collect()),
        Kind::Map(_, entries) => {
            Gist::Map(entries.iter().map(|(key, entry)| (of(key), of(&entry.value))).collect())
        }
    }
}
