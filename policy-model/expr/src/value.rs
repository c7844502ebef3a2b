//! The value type that every expression reads and yields.
//!
//! It may use `format` and the layers below that, and knows neither language.

pub(crate) mod go_json;
mod opaque;
mod packed;
mod quoting;
mod recording;
mod weight;

use std::{borrow::Cow, cmp::Ordering, fmt, rc::Rc, slice, sync::Arc};

use serde_json::Value;

pub(crate) use self::opaque::Special;
pub use self::{
    opaque::Opaque,
    packed::{Packed, PackedMap, Packer},
    weight::weight,
};
use crate::{budget::Budget, error::Error, format::quoting::Marks};

/// An object whose fields are computed when they are read.
pub trait Fields {
    /// The field's value, or `None` if there is no such field.
    fn field(&self, name: &str) -> Result<Option<Val<'_>>, Error>;

    /// The fields that the object shows when it is read whole.
    fn names(&self) -> Vec<&str>;

    /// The registry that `image_normalize` assumes. Only an expression's root is asked.
    fn default_registry(&self) -> &str {
        crate::format::image::DEFAULT_REGISTRY
    }

    /// The marks that the requester may have put into a variable: none unless it holds text from
    /// the request. Only a template's root is asked.
    fn chosen(&self, _variable: &str) -> Marks {
        Marks::NONE
    }

    /// Hears what each `{{ }}` variable gave. Only a template's root is told.
    fn hear(&self, _variable: &str, _value: &Result<Val<'_>, Error>) {}
}

/// A value that borrows from documents and expressions where it can. Cloning is cheap.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Val<'a> {
    /// JSON's null.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// An unsigned whole number.
    Uint(u64),
    /// A floating-point number.
    Float(f64),
    /// Borrowed text.
    Str(&'a str),
    /// Computed text.
    String(Arc<str>),
    /// A borrowed array or object.
    Json(Json<'a>),
    /// A computed list.
    List(Rc<Vec<Val<'a>>>),
    /// A computed map.
    Map(Rc<Map<'a>>),
    /// A list that was looked up.
    PackedList(Arc<[Packed]>),
    /// A map that was looked up.
    PackedMap(PackedMap),
    /// A virtual object.
    Object(&'a dyn Fields),
    /// A value that only CEL has.
    Opaque(Opaque<'a>),
}

/// A borrowed JSON array or object. Scalars have variants of their own in [`Val`].
#[derive(Clone, Copy)]
pub struct Json<'a>(pub(crate) &'a Value);

/// A computed map, ordered by key.
#[derive(Clone, Default)]
pub struct Map<'a>(Vec<(Val<'a>, Val<'a>)>);

impl<'a> Map<'a> {
    pub(crate) fn find(&self, key: &Val<'_>) -> Option<&Val<'a>> {
        let at = self.0.binary_search_by(|(other, _)| key_order(other, key)).ok()?;
        self.0.get(at).map(|(_, value)| value)
    }
}

impl<'a> FromIterator<(Val<'a>, Val<'a>)> for Map<'a> {
    /// Of equal keys, the last wins.
    fn from_iter<I: IntoIterator<Item = (Val<'a>, Val<'a>)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.reverse();
        entries.sort_by(|a, b| key_order(&a.0, &b.0));
        entries.dedup_by(|a, b| key_order(&a.0, &b.0).is_eq());
        Self(entries)
    }
}

fn key_order(a: &Val<'_>, b: &Val<'_>) -> Ordering {
    fn rank<'v>(key: &'v Val<'_>) -> (Option<&'v str>, Option<bool>, Option<i128>) {
        (key.as_str(), key.as_bool(), key.as_integer())
    }
    rank(a).cmp(&rank(b))
}

/// The elements of a list.
#[derive(Clone, Default)]
pub struct Items<'v, 'a> {
    // All but one are empty.
    borrowed: slice::Iter<'a, Value>,
    computed: slice::Iter<'v, Val<'a>>,
    packed: slice::Iter<'v, Packed>,
}

impl<'a> Iterator for Items<'_, 'a> {
    type Item = Val<'a>;

    #[inline]
    fn next(&mut self) -> Option<Val<'a>> {
        self.borrowed
            .next()
            .map(Val::from)
            .or_else(|| self.computed.next().cloned())
            .or_else(|| self.packed.next().map(Val::from))
    }

    fn nth(&mut self, n: usize) -> Option<Val<'a>> {
        self.borrowed
            .nth(n)
            .map(Val::from)
            .or_else(|| self.computed.nth(n).cloned())
            .or_else(|| self.packed.nth(n).map(Val::from))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.borrowed.len() + self.computed.len() + self.packed.len();
        (len, Some(len))
    }
}

impl DoubleEndedIterator for Items<'_, '_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.borrowed
            .next_back()
            .map(Val::from)
            .or_else(|| self.computed.next_back().cloned())
            .or_else(|| self.packed.next_back().map(Val::from))
    }
}

