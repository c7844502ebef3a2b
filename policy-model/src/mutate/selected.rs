//! The targets of a mutate-existing rule that is written in CEL.

use expr::cel::Program;
use serde_json::Value;

use crate::{
    Evaluation, Gvk, KindSelector, Request, Served, evaluation::Admitted, matching::Matcher,
    scope::View, script::Test, stored,
};

#[derive(Debug)]
pub(crate) struct Selected {
    /// Gives an object or a list of them.
    pub expression: Option<Program>,
    /// Without an expression it finds the targets, and with one it narrows them. With neither,
    /// the trigger is its own target.
    pub constraints: Option<Matcher>,
    pub conditions: Vec<Test>,
}

impl Selected {
    pub fn find(&self, admitted: &Admitted<'_>) -> Result<Vec<(Served, Value)>, String> {
        let view = admitted.scope.view;
        let with_kind = |object: Value| {
            Ok((stored::resolve_one(view, &KindSelector::from(&Gvk::of(&object)), true)?, object))
        };
        let found: Result<Vec<_>, String> = match (&self.expression, &self.constraints) {
            (Some(program), _) => {
                let mut value =
                    admitted.script().run(admitted, None, &Value::Null, |cel| cel.json(program))?;
                match value.get_mut("items").map(Value::take).unwrap_or(value) {
                    Value::Array(objects) => objects.into_iter().map(with_kind).collect(),
                    Value::Null => Ok(Vec::new()),
                    object => Ok(vec![with_kind(object)?]),
                }
            }
            (None, Some(constraints)) => search(view, constraints),
            (None, None) => Ok(vec![with_kind(view.subject().clone())?]),
        };
        let mut targets = Vec::new();
        for (kind, object) in found? {
            let (namespace, name) = (
                crate::document::metadata(&object, "namespace"),
                crate::document::metadata(&object, "name"),
            );
            crate::tenancy::check_objects(view.candidate.policy, &kind, namespace, name)?;
            let request = Request::for_stored(&kind, object);
            if self
                .constraints
                .as_ref()
                .map_or(Ok(true), |constraints| fits(view, constraints, &request))?
            {
                targets.push((kind, request.object));
            }
        }
        Ok(targets)
    }
}

fn search(view: &View<'_>, constraints: &Matcher) -> Result<Vec<(Served, Value)>, String> {
    let namespace = view.candidate.policy.namespace().unwrap_or_default();
    let (mut kinds, mut found) = (Vec::new(), Vec::new());
    for selector in constraints.kinds() {
        for kind in stored::resolve(view, selector, true)? {
            if !kinds.contains(&kind) {
                found.extend(
                    stored::search(view, &kind, namespace, "", None)?
                        .into_iter()
                        .map(|object| (kind.clone(), object)),
                );
                kinds.push(kind);
            }
        }
    }
    Ok(found)
}

fn fits(view: &View<'_>, constraints: &Matcher, target: &Request) -> Result<bool, String> {
    let evaluation = Evaluation::new(target, view.evaluation.lookups, view.evaluation.config);
    constraints
        .matches(&View::new(&evaluation, view.candidate, &target.object, view.meter))
        .map_err(|error| error.to_string())
}
