//! Names for kinds of resource: as a request states them, as a policy selects them, and as an
//! API server serves them.

use std::fmt;

use expr::wildcard;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A group, version and kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Gvk {
    /// From the `apiVersion` and `kind` that an object would carry.
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), kind: kind.into() }
    }

    /// The kind that an object says it has.
    pub fn of(object: &Value) -> Self {
        let text = |field| object.get(field).and_then(Value::as_str).unwrap_or_default();
        Self::new(text("apiVersion"), text("kind"))
    }

    /// The group and version as an object's `apiVersion`.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// The plural name that the kind is likely to have, where no API server can be asked.
    pub fn likely_plural(&self) -> String {
        let name = self.kind.to_lowercase();
        match name.strip_suffix('y') {
            _ if name == "endpoints" => name,
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if name.ends_with(['s', 'x']) || name.ends_with("ch") || name.ends_with("sh") => {
                name + "es"
            }
            _ => name + "s",
        }
    }

    /// Whether this is that kind of the core group.
    pub fn is_core(&self, kind: &str) -> bool {
        self.group.is_empty() && self.kind == kind
    }
}

impl fmt::Display for Gvk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.api_version(), self.kind)
    }
}

/// A group, version and plural resource name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Gvr {
    pub group: String,
    pub version: String,
    pub resource: String,
}

/// A resource, or one of its subresources, that an API server serves.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Served {
    /// For a subresource, the kind of its parent.
    pub gvk: Gvk,
    pub plural: String,
    pub namespaced: bool,
    /// Empty for the resource itself.
    pub subresource: String,
    /// What a subresource sends and returns, such as `autoscaling/v1/Scale`.
    pub subresource_kind: Option<Gvk>,
}

impl Served {
    /// The resource itself, if this is a subresource of it.
    pub fn parent(&self) -> Self {
        Self { subresource: String::new(), subresource_kind: None, ..self.clone() }
    }

    /// The kind of the objects that its requests carry.
    pub(crate) fn carried(&self) -> &Gvk {
        self.subresource_kind.as_ref().unwrap_or(&self.gvk)
    }

    /// Whether it is a subresource that serves something other than its parent, as `scale` does.
    /// Without discovery, only those that are built in are known to serve their parent.
    pub(crate) fn has_own_kind(&self) -> bool {
        match &self.subresource_kind {
            Some(own) => own.kind != self.gvk.kind,
            None => !matches!(&*self.subresource, "" | "status" | "resize" | "ephemeralcontainers"),
        }
    }
}

/// Kinds as a policy names them. Every part may hold wildcards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindSelector {
    pub group: String,
    pub version: String,
    pub kind: String,
    /// The plural name, by which the CEL kinds select.
    pub resource: String,
    pub subresource: String,
}

