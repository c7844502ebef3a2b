//! The targets of a mutate-existing rule that is written in CEL.

use std::collections::HashSet;

use expr::{
    Packed, Val,
    cel::{Program, Sketch},
    wildcard,
};
use serde_json::Value;

use crate::{
    language::{
        access::{Access, Necessity, Place, Role, Search},
        cel::{ActiveRule, Predicate},
        matching::Matcher,
    },
    lookup::{eval_error::EvalError, principal::Principal, tenancy},
    resource::{
        document::{ObjectRef, metadata},
        kinds::{Gvk, KindSelector, Served},
        object::head,
        request::Request,
    },
    runtime::{
        discovery::{self, AssumedScope},
        environment::Environment,
        stored,
        view::View,
    },
};

#[derive(Debug)]
pub(crate) struct Selected {
    /// Gives an object or a list of them.
    pub expression: Option<Program>,
    /// What the expression is known to give.
    pub sketches: Vec<Sketch>,
    /// Without an expression it finds the targets. With one it narrows them, and says through which
    /// subresource they are written. With neither, the trigger is its own target.
    pub constraints: Option<Matcher>,
    pub conditions: Vec<Predicate>,
}

impl Selected {
    pub fn find(&self, active: &ActiveRule<'_>) -> Result<Vec<(Served, Packed)>, EvalError> {
        let view = active.scope.view;
        let found = match (&self.expression, &self.constraints) {
            (Some(program), _) => given(active, program)?,
            (None, Some(constraints)) => search(view, constraints)?,
            (None, None) => vec![(kind_of(view, view.subject())?, view.subject().into())],
        };
        let mut targets = Vec::new();
        for (kind, packed) in found {
            let object = head(&packed);
            let namespace = metadata(&object, "namespace");
            let name = metadata(&object, "name");
            tenancy::check_objects(view.rule.principal, &kind, namespace, name)?;
            let routes = match &self.constraints {
                Some(constraints) if self.expression.is_some() => {
                    routes(view, constraints, kind, &object)?
                }
                _ => vec![kind],
            };
            if let Some(route) = self.first_route(view, routes, object)? {
                targets.extend(stored::through(view, &route, &packed)?.map(|it| (route, it)));
            }
        }
        // Rules may overlap, or name one resource in several versions.
        let mut seen = HashSet::new();
        targets.retain(|(kind, object)| {
            let namespace = object.text_at(&["metadata", "namespace"]);
            let name = object.text_at(&["metadata", "name"]);
            let route = [&*kind.gvk.group, &kind.plural, &kind.subresource, namespace, name];
            seen.insert(route.map(String::from))
        });
        Ok(targets)
    }

    /// The first route that the constraints admit. They are judged before the object is read by it,
    /// because a subresource such as `scale` has none of its parent's labels.
    fn first_route(
        &self,
        view: &View<'_>,
        routes: Vec<Served>,
        mut object: Value,
    ) -> Result<Option<Served>, EvalError> {
        for route in routes {
            let request = Request::for_stored(&route, object);
            if self.constraints.as_ref().map_or(Ok(true), |it| fits(view, it, &request))? {
                return Ok(Some(route));
            }
            object = request.object;
        }
        Ok(None)
    }

    /// What the controller reads and writes. `triggers` is the rule's own matcher.
    pub fn accesses(
        &self,
        policy: &Principal,
        triggers: &Matcher,
        is_served: &dyn Fn(&KindSelector) -> bool,
    ) -> Vec<Access> {
        let target = |place, search| Access::at(place, Role::Target(search), Necessity::Presumed);
        let Some(constraints) = &self.constraints else {
            let places = triggers.places(is_served).into_iter();
            let stored = places.filter(|it| is_served(&it.kinds) && !it.kinds.is_subresource());
            return stored.map(|place| target(place, Search::Given)).collect();
        };
        let places = constraints.places(is_served);
        if self.expression.is_none() {
            let search = |place: &Place| match (&place.name, policy.namespace()) {
                (Some(_), Some(_)) => Search::Named,
                (Some(_), None) => Search::NamedAnywhere,
                (None, _) => Search::Listed,
            };
            return places.into_iter().map(|it| target(it.clone(), search(&it))).collect();
        }
        let mut accesses: Vec<_> = self.sketches.iter().filter_map(Access::source_of).collect();
        if places.is_empty() {
            let written = |sketch| Access::sketched(sketch, Role::Target(Search::Given));
            accesses.extend(self.sketches.iter().map(written));
            return accesses;
        }
        // Among several resources, there is no telling which the expression gives.
        let is_sole =
            places.iter().all(|it| places.first().is_some_and(|one| one.kinds == it.kinds));
        let necessity = if is_sole { Necessity::Presumed } else { Necessity::Optional };
        for mut place in places {
            if let [sketch] = self.sketches.as_slice() {
                place.namespace = sketch.namespace.as_deref().map(String::from);
                place.name = sketch.name.as_deref().map(String::from).or(place.name);
            }
            accesses.push(Access::at(place, Role::Target(Search::Given), necessity));
        }
        accesses
    }
}

