//! Decides what is written for generate and mutate-existing rules. It reads and writes nothing.
//!
//! ```text
//! rule + trigger ──render──▶ Demand ──┐
//! ledger, objects as read ────────────┴─▶ Observation ──plan──▶ Plan { Step { reason, writes }… }
//! ```
//!
//! The background controller carries a plan out, `kanon preview` prints it, and `kanon doctor`
//! reports from it.
//!
//! The layers, from the bottom up. Each may use only those before it.
//!
//! 1. `failure`: why work has to be tried again
//! 2. `objects`: identities, kinds, content and writes
//! 3. `storage`: ledgers and saved copies
//! 4. `marks`: whose an object is, and the seal that proves it
//! 5. `drift`: whether an object still is what its rule renders
//! 6. `request`: UpdateRequests
//! 7. `decision`: the plans

mod decision;
mod drift;
mod failure;
mod marks;
mod objects;
pub mod request;
mod storage;

pub use decision::{
    demand::{Demand, Render},
    observation::{Observation, Read},
    rule::{Active, Cause, Engine, Memory, Sighting, is_background, is_watched},
    step::{Kept, Plan, Reason, Step},
    targets,
};
pub use drift::differs_only_in_status;
pub use failure::{Failure, FailureKind};
pub use marks::{
    Claim, Held, Key, KyvernoOwner, MANAGER, Ownership, POLICY_NAME, Scaling, Standing,
    TENANT_MANAGER, Terms, add_labels, is_cluster_synchronized, is_tenants, is_tenants_write,
    label, label_value,
};
pub use objects::{
    ids::{PolicyId, RuleId, Unit, identity, key, revision, version},
    write::Write,
};
pub use storage::{
    copies,
    ledger::{self, Ledger, RuleRecord},
};