impl ExactSizeIterator for Items<'_, '_> {}

impl<'a> Val<'a> {
    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether this is a list.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::PackedList(_) | Self::Json(Json(Value::Array(_))))
    }

    /// Whether this is a map or an object.
    pub fn is_map(&self) -> bool {
        matches!(
            self,
            Self::Map(_)
                | Self::PackedMap(_)
                | Self::Object(_)
                | Self::Json(Json(Value::Object(_)))
        )
    }

    /// The text, if this is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// The number, if it is whole and fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_integer()?.try_into().ok()
    }

    /// The number, if this is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 1e30 => {
                Some(number as i128)
            }
            _ => None,
        }
    }

    /// The elements, if this is a list.
    #[inline]
    pub fn items(&self) -> Option<Items<'_, 'a>> {
        match self {
            Self::Json(Json(Value::Array(items))) => {
                Some(Items { borrowed: items.iter(), ..Items::default() })
            }
            Self::List(items) => Some(Items { computed: items.iter(), ..Items::default() }),
            Self::PackedList(items) => Some(Items { packed: items.iter(), ..Items::default() }),
            _ => None,
        }
    }

    /// The value under `key`: `None` if it is absent or this is not a map.
    #[inline]
    pub fn get(&self, key: &str) -> Result<Option<Val<'a>>, Error> {
        match self {
            Self::Json(Json(Value::Object(map))) => Ok(map.get(key).map(Val::from)),
            Self::Object(fields) => (*fields).field(key),
            Self::Map(map) => Ok(map.find(&Val::Str(key)).cloned()),
            Self::PackedMap(map) => Ok(map.get(key).map(Val::from)),
            _ => Ok(None),
        }
    }

    /// The keys and values in key order: none if this is not a map.
    pub fn entries(&self) -> Result<Vec<(Val<'a>, Val<'a>)>, Error> {
        Ok(match self {
            Self::Json(Json(Value::Object(map))) => {
                map.iter().map(|(key, value)| (Val::Str(key), value.into())).collect()
            }
            Self::Map(map) => map.0.clone(),
            Self::PackedMap(map) => {
                map.0.iter().map(|(key, value)| (Val::String(key.clone()), value.into())).collect()
            }
            Self::Object(fields) => {
                let fields: &'a dyn Fields = *fields;
                let mut names = fields.names();
                names.sort_unstable();
                names.dedup();
                let mut entries = Vec::with_capacity(names.len());
                for name in names {
                    entries.extend(fields.field(name)?.map(|value| (Val::Str(name), value)));
                }
                entries
            }
            _ => Vec::new(),
        })
    }

    /// The number of elements or entries, if this is a list or a map.
    pub(crate) fn count(&self) -> Option<usize> {
        match self {
            Self::Json(Json(Value::Array(items))) => Some(items.len()),
            Self::Json(Json(Value::Object(map))) => Some(map.len()),
            Self::List(items) => Some(items.len()),
            Self::Map(map) => Some(map.0.len()),
            Self::PackedList(items) => Some(items.len()),
            Self::PackedMap(map) => Some(map.0.len()),
            Self::Object(fields) => Some(fields.names().len()),
            _ => None,
        }
    }

    /// The value as JSON, borrowed if it is a borrowed array or object.
    pub fn to_json(&self) -> Result<Cow<'a, Value>, Error> {
        match self {
            Self::Json(json) => Ok(Cow::Borrowed(json.0)),
            // Lists share their parts, so a small value can stand for an enormous document.
            other => other.build_json(&Budget::new(2_000_000)).map(Cow::Owned),
        }
    }

    /// The value in the form that outlasts what it borrows. What is packed already stays shared.
    pub fn to_packed(&self, packer: &mut Packer, budget: &Budget) -> Result<Packed, Error> {
        budget.charge(1)?;
        Ok(match self {
            Self::String(text) => packer.adopt(Packed::String(text.clone())),
            Self::PackedList(items) => Packed::List(items.clone()),
            Self::PackedMap(map) => Packed::Map(map.clone()),
            Self::List(items) => {
                let items = items.iter().map(|it| it.to_packed(packer, budget));
                let list = items.collect::<Result<_, _>>()?;
                packer.adopt(list)
            }
            Self::Map(map) if map.0.iter().all(|(key, _)| key.as_str().is_some()) => {
                let entries = map.0.iter().map(|(key, value)| {
                    Ok((key.as_str().unwrap_or_default(), value.to_packed(packer, budget)?))
                });
                let map = Packed::map(entries.collect::<Result<Vec<_>, Error>>()?);
                packer.adopt(map)
            }
            other => packer.pack(&other.build_json(budget)?),
        })
    }

    /// About its length as JSON. It stops counting once that is past `most`.
    pub fn json_size(&self, most: usize) -> usize {
        fn add(value: &Val<'_>, size: &mut usize, most: usize) -> Option<()> {
            *size += value
                .as_str()
                .map_or(if value.count().is_some() { 1 } else { 4 }, |it| it.len() + 2);
            for item in value.items().into_iter().flatten() {
                *size += 1;
                add(&item, size, most)?;
            }
            for (key, item) in value.entries().ok()? {
                *size += key.as_str().map_or(0, str::len) + 4;
                add(&item, size, most)?;
            }
            (*size <= most).then_some(())
        }
        let mut size = 0;
        add(self, &mut size, most);
        size
    }

    pub(crate) fn build_json(&self, budget: &Budget) -> Result<Value, Error> {
        budget.charge(1)?;
        if let Some(text) = self.as_str() {
            budget.charge_text(text.len())?;
            return Ok(text.into());
        }
        if let Some(items) = self.items() {
            return items.map(|item| item.build_json(budget)).collect();
        }
        Ok(match self {
            Self::Null => Value::Null,
            Self::Opaque(opaque) => opaque.0.to_json(budget)?,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => (*number).into(),
            Self::Uint(number) => (*number).into(),
            Self::Float(number) if !number.is_finite() => {
                return Err(Error::invalid(format!("json: unsupported value: {number}")));
            }
            Self::Float(number) => self.as_i64().map_or_else(|| (*number).into(), Value::from),
            _ => {
                let mut map = serde_json::Map::new();
                for (key, value) in self.entries()? {
                    let key = match key.build_json(budget)? {
                        Value::String(key) => key,
                        other => other.to_string(),
                    };
                    map.insert(key, value.build_json(budget)?);
                }
                map.into()
            }
        })
    }

    /// Deep equality, under which numbers of different types can be equal.
    pub fn equals(&self, other: &Val<'_>, budget: &Budget) -> Result<bool, Error> {
        if let (Some(a), Some(b)) = (self.as_str(), other.as_str()) {
            budget.charge_text(a.len().min(b.len()))?;
            return Ok(a == b);
        }
        match (self, other) {
            (Self::Opaque(a), Val::Opaque(b)) => return a.0.equals(&b.0, budget),
            (Self::Null, Val::Null) => return Ok(true),
            (Self::Bool(a), Val::Bool(b)) => return Ok(a == b),
            _ => {}
        }
        if let (Some(a), Some(b)) = (self.items(), other.items()) {
            if a.len() != b.len() {
                return Ok(false);
            }
            for (a, b) in a.zip(b) {
                budget.charge(1)?;
                if !a.equals(&b, budget)? {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        if self.is_map() && other.is_map() {
            let a = self.entries()?;
            let b = other.entries()?;
            budget.charge_items(a.len().max(b.len()))?;
            if a.len() != b.len() {
                return Ok(false);
            }
            for (a, b) in a.iter().zip(&b) {
                if key_order(&a.0, &b.0).is_ne() || !a.1.equals(&b.1, budget)? {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        Ok(self.compare_numbers(other) == Some(Ordering::Equal))
    }

    pub(crate) fn compare_numbers(&self, other: &Val<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Val::Int(b)) => Some(a.cmp(b)),
            (Self::Int(_) | Self::Uint(_), Val::Int(_) | Val::Uint(_)) => {
                Some(self.as_integer().cmp(&other.as_integer()))
            }
            _ => self.as_f64()?.partial_cmp(&other.as_f64()?),
        }
    }

    /// A part of this string, still borrowed if the string is.
    pub(crate) fn substring(&self, part: impl for<'s> FnOnce(&'s str) -> &'s str) -> Self {
        match self {
            Self::Str(text) => Self::Str(part(text)),
            other => Self::String(part(other.as_str().unwrap_or_default()).into()),
        }
    }
}

impl<'a> From<&'a Value> for Val<'a> {
    #[inline]
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => number.into(),
            Value::String(text) => Self::Str(text),
            Value::Array(_) | Value::Object(_) => Self::Json(Json(value)),
        }
    }
}

