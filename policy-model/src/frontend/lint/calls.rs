//! Look-ups from the API server: the shape of their replies, and the permission that they take.

use std::collections::BTreeSet;

use expr::{Shape, Template};
use serde_json::Value;

use super::{
    kinds::Matched,
    walk::{Walk, text},
};
use crate::{
    frontend::catalog::Catalog,
    language::warning::Code,
    lookup::right::Right,
    policy::kind::PolicyKind,
    resource::{built_in, kinds::KindSelector},
};

/// Stands for the text of a variable.
pub(super) const VARIABLE: &str = "\u{fffc}";

/// What the chart lets every controller read, beside policies.
const READABLE: [&str; 3] = ["configmaps", "customresourcedefinitions", "namespaces"];

impl Catalog<'_> {
    /// The shape of a stored object, or of a list of them.
    pub fn reply(&self, selector: &KindSelector, is_list: bool) -> Shape {
        let served = self.known().iter().filter(|it| selector.selects(it));
        let kinds: BTreeSet<_> = served.map(|it| it.carried().clone()).collect();
        let object = if selector.is_wildcard() { Shape::Any } else { self.shape(&kinds) };
        let list = [
            ("apiVersion", Shape::Text),
            ("kind", Shape::Text),
            ("metadata", Shape::Any),
            ("items", Shape::list(object.clone())),
        ];
        if is_list { Shape::record("a list of objects", list) } else { object }
    }
}

impl Walk<'_> {
    /// The shape of the reply to an `apiCall`.
    pub fn api_call(&mut self, call: &Value) -> Shape {
        let written = text(call, "urlPath");
        let path = Template::compile(written).map(|it| it.skeleton(VARIABLE)).unwrap_or_default();
        let path = path.split('?').next().unwrap_or_default();
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let (version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Shape::Any,
        };
        let (resource, is_list) = match rest {
            ["namespaces", _, part @ ("status" | "finalize")] => {
                (format!("namespaces/{part}"), false)
            }
            ["namespaces", _, resource] | [resource] => ((*resource).to_owned(), true),
            ["namespaces", _, resource, _] | [resource, _] => ((*resource).to_owned(), false),
            ["namespaces", _, resource, _, part, ..] | [resource, _, part, ..] => {
                (format!("{resource}/{part}"), false)
            }
            [] => return Shape::Any,
        };
        if version.contains(VARIABLE) || resource.contains(VARIABLE) {
            return Shape::Any;
        }
        let is_post = text(call, "method") == "POST";
        let verb = if is_post {
            "create"
        } else if is_list {
            "list"
        } else {
            "get"
        };
        let selector = KindSelector::of_resource(&version, &resource);
        self.at("urlPath", |w| {
            let before = w.found.len();
            w.look_up(verb, &selector);
            w.found.iter_mut().skip(before).for_each(|it| _ = it.word(written, &selector.resource));
        });
        self.catalog.reply(&selector, is_list && !is_post)
    }

    /// [`Self::look_up`] for the first of some kinds, which is the one that Kanon reads.
    pub fn look_up_kinds(&mut self, verb: &str, kinds: &Matched) {
        if let Some(kind) = kinds.served.first() {
            self.look_up(verb, &KindSelector::of_resource(&kind.gvk.api_version(), &kind.plural));
        }
    }

    /// Checks that the resource exists, and that Kanon may read it.
    pub fn look_up(&mut self, verb: &str, selector: &KindSelector) {
        let before = self.found.len();
        // Subresources such as `log` and `proxy` give no object, and not all of them are listed.
        self.selected(&KindSelector { subresource: String::new(), ..selector.clone() }, |_| {
            Vec::new()
        });
        let KindSelector { group, resource, subresource, .. } = selector;
        let mut own = PolicyKind::ALL.iter().chain(PolicyKind::EXCEPTIONS);
        let reads = verb != "create";
        if self.found.iter().skip(before).any(|it| it.code != Code::NoSchema)
            || if reads {
                READABLE.contains(&resource.as_str())
            } else {
                resource == "subjectaccessreviews"
            }
            || reads && own.any(|it| it.group == group && it.plural == resource)
            || reads
                && self.may_view
                && built_in::kinds().iter().any(|it| it.is_viewable && selector.selects(&it.served))
        {
            return;
        }
        let resource = format!("{resource}/{subresource}");
        let right = Right::new(verb, group, resource.trim_end_matches('/'), "");
        let name = format!("{}.{group}", right.resource);
        let message =
            format!("Kanon needs the permission to {verb} {}", name.trim_end_matches('.'));
        let help = "grant it in the chart's `rbac.clusterRole.extraResources`, for each controller that runs the rule";
        self.report(Code::NeedsPermission, message).help(help.to_owned()).right = Some(right);
    }
}