fn kind_of(view: &View<'_>, object: &Value) -> Result<Served, EvalError> {
    discovery::resolve_one(view, &KindSelector::from(&Gvk::of(object)), AssumedScope::Namespaced)
}

/// The objects that an expression gives, each with the resource or subresource that it was read from.
fn given(active: &ActiveRule<'_>, program: &Program) -> Result<Vec<(Served, Packed)>, EvalError> {
    let (value, effects) =
        active.cel().run_for_effects(active, None, &Value::Null, |cel| cel.packed(program));
    let value = value?;
    // Packed values share their parts, so a small one can stand for an enormous document.
    let budget = &active.scope.view.meter.budget;
    let affordable = usize::try_from(budget.remaining() * 10).unwrap_or(usize::MAX);
    budget.charge_text(Val::from(&value).json_size(affordable))?;
    let listed = Some(value.at(&["items"])).filter(|items| **items != Packed::Null);
    let objects = match listed.unwrap_or(&value) {
        Packed::List(objects) => objects,
        Packed::Null => &[][..],
        object => std::slice::from_ref(object),
    };
    let with_kind = |packed: &Packed| {
        let object = head(packed);
        match effects.subresources.get(&ObjectRef::of(&object)) {
            Some(kind) => Ok((kind.clone(), packed.clone())),
            None => Ok((kind_of(active.scope.view, &object)?, packed.clone())),
        }
    };
    objects.iter().map(with_kind).collect()
}

/// The ways to write an object that was read as `kind`: that, and then what the constraints name of
/// the same resource.
fn routes(
    view: &View<'_>,
    constraints: &Matcher,
    kind: Served,
    object: &Value,
) -> Result<Vec<Served>, EvalError> {
    let mut routes = vec![kind.clone()];
    // A Scale cannot stand in for its parent.
    if Gvk::of(object).kind != kind.gvk.kind {
        return Ok(routes);
    }
    for named in constraints.kinds().filter(|it| !wildcard::contains_wildcard(&it.subresource)) {
        let route = Served { subresource: named.subresource.clone(), ..kind.parent() };
        if named.selects(&route) && routes.iter().all(|it| it.subresource != route.subresource) {
            let kinds = KindSelector {
                resource: route.plural,
                subresource: route.subresource,
                ..KindSelector::from(&kind.gvk)
            };
            let assumed =
                if kind.namespaced { AssumedScope::Namespaced } else { AssumedScope::Cluster };
            routes.push(discovery::resolve_one(view, &kinds, assumed)?);
        }
    }
    Ok(routes)
}

/// The stored objects that the constraints may admit, each with the resource or subresource named.
fn search(view: &View<'_>, constraints: &Matcher) -> Result<Vec<(Served, Packed)>, EvalError> {
    let namespace = view.rule.principal.namespace().unwrap_or_default();
    let mut searched = HashSet::new();
    let mut found = Vec::new();
    for place in constraints.places(&|kinds| discovery::is_served(view, kinds)) {
        for kind in discovery::resolve(view, &place.kinds, AssumedScope::Namespaced)? {
            let name = place.name.clone().filter(|_| !kind.namespaced || !namespace.is_empty());
            if !searched.insert((kind.clone(), name.clone())) {
                continue;
            }
            let objects = match name {
                Some(name) => Vec::from_iter(
                    stored::get(view, &kind.parent(), namespace, &name)?.map(Packed::from),
                ),
                None => stored::search(view, &kind.parent(), namespace, "", None)?,
            };
            found.extend(objects.into_iter().map(|it| (kind.clone(), it)));
        }
    }
    Ok(found)
}

fn fits(view: &View<'_>, constraints: &Matcher, target: &Request) -> Result<bool, EvalError> {
    let env = Environment::new(target, view.env.lookups, view.env.config);
    constraints
        .matches(&View::new(&env, view.rule, &target.object, view.meter))
        .map_err(EvalError::from)
}
