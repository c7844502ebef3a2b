//! One entry of a `match` or `exclude`, or one resource rule.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    language::{compiler::Compiler, invalid::Invalid},
    lookup::lookups::LookupError,
    resource::{
        document::{self, metadata},
        interest::{names_parent, names_request, selects_request},
        kinds::KindSelector,
        request::{Operation, UserInfo},
        selector::{Selector, any_matches, has_entry},
    },
    runtime::{
        rule_info::Action,
        trace::{Step, StepKind},
        view::View,
    },
};

/// All that it states must hold; within a list, one entry is enough.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Filter {
    pub field: Arc<str>,
    pub kinds: Vec<KindSelector>,
    pub operations: Vec<Operation>,
    pub namespaced: Option<bool>,
    pub names: Vec<String>,
    pub namespaces: Vec<String>,
    pub annotations: api::StringMap,
    pub selector: Option<Selector>,
    pub namespace_selector: Option<Selector>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

/// How the filters read a request.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    /// The state of the object whose labels and annotations count.
    pub object: &'a Value,
    /// Set if a request for a subresource stands for this operation on the Pod itself.
    pub pod_operation: Option<Operation>,
    /// Whether a filter on users holds where nobody asked.
    pub without_user: bool,
    /// Whether the filter keeps an object from being deleted.
    pub prevents_deletion: bool,
}

impl Filter {
    /// `None` for a filter that states nothing.
    pub fn compile(
        c: &mut Compiler,
        source: &api::ResourceFilter,
    ) -> Result<Option<Self>, Invalid> {
        let resources =
            source.resources.as_ref().filter(|resources| **resources != Default::default());
        let mut filter =
            c.optional("resources", resources, Self::for_resources)?.unwrap_or_default();
        c.each("subjects", &source.subjects, |c, subject| {
            match (subject.kind.as_str(), subject.namespace.as_deref().unwrap_or_default()) {
                ("User", _) => filter.users.push(subject.name.clone()),
                ("Group", _) => filter.groups.push(subject.name.clone()),
                ("ServiceAccount", "") => {
                    return Err(c.invalid("a ServiceAccount needs its namespace"));
                }
                ("ServiceAccount", namespace) => {
                    filter
                        .users
                        .push(format!("system:serviceaccount:{namespace}:{}", subject.name));
                }
                _ => return Err(c.invalid("kind must be User, Group or ServiceAccount")),
            }
            Ok(())
        })?;
        filter.field = c.field();
        filter.roles.clone_from(&source.roles);
        filter.cluster_roles.clone_from(&source.cluster_roles);
        c.needs.roles |= !filter.roles.is_empty() || !filter.cluster_roles.is_empty();
        c.needs.user |= filter.names_users();
        Ok((resources.is_some() || filter.names_users()).then_some(filter))
    }

    fn for_resources(c: &mut Compiler, source: &api::ResourceDescription) -> Result<Self, Invalid> {
        c.needs.namespace |= source.namespace_selector.is_some();
        Ok(Self {
            kinds: c.each("kinds", &source.kinds, |c, kind| c.kinds(kind))?,
            operations: source
                .operations
                .iter()
                .filter_map(|o| Operation::parse(o.as_str()))
                .collect(),
            names: source
                .name
                .iter()
                .filter(|name| !name.is_empty())
                .chain(&source.names)
                .cloned()
                .collect(),
            namespaces: source.namespaces.clone(),
            annotations: source.annotations.clone(),
            selector: c.selector("selector", source.selector.as_ref())?,
            namespace_selector: c
                .selector("namespaceSelector", source.namespace_selector.as_ref())?,
            ..Self::default()
        })
    }

    pub fn states_only_operations(&self) -> bool {
        self.kinds.is_empty()
            && self.names.is_empty()
            && self.namespaces.is_empty()
            && self.annotations.is_empty()
            && self.selector.is_none()
            && self.namespace_selector.is_none()
            && !self.names_users()
    }

    pub fn allows(&self, operation: Operation) -> bool {
        self.operations.is_empty() || self.operations.contains(&operation)
    }

    pub fn names_users(&self) -> bool {
        [&self.users, &self.groups, &self.roles, &self.cluster_roles]
            .iter()
            .any(|list| !list.is_empty())
    }

    pub fn selects_by_metadata(&self) -> bool {
        self.selector.is_some() || !self.annotations.is_empty()
    }

