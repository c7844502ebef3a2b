//! Those of Kyverno's libraries that ask the host. Each function has an older, capitalised name.

use serde_json::{Value, json};

use super::{
    Arguments, Definition, Outcome,
    Property::{Host, NamespacedHost, Service},
    def, record,
};
use crate::{
    cel::{Call, values::no_overload},
    error::Error,
    value::Val,
};

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    def("resource.Get|resource.get(string, string, string, string) -> dyn; resource.Get|resource.get(gvr, string, string) -> dyn", |a| get(a, Namespace::Given)).is(Host),
    def("resource.Get|resource.get(string, string, string) -> dyn; resource.Get|resource.get(gvr, string) -> dyn", |a| get(a, Namespace::Omitted)).is(NamespacedHost),
    def("resource.List|resource.list(string, string, string) -> dyn; resource.List|resource.list(gvr, string) -> dyn;\
         resource.List|resource.list(string, string, string, map(string, string)) -> dyn;\
         resource.List|resource.list(gvr, string, map(string, string)) -> dyn", |a| list(a, Namespace::Given)).is(Host),
    def("resource.List|resource.list(string, string) -> dyn; resource.List|resource.list(gvr) -> dyn;\
         resource.List|resource.list(string, string, map(string, string)) -> dyn;\
         resource.List|resource.list(gvr, map(string, string)) -> dyn", |a| list(a, Namespace::Omitted)).is(NamespacedHost),
    def("resource.Post|resource.post(string, string, string, dyn) -> dyn", |a| post(a, Namespace::Given)).is(Host),
    def("resource.Post|resource.post(string, string, dyn) -> dyn", |a| post(a, Namespace::Omitted)).is(Host),
    def("resource.ToGVR|resource.toGVR(string, string) -> gvr", to_resource).is(Host),

    def("http.Client|http.client(string) -> httpClient", |a| record("httpClient", a.text(0).into())),
    def("http.Get|http.get(string) -> dyn; http.Get|http.get(string, map(string, string)) -> dyn;\
         httpClient#Get|get(string) -> dyn; httpClient#Get|get(string, map(string, string)) -> dyn", |a| http(a, Method::Get)).is(Service),
    def("http.Post|http.post(string, dyn) -> dyn; http.Post|http.post(string, dyn, map(string, string)) -> dyn;\
         httpClient#Post|post(string, dyn) -> dyn; httpClient#Post|post(string, dyn, map(string, string)) -> dyn", |a| http(a, Method::Post)).is(Service),

    def("globalContext.Get|globalContext.get(string) -> dyn; globalContext.Get|globalContext.get(string, string) -> dyn",
        |a| a.ask(Call::GlobalContext { name: a.text(0), projection: a.text(1) })).is(Host),
    def("image.GetMetadata|image.getMetadata(string) -> dyn", |a| a.ask(Call::ImageMetadata { image: a.text(0) })).is(Host),
    def("generator.Apply|generator.apply(string, list(dyn)) -> bool", generate).is(Host),
    def("generator.Apply|generator.apply(list(dyn)) -> bool", generate).is(NamespacedHost),
];

/// Whether an overload has an argument for the namespace.
#[derive(Clone, Copy, PartialEq)]
enum Namespace {
    Given,
    Omitted,
}

/// Only a POST has an argument for the body.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Get,
    Post,
}

/// The API version, resource and namespace, and the argument after them.
fn located<'c, 'a>(a: &Arguments<'c, 'a>, form: Namespace) -> ([&'c str; 3], &'c Val<'a>) {
    let has_namespace = form == Namespace::Given;
    let field = |name| a.record(0).get(name).and_then(Value::as_str);
    let (api_version, resource, next) = match field("apiVersion").zip(field("resource")) {
        Some((api_version, resource)) => (api_version, resource, 1),
        None => (a.text(0), a.text(1), 2),
    };
    (
        [api_version, resource, if has_namespace { a.text(next) } else { "" }],
        a.at(next + usize::from(has_namespace)),
    )
}

fn pairs(map: &Val<'_>) -> Result<Vec<(String, String)>, Error> {
    let pair = |(key, value): &(Val<'_>, Val<'_>)| {
        Some((key.as_str()?.to_owned(), value.as_str()?.to_owned()))
    };
    map.entries()?.iter().map(pair).collect::<Option<_>>().ok_or_else(no_overload)
}

fn get<'a>(a: &Arguments<'_, 'a>, form: Namespace) -> Outcome<'a> {
    let ([api_version, resource, namespace], name) = located(a, form);
    a.ask(Call::Get { api_version, resource, namespace, name: name.as_str().unwrap_or_default() })
}

fn list<'a>(a: &Arguments<'_, 'a>, form: Namespace) -> Outcome<'a> {
    let ([api_version, resource, namespace], labels) = located(a, form);
    let labels: Vec<_> =
        pairs(labels)?.iter().map(|(key, value)| format!("{key}={value}")).collect();
    a.ask(Call::List { api_version, resource, namespace, labels: &labels.join(",") })
}

fn post<'a>(a: &Arguments<'_, 'a>, form: Namespace) -> Outcome<'a> {
    let ([api_version, resource, namespace], body) = located(a, form);
    a.ask(Call::Post { api_version, resource, namespace, body: &body.build_json(a.budget)? })
}

fn to_resource<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let resource = a.ask(Call::Plural { api_version: a.text(0), kind: a.text(1) })?;
    record("gvr", json!({"apiVersion": a.text(0), "resource": resource.as_str()}))
}

fn http<'a>(a: &Arguments<'_, 'a>, method: Method) -> Outcome<'a> {
    let has_body = method == Method::Post;
    let url = usize::from(a.overload.is_method);
    let body = has_body.then(|| a.at(url + 1).build_json(a.budget)).transpose()?;
    let headers = pairs(a.at(url + 1 + usize::from(has_body)))?;
    let ca_bundle = a.record(0).as_str().unwrap_or_default();
    a.ask(Call::Http { url: a.text(url), body: body.as_ref(), headers, ca_bundle })
}

fn generate<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let objects = a
        .items(a.values.len() - 1)
        .map(|object| object.build_json(a.budget))
        .collect::<Result<_, _>>()?;
    a.ask(Call::Generate { namespace: a.text(0), objects }).map(|_| true.into())
}
