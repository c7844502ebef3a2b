//! Holds patterns, strategic merge patches and generated data against the shape of their object.

use expr::Shape;
use serde_json::Value;

use super::walk::Walk;
use crate::language::{anchor::Anchor, pattern::Pattern, warning::Code};

/// What a piece of YAML is to an object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// The object must fit it.
    Pattern,
    /// It is merged into the object.
    Patch,
    /// It is the object.
    Data,
    /// The same, and no text in it is a variable.
    Literal,
}

impl Use {
    fn takes(self, anchor: Anchor) -> bool {
        match self {
            Self::Pattern => anchor != Anchor::Add,
            Self::Patch => matches!(anchor, Anchor::Condition | Anchor::Global | Anchor::Add),
            Self::Data | Self::Literal => false,
        }
    }

    fn anchors(self) -> &'static str {
        match self {
            Self::Pattern => "a pattern has (key), =(key), ^(key), X(key) and <(key)",
            Self::Patch => "a patch has (key), +(key) and <(key)",
            Self::Data | Self::Literal => "generated data has no anchors",
        }
    }
}

/// Whether its variables or references leave open what a string stands for.
pub(super) fn is_computed(text: &str) -> bool {
    text.contains("{{") || text.contains("$(")
}

/// Whether some object of this shape fails the pattern, other than by lacking what a condition is about.
pub(super) fn demands(pattern: &Value, shape: &Shape) -> bool {
    let fields = match pattern {
        Value::Object(fields) => fields.iter().map(|(key, value)| (Anchor::split(key), value)),
        Value::Array(items) => {
            let element = shape.element().unwrap_or_default();
            return items.is_empty() || items.iter().any(|it| demands(it, &element));
        }
        _ => return true,
    };
    let field = |name| shape.field(name).ok().or(is_computed(name).then_some(Shape::Any));
    let is_unmet = |((anchor, name), _)| anchor == Some(Anchor::Condition) && field(name).is_none();
    !fields.clone().any(is_unmet)
        && fields.into_iter().any(|((anchor, name), value)| match (anchor, field(name)) {
            (Some(Anchor::Condition | Anchor::Global), _) | (Some(_), None) => false,
            (Some(Anchor::Negation | Anchor::Existence), _) | (None, None) => true,
            (Some(Anchor::Equality), Some(shape)) => value != "*" && demands(value, &shape),
            (_, Some(shape)) => {
                value.as_object().is_some_and(|it| it.is_empty()) || demands(value, &shape)
            }
        })
}

