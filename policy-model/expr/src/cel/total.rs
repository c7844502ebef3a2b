//! Tells from its text that an expression cannot end in an error.

use super::parser::{Expr, Kind, parse};

/// Those that give a value for all arguments of the right types.
const TOTAL: &str = "_==_ _!=_ _<_ _<=_ _>_ _>=_ !_ @in _?_:_ or orValue hasValue size contains \
    startsWith endsWith lowerAscii upperAscii trim all exists sets.contains sets.intersects";

type Chain<'e> = Vec<&'e str>;

/// Whether each field that it reads is optional, tested for or one of `present`, such as
/// `object.kind`, and it calls nothing that can fail. Values are taken to have the right types.
pub fn cannot_fail(source: &str, present: &[&str]) -> bool {
    let known: Vec<Chain> = present.iter().map(|it| it.split('.').collect()).collect();
    parse(source).is_ok_and(|expr| is_total(&expr, &known))
}

fn is_total<'e>(expr: &'e Expr<'e>, known: &[Chain<'e>]) -> bool {
    let is_known = || chain(expr).is_some_and(|own| known.iter().any(|it| it.starts_with(&own)));
    match &expr.kind {
        Kind::Select { operand, .. } => is_known() || is_optional(expr) && is_total(operand, known),
        Kind::Index { pair, .. } => {
            is_known() || is_optional(expr) && is_total(&pair.0, known) && is_total(&pair.1, known)
        }
        Kind::List(entries) => entries.iter().all(|it| is_total(&it.value, known)),
        Kind::Map(..) => false,
        Kind::Call { target, name, arguments } => match (*name, arguments.as_slice()) {
            ("has", [Expr { kind: Kind::Select { operand, .. }, .. }]) => is_total(operand, known),
            ("_&&_" | "_||_", _) => {
                let mut known = known.to_vec();
                arguments.iter().all(|operand| {
                    let is_safe = is_total(operand, &known);
                    known.extend(tested(operand, *name == "_&&_"));
                    is_safe
                })
            }
            ("matches", [Expr { kind: Kind::Text(_), .. }]) => {
                target.iter().all(|it| is_total(it, known))
            }
            _ => {
                let mut operands = target.as_deref().into_iter().chain(arguments);
                TOTAL.split_whitespace().any(|it| it == *name)
                    && operands.all(|it| is_total(it, known))
            }
        },
        _ => true,
    }
}

/// The fields that are present if the expression has this result.
fn tested<'e>(expr: &'e Expr<'e>, result: bool) -> Vec<Chain<'e>> {
    let Kind::Call { name, arguments, .. } = &expr.kind else { return Vec::new() };
    match (*name, arguments.as_slice(), result) {
        ("!_", [operand], _) => tested(operand, !result),
        ("_&&_", _, true) | ("_||_", _, false) => {
            arguments.iter().flat_map(|it| tested(it, result)).collect()
        }
        ("has", [field], true) => chain(field).into_iter().collect(),
        ("@in", [Expr { kind: Kind::Text(key), .. }, map], true) => {
            chain(map).map(|it| [it, vec![key]].concat()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn chain<'e>(expr: &'e Expr<'e>) -> Option<Chain<'e>> {
    match &expr.kind {
        Kind::Name { name, .. } => Some(vec![name]),
        Kind::Select { operand, field, .. } => Some([chain(operand)?, vec![field]].concat()),
        Kind::Index { pair, .. } => match &pair.1.kind {
            Kind::Text(key) => Some([chain(&pair.0)?, vec![key]].concat()),
            _ => None,
        },
        _ => None,
    }
}

/// After one optional step, the rest of a chain is optional too.
fn is_optional(expr: &Expr<'_>) -> bool {
    match &expr.kind {
        Kind::Select { operand, optional, .. } => *optional || is_optional(operand),
        Kind::Index { pair, optional } => *optional || is_optional(&pair.0),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_must_be_known_tested_or_optional() {
        for (source, expected) in [
            ("o.meta.name.startsWith('a') && o.meta.name in ['b']", true),
            ("o.meta.?labels.team.orValue('') == 'a'", true),
            ("has(o.meta.labels) && 'a' in o.meta.labels && o.meta.labels['a'] == 'b'", true),
            ("!has(o.meta.labels) || size(o.meta.labels) > 1", true),
            ("has(o.meta.labels) || size(o.meta.labels) > 1", false),
            ("has(o.meta.labels) && o.meta.labels.a == 'b'", false),
            ("has(o.meta.labels.a)", false),
            ("int(o.meta.name) > 1", false),
            ("o.?items.orValue([]).exists(it, it.name == 'a')", false),
        ] {
            assert_eq!(cannot_fail(source, &["o.meta.name"]), expected, "{source}");
        }
    }
}
