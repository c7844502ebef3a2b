//! Where the value of a context entry comes from.

use std::sync::Arc;

use expr::{JsonTemplate, Packed, Template, Val};
use serde_json::{Map, Value};

use super::Bound;
use crate::{
    language::{
        compiler::Compiler, credentials, invalid::Invalid, prepared::Prepared, scope::Scope,
    },
    lookup::{
        image_call::{ImageFault, Login},
        lookups::{ApiCall, LookupError, ServiceCall},
        privilege::is_proxied,
        right::Right,
        tenancy,
    },
    runtime::view::View,
};

#[derive(Debug)]
pub(super) enum Source {
    /// The variables in scope.
    Scope,
    Value(JsonTemplate),
    ConfigMap {
        namespace: Template,
        name: Template,
    },
    Api {
        path: Template,
        body: Option<JsonTemplate>,
    },
    Service {
        url: Template,
        body: Option<JsonTemplate>,
        headers: Vec<(Template, Template)>,
        ca_bundle: Template,
    },
    Global(Template),
    Image {
        reference: Template,
        login: Prepared<Login>,
    },
}

impl Source {
    pub fn call(c: &mut Compiler, call: &api::ApiCall) -> Result<Self, Invalid> {
        let fields: Map<_, _> =
            call.data.iter().map(|field| (field.key.clone(), field.value.clone())).collect();
        let body = (call.method == Some(api::Method::Post)).then_some(Value::Object(fields));
        let body = c.optional("data", body.as_ref(), Compiler::json)?;
        c.needs.service |=
            call.service.is_some() || call.url_path.as_deref().is_some_and(is_proxied);
        match (call.url_path.as_deref().filter(|path| !path.is_empty()), &call.service) {
            (Some(path), None) => {
                c.declare_right(Right::of_call(path, body.is_some()));
                c.read_namespace(&tenancy::namespace_read_by(path).unwrap_or_default());
                Ok(Self::Api { path: c.text("urlPath", Some(path))?, body })
            }
            (None, Some(service)) => c.at("service", |c| {
                Ok(Self::Service {
                    url: c.required_text("url", Some(&service.url))?,
                    body,
                    headers: c.each("headers", &service.headers, |c, header| {
                        Ok((
                            c.text("key", Some(&header.key))?,
                            c.text("value", Some(&header.value))?,
                        ))
                    })?,
                    ca_bundle: c.text("caBundle", service.ca_bundle.as_deref())?,
                })
            }),
            _ => Err(c.invalid("exactly one of urlPath and service is required")),
        }
    }

    pub fn fetch(&self, scope: &Scope<'_>, entry: &str) -> Result<Bound, LookupError> {
        let lookups = scope.view.env.lookups;
        let policy = scope.view.rule.principal;
        scope.view.env.looked_up.set(true);
        let unsubstituted = |error| {
            LookupError::Failed(format!(
                "failed to substitute variables in context entry {entry}: {error}"
            ))
        };
        let text = |template| scope.text(template).map_err(unsubstituted);
        let address = |template: &Template| {
            let url = template.render_url(&Val::Object(scope), scope.budget());
            let url = url.map_err(unsubstituted)?;
            tenancy::check_url(&url).map(|()| url).map_err(LookupError::from)
        };
        let json = |template| scope.json(template).map_err(unsubstituted);
        let failed = |step: String| {
            move |error| match error {
                LookupError::Failed(cause) => LookupError::Failed(format!("{step}: {cause}")),
                LookupError::NotFound(cause) => LookupError::NotFound(format!("{step}: {cause}")),
                LookupError::NoEntry(_) => LookupError::Failed(format!("{step}: {error}")),
                unavailable => unavailable,
            }
        };
        let call_failed = failed("failed to fetch data for APICall".into());
        // The error of a call quotes at most its address, unless the API server repeats a body. So
        // it is safe to show if no variable is in that address.
        let mark_safe = |address: &Template, error: &LookupError| {
            if address.as_literal().is_some() {
                scope.view.env.secrets.mark_safe(|| error.to_string());
            }
        };

        match self {
            Self::Scope | Self::Value(_) => Err(LookupError::Unavailable("a variable")),
            Self::ConfigMap { namespace, name } => {
                let namespace = text(namespace)?;
                let name = text(name)?;
                let namespace = if namespace.is_empty() {
                    policy.namespace().unwrap_or("default")
                } else {
                    &namespace
                };
                let step = format!("failed to retrieve config map for context entry {entry}");
                config_map(scope.view, namespace, &name).map(Bound::Json).map_err(failed(step))
            }
            Self::Api { path: template, body } => {
                let path = address(template)?;
                let body = body.as_ref().map(json).transpose()?;
                call_api(scope.view, &ApiCall { path: &path, body: body.as_deref() })
                    .map(Bound::Packed)
                    .map_err(call_failed)
                    .inspect_err(|error| {
                        if body.is_none() {
                            mark_safe(template, error)
                        }
                    })
            }
            Self::Service { url: template, body, headers, ca_bundle } => {
                policy.privilege.check_service(scope.view.env.config)?;
                let url = address(template)?;
                let ca_bundle = text(ca_bundle)?;
                let body = body.as_ref().map(json).transpose()?;
                let headers = headers
                    .iter()
                    .map(|(key, value)| Ok((text(key)?.into_owned(), text(value)?.into_owned())));
                let headers = headers.collect::<Result<_, LookupError>>()?;
                let call = ServiceCall {
                    url: &url,
                    body: body.as_deref(),
                    headers,
                    ca_bundle: &ca_bundle,
                    with_status: false,
                    privilege: policy.privilege,
                };
                lookups
                    .service_call(&call)
                    .map(Bound::from)
                    .map_err(call_failed)
                    .inspect_err(|error| mark_safe(template, error))
            }
            Self::Image { reference, login } => {
                let image = text(reference)?;
                match credentials::registry(scope, login).and_then(|it| it.context(&image)) {
                    Ok(data) => Ok(data.into()),
                    Err(ImageFault::Unavailable) => Err(LookupError::Unavailable("an image")),
                    Err(fault) => Err(LookupError::Failed(format!(
                        "failed to fetch image descriptor: {image}, error: {fault}"
                    ))),
                }
            }
            Self::Global(name) => {
                let name = text(name)?;
                tenancy::check_namespace(policy, "")
                    .map_err(LookupError::from)
                    .and_then(|()| scope.view.env.global_context(&name))
                    .map(Bound::Packed)
                    .map_err(failed(format!(
                        "failed to marshal APICall data for context entry {entry}"
                    )))
            }
        }
    }
}

fn config_map(view: &View<'_>, namespace: &str, name: &str) -> Result<Arc<Value>, LookupError> {
    tenancy::check_namespace(view.rule.principal, namespace)?;
    [namespace, name].into_iter().try_for_each(tenancy::check_segment)?;
    view.check_right(|| Right::new("get", "", "configmaps", name))?;
    view.env.lookups.config_map(namespace, name)
}

fn call_api(view: &View<'_>, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
    let principal = view.rule.principal;
    tenancy::check_path(principal, call.path)?;
    if is_proxied(call.path) {
        principal.privilege.check_service(view.env.config)?;
    }
    view.check_call(call.path, call.body)?;
    view.env.lookups.api_call(call).inspect(|reply| view.env.note_packed(reply))
}
