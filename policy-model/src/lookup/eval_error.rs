//! The error of evaluating a rule.

use crate::{
    lookup::{author::Unfit, forbidden::Forbidden, image_call::ImageFault, lookups::LookupError},
    resource::malformed::Malformed,
};

/// Why a part of a rule could not be evaluated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum EvalError {
    /// What the rule asked for does not exist. That is an answer, so trying again will not help.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Failed(String),
}

impl EvalError {
    /// The failure of a source that tells only in words whether the thing exists: an API server, a
    /// service or a registry.
    pub fn reported(cause: String) -> Self {
        let is_absent =
            ["not found", "could not find", "HTTP 404"].iter().any(|it| cause.contains(it));
        if is_absent { Self::NotFound(cause) } else { Self::Failed(cause) }
    }
}

impl From<LookupError> for EvalError {
    fn from(error: LookupError) -> Self {
        match error {
            LookupError::NotFound(cause) => Self::NotFound(cause),
            LookupError::Failed(cause) => Self::reported(cause),
            LookupError::Unavailable(_) | LookupError::NoEntry(_) | LookupError::TooLarge(_) => {
                Self::Failed(error.to_string())
            }
        }
    }
}

impl From<ImageFault> for EvalError {
    fn from(fault: ImageFault) -> Self {
        Self::reported(fault.to_string())
    }
}

impl From<Unfit> for EvalError {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::Unknown(LookupError::NotFound(_)) => Self::NotFound(unfit.to_string()),
            Unfit::Unknown(_) => Self::reported(unfit.to_string()),
            Unfit::Lacks { .. } | Unfit::TooMany => Self::Failed(unfit.to_string()),
        }
    }
}

impl From<Forbidden> for EvalError {
    fn from(Forbidden(cause): Forbidden) -> Self {
        Self::Failed(cause)
    }
}

impl From<Malformed> for EvalError {
    fn from(error: Malformed) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<expr::Error> for EvalError {
    fn from(error: expr::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<String> for EvalError {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

impl From<&str> for EvalError {
    fn from(cause: &str) -> Self {
        Self::Failed(cause.into())
    }
}

impl From<EvalError> for LookupError {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::NotFound(cause) => Self::NotFound(cause),
            EvalError::Failed(cause) => Self::Failed(cause),
        }
    }
}

impl From<Forbidden> for LookupError {
    fn from(Forbidden(cause): Forbidden) -> Self {
        Self::Failed(cause)
    }
}
