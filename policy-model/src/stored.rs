//! Finds the stored objects that a rule clones or mutates.

use expr::wildcard;
use serde_json::Value;

use crate::{
    Gvk, KindSelector, LookupError, ObjectRef, Right, Served,
    document::{self, metadata},
    scope::View,
    selector::Selector,
    tenancy,
};

/// What is served of these kinds, in one version each. Without discovery, what the rule says.
pub(crate) fn resolve(
    view: &View<'_>,
    kinds: &KindSelector,
    namespaced: bool,
) -> Result<Vec<Served>, String> {
    match view.evaluation.lookups.served(kinds) {
        Ok(served) if served.is_empty() => Err(format!("the kind {kinds} is not served")),
        Ok(served) => Ok(served.into_iter().fold(Vec::new(), |mut distinct: Vec<Served>, it| {
            let same = |other: &Served| {
                (&other.gvk.group, &other.gvk.kind, &other.subresource)
                    == (&it.gvk.group, &it.gvk.kind, &it.subresource)
            };
            if !distinct.iter().any(same) {
                distinct.push(it);
            }
            distinct
        })),
        Err(LookupError::Unavailable(_)) => {
            let KindSelector { group, version, kind, resource, subresource } = kinds.clone();
            let gvk = Gvk { group, version, kind };
            let plural = if resource == "*" { gvk.likely_plural() } else { resource };
            Ok(vec![Served { gvk, plural, namespaced, subresource, ..Served::default() }])
        }
        Err(error) => Err(error.to_string()),
    }
}

pub(crate) fn resolve_one(
    view: &View<'_>,
    kinds: &KindSelector,
    namespaced: bool,
) -> Result<Served, String> {
    resolve(view, kinds, namespaced)?
        .into_iter()
        .next()
        .ok_or_else(|| format!("the kind {kinds} is not served"))
}

/// False only if discovery shows that it is not. It asks for the resource in any group and version,
/// because a question that finds nothing makes the controller fetch discovery again.
pub(crate) fn is_served(view: &View<'_>, kinds: &KindSelector) -> bool {
    let anywhere = KindSelector { group: "*".into(), version: "*".into(), ..kinds.clone() };
    let served = view.evaluation.lookups.served(&anywhere);
    served.map_or(true, |served| served.iter().any(|it| kinds.selects(it)))
}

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

fn failed(view: &View<'_>, error: LookupError) -> String {
    view.evaluation.lookup_failed(error.to_string())
}

/// One object; `None` if it does not exist.
pub(crate) fn get(
    view: &View<'_>,
    kind: &Served,
    namespace: &str,
    name: &str,
) -> Result<Option<Value>, String> {
    tenancy::check_objects(view.candidate.policy, kind, namespace, name)?;
    if kind.subresource == "proxy" {
        view.candidate.policy.privilege().check_service(view.evaluation.config)?;
    }
    view.check_right(|| Right::on("get", kind, name))?;
    let namespace = if kind.namespaced { namespace } else { "" };
    let found =
        view.evaluation.lookups.get(kind, namespace, name).map_err(|it| failed(view, it))?;
    Ok(found.inspect(|object| view.evaluation.note_read(object)))
}

/// The objects whose namespace and name fit these patterns, of which an empty one fits all.
pub(crate) fn search(
    view: &View<'_>,
    kind: &Served,
    namespace: &str,
    name: &str,
    selector: Option<&Selector>,
) -> Result<Vec<Value>, String> {
    let namespace = if kind.namespaced { namespace } else { "" };
    let within = if wildcard::contains_wildcard(namespace) { "" } else { namespace };
    tenancy::check_objects(view.candidate.policy, kind, within, "")?;
    let parent = kind.parent();
    view.check_right(|| Right::on("list", &parent, ""))?;
    let hint = selector.map(Selector::hint).unwrap_or_default();
    let mut found =
        view.evaluation.lookups.list(&parent, within, &hint).map_err(|it| failed(view, it))?;
    found.iter().for_each(|object| view.evaluation.note_read(object));
    let fits = |pattern: &str, text: &str| pattern.is_empty() || wildcard::matches(pattern, text);
    found.retain(|object| {
        fits(namespace, metadata(object, "namespace"))
            && fits(name, metadata(object, "name"))
            && selector.is_none_or(|selector| selector.matches(document::labels(object)))
    });
    found.into_iter().filter_map(|object| through(view, kind, object).transpose()).collect()
}

/// An object as one of its subresources serves it; `None` if it has gone meanwhile.
pub(crate) fn through(
    view: &View<'_>,
    kind: &Served,
    object: Value,
) -> Result<Option<Value>, String> {
    match kind.has_own_kind() && Gvk::of(&object).kind == kind.gvk.kind {
        true => get(view, kind, metadata(&object, "namespace"), metadata(&object, "name")),
        false => Ok(Some(object)),
    }
}
