//! Whose a generated object is: its labels and annotation, and the seal that proves them.
//!
//! It may use `objects` and `storage`. Within it, `ownership` comes first, `seal` and `tenancy`
//! build on that, and `claim` and `held` on the seal.

mod claim;
mod held;
mod ownership;
mod seal;
mod tenancy;

pub(crate) use self::ownership::marked;
pub use self::{
    claim::{Claim, KyvernoOwner},
    held::Held,
    ownership::{Ownership, POLICY_NAME, Terms, add_labels, label, label_value},
    seal::{Key, Scaling, Standing},
    tenancy::{MANAGER, TENANT_MANAGER, is_cluster_synchronized, is_tenants, is_tenants_write},
};