impl From<&Packed> for Val<'_> {
    fn from(value: &Packed) -> Self {
        match value {
            Packed::Null => Self::Null,
            Packed::Bool(value) => Self::Bool(*value),
            Packed::Number(number) => number.into(),
            Packed::String(text) => Self::String(text.clone()),
            Packed::List(items) => Self::PackedList(items.clone()),
            Packed::Map(map) => Self::PackedMap(map.clone()),
        }
    }
}

impl From<&serde_json::Number> for Val<'_> {
    fn from(number: &serde_json::Number) -> Self {
        match (number.as_i64(), number.as_u64()) {
            (Some(number), _) => Self::Int(number),
            (_, Some(number)) => Self::Uint(number),
            _ => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
        }
    }
}

impl From<Value> for Val<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Number(number) => (&number).into(),
            Value::String(text) => text.into(),
            Value::Array(items) => items.into_iter().map(Val::from).collect(),
            Value::Object(map) => Self::Map(Rc::new(Map(map
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect()))),
        }
    }
}

impl<'a> From<Cow<'a, Value>> for Val<'a> {
    fn from(value: Cow<'a, Value>) -> Self {
        match value {
            Cow::Borrowed(value) => value.into(),
            Cow::Owned(value) => value.into(),
        }
    }
}

impl<'a> From<Cow<'a, str>> for Val<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        match text {
            Cow::Borrowed(text) => text.into(),
            Cow::Owned(text) => text.into(),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),* $(,)?) => {$(
        impl<'a> From<$from> for Val<'a> {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    &'a str => Str,
    String => String,
    i64 => Int,
    f64 => Float,
    bool => Bool,
    Vec<Val<'a>> => List,
    Map<'a> => Map,
}

impl<'a> FromIterator<Val<'a>> for Val<'a> {
    fn from_iter<I: IntoIterator<Item = Val<'a>>>(items: I) -> Self {
        Self::List(Rc::new(items.into_iter().collect()))
    }
}

impl fmt::Debug for Val<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_json() {
            Ok(json) => write!(f, "{json}"),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}
