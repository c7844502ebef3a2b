//! Kubernetes' own kinds and their schemas, for where no API server is asked.
//!
//! The end-to-end test `lint::built_in` writes both tables from the API server's. A type is read
//! from its line each time, so the tables take no memory beyond an index.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use expr::{Record, Shape};

use crate::resource::kinds::{Gvk, Served};

/// `API-VERSION KIND RESOURCE[/SUBRESOURCE] SCOPE VIEW OWN-API-VERSION OWN-KIND TYPE`.
const KINDS: &str = include_str!("built_in/kinds.txt");
/// `TYPE FIELD:TYPE…`, where `[T` is a list of T, and `{T` a map.
const TYPES: &str = include_str!("built_in/types.txt");

/// A resource or subresource that Kubernetes serves by default.
pub(crate) struct BuiltIn {
    pub served: Served,
    /// Whether the role `view` may read it.
    pub is_viewable: bool,
    /// The type of what its requests carry.
    type_name: &'static str,
}

pub(crate) fn kinds() -> &'static [BuiltIn] {
    static ALL: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| KINDS.lines().filter_map(read).collect());
    &ALL
}

fn read(line: &'static str) -> Option<BuiltIn> {
    let words: [_; 8] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let [api_version, kind, resource, scope, view, own_version, own_kind, type_name] = words;
    let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let served = Served {
        gvk: Gvk::new(api_version, kind),
        plural: plural.into(),
        namespaced: scope == "Namespaced",
        subresource: subresource.into(),
        subresource_kind: (!subresource.is_empty()).then(|| Gvk::new(own_version, own_kind)),
    };
    Some(BuiltIn { served, is_viewable: view == "view", type_name })
}

/// `None` if the kind is not built in.
pub(crate) fn schema(gvk: &Gvk) -> Option<Shape> {
    let found = kinds().iter().find(|it| it.served.carried() == gvk)?;
    Some(shape(found.type_name))
}

pub(crate) fn metadata() -> Shape {
    shape("meta.v1.ObjectMeta")
}

fn shape(name: &'static str) -> Shape {
    static RECORDS: LazyLock<HashMap<&str, Arc<Line>>> = LazyLock::new(|| {
        let lines = TYPES.lines().filter_map(|line| line.split_once(' '));
        lines.map(|(name, fields)| (name, Line { name, fields }.into())).collect()
    });
    match name {
        "boolean" => Shape::Bool,
        "integer" | "number" => Shape::Number,
        "string" => Shape::Text,
        "scalar" => Shape::one_of([Shape::Number, Shape::Text]),
        _ if let Some(element) = name.strip_prefix('[') => Shape::list(shape(element)),
        _ if let Some(value) = name.strip_prefix('{') => Shape::map(shape(value)),
        _ => RECORDS.get(name).map_or(Shape::Any, |line| Shape::Record(line.clone())),
    }
}

struct Line {
    name: &'static str,
    fields: &'static str,
}

impl Line {
    fn fields(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.fields.split(' ').filter_map(|field| field.split_once(':'))
    }
}

impl Record for Line {
    fn name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or(self.name)
    }

    fn field(&self, name: &str) -> Option<Shape> {
        self.fields().find(|(own, _)| *own == name).map(|(_, type_name)| shape(type_name))
    }

    fn names(&self) -> Vec<&str> {
        self.fields().map(|(name, _)| name).collect()
    }
}
