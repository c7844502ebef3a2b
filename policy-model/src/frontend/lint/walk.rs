//! The way through one document: the field at hand, the variables in scope, and the findings.

use expr::{Flaw, Listed, Shape};
use serde_json::Value;

use super::{diagnostic::Diagnostic, mutations::Assignment};
use crate::{frontend::catalog::Catalog, language::warning::Code};

/// The walk of a document ends after this many findings.
pub(super) const MOST_FINDINGS: usize = 200;
/// Each finding has a copy of its keys, so what lies under a longer one, or deeper, is not checked.
pub(super) const LONGEST_KEY: usize = 320;
const DEEPEST: usize = 48;

pub(super) struct Walk<'w> {
    pub catalog: &'w Catalog<'w>,
    pub keys: Vec<String>,
    /// The variables of JMESPath.
    pub scope: Listed,
    /// What each `foreach` of the rule at hand has declared. The rule's message may read it.
    pub of_elements: Vec<(String, Shape)>,
    /// Whether the rule goes on if the expression at hand fails, as it does for a message.
    pub forgives: bool,
    /// Whether the chart binds the role `view` to the controller that runs the policy.
    pub may_view: bool,
    pub found: Vec<Diagnostic>,
    pub assigned: Vec<Assignment>,
}

impl<'w> Walk<'w> {
    pub fn new(catalog: &'w Catalog<'w>) -> Self {
        Self {
            catalog,
            keys: Vec::new(),
            scope: Listed::default(),
            of_elements: Vec::new(),
            forgives: false,
            may_view: true,
            found: Vec::new(),
            assigned: Vec::new(),
        }
    }

    /// Steps into a key or an index.
    pub fn at<T: Default>(&mut self, key: impl ToString, inside: impl FnOnce(&mut Self) -> T) -> T {
        let key = key.to_string();
        if self.found.len() >= MOST_FINDINGS
            || key.len() > LONGEST_KEY
            || self.keys.len() == DEEPEST
        {
            return T::default();
        }
        self.keys.push(key);
        let result = inside(self);
        self.keys.pop();
        result
    }

    /// Steps into a field, unless it is absent or null.
    pub fn field<'v, T: Default>(
        &mut self,
        holder: &'v Value,
        key: &str,
        inside: impl FnOnce(&mut Self, &'v Value) -> T,
    ) -> T {
        let value = holder.get(key).filter(|it| !it.is_null());
        value.map(|value| self.at(key, |w| inside(w, value))).unwrap_or_default()
    }

    /// Steps into each element of a list.
    pub fn items<'v>(&mut self, list: &'v Value, mut inside: impl FnMut(&mut Self, &'v Value)) {
        for (index, item) in list.as_array().into_iter().flatten().enumerate() {
            self.at(index, |w| inside(w, item));
        }
    }

    /// The same for a list in a field.
    pub fn each<'v>(
        &mut self,
        holder: &'v Value,
        key: &str,
        inside: impl FnMut(&mut Self, &'v Value),
    ) {
        self.field(holder, key, |w, list| w.items(list, inside));
    }

    /// Steps into each field of a map.
    pub fn fields<'v>(
        &mut self,
        map: &'v Value,
        mut inside: impl FnMut(&mut Self, &'v str, &'v Value),
    ) {
        for (key, value) in map.as_object().into_iter().flatten() {
            self.at(key, |w| inside(w, key, value));
        }
    }

    pub fn declare(&mut self, name: &str, shape: Shape) {
        self.scope.fields.push((name.into(), shape));
    }

    /// What is declared or set inside ends with it.
    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.scope.fields.len(), self.scope.is_open, self.forgives);
        let result = inside(self);
        self.scope.fields.truncate(before.0);
        (_, self.scope.is_open, self.forgives) = before;
        result
    }

    /// What is found inside is about the key of the field at hand.
    pub fn in_key<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.found.len();
        let result = inside(self);
        self.found.iter_mut().skip(before).for_each(|it| _ = it.on_key());
        result
    }

    /// What is found inside is about data that `source`, the string at hand, spells out. Its keys
    /// are no fields of the document, so `offset` turns them into a place in the string.
    pub fn spelt_in<T>(
        &mut self,
        source: &str,
        offset: impl Fn(&[String]) -> usize,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.found.len();
        let result = inside(self);
        for found in self.found.iter_mut().skip(before) {
            let inner = found.keys.split_off(self.keys.len());
            found.at(source, offset(&inner));
        }
        result
    }

    /// A finding in the field at hand.
    pub fn report(&mut self, code: Code, message: impl ToString) -> &mut Diagnostic {
        self.found.push_mut(Diagnostic::new(code, self.keys.clone(), message))
    }

    /// Reports a shape that is never the wanted one. `subject` begins the message.
    pub fn expect(&mut self, subject: &str, shape: &Shape, wanted: &Shape) {
        if !shape.overlaps(wanted) {
            let message = format!("{subject} {}, and not {}", shape.describe(), wanted.describe());
            self.report(Code::WrongType, message);
        }
    }

    /// The shape of a field, whose name is a word of `source`, the string at hand.
    pub fn field_of(&mut self, holder: &Shape, name: &str, source: &str) -> Shape {
        holder.field(name).unwrap_or_else(|flaw| {
            self.flag(flaw).word(source, name);
            Shape::Any
        })
    }

    /// The shape of each element or value, which `source` asks for.
    pub fn members(&mut self, holder: &Shape, source: &str) -> Shape {
        let members = [holder.element(), holder.value()];
        if members.iter().all(Option::is_none) {
            let message =
                format!("`{source}` goes through {}, which has no elements", holder.describe());
            self.report(Code::WrongType, message);
        }
        Shape::one_of(members.into_iter().flatten())
    }

    /// A finding for a flaw. Where in the field it lies is left to the caller.
    pub fn flag(&mut self, flaw: Flaw) -> &mut Diagnostic {
        self.report(flaw.defect.into(), flaw.message).help(flaw.help)
    }
}

/// The string in a field, or the empty string.
pub(super) fn text<'v>(holder: &'v Value, key: &str) -> &'v str {
    holder.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The strings of a list in a field.
pub(super) fn texts<'v>(holder: &'v Value, key: &str) -> Vec<&'v str> {
    let items = holder.get(key).and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).collect()
}

/// A field that says something.
pub(super) fn stated<'v>(holder: &'v Value, key: &str) -> Option<&'v Value> {
    holder.get(key).filter(|value| match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        other => *other != "",
    })
}
