//! JSON patches: their paths, and their values.

use expr::{Shape, Template, find_words, yaml};
use jsonptr::Pointer;
use serde_json::Value;

use super::{
    calls::VARIABLE,
    diagnostic::Diagnostic,
    patterns::Use,
    walk::{MOST_FINDINGS, Walk, text},
};
use crate::language::warning::Code;

const RUNS_AGAIN: &str = "it runs again for an update, or after another webhook's change; add a condition that the change is still to be made";

/// The operations in a `patchesJson6902`, with a mark for each variable.
pub(super) fn operations(source: &str) -> Vec<Value> {
    let skeleton = Template::compile(source).map(|it| it.skeleton(VARIABLE)).unwrap_or_default();
    match yaml::from_str(&skeleton) {
        Ok(Value::Array(operations)) => operations.into_iter().take(MOST_FINDINGS).collect(),
        _ => Vec::new(),
    }
}

/// The value with null for each string that holds the mark of a variable, and without such keys.
pub(super) fn constants(value: &Value, mark: &str) -> Value {
    let varies = |text: &str| text.contains(mark);
    match value {
        Value::String(text) if varies(text) => Value::Null,
        Value::Array(items) => items.iter().map(|it| constants(it, mark)).collect(),
        Value::Object(map) => {
            let fixed = map.iter().filter(|(key, _)| !varies(key));
            fixed.map(|(key, it)| (key.clone(), constants(it, mark))).collect()
        }
        other => other.clone(),
    }
}

/// Each operation with the byte offset of its path in the text, as far as that can be found.
fn placed<'o>(operations: &'o [Value], source: &str) -> Vec<(&'o Value, usize)> {
    let mut next = 0;
    let place = |operation| {
        let fixed = text(operation, "path").split(VARIABLE).next().unwrap_or_default();
        let found = source.get(next..).and_then(|it| it.find(fixed)).map(|at| next + at);
        next = found.map_or(next, |at| at + fixed.len());
        (operation, found.unwrap_or(0))
    };
    operations.iter().map(place).collect()
}

/// Where the last of `keys` stands in `source`, which spells out `data` after the byte offset `from`.
fn word_at(mut data: &Value, keys: &[String], source: &str, from: usize) -> usize {
    let mut found = None;
    // The elements before the one at hand have the same keys.
    let mut earlier = String::new();
    for key in keys {
        if let (Value::Array(items), Ok(index)) = (data, key.parse::<usize>()) {
            earlier.extend(items.iter().take(index).map(Value::to_string));
            data = items.get(index).unwrap_or(&Value::Null);
            continue;
        }
        let start = found.map_or(from, |(_, end)| end);
        let skipped = find_words(&std::mem::take(&mut earlier), key).count();
        let at = find_words(source.get(start..).unwrap_or_default(), key).nth(skipped);
        found = at.map(|at| (start + at, start + at + key.len())).or(found);
        data = data.get(key).unwrap_or(&Value::Null);
    }
    found.map_or(from + 1, |(at, _)| at)
}

impl Walk<'_> {
    pub fn json_patch(&mut self, source: &Value, object: &Shape) {
        let source = source.as_str().unwrap_or_default();
        self.template(source);
        let operations = operations(source);
        for (operation, at) in placed(&operations, source) {
            self.pointer(text(operation, "from"), object, source, 0);
            self.pointer(text(operation, "path"), object, source, at);
        }
        self.patch_values(&operations, object, source);
    }

    /// Holds the value of each operation against the field that it goes into.
    pub fn patch_values(&mut self, operations: &[Value], object: &Shape, source: &str) {
        for (operation, at) in placed(operations, source) {
            let Some(value) = operation.get("value") else { continue };
            let before = self.found.len();
            let shape = self.pointer(text(operation, "path"), object, source, at);
            self.found.truncate(before);
            let data = constants(value, VARIABLE);
            let offset = |keys: &[String]| word_at(&data, keys, source, at);
            self.spelt_in(source, offset, |w| w.described(&data, &shape, Use::Literal));
        }
    }

    /// The shape at a JSON pointer, which stands in `source` at or after a byte offset.
    pub fn pointer(&mut self, pointer: &str, object: &Shape, source: &str, from: usize) -> Shape {
        // A `test` that `/` is null is a common way to do nothing.
        let Some(parsed) = Pointer::parse(pointer).ok().filter(|_| !matches!(pointer, "" | "/"))
        else {
            return Shape::Any;
        };
        let mut shape = object.clone();
        for token in parsed.tokens() {
            let name = token.decoded();
            let is_index = name == "-" || name.parse::<i64>().is_ok();
            shape = match shape.element() {
                Some(element) if is_index || name.contains(VARIABLE) => element,
                // A variable may hold several steps.
                _ if name.contains(VARIABLE) => return Shape::Any,
                _ => match shape.field(&name) {
                    Ok(shape) => shape,
                    Err(flaw) => {
                        let step = format!("/{}", token.encoded());
                        let rest = source.get(from..).unwrap_or_default();
                        let start = rest.find(pointer).unwrap_or(0);
                        let found = rest.get(start..).and_then(|it| it.find(&step));
                        self.flag(flaw).at(source, from + found.map_or(0, |at| start + at + 1));
                        return Shape::Any;
                    }
                },
            };
        }
        shape
    }

    /// Warns of the operations that act again on what they have patched.
    pub fn repeated_operations(&mut self, operations: &[Value], source: &str) {
        if operations.iter().any(|it| text(it, "op") == "test") {
            return;
        }
        for (operation, at) in placed(operations, source) {
            let path = text(operation, "path");
            let (list, last) = path.rsplit_once('/').unwrap_or_default();
            let is_element = last == "-" || last.parse::<i64>().is_ok();
            let resets =
                |it: &Value| !text(it, "path").is_empty() && list.starts_with(text(it, "path"));
            let value = text(operation, "value");
            let grows = value.contains(VARIABLE) && value != VARIABLE;
            let verb = match text(operation, "op") {
                _ if grows
                    && source.contains(&format!("request.object{}", path.replace('/', "."))) =>
                {
                    self.grows().at(source, at + 1);
                    continue;
                }
                _ if !is_element || operations.iter().any(resets) => continue,
                "add" => "adds",
                "remove" => "removes",
                _ => continue,
            };
            let message = format!("each time the rule runs, it {verb} another element");
            self.report(Code::NotIdempotent, message)
                .at(source, at + 1)
                .help(RUNS_AGAIN.to_owned());
        }
    }

    /// Warns of a string that is set to more of itself.
    pub fn grows(&mut self) -> &mut Diagnostic {
        let message = "each time the rule runs, it adds to this value again";
        self.report(Code::NotIdempotent, message).help(RUNS_AGAIN.to_owned())
    }
}
