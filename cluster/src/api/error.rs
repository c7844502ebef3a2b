//! Why a request failed.

use kube::{core::Status, runtime::watcher};

/// A request that failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The API server said no.
    #[error("{message}")]
    Status {
        /// The HTTP status.
        code: u16,
        /// The server's own words.
        message: String,
        /// The object that the refusal is about, where the server names one.
        name: Option<String>,
    },
    /// No usable answer came.
    #[error("{0}")]
    Transport(String),
    /// The reply has more than this many bytes.
    #[error("response length must be less than max allowed response length of {0}")]
    TooLong(usize),
    /// The object would take more than this many bytes of memory.
    #[error("an object may take at most {0} bytes once parsed; raise --maxLookupBytes")]
    TooHeavy(usize),
    /// A watch leaves objects out, because of its [`Quota`](super::Quota).
    #[error("the guest has more objects than can be followed in {0} bytes; raise --maxLookupBytes")]
    TooMany(usize),
    /// Kanon held a write back, because of what is stored.
    #[error("{0}")]
    Withheld(String),
    /// A write was not started, because this replica's term as leader is over.
    #[error("this replica is no longer the leader")]
    NotLeader,
}

impl Error {
    /// The HTTP status, or 0 if there was none.
    pub fn code(&self) -> u16 {
        if let Self::Status { code, .. } = self { *code } else { 0 }
    }

    /// Whether this proves that the object does not exist. A missing API route is a 404 too, but names nothing.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Status { code: 404, name: Some(_), .. })
    }

    /// Whether the object is too large to store. etcd's limit comes back as an internal error.
    pub fn is_too_large(&self) -> bool {
        self.code() == 413 || self.to_string().contains("large")
    }

    /// Whether the object's namespace is being deleted, and so takes nothing new.
    pub fn is_namespace_terminating(&self) -> bool {
        self.code() == 403 && self.to_string().contains("because it is being terminated")
    }

    pub(super) fn from_status(code: u16, Status { message, details, .. }: Status) -> Self {
        Self::Status {
            code,
            message: match message.is_empty() {
                true => format!("the API server answered {code}"),
                false => message,
            },
            name: details.map(|it| it.name).filter(|name| !name.is_empty()),
        }
    }

    /// Keeps the whole chain of causes, since the outermost says only "client error".
    pub(crate) fn transport(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Transport(format!("{:#}", anyhow::Error::from_boxed(error.into())))
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::from_status(status.code, *status),
            // `Transport` has made this one.
            kube::Error::Service(cause) => cause.downcast().map_or_else(Self::transport, |it| *it),
            other => Self::transport(other),
        }
    }
}

impl From<watcher::Error> for Error {
    fn from(error: watcher::Error) -> Self {
        match error {
            watcher::Error::InitialListFailed(cause)
            | watcher::Error::WatchStartFailed(cause)
            | watcher::Error::WatchFailed(cause) => cause.into(),
            watcher::Error::WatchError(status) => Self::from_status(status.code, *status),
            watcher::Error::NoResourceVersion => Self::transport(error),
        }
    }
}

impl From<Error> for plan::Failure {
    fn from(error: Error) -> Self {
        Self::of_status(error.code(), error)
    }
}

/// Tells an absent object from a failed request. Use it in place of `Api::get_opt`.
pub trait Found<T> {
    /// `None` only on proof that the object does not exist.
    fn found(self) -> Result<Option<T>, Error>;
}

impl<T, E: Into<Error>> Found<T> for Result<T, E> {
    fn found(self) -> Result<Option<T>, Error> {
        match self.map_err(Into::into) {
            Err(error) if error.is_gone() => Ok(None),
            other => other.map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_404_that_names_the_object_proves_it_gone() {
        let is_gone = |code, details| {
            let status = serde_json::from_value(json!({ "details": details })).unwrap();
            Error::from_status(code, status).is_gone()
        };
        assert!(is_gone(404, json!({"name": "web"})));
        assert!(!is_gone(404, json!({})));
        assert!(!is_gone(403, json!({"name": "web"})));
    }
}
