//! A value of the policy's own language, as the CEL that computes it.
//!
//! That language has null and errors where CEL has absent fields, so a term also carries the tests
//! for both.

pub(super) mod guarantees;
mod sorts;
pub(super) mod stream;

use std::rc::Rc;

use expr::Shape;
use serde_json::Value;

use self::{guarantees::is_nullable, stream::Stream};
use super::code::{Access, Code, Form};
use crate::language::pattern::scalar::Range;

#[derive(Clone)]
pub(super) struct Term {
    /// It can be evaluated wherever `exists` holds.
    pub base: Code,
    pub exists: Code,
    /// A chain beneath `base`, of which any may be absent.
    pub keys: Vec<String>,
    /// The last key may be there and hold null.
    pub is_nullable: bool,
    pub shape: Shape,
    /// Where the original gives no error.
    pub sound: Code,
    /// Whether some error of it is one that no projection absorbs.
    pub errs_hard: bool,
    pub origin: Origin,
    pub build: Build,
}

/// Who wrote its text, which decides whether a `*` in it is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// It holds no wildcard or other syntax, as the name of a namespace cannot.
    Plain,
    /// The policy or one of its look-ups.
    Author,
    Request,
    /// Some of both, or a range, so that only its parts can say how to read it.
    Mixed,
}

impl Origin {
    /// For text made of both.
    pub fn with(self, other: Self) -> Self {
        if self.min(other) == Self::Author && self.max(other) == Self::Request {
            Self::Mixed
        } else {
            self.max(other)
        }
    }

    fn of(constant: &Value) -> Self {
        match constant {
            Value::String(text) if Range::parse(text).is_some() => Self::Mixed,
            Value::String(text)
                if text.contains(['*', '?', '|', '&'])
                    || text.trim_start().starts_with(['[', '!', '<', '>']) =>
            {
                Self::Author
            }
            Value::Array(items) => items.iter().map(Self::of).fold(Self::Plain, Self::with),
            Value::Object(map) => map.values().map(Self::of).fold(Self::Plain, Self::with),
            _ => Self::Plain,
        }
    }
}

/// How it was made, where that lets a consumer write less.
#[derive(Clone)]
pub(super) enum Build {
    Opaque,
    Constant(Value),
    Elements(Rc<Stream>),
    /// The same elements in another order.
    Sorted(Rc<Stream>),
    /// The same elements, or else one that is null.
    Wrapped(Rc<Stream>),
    /// A list of just these.
    Members(Rc<[Term]>),
    /// Pieces of text.
    Joined(Rc<[Term]>),
    /// A term, or the constant where that is null or empty.
    Defaulted(Rc<Term>, Value),
}

/// A JSON type other than null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Text,
    Bool,
    List,
    Map,
    Number,
}

impl Term {
    /// One that is never null.
    pub fn new(base: Code, shape: Shape, origin: Origin) -> Self {
        Self {
            base,
            exists: true.into(),
            keys: Vec::new(),
            is_nullable: false,
            shape,
            sound: true.into(),
            errs_hard: false,
            origin,
            build: Build::Opaque,
        }
    }

    pub fn boolean(code: Code) -> Self {
        match code.as_bool() {
            Some(value) => Self::constant(value.into()),
            None => Self::new(code, Shape::Bool, Origin::Plain),
        }
    }

    pub fn constant(value: Value) -> Self {
        let term = Self::new(Code::literal(&value), Shape::of(&value), Origin::of(&value));
        Self { exists: (!value.is_null()).into(), build: Build::Constant(value), ..term }
    }

    pub fn null() -> Self {
        Self::constant(Value::Null)
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Build::Constant(value) = &self.build { Some(value) } else { None }
    }

    /// Whether it is known which of its text may be read as a wildcard or a range.
    pub fn is_legible(&self) -> bool {
        match &self.build {
            Build::Constant(_) => true,
            Build::Members(parts) => parts.iter().all(Self::is_legible),
            Build::Joined(parts) => {
                let sample: String =
                    parts.iter().map(|it| it.value().as_str().unwrap_or("1").to_owned()).collect();
                Range::parse(&sample).is_none()
                    && !sample.trim_start().starts_with('[')
                    && parts.iter().all(Self::is_legible)
            }
            _ => self.origin != Origin::Mixed,
        }
    }

    /// Its elements, for a test that minds neither their order nor a null among them.
    pub fn as_set(&self) -> Option<&Stream> {
        match &self.build {
            Build::Elements(stream) | Build::Sorted(stream) | Build::Wrapped(stream) => {
                Some(stream)
            }
            _ => None,
        }
    }

