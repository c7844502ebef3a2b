//! What a rule reads besides the object.

use std::ops::BitOr;

/// What a rule reads besides the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Who sent the request.
    pub user: bool,
    /// [`Lookups::roles`](crate::Lookups::roles).
    pub roles: bool,
    /// The operation, or another field that only an admission request has, in an expression.
    pub operation: bool,
    pub old_object: bool,
    /// The object's `metadata.managedFields`, which a webhook otherwise need not parse.
    pub managed_fields: bool,
    /// [`Lookups::namespace`](crate::Lookups::namespace).
    pub namespace: bool,
    /// Any other look-up.
    pub outside: bool,
    /// A call to a service, as far as the text shows.
    pub service: bool,
    /// The time, or randomness.
    pub clock: bool,
    /// The built-in `cluster`, which no API server knows.
    pub cluster: bool,
}

impl Needs {
    /// Whether a stored object is not enough to evaluate the rule as admission did.
    pub fn request(self) -> bool {
        self.user || self.roles || self.operation || self.old_object
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            user: self.user || other.user,
            roles: self.roles || other.roles,
            operation: self.operation || other.operation,
            old_object: self.old_object || other.old_object,
            managed_fields: self.managed_fields || other.managed_fields,
            namespace: self.namespace || other.namespace,
            outside: self.outside || other.outside,
            service: self.service || other.service,
            clock: self.clock || other.clock,
            cluster: self.cluster || other.cluster,
        }
    }
}

/// Where an object has its `managedFields`.
pub(crate) const MANAGED_FIELDS: [&str; 2] = ["metadata", "managedFields"];

/// Whether a chain of fields, from a variable of JMESPath or CEL, leads to the object's
/// `managedFields` or to what holds them.
pub(super) fn reaches_managed_fields(chain: &[impl AsRef<str>]) -> bool {
    let mut chain = chain.iter().map(AsRef::as_ref).peekable();
    chain.next_if_eq(&"request");
    chain.zip(["object"].into_iter().chain(MANAGED_FIELDS)).all(|(read, field)| read == field)
}

/// What it takes to read a chain of fields, such as `request.userInfo`.
pub(super) fn needs_of(path: &[&str]) -> Needs {
    let none = Needs::default();
    match path {
        [] | ["request"] => {
            Needs { user: true, roles: true, operation: true, old_object: true, ..none }
        }
        ["request", "object" | "name" | "namespace" | "kind"] => none,
        ["request", "oldObject"] => Needs { old_object: true, ..none },
        ["request", "roles" | "clusterRoles"] => Needs { user: true, roles: true, ..none },
        ["request", "userInfo"] | ["serviceAccountName" | "serviceAccountNamespace", ..] => {
            Needs { user: true, ..none }
        }
        ["request", _] => Needs { operation: true, ..none },
        _ => none,
    }
}
