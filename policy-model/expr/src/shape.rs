//! What a schema says of a value, for checks that run no expression.

use std::sync::Arc;

use serde_json::Value;

use crate::flaw::{Defect, Flaw, did_you_mean};

/// A value that may have more shapes than this may have any.
const MOST_CHOICES: usize = 64;

/// What a value can be, if it is not null.
#[derive(Clone, Default)]
pub enum Shape {
    /// Nothing is known.
    #[default]
    Any,
    /// There is no such value, as in an empty list.
    Nothing,
    /// A boolean.
    Bool,
    /// A number.
    Number,
    /// A string.
    Text,
    /// A list of these.
    List(Arc<Shape>),
    /// Any keys, each with one of these.
    Map(Arc<Shape>),
    /// Fields with fixed names.
    Record(Arc<dyn Record>),
    /// Two or more shapes, none of them `Any`, `Nothing` or `OneOf`.
    OneOf(Arc<[Shape]>),
}

/// Fields with fixed names.
pub trait Record: Send + Sync {
    /// What a message calls it.
    fn name(&self) -> &str;
    /// `None` if no value has such a field.
    fn field(&self, name: &str) -> Option<Shape>;
    /// The names of its fields.
    fn names(&self) -> Vec<&str>;
}

/// A record that lists its fields. A later one hides an earlier one of its name.
#[derive(Default)]
pub struct Listed {
    /// What a message calls it.
    pub name: &'static str,
    /// Each field's name and shape.
    pub fields: Vec<(String, Shape)>,
    /// Whether it may have others too.
    pub is_open: bool,
}

impl Record for Listed {
    fn name(&self) -> &str {
        self.name
    }

    fn field(&self, name: &str) -> Option<Shape> {
        let listed = self.fields.iter().rfind(|(own, _)| own == name).map(|(_, it)| it.clone());
        listed.or(self.is_open.then_some(Shape::Any))
    }

    fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|(name, _)| name.as_str()).collect()
    }
}

impl Shape {
    /// A list. Expressions can nest lists without end, so only the outer ones keep their shape.
    pub fn list(element: Self) -> Self {
        let inner = (0..3).try_fold(element.clone(), |shape, _| shape.element());
        let is_deep = inner.is_some_and(|it| !matches!(it, Self::Any | Self::Nothing));
        Self::List(if is_deep { Self::Any } else { element }.into())
    }

    /// A map with any keys.
    pub fn map(value: Self) -> Self {
        Self::Map(value.into())
    }

    /// A record with just these fields.
    pub fn record<const N: usize>(name: &'static str, fields: [(&str, Self); N]) -> Self {
        let fields = fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect();
        Self::Record(Arc::new(Listed { name, fields, is_open: false }))
    }

