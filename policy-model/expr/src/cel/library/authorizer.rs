//! Kubernetes' `authorizer`: each step adds one attribute to a SubjectAccessReview.

use serde_json::{Value, json};

use super::{Arguments, Definition, Outcome, Property::Host, def, fail, record};
use crate::cel::Call;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    def("@authorizer() -> authorizer", |_| record("authorizer", json!({}))),
    def("@requestResource(dyn) -> resourceCheck", of_request),
    def("authorizer#serviceAccount(string, string) -> authorizer", |a| record("authorizer", json!({"account": [a.text(1), a.text(2)]}))),
    def("authorizer#path(string) -> pathCheck", |a| step(a, "pathCheck")),
    def("authorizer#group(string) -> groupCheck", |a| step(a, "groupCheck")),
    def("groupCheck#resource(string) -> resourceCheck", |a| step(a, "resourceCheck")),
    def("resourceCheck#subresource|namespace|name|fieldSelector|labelSelector(string) -> resourceCheck", |a| step(a, "resourceCheck")),
    def("pathCheck#check(string) -> decision", |a| check(a, "nonResourceAttributes")).is(Host),
    def("resourceCheck#check(string) -> decision", |a| check(a, "resourceAttributes")).is(Host),
    def("decision#allowed() -> bool", |a| Ok((a.field("allowed").as_bool() == Some(true)).into())),
    def("decision#errored() -> bool", |a| Ok((!text(a, "evaluationError").is_empty()).into())),
    def("decision#error() -> string", |a| Ok(text(a, "evaluationError").into())),
    def("decision#reason() -> string", |a| Ok(text(a, "reason").into())),
];

fn text(a: &Arguments<'_, '_>, field: &str) -> String {
    a.field(field).as_str().unwrap_or_default().to_owned()
}

fn of_request<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let request = a.at(0);
    let resource = a.at(0).get("resource")?.unwrap_or_default();
    let mut attributes = serde_json::Map::new();
    for (source, field) in [
        (&resource, "group"),
        (&resource, "resource"),
        (request, "subResource"),
        (request, "namespace"),
        (request, "name"),
    ] {
        let value = source.get(field)?.unwrap_or_default();
        attributes.insert(field.to_lowercase(), value.as_str().unwrap_or_default().into());
    }
    record("resourceCheck", attributes.into())
}

/// Sets the attribute that the function is named for.
fn step<'a>(a: &Arguments<'_, 'a>, result: &'static str) -> Outcome<'a> {
    let name = a.overload.name;
    let value = a.text(1);
    if matches!(name, "path" | "resource") && value.trim().is_empty() {
        return fail(format!("{name} must not be empty"));
    }
    let mut attributes = a.record(0).as_object().cloned().unwrap_or_default();
    attributes.insert(
        name.into(),
        if name.ends_with("Selector") { json!({"rawSelector": value}) } else { value.into() },
    );
    record(result, attributes.into())
}

fn check<'a>(a: &Arguments<'_, 'a>, kind: &str) -> Outcome<'a> {
    let mut attributes = a.record(0).as_object().cloned().unwrap_or_default();
    attributes.insert("verb".into(), a.text(1).into());
    let account = attributes.remove("account").unwrap_or_default();
    let part = |index| account.get(index).and_then(Value::as_str);
    record(
        "decision",
        a.ask(Call::Authorize {
            service_account: part(0).zip(part(1)),
            attributes: json!({kind: attributes}),
        })?
        .build_json(a.budget)?,
    )
}
