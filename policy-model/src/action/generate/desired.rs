//! The objects that a generate rule has asked for so far.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    generated::{Generated, identified},
    rights::check_generated,
};
use crate::{
    action::finding::Finding,
    lookup::{eval_error::EvalError, tenancy},
    resource::{
        document::{ObjectRef, metadata},
        kinds::Served,
        object,
    },
    runtime::view::View,
};

/// A [`Generation`](crate::Generation) in the making.
#[derive(Default)]
pub(crate) struct Desired {
    pub objects: Vec<Generated>,
    pub missing_sources: Vec<ObjectRef>,
    pub sources: Vec<ObjectRef>,
    pub has_secret_names: bool,
    cloned_bytes: usize,
}

impl Desired {
    pub(super) fn add(
        &mut self,
        view: &View<'_>,
        kind: &Served,
        namespace: &str,
        name: &str,
        content: Value,
        source: Option<ObjectRef>,
    ) -> Result<(), EvalError> {
        tenancy::check_objects(view.rule.principal, kind, namespace, name)?;
        let object = identified(content, kind, namespace, name)?;
        self.cloned_bytes += source.as_ref().map_or(0, |_| object::weight(&object));
        // A worker holds a render about three times over.
        view.env.config.check_copies("the clones for one trigger", self.cloned_bytes, 4)?;
        let is_its_source =
            |it: &ObjectRef| (&*it.namespace, &*it.name) == (metadata(&object, "namespace"), name);
        if !source.as_ref().is_some_and(is_its_source) {
            self.objects.push(Generated { object, source });
        }
        Ok(())
    }

    /// Whether it has objects, and none outside this namespace.
    pub fn is_all_in(&self, namespace: &str) -> bool {
        !self.objects.is_empty()
            && self.objects.iter().all(|it| metadata(&it.object, "namespace") == namespace)
    }

    /// Drops the objects that the policy's author may not make, and says why of the first.
    pub(super) fn confine(&mut self, view: &View<'_>, verbs: &[&str]) -> Result<(), EvalError> {
        let check = |it: &Generated| check_generated(view, verbs, &it.object, &self.objects);
        let checks: Vec<_> = self.objects.iter().map(check).collect();
        let mut permitted = checks.iter().map(Result::is_ok);
        self.objects.retain(|_| permitted.next().unwrap_or_default());
        checks.into_iter().collect()
    }

    /// The names and namespaces of its objects and missing sources.
    pub(super) fn names(&self) -> BTreeSet<String> {
        let objects = self.objects.iter().map(|it| ObjectRef::of(&it.object));
        let all = objects.chain(self.missing_sources.iter().cloned());
        all.flat_map(|it| [it.namespace, it.name]).collect()
    }

    /// A pass that lists the objects for reports.
    pub(super) fn pass(&self, message: &'static str) -> Finding<'static> {
        let listed: Vec<_> =
            self.objects.iter().map(|it| ObjectRef::of(&it.object).in_report()).collect();
        Finding {
            properties: [("generated-resources".into(), listed.join("; "))].into(),
            ..Finding::pass(message)
        }
    }
}