    /// The same, but null unless `test` holds.
    pub fn only_if(mut self, test: &Code) -> Self {
        match &self.build {
            _ if test.is(true) => return self,
            _ if test.is(false) || self.exists.is(false) => return Self::null().after(&self),
            Build::Elements(stream) => self.build = Build::Elements(stream.only_if(test).into()),
            Build::Members(members) => {
                let limited = |it: &Self| {
                    if it.lies_beneath(test) { it.clone() } else { it.clone().only_if(test) }
                };
                self.build = Build::Members(members.iter().map(limited).collect())
            }
            _ => self.build = Build::Opaque,
        }
        Self { exists: test.and(&self.exists), ..self }
    }

    /// Whether it is null anyway where `test` is false.
    fn lies_beneath(&self, test: &Code) -> bool {
        let parent = |length| {
            self.exists
                .and(self.base.path(self.keys.get(..length).unwrap_or_default(), Access::Test))
        };
        (0..=self.keys.len()).any(|length| parent(length) == *test)
    }

    /// The same, with the errors of one that is evaluated first.
    pub fn after(self, earlier: &Self) -> Self {
        let errs_hard = self.errs_hard || earlier.errs_hard;
        Self { sound: earlier.sound.and(&self.sound), errs_hard, ..self }
    }

    /// The same, but an error unless `test` holds.
    pub fn needing(self, test: Code) -> Self {
        Self { sound: self.sound.and(test), ..self }
    }

    /// Where its errors have been counted already.
    pub fn settled(&self) -> Self {
        Self { sound: true.into(), errs_hard: false, ..self.clone() }
    }

    /// The same, once it is known not to be null.
    pub fn assumed(&self) -> Self {
        Self {
            base: self.value(),
            exists: true.into(),
            keys: Vec::new(),
            is_nullable: false,
            ..self.clone()
        }
    }

    /// An object of the same kinds that is never null.
    pub fn renamed(&self, name: &str) -> Self {
        Self::new(Code::name(name), self.shape.clone(), self.origin)
    }

    pub fn is_present(&self) -> Code {
        self.is_stated()
            .and(Code::from(!self.is_nullable).or(self.value().compare("!=", Code::null())))
    }

    /// Whether its key is there, if only with a null.
    pub fn is_stated(&self) -> Code {
        self.exists.and(self.base.path(&self.keys, Access::Test))
    }

    /// It can be evaluated where it is present.
    pub fn value(&self) -> Code {
        self.base.path(&self.keys, Access::Strict)
    }

    pub fn or(&self, default: impl Into<Code>) -> Code {
        let default = default.into();
        if self.is_nullable {
            return self.is_present().choose(self.value(), default);
        }
        let value = match self.keys.is_empty() {
            true => self.base.clone(),
            false => {
                self.base.path(&self.keys, Access::Optional).method("orValue", [default.clone()])
            }
        };
        self.exists.choose(value, default)
    }

    /// Null where the key is absent, and in anything but a map.
    pub fn field(&self, key: &str) -> Self {
        match &self.build {
            Build::Constant(value) => Self::constant(value.get(key).cloned().unwrap_or_default()),
            _ if !self.may_be(Sort::Map) => Self::null(),
            _ => Self {
                keys: [&self.keys[..], &[key.to_owned()]].concat(),
                is_nullable: self.shape.choices().iter().any(|it| is_nullable(it, key)),
                // A newer cluster may know fields that the schema at hand does not.
                shape: self.shape.field(key).unwrap_or_default(),
                build: Build::Opaque,
                ..self.clone()
            },
        }
        .after(self)
    }

    /// The value under a computed key of a map.
    pub fn entry(&self, key: &Code) -> Self {
        let value = self.shape.value().unwrap_or_default();
        let has_key = self.is_present().and(key.compare("in", self.value()));
        let map = if self.as_constant().is_some() { self.value().dynamic() } else { self.value() };
        Self::new(map.index(key), value, self.origin).only_if(&has_key).after(self)
    }

    /// What tells its value from another one's.
    pub fn shown(&self) -> Vec<Code> {
        match self.exists.as_bool() {
            _ if self.as_constant().is_some() => Vec::new(),
            Some(false) => Vec::new(),
            Some(true) if !self.is_nullable => vec![self.base.path(&self.keys, Access::Optional)],
            _ => vec![self.is_present(), self.is_present().choose(self.value().dynamic(), "")],
        }
    }

    /// A scalar that is present, as text.
    pub fn spelled(&self) -> Code {
        match self.as_constant() {
            Some(Value::String(text)) => text.as_str().into(),
            Some(other) => other.to_string().as_str().into(),
            None if self.is(Sort::Text) => self.value(),
            None => Code::call("string", [self.value()]),
        }
    }
}
