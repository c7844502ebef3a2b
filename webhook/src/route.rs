//! Which webhook serves which policy. Registration and the server both ask here, so they cannot disagree.

use policy_model::{Action, Policy};

use crate::flags::Flags;

/// The API server's two rounds of admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    /// The round in which rules with this action see a request.
    pub fn of(action: Action) -> Option<Self> {
        match action {
            Action::Mutate => Some(Self::Mutate),
            Action::Validate | Action::Generate | Action::MutateExisting => Some(Self::Validate),
            Action::Delete => None,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// One webhook for resources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub phase: Phase,
    /// The key of the one policy that it serves, if that has a webhook of its own.
    pub policy: Option<String>,
    /// `None` serves policies of both failure policies.
    pub fail_closed: Option<bool>,
}

/// Whether an error in this policy denies the request.
pub fn fails_closed(policy: &Policy, flags: &Flags) -> bool {
    policy.settings().fail_closed && !flags.force_failure_policy_ignore
}

impl Route {
    /// The webhook of a policy.
    pub fn of(phase: Phase, policy: &Policy, flags: &Flags) -> Self {
        let own = !policy.settings().match_conditions.is_empty();
        Self {
            phase,
            policy: own.then(|| policy.key()),
            fail_closed: Some(fails_closed(policy, flags)),
        }
    }

    /// The inverse of [`Self::path`].
    pub fn parse(path: &str) -> Option<Self> {
        let (path, policy) = path
            .split_once("/finegrained/")
            .map_or((path, None), |(path, key)| (path, Some(key.into())));
        let (phase, rest) = [Phase::Mutate, Phase::Validate]
            .into_iter()
            .find_map(|phase| Some((phase, path.strip_prefix('/')?.strip_prefix(phase.word())?)))?;
        let fail_closed = match rest {
            "" => None,
            "/fail" => Some(true),
            "/ignore" => Some(false),
            _ => return None,
        };
        Some(Self { phase, policy, fail_closed })
    }

    pub fn serves(&self, policy: &Policy, flags: &Flags) -> bool {
        policy.settings().admission
            && match &self.policy {
                Some(key) => *key == policy.key(),
                None => {
                    policy.settings().match_conditions.is_empty()
                        && self
                            .fail_closed
                            .is_none_or(|closed| closed == fails_closed(policy, flags))
                }
            }
    }

    fn failure(&self) -> &'static str {
        if self.fail_closed == Some(false) { "ignore" } else { "fail" }
    }

    pub fn path(&self) -> String {
        let own = self.policy.as_ref().map(|key| format!("/finegrained/{key}")).unwrap_or_default();
        format!("/{}/{}{own}", self.phase.word(), self.failure())
    }

    /// The name that users see in a denial.
    pub fn name(&self) -> String {
        let own = self
            .policy
            .as_ref()
            .map(|key| format!("-finegrained-{}", key.replace('/', "-")))
            .unwrap_or_default();
        format!("{}.kyverno.svc-{}{own}", self.phase.word(), self.failure())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reads_back_as_its_route() {
        for path in
            ["/mutate/ignore", "/validate/fail", "/validate/fail/finegrained/team/finegrained"]
        {
            assert_eq!(Route::parse(path).unwrap().path(), path);
        }
        assert_eq!(Route::parse("/validate").unwrap().fail_closed, None);
        assert_eq!(Route::parse("/validated"), None);
    }
}
