//! Why a piece of work has to be tried again.

use std::{fmt::Display, time::Duration};

use policy_model::object;
use serde_json::Value;

/// For how long a rule may fail for one request before that is given up.
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub nature: FailureKind,
    pub message: String,
}

/// Where the cause lies. Of several failures, the one that is last in this order is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureKind {
    /// With the rule, and for so long that the work is given up.
    Final,
    /// With the moment: a conflict, or the API server's own trouble.
    Passing,
    /// With the rule or its trigger.
    Lasting,
    /// With a stored object or a quota that is in the way.
    Blocked,
    /// With the controller's permissions.
    Forbidden,
}

impl FailureKind {
    pub fn because(self, message: impl Display) -> Failure {
        Failure { nature: self, message: message.to_string() }
    }
}

impl Failure {
    /// From the API server's answer; the code is 0 if none came.
    pub fn of_status(code: u16, message: impl Display) -> Self {
        let message = message.to_string();
        // A 403 may also come from a quota or an admission plugin.
        let is_rbac =
            ["\" cannot ", "attempting to grant RBAC"].iter().any(|it| message.contains(it));
        let nature = match code {
            0 | 401 | 409 | 410 | 429 | 500.. => FailureKind::Passing,
            403 if is_rbac => FailureKind::Forbidden,
            403 => FailureKind::Blocked,
            _ => FailureKind::Lasting,
        };
        Self { nature, message }
    }

    /// From a rule's error, which is the moment's fault if a look-up met an outage.
    pub(crate) fn of_rule(message: &str, outage: Option<&str>) -> Self {
        if outage.is_some() { FailureKind::Passing } else { FailureKind::Lasting }.because(message)
    }

    /// Refuses to go on with a stand-in for an object that is too heavy or deep to read.
    pub fn unless_whole(stored: &Value) -> Result<(), Self> {
        let blocked = |cause| FailureKind::Blocked.because(format!("it cannot be read: {cause}"));
        object::unreadable(stored).map(blocked).map_or(Ok(()), Err)
    }

    /// Names the object that it is about.
    pub fn about(self, object: impl Display) -> Self {
        self.nature.because(format_args!("{object}: {}", self.message))
    }

    /// The one to tell, of several.
    pub fn worst(failures: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let worst = failures.into_iter().reduce(|a, b| if b.nature > a.nature { b } else { a });
        worst.map_or(Ok(()), Err)
    }

    /// The same, or [`FailureKind::Final`] if the rule itself has been failing for too long.
    pub fn after(self, failing: Duration) -> Self {
        match self.nature {
            FailureKind::Lasting if failing >= GIVE_UP_AFTER => {
                Self { nature: FailureKind::Final, ..self }
            }
            _ => self,
        }
    }
}
