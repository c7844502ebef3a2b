//! What a GlobalContextEntry asks for.

use std::{collections::HashMap, time::Duration};

use expr::{Budget, JmesPath, Packed, Packer};
use policy_model::{
    MASK,
    api::{self, GlobalContextEntrySpec, KubernetesResource, Method, RepeatedApiCall},
    holds_secrets, object,
};
use serde::Deserialize;
use serde_json::Value;

use super::memory::Claim;
use crate::config::duration;

/// A field of an entry that is wrong.
#[derive(Debug, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    field: String,
    reason: String,
}

impl Invalid {
    fn new(field: impl Into<String>, reason: impl ToString) -> Self {
        Self { field: field.into(), reason: reason.to_string() }
    }
}

/// Why an entry has no data, for its status and for the rules that read it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

pub struct Plan {
    pub source: Source,
    projections: Vec<(String, JmesPath)>,
}

pub enum Source {
    Objects(KubernetesResource),
    Call(Box<RepeatedApiCall>, Duration),
}

impl Plan {
    pub fn read(document: &Value) -> Result<Self, Invalid> {
        let spec =
            GlobalContextEntrySpec::deserialize(document.get("spec").unwrap_or(&Value::Null));
        let spec = spec.map_err(|error| Invalid::new("spec", error))?;
        let source = match (spec.kubernetes_resource, spec.api_call) {
            (Some(objects), None) if objects.version.is_empty() || objects.resource.is_empty() => {
                return Err(Invalid::new(
                    "spec.kubernetesResource",
                    "Required value: a version and a resource",
                ));
            }
            (Some(objects), None) => Source::Objects(objects),
            (None, Some(call)) => {
                if call.service.is_some()
                    == call.url_path.as_ref().is_some_and(|path| !path.is_empty())
                {
                    return Err(Invalid::new(
                        "spec.apiCall",
                        "Forbidden: exactly one of service and urlPath is needed",
                    ));
                }
                if !call.data.is_empty() && call.method != Some(Method::Post) {
                    return Err(Invalid::new(
                        "spec.apiCall.method",
                        "Forbidden: data needs the method POST",
                    ));
                }
                let interval = duration(call.refresh_interval.as_deref().unwrap_or("10m")).ok();
                let interval = interval.filter(|interval| !interval.is_zero());
                Source::Call(
                    Box::new(call),
                    interval.ok_or(Invalid::new(
                        "spec.apiCall.refreshInterval",
                        "Invalid value: it must be above 0s",
                    ))?,
                )
            }
            _ => {
                return Err(Invalid::new(
                    "spec",
                    "Forbidden: exactly one of kubernetesResource and apiCall is needed",
                ));
            }
        };
        let mut projections: Vec<(String, JmesPath)> = Vec::new();
        for (index, api::Projection { name, jmes_path }) in spec.projections.into_iter().enumerate()
        {
            if name.is_empty()
                || name == object::name(document)
                || projections.iter().any(|(other, _)| *other == name)
            {
                return Err(Invalid::new(
                    format!("spec.projections[{index}].name"),
                    "Invalid value: it needs a name of its own",
                ));
            }
            let path = JmesPath::compile(&jmes_path).map_err(|error| {
                Invalid::new(format!("spec.projections[{index}].jmesPath"), error)
            })?;
            projections.push((name, path));
        }
        Ok(Self { source, projections })
    }

    /// `claim` is for the projections alone.
    pub fn project(&self, whole: Packed, claim: &mut Claim) -> Result<Data, Unavailable> {
        let mut packer = Packer::default();
        _ = claim.resize(0);
        let mut views = HashMap::new();
        for (name, path) in &self.projections {
            let view = path.eval(&(&whole).into(), &Budget::default());
            let view = view.and_then(|it| it.to_packed(&mut packer, &Budget::default()));
            let failed = |error: expr::Error| match holds_secrets(&whole) {
                true if !error.is_not_found() => format!("projection {name}: {MASK}"),
                _ => format!("projection {name}: {error}"),
            };
            let view = view.map_err(failed).map_err(Unavailable)?;
            if let Err(full) = claim.resize(packer.weight()) {
                _ = claim.resize(0);
                return Err(Unavailable(format!("projection {name}: {full}")));
            }
            views.insert(name.clone(), view);
        }
        views.insert(String::new(), whole);
        Ok(Data { views, read: jiff::Timestamp::now() })
    }
}

pub struct Data {
    /// By projection; the whole is under the empty name.
    pub views: HashMap<String, Packed>,
    pub read: jiff::Timestamp,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::lookups::memory::Memory;

    #[test]
    fn what_a_projection_builds_counts_against_the_limit() {
        let names: Packed = (0..1000).map(|it| Packed::from(json!({ "name": it }))).collect();
        let project = |path: &str| {
            let projections = [json!({"name": "p", "jmesPath": path})];
            let spec = json!({"apiCall": {"urlPath": "/api"}, "projections": projections});
            let plan = Plan::read(&json!({ "spec": spec })).unwrap();
            plan.project(names.clone(), &mut Memory::new(50_000).claim("e")).map(drop)
        };
        assert_eq!(project("[].name"), Ok(()));
        let refusal = project("[].{a: name, b: to_string(name)}").unwrap_err().0;
        assert!(refusal.starts_with("projection p: looked-up data may take"), "{refusal}");
    }

    #[test]
    fn a_faulty_entry_is_refused_with_its_field() {
        let check = |spec| {
            Plan::read(&json!({"metadata": {"name": "e"}, "spec": spec}))
                .err()
                .map(|it| it.to_string())
                .unwrap_or_default()
        };
        assert_eq!(check(json!({"apiCall": {"urlPath": "/api"}})), "");
        assert!(
            check(json!({"apiCall": {"urlPath": "/api", "refreshInterval": "0s"}}))
                .starts_with("spec.apiCall.refreshInterval")
        );
        let unparsable = json!({"apiCall": {"urlPath": "/api"}, "projections": [{"name": "p", "jmesPath": "a["}]});
        assert!(check(unparsable).starts_with("spec.projections[0].jmesPath"));
    }
}
