//! What a running rule knows of itself and of its policy.

use std::sync::Arc;

use crate::{
    lookup::{lookups::Given, principal::Principal},
    resource::{images::Extractors, interest::Interest},
};

/// What a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Validate,
    VerifyImages,
    Mutate,
    MutateExisting,
    Generate,
    Delete,
}

/// What CEL finds in `request.userInfo` where nobody asked, as in a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AbsentUser {
    /// Every field, each of them empty.
    EmptyFields,
    /// No field at all, as Kubernetes leaves empty fields out.
    NoFields,
}

/// The parts of a rule and its policy that expressions and actions read.
#[derive(Clone, Copy)]
pub(crate) struct RuleInfo<'a> {
    pub principal: &'a Principal,
    pub action: Action,
    /// Where the rule is written, such as `spec.rules[0]`.
    pub field: &'a Arc<str>,
    pub interests: &'a [Interest],
    pub image_extractors: &'a Extractors,
    /// Variables that the caller supplies for this rule.
    pub given: Option<&'a Given>,
    pub absent_user: AbsentUser,
    /// As a rule for Pods, it also judges the subresources that change one.
    pub follows_pods: bool,
    /// It was derived from a rule for Pods.
    pub autogen: bool,
    /// It takes the place of a rule that does not compile.
    pub is_stand_in: bool,
    /// Its policy ends with the first rule that applies.
    pub first_rule_only: bool,
}
