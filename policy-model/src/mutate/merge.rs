//! Strategic merge: maps merge by key, and so do the lists of built-in kinds that Kubernetes
//! gives a merge key. Other lists are replaced.

use serde_json::{Map, Value};

use crate::Gvk;

/// Which lists of a kind merge.
#[derive(Clone, Copy)]
pub(super) struct Schema {
    built_in: bool,
    service_account: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ListKind {
    Replaced,
    /// Scalars, of which the union is kept.
    Set,
    /// Patched elements move to the front, as they do in Kyverno.
    Keyed(&'static str),
    /// Existing elements keep their place, because order has meaning.
    KeyedInPlace(&'static str),
}

impl Schema {
    pub const BUILT_IN: Self = Self { built_in: true, service_account: false };

    pub fn is_built_in(self) -> bool {
        self.built_in
    }
    pub fn of(object: &Value) -> Self {
        let Gvk { group, kind, .. } = Gvk::of(object);
        let built_in = matches!(
            group.as_str(),
            "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy"
        ) || group
            .strip_suffix(".k8s.io")
            .is_some_and(|name| !name.contains('.') || name == "rbac.authorization");
        Self { built_in, service_account: kind == "ServiceAccount" }
    }

    /// How the list under `field` of `parent` merges.
    pub fn list(self, parent: &str, field: &str) -> ListKind {
        match (parent, field) {
            _ if !self.built_in => ListKind::Replaced,
            (_, "imagePullSecrets") if self.service_account => ListKind::Replaced,
            (_, "finalizers") if parent == "metadata" => ListKind::Set,
            (_, "podCIDRs") => ListKind::Set,
            (_, "initContainers") => ListKind::KeyedInPlace("name"),
            ("containers" | "initContainers" | "ephemeralContainers", "ports") => {
                ListKind::KeyedInPlace("containerPort")
            }
            ("spec", "ports") => ListKind::KeyedInPlace("port"),
            (_, "topologySpreadConstraints") => ListKind::KeyedInPlace("topologyKey"),
            (
                _,
                "containers"
                | "ephemeralContainers"
                | "env"
                | "volumes"
                | "imagePullSecrets"
                | "secrets"
                | "webhooks"
                | "drivers"
                | "resourceClaims"
                | "schedulingGates",
            ) => ListKind::Keyed("name"),
            (_, "volumeMounts") => ListKind::Keyed("mountPath"),
            (_, "volumeDevices") => ListKind::Keyed("devicePath"),
            (_, "hostAliases" | "podIPs") => ListKind::Keyed("ip"),
            (_, "ownerReferences") => ListKind::Keyed("uid"),
            ("status", "conditions" | "addresses") => ListKind::Keyed("type"),
            _ => ListKind::Replaced,
        }
    }

    /// Merges a patch without anchors into `target`, which lies under `field` of `parent`.
    pub fn merge(
        self,
        target: &mut Value,
        patch: &Value,
        parent: &str,
        field: &str,
    ) -> Result<(), String> {
        match patch {
            Value::Object(entries) => {
                let mut map = match target.take() {
                    Value::Object(map) if directive(patch) != Some("replace") => map,
                    _ => Map::new(),
                };
                for (key, value) in entries.iter().filter(|(key, _)| *key != DIRECTIVE) {
                    if value.is_null() || directive(value) == Some("delete") {
                        map.remove(key);
                    } else {
                        self.merge(map.entry(key).or_insert(Value::Null), value, field, key)?;
                    }
                }
                *target = map.into();
            }
            Value::Array(items) => {
                let existing =
                    if let Value::Array(existing) = target.take() { existing } else { Vec::new() };
                *target = self.merge_list(existing, items, parent, field)?.into();
            }
            scalar => *target = scalar.clone(),
        }
        Ok(())
    }

    fn merge_list(
        self,
        mut rest: Vec<Value>,
        patch: &[Value],
        parent: &str,
        field: &str,
    ) -> Result<Vec<Value>, String> {
        let is_marker = |item: &&Value| {
            item.as_object().is_some_and(|map| map.len() == 1) && directive(item).is_some()
        };
        let items = patch.iter().filter(|item| !is_marker(item));
        let kind = match patch.iter().find(is_marker).and_then(directive) {
            Some("delete") => return Ok(Vec::new()),
            Some("replace") => ListKind::Replaced,
            _ => self.list(parent, field),
        };
        let key = match kind {
            ListKind::Replaced => return Ok(items.cloned().collect()),
            ListKind::Set => {
                return Ok(items
                    .cloned()
                    .chain(rest.into_iter().filter(|it| !patch.contains(it)))
                    .collect());
            }
            ListKind::Keyed(key) | ListKind::KeyedInPlace(key) => key,
        };
        let mut front: Vec<Value> = Vec::new();
        for item in items {
            if item.get(key).is_none() && !rest.is_empty() {
                return Err(format!(
                    "an element of {field} has no {key}, by which that list is merged"
                ));
            }
            let position = rest.iter().position(|existing| same_element(existing, item, key));
            let element = match position {
                _ if directive(item) == Some("delete") => {
                    rest.retain(|existing| !same_element(existing, item, key));
                    continue;
                }
                Some(position) if kind == ListKind::KeyedInPlace(key) => rest.get_mut(position),
                Some(position) => Some(front.push_mut(rest.remove(position))),
                None => match front.iter().position(|earlier| same_element(earlier, item, key)) {
                    Some(position) => front.get_mut(position),
                    None => Some(front.push_mut(Value::Null)),
                },
            };
            element.map_or(Ok(()), |element| self.merge(element, item, parent, field))?;
        }
        front.append(&mut rest);
        Ok(front)
    }
}

pub(super) const DIRECTIVE: &str = "$patch";

fn directive(patch: &Value) -> Option<&str> {
    patch.get(DIRECTIVE)?.as_str()
}

/// Ports and spread constraints have a second key, which counts where both state it.
fn same_element(existing: &Value, patch: &Value, key: &str) -> bool {
    let agree = |key| existing.get(key).zip(patch.get(key)).is_none_or(|(a, b)| a == b);
    patch.get(key).is_some()
        && existing.get(key) == patch.get(key)
        && agree("protocol")
        && agree("whenUnsatisfiable")
}