    /// The type of a constant. The keys of a map are not kept.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Nothing,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::Text,
            Value::Array(items) => Self::list(Self::one_of(items.iter().map(Self::of))),
            Value::Object(map) if map.is_empty() => Self::map(Self::Nothing),
            Value::Object(_) => Self::map(Self::Any),
        }
    }

    /// What has any of these shapes. It takes them all from the iterator.
    pub fn one_of(shapes: impl IntoIterator<Item = Self>) -> Self {
        let mut choices = Vec::<Self>::new();
        let mut is_any = false;
        for shape in shapes {
            for choice in shape.choices() {
                is_any |= matches!(choice, Self::Any) || choices.len() == MOST_CHOICES;
                if !is_any && !choices.iter().any(|known| known.is_same(choice)) {
                    choices.push(choice.clone());
                }
            }
        }
        match choices.as_slice() {
            _ if is_any => Self::Any,
            [] => Self::Nothing,
            [only] => only.clone(),
            _ => Self::OneOf(choices.into()),
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool, Self::Bool) | (Self::Number, Self::Number) | (Self::Text, Self::Text) => {
                true
            }
            (Self::List(a), Self::List(b)) | (Self::Map(a), Self::Map(b)) => Arc::ptr_eq(a, b),
            (Self::Record(a), Self::Record(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The shapes that it may have.
    pub fn choices(&self) -> &[Self] {
        match self {
            Self::Nothing => &[],
            Self::OneOf(choices) => choices,
            other => std::slice::from_ref(other),
        }
    }

    /// Whether it may have a shape that passes `test`. What is unknown may have any.
    pub fn may_be(&self, test: impl Fn(&Self) -> bool) -> bool {
        matches!(self, Self::Any | Self::Nothing) || self.choices().iter().any(test)
    }

    /// Whether this very shape is a map or a record.
    pub fn has_keys(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Record(_))
    }

    /// Whether a value may have both shapes, as far as its JSON type tells.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.may_be(|own| other.may_be(|it| it.noun() == own.noun()))
    }

    /// The union of what `part` gives for each choice; `None` if it gives nothing for all.
    fn narrow(&self, part: impl Fn(&Self) -> Option<Self>) -> Option<Self> {
        if matches!(self, Self::Any | Self::Nothing) {
            return Some(self.clone());
        }
        let mut parts = self.choices().iter().filter_map(part).peekable();
        parts.peek().is_some().then(|| Self::one_of(parts))
    }

    /// The shape of each element; `None` if it is never a list.
    pub fn element(&self) -> Option<Self> {
        self.narrow(
            |it| if let Self::List(element) = it { Some((**element).clone()) } else { None },
        )
    }

    /// The shape of what lies under an unknown key; `None` if it never has keys.
    pub fn value(&self) -> Option<Self> {
        self.narrow(|it| match it {
            Self::Map(value) => Some((**value).clone()),
            _ => it.has_keys().then_some(Self::Any),
        })
    }

    /// The shape of a field, or why there is none. The flaw is yet to be given its place.
    pub fn field(&self, name: &str) -> Result<Self, Flaw> {
        let records = || {
            let all = self.choices().iter();
            all.filter_map(|it| if let Self::Record(record) = it { Some(record) } else { None })
        };
        let found = self.narrow(|it| match it {
            // An empty map that stands in for an absent record has no field of its own.
            Self::Map(value) if matches!(**value, Self::Nothing) && records().count() > 0 => None,
            Self::Map(value) => Some((**value).clone()),
            Self::Record(record) => record.field(name),
            _ => None,
        });
        found.ok_or_else(|| {
            let mut owners: Vec<_> = records().map(|it| it.name()).collect();
            owners.sort_unstable();
            owners.dedup();
            if owners.is_empty() {
                let flaw =
                    format!("`{name}` is read from {}, which has no fields", self.describe());
                return Flaw::new(Defect::WrongType, flaw);
            }
            let message = format!("`{name}` is not a field of {}", owners.join(" or "));
            let help = did_you_mean(name, records().flat_map(|it| it.names()));
            let help = help.or_else(|| self.find_deeper(name));
            Flaw { help, ..Flaw::new(Defect::UnknownField, message) }
        })
    }

    /// A field is often sought a level or two too high.
    fn find_deeper(&self, name: &str) -> Option<String> {
        let children = |(path, shape): &(String, Self)| -> Vec<(String, Self)> {
            let Some(Self::Record(record)) = shape.choices().first() else { return Vec::new() };
            let child = |it: &str| Some((format!("{path}{it}."), record.field(it)?));
            record.names().into_iter().filter_map(child).collect()
        };
        let first = children(&(String::new(), self.clone()));
        let second: Vec<_> = first.iter().flat_map(children).collect();
        let holds = |shape: &Self| matches!(shape, Self::Record(it) if it.names().contains(&name));
        let (path, _) = first.iter().chain(&second).find(|(_, shape)| holds(shape))?;
        Some(format!("did you mean `{path}{name}`?"))
    }

    fn noun(&self) -> &'static str {
        match self {
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List(_) => "a list",
            Self::Map(_) | Self::Record(_) => "an object",
            Self::Any | Self::Nothing | Self::OneOf(_) => "a value",
        }
    }

    /// Such as `a number or a string`.
    pub fn describe(&self) -> String {
        let mut nouns: Vec<_> = self.choices().iter().map(Self::noun).collect();
        nouns.sort_unstable();
        nouns.dedup();
        nouns.join(" or ")
    }
}
