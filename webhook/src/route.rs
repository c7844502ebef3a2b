//! The path of a webhook for resources, which says whom it serves.
//!
//! The API server and each replica learn of an edit at different times. So that a policy is
//! evaluated once all the same, the path decides and not the policy's own settings.

use std::sync::Arc;

use policy_model::{Action, Policy, PolicyKind, Rounds, Webhooks};

use crate::flags::Flags;

/// A guest's paths are home's, after this and its name.
pub const GUEST_PREFIX: &str = "/cluster/";

/// The guest that a path names, if any, and the rest.
pub fn split_guest(path: &str) -> (Option<&str>, &str) {
    let parts = path.strip_prefix(GUEST_PREFIX).and_then(|it| it.split_at_checked(it.find('/')?));
    parts.map_or((None, path), |(guest, rest)| (Some(guest), rest))
}

/// The API server's two rounds of admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    /// The rounds in which rules with this action see a request.
    pub fn of(action: Action) -> &'static [Self] {
        match action {
            Action::Mutate => &[Self::Mutate],
            Action::Validate | Action::Generate | Action::MutateExisting => &[Self::Validate],
            Action::VerifyImages => &[Self::Mutate, Self::Validate],
            Action::Delete => &[],
        }
    }

    /// Whether a kind has a path of its own in this round.
    pub fn has_path_for(self, kind: &PolicyKind) -> bool {
        matches!(
            (kind.webhooks, self),
            (Webhooks::Named(Rounds::Both), _)
                | (Webhooks::Named(Rounds::Mutating), Self::Mutate)
                | (Webhooks::Named(Rounds::Validating), Self::Validate)
        )
    }

    fn named(word: &str) -> Option<Self> {
        [Self::Mutate, Self::Validate].into_iter().find(|phase| phase.word() == word)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// Names or UIDs of policies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names(Arc<[String]>);

impl Names {
    pub fn contains(&self, name: &str) -> bool {
        self.0.binary_search_by(|it| it.as_str().cmp(name)).is_ok()
    }

    fn after<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a str> {
        (!self.0.is_empty()).then_some(word).into_iter().chain(self.iter())
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut names: Vec<_> = names.into_iter().map(String::from).collect();
        names.sort();
        Self(names.into())
    }
}

/// The policies that a webhook serves.
#[derive(Clone, Debug, PartialEq)]
pub enum Audience {
    /// The `kyverno.io` policies whose status names this webhook. Kyverno fixes the path, so it
    /// lists only those that are moving in or out, by UID.
    Shared {
        with: Names,
        without: Names,
    },
    /// One policy of a family, by its key.
    Own(&'static str, String),
    /// Policies of one CEL kind, by name or UID.
    Named(&'static PolicyKind, Names),
    /// Every policy of a CEL family.
    Family(&'static str),
    /// Policies of any kind, by UID.
    Listed(Names),
    /// The rules for Pods, on the subresources that change a Pod's spec.
    Pods,
    All,
}

/// One webhook for resources.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub phase: Phase,
    /// `None` if the path does not say.
    pub fail_closed: Option<bool>,
    pub audience: Audience,
    /// Whether it serves just the rules that need the request in another version.
    pub converted: bool,
}

/// Whether an error in this policy denies the request.
pub fn fails_closed(policy: &Policy, flags: &Flags) -> bool {
    policy.settings().fail_closed && !flags.force_failure_policy_ignore
}

pub fn failure_word(closed: bool) -> &'static str {
    if closed { "fail" } else { "ignore" }
}

fn kind_of(family: &str) -> Option<&'static PolicyKind> {
    PolicyKind::ALL.iter().find(|kind| !family.is_empty() && kind.family == family)
}

impl Route {
    /// The inverse of [`Self::path`].
    pub fn parse(path: &str) -> Option<Self> {
        let segments: Vec<&str> = path.strip_prefix('/')?.split('/').collect();
        let converted = segments.first() == Some(&"converted");
        let (first, rest) = segments.get(usize::from(converted)..)?.split_first()?;
        let names = |names: &[&str]| names.iter().copied().collect();
        if let Some(kind) = kind_of(first) {
            let (phase, rest) = match (kind.webhooks, rest.split_first()) {
                (Webhooks::Named(Rounds::Both), Some((word, rest))) => (Phase::named(word)?, rest),
                (Webhooks::Named(Rounds::Mutating), _) => (Phase::Mutate, rest),
                _ => (Phase::Validate, rest),
            };
            let audience = Audience::Named(kind, names(rest));
            return Some(Self { phase, fail_closed: None, audience, converted });
        }
        let (fail_closed, rest) = match rest {
            [] => (None, rest),
            ["fail", rest @ ..] => (Some(true), rest),
            ["ignore", rest @ ..] => (Some(false), rest),
            _ => return None,
        };
        let audience = match rest {
            [] | ["with" | "without", ..] => {
                let mut parts = rest.splitn(2, |it| *it == "without");
                let with = parts.next().and_then(|it| it.get(1..)).unwrap_or_default();
                Audience::Shared {
                    with: names(with),
                    without: names(parts.next().unwrap_or_default()),
                }
            }
            ["finegrained", key @ ..] => Audience::Own("", key.join("/")),
            ["only", uids @ ..] => Audience::Listed(names(uids)),
            ["pods"] => Audience::Pods,
            ["all"] => Audience::All,
            [family] => Audience::Family(kind_of(family)?.family),
            [family, "finegrained", key @ ..] => {
                Audience::Own(kind_of(family)?.family, key.join("/"))
            }
            _ => return None,
        };
        Some(Self { phase: Phase::named(first)?, fail_closed, audience, converted })
    }

    pub fn path(&self) -> String {
        let mut segments = vec![self.phase.word(), self.fail_closed.map_or("", failure_word)];
        match &self.audience {
            Audience::Shared { with, without } => {
                segments.extend(with.after("with").chain(without.after("without")));
            }
            Audience::Own(family, key) => segments.extend([family, "finegrained", key]),
            Audience::Named(kind, names) => {
                segments = vec![kind.family];
                let has_both = kind.webhooks == Webhooks::Named(Rounds::Both);
                segments.extend(has_both.then_some(self.phase.word()));
                segments.extend(names.iter());
            }
            Audience::Family(family) => segments.push(family),
            Audience::Listed(uids) => segments.extend(uids.after("only")),
            Audience::Pods => segments.push("pods"),
            Audience::All => segments.push("all"),
        }
        let segments = self.converted.then_some("converted").into_iter().chain(segments);
        segments.filter(|it| !it.is_empty()).flat_map(|it| ["/", it]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reads_back_as_its_route() {
        for path in [
            "/validate",
            "/mutate/ignore",
            "/mutate/fail/with/1/2/without/3",
            "/mutate/fail/without/3",
            "/converted/validate/fail/with/1",
            "/validate/fail/finegrained/team/finegrained",
            "/validate/fail/only/1/2",
            "/validate/ignore/pods",
            "/mutate/fail/all",
            "/vpol/a/b",
            "/converted/nmpol/a/b",
            "/ivpol/mutate/a/b",
            "/validate/fail/mpol",
            "/validate/fail/nmpol/finegrained/team/a",
        ] {
            assert_eq!(Route::parse(path).unwrap().path(), path);
        }
        for path in ["/validated", "/converted", "/validate/fail/other", ""] {
            assert_eq!(Route::parse(path), None);
        }
    }
}
