//! Resolves the kinds that a policy names, to those that exist.

use std::{collections::BTreeSet, sync::Arc};

use expr::{Listed, Shape, wildcard};
use serde_json::Value;

use super::{
    unknown::{Unknown, Wrong},
    walk::{Walk, text, texts},
};
use crate::{
    language::warning::Code,
    resource::{
        built_in,
        kinds::{KindSelector, Served},
    },
};

/// Further entries of one list are not looked up.
const MOST_RESOURCES: usize = 64;

/// What some kinds in a policy stand for.
#[derive(Clone, Default)]
pub(super) struct Matched {
    pub served: BTreeSet<Served>,
    /// The names, with wildcards, of further kinds that are not known.
    pub others: BTreeSet<String>,
}

impl Matched {
    pub fn open() -> Self {
        Self::named("*")
    }

    fn named(name: &str) -> Self {
        Self { others: [name.into()].into(), ..Self::default() }
    }

    pub fn add(&mut self, other: Self) {
        self.served.extend(other.served);
        self.others.extend(other.others);
    }

    pub fn is_open(&self) -> bool {
        !self.others.is_empty()
    }

    /// Whether it is sure that each of them passes `test`.
    pub fn all(&self, test: impl Fn(&Served) -> bool) -> bool {
        !self.is_open() && !self.served.is_empty() && self.served.iter().all(test)
    }
}

impl Walk<'_> {
    pub fn shape_of(&mut self, matched: &Matched) -> Shape {
        if matched.is_open() || matched.served.is_empty() {
            return self.any_object();
        }
        let kinds: BTreeSet<_> = matched.served.iter().map(|it| it.carried().clone()).collect();
        let shape = self.catalog.shape(&kinds);
        let custom = kinds.iter().filter(|it| built_in::schema(it).is_none());
        let custom: Vec<_> = custom.map(|it| format!("`{it}`")).collect();
        if matches!(shape, Shape::Any) && !custom.is_empty() {
            let message = format!(
                "for want of a schema, the fields of {} are not checked",
                custom.join(" and ")
            );
            self.report(Code::NoSchema, message).on_key();
            return self.any_object();
        }
        shape
    }

    /// Every kind has the same metadata.
    fn any_object(&self) -> Shape {
        let metadata = self.catalog.core("Pod").field("metadata").unwrap_or_default();
        let fields = vec![("metadata".into(), metadata)];
        Shape::Record(Arc::new(Listed { name: "an object", fields, is_open: true }))
    }

    fn resolve(&self, selector: &KindSelector) -> Matched {
        match selector.is_wildcard() {
            true => Matched::named(selector.name()),
            false => {
                let served = self.catalog.known().iter().filter(|it| selector.selects(it));
                Matched { served: served.cloned().collect(), ..Matched::default() }
            }
        }
    }

    /// The field at hand, which is written as `[group/][version/]Kind[/subresource]`.
    pub fn kind(&mut self, written: &Value) -> Matched {
        let literal = written.as_str().filter(|it| !it.contains("{{"));
        let Some(selector) = literal.and_then(KindSelector::parse) else { return Matched::open() };
        self.selected(&selector, |_| Vec::new())
    }

    /// The `apiVersion` and `kind` in a map. Without a version, a kind of any group is meant.
    pub fn typed(&mut self, holder: &Value) -> Matched {
        let [version, kind] = ["apiVersion", "kind"].map(|key| text(holder, key));
        if kind.is_empty() || [version, kind].iter().any(|it| it.contains("{{")) {
            return Matched::open();
        }
        let field = |wrong| if wrong == Wrong::Name { "kind" } else { "apiVersion" };
        self.selected(&KindSelector::of(version, kind), |wrong| vec![field(wrong).into()])
    }

    /// `keys` leads from the field at hand to the part that is wrong.
    pub fn selected(
        &mut self,
        selector: &KindSelector,
        keys: impl Fn(Wrong) -> Vec<String>,
    ) -> Matched {
        let matched = self.resolve(selector);
        if matched.is_open() || !matched.served.is_empty() {
            return matched;
        }
        let Unknown { code, wrong, message, help } = self.catalog.diagnose(selector);
        self.report(code, message).help(help).keys.extend(keys(wrong));
        // A slip of the pen may stand for any name.
        if code == Code::NoSchema { Matched::named(selector.name()) } else { Matched::open() }
    }

    /// One of Kubernetes' resource rules. Its lists stand for all their combinations, so a resource
    /// is unknown only if none of its exists.
    pub fn resource_rule(&mut self, rule: &Value) -> Matched {
        let [groups, versions, resources] =
            ["apiGroups", "apiVersions", "resources"].map(|it| texts(rule, it));
        let is_listed =
            |list: &[&str], name: &str| list.iter().any(|it| wildcard::matches(it, name));
        let mut matched = Matched::default();
        for (index, resource) in resources.iter().enumerate().take(MOST_RESOURCES) {
            let mut found = self.resolve(&KindSelector::of_resource("", resource));
            found.served.retain(|it| is_listed(&groups, &it.gvk.group));
            let elsewhere = found.served.first().map(|it| it.gvk.group.clone());
            found.served.retain(|it| is_listed(&versions, &it.gvk.version));
            if found.served.is_empty() && !found.is_open() {
                found = self.unknown_resource(elsewhere, [&groups, &versions], resource, index);
            }
            matched.add(found);
        }
        if resources.len() > MOST_RESOURCES {
            matched.add(Matched::open());
        }
        matched
    }

    /// Reports the likeliest of the groups: the one that has the resource, or else a custom one.
    fn unknown_resource(
        &mut self,
        group: Option<String>,
        [groups, versions]: [&[&str]; 2],
        resource: &str,
        index: usize,
    ) -> Matched {
        let select = |group: &str| {
            let version = versions.first().unwrap_or(&"*");
            KindSelector::of_resource(&format!("{group}/{version}"), resource)
        };
        let candidates = groups.iter().enumerate().take(MOST_RESOURCES);
        let candidates = candidates
            .filter(|(_, it)| group.as_deref().is_none_or(|own| own == **it || **it == "*"));
        let diagnosed = candidates.map(|(at, group)| (at, self.catalog.diagnose(&select(group))));
        let likeliest = diagnosed
            .max_by_key(|(_, it)| (it.code.severity(), it.help.is_some(), it.wrong == Wrong::Name));
        if let Some((at, Unknown { code, wrong, message, help })) = likeliest {
            let (list, index) = match wrong {
                Wrong::Name => ("resources", index),
                Wrong::Group => ("apiGroups", at),
                Wrong::Version => ("apiVersions", 0),
            };
            self.report(code, message).help(help).keys.extend([list.into(), index.to_string()]);
        }
        Matched::open()
    }
}
