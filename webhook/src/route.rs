//! Which webhook serves which policy. Registration and the server both ask here, so they cannot disagree.

use std::{collections::BTreeSet, sync::Arc};

use policy_model::{Action, Policy, PolicyKind};

use crate::flags::Flags;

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

    fn of_kind(kind: &PolicyKind) -> Self {
        if kind.mutates() { Self::Mutate } else { Self::Validate }
    }

    fn named(word: &str) -> Option<Self> {
        [Self::Mutate, Self::Validate].into_iter().find(|phase| phase.word() == word)
    }

    fn word(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// The most policies that a path names. A request's headers have a limit, and its path is one.
const MAX_NAMED: usize = 32;

/// One webhook for resources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub phase: Phase,
    /// That of the kinds of policy that it serves.
    pub family: &'static str,
    /// The key of the one policy that it serves, if that has a webhook of its own.
    pub policy: Option<String>,
    /// `None` serves policies of both failure policies.
    pub fail_closed: Option<bool>,
    /// If the path that was called names policies, it serves just those.
    named: Option<Arc<[String]>>,
}

/// Whether an error in this policy denies the request.
pub fn fails_closed(policy: &Policy, flags: &Flags) -> bool {
    policy.settings().fail_closed && !flags.force_failure_policy_ignore
}

impl Route {
    /// The webhook that the `kyverno.io` policies of one failure policy share.
    pub fn shared(phase: Phase, fail_closed: Option<bool>) -> Self {
        Self { phase, family: "", policy: None, fail_closed, named: None }
    }

    /// The webhook of a policy.
    pub fn of(phase: Phase, policy: &Policy, flags: &Flags) -> Self {
        Self {
            family: policy.kind().family,
            policy: policy.settings().own_webhook.then(|| policy.key()),
            ..Self::shared(phase, Some(fails_closed(policy, flags)))
        }
    }

    /// The inverse of [`Self::path`].
    pub fn parse(path: &str) -> Option<Self> {
        let kind_of = |family: &str| {
            PolicyKind::ALL.iter().find(|kind| !family.is_empty() && kind.family == family)
        };
        let segments: Vec<&str> = path.strip_prefix('/')?.split('/').collect();
        let (first, rest) = segments.split_first()?;
        if let Some(kind) = kind_of(first) {
            let (phase, rest) = match rest.split_first() {
                Some((word, rest)) if kind.has_both_rounds() => (Phase::named(word)?, rest),
                _ => (Phase::of_kind(kind), rest),
            };
            let named = Some(rest.iter().map(|name| (*name).to_owned()).collect());
            return Some(Self { family: kind.family, named, ..Self::shared(phase, None) });
        }
        let phase = Phase::named(first)?;
        let (fail_closed, rest) = match rest {
            [] => (None, rest),
            ["fail", rest @ ..] => (Some(true), rest),
            ["ignore", rest @ ..] => (Some(false), rest),
            _ => return None,
        };
        let (family, rest) =
            match rest.split_first().and_then(|(first, rest)| Some((kind_of(first)?.family, rest)))
            {
                Some(found) => found,
                None => ("", rest),
            };
        let policy = match rest {
            [] => None,
            ["finegrained", key @ ..] => Some(key.join("/")),
            _ => return None,
        };
        Some(Self { family, policy, ..Self::shared(phase, fail_closed) })
    }

    pub fn serves(&self, policy: &Policy, flags: &Flags) -> bool {
        policy.settings().admission
            && policy.kind().family == self.family
            && match (&self.named, &self.policy) {
                (Some(names), _) => names.iter().any(|name| name == policy.name()),
                (None, Some(key)) => *key == policy.key(),
                (None, None) => {
                    !policy.settings().own_webhook
                        && self
                            .fail_closed
                            .is_none_or(|closed| closed == fails_closed(policy, flags))
                }
            }
    }

    /// Whether its kinds have a webhook in each round, which their paths and names then tell apart.
    pub fn is_paired(&self) -> bool {
        PolicyKind::ALL.iter().any(|kind| kind.family == self.family && kind.has_both_rounds())
    }

    fn failure(&self) -> &'static str {
        if self.fail_closed == Some(false) { "ignore" } else { "fail" }
    }

    /// `names` are those of the policies that it serves, which the paths of the CEL kinds list.
    pub fn path(&self, names: &BTreeSet<&str>) -> String {
        let of_family =
            |kind: &PolicyKind| kind.family == self.family && Phase::of_kind(kind) == self.phase;
        if !self.family.is_empty()
            && names.len() <= MAX_NAMED
            && (self.is_paired() || PolicyKind::ALL.iter().any(of_family))
        {
            return (self.is_paired().then_some(self.phase.word()).iter().chain(names))
                .fold(format!("/{}", self.family), |path, name| format!("{path}/{name}"));
        }
        let own = self.policy.as_ref().map(|key| format!("finegrained/{key}")).unwrap_or_default();
        let segments = [self.phase.word(), self.failure(), self.family, &own];
        segments
            .iter()
            .filter(|segment| !segment.is_empty())
            .map(|segment| format!("/{segment}"))
            .collect()
    }

    /// The name that users see in a denial.
    pub fn name(&self) -> String {
        let own = self
            .policy
            .as_ref()
            .map(|key| format!("-finegrained-{}", key.replace('/', "-")))
            .unwrap_or_default();
        let stem = match self.family {
            "" => self.phase.word().to_owned(),
            family if self.is_paired() => format!("{family}.{}", self.phase.word()),
            family => format!("{family}.validate"),
        };
        format!("{stem}.kyverno.svc-{}{own}", self.failure())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reads_back_as_its_route() {
        let names = BTreeSet::from(["a", "b"]);
        for path in [
            "/mutate/ignore",
            "/validate/fail/finegrained/team/finegrained",
            "/vpol/a/b",
            "/nmpol/a/b",
            "/ivpol/mutate/a/b",
            "/validate/fail/mpol",
        ] {
            assert_eq!(Route::parse(path).unwrap().path(&names), path);
        }
        assert_eq!(Route::parse("/validate").unwrap().fail_closed, None);
        assert_eq!(Route::parse("/validated"), None);
    }

    #[test]
    fn many_policies_share_a_path_without_names() {
        let names: Vec<_> = (0..=MAX_NAMED).map(|number| number.to_string()).collect();
        let route = Route { family: "vpol", ..Route::shared(Phase::Validate, Some(true)) };
        assert_eq!(
            Route::parse(&route.path(&names.iter().map(String::as_str).collect())),
            Some(route)
        );
    }
}
