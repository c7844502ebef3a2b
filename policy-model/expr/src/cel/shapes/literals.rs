//! The objects and patches that an expression builds.

use serde_json::Value;

use super::{ShapeCheck, find};
use crate::{
    cel::{
        outline::Origin,
        parser::{self, Entry, Expr, Kind},
    },
    flaw::{Defect, Flaw, MOST_FLAWS, did_you_mean},
    shape::Shape,
};

const PATCH_OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

type Entries<'e> = [(Expr<'e>, Entry<'e>)];

/// The expression without the `dyn()` around it.
fn bare<'e>(expr: &'e Expr<'e>) -> &'e Expr<'e> {
    match &expr.kind {
        Kind::Call { target: None, name: "dyn", arguments } => arguments.first().map_or(expr, bare),
        _ => expr,
    }
}

fn entry<'e>(entries: &'e Entries<'e>, name: &str) -> Option<&'e Expr<'e>> {
    let is_it = |key: &Expr<'_>| matches!(&key.kind, Kind::Text(text) if text == name);
    entries.iter().find(|(key, _)| is_it(key)).map(|(_, entry)| bare(&entry.value))
}

/// Whether a sum has this chain of fields among its terms.
fn adds_to(sum: &Expr<'_>, chain: &[&str]) -> bool {
    let Kind::Call { name: "_+_", arguments, .. } = &sum.kind else { return false };
    let is_it = |term: &Expr<'_>| term.qualified_name().is_some_and(|it| it.0 == chain);
    arguments.iter().any(|term| is_it(term) || adds_to(term, chain))
}

impl ShapeCheck<'_> {
    pub(super) fn map(&mut self, name: Option<&str>, entries: &Entries<'_>) -> Shape {
        let typed = entry(entries, "apiVersion").zip(entry(entries, "kind"));
        let wanted = match (name, typed) {
            (Some("JSONPatch"), _) => self.patch(entries),
            // `Object.spec.containers{…}` is an element of the list that its name leads to.
            (Some(path), _) => {
                path.split('.').skip(1).fold(find(&self.names, "object"), |it, step| {
                    let part = it.field(step).unwrap_or_default();
                    part.element().unwrap_or(part)
                })
            }
            // A reference to an object has a version and a kind too, but no metadata.
            (None, Some((version, kind))) if entry(entries, "metadata").is_some() => {
                self.typed(version, kind, Origin::Literal)
            }
            _ => Shape::Any,
        };
        let wanted = if wanted.may_be(Shape::has_keys) { wanted } else { Shape::Any };
        self.entries(entries, &wanted, if name == Some("Object") { &["object"] } else { &[] });
        Shape::map(if entries.is_empty() { Shape::Nothing } else { Shape::Any })
    }

    fn patch(&mut self, entries: &Entries<'_>) -> Shape {
        let text = |name| match entry(entries, name)? {
            Expr { kind: Kind::Text(text), at, .. } => Some((text.clone(), *at)),
            _ => None,
        };
        self.found.pointers.extend(["path", "from"].into_iter().filter_map(text));
        if let Some((name, at)) = text("op").filter(|it| !PATCH_OPERATIONS.contains(&it.0.as_str()))
        {
            let flaw =
                Flaw::new(Defect::UnknownOperator, format!("a patch has no operation `{name}`"));
            self.flag(at, Flaw { help: did_you_mean(&name, PATCH_OPERATIONS), ..flaw });
        }
        Shape::Any
    }

    /// `chain` is how an expression would read the map that the entries go into, if that is known.
    fn entries(&mut self, entries: &Entries<'_>, holder: &Shape, chain: &[&str]) {
        for (key, Entry { value, .. }) in entries {
            self.walk(key);
            let Kind::Text(field) = &key.kind else {
                self.walk(value);
                continue;
            };
            if self.found.flaws.len() >= MOST_FLAWS {
                return;
            }
            let wanted = self.field(holder, field, key.at);
            let chain = if chain.is_empty() { Vec::new() } else { [chain, &[field]].concat() };
            if matches!(wanted, Shape::Text) && adds_to(value, &chain) {
                self.found.growing.push(key.at);
            }
            let given = self.given(value, &wanted, &chain);
            if !wanted.overlaps(&given) {
                let [wanted, given] = [wanted, given].map(|it| it.describe());
                self.mistyped(key.at, format!("`{field}` must be {wanted}, and is {given}"));
            }
        }
    }

    /// The shape of a value, whose literals are held against what their place wants.
    fn given(&mut self, value: &Expr<'_>, wanted: &Shape, chain: &[&str]) -> Shape {
        match (&bare(value).kind, wanted.element()) {
            _ if matches!(wanted, Shape::Any) => self.walk(value),
            (Kind::Map(_, entries), _) if wanted.may_be(Shape::has_keys) => {
                self.entries(entries, wanted, chain);
                Shape::map(Shape::Any)
            }
            (Kind::List(items), Some(element)) => {
                items.iter().for_each(|item| _ = self.given(&item.value, &element, &[]));
                Shape::list(Shape::Any)
            }
            _ => self.walk(value),
        }
    }
}

/// What an expression spells out, with null for each part that is computed.
pub fn spelt_out(source: &str) -> Value {
    fn value(expr: &Expr<'_>) -> Value {
        match &bare(expr).kind {
            Kind::Bool(it) => (*it).into(),
            Kind::Int(it) => (*it).into(),
            Kind::Text(it) => it.as_str().into(),
            Kind::List(entries) => entries.iter().map(|it| value(&it.value)).collect(),
            Kind::Map(_, entries) => {
                let named = entries.iter().filter_map(|(key, entry)| match &key.kind {
                    Kind::Text(name) => Some((name.clone(), value(&entry.value))),
                    _ => None,
                });
                named.collect()
            }
            _ => Value::Null,
        }
    }
    parser::parse(source).map(|expr| value(&expr)).unwrap_or_default()
}
