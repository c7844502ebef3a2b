//! Why a name of a kind selects nothing: a slip of the pen, a removed API, or a custom kind.

use expr::{did_you_mean, nearest, wildcard};

use crate::{
    frontend::catalog::Catalog,
    language::warning::Code,
    resource::{
        built_in,
        kinds::{KindSelector, Served},
    },
};

/// Kubernetes once had these, so they are no slips of the pen.
const REMOVED: [&str; 3] = ["extensions", "PodSecurityPolicy", "podsecuritypolicies"];

/// The part of a selector that is at fault.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wrong {
    Group,
    Version,
    /// The kind, the resource or the subresource.
    Name,
}

pub(super) struct Unknown {
    pub code: Code,
    pub wrong: Wrong,
    pub message: String,
    pub help: Option<String>,
}

impl Catalog<'_> {
    /// Why a selector selects nothing.
    pub(super) fn diagnose(&self, selector: &KindSelector) -> Unknown {
        let KindSelector { group, version, subresource, .. } = selector;
        let name = selector.name();
        let by_plural = selector.resource != "*";
        let known = self.known();
        let name_of =
            |it: &'_ Served| if by_plural { it.plural.clone() } else { it.gvk.kind.clone() };
        let in_group = || known.iter().filter(|it| wildcard::matches(group, &it.gvk.group));
        let same: Vec<_> = in_group().filter(|it| name_of(it) == name).collect();
        let error =
            |wrong, message, help| Unknown { code: Code::UnknownKind, wrong, message, help };
        if let Some(first) = same.first() {
            if !same.iter().any(|it| wildcard::matches(version, &it.gvk.version)) {
                let is_trial = ["alpha", "beta"].iter().any(|it| version.contains(it));
                let message = format!("`{name}` has no version `{version}`");
                let help = format!("it is served as `{}`", first.gvk.api_version());
                let code = if is_trial { Code::NeverMatches } else { Code::UnknownKind };
                return Unknown { code, ..error(Wrong::Version, message, Some(help)) };
            }
            let help = did_you_mean(subresource, same.iter().map(|it| it.subresource.as_str()));
            return error(
                Wrong::Name,
                format!("`{name}` has no subresource `{subresource}`"),
                help,
            );
        }
        if REMOVED.contains(&name) || REMOVED.contains(&group.as_str()) {
            let message = format!("Kubernetes no longer serves `{selector}`");
            return Unknown { code: Code::NeverMatches, ..error(Wrong::Name, message, None) };
        }
        // The group of a custom kind has a dot, and Kubernetes' own take no custom kinds.
        let is_closed = !wildcard::contains_wildcard(group) && !group.contains('.');
        let noun = if by_plural { "resource" } else { "kind" };
        if let Some(meant) = meant(name, in_group(), by_plural, is_closed) {
            let message = format!("there is no {noun} `{name}`");
            return error(Wrong::Name, message, Some(format!("did you mean `{meant}`?")));
        }
        let homes: Vec<_> =
            known.iter().filter(|it| name_of(it) == name).map(|it| it.gvk.group.as_str()).collect();
        let near = nearest(group, homes.iter().copied()).filter(|(_, edits)| *edits <= 2);
        let is_built_in = built_in::kinds().iter().any(|it| it.served.gvk.group == *group);
        if let Some(home) =
            near.map(|it| it.0).or(homes.first().copied().filter(|_| is_closed || is_built_in))
        {
            let message = format!("the group \"{group}\" has no {noun} `{name}`");
            return error(
                Wrong::Group,
                message,
                Some(format!("did you mean the group \"{home}\"?")),
            );
        }
        if is_closed {
            return error(
                Wrong::Name,
                format!("the group \"{group}\" has no {noun} `{name}`"),
                None,
            );
        }
        let (message, help) = match self.is_cluster() {
            true => (
                format!("the cluster does not serve `{selector}`, so its fields are not checked"),
                None,
            ),
            false => (
                format!("there is no schema for `{selector}`, so its fields are not checked"),
                Some("give its CustomResourceDefinition with --crd-paths, or use --cluster".into()),
            ),
        };
        Unknown { code: Code::NoSchema, wrong: Wrong::Name, message, help }
    }
}

/// The name that is a slip away, or that is the other form of the same. A custom kind may well
/// be two letters away from a known one.
fn meant<'s>(
    name: &str,
    known: impl Iterator<Item = &'s Served>,
    by_plural: bool,
    is_closed: bool,
) -> Option<&'s str> {
    let forms = known.map(|it| match by_plural {
        true => (it.plural.as_str(), it.gvk.kind.as_str()),
        false => (it.carried().kind.as_str(), it.plural.as_str()),
    });
    let forms: Vec<_> = forms.collect();
    let other_form = forms.iter().find(|(_, other)| other.eq_ignore_ascii_case(name));
    let near = nearest(name, forms.iter().map(|it| it.0));
    let near = near.filter(|(_, edits)| is_closed || *edits <= 1 + name.len() / 16);
    other_form.map(|it| it.0).or(near.map(|it| it.0)).filter(|meant| *meant != name)
}
