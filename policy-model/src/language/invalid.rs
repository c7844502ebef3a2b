//! The error of compiling.

use std::fmt;

use expr::SyntaxError;

/// Why a policy or exception is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct Invalid {
    /// The field, as `spec.rules[0].validate.pattern`.
    pub path: String,
    pub cause: String,
    /// The cause, if it lies in an expression.
    pub(crate) syntax: Option<Box<SyntaxError>>,
}

impl Invalid {
    pub(crate) fn new(path: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { path: path.to_string(), cause: cause.to_string(), syntax: None }
    }
}
