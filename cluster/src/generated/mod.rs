//! What is stored about generated objects. The background controller writes it, and the command
//! line reads it to say what that controller would do.

pub mod drift;
mod ledger;
mod ownership;

use policy_model::ObjectRef;

pub use self::{
    ledger::{Ledger, RuleRecord},
    ownership::{Claim, Heritage, Ownership, label, marked},
};

/// What makes two references mean the same object, whatever their API versions.
pub fn identity(object: &ObjectRef) -> [&str; 4] {
    let group = object.api_version.rsplit_once('/').map_or("", |(group, _)| group);
    [group, &object.kind, &object.namespace, &object.name]
}
