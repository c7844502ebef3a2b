//! The exceptions of a ValidatingPolicy, each with one condition that the API server takes.

use expr::cel::{cannot_fail, replace_chain};
use serde_json::{Value, json};

use crate::{
    frontend::{
        catalog::Catalog,
        compile::autogen::move_to_template,
        convert::{
            portable::{Scope, enclosed},
            refusal::{Obstacle, Refusal},
        },
        export::exceptions::Exceptions,
    },
    policy::{compiled::Policy, exception::Exception},
    resource::{document::overlay, object, request::Operation},
};

/// What every request has.
const OF_REQUESTS: &str = "request.operation request.dryRun request.userInfo.username \
    request.userInfo.groups request.kind.group request.kind.version request.kind.kind \
    request.resource.group request.resource.version request.resource.resource";

/// Those that count against the policy, with their positions among all.
pub(super) struct Own<'a> {
    exceptions: Vec<(usize, &'a Value)>,
    /// The fields that all of the policy's requests have.
    present: Vec<&'static str>,
    fails_closed: bool,
}

/// Those exceptions as documents with at most one condition.
pub(super) struct Portable {
    pub documents: Vec<Value>,
    /// Whether one's condition may end in an error, which must then excuse nothing.
    pub may_fail: bool,
    pub present: Vec<&'static str>,
}

impl<'a> Own<'a> {
    pub fn of(policy: &Policy, all: &'a [Value], catalog: &Catalog<'_>) -> Result<Self, Refusal> {
        let mut exceptions = Vec::new();
        for (position, document) in all.iter().enumerate() {
            if Exceptions::of(policy, std::slice::from_ref(document)).is_empty() {
                continue;
            }
            let exception = Exception::compile(document).map_err(|invalid| {
                within(position, Refusal::new(Obstacle::Invalid, invalid.cause).at(invalid.path))
            })?;
            if exception.is_expired() {
                continue;
            }
            if exception.expiry().is_some() {
                let is_stated = document.pointer("/spec/expiresAt").is_some();
                let field = if is_stated { "spec.expiresAt" } else { "metadata.labels" };
                let refusal = Refusal::new(Obstacle::Expiry, "an exception that expires");
                return Err(within(position, refusal.at(field)));
            }
            exceptions.push((position, document));
        }
        let fails_closed = policy.settings().fail_closed;
        Ok(Self { exceptions, present: present(policy, catalog), fails_closed })
    }

    /// For the controllers that have their Pod at `template`, or with none for the policy's kinds.
    pub fn for_template(&self, template: &[&str]) -> Result<Portable, Refusal> {
        let present = self.present.clone();
        let mut portable = Portable { documents: Vec::new(), may_fail: false, present };
        for &(position, document) in &self.exceptions {
            let added = self.add(document, template, &mut portable);
            added.map_err(|refusal| within(position, refusal.at("spec.matchConditions")))?;
        }
        Ok(portable)
    }

    fn add(&self, source: &Value, template: &[&str], all: &mut Portable) -> Result<(), Refusal> {
        let mut conditions = Vec::new();
        for (index, condition) in object::items(source, "/spec/matchConditions").iter().enumerate()
        {
            let text = Scope::new().predicate(object::text(condition, "/expression"));
            conditions.push(text.map_err(|it| it.at(format_args!("[{index}].expression")))?);
        }
        let mut document = source.clone();
        let both = |a: String, b: String| format!("{} && {}", enclosed(&a), enclosed(&b));
        if let Some(mut condition) = conditions.into_iter().reduce(both) {
            let may_fail = !cannot_fail(&condition, &self.present);
            let has = |field| !object::items(source, field).is_empty();
            // CEL cannot turn an error into false, so only a denial can stand in for one.
            if may_fail && (!self.fails_closed || has("/spec/images") || has("/spec/allowedValues"))
            {
                let construct = "a condition that may end in an error, as by a field without `?`";
                return Err(Refusal::new(Obstacle::Expression, construct));
            }
            all.may_fail |= may_fail;
            let for_pod = for_pod(&condition, template)?;
            if for_pod != condition {
                condition = format!("{} || {}", enclosed(&condition), enclosed(&for_pod));
            }
            let name = object::text(source, "/spec/matchConditions/0/name");
            let only = json!([{"name": name, "expression": condition}]);
            overlay(&mut document, &json!({"spec": {"matchConditions": only}}));
        }
        all.documents.push(document);
        Ok(())
    }
}

fn within(position: usize, refusal: Refusal) -> Refusal {
    refusal.in_exception(position)
}

/// The condition as it holds for the Pod that a controller would make.
fn for_pod(condition: &str, template: &[&str]) -> Result<String, Refusal> {
    if template.is_empty() {
        return Ok(condition.into());
    }
    let mut moved = move_to_template(condition, &["object"], template, &["namespace", "name"]);
    moved = replace_chain(&moved, "object.kind", "'Pod'");
    moved = replace_chain(&moved, "object.apiVersion", "'v1'");
    let is_moved = |path: &[String]| match path.split_first() {
        Some((root, rest)) if root == "object" => {
            let starts_with = |start: &[&str]| rest.iter().take(start.len()).eq(start);
            [template, &["metadata", "name"], &["metadata", "namespace"]]
                .into_iter()
                .any(starts_with)
        }
        _ => true,
    };
    match Scope::new().compile(&moved)?.references().into_iter().find(|it| !is_moved(&it.path)) {
        Some(read) => {
            let construct = format!("{} of a controller's Pod", read.path.join("."));
            Err(Refusal::new(Obstacle::Expression, construct))
        }
        None => Ok(moved),
    }
}

fn present(policy: &Policy, catalog: &Catalog<'_>) -> Vec<&'static str> {
    let mut present: Vec<_> = OF_REQUESTS.split_whitespace().collect();
    let written = policy.rules().iter().filter(|rule| !rule.is_autogen());
    let interests: Vec<_> = written.flat_map(|rule| rule.interests()).collect();
    let mut operations = interests.iter().flat_map(|it| &it.operations);
    if !operations.all(|it| matches!(it, Operation::Create | Operation::Update)) {
        return present;
    }
    present.extend(["object.apiVersion", "object.kind", "object.metadata.name"]);
    let is_namespaced = interests.iter().all(|interest| {
        let mut served = catalog.known().iter().filter(|it| interest.kinds.selects(it)).peekable();
        interest.kinds.resource != "*" && served.peek().is_some() && served.all(|it| it.namespaced)
    });
    if is_namespaced || policy.namespace().is_some() {
        present.extend(["object.metadata.namespace", "namespaceObject.metadata.name"]);
    }
    if interests.iter().all(|it| it.kinds.resource == "pods" && it.kinds.subresource.is_empty()) {
        present.push("object.spec");
    }
    present
}
