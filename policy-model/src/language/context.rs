//! Context entries: named values that are loaded when first read.

mod source;

use std::{fmt::Display, sync::Arc};

use expr::{Error, FilledQuery, JsonTemplate, Marks, Packed, Packer, Query, Val};
use serde_json::Value;

use self::source::Source;
use crate::{
    language::{
        compiler::{Compiler, QueryInput},
        credentials,
        evidence::inputs::Inputs,
        invalid::Invalid,
        scope::Scope,
    },
    lookup::{eval_error::EvalError, lookups::LookupError, right::Right},
    resource::document::GoText,
    runtime::trace::Step,
};

const RESERVED: [&str; 6] = [
    "request",
    "images",
    "serviceAccountName",
    "serviceAccountNamespace",
    "element",
    "elementIndex",
];

#[derive(Debug)]
pub(crate) struct Binding {
    pub name: String,
    field: Arc<str>,
    source: Source,
    /// Applied to what the source gives.
    query: Option<Query>,
    default: Option<JsonTemplate>,
    pub inputs: Inputs,
}

/// The value of a context entry.
#[derive(Clone)]
pub(crate) enum Bound {
    Json(Arc<Value>),
    Packed(Packed),
}

impl From<Value> for Bound {
    fn from(value: Value) -> Self {
        Self::Json(value.into())
    }
}

impl<'a> From<&'a Bound> for Val<'a> {
    fn from(bound: &'a Bound) -> Self {
        match bound {
            Bound::Json(value) => value.as_ref().into(),
            Bound::Packed(value) => value.into(),
        }
    }
}

impl Binding {
    /// Compiles the entries and brings their names into the compiler's scope.
    pub fn compile_all(
        c: &mut Compiler,
        entries: &[api::ContextEntry],
    ) -> Result<Vec<Self>, Invalid> {
        c.each("context", entries, |c, entry| {
            if entry.name.is_empty() || RESERVED.contains(&entry.name.as_str()) {
                return Err(c.invalid(format_args!(
                    "{:?} cannot be the name of a context entry",
                    entry.name
                )));
            }
            let binding = Self::compile(c, entry)?;
            c.declare(&entry.name);
            Ok(binding)
        })
    }

    fn compile(c: &mut Compiler, entry: &api::ContextEntry) -> Result<Self, Invalid> {
        let name = entry.name.clone();
        let field = c.field();
        let inputs = Inputs::of_entry(entry);
        let bind = |source, query, default| Self { name, field, source, query, default, inputs };
        c.needs.outside |= entry.variable.is_none();
        match (
            &entry.variable,
            &entry.config_map,
            &entry.api_call,
            &entry.global_reference,
            &entry.image_registry,
        ) {
            (Some(variable), None, None, None, None) => c.at("variable", |c| {
                let value = c.optional("value", variable.value.as_ref(), Compiler::json)?;
                let texts =
                    variable.value.iter().chain(&variable.default).filter_map(Value::as_str);
                c.constants.extend(texts.map(|it| (entry.name.clone(), it.into())));
                let input = if value.is_some() { QueryInput::Data } else { QueryInput::Variables };
                let query = c.query("jmesPath", variable.jmes_path.as_deref(), input)?;
                if value.is_none() && query.is_none() {
                    return Err(c.invalid("a variable needs a value or a jmesPath"));
                }
                let default = c.optional("default", variable.default.as_ref(), Compiler::json)?;
                Ok(bind(value.map_or(Source::Scope, Source::Value), query, default))
            }),
            (None, Some(map), None, None, None) => c.at("configMap", |c| {
                let name = c.required_text("name", Some(&map.name))?;
                c.declare_right(Some(Right::new("get", "", "configmaps", &map.name)));
                c.read_namespace(map.namespace.as_deref().unwrap_or_default());
                let namespace = c.text("namespace", map.namespace.as_deref())?;
                Ok(bind(Source::ConfigMap { namespace, name }, None, None))
            }),
            (None, None, Some(call), None, None) => c.at("apiCall", |c| {
                let source = Source::call(c, call)?;
                let query = c.query("jmesPath", call.jmes_path.as_deref(), QueryInput::Data)?;
                Ok(bind(
                    source,
                    query,
                    c.optional("default", call.default.as_ref(), Compiler::json)?,
                ))
            }),
            (None, None, None, Some(global), None) => c.at("globalReference", |c| {
                let name = c.required_text("name", Some(&global.name))?;
                Ok(bind(
                    Source::Global(name),
                    c.query("jmesPath", global.jmes_path.as_deref(), QueryInput::Data)?,
                    None,
                ))
            }),
            (None, None, None, None, Some(image)) => c.at("imageRegistry", |c| {
                let reference = c.required_text("reference", Some(&image.reference))?;
                c.name_registry(&image.reference);
                let login = credentials::compile(c, image.image_registry_credentials.as_ref())?;
                Ok(bind(
                    Source::Image { reference, login },
                    c.query("jmesPath", image.jmes_path.as_deref(), QueryInput::Data)?,
                    None,
                ))
            }),
            _ => {
                let sources = "variable, configMap, apiCall, globalReference and imageRegistry";
                Err(c.invalid(format_args!("exactly one of {sources} is required")))
            }
        }
    }

