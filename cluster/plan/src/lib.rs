//! Decides what is written for generate and mutate-existing rules. It reads and writes nothing.
//!
//! ```text
//! rule + trigger ──render──▶ Demand ──┐
//! ledger, objects as read ────────────┴─▶ Observation ──plan──▶ Plan { Step { reason, writes }… }
//! ```
//!
//! The background controller carries a plan out, `kanon preview` prints it, and `kanon doctor`
//! reports from it.

pub mod copies;
mod demand;
mod drift;
mod failure;
mod ids;
mod kinds;
pub mod ledger;
mod marks;
mod observation;
mod parts;
mod removal;
mod replacement;
pub mod request;
mod right;
mod rule;
mod scope;
mod seal;
mod step;
pub mod targets;
mod upkeep;

pub use demand::{Demand, Render};
pub use drift::differs_only_in_status;
pub use failure::{Failure, Nature};
pub use ids::{PolicyId, RuleId, Unit, identity, key, revision, version};
pub use ledger::{Ledger, RuleRecord};
pub use marks::{Claim, Held, Heritage, Ownership, POLICY_NAME, Terms, label, label_value};
pub use observation::{Observation, Read};
pub use rule::{Active, Cause, Engine, Memory, is_background, is_watched};
pub use scope::{MANAGER, TENANT_MANAGER, is_cluster_synchronized, is_tenants, is_tenants_write};
pub use seal::{Key, Scaling, Standing};
pub use step::{Kept, Plan, Reason, Step, Write};