impl KindSelector {
    /// Reads `Kind`, `version/Kind` or `group/version/Kind`, each with an optional `/subresource`
    /// or `.subresource`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts: Vec<&str> = text.split('/').collect();
        let last = parts.pop()?;
        parts.extend(last.split('.'));
        let is_kind = |part: &str| part.starts_with(char::is_uppercase);
        let (group, version, kind, subresource) = match *parts.as_slice() {
            [kind] => ("*", "*", kind, ""),
            ["*", kind] if is_kind(kind) => ("*", "*", kind, ""),
            [version, kind] if is_version(version) => ("*", version, kind, ""),
            [kind, subresource] => ("*", "*", kind, subresource),
            ["*", version, kind] if is_kind(kind) => ("*", version, kind, ""),
            [version, kind, sub] if version == "*" || is_version(version) => {
                ("*", version, kind, sub)
            }
            [group, version, kind] => (group, version, kind, ""),
            [group, version, kind, subresource] => (group, version, kind, subresource),
            _ => return None,
        };
        (!kind.is_empty()).then(|| Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            resource: "*".into(),
            subresource: subresource.into(),
        })
    }

    /// From the `apiVersion` and `kind` of a target. An empty `apiVersion` stands for any.
    pub fn of(api_version: &str, kind: &str) -> Self {
        let (kind, subresource) = kind.split_once(['/', '.']).unwrap_or((kind, ""));
        let Gvk { group, version, kind } =
            Gvk::new(if api_version.is_empty() { "*/*" } else { api_version }, kind);
        Self { group, version, kind, resource: "*".into(), subresource: subresource.into() }
    }

    /// From an `apiVersion` and a plural name such as `pods` or `pods/exec`.
    pub fn of_resource(api_version: &str, resource: &str) -> Self {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        Self {
            resource: resource.into(),
            subresource: subresource.into(),
            ..Self::of(api_version, "*")
        }
    }

    /// Whether this selects a served resource or subresource.
    pub fn selects(&self, served: &Served) -> bool {
        wildcard::matches(&self.resource, &served.plural)
            && self.selects_parts(
                &served.gvk,
                &served.subresource,
                served.subresource_kind.as_ref(),
            )
    }

    /// A subresource is selected through its parent, or by a kind of its own such as `Scale`.
    pub(crate) fn selects_parts(&self, parent: &Gvk, subresource: &str, own: Option<&Gvk>) -> bool {
        let by_own_kind = |own: &Gvk| {
            self.subresource.is_empty() && own.kind == self.kind && own != parent && self.names(own)
        };
        (self.names(parent) && wildcard::matches(&self.subresource, subresource))
            || own.is_some_and(by_own_kind)
    }

    pub(crate) fn names(&self, gvk: &Gvk) -> bool {
        wildcard::matches(&self.kind, &gvk.kind)
            && wildcard::matches(&self.group, &gvk.group)
            && wildcard::matches(&self.version, &gvk.version)
    }

    /// Whether it selects subresources, through their parent or by a built-in kind of their own.
    pub fn is_subresource(&self) -> bool {
        let own = matches!(self.kind.as_str(), "Scale" | "Eviction" | "TokenRequest")
            || self.kind.ends_with("Options");
        !self.subresource.is_empty() || own
    }

    /// Whether it stands for many kinds.
    pub fn is_wildcard(&self) -> bool {
        wildcard::contains_wildcard(self.name())
    }

    /// The kind, or the plural name where it selects by that.
    pub fn name(&self) -> &str {
        if self.resource == "*" { &self.kind } else { &self.resource }
    }
}

impl From<&Gvk> for KindSelector {
    fn from(gvk: &Gvk) -> Self {
        let Gvk { group, version, kind } = gvk.clone();
        Self { group, version, kind, resource: "*".into(), subresource: String::new() }
    }
}

impl fmt::Display for KindSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grouped = !matches!(self.group.as_str(), "" | "*");
        if grouped {
            write!(f, "{}/", self.group)?;
        }
        if grouped || self.version != "*" {
            write!(f, "{}/", self.version)?;
        }
        f.write_str(self.name())?;
        if !self.subresource.is_empty() {
            write!(f, "/{}", self.subresource)?;
        }
        Ok(())
    }
}

fn is_version(text: &str) -> bool {
    text.strip_prefix('v').is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit() || c == '*') && !rest.contains('.')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_kind_is_read() {
        for (text, parts) in [
            ("Pod", ["*", "*", "Pod", ""]),
            ("v1/Pod", ["*", "v1", "Pod", ""]),
            ("Pod/exec", ["*", "*", "Pod", "exec"]),
            ("Pod.exec", ["*", "*", "Pod", "exec"]),
            ("*/scale", ["*", "*", "*", "scale"]),
            ("*/*", ["*", "*", "*", "*"]),
            ("v1/Pod/status", ["*", "v1", "Pod", "status"]),
            ("batch/*/CronJob", ["batch", "*", "CronJob", ""]),
            ("v1.example.com/v2/Kite", ["v1.example.com", "v2", "Kite", ""]),
            ("apps/v1/Deployment/scale", ["apps", "v1", "Deployment", "scale"]),
        ] {
            let s = KindSelector::parse(text).unwrap();
            assert_eq!([&*s.group, &s.version, &s.kind, &s.subresource], parts, "{text}");
        }
        assert_eq!(KindSelector::parse("a/b/c/d/e"), None);
    }

    #[test]
    fn a_subresource_is_selected_by_its_parent_or_its_own_kind() {
        let scale = Served {
            gvk: Gvk::new("apps/v1", "Deployment"),
            subresource: "scale".into(),
            subresource_kind: Some(Gvk::new("autoscaling/v1", "Scale")),
            ..Served::default()
        };
        let selects = |text| KindSelector::parse(text).unwrap().selects(&scale);
        assert!(selects("Deployment/scale") && selects("Scale") && selects("*/*"));
        assert!(!selects("Deployment") && !selects("*"));
    }
}
