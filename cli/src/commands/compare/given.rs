//! The requests that the user hands over, in files or as a cluster's objects.

use anyhow::Result;
use policy_model::{Catalog, Gvk, Request, Served, document, object};
use serde_json::Value;

use super::side::Side;
use crate::{
    input::{files, manifests, matchable, remote::Remote},
    judge::Subject,
    output::warn,
    world::{kinds::Kinds, live::Cluster},
};

/// How much of a cluster is taken, as JSON.
const MOST_BYTES: usize = 64 << 20;

pub fn read(arguments: &[String], sides: [&Side; 2], remote: &mut Remote) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for (argument, path) in arguments.iter().zip(remote.resolve(arguments)?) {
        let documents = manifests::select(files::search(&path)?)?;
        anyhow::ensure!(!documents.is_empty(), "no resource in {argument}");
        sides.iter().try_for_each(|side| matchable::check(&documents, &side.set))?;
        for document in documents {
            subjects.push(match Gvk::of(&document.value).group.as_str() {
                "admission.k8s.io" => Subject::review(document)?,
                _ => Subject::resource(document.value),
            });
        }
    }
    Ok(subjects)
}

/// A resource is created.
pub fn requests(subjects: Vec<Subject>, catalog: &Catalog<'_>) -> Vec<(Served, Request)> {
    let request = |Subject { object, request, .. }| match request {
        Some(request) => (resource(&request, catalog), *request),
        None => creation(object, catalog),
    };
    subjects.into_iter().map(request).collect()
}

fn creation(mut object: Value, catalog: &Catalog<'_>) -> (Served, Request) {
    let gvk = Gvk::of(&object);
    let own = catalog.known().iter().find(|it| it.gvk == gvk && it.subresource.is_empty());
    let carrier = catalog.known().iter().find(|it| it.subresource_kind.as_ref() == Some(&gvk));
    let served = own.or(carrier).cloned().unwrap_or_else(|| Kinds::default().describe(gvk));
    if let Some(Value::Object(metadata)) = document::map_mut(&mut object, "metadata") {
        metadata.remove("managedFields");
        let stated =
            metadata.remove("namespace").filter(|it| it.as_str().is_some_and(|it| !it.is_empty()));
        if served.namespaced {
            metadata.insert("namespace".into(), stated.unwrap_or("default".into()));
        }
    }
    let request = Request::for_stored(&served, object);
    (served, request)
}

fn resource(request: &Request, catalog: &Catalog<'_>) -> Served {
    let is_it = |it: &&Served| {
        (&it.gvk.group, &it.gvk.version) == (&request.resource.group, &request.resource.version)
            && it.plural == request.resource.resource
            && it.subresource == request.sub_resource
    };
    catalog.known().iter().find(is_it).cloned().unwrap_or_else(|| Served {
        gvk: request.kind.clone(),
        plural: request.resource.resource.clone(),
        namespaced: !request.home_namespace().is_empty(),
        subresource: request.sub_resource.clone(),
        subresource_kind: (!request.sub_resource.is_empty()).then(|| request.kind.clone()),
    })
}

/// The objects of the kinds that the rules match, with an equal share of the memory for each kind.
pub fn list(
    cluster: &Cluster,
    sides: [&Side; 2],
    catalog: &Catalog<'_>,
) -> Result<Vec<(Served, Request)>> {
    let mut resources = cluster.matched(sides.iter().flat_map(|it| it.set.rules()));
    // A difference is printed, and inputs are saved.
    if resources.extract_if(.., |it| it.group.is_empty() && it.kind == "Secret").count() > 0 {
        warn("the cluster's Secrets are not tried, since a difference would show their data");
    }
    let mut all = Vec::new();
    for resource in &resources {
        let mut bytes = 0;
        for page in cluster.pages(resource, "") {
            if bytes > MOST_BYTES / resources.len() {
                warn(format_args!("only the first {bytes} bytes of {resource} are tried"));
                break;
            }
            for object in page?.into_iter().filter(|it| object::unreadable(it).is_none()) {
                bytes += object.to_string().len();
                all.push(creation(object, catalog));
            }
        }
    }
    Ok(all)
}
