//! What the text of a mutation shows of the patches that it can give.

use serde_json::{Map, Value};

use super::parser::{Expr, Kind, parse};

/// The apply configurations that an expression can give, or the operations of its JSON patches.
/// `mark` stands for all text that is computed, and alone for a value of which nothing is known.
/// A field that is copied from one of the same name, as in `name: c.name`, is left out.
pub fn patch_outlines(source: &str, mark: &str) -> Vec<Value> {
    parse(source).map_or_else(|_| vec![mark.into()], |expr| outlines(&expr, mark))
}

/// One for each branch. Those of a list are its elements.
fn outlines(expr: &Expr<'_>, mark: &str) -> Vec<Value> {
    let all = |exprs: &[Expr<'_>]| exprs.iter().flat_map(|it| outlines(it, mark)).collect();
    match &expr.kind {
        Kind::List(entries) => entries.iter().flat_map(|it| outlines(&it.value, mark)).collect(),
        Kind::Map(_, entries) => {
            let fields = entries.iter().filter_map(|(key, entry)| {
                let key = text(key, mark);
                let is_copy =
                    matches!(entry.value.kind, Kind::Select { field, .. } if field == key && key == "name");
                (!is_copy).then(|| (key, field(&entry.value, mark)))
            });
            vec![fields.collect::<Map<_, _>>().into()]
        }
        Kind::Call { target, name, arguments } => match (target, *name, arguments.as_slice()) {
            (None, "_?_:_", [_, branches @ ..]) => all(branches),
            (None, "_+_" | "dyn", operands) => all(operands),
            (Some(_), "map" | "transformList", [.., body]) => outlines(body, mark),
            (Some(list), "filter" | "flatten", _) => outlines(list, mark),
            _ => vec![mark.into()],
        },
        _ => vec![mark.into()],
    }
}

fn field(expr: &Expr<'_>, mark: &str) -> Value {
    match &expr.kind {
        Kind::Map(..) => outlines(expr, mark).pop().unwrap_or_default(),
        Kind::Call { name: "map", .. } => outlines(expr, mark).into(),
        _ => text(expr, mark).into(),
    }
}

fn text(expr: &Expr<'_>, mark: &str) -> String {
    match &expr.kind {
        Kind::Text(text) => text.clone(),
        Kind::Call { name: "_+_", arguments, .. } => {
            arguments.iter().map(|it| text(it, mark)).collect()
        }
        Kind::Call { name: "escapeKey", arguments, .. } => {
            let key: String = arguments.iter().map(|it| text(it, mark)).collect();
            key.replace('~', "~0").replace('/', "~1")
        }
        _ => mark.into(),
    }
}