    /// `None` if the source is unavailable here, or a given value stands in for it.
    pub fn load(&self, scope: &Scope<'_>) -> Result<Option<Bound>, EvalError> {
        let loaded = self.read(scope);
        scope.view.note(|| {
            let shown = loaded.clone().map(|value| match value {
                Some(value) => scope.view.show(&Val::from(&value)),
                None => "(not looked up here; given values stand in)".into(),
            });
            Step::variable(&self.field, &self.name, shown)
        });
        loaded
    }

    /// The marks that the requester may have put into its value. A look-up's reply has none.
    pub fn chosen(&self, scope: &Scope<'_>) -> Result<Marks, Error> {
        let variables = Val::Object(scope);
        let budget = scope.budget();
        let chosen_in = |template: &JsonTemplate| template.chosen(&variables, Marks::ALL, budget);
        let in_source = match &self.source {
            Source::Scope => None,
            Source::Value(value) => Some(chosen_in(value)?),
            _ => Some(Marks::NONE),
        };
        let in_result = match &self.query {
            Some(query) => query.chosen(&variables, in_source, budget)?,
            None => in_source.unwrap_or_default(),
        };
        Ok(in_result | self.default.as_ref().map_or(Ok(Marks::NONE), chosen_in)?)
    }

    fn read(&self, scope: &Scope<'_>) -> Result<Option<Bound>, EvalError> {
        let impaired = |cause: EvalError| {
            scope.view.meter.lookup_failed.set(true);
            scope.view.env.lookup_failed(cause)
        };
        let value = match &self.source {
            Source::Scope => self.variable(scope, None)?.into(),
            Source::Value(value) => {
                let value = scope.json(value).map_err(|error| self.unsubstituted(error))?;
                self.variable(scope, Some(&value))?.into()
            }
            _ if scope.is_given(&self.name) => return Ok(None),
            outside => match (outside.fetch(scope, &self.name), &self.default) {
                (Ok(reply), _) => {
                    scope.view.env.secrets.note(&reply);
                    self.narrow(scope, reply)?
                }
                (Err(LookupError::Unavailable(_)), _) => return Ok(None),
                (Err(error @ LookupError::TooLarge(_)), _) | (Err(error), None) => {
                    return Err(impaired(error.into()));
                }
                (Err(error), Some(default)) => {
                    scope.view.env.lookup_failed(error);
                    let default = scope.json(default).map_err(|error| self.unsubstituted(error))?;
                    default.into_owned().into()
                }
            },
        };
        let used = &scope.view.meter.context_bytes;
        let limit = scope.view.env.config.max_context_size;
        if limit > 0 {
            // Packed values share their parts, so a small one can stand for an enormous document.
            let size = Val::from(&value).json_size(limit.saturating_mul(4));
            used.set(used.get().saturating_add(size));
        }
        if used.get() > limit {
            return Err(impaired(
                format!(
                    "context size limit exceeded: {} bytes exceeds limit of {limit} bytes",
                    used.get()
                )
                .into(),
            ));
        }
        Ok(Some(value))
    }

    fn variable(&self, scope: &Scope<'_>, value: Option<&Value>) -> Result<Value, EvalError> {
        let bare = scope.bare();
        let found = match &self.query {
            None => Ok(value.cloned().unwrap_or_default()),
            Some(query) => {
                let path = self.fill(query, scope)?;
                let root = value.map_or(Val::Object(&bare), Val::from);
                let found = path
                    .eval(&root, scope.budget())
                    .and_then(|found| Ok(found.to_json()?.into_owned()));
                found.map_err(|error| (query.source(), error))
            }
        };
        let found = match (found, &self.default) {
            // A default stands in for absent data, not for a look-up that failed.
            (Err((_, error)), _) if scope.view.meter.is_impaired() => return Err(error.into()),
            (Ok(Value::Null) | Err(_), Some(default)) => {
                scope.json(default).map_err(|error| self.unsubstituted(error))?.into_owned()
            }
            (Err((path, error)), None) => {
                let value = GoText(value.unwrap_or(&Value::Null));
                return Err(format!(
                    "failed to apply jmespath {path} to variable {value}: JMESPath query failed: {error}"
                ).into());
            }
            (Ok(found), _) => found,
        };
        match found {
            Value::Null => Err(format!(
                "failed to add context entry for variable {} since it evaluated to nil",
                self.name
            )
            .into()),
            found => Ok(found),
        }
    }

    fn narrow(&self, scope: &Scope<'_>, reply: Bound) -> Result<Bound, EvalError> {
        let Some(query) = &self.query else { return Ok(reply) };
        let path = self.fill(query, scope)?;
        let found = path.eval(&(&reply).into(), scope.budget());
        let found = found.and_then(|it| it.to_packed(&mut Packer::default(), scope.budget()));
        found.map(Bound::Packed).map_err(|error| {
            format!(
                "failed to apply JMESPath {} for context entry {}: {error}",
                query.source(),
                self.name
            )
            .into()
        })
    }

    fn fill<'q>(&self, query: &'q Query, scope: &Scope<'_>) -> Result<FilledQuery<'q>, EvalError> {
        let name = &self.name;
        let source = query.source();
        let filled =
            query.fill_with_text(&Val::Object(scope), scope.budget()).map_err(|error| {
                format!("failed to substitute variables in context entry {name} {source}: {error}")
            })?;
        filled
            .ok_or_else(|| format!("jmespath value must be a string {name} {source}: <nil>").into())
    }

    fn unsubstituted(&self, error: impl Display) -> EvalError {
        format!("failed to substitute variables in context entry {}: {error}", self.name).into()
    }
}
