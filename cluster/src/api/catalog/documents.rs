//! Reads the API server's discovery documents.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::Method;
use policy_model::{
    Gvk,
    object::{items, text},
};
use serde_json::Value;
use tokio::time::timeout;

use crate::api::{
    client::Client,
    error::Error,
    resource::{Resource, Scope},
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// The bytes of a discovery document. A thousand CRDs take under one MiB.
const LARGEST: usize = 64 << 20;
const LARGEST_OF_GUEST: usize = 4 << 20;
/// What a guest's resources may take once read, since each repeats the names of its group and kind.
const ROOM_OF_GUEST: usize = 8 << 20;
/// The API versions that a guest is asked for at once, if it has no aggregated discovery.
const ASKED_OF_GUEST: usize = 8;

/// The bytes that are left for resources.
pub struct Room(pub usize);

impl Room {
    pub fn of(client: &Client) -> Self {
        Self(if client.is_guest() { ROOM_OF_GUEST } else { usize::MAX })
    }

    pub fn take(&mut self, bytes: usize) -> Result<(), Error> {
        self.0 = self.0.checked_sub(bytes).ok_or(Error::TooLong(ROOM_OF_GUEST))?;
        Ok(())
    }

    fn hold(&mut self, resource: Resource) -> Result<Resource, Error> {
        self.take(weight(&resource)).map(|()| resource)
    }

    /// Each is looked for among all earlier resources if it does not answer, so it counts for more.
    fn hold_version(&mut self, api_version: &str) -> Result<(), Error> {
        self.take(api_version.len() + (2 << 10))
    }
}

pub fn weight(resource: &Resource) -> usize {
    let Resource { group, version, kind, plural, verbs, .. } = resource;
    let texts = [group, version, kind, plural].into_iter().chain(verbs);
    size_of::<Resource>() + texts.map(|it| it.len() + size_of::<String>()).sum::<usize>()
}

/// An API version with its resources, or with `None` if it did not answer.
pub type Version = (String, Option<Vec<Resource>>);

pub async fn fetch(client: &Client, root: &str) -> Result<Bytes, Error> {
    let limit = if client.is_guest() { LARGEST_OF_GUEST } else { LARGEST };
    client.fetch(Method::GET, root, AGGREGATED, None, limit).await
}

/// The versions beneath a root, and whether its document alone has told them.
pub async fn versions(
    client: &Client,
    root: &str,
    body: &[u8],
) -> Result<(Vec<Version>, bool), Error> {
    let document = client.parse(body)?;
    let room = &mut Room::of(client);
    if document.get("items").is_some() {
        Ok((aggregated(&document, room)?, true))
    } else {
        Ok((group_by_group(client, root, &document, room).await?, false))
    }
}

fn resource(api_version: &str, kind: &str, plural: &str, scope: Scope, entry: &Value) -> Resource {
    let verbs = items(entry, "/verbs").iter().filter_map(Value::as_str).map(String::from).collect();
    let resource = Resource::new(api_version, kind, plural, scope);
    let own = entry.get("responseKind").unwrap_or(entry);
    let subresource_kind = plural.contains('/').then(|| match text(own, "/version") {
        "" => Gvk::new(api_version, text(own, "/kind")),
        version => Gvk {
            group: text(own, "/group").into(),
            version: version.into(),
            kind: text(own, "/kind").into(),
        },
    });
    Resource { verbs, subresource_kind, ..resource }
}

pub fn aggregated(document: &Value, room: &mut Room) -> Result<Vec<Version>, Error> {
    let mut versions = Vec::new();
    for group in items(document, "/items") {
        for version in items(group, "/versions") {
            let api_version =
                format!("{}/{}", text(group, "/metadata/name"), text(version, "/version"));
            let api_version = api_version.trim_start_matches('/');
            room.hold_version(api_version)?;
            let mut resources = Vec::new();
            for entry in items(version, "/resources") {
                let kind = text(entry, "/responseKind/kind");
                let plural = text(entry, "/resource");
                let scope = Scope::namespaced_if(text(entry, "/scope") == "Namespaced");
                resources.push(room.hold(resource(api_version, kind, plural, scope, entry))?);
                for sub in items(entry, "/subresources") {
                    let plural = format!("{plural}/{}", text(sub, "/subresource"));
                    resources.push(room.hold(resource(api_version, kind, &plural, scope, sub))?);
                }
            }
            versions.push((
                api_version.to_owned(),
                (text(version, "/freshness") != "Stale").then_some(resources),
            ));
        }
    }
    Ok(versions)
}

/// Discovery as servers before Kubernetes 1.27 have it: one request for each API version.
async fn group_by_group(
    client: &Client,
    root: &str,
    document: &Value,
    room: &mut Room,
) -> Result<Vec<Version>, Error> {
    let core = items(document, "/versions").iter().filter_map(Value::as_str);
    let named = items(document, "/groups")
        .iter()
        .flat_map(|g| items(g, "/versions"))
        .map(|v| text(v, "/groupVersion"));
    let api_versions: Vec<String> = core.chain(named).map(String::from).collect();
    api_versions.iter().try_for_each(|it| room.hold_version(it))?;
    let (at_once, limit) = match client.is_guest() {
        true => (ASKED_OF_GUEST, LARGEST_OF_GUEST / ASKED_OF_GUEST),
        false => (usize::MAX, LARGEST),
    };
    let one = async |api_version: String| {
        let path = format!("{root}/{api_version}");
        let asked = client.fetch(Method::GET, &path, "application/json", None, limit);
        let body = timeout(Duration::from_secs(5), asked).await.ok().and_then(Result::ok);
        (api_version, body)
    };
    let asked: Vec<_> = api_versions.into_iter().map(one).collect();
    let mut answers = stream::iter(asked).buffered(at_once);
    let mut versions = Vec::new();
    while let Some((api_version, body)) = answers.next().await {
        let list = body.and_then(|it| client.parse(&it).ok());
        let resources = list.map(|it| listed(&api_version, items(&it, "/resources"), room));
        versions.push((api_version, resources.transpose()?));
    }
    Ok(versions)
}

fn listed(api_version: &str, entries: &[Value], room: &mut Room) -> Result<Vec<Resource>, Error> {
    let one = |entry: &Value| {
        let plural = text(entry, "/name");
        let parent =
            entries.iter().find(|other| Some(text(other, "/name")) == plural.split('/').next());
        let scope = Scope::namespaced_if(entry.get("namespaced") == Some(&Value::Bool(true)));
        resource(api_version, text(parent.unwrap_or(entry), "/kind"), plural, scope, entry)
    };
    entries.iter().map(|entry| room.hold(one(entry))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_subresource_of_an_old_server_has_its_parents_kind() {
        let entries = [
            json!({"name": "pods", "kind": "Pod"}),
            json!({"name": "pods/exec", "kind": "PodExecOptions"}),
        ];
        assert_eq!(listed("v1", &entries, &mut Room(ROOM_OF_GUEST)).unwrap()[1].kind, "Pod");
    }

    #[test]
    fn a_guest_has_room_for_many_crds_but_not_for_a_long_name_in_each() {
        let read = |groups: usize, name: &str, kinds: usize| {
            let verbs =
                ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
            let kind = json!({"resource": "gauges", "responseKind": {"kind": "Gauge"}, "verbs": verbs,
                "subresources": [{"subresource": "status", "verbs": ["get", "patch", "update"]}]});
            let version = json!({"version": "v1", "resources": vec![kind; kinds]});
            let group = json!({"metadata": {"name": name}, "versions": [version]});
            aggregated(&json!({"items": vec![group; groups]}), &mut Room(ROOM_OF_GUEST))
        };
        assert!(read(500, "metrics.example.com", 10).is_ok());
        assert!(matches!(read(1, &"m".repeat(100_000), 1000), Err(Error::TooLong(_))));
    }
}
