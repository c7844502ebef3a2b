//! Context entries as CEL variables.

use expr::Shape;
use serde_json::{Map, Value};

use super::{
    Dialect, Obstacle, Refusal,
    code::Code,
    jmespath::{Absent, parse_query},
    scope::Scope,
    term::{Build, Origin, Sort, Term},
};
use crate::language::evidence::inputs::Inputs;

type Outcome = Result<Term, Refusal>;

impl Scope<'_> {
    /// Brings the entries into scope. `field` is where they are written.
    pub fn bind(&mut self, entries: &[api::ContextEntry], field: &str) {
        for (position, entry) in entries.iter().enumerate() {
            let term = self.entry(entry).map(|term| self.named(&entry.name, term));
            let term =
                term.map_err(|it| it.at(format_args!("{field}context[{position}]")).placed());
            self.bindings.push((entry.name.clone(), term));
            self.inputs.push((entry.name.clone(), Inputs::of_entry(entry)));
        }
    }

    /// An entry of a `foreach` reads the element, so it cannot be a variable. Nor can one whose parts
    /// are read in different ways.
    fn named(&self, name: &str, term: Term) -> Term {
        let term = Term { errs_hard: true, ..term };
        if term.as_constant().is_some() || term.origin == Origin::Mixed || self.depth > 0 {
            return term;
        }
        let base = self.define(name, term.value());
        Term {
            base,
            exists: term.is_present(),
            keys: Vec::new(),
            is_nullable: false,
            build: Build::Opaque,
            ..term
        }
    }

    fn entry(&self, entry: &api::ContextEntry) -> Outcome {
        if let Some(variable) = &entry.variable {
            return self.variable_entry(variable).map_err(|it| it.at("variable"));
        }
        let (field, reply, query) =
            match (&entry.config_map, &entry.api_call, &entry.global_reference) {
                (Some(map), ..) => ("configMap", self.config_map(map), None),
                (_, Some(call), _) => ("apiCall", self.api_call(call), call.jmes_path.as_deref()),
                (.., Some(global)) => {
                    ("globalReference", self.global(global), global.jmes_path.as_deref())
                }
                _ => {
                    ("imageRegistry", Err(Refusal::new(Obstacle::Lookup, "`imageRegistry`")), None)
                }
            };
        if self.unit.dialect == Dialect::Native {
            return Err(Refusal::new(Obstacle::NativeLookup, format_args!("`{field}`")).at(field));
        }
        let reply = reply.map_err(|it| it.at(field))?;
        let Some(query) = query.filter(|it| !it.is_empty()) else { return Ok(reply) };
        let reply = self.named(&format!("{} source", entry.name), reply);
        let result = parse_query(query)
            .and_then(|it| self.query(&it, Some(&reply.settled()), Absent::Error));
        let result = result.map_err(|it| it.at("jmesPath").at(field))?;
        Ok(result.after(&reply))
    }

    fn variable_entry(&self, variable: &api::Variable) -> Outcome {
        let value = variable
            .value
            .as_ref()
            .map(|it| self.json(it).map_err(|it| it.at("value")))
            .transpose()?;
        let input = value.as_ref().map(Term::settled);
        let default = variable
            .default
            .as_ref()
            .map(|it| self.json(it).map_err(|it| it.at("default")))
            .transpose()?;
        let absent = if default.is_some() { Absent::Null } else { Absent::Error };
        let found = match variable.jmes_path.as_deref().filter(|it| !it.is_empty()) {
            Some(query) => parse_query(query)
                .and_then(|it| self.query(&it, input.as_ref(), absent))
                .map_err(|it| it.at("jmesPath"))?,
            None => input.unwrap_or_else(Term::null),
        };
        let term = match default {
            None => found.assumed().needing(found.is_present()),
            Some(default) => {
                let is_found = found.sound.and(found.is_present());
                let is_uniform = found.sorts().len() == 1 && found.sorts() == default.sorts();
                let other = if is_uniform { default.value() } else { default.value().dynamic() };
                let code = match found.sound.is(true) && is_uniform {
                    true => found.or(other),
                    false => is_found.choose(found.value(), other),
                };
                let shape = Shape::one_of([found.shape.clone(), default.shape.clone()]);
                let term = if is_found.is(true) {
                    found.clone()
                } else {
                    Term::new(code, shape, found.origin.with(default.origin))
                };
                term.needing(is_found.or(default.sound.and(default.is_present())))
            }
        };
        Ok(value.iter().fold(term, Term::after))
    }

    /// Text for one segment of a path.
    fn segment(&self, source: &str) -> Outcome {
        let term = self.template(source)?;
        let is_text = term.may_be(Sort::Text) && term.is_present().is(true);
        if is_text {
            Ok(term)
        } else {
            Err(Refusal::new(Obstacle::Lookup, format_args!("`{source}`")))
        }
    }

    fn config_map(&self, map: &api::ConfigMapReference) -> Outcome {
        let fallback = if self.unit.is_namespaced { "" } else { "default" };
        let namespace =
            self.segment(map.namespace.as_deref().filter(|it| !it.is_empty()).unwrap_or(fallback))?;
        let name = self.segment(&map.name)?;
        let get = Code::call(
            "resource.Get",
            ["v1".into(), "configmaps".into(), namespace.value(), name.value()],
        );
        Ok(Term::new(get, self.unit.catalog.core("ConfigMap"), Origin::Author)
            .after(&namespace)
            .after(&name))
    }

    fn global(&self, global: &api::GlobalReference) -> Outcome {
        let name = self.segment(&global.name)?;
        let term =
            Term::new(Code::call("globalContext.Get", [name.value()]), Shape::Any, Origin::Author);
        let exists = term.base.compare("!=", Code::null());
        Ok(term.after(&name).needing(exists))
    }

    fn api_call(&self, call: &api::ApiCall) -> Outcome {
        let refusal = |field: &str| {
            Refusal::new(Obstacle::Lookup, format_args!("`apiCall.{field}`")).at(field)
        };
        let unlike = [
            ("service", call.service.is_some()),
            ("method", call.method == Some(api::Method::Post)),
            ("default", call.default.is_some()),
        ];
        if let Some((field, _)) = unlike.iter().find(|(_, is_set)| *is_set) {
            return Err(refusal(field));
        }
        let url = call.url_path.as_deref().unwrap_or_default();
        let path =
            ApiPath::read(url).filter(|it| !(self.unit.is_namespaced && it.namespace.is_empty()));
        let path = path
            .ok_or_else(|| Refusal::new(Obstacle::Lookup, format_args!("`{url}`")).at("urlPath"))?;
        let known = self.unit.catalog.known().iter().find(|it| {
            it.plural == path.plural
                && it.subresource.is_empty()
                && it.gvk.api_version() == path.api_version
        });
        let shape = known.and_then(|it| self.unit.catalog.schema(&it.gvk)).unwrap_or_default();
        let namespace = self.segment(path.namespace).map_err(|it| it.at("urlPath"))?;
        let name = self.segment(path.name).map_err(|it| it.at("urlPath"))?;
        let place =
            [path.api_version.as_str().into(), path.plural.into(), namespace.value()].into_iter();
        let (code, shape) = match path.name {
            "" => {
                let labels = (!path.labels.is_empty()).then(|| Code::literal(&path.labels.into()));
                (
                    Code::call("resource.List", place.chain(labels)),
                    Shape::record("List", [("items", Shape::list(shape))]),
                )
            }
            _ => (Code::call("resource.Get", place.chain([name.value()])), shape),
        };
        Ok(Term::new(code, shape, Origin::Author).after(&namespace).after(&name))
    }
}

