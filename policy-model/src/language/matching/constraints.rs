//! `matchConstraints`: Kubernetes' own way to say which requests are meant.

use std::sync::Arc;

use serde_json::Value;

use super::{Clause, Matcher, filter::Filter};
use crate::{
    language::{compiler::Compiler, invalid::Invalid},
    lookup::lookups::LookupError,
    resource::{document, kinds::KindSelector, request::Operation, selector::Selector},
    runtime::{
        trace::{Step, StepKind},
        view::View,
    },
};

/// What `matchConstraints` select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subjects {
    Requests,
    /// Their operations do not count, since a stored object has none.
    StoredObjects,
}

/// Selectors that hold for all of a matcher's filters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Selectors {
    namespace: Option<(Arc<str>, Selector)>,
    object: Option<(Arc<str>, Selector)>,
}

/// The combinations of group, version and resource in one list of rules.
const MAX_RESOURCES: usize = 4096;

impl Matcher {
    /// Without resource rules it matches every kind.
    pub fn from_constraints(
        c: &mut Compiler,
        source: &api::cel::MatchResources,
        subjects: Subjects,
    ) -> Result<Self, Invalid> {
        let mut clause = |field, rules: &Option<Vec<api::cel::NamedRuleWithOperations>>| {
            let counts = rules.iter().flatten().map(|rule| {
                let lists = [&rule.api_groups, &rule.api_versions, &rule.resources];
                lists
                    .iter()
                    .map(|it| it.as_ref().map_or(0, Vec::len))
                    .fold(1, usize::saturating_mul)
            });
            if counts.fold(0, usize::saturating_add) > MAX_RESOURCES {
                let cause = format!(
                    "names more than {MAX_RESOURCES} combinations of group, version and resource; use `*`"
                );
                return Err(c.at(field, |c| c.invalid(cause)));
            }
            let filters = c.each(field, rules.as_deref().unwrap_or_default(), |c, rule| {
                filter(c, rule, subjects)
            })?;
            Ok::<_, Invalid>(
                Some(Clause { every: false, filters }).filter(|it| !it.filters.is_empty()),
            )
        };
        let include = clause("resourceRules", &source.resource_rules)?
            .unwrap_or(Clause { every: true, filters: Vec::new() });
        let exclude = clause("excludeResourceRules", &source.exclude_resource_rules)?;
        let mut selector = |field, source: &Option<api::LabelSelector>| {
            let stated = source.as_ref().filter(|it| **it != Default::default());
            Ok::<_, Invalid>(c.selector(field, stated)?.map(|it| (c.at(field, |c| c.field()), it)))
        };
        let selectors = Selectors {
            namespace: selector("namespaceSelector", &source.namespace_selector)?,
            object: selector("objectSelector", &source.object_selector)?,
        };
        c.needs.namespace |= selectors.namespace.is_some();
        Ok(Self { include, exclude, selectors, within: None })
    }

    /// Matches only what `outer` matches too.
    pub fn within(self, outer: Self) -> Self {
        Self { within: Some(Box::new(outer)), ..self }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &KindSelector> {
        self.include.filters.iter().flat_map(|filter| &filter.kinds)
    }
}

fn filter(
    c: &mut Compiler,
    rule: &api::cel::NamedRuleWithOperations,
    subjects: Subjects,
) -> Result<Filter, Invalid> {
    let required = |c: &mut Compiler, field, list: &Option<Vec<String>>| {
        list.clone()
            .filter(|it| !it.is_empty())
            .ok_or_else(|| c.at(field, |c| c.invalid("Required value")))
    };
    let groups = required(c, "apiGroups", &rule.api_groups)?;
    let versions = required(c, "apiVersions", &rule.api_versions)?;
    let resources = required(c, "resources", &rule.resources)?;
    let api_versions = groups
        .iter()
        .flat_map(|group| versions.iter().map(move |version| format!("{group}/{version}")));
    let operations =
        c.each("operations", rule.operations.as_deref().unwrap_or_default(), |c, name| {
            match Operation::parse(name) {
                _ if name == "*" => Ok(Operation::ALL.to_vec()),
                operation => {
                    Ok(vec![operation.ok_or_else(|| {
                        c.invalid("must be CREATE, UPDATE, DELETE, CONNECT or *")
                    })?])
                }
            }
        })?;
    Ok(Filter {
        field: c.field(),
        kinds: api_versions
            .flat_map(|it| {
                resources.iter().map(move |resource| KindSelector::of_resource(&it, resource))
            })
            .collect(),
        operations: if subjects == Subjects::StoredObjects {
            Vec::new()
        } else {
            operations.concat()
        },
        names: rule.resource_names.clone().unwrap_or_default(),
        namespaced: match rule.scope.as_deref() {
            None | Some("*") => None,
            Some("Namespaced") => Some(true),
            Some("Cluster") => Some(false),
            Some(_) => {
                return c.at("scope", |c| Err(c.invalid("must be Namespaced, Cluster or *")));
            }
        },
        ..Filter::default()
    })
}

impl Selectors {
    pub(super) fn hold(&self, view: &View<'_>) -> Result<bool, LookupError> {
        let request = view.request();
        let labelled = |selector: &Selector, object: &Value| {
            !object.is_null() && selector.matches(document::labels(object))
        };
        let noted = |field, holds| {
            view.note(|| Step::new(StepKind::Match, field, "").holding(holds));
            holds
        };
        // The old or the new labels may match, or dropping a label would avoid the policy.
        if let Some((field, it)) = &self.object
            && !noted(field, labelled(it, view.object) || labelled(it, request.old_object.get()))
        {
            return Ok(false);
        }
        Ok(match &self.namespace {
            Some((field, selector)) if request.kind.is_core("Namespace") => {
                noted(field, labelled(selector, view.subject()))
            }
            Some((field, selector)) if !request.home_namespace().is_empty() => {
                noted(field, selector.matches(view.env.namespace()?.and_then(document::labels)))
            }
            _ => true,
        })
    }
}
