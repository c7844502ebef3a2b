//! What a kind of policy is called, and the conventions that Kyverno gives it.
//!
//! Callers act on these fields and never on a kind's name. `frontend/kinds.rs` fills them in.

/// The part of admission that one call covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rounds {
    /// Mutate rules, and then the pinning of images.
    Mutating,
    /// Validate rules and the verifying of images, on the object as it will be stored.
    Validating,
    /// Both. A fault in the first does not end the second, so that every result is seen.
    Both,
}

/// A kind of resource that this crate compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PolicyKind {
    /// Its place in the order of evaluation.
    pub(crate) rank: u8,
    pub group: &'static str,
    /// The version to watch and write.
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    /// Whether its rules delete on a schedule, which makes it the cleanup controller's.
    pub scheduled: bool,
    /// The short name in its webhooks and metrics, such as `vpol`. Empty for the `kyverno.io` kinds.
    pub family: &'static str,
    /// The `source` of its results in reports.
    pub source: &'static str,
    /// The stem of the names of its own metrics.
    pub metric: &'static str,
    pub webhooks: Webhooks,
    pub wording: Wording,
    pub status: StatusShape,
    /// Whether the API server must accept its match conditions. If not, they may be for the engine alone.
    pub has_native_conditions: bool,
    /// Whether a namespaced one's generate rule may be triggered by the policy's own Namespace.
    pub triggers_on_own_namespace: bool,
}

/// How a kind's policies are spread over webhooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Webhooks {
    /// Two webhooks serve them all, and each policy's `status.webhook` says which.
    Shared,
    /// They are named in paths under the kind's `family`, which exist for these rounds.
    Named(Rounds),
}

/// How a denial or a warning names what failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wording {
    ByRule,
    ByPolicy,
}

/// Where a policy's status has its conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StatusShape {
    Conditions,
    /// Under `conditionStatus`, with one for the permissions that reports need.
    ConditionStatus,
}
