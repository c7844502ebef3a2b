//! Holds the objects of a GeneratingPolicy's YAML template against their schemas.

use std::slice;

use expr::yaml::layout::{Lookup, Node};
use serde_json::Value;

use super::{
    kinds::Matched,
    patches::constants,
    patterns::Use,
    walk::{MOST_FINDINGS, Walk, text},
};
use crate::{
    action::generate::yaml_template::{Marked, OPEN, objects},
    language::warning::Code,
};

/// The template as plain YAML in which every key keeps its byte offset.
fn blanked(source: &str, marked: &Marked<'_>) -> String {
    let mut plain = source.replace("\\((", "xxx");
    for expression in marked.expressions.iter().flatten() {
        let (before, rest) = source.split_at(expression.as_ptr().addr() - source.as_ptr().addr());
        let after = rest.split_at(expression.len()).1;
        let inside = before.trim_end().len()..source.len() - after.trim_start().len();
        plain.replace_range(inside.clone(), &"x".repeat(inside.len()));
    }
    plain
}

/// The node at `keys`, or the nearest that there is.
fn descend<'n>(root: &'n Node, keys: &[String]) -> &'n Node {
    let reached =
        keys.iter().try_fold(root, |node, key| node.child(key, Lookup::Exact).ok_or(node));
    reached.unwrap_or_else(|nearest| nearest)
}

impl Walk<'_> {
    pub fn template_objects(&mut self, source: &str, marked: &Marked<'_>) {
        let plain = blanked(source, marked);
        let layouts = Node::documents(&plain).filter(|it| !it.is_leaf());
        let has_fields = |it: &&Value| it.as_object().is_some_and(|map| !map.is_empty());
        let documents = marked.documents.iter().filter(has_fields).zip(layouts);
        // Each object may call for a schema from the API server.
        let mut left = MOST_FINDINGS;
        for (document, layout) in documents {
            for (index, object) in objects(slice::from_ref(document)).enumerate() {
                if left == 0 || self.found.len() >= MOST_FINDINGS {
                    return;
                }
                left -= 1;
                let node = match std::ptr::eq(object, document) {
                    true => &layout,
                    false => descend(&layout, &["items".into(), index.to_string()]),
                };
                self.template_object(object, node, source);
            }
        }
    }

    fn template_object(&mut self, object: &Value, node: &Node, source: &str) {
        let value_at = |keys: &[String]| descend(node, keys).value.start;
        let shape = self.spelt_in(source, value_at, |w| {
            let kinds = w.template_kind(object);
            w.shape_of(&kinds)
        });
        let key_at = |keys: &[String]| {
            let node = descend(node, keys);
            node.key.as_ref().unwrap_or(&node.value).start
        };
        let data = constants(object, &OPEN.to_string());
        self.spelt_in(source, key_at, |w| w.described(&data, &shape, Use::Literal));
    }

    fn template_kind(&mut self, object: &Value) -> Matched {
        const FIELDS: [&str; 2] = ["apiVersion", "kind"];
        let fields = object.as_object().filter(|map| !map.keys().any(|it| it.contains(OPEN)));
        let missing = FIELDS.into_iter().find(|it| text(object, it).is_empty());
        if let Some(missing) = missing.filter(|_| fields.is_some()) {
            self.report(Code::UnknownKind, format!("this object has no `{missing}`"));
        }
        match missing.is_some() || FIELDS.iter().any(|it| text(object, it).contains(OPEN)) {
            true => Matched::open(),
            false => self.typed(object),
        }
    }
}
