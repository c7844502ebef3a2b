//! The functions, declared by their signatures.
//!
//! `size(string) -> int` is a global function and `string#size() -> int` a method. A capital letter
//! is any type; after ` for `, `T` is each of the listed types. `;` separates signatures.

mod authorizer;
mod collections;
mod conversions;
mod formats;
mod kubernetes;
mod kyverno;
mod math;
mod network;
mod operators;
mod outside;
mod printf;
mod set;
mod strings;
mod time;

pub use formats::has_format;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde_json::Value;

pub(super) use self::collections::sorted;
use super::{Call, Host, types::Type};
use crate::{
    budget::Budget,
    error::Error,
    format::go_regex,
    value::{Special, Val},
};

type Outcome<'a> = Result<Val<'a>, Error>;
type Body = for<'a> fn(&Arguments<'_, 'a>) -> Outcome<'a>;

/// Signatures that share one body.
struct Definition {
    signatures: &'static str,
    quality: Property,
    body: Body,
}

/// What the checker has to know of a function besides its types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Property {
    Pure,
    /// Its work does not grow with its arguments, or it charges for that itself.
    Cheap,
    /// Its second argument is a regular expression.
    Pattern,
    Unrepeatable,
    Host,
    /// It calls the host, and exists only in namespaced policies.
    NamespacedHost,
    /// It has the host call a service.
    Service,
}

const fn def(signatures: &'static str, body: Body) -> Definition {
    Definition { signatures, quality: Property::Pure, body }
}

impl Definition {
    const fn is(self, quality: Property) -> Self {
        Self { quality, ..self }
    }
}

const LIBRARIES: [&[Definition]; 12] = [
    operators::ALL,
    conversions::ALL,
    strings::ALL,
    collections::ALL,
    math::ALL,
    time::ALL,
    network::ALL,
    kubernetes::ALL,
    formats::ALL,
    authorizer::ALL,
    kyverno::ALL,
    outside::ALL,
];

#[derive(Debug)]
pub(super) struct Overload {
    pub(super) name: &'static str,
    pub(super) is_method: bool,
    /// The receiver comes first.
    pub(super) parameters: Vec<Type>,
    pub(super) result: Type,
    pub(super) quality: Property,
    body: Body,
}

impl Overload {
    /// The overloads of one signature, whose name may list spellings: `http.Get|http.get`.
    fn parse(signature: &'static str, quality: Property, body: Body) -> Option<Vec<Self>> {
        let (signature, mut choices) =
            signature.trim().split_once(" for ").unwrap_or((signature.trim(), "T"));
        let (receiver, rest) = match signature.split_once('#') {
            Some((mut receiver, rest)) => (Some(Type::read(&mut receiver)?), rest),
            None => (None, signature),
        };
        let (names, mut rest) = rest.split_at(rest.find('(')?);
        let parameters: Vec<_> =
            receiver.iter().cloned().chain(Type::read_list(&mut rest)?).collect();
        let result = Type::read(&mut rest.strip_prefix(" -> ")?)
            .filter(|_| parameters.len() <= Arguments::MOST)?;
        let mut overloads = Vec::new();
        while let Some(choice) = Type::read(&mut choices) {
            let chosen = |kind: &Type| {
                kind.substitute(&|id| {
                    if id == usize::from(b'T' - b'A') { choice.clone() } else { Type::Unknown(id) }
                })
            };
            overloads.extend(names.split('|').map(|name| Self {
                name,
                is_method: receiver.is_some(),
                parameters: parameters.iter().map(chosen).collect(),
                result: chosen(&result),
                quality,
                body,
            }));
        }
        Some(overloads)
    }

    /// Whether the values have the parameters' types. Of a list, the first element decides.
    #[inline]
    pub(super) fn admits(&self, values: &[Val<'_>]) -> bool {
        fn fits(parameter: &Type, value: &Val<'_>) -> bool {
            let Type::Named(name, parts) = parameter else { return true };
            *name == value.type_name()
                && parts
                    .first()
                    .zip(value.items().and_then(|mut items| items.next()))
                    .is_none_or(|(part, item)| fits(part, &item))
        }
        self.parameters.iter().zip(values).all(|(parameter, value)| fits(parameter, value))
    }
}

pub(super) fn overloads(name: &str) -> &'static [Arc<Overload>] {
    by_name().get(name).map_or(&[], Vec::as_slice)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    by_name().keys().copied()
}