    pub fn holds(&self, view: &View<'_>, reading: Reading<'_>) -> Result<bool, LookupError> {
        let misfit = match self.misfit_of_object(view, reading) {
            None => self.misfit_of_setting(view, reading)?,
            misfit => misfit,
        };
        view.note(|| {
            let text = misfit.map(|what| format!("not for {what}")).unwrap_or_default();
            Step::new(StepKind::Match, &self.field, text).holding(misfit.is_none())
        });
        Ok(misfit.is_none())
    }

    /// The first part of the request that the filter does not match, in words for the trace.
    fn misfit_of_object(&self, view: &View<'_>, reading: Reading<'_>) -> Option<&'static str> {
        let request = view.request();
        let object = reading.object;
        let pod_operation = (reading.pod_operation)
            .filter(|_| !self.kinds.iter().any(|kinds| names_request(kinds, request)));
        let name = || {
            let names = [metadata(object, "name"), &request.name, metadata(object, "generateName")];
            names.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
        };
        let namespace = || {
            if request.resource_kind().is_core("Namespace") { name() } else { &request.namespace }
        };
        let is_kind = |kinds: &KindSelector| match pod_operation {
            // A stored object is the same in every version, whichever it was listed in.
            _ if reading.prevents_deletion => {
                selects_request(&KindSelector { version: "*".into(), ..kinds.clone() }, request)
            }
            Some(_) => names_parent(kinds, request),
            None => selects_request(kinds, request),
        };
        let is_annotated =
            |(key, value): (&String, &String)| has_entry(document::annotations(object), key, value);
        // A cleanup has no operation, so the operations that an exclusion lists do not narrow it.
        let is_operation = self.allows(pod_operation.unwrap_or(view.operation()))
            || (reading.prevents_deletion && !self.states_only_operations());
        Some(if !is_operation {
            "this operation"
        } else if !(self.kinds.is_empty() || self.kinds.iter().any(is_kind)) {
            "this kind"
        } else if self.namespaced.is_some_and(|it| it == request.home_namespace().is_empty()) {
            "this scope"
        } else if !(self.names.is_empty() || any_matches(&self.names, name())) {
            "this name"
        } else if !(self.namespaces.is_empty() || any_matches(&self.namespaces, namespace())) {
            "this namespace"
        } else if !self.annotations.iter().all(is_annotated) {
            "these annotations"
        } else if self.selector.as_ref().is_some_and(|it| !it.matches(document::labels(object))) {
            "these labels"
        } else {
            return None;
        })
    }

    /// Like [`Self::misfit_of_object`], for the parts that may take a look-up: the namespace and
    /// the user.
    fn misfit_of_setting(
        &self,
        view: &View<'_>,
        reading: Reading<'_>,
    ) -> Result<Option<&'static str>, LookupError> {
        if let Some(selector) = &self.namespace_selector {
            let labels = match view.request().resource_kind().is_core("Namespace") {
                true if reading.prevents_deletion || self.deletes_namespaces(view) => {
                    document::labels(reading.object)
                }
                true => return Ok(Some("a Namespace, since it has a namespaceSelector")),
                false => view.env.namespace()?.and_then(document::labels),
            };
            if !selector.matches(labels) {
                return Ok(Some("this namespace's labels"));
            }
        }
        Ok(match view.user() {
            _ if !self.names_users() => None,
            Some(user) => (!self.fits_user(user, view)?).then_some("this user"),
            None => (!reading.without_user).then_some("a request without a user"),
        })
    }

    /// A cleanup of every kind in some namespaces does not mean those Namespaces too.
    fn deletes_namespaces(&self, view: &View<'_>) -> bool {
        view.rule.action == Action::Delete
            && self.kinds.iter().any(|kinds| kinds.kind == "Namespace")
    }

    fn fits_user(&self, user: &UserInfo, view: &View<'_>) -> Result<bool, LookupError> {
        let subject = (self.users.is_empty() && self.groups.is_empty())
            || any_matches(&self.users, &user.username)
            || user.groups.iter().any(|group| any_matches(&self.groups, group));
        if !subject || (self.roles.is_empty() && self.cluster_roles.is_empty()) {
            return Ok(subject);
        }
        let bound = view.env.roles()?;
        let shared = |wanted: &[String], bound: &[String]| {
            wanted.is_empty() || wanted.iter().any(|role| bound.contains(role))
        };
        Ok(shared(&self.roles, &bound.roles) && shared(&self.cluster_roles, &bound.cluster_roles))
    }
}
