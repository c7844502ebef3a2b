//! Holds an assertion tree against the shape of the request.

use expr::Shape;
use serde_json::Value;

use super::walk::Walk;
use crate::{action::validate::assertion::Step, language::warning::Code};

impl Walk<'_> {
    pub fn assertion(&mut self, tree: &Value, shape: &Shape) {
        match tree {
            Value::Object(_) => self.fields(tree, |w, key, inner| {
                let found = w.in_key(|w| w.branch(key, shape));
                w.assertion(inner, &found);
            }),
            Value::Array(_) if let Some(element) = shape.element() => {
                self.items(tree, |w, item| w.assertion(item, &element));
            }
            Value::String(text) => match Step::parse(text) {
                Ok(Step::Query(path)) => {
                    let given = self.compiled_query(&path.into(), Some(shape));
                    self.expect("this field is", shape, &given);
                }
                Ok(_) if text.contains("{{") && !text.starts_with('\\') => {
                    let message = "an assertion tree has no variables, so this is taken for text";
                    self.report(Code::NoEffect, message);
                }
                Ok(_) if !shape.overlaps(&Shape::Text) => self.mistyped(shape, tree),
                _ => {}
            },
            _ if !shape.overlaps(&Shape::of(tree)) => self.mistyped(shape, tree),
            _ => {}
        }
    }

    /// The shape of what a key leads to. One that does not parse is the compiler's to report.
    fn branch(&mut self, key: &str, holder: &Shape) -> Shape {
        let Ok((step, for_each)) = Step::of_key(key) else { return Shape::Any };
        let found = match step {
            Step::Query(path) => self.compiled_query(&path.into(), Some(holder)),
            Step::Field(name) => self.field_of(holder, &name, &name),
        };
        if for_each { self.members(&found, key) } else { found }
    }
}
