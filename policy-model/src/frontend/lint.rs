//! Finds what makes a policy do other than it says.
//!
//! It walks the document and not the compiled policy, so that it goes on after a fault and can name
//! the very key and word. What the compiler itself refuses or warns of comes through `compiled`.

mod assertions;
mod calls;
mod cel;
mod compiled;
mod containers;
mod context;
pub(crate) mod diagnostic;
mod exceptions;
mod extractors;
mod kinds;
mod matching;
mod mutations;
mod patches;
mod patterns;
mod rules;
mod templates;
mod unknown;
mod walk;
mod yaml_templates;

use std::sync::Arc;

use expr::did_you_mean;
use serde_json::Value;

use self::{diagnostic::Diagnostic, mutations::Assignments, walk::Walk};
use crate::{
    frontend::{catalog::Catalog, kinds::Form},
    language::warning::Code,
    lookup::lookups::Lookups,
    policy::{compiled::Policy, kind::PolicyKind},
    resource::object,
};

/// Checks policies, each against those before it, and then their exceptions.
pub struct Linter<'a> {
    catalog: Catalog<'a>,
    assignments: Assignments,
    policies: Vec<Arc<Policy>>,
}

impl<'a> Linter<'a> {
    /// Lists the codes that are not reported for a policy, with commas between them.
    pub const ANNOTATION: &'static str = "kanon.io/lint-allow";

    /// `lookups` tells of kinds and their schemas. Kubernetes' own are known without it.
    pub fn new(lookups: &'a dyn Lookups) -> Self {
        let catalog = Catalog::new(lookups);
        Self { catalog, assignments: Assignments::default(), policies: Vec::new() }
    }

    /// Adds policies that exceptions may name, without checking them.
    pub fn know(&mut self, policies: impl IntoIterator<Item = Arc<Policy>>) {
        self.policies.extend(policies);
    }

    /// The findings for a policy or an exception of any kind; none for another document.
    pub fn check(&mut self, document: &Value) -> Vec<Diagnostic> {
        let kinds = [PolicyKind::ALL, PolicyKind::NATIVE, PolicyKind::EXCEPTIONS];
        let kind = kinds.into_iter().find_map(|kinds| PolicyKind::of(kinds, document));
        let Some(form) = kind.and_then(Form::of) else { return Vec::new() };
        let mut walk = self.walk(form, document);
        // A cluster's schemas are large, and matter only where it is newer than the built-in ones.
        if walk.found.iter().any(|it| it.code == Code::UnknownField)
            && self.catalog.prefer_cluster()
        {
            walk = self.walk(form, document);
        }
        let Walk { mut found, assigned, .. } = walk;
        let (policy, of_compiler) = compiled::check(form, document, &self.catalog);
        compiled::merge(of_compiler, &mut found);
        if let Some(policy) = policy {
            found.extend(self.assignments.add(&policy, assigned));
            self.policies.push(policy.into());
        }
        silence(document, &mut found);
        found
    }

    fn walk(&self, form: Form, document: &Value) -> Walk<'_> {
        let mut walk = Walk::new(&self.catalog);
        walk.may_view = !matches!(form, Form::Cleanup | Form::Deleting);
        walk.typed(document);
        walk.found.retain(|it| it.code == Code::UnknownKind && form != Form::Native);
        walk.field(document, "spec", |w, spec| match form {
            Form::Rules => w.rules(spec),
            Form::Cleanup | Form::Exception => w.matched_conditions(spec, form == Form::Cleanup),
            _ => w.cel_policy(spec, form),
        });
        if matches!(form, Form::Exception | Form::CelException) {
            walk.excepted(document, &self.policies);
        }
        walk
    }
}

fn silence(document: &Value, found: &mut Vec<Diagnostic>) {
    let listed = object::annotation(document, Linter::ANNOTATION).unwrap_or_default();
    let allowed: Vec<_> = listed.split([',', ' ', '\n']).filter(|it| !it.is_empty()).collect();
    found.retain(|it| !it.can_be_silenced || !allowed.contains(&it.code.name()));
    let codes = || Code::ALL.iter().map(|it| it.name());
    for name in allowed.iter().filter(|name| codes().all(|it| it != **name)).take(Code::ALL.len()) {
        let keys = ["metadata", "annotations", Linter::ANNOTATION].map(String::from).into();
        let unknown = found.push_mut(Diagnostic::new(
            Code::NoEffect,
            keys,
            format!("there is no code `{name}`"),
        ));
        unknown.word(listed, name).help(did_you_mean(name, codes()));
    }
}
