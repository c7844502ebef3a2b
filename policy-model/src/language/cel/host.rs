//! Answers CEL's calls for outside data, within the policy's reach.

use std::{cell::RefCell, collections::HashMap};

use expr::{
    Packed, Val,
    cel::{self, Call},
};
use serde_json::{Value, json};

use super::{ActiveRule, Library};
use crate::{
    lookup::{
        eval_error::EvalError,
        lookups::{ApiCall, LookupError, ServiceCall},
        privilege::Privilege,
        tenancy,
    },
    resource::{
        document::{self, ObjectRef},
        kinds::{KindSelector, Served},
        selector::Selector,
    },
    runtime::{
        discovery::{self, AssumedScope},
        registry::Registry,
        stored,
        view::View,
    },
};

pub(super) struct Host<'a> {
    view: &'a View<'a>,
    library: Option<&'a dyn Library>,
    /// That of whoever wrote the expressions: an exception's are a tenant's, whatever the policy.
    privilege: Privilege,
    pub effects: RefCell<Effects>,
    /// The objects and lists read so far, by the call.
    read: RefCell<HashMap<String, Packed>>,
}

/// What expressions did besides giving a value.
#[derive(Default)]
pub(crate) struct Effects {
    /// Each object that should exist, with the namespace asked for.
    pub generated: Vec<(String, Value)>,
    /// Where they read objects.
    pub read: Vec<ObjectRef>,
    /// Objects that they asked for by name, and that do not exist.
    pub missing: Vec<ObjectRef>,
    /// Objects that they read through a subresource.
    pub subresources: HashMap<ObjectRef, Served>,
}

impl<'a> Host<'a> {
    pub fn new(active: &'a ActiveRule<'a>, privilege: Privilege) -> Self {
        Self {
            view: active.scope.view,
            library: active.library,
            privilege,
            effects: RefCell::default(),
            read: RefCell::default(),
        }
    }

    /// A namespaced policy that names no namespace means its own.
    fn locate<'s>(
        &'s self,
        api_version: &str,
        resource: &str,
        namespace: &'s str,
    ) -> Result<(Served, &'s str), EvalError> {
        let namespace = self
            .view
            .rule
            .principal
            .namespace()
            .filter(|_| namespace.is_empty())
            .unwrap_or(namespace);
        let kind = discovery::resolve_one(
            self.view,
            &KindSelector::of_resource(api_version, resource),
            AssumedScope::of_namespace(namespace),
        )?;
        if kind.subresource == "proxy" {
            self.privilege.check_service(self.view.env.config)?;
        }
        Ok((kind, namespace))
    }

    fn get(&self, kind: &Served, namespace: &str, name: &str) -> Result<Packed, EvalError> {
        let found = stored::get(self.view, kind, namespace, name)?.map(Packed::from);
        self.note_subresource(kind, found.as_slice());
        let place = stored::place(kind, namespace, name);
        let mut effects = self.effects.borrow_mut();
        effects.missing.extend(found.is_none().then(|| place.clone()));
        effects.read.push(place);
        found.ok_or_else(|| EvalError::NotFound(format!("{} {name:?} not found", kind.plural)))
    }

    fn list(&self, kind: &Served, namespace: &str, labels: &str) -> Result<Packed, EvalError> {
        let selector = Selector::parse(labels)?;
        let items = stored::search(self.view, kind, namespace, "", Some(&selector))?;
        self.note_subresource(kind, &items);
        self.effects.borrow_mut().read.push(stored::place(kind, namespace, ""));
        Ok(Packed::map([
            ("apiVersion", Packed::String(kind.gvk.api_version().into())),
            ("kind", Packed::String(format!("{}List", kind.gvk.kind).into())),
            ("items", Packed::List(items.into())),
        ]))
    }

    fn note_subresource(&self, kind: &Served, objects: &[Packed]) {
        if !kind.subresource.is_empty() {
            let read = objects
                .iter()
                .map(|it| (ObjectRef::of(&crate::resource::object::head(it)), kind.clone()));
            self.effects.borrow_mut().subresources.extend(read);
        }
    }

    fn post(&self, path: &str, body: &Value) -> Result<Packed, EvalError> {
        self.view.env.lookups.api_call(&ApiCall { path, body: Some(body) }).map_err(EvalError::from)
    }

    fn authorize(
        &self,
        account: Option<(&str, &str)>,
        mut spec: Value,
    ) -> Result<Packed, EvalError> {
        let who = match (account, self.view.user()) {
            (Some((namespace, name)), _) => json!({
                "user": format!("system:serviceaccount:{namespace}:{name}"),
                "groups": ["system:serviceaccounts", format!("system:serviceaccounts:{namespace}"), "system:authenticated"],
            }),
            (None, Some(user)) => {
                json!({ "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra })
            }
            (None, None) => return Err("there is no user to check the permissions of".into()),
        };
        self.view.check_review(&spec)?;
        document::overlay(&mut spec, &who);
        let review = self
            .post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &json!({ "spec": spec }))?;
        Ok(review.at(&["status"]).clone())
    }
}

