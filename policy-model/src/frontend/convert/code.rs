//! CEL under construction. Its constructors fold constants, so that what is printed has no dead parts.

mod print;
mod search;

use std::{ops::Not, rc::Rc};

use serde_json::Value;

use super::portable;

/// An expression. Parts are shared, so a small one can stand for an enormous text.
#[derive(Clone, Debug)]
pub(super) struct Code {
    node: Rc<Node>,
    /// How many nodes it has when printed. Five bytes of text count as one.
    size: usize,
}

#[derive(Debug, PartialEq)]
struct Node {
    form: Form,
    parts: Vec<Code>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Scalar(Value),
    Name(String),
    /// An expression as its author wrote it.
    Verbatim(String),
    /// A chain of keys beneath the one part.
    Path(Vec<String>, Access),
    Index,
    Function(&'static str),
    /// The receiver comes first.
    Method(&'static str),
    /// A comprehension with this variable, over the first part.
    Macro(&'static str, String),
    List,
    /// Keys and values in turn.
    Map,
    Not,
    Operator(&'static str),
    Choice,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    /// An absent key is an error.
    Strict,
    Optional,
    /// Whether the keys are there.
    Test,
}

/// Past this, an expression is longer than Kubernetes allows.
const LARGEST: usize = 20_000;

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.node, &other.node)
            || (self.size == other.size && !self.is_too_large() && self.node == other.node)
    }
}

impl From<bool> for Code {
    fn from(value: bool) -> Self {
        Self::literal(&value.into())
    }
}

impl From<i64> for Code {
    fn from(value: i64) -> Self {
        Self::literal(&value.into())
    }
}

impl From<&str> for Code {
    fn from(value: &str) -> Self {
        Self::literal(&value.into())
    }
}

impl From<&Code> for Code {
    fn from(code: &Code) -> Self {
        code.clone()
    }
}

impl Not for Code {
    type Output = Self;

    fn not(self) -> Self {
        let negated = || self.parts().iter().cloned().map(Not::not);
        let compared = |operator| Self::new(Form::Operator(operator), self.parts().to_vec());
        match (self.form(), self.parts()) {
            _ if self.is_too_large() => Self::new(Form::Not, vec![self.clone()]),
            (Form::Scalar(Value::Bool(value)), _) => (!value).into(),
            (Form::Not, [inner]) => inner.clone(),
            (Form::Operator("&&"), _) => Self::any(negated()),
            (Form::Operator("||"), _) => Self::all(negated()),
            (Form::Operator("=="), _) => compared("!="),
            (Form::Operator("!="), _) => compared("=="),
            (Form::Operator("<"), _) => compared(">="),
            (Form::Operator(">="), _) => compared("<"),
            (Form::Operator(">"), _) => compared("<="),
            (Form::Operator("<="), _) => compared(">"),
            (Form::Macro("exists", name), [list, body]) => list.every(name, !body.clone()),
            (Form::Macro("all", name), [list, body]) => list.exists(name, !body.clone()),
            (Form::Choice, [test, then, other]) => test.choose(!then.clone(), !other.clone()),
            _ => Self::new(Form::Not, vec![self.clone()]),
        }
    }
}

impl Code {
    fn new(form: Form, parts: Vec<Self>) -> Self {
        let own =
            if let Form::Scalar(Value::String(text)) = &form { 1 + text.len() / 5 } else { 1 };
        let size = parts.iter().map(|part| part.size).fold(own, usize::saturating_add);
        Self { node: Node { form, parts }.into(), size }
    }

    pub fn form(&self) -> &Form {
        &self.node.form
    }

    pub fn parts(&self) -> &[Self] {
        &self.node.parts
    }

    pub fn is_too_large(&self) -> bool {
        self.size > LARGEST
    }

    pub fn name(name: &str) -> Self {
        Self::new(Form::Name(name.into()), Vec::new())
    }

    pub fn verbatim(text: &str) -> Self {
        Self::new(Form::Verbatim(text.trim().into()), Vec::new())
    }

    pub fn null() -> Self {
        Self::literal(&Value::Null)
    }