/// The address of an object or a list. Only the namespace and the name may have variables.
struct ApiPath<'a> {
    api_version: String,
    namespace: &'a str,
    plural: &'a str,
    name: &'a str,
    labels: Map<String, Value>,
}

impl<'a> ApiPath<'a> {
    fn read(url: &'a str) -> Option<Self> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let (api_version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, plural, name) = match *rest {
            [plural] => ("", plural, ""),
            [plural, name] => ("", plural, name),
            ["namespaces", namespace, plural] => (namespace, plural, ""),
            ["namespaces", namespace, plural, name] => (namespace, plural, name),
            _ => return None,
        };
        let is_whole = |it: &&str| it.matches("{{").count() == it.matches("}}").count();
        let is_fixed = !api_version.contains('{')
            && plural.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let labels = if query.is_empty() {
            Map::new()
        } else {
            equalities(query).filter(|_| name.is_empty())?
        };
        (is_fixed && segments.iter().all(is_whole)).then_some(Self {
            api_version,
            namespace,
            plural,
            name,
            labels,
        })
    }
}

/// The labels of a query that only asks for some to have fixed values.
fn equalities(query: &str) -> Option<Map<String, Value>> {
    let selector = query.strip_prefix("labelSelector=")?.replace("%3D", "=").replace("%2C", ",");
    let label = |pair: &str| {
        let (key, value) = pair.split_once('=')?;
        let is_valid = expr::cel::has_format("qualifiedName", key)
            && expr::cel::has_format("labelValue", value);
        is_valid.then(|| (key.into(), value.into()))
    };
    selector.split(',').map(label).collect()
}
