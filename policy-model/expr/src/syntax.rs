//! What the compilers of all languages share.

use crate::flaw::Defect;

/// How deeply an expression may nest.
pub(crate) const MAX_DEPTH: usize = 250;

/// A chain of fields that is read from the root. Anything beneath its end may be read too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The fields in order. None means the root itself.
    pub path: Vec<String>,
    /// Whether an absent key on the way yields null rather than an error.
    pub guarded: bool,
}

/// Why an expression does not compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("SyntaxError: {message}, at character {} of `{expression}`", position + 1)]
pub struct SyntaxError {
    /// What is wrong.
    pub message: String,
    /// The text that was being compiled.
    pub expression: String,
    /// How many characters of `expression` precede the fault.
    pub position: usize,
    /// The sort of fault.
    pub defect: Defect,
    /// What may mend it.
    pub help: Option<String>,
}

impl SyntaxError {
    pub(crate) fn new(message: impl Into<String>, expression: &str, byte_offset: usize) -> Self {
        Self {
            message: message.into(),
            expression: expression.to_owned(),
            position: expression.char_indices().take_while(|(at, _)| *at < byte_offset).count(),
            defect: Defect::Syntax,
            help: None,
        }
    }
}