fn by_name() -> &'static HashMap<&'static str, Vec<Arc<Overload>>> {
    static BY_NAME: LazyLock<HashMap<&str, Vec<Arc<Overload>>>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for definition in LIBRARIES.into_iter().flatten() {
            for signature in definition.signatures.split(';') {
                let parsed = Overload::parse(signature, definition.quality, definition.body);
                debug_assert!(parsed.is_some(), "{signature}");
                parsed
                    .into_iter()
                    .flatten()
                    .for_each(|it| by_name.entry(it.name).or_default().push(it.into()));
            }
        }
        by_name
    });
    &BY_NAME
}

/// A function that the host implements.
pub(super) fn custom(signature: &'static str) -> Option<Arc<Overload>> {
    let body: Body = |a| {
        let arguments =
            a.values.iter().map(|value| value.build_json(a.budget)).collect::<Result<_, _>>()?;
        a.ask(Call::Custom { name: a.overload.name, arguments })
    };
    Overload::parse(signature, Property::Host, body)?.pop().map(Arc::new)
}

/// The arguments of one call, which have the overload's types.
pub(super) struct Arguments<'c, 'a> {
    pub(super) overload: &'c Overload,
    pub(super) values: &'c [Val<'a>],
    pub(super) regex: Option<&'c Regex>,
    pub(super) host: &'c dyn Host,
    pub(super) budget: &'c Budget,
}

impl<'c, 'a> Arguments<'c, 'a> {
    pub(super) const MOST: usize = 5;
    /// What a call to the host costs, which bounds how many one expression can make.
    const HOST_COST: u64 = 100;

    #[inline]
    pub(super) fn call(&self) -> Outcome<'a> {
        if self.overload.quality != Property::Cheap {
            for value in self.values {
                match value.as_str().map(str::as_bytes).or_else(|| value.as_bytes()) {
                    Some(bytes) => self.budget.charge_text(bytes.len())?,
                    None => self.budget.charge_items(value.count().unwrap_or(0))?,
                }
            }
        }
        (self.overload.body)(self)
    }

    fn at(&self, index: usize) -> &'c Val<'a> {
        self.values.get(index).unwrap_or(&Val::Null)
    }

    fn text(&self, index: usize) -> &'c str {
        self.at(index).as_str().unwrap_or_default()
    }

    /// The bytes of a string or of bytes.
    fn bytes(&self, index: usize) -> &'c [u8] {
        self.at(index).as_bytes().unwrap_or(self.text(index).as_bytes())
    }

    /// An integer of either kind, or the nanoseconds of a timestamp or duration; 0 if absent.
    fn whole(&self, index: usize) -> i128 {
        match self.at(index).special() {
            Some(Special::Timestamp(nanos)) => *nanos,
            Some(Special::Duration(nanos)) => (*nanos).into(),
            _ => self.at(index).as_integer().unwrap_or(0),
        }
    }

    fn float(&self, index: usize) -> f64 {
        self.at(index).as_f64().unwrap_or_default()
    }

    fn items(&self, index: usize) -> impl Iterator<Item = Val<'a>> + 'c {
        self.at(index).items().into_iter().flatten()
    }

    /// The fields of a record.
    fn record(&self, index: usize) -> &'c Value {
        if let Some(Special::Record(_, fields)) = self.at(index).special() {
            fields
        } else {
            &Value::Null
        }
    }

    /// One field of the receiver, which is a record.
    fn field(&self, name: &str) -> Val<'a> {
        self.record(0).get(name).cloned().unwrap_or_default().into()
    }

    /// An integer of the overload's result type, if it is in range.
    fn integer(&self, value: Option<i128>) -> Outcome<'a> {
        let (value, overflow) = match self.overload.result {
            Type::Named("uint", _) => (
                value.and_then(|it| it.try_into().ok()).map(Val::Uint),
                "unsigned integer overflow",
            ),
            _ => (value.and_then(|it| it.try_into().ok()).map(Val::Int), "integer overflow"),
        };
        value.ok_or_else(|| Error::invalid(overflow))
    }

    fn with_regex(&self, job: impl FnOnce(&Regex) -> Outcome<'a>) -> Outcome<'a> {
        match self.regex {
            Some(regex) => job(regex),
            None => job(&*go_regex::cached(self.text(1), self.budget)?),
        }
    }

    fn ask(&self, call: Call<'_>) -> Outcome<'a> {
        self.budget.charge(Self::HOST_COST)?;
        self.host.call(call).map(|reply| Val::from(&reply)).map_err(Error::Lookup)
    }
}

fn fail<T>(message: impl ToString) -> Result<T, Error> {
    Err(Error::invalid(message))
}

fn record<'a>(name: &'static str, fields: Value) -> Outcome<'a> {
    Ok(Special::Record(name, fields).into())
}
