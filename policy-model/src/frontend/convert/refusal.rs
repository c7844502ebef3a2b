//! The error of converting.

use std::fmt;

/// Why a rule has no exact equivalent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{construct}: {obstacle}")]
pub struct Refusal {
    pub obstacle: Obstacle,
    /// What stands in the way, in the policy's own words.
    pub construct: String,
    /// Where that is written, as `spec.rules[0].context[1]`.
    pub field: String,
    /// The position of the exception that `field` lies in, if it is not in the policy.
    pub exception: Option<usize>,
}

/// The causes, as the manual lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Obstacle {
    #[error("it does not compile")]
    Invalid,
    #[error("only validate rules are converted")]
    Action,
    #[error("the target has no such field or check")]
    Feature,
    #[error("a native policy cannot look anything up")]
    NativeLookup,
    #[error("CEL has no look-up that gives the same data")]
    Lookup,
    #[error("CEL cannot see the requester's roles")]
    Roles,
    #[error("the target has no function that does the same")]
    Function,
    #[error("it has no exact equivalent in CEL")]
    Expression,
    #[error("a native policy has no clock")]
    Expiry,
    #[error("the result would be past the limits of an expression")]
    Size,
}

impl Refusal {
    pub(super) fn new(obstacle: Obstacle, construct: impl fmt::Display) -> Self {
        Self { obstacle, construct: construct.to_string(), field: String::new(), exception: None }
    }

    /// Puts its place beneath `field`.
    pub(super) fn at(mut self, field: impl fmt::Display) -> Self {
        if self.exception.is_none() {
            let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
            self.field = format!("{field}{dot}{}", self.field);
        }
        self
    }
}