    pub fn literal(value: &Value) -> Self {
        // Kubernetes refuses a literal whose elements differ in type.
        let alike = |values: Vec<&Value>| -> Vec<Self> {
            let is_mixed = ![Value::is_string, Value::is_i64, Value::is_boolean]
                .iter()
                .any(|is| values.iter().copied().all(is));
            let typed = |it| if is_mixed && values.len() > 1 { Self::dynamic(it) } else { it };
            values.iter().map(|value| typed(Self::literal(value))).collect()
        };
        match value {
            Value::Array(items) => Self::list(alike(items.iter().collect())),
            Value::Object(map) => {
                Self::map(map.keys().map(String::as_str).zip(alike(map.values().collect())))
            }
            scalar => Self::new(Form::Scalar(scalar.clone()), Vec::new()),
        }
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Form::List, items.into_iter().collect())
    }

    pub fn map<'k>(entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self::new(
            Form::Map,
            entries.into_iter().flat_map(|(key, value)| [key.into(), value]).collect(),
        )
    }

    pub fn dynamic(self) -> Self {
        Self::call("dyn", [self])
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Form::Scalar(value) = self.form() { value.as_bool() } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Form::Scalar(value) = self.form() { value.as_str() } else { None }
    }

    pub fn is(&self, constant: bool) -> bool {
        self.as_bool() == Some(constant)
    }

    pub fn is_empty_list(&self) -> bool {
        *self.form() == Form::List && self.parts().is_empty()
    }

    pub fn path(&self, keys: &[String], access: Access) -> Self {
        match (self.form(), access) {
            (_, Access::Test) if keys.is_empty() => true.into(),
            _ if keys.is_empty() => self.clone(),
            (Form::Path(own, Access::Strict), Access::Strict) => {
                Self::new(Form::Path([own, keys].concat(), access), self.parts().to_vec())
            }
            _ => Self::new(Form::Path(keys.to_vec(), access), vec![self.clone()]),
        }
    }

    pub fn field(&self, key: &str) -> Self {
        self.path(&[key.into()], Access::Strict)
    }

    pub fn index(&self, index: impl Into<Self>) -> Self {
        Self::new(Form::Index, vec![self.clone(), index.into()])
    }

    pub fn call(function: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Form::Function(function), arguments.into_iter().collect())
    }

    pub fn method(&self, name: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Form::Method(name), [self.clone()].into_iter().chain(arguments).collect())
    }

    pub fn size(&self) -> Self {
        self.method("size", [])
    }

    pub fn compare(&self, operator: &'static str, other: impl Into<Self>) -> Self {
        Self::new(Form::Operator(operator), vec![self.clone(), other.into()])
    }

    pub fn equals(&self, other: impl Into<Self>) -> Self {
        let other = other.into();
        match self.as_str().zip(other.as_str()) {
            Some((own, other)) => (own == other).into(),
            None if matches!(self.form(), Form::Scalar(_)) => other.compare("==", self),
            None => self.compare("==", other),
        }
    }

    pub fn among(&self, choices: impl IntoIterator<Item = Self>) -> Self {
        let choices: Vec<_> = choices.into_iter().collect();
        match choices.as_slice() {
            [_, _, ..] if self.as_str().is_none() => self.compare("in", Self::list(choices)),
            _ => Self::any(choices.iter().map(|choice| self.equals(choice))),
        }
    }

    /// Makes one test of alternatives that each compare the same value with a text.
    pub fn listed(&self) -> Self {
        let alternatives = self.operands("||");
        let compared = |it: &Self| match (it.form(), it.parts()) {
            (Form::Operator("=="), [value, text]) => {
                text.as_str().map(|_| (value.clone(), text.clone()))
            }
            _ => None,
        };
        let Some((value, _)) = alternatives.iter().find_map(compared) else { return self.clone() };
        let text = |it: &Self| compared(it).filter(|(own, _)| *own == value).map(|(_, text)| text);
        let others = alternatives.iter().filter(|it| text(it).is_none()).cloned();
        value.among(alternatives.iter().filter_map(text)).or(Self::any(others))
    }

    /// Joins strings or lists. `None` if there are none.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut flat = Vec::<Self>::new();
        for part in parts.into_iter().flat_map(|it| it.operands("+")) {
            match flat.last().and_then(Self::as_str).zip(part.as_str()) {
                Some((before, text)) => {
                    let joined = format!("{before}{text}");
                    flat.pop();
                    flat.push(joined.as_str().into());
                }
                None => flat.extend((!part.is_empty_list()).then_some(part)),
            }
        }
        if flat.len() > 1 { Some(Self::new(Form::Operator("+"), flat)) } else { flat.pop() }
    }

    pub fn concat(lists: impl IntoIterator<Item = Self>) -> Self {
        Self::sum(lists).unwrap_or_else(|| Self::list([]))
    }

    /// What the operator joins here, or else the whole.
    pub fn operands(&self, operator: &'static str) -> Vec<Self> {
        match *self.form() == Form::Operator(operator) && !self.is_too_large() {
            true => self.parts().to_vec(),
            false => vec![self.clone()],
        }
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::junction("&&", true, parts)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::junction("||", false, parts)
    }

    fn junction(
        operator: &'static str,
        neutral: bool,
        parts: impl IntoIterator<Item = Self>,
    ) -> Self {
        let mut kept = Vec::new();
        for part in parts.into_iter().flat_map(|it| it.operands(operator)) {
            if part.is(!neutral) {
                return part;
            }
            if !part.is(neutral) && (kept.len() > LARGEST || !kept.contains(&part)) {
                kept.push(part);
            }
        }
        match kept.len() {
            0 | 1 => kept.pop().unwrap_or(neutral.into()),
            _ => Self::new(Form::Operator(operator), kept),
        }
    }

    pub fn and(&self, other: impl Into<Self>) -> Self {
        Self::all([self.clone(), other.into()])
    }

    pub fn or(&self, other: impl Into<Self>) -> Self {
        Self::any([self.clone(), other.into()])
    }

    pub fn implies(&self, other: impl Into<Self>) -> Self {
        let known = self.operands("&&");
        let open = other.into().operands("&&").into_iter().filter(|it| !known.contains(it));
        (!self.clone()).or(Self::all(open))
    }

    pub fn choose(&self, then: impl Into<Self>, other: impl Into<Self>) -> Self {
        let then = then.into();
        let other = other.into();
        match (self.as_bool(), then.as_bool(), other.as_bool()) {
            (Some(true), ..) => then,
            (Some(false), ..) => other,
            _ if then == other => then,
            (_, Some(true), _) => self.or(other),
            (_, Some(false), _) => (!self.clone()).and(other),
            (_, _, Some(true)) => self.implies(then),
            (_, _, Some(false)) => self.and(then),
            _ => Self::new(Form::Choice, vec![self.clone(), then, other]),
        }
    }

    pub fn exists(&self, name: &str, body: Self) -> Self {
        match (body.form(), body.parts()) {
            _ if body.is(false) || self.is_empty_list() => false.into(),
            _ if body.is(true) => self.size().compare(">", 0),
            (Form::Operator("=="), [own, sought] | [sought, own])
                if *own == Self::name(name) && !sought.mentions(name) =>
            {
                sought.compare("in", self)
            }
            _ => self.each("exists", name, body),
        }
    }

    pub fn every(&self, name: &str, body: Self) -> Self {
        match self.exists(name, !body.clone()) {
            found if matches!(found.form(), Form::Macro(..)) => self.each("all", name, body),
            found => !found,
        }
    }

    pub fn filter(&self, name: &str, body: Self) -> Self {
        match body.as_bool() {
            Some(true) => self.clone(),
            Some(false) => Self::list([]),
            None => self.each("filter", name, body),
        }
    }

    pub fn each(&self, operation: &'static str, name: &str, body: Self) -> Self {
        match self.is_empty_list() {
            true => self.clone(),
            false => Self::new(Form::Macro(operation, name.into()), vec![self.clone(), body]),
        }
    }
}
