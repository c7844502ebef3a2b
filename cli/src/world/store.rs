//! Objects from files that stand in for a cluster's.

use std::{path::Path, sync::OnceLock};

use anyhow::Result;
use expr::{
    Packed, Packer,
    image::{DEFAULT_REGISTRY, Reference},
};
use policy_model::{Gvk, KindSelector, LookupError, Served, document};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    input::{files, load},
    world::kinds::Kinds,
};

#[derive(Default)]
pub struct Store {
    pub kinds: Kinds,
    objects: Vec<(Served, Value)>,
    /// The same objects, once a rule has listed any.
    packed: OnceLock<Vec<Packed>>,
    /// What registries would say.
    images: Vec<Value>,
}

/// A Context or ClusterResource file.
#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    spec: Listed,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    crds: Vec<String>,
    resources: Vec<Value>,
    images: Vec<Value>,
}

impl Store {
    pub fn add(&mut self, objects: Vec<Value>) {
        self.packed.take();
        objects.iter().for_each(|object| self.kinds.define(object));
        for mut object in objects {
            self.kinds.default_namespace(&mut object);
            self.objects.push((self.kinds.describe(Gvk::of(&object)), object));
        }
    }

    /// Adds a file of objects, or the objects that a Context or ClusterResource file lists.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        for document in files::read_all(&[path.to_owned()])? {
            if Gvk::of(&document.value).group != "cli.kyverno.io" {
                self.add(load::resources(vec![document])?);
                continue;
            }
            let Listing { spec } = document.parse()?;
            let crds: Vec<_> = spec.crds.iter().map(|crd| path.with_file_name(crd)).collect();
            self.add(load::resources(files::read_all(&crds)?)?);
            self.add(spec.resources);
            self.images.extend(spec.images);
        }
        Ok(())
    }

    /// The known kinds that are selected.
    pub fn served(&self, selector: &KindSelector) -> Vec<Served> {
        let mut served = Vec::new();
        for kind in self.objects.iter().map(|(kind, _)| kind).chain(self.kinds.defined()) {
            if selector.selects(kind) && !served.contains(kind) {
                served.push(kind.clone());
            }
        }
        served
    }

    /// The objects of a resource; an empty namespace stands for all.
    pub fn list(&self, group: &str, plural: &str, namespace: &str) -> impl Iterator<Item = &Value> {
        self.select(group, plural, namespace).map(|(_, object)| object)
    }

    /// The same, as rules get them.
    pub fn packed(
        &self,
        group: &str,
        plural: &str,
        namespace: &str,
    ) -> impl Iterator<Item = Packed> {
        let packed = self.packed.get_or_init(|| {
            let mut packer = Packer::default();
            self.objects.iter().map(|(_, object)| packer.pack(object)).collect()
        });
        self.select(group, plural, namespace)
            .filter_map(|(position, _)| packed.get(position).cloned())
    }

    fn select(
        &self,
        group: &str,
        plural: &str,
        namespace: &str,
    ) -> impl Iterator<Item = (usize, &Value)> {
        self.objects.iter().enumerate().filter_map(move |(position, (kind, object))| {
            let is_within = namespace.is_empty()
                || !kind.namespaced
                || document::metadata(object, "namespace") == namespace;
            (kind.gvk.group == group && kind.plural == plural && is_within)
                .then_some((position, object))
        })
    }

    pub fn get(&self, group: &str, plural: &str, namespace: &str, name: &str) -> Option<Value> {
        self.list(group, plural, namespace)
            .find(|object| document::metadata(object, "name") == name)
            .cloned()
    }

    pub fn image(&self, wanted: &Reference) -> Option<Value> {
        let name =
            |data: &Value| Reference::parse(data.get("image")?.as_str()?, DEFAULT_REGISTRY).ok();
        let mut data = self.images.iter().find(|data| name(data).as_ref() == Some(wanted))?.clone();
        for part in ["manifest", "config"] {
            document::map_mut(&mut data, part);
        }
        Some(data)
    }

    /// The data of a stored GlobalContextEntry that reads the API server.
    pub fn global_context(&self, name: &str) -> Option<Result<Packed, LookupError>> {
        let entry = self.get("kyverno.io", "globalcontextentries", "", name)?;
        if let Some(path) = entry.pointer("/spec/apiCall/urlPath").and_then(Value::as_str) {
            return Some(self.answer(path).map(Packed::from));
        }
        let listed = entry.pointer("/spec/kubernetesResource")?;
        let text = |key| listed.get(key).and_then(Value::as_str).unwrap_or_default();
        Some(Ok(self.packed(text("group"), text("resource"), text("namespace")).collect()))
    }

    /// What an API server would answer to a GET of `path`.
    pub fn answer(&self, path: &str) -> Result<Value, LookupError> {
        let unavailable = Err(LookupError::Unavailable("this API call"));
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (group, rest) = match segments.as_slice() {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => return unavailable,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        match *rest {
            [plural, name] => (self.get(group, plural, namespace, name))
                .ok_or_else(|| LookupError::Failed(format!("{plural} {name:?} not found"))),
            [plural] => {
                let mut items: Vec<_> = self.list(group, plural, namespace).collect();
                for (parameter, selector) in url::form_urlencoded::parse(query.as_bytes()) {
                    match &*parameter {
                        "labelSelector" => items.retain(|object| {
                            selects(&selector, |key| document::labels(object)?.get(key))
                        }),
                        "fieldSelector" => items.retain(|object| {
                            selects(&selector, |field| {
                                field.split('.').try_fold(*object, |value, key| value.get(key))
                            })
                        }),
                        _ => {}
                    }
                }
                Ok(json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": items}))
            }
            _ => unavailable,
        }
    }
}

/// Whether a selector in the API's syntax, such as `a=b,c notin (d,e),!f`, holds.
fn selects<'v>(selector: &str, read: impl Fn(&str) -> Option<&'v Value>) -> bool {
    let mut in_set = false;
    let terms = selector.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    terms.map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        let operators =
            [("!=", false), ("==", true), ("=", true), (" notin ", false), (" in ", true)];
        let found =
            operators.iter().find_map(|(mark, wanted)| Some((term.split_once(mark)?, *wanted)));
        let Some(((key, values), wanted)) = found else {
            return read(term.trim_start_matches('!')).is_some() != term.starts_with('!');
        };
        let mut values = values.trim().trim_matches(['(', ')']).split(',').map(str::trim);
        read(key.trim()).is_some_and(|value| values.any(|listed| value == listed)) == wanted
    })
}