impl cel::Host for Host<'_> {
    fn call(&self, call: Call<'_>) -> Result<Packed, String> {
        let env = self.view.env;
        let missing = || self.effects.borrow().missing.len();
        let before = missing();
        env.looked_up.set(true);
        let reply = self.answer_once(call).inspect(|reply| env.secrets.note(reply));
        // As with a context entry, no update is excused for what a look-up kept it from showing.
        if reply.is_err() {
            self.view.meter.lookup_failed.set(true);
        }
        // That a named object does not exist is an answer, and no failed look-up.
        let noted = |error| if missing() == before { env.lookup_failed(error) } else { error };
        reply.map_err(|error| noted(error).to_string())
    }
}

impl Host<'_> {
    /// An expression can keep every reply, so the rule pays for the memory of each new one.
    fn answer_once(&self, call: Call<'_>) -> Result<Packed, EvalError> {
        let key = matches!(call, Call::Get { .. } | Call::List { .. }).then(|| format!("{call:?}"));
        if let Some(reply) = key.as_ref().and_then(|key| self.read.borrow().get(key).cloned()) {
            return Ok(reply);
        }
        let weigh: fn(&Packed) -> usize = match call {
            // The look-ups count these themselves, but for the list's own copy.
            Call::GlobalContext { .. } => |_| 0,
            Call::List { .. } => |list| match list.at(&["items"]) {
                Packed::List(items) => size_of_val(&**items),
                _ => 0,
            },
            _ => |reply| Val::from(reply).json_size(usize::MAX),
        };
        let reply = self.answer(call)?;
        self.view.meter.budget.charge_text(weigh(&reply))?;
        self.read.borrow_mut().extend(key.map(|key| (key, reply.clone())));
        Ok(reply)
    }

    fn answer(&self, call: Call<'_>) -> Result<Packed, EvalError> {
        let env = self.view.env;
        let policy = self.view.rule.principal;
        match call {
            Call::Get { api_version, resource, namespace, name } => {
                let (kind, namespace) = self.locate(api_version, resource, namespace)?;
                self.get(&kind, namespace, name)
            }
            Call::List { api_version, resource, namespace, labels } => {
                let (kind, namespace) = self.locate(api_version, resource, namespace)?;
                self.list(&kind, namespace, labels)
            }
            Call::Post { api_version, resource, namespace, body } => {
                let (kind, namespace) = self.locate(api_version, resource, namespace)?;
                tenancy::check_objects(policy, &kind, namespace, "")?;
                let root = if kind.gvk.group.is_empty() { "api" } else { "apis" };
                let scope = if kind.namespaced {
                    format!("namespaces/{namespace}/")
                } else {
                    String::new()
                };
                let path = format!("/{root}/{}/{scope}{}", kind.gvk.api_version(), kind.plural);
                self.view.check_call(&path, Some(body))?;
                self.post(&path, body)
            }
            Call::Plural { api_version, kind } => Ok(Packed::String(
                discovery::resolve_one(
                    self.view,
                    &KindSelector::of(api_version, kind),
                    AssumedScope::Namespaced,
                )?
                .plural
                .into(),
            )),
            Call::Http { url, body, headers, ca_bundle } => {
                self.privilege.check_service(env.config)?;
                tenancy::check_url(url)?;
                let call = ServiceCall {
                    url,
                    body,
                    headers,
                    ca_bundle,
                    with_status: true,
                    privilege: self.privilege,
                };
                let mut reply = env.lookups.service_call(&call)?;
                // An expression may read an error page as an empty answer.
                if let Some(code @ 300..) = reply.get("statusCode").and_then(Value::as_u64) {
                    let error = if code == 404 { EvalError::NotFound } else { EvalError::Failed };
                    env.lookup_failed(error(format!("HTTP {code}")));
                }
                // The fields of an object also stand beside `statusCode`.
                let fields =
                    reply.get("body").and_then(Value::as_object).cloned().unwrap_or_default();
                if let Value::Object(reply) = &mut reply {
                    reply.extend(fields.into_iter().filter(|(name, _)| name != "statusCode"));
                }
                Ok(reply.into())
            }
            Call::GlobalContext { name, projection } => {
                tenancy::check_namespace(policy, "")?;
                let key = [name, projection].join(".");
                match env.global_context(key.trim_end_matches('.')) {
                    Ok(data) => Ok(data),
                    Err(error @ LookupError::NoEntry(_)) => {
                        env.lookup_failed(error);
                        Ok(Packed::Null)
                    }
                    Err(error) => Err(error.into()),
                }
            }
            Call::Generate { namespace, objects } => {
                self.effects
                    .borrow_mut()
                    .generated
                    .extend(objects.into_iter().map(|object| (namespace.into(), object)));
                Ok(Packed::Bool(true))
            }
            Call::Authorize { service_account, attributes } => {
                self.authorize(service_account, attributes)
            }
            Call::ImageMetadata { image } => {
                let registry = self
                    .library
                    .map_or_else(|| Registry::new(self.view), |it| it.registry().clone());
                Ok(registry.written_by(self.privilege).metadata(image)?.into())
            }
            Call::Custom { name, arguments } => self
                .library
                .ok_or_else(|| format!("{name} cannot be called here"))?
                .call(name, &arguments)
                .map(Packed::from),
        }
    }
}
