//! A namespaced policy reads and writes only its own namespace. Every look-up and target passes
//! through here after its variables are filled in.

use std::borrow::Cow;

use crate::{
    lookup::{forbidden::Forbidden, principal::Principal},
    resource::kinds::Served,
};

/// Checks the namespace of an object to read or write; the empty string is the whole cluster.
pub(crate) fn check_namespace(policy: &Principal, namespace: &str) -> Result<(), Forbidden> {
    match policy.namespace() {
        Some(own) if own != namespace => Err(Forbidden(match namespace {
            "" => format!("a policy in namespace {own} cannot reach cluster-wide resources"),
            other => format!("a policy in namespace {own} cannot reach namespace {other}"),
        })),
        _ => Ok(()),
    }
}

/// Checks objects of a kind, for which a namespace means nothing if it is cluster-scoped.
pub(crate) fn check_objects(
    policy: &Principal,
    kind: &Served,
    namespace: &str,
    name: &str,
) -> Result<(), Forbidden> {
    check_namespace(policy, if kind.namespaced { namespace } else { "" })?;
    [namespace, name].into_iter().try_for_each(check_segment)
}

/// A name goes into a URL's path, where it must stay one segment.
pub(crate) fn check_segment(name: &str) -> Result<(), Forbidden> {
    match matches!(name, "." | "..") || name.contains(['/', '%', '#']) {
        true => Err(Forbidden(format!("{name:?} cannot be the name of an object"))),
        false => Ok(()),
    }
}

/// A value in a URL must not take back the path before it, in any spelling that a parser accepts.
pub(crate) fn check_url(url: &str) -> Result<(), Forbidden> {
    let path = url.split(['?', '#']).next().unwrap_or_default().trim_end();
    let path = path.replace(['\t', '\n', '\r'], "").to_ascii_lowercase().replace("%2e", ".");
    match path.replace("%2f", "/").split(['/', '\\']).any(|segment| segment == "..") {
        true => Err(Forbidden(format!("{url:?} climbs out of its path"))),
        false => Ok(()),
    }
}

/// Checks the path of a call to the API server.
pub(crate) fn check_path(policy: &Principal, path_and_query: &str) -> Result<(), Forbidden> {
    if is_watch(path_and_query) {
        return Err(Forbidden("a watch cannot be looked up; get or list the objects".into()));
    }
    if policy.namespace().is_none() {
        return Ok(());
    }
    check_namespace(policy, namespace_of(path_and_query).unwrap_or_default())
}

/// A watch holds up its request, and wraps a Secret in an event where it would go unnoticed.
/// Following a log holds it up too.
fn is_watch(path_and_query: &str) -> bool {
    let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
    let segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
    let asks = |(key, value): (Cow<'_, str>, Cow<'_, str>)| {
        matches!(&*key, "watch" | "follow") && value != "0" && !value.eq_ignore_ascii_case("false")
    };
    matches!(*segments, ["api", _, "watch", ..] | ["apis", _, _, "watch", ..])
        || url::form_urlencoded::parse(query.as_bytes()).any(asks)
}

/// The namespace from which a call reads, by its path or its field selector.
pub fn namespace_read_by(path_and_query: &str) -> Option<String> {
    namespace_of(path_and_query).map(String::from).or_else(|| {
        let mut query = url::form_urlencoded::parse(path_and_query.split_once('?')?.1.as_bytes());
        let (_, selector) = query.find(|(key, _)| key == "fieldSelector")?;
        let value = selector.split(',').find_map(|it| it.strip_prefix("metadata.namespace="))?;
        Some(value.trim_start_matches('=').into())
    })
}

/// The namespace that a path is certain to stay in, however a server decodes and cleans it.
fn namespace_of(path_and_query: &str) -> Option<&str> {
    let path = path_and_query.split('?').next()?;
    let segments: Vec<&str> = path.strip_prefix('/').unwrap_or(path).split('/').collect();
    if segments.iter().any(|segment| check_segment(segment).is_err() || segment.contains('\\')) {
        return None;
    }
    match *segments.as_slice() {
        ["api", version, "namespaces", namespace, ..] if !version.is_empty() => Some(namespace),
        ["apis", group, version, "namespaces", namespace, ..]
            if !group.is_empty() && !version.is_empty() =>
        {
            Some(namespace)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_watch_is_known() {
        for path in ["/api/v1/pods?watch", "/api/v1/pods?a=b&%77atch=yes", "/apis/a/v1/watch/kites"]
        {
            assert!(is_watch(path), "{path}");
        }
        assert!(is_watch("/api/v1/namespaces/a/pods/b/log?follow=true"));
        assert!(!is_watch("/api/v1/namespaces/watch/pods?watch=false&labelSelector=watch"));
    }

    #[test]
    fn only_a_plain_path_counts_as_staying_in_its_namespace() {
        assert_eq!(namespace_of("/api/v1/namespaces/a/pods?limit=1"), Some("a"));
        assert_eq!(namespace_of("/apis/apps/v1/namespaces/a/deployments/web"), Some("a"));
        for path in [
            "/api/v1/pods",
            "/api/v1/secrets?x=/namespaces/a/",
            "/api/v1/namespaces/a/../b/secrets",
            "/api/v1/namespaces/a/%2e%2e/b/secrets",
            "/api/v1/nodes/n/proxy/namespaces/a/x",
            "/apis//v1/namespaces/a/x",
        ] {
            assert_eq!(namespace_of(path), None, "{path}");
        }
    }
}
