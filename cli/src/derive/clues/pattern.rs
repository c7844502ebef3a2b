//! The clues in patterns and patches, which are shaped like the object.

use policy_model::object;
use serde_json::Value;

use super::{
    Reader, Role, Wish,
    flow::{Flow, HOLE},
};
use crate::derive::{
    place::{Place, Step, place, under},
    texts,
};

impl Reader {
    pub(super) fn whole_pattern(&mut self, pattern: &Value, scope: &Flow) {
        // In a `foreach`, a pattern is for the element, unless it starts as an object does.
        let is_whole = ["spec", "metadata"].iter().any(|key| pattern.get(key).is_some());
        let elements = scope.named.iter().rfind(|(name, _)| name == "element" && !is_whole);
        let roots: Vec<_> = match elements {
            Some((_, flow)) => flow.origins.iter().map(|it| it.place.clone()).collect(),
            None => vec![place("object")],
        };
        roots.iter().for_each(|root| self.pattern(root, pattern, scope));
        self.close(Role::Check, pattern);
    }

    fn pattern(&mut self, here: &[Step], pattern: &Value, scope: &Flow) {
        match pattern {
            Value::Object(fields) if !fields.is_empty() => {
                for (key, value) in fields {
                    let anchored = key.strip_suffix(')').and_then(|it| it.split_once('('));
                    let (anchor, name) = anchored.unwrap_or(("", key));
                    let step = if name.contains(['*', '?', '{']) {
                        let names = self.template(&name.into(), scope);
                        self.meet(&[&Flow::at(under(here, Step::KeyName)), &names]);
                        match name.contains('{') {
                            true => Step::AnyKey,
                            false => Step::Key(texts::instance(name, "a")),
                        }
                    } else {
                        Step::Key(name.into())
                    };
                    match anchor {
                        "X" => self.clue(under(here, step), Vec::new(), Wish::Absent),
                        _ => self.pattern(&under(here, step), value, scope),
                    }
                }
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|it| self.pattern(&under(here, Step::Element), it, scope));
            }
            Value::String(text) if text.contains("{{") => {
                let flow = self.template(pattern, scope);
                self.meet(&[&Flow::at(here.to_vec()), &flow]);
            }
            Value::Null => self.clue(here.to_vec(), Vec::new(), Wish::Absent),
            _ => {
                let wish = Wish::Value(texts::satisfying(pattern));
                self.clue(here.to_vec(), Flow::constant(pattern).constants, wish);
            }
        }
    }

    pub(super) fn patches(&mut self, text: &str, scope: &Flow) {
        let (filled, holes) = self.fill(text, scope);
        self.meet(&[&holes]);
        let operations: Vec<Value> = serde_saphyr::from_str(&filled).unwrap_or_default();
        for operation in &operations {
            let value = operation.get("value").unwrap_or(&Value::Null);
            self.pattern(&patched(object::text(operation, "/path")), value, scope);
        }
        self.close(Role::Check, &text.into());
    }

    pub(super) fn built_patches(&mut self, flow: &Flow) {
        let paths = flow.named.iter().filter(|(name, _)| name == "path");
        for path in paths.filter_map(|(_, it)| it.constants.first()?.as_str()) {
            self.clue(patched(path), Vec::new(), Wish::Any);
        }
    }

    /// Where the images of custom kinds are.
    pub(super) fn extractors(&mut self, by_kind: &Value) {
        let lists = by_kind.as_object().into_iter().flatten().filter_map(|it| it.1.as_array());
        for extractor in lists.flatten() {
            let path = object::text(extractor, "/path");
            for field in ["/value", "/key"] {
                let path = format!("{path}/{}", object::text(extractor, field));
                self.clue(patched(&path.replace('*', "-")), Vec::new(), Wish::Any);
            }
        }
        self.close(Role::Match, by_kind);
    }
}

/// The place that the path of a JSON patch names.
fn patched(path: &str) -> Place {
    let step = |word: &str| match word == "-" || word == HOLE || word.parse::<usize>().is_ok() {
        true => Step::Element,
        false => Step::Key(word.replace("~1", "/").replace("~0", "~")),
    };
    place("object")
        .into_iter()
        .chain(path.split('/').filter(|it| !it.is_empty()).map(step))
        .collect()
}
