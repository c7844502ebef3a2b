//! Finds the stored objects that a rule clones or mutates.

use expr::{Packed, wildcard};
use serde_json::Value;

use crate::{
    lookup::{eval_error::EvalError, lookups::LookupError, right::Right, tenancy},
    resource::{document::ObjectRef, kinds::Served, selector::Selector},
    runtime::view::View,
};

/// Where a rule has looked. An empty namespace or name stands for any.
pub(crate) fn place(kind: &Served, namespace: &str, name: &str) -> ObjectRef {
    let namespace = if kind.namespaced { namespace } else { "" };
    ObjectRef {
        api_version: kind.gvk.api_version(),
        kind: kind.gvk.kind.clone(),
        namespace: namespace.into(),
        name: name.into(),
        uid: String::new(),
    }
}

/// One object; `None` if it does not exist.
pub(crate) fn get(
    view: &View<'_>,
    kind: &Served,
    namespace: &str,
    name: &str,
) -> Result<Option<Value>, EvalError> {
    get_by(view, kind, namespace, name, |namespace| view.env.lookups.get(kind, namespace, name))
}

/// The same by another look-up, which is given the namespace to ask in.
pub(crate) fn get_by(
    view: &View<'_>,
    kind: &Served,
    namespace: &str,
    name: &str,
    look_up: impl FnOnce(&str) -> Result<Option<Value>, LookupError>,
) -> Result<Option<Value>, EvalError> {
    tenancy::check_objects(view.rule.principal, kind, namespace, name)?;
    if kind.subresource == "proxy" {
        view.rule.principal.privilege.check_service(view.env.config)?;
    }
    view.check_right(|| Right::on("get", kind, name))?;
    let namespace = if kind.namespaced { namespace } else { "" };
    let found = look_up(namespace).map_err(|it| view.env.lookup_failed(it))?;
    Ok(found.inspect(|object| view.env.note_read(object)))
}

/// The objects whose namespace and name fit these patterns, of which an empty one fits all.
pub(crate) fn search(
    view: &View<'_>,
    kind: &Served,
    namespace: &str,
    name: &str,
    selector: Option<&Selector>,
) -> Result<Vec<Packed>, EvalError> {
    let namespace = if kind.namespaced { namespace } else { "" };
    let within = if wildcard::contains_wildcard(namespace) { "" } else { namespace };
    tenancy::check_objects(view.rule.principal, kind, within, "")?;
    let parent = kind.parent();
    view.check_right(|| Right::on("list", &parent, ""))?;
    let hint = selector.map(Selector::hint).unwrap_or_default();
    let listed =
        view.env.lookups.list(&parent, within, &hint).map_err(|it| view.env.lookup_failed(it))?;
    listed.iter().for_each(|object| view.env.note_packed(object));
    let fits = |object: &Packed, field, pattern: &str| {
        pattern.is_empty() || wildcard::matches(pattern, object.text_at(&["metadata", field]))
    };
    let has_labels = |object: &Packed, selector: &Selector| {
        selector.matches(object.at(&["metadata", "labels"]).unpack().as_object())
    };
    let found = listed.iter().filter(|object| {
        fits(object, "namespace", namespace)
            && fits(object, "name", name)
            && selector.is_none_or(|selector| has_labels(object, selector))
    });
    found.filter_map(|object| through(view, kind, object).transpose()).collect()
}

/// An object as one of its subresources serves it; `None` if it has gone meanwhile.
pub(crate) fn through(
    view: &View<'_>,
    kind: &Served,
    object: &Packed,
) -> Result<Option<Packed>, EvalError> {
    let metadata = |field| object.text_at(&["metadata", field]);
    match kind.has_own_kind() && object.text_at(&["kind"]) == kind.gvk.kind {
        true => Ok(get(view, kind, metadata("namespace"), metadata("name"))?.map(Packed::from)),
        false => Ok(Some(object.clone())),
    }
}
