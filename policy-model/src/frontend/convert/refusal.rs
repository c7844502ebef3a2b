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
    /// Whether `field` is whole, from the rule or the exception on.
    is_placed: bool,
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
    #[error("a native policy cannot tell which of a CEL expression's violations are old")]
    OldViolations,
    #[error("CEL cannot tell which of its violations are old (see --no-existing-violations)")]
    Evidence,
    #[error("a native policy has no clock")]
    Expiry,
    #[error("the result would be past the limits of an expression")]
    Size,
}

impl Refusal {
    pub(super) fn new(obstacle: Obstacle, construct: impl fmt::Display) -> Self {
        Self {
            obstacle,
            construct: construct.to_string(),
            field: String::new(),
            exception: None,
            is_placed: false,
        }
    }

    /// Puts its place beneath `field`.
    pub(super) fn at(mut self, field: impl fmt::Display) -> Self {
        if !self.is_placed && self.exception.is_none() {
            self.field = [field.to_string(), self.field]
                .join(".")
                .replace(".[", "[")
                .trim_matches('.')
                .into();
        }
        self
    }

    /// For one that is met away from where it is written, as a context entry's is.
    pub(super) fn placed(self) -> Self {
        Self { is_placed: true, ..self }
    }

    /// For one whose place is in a document that the user never wrote.
    pub(super) fn moved_to(self, field: &str) -> Self {
        Self { field: field.into(), exception: None, ..self }
    }

    pub(super) fn in_exception(self, position: usize) -> Self {
        if self.is_placed { self } else { Self { exception: Some(position), ..self } }
    }

    pub(super) fn in_rule(self, position: usize) -> Self {
        let is_outside = self.field.starts_with("metadata");
        Self { is_placed: is_outside, ..self }.at(format_args!("spec.rules[{position}]"))
    }

    pub(super) fn because(self, obstacle: Obstacle) -> Self {
        Self { obstacle, ..self }
    }
}