impl Walk<'_> {
    pub fn described(&mut self, value: &Value, shape: &Shape, usage: Use) {
        match value {
            Value::Object(map) if shape.may_be(Shape::has_keys) || map.is_empty() => {
                self.fields(value, |w, key, inner| w.entry_of(key, inner, shape, usage));
            }
            Value::Array(_) if let Some(element) = shape.element() => {
                self.items(value, |w, item| w.described(item, &element, usage));
            }
            Value::Object(_) | Value::Array(_) => {
                self.mistyped(shape, value);
                self.described(value, &Shape::Any, usage);
            }
            Value::String(text) if usage != Use::Literal && is_computed(text) => {
                _ = self.template(text)
            }
            _ if usage == Use::Pattern => self.leaf(value, shape),
            _ if !shape.overlaps(&Shape::of(value)) => self.mistyped(shape, value),
            _ => {}
        }
    }

    pub fn mistyped(&mut self, shape: &Shape, value: &Value) {
        let message =
            format!("this field is {}, and not {}", shape.describe(), Shape::of(value).describe());
        let help = match value {
            Value::Object(_) if shape.element().is_some() => {
                Some("begin its first field with `- `".into())
            }
            Value::Bool(_) | Value::Number(_) if shape.overlaps(&Shape::Text) => {
                Some(format!("put it in quotes: \"{value}\""))
            }
            _ => None,
        };
        let found = self.report(Code::WrongType, message).help(help);
        if value.is_object() || value.is_array() {
            found.on_key();
        }
    }

    fn entry_of(&mut self, key: &str, value: &Value, holder: &Shape, usage: Use) {
        if usage == Use::Literal {
            let shape = self.in_key(|w| w.field_of(holder, key, key));
            return self.described(value, &shape, usage);
        }
        self.in_key(|w| w.template(key));
        let (anchor, name) = Anchor::split(key);
        let is_sound = match anchor {
            Some(anchor) => usage.takes(anchor),
            // Data of an unknown shape may have any key.
            None if usage == Use::Data && holder.field(key).is_ok() => true,
            None => is_computed(key) || !key.contains(['(', ')']),
        };
        let shape = match name {
            _ if !is_sound => {
                self.unknown_anchor(key, usage);
                Shape::Any
            }
            _ if is_computed(name) => holder.value().unwrap_or_default(),
            // A directive of strategic merge.
            _ if usage == Use::Patch && name.starts_with('$') => Shape::Any,
            _ => holder.field(name).unwrap_or_else(|flaw| {
                self.flag(flaw).on_key();
                Shape::Any
            }),
        };
        match anchor {
            // Its value is not looked at.
            Some(Anchor::Negation) => _ = self.templates(value),
            Some(Anchor::Condition | Anchor::Global)
                if !Anchor::occurs_in(value, |it| it == Anchor::Add) =>
            {
                self.described(value, &shape, Use::Pattern);
            }
            _ => self.described(value, &shape, usage),
        }
    }

    fn unknown_anchor(&mut self, key: &str, usage: Use) {
        let name = key.split_once('(').map_or(key, |(_, name)| name);
        let name = name.trim_matches(|c: char| "()=^+< ".contains(c));
        let mark =
            key.trim().chars().next().filter(|it| *it != '(').map(|it| it.to_ascii_uppercase());
        let meant = Some(format!("{}({name})", String::from_iter(mark)));
        let meant =
            meant.filter(|it| Anchor::split(it).0.is_some_and(|anchor| usage.takes(anchor)));
        let help = meant.map_or(usage.anchors().into(), |it| format!("did you mean `{it}`?"));
        let message = match Anchor::split(key).0 {
            Some(_) => format!("the anchor of `{key}` has no meaning here"),
            None => format!("`{key}` is no anchor, and so is taken for the name of a field"),
        };
        self.report(Code::UnknownAnchor, message).on_key().help(help);
    }

    /// A constant in a pattern, which is tried on each element of a list.
    fn leaf(&mut self, value: &Value, shape: &Shape) {
        let text = value.as_str().unwrap_or_default();
        if let Some((written, meant)) = misspelt_operator(text) {
            let help = match meant {
                "" => "a value without an operator asks for equality".into(),
                _ => format!("did you mean `{meant}`?"),
            };
            let message =
                format!("a pattern has no operator `{written}`, so this is taken for text");
            self.report(Code::UnknownOperator, message).word(text, written).help(help);
            return;
        }
        let shape = shape.element().unwrap_or_else(|| shape.clone());
        let pattern = Pattern::new(value);
        let fits = |it: &Shape| match it {
            _ if value.is_null() || value == "*" => true,
            Shape::Bool => [true, false].iter().any(|it| pattern.fit(&(*it).into()).is_ok()),
            Shape::Number => !value.is_boolean() && text.split(['|', '&']).any(may_be_number),
            Shape::Text => !value.is_boolean(),
            _ => !it.has_keys(),
        };
        if !shape.may_be(fits) {
            let message = format!("this field is {}, which never fits {value}", shape.describe());
            let help = match &shape {
                Shape::Text => Some(format!("put it in quotes: \"{value}\"")),
                _ if shape.has_keys() => Some("\"*\" asks that it is present".into()),
                _ => expr::did_you_mean(text, ["true", "false"]),
            };
            self.report(Code::WrongType, message).help(help);
        }
    }
}

fn may_be_number(term: &str) -> bool {
    term.is_empty() || term.contains(|c: char| c.is_ascii_digit() || "*?!".contains(c))
}

/// An operator of other languages that begins a term, and this language's word for it.
fn misspelt_operator(text: &str) -> Option<(&'static str, &'static str)> {
    const OTHERS: [(&str, &str); 7] = [
        ("=>", ">="),
        ("=<", "<="),
        ("!=", "!"),
        ("<>", "!"),
        (">>", ">"),
        ("<<", "<"),
        ("==", ""),
    ];
    let mut terms = text.split(['|', '&']).map(str::trim);
    terms.find_map(|term| OTHERS.into_iter().find(|(other, _)| term.starts_with(other)))
}
