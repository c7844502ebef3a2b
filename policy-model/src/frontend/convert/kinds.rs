//! The kinds that a rule names, as the resources by which CEL policies select.

use std::{collections::BTreeSet, sync::Arc};

use expr::{Listed, Shape, wildcard::contains_wildcard};

use super::{
    Obstacle, Refusal,
    code::{Access, Code},
    scope::{optional, request},
};
use crate::{
    frontend::catalog::Catalog,
    resource::{
        built_in,
        images::pod_template,
        kinds::{Gvk, KindSelector, Served},
        request::Operation,
    },
};

/// Each part may be `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Resource {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub subresource: String,
    pub kind: String,
    /// `None` if the kind is not known.
    pub served: Option<Served>,
}

/// All that one rule matches.
pub(super) struct Kinds {
    pub own: Vec<Resource>,
    /// Those that autogen adds.
    pub controllers: Vec<Resource>,
    pub shape: Shape,
}

impl Resource {
    pub fn named(text: &str, catalog: &Catalog<'_>) -> Result<Vec<Self>, Refusal> {
        let refusal = || Refusal::new(Obstacle::Feature, format_args!("the kind `{text}`"));
        let selector = KindSelector::parse(text).ok_or_else(refusal)?;
        let KindSelector { group, version, kind, subresource, .. } = selector.clone();
        if [&group, &version, &kind, &subresource]
            .iter()
            .any(|it| *it != "*" && contains_wildcard(it))
        {
            return Err(refusal());
        }
        let plural = if kind == "*" { kind.clone() } else { Gvk::new("", &kind).likely_plural() };
        let guessed = Self { group, version, plural, subresource, kind, served: None };
        // It may name a version that is no longer served.
        let any_version = KindSelector { version: "*".into(), ..selector };
        let known =
            catalog.known().iter().filter(|it| guessed.kind != "*" && any_version.selects(it));
        let mut found: Vec<_> = known
            .map(|served| Self {
                group: served.gvk.group.clone(),
                version: if served.gvk.group.is_empty() {
                    "v1".into()
                } else {
                    guessed.version.clone()
                },
                plural: served.plural.clone(),
                subresource: served.subresource.clone(),
                kind: served.gvk.kind.clone(),
                served: Some(served.clone()),
            })
            .collect();
        found.extend(found.is_empty().then_some(guessed));
        Ok(found)
    }

    pub fn is_pod(&self) -> bool {
        self.group.is_empty() && self.kind == "Pod" && self.subresource.is_empty()
    }

    /// The same, or a wildcard that covers Pods.
    pub fn covers_pods(&self) -> bool {
        matches!((&*self.group, &*self.kind, &*self.subresource), ("" | "*", "Pod" | "*", ""))
    }

    /// As a resource rule lists it.
    pub fn name(&self) -> String {
        format!("{}/{}", self.plural, self.subresource).trim_end_matches('/').into()
    }

    pub fn takes(&self, operation: Operation) -> bool {
        let connects = matches!(&*self.subresource, "exec" | "attach" | "portforward" | "proxy");
        self.subresource == "*" || connects == (operation == Operation::Connect)
    }

    fn covers(&self, other: &Self) -> bool {
        let parts =
            |it: &Self| [&it.group, &it.version, &it.kind, &it.subresource].map(String::clone);
        parts(self).iter().zip(parts(other)).all(|(own, other)| own == "*" || *own == other)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let parts =
            |it: &Self| [&it.group, &it.version, &it.kind, &it.subresource].map(String::clone);
        parts(self)
            .iter()
            .zip(parts(other))
            .all(|(own, other)| own == "*" || other == "*" || *own == other)
    }
}

impl Kinds {
    pub fn new(own: Vec<Resource>, controllers: Vec<Resource>, catalog: &Catalog<'_>) -> Self {
        let carried = |it: &Resource| Some(it.served.as_ref()?.carried().clone());
        let known = own.iter().chain(&controllers).map(carried).collect::<Option<BTreeSet<_>>>();
        let shape = match catalog.shape(&known.unwrap_or_default()) {
            Shape::Any if own.iter().all(|it| it.subresource.is_empty()) => open_record(
                "",
                [
                    ("apiVersion", Shape::Text),
                    ("kind", Shape::Text),
                    ("metadata", built_in::metadata()),
                ],
            ),
            // The API server publishes no schema for it.
            Shape::Any if own.iter().all(|it| it.subresource == "exec") => open_record(
                "PodExecOptions",
                [("command", Shape::list(Shape::Text)), ("container", Shape::Text)],
            ),
            shape => shape,
        };
        Self { own, controllers, shape }
    }

    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        self.own.iter().chain(&self.controllers)
    }

    pub fn all_namespaced(&self) -> bool {
        self.all().all(|it| it.served.as_ref().is_some_and(|it| it.namespaced))
    }

    /// Whether a request that the rule matches is for one of `wanted`.
    pub fn is_among(&self, wanted: &[Resource]) -> Code {
        if self.all().all(|own| wanted.iter().any(|it| it.covers(own))) {
            return true.into();
        }
        let has_subresources = self.all().any(|it| !it.subresource.is_empty());
        let test = |it: &Resource| {
            let rivals: Vec<_> = self
                .all()
                .filter(|own| own.kind == it.kind || own.kind == "*" || it.kind == "*")
                .collect();
            let is = |code: Code, value: &str, own: fn(&Resource) -> &str| {
                Code::from(value == "*" || rivals.iter().all(|it| own(it) == value))
                    .or(code.equals(value))
            };
            let resource = |field| request("resource").field(field);
            let name = match has_subresources {
                true => resource("resource").equals(it.plural.as_str()),
                false => request("kind").field("kind").equals(it.kind.as_str()),
            };
            Code::all([
                Code::from(it.kind == "*").or(name),
                is(resource("group"), &it.group, |it| &it.group),
                is(resource("version"), &it.version, |it| &it.version),
                is(optional("subResource"), &it.subresource, |it| &it.subresource),
            ])
        };
        Code::any(wanted.iter().filter(|it| self.all().any(|own| own.overlaps(it))).map(test))
            .listed()
    }

    /// The Pod that an object is, or its template for one. A custom controller has it where most do.
    pub fn pod_template(&self, object: &Code) -> Code {
        let path = |it: &Resource| match it.kind.as_str() {
            "Pod" => &[][..],
            "PodTemplate" => &["template"],
            kind => pod_template(kind).unwrap_or(&["spec", "template"]),
        };
        let at = |keys: &[&str]| {
            object.path(&keys.iter().map(|it| (*it).into()).collect::<Vec<_>>(), Access::Strict)
        };
        let mut paths: Vec<_> = self.all().map(path).collect::<BTreeSet<_>>().into_iter().collect();
        let most = paths.pop().unwrap_or_default();
        paths.iter().rfold(at(most), |other, own| {
            let kinds: BTreeSet<_> =
                self.all().filter(|it| path(it) == *own).map(|it| it.kind.as_str()).collect();
            request("kind")
                .field("kind")
                .among(kinds.into_iter().map(Code::from))
                .choose(at(own), other)
        })
    }
}

fn open_record<const N: usize>(name: &'static str, fields: [(&str, Shape); N]) -> Shape {
    let fields = fields.map(|(name, shape)| (name.to_owned(), shape)).into();
    Shape::Record(Arc::new(Listed { name, fields, is_open: true }))
}
